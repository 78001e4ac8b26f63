"""Finding and deleting the results that nothing needs."""
