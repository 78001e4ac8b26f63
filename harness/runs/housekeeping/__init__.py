"""Freeing space, owed runs, and retiring definitions."""
