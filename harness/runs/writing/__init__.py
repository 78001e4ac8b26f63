"""Writing run folders: a new one, or more rows in one that is resumed."""
