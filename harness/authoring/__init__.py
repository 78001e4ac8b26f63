"""Commands that edit a user's files: init, drafts and retire."""
