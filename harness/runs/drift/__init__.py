"""Whether a recorded row still describes the tree, and carrying those that do."""
