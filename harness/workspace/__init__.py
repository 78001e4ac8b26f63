"""Staging a trial's workspace, seeing what the agent changed, and rebuilding it for checks."""
