"""These tests have the release store something, and hold today's code to the rule for upgrades."""

from tests.stored.conftest import old_lab, release

__all__ = ["old_lab", "release"]
