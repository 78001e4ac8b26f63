"""Questions that cost calls: judging again, repeated judgments, and collisions between skills."""
