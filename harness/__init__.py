"""Find out whether an agent skill helps, and never pay twice to know."""

__version__ = "0.1.0"
