"""The work behind a score, read whole from the store: steps, files, what judges read, and the skill as it was."""
