"""Comparisons and ablations: protocols, the runner and statistics."""
