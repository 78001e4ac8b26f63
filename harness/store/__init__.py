"""Immutable records and blobs, filed by content hash."""
