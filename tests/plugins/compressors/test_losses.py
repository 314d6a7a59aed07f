"""A tree's leaves against hand calculations and a plain optimiser."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

from ensprune_plugins.compressors.binning import BinnedTree
from ensprune_plugins.compressors.losses import CrossEntropy, SquaredError


def leaf_values(target, base, weights):
    """Refit a stump whose left leaf gets two rows, and whose right leaf gets the third."""
    tree = BinnedTree.empty(n_nodes=3, n_rows=3, width=1)
    tree.left[0], tree.leaves[:] = 1, [1, 1, 2]
    target, base = (np.array(a, np.float32).reshape(-1, 1) for a in (target, base))
    SquaredError(target, np.array(weights, np.float32), base, lambda *_: None, False).refit(tree)
    return tree.values[1:, 0]


def test_a_summed_leaf_is_pulled_towards_zero():
    found = leaf_values(target=[2, 6, 10], base=[], weights=[3, 1, 1])
    assert found == pytest.approx([12 / (4 + 4), 10 / (1 + 4)])


def test_a_forest_leaf_keeps_the_models_mean_unless_many_rows_speak_against_it():
    found = leaf_values(target=[9, 9, 70], base=[0, 4, 5], weights=[48, 16, 1])
    assert found == pytest.approx([(64 * 9 + 4 * 1) / 68, 5 + (70 - 5) / 5])


@pytest.mark.parametrize("width", [2, 3, 26])
def test_newton_steps_reach_the_leaves_of_least_cross_entropy(width):
    rng = np.random.default_rng(width)
    target, base = rng.dirichlet(np.ones(width), (2, 200)).astype(np.float32)
    weights = rng.uniform(0.5, 1.5, 200).astype(np.float32)
    tree = BinnedTree.empty(n_nodes=3, n_rows=200, width=width)
    tree.left[0], tree.leaves[:] = 1, rng.integers(1, 3, 200)
    loss = CrossEntropy(target, weights, base, lambda *_: None)

    def plain(values):
        added = values.reshape(3, width)[tree.leaves]
        rows = logsumexp(np.log(base) + added, axis=1) - (target * added).sum(axis=1)
        return weights @ rows + loss.ridge / 2 * values @ values

    loss.refit(tree, steps=6)
    assert loss.value(tree) == pytest.approx(minimize(plain, np.zeros(3 * width)).fun, abs=1e-3)
