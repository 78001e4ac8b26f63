"""Questions that are free: replay, compare, explain, audit, agreement and deferred runs."""
