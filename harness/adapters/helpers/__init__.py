"""What several adapters need: private homes and logins, and reading output and databases."""
