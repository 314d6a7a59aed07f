import numpy as np
import pytest
from helpers import SHARED, needs_data, random_labels, random_probabilities, random_values, table
from scipy.optimize import minimize
from scipy.spatial.distance import jensenshannon
from scipy.special import log_softmax
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import Perceptron
from sklearn.tree import DecisionTreeClassifier

from ensprune_core import PoolOutputs, diversity_matrix, prune, select


def full_weights(selection, size):
    return np.bincount(selection.indices, selection.weights, size)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["values", "brier", "log-loss", "votes"])
def test_the_weights_are_those_of_a_general_optimiser(kind, seed):
    values, target = random_values(seed, 5, 300)
    (P, y), labels = random_probabilities(seed, 5, 300), random_labels(seed, 5, 300)[0]
    outputs, loss = {
        "values": (
            PoolOutputs.from_values(values, target),
            lambda w: np.mean((w @ values - target) ** 2),
        ),
        "brier": (
            PoolOutputs.from_probabilities(P, y),
            lambda w: ((np.tensordot(w, P, 1) - np.eye(3)[y]) ** 2).mean(),
        ),
        "log-loss": (
            PoolOutputs.from_probabilities(P, y),
            lambda w: -np.log(w @ P[:, range(300), y]).mean(),
        ),
        "votes": (
            PoolOutputs.from_labels(labels, y),
            lambda w: (
                (
                    w @ w / 2
                    - log_softmax(np.tensordot(w, np.eye(3)[labels], 1), axis=1)[
                        range(300), y
                    ].sum()
                )
                / 300
            ),
        ),
    }[kind]
    sums_to_one = [] if kind == "votes" else [{"type": "eq", "fun": lambda w: w.sum() - 1}]
    best = minimize(
        loss, np.full(5, 0.2), bounds=[(0, None)] * 5, constraints=sums_to_one, tol=1e-12
    ).x
    found = select(outputs, "sparse-weights", 5, objective=kind if kind == "log-loss" else None)
    assert full_weights(found, 5) == pytest.approx(best / best.sum(), abs=5e-3)


def test_the_weights_do_not_depend_on_the_targets_unit():
    values, y = random_values(0, 20)
    one, other = (
        select(PoolOutputs.from_values(values * unit, y * unit), "sparse-weights", 4)
        for unit in (1, 1e-7)
    )
    assert full_weights(one, 20) == pytest.approx(full_weights(other, 20)) and len(one) == 4


@pytest.mark.parametrize("size", [5, None])
def test_auto_fits_weights_only_on_an_uneven_pool(size):
    rng = np.random.default_rng(0)
    y = rng.normal(size=1500)
    even = y + rng.normal(size=(12, 1500))
    uneven = y + rng.normal(size=(12, 1500)) * np.geomspace(0.3, 9, 12)[:, None]
    found = [
        select(PoolOutputs.from_values(values, y), size=size, random_state=0)
        for values in (even, uneven)
    ]
    assert [s.details["method"] for s in found] == ["smooth-greedy", "sparse-weights"]
    assert not np.ptp(found[0].weights) and found[1].weights[0] > 0.4


def test_fitted_weights_never_cost_the_export():
    X, y, X_new, y_new = table(3, 3000)
    members = [
        DecisionTreeClassifier(max_depth=d, random_state=0).fit(X, y) for d in (1, 1, 1, 2, 7)
    ]
    for pool, method in (
        (members, "sparse-weights"),
        (BaggingClassifier(Perceptron(), 6).fit(X, y), "smooth-greedy"),
    ):
        small = prune(pool, X_new, y_new, size=3, random_state=0)
        assert small.selection_.details["method"] == method
        assert (small.export().predict(X) == small.predict(X)).all()


@needs_data
def test_five_language_models_beat_the_best_one():
    saved, scores = np.load(SHARED / "predictions" / "mmlu-pro.npz"), []
    labels, y = saved["labels"], saved["y"]
    for seed in range(3):
        some, test = np.array_split(np.random.default_rng(seed).permutation(len(y)), 2)
        outputs = PoolOutputs.from_labels(labels[:, some], y[some])
        found = [select(outputs, size=size, random_state=seed) for size in (5, 1)]
        scores.append([np.mean(s.predict(labels[:, test]) == y[test]) for s in found])
    assert np.diff(scores).mean() < -0.003


def test_the_measures_on_probabilities_equal_scipy_and_numpy():
    P, y = random_probabilities(0, members=4)
    weights = np.arange(80) % 3
    outputs = PoolOutputs.from_probabilities(P, y, row_weights=weights)
    divergences = [
        [np.average(jensenshannon(a, b, 2, axis=1) ** 2, weights=weights) for a in P] for b in P
    ]
    assert diversity_matrix(outputs, "jensen-shannon") == pytest.approx(
        np.nan_to_num(divergences), abs=1e-9
    )
    errors = np.repeat(1 - P[:, range(80), y], weights, axis=1)
    assert diversity_matrix(outputs, "probability-error-correlation") == pytest.approx(
        np.corrcoef(errors)
    )
