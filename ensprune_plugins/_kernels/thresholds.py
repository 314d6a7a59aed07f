"""Thresholds of libraries that round their input to 32 bits, as exact 64-bit ones and back."""

import numpy as np

from ensprune_core import Array


def round_down(threshold: Array) -> Array:
    """The largest 32-bit float that is at most each threshold."""
    with np.errstate(over="ignore"):
        near = np.asarray(threshold).astype(np.float32)
        return np.where(near > threshold, np.nextafter(near, np.float32(-np.inf)), near)


def widen(threshold: Array) -> Array:
    """The t for which `x <= t` holds exactly when `float32(x) <= threshold` does."""
    low = round_down(threshold)
    with np.errstate(over="ignore"):
        middle = (low.astype(float) + np.nextafter(low, np.float32(np.inf))) / 2
        rounds_up = middle.astype(np.float32) > low
    return np.asarray(np.where(rounds_up, np.nextafter(middle, -np.inf), middle))
