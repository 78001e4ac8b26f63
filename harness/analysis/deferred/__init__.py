"""`deferred`: the runs that SKIP rows still owe."""
