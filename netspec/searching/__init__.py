"""Finding the best setting of a spec within its budgets. Only `space` is light to import."""
