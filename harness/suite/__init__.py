"""Settings, definitions, fixtures and skills, read into frozen values."""
