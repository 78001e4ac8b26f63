"""`tune`: searching for a better description on some prompts, and confirming it on the others."""
