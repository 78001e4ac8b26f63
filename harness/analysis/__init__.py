"""Questions that are free: replay, compare, explain, agreement and deferred runs."""
