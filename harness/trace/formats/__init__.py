"""Readers of the traces that other programs write, one module for each format."""
