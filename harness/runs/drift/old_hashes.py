"""TRANSITIONAL: harness.runs.legacy.hashes."""

from harness.runs.legacy.hashes import hashed_files, old_hashes, template_hashes

__all__ = ["hashed_files", "old_hashes", "template_hashes"]
