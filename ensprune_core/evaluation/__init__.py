"""Test scores beside the baselines, curves, and the diversity of a pool."""
