"""Where rows land in the trees of a `TreeEnsemble`."""

import itertools
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, TreeEnsemble, predict_trees


def leaves_reached(trees: TreeEnsemble, X: Any, n_trees: int | None = None) -> Array:
    """The position that each row reaches in the first trees, of shape (n_trees, n_samples).

    Copies of the trees predict their own positions, so these are floats.
    """
    numbered = [
        attrs.evolve(tree, values=np.arange(len(tree.values), dtype=float)[:, None], column=column)
        for column, tree in enumerate(itertools.islice(trees, n_trees))
    ]
    ruler = attrs.evolve(trees, members=[numbered], merge="sum", intercept=np.zeros(len(numbered)))
    return predict_trees(ruler, X, raw=True).T
