"""What edits a user's files: init, drafts, retire and `--apply`."""
