"""Trials of several turns: what the user says next, and how an agent is kept going."""
