"""The plan of what exists and what is missing, and its doit tasks."""
