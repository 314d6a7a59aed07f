"""The rows to select on: checks, splits, training a pool, out-of-bag rows and cross-fitting."""
