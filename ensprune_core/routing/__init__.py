"""Pruning row by row: running a router, and certifying what it proposes."""
