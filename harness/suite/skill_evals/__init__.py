"""The evals and trigger files that skills already have. Each becomes one definition, or two."""
