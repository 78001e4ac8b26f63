"""Scoring a run's outputs again, with today's judges and the criteria of then."""
