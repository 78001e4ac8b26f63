"""Scoring stored and imported traces with today's checks."""
