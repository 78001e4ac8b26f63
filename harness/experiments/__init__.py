"""Questions that cost calls: `--against`, ablate, tune, collisions, and judging a run again."""
