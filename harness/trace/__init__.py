"""The event model, and the one way from events to an observation."""
