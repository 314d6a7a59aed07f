"""The part of the rows that a tree's splits are chosen on."""

import numpy as np

from ensprune_core import Array

from .compiling import compiled

#: The chance that a row of average importance is taken.
AVERAGE_CHANCE = 0.5


def sample(sums: Array, draws: Array | None) -> tuple[Array, Array]:
    """The rows that are taken, and the others. Without `draws`, one uniform number a row, all are.

    A row's chance grows with its `sums`, which are divided by it in place to stay unbiased. Most
    of a classifier's rows are far from a boundary or already right, so few of those are taken.
    """
    order = np.arange(len(sums), dtype=np.uint32)
    count = len(sums) if draws is None else _take(sums, draws, AVERAGE_CHANCE, order)
    return order[:count], order[count:]


@compiled
def _take(sums: Array, draws: Array, average_chance: float, order: Array) -> int:
    """Fill `order` with the rows taken from the front and the others from the back."""
    sizes, total = np.empty(len(sums), np.float32), 0.0
    for row in range(len(sums)):
        size = np.float32(0)
        for k in range(sums.shape[1]):
            size += abs(sums[row, k])
        sizes[row], total = size, total + float(size)
    scale, n_taken = np.float32(average_chance * len(sums) / total), 0
    for row in range(len(sums)):
        order[n_taken] = order[len(sums) - 1 - row + n_taken] = row
        n_taken += draws[row] < scale * sizes[row]
    for row in order[:n_taken]:
        factor = max(np.float32(1), np.float32(1) / (scale * sizes[row]))
        for k in range(sums.shape[1]):
            sums[row, k] *= factor
    return n_taken
