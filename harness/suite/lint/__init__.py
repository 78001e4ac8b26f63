"""Faults that can be found without running anything."""
