"""The only layer that calls a model. It owns the budget, the count and the verdict."""
