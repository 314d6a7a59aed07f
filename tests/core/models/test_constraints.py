"""Monotonic and interaction constraints are kept by every method, or the result is refused."""

import itertools

import attrs
import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn import ensemble as e

from ensprune_core import Compressor, EnspruneError, components, prune

RNG = np.random.default_rng(0)
X, X_NEW = RNG.normal(size=(2, 1500, 4))
Y, Y_NEW = (r[:, 0] * r[:, 1] + r[:, 0] + r[:, 2] + np.sin(2 * r[:, 3]) for r in (X, X_NEW))
APART, OVERLAPPING = [[0, 1], [2, 3]], [[0, 1], [1, 2], [3]]


def from_file(model):
    return xgboost.Booster(model_file=model.get_booster().save_raw())


def booster(library, groups):
    if library == "lightgbm":
        return lightgbm.LGBMRegressor(n_estimators=40, interaction_constraints=groups, verbose=-1)
    if library == "histogram":
        return e.HistGradientBoostingRegressor(max_iter=40, interaction_cst=groups)
    return xgboost.XGBRegressor(n_estimators=40, max_depth=4, interaction_constraints=str(groups))


def interaction(model, j, k):
    """The second difference in two features, which is 0 where they only add up."""
    total = 0
    for first, second in itertools.product((0, 1), repeat=2):
        rows = X[:300].copy()
        rows[:, j], rows[:, k] = (X, X_NEW)[first][:300, j], (X, X_NEW)[second][:300, k]
        total = total + (-1) ** (first + second) * model.predict(rows)
    return np.abs(total).max()


@pytest.mark.parametrize("limit", [{"max_nodes": 300}, {"size": 8}])
@pytest.mark.parametrize(
    ("library", "groups"),
    [
        *itertools.product(["xgboost", "lightgbm", "histogram"], [APART, OVERLAPPING]),
        ("xgboost file", APART),
    ],
)
def test_new_trees_keep_features_apart_and_still_learn_what_is_allowed(library, groups, limit):
    model = booster(library, groups).fit(X, Y)
    given = from_file(model) if library == "xgboost file" else model
    small = prune(given, X, method="regrow(rows=4000)", random_state=0, **limit)
    for j, k in itertools.combinations(range(4), 2):
        if interaction(model, j, k) < 1e-4:
            assert interaction(small, j, k) < 1e-4
    assert interaction(small, 0, 3) < 1e-4 and interaction(small, 0, 1) > 0.5
    assert small.score(X_NEW, Y_NEW) > 0.75


def test_a_plugin_that_ignores_the_groups_is_refused():
    class Heedless(Compressor):
        needs_targets = False

        def compress(self, trees, *rest):
            regrow = components("compressor")["regrow"](rows=2000)
            return regrow.compress(attrs.evolve(trees, interactions=()), *rest)

    with pytest.raises(EnspruneError, match=r"keep the features .* apart"):
        prune(booster("lightgbm", APART).fit(X, Y), X, method=Heedless(), max_nodes=200)


@pytest.mark.parametrize("method", ["auto", "auto(refit=false)", "leaf-refinement", "omp"])
def test_constraints_that_a_file_omits_hold_or_the_method_is_refused(method):
    model = xgboost.XGBRegressor(n_estimators=40, monotone_constraints=(1, 0, 0, 1)).fit(X, Y)
    try:
        small = prune(from_file(model), X_NEW, Y_NEW, method, 12, random_state=0)
    except EnspruneError as error:
        assert method == "omp" and "monotonic" in str(error)
        return
    for step in np.eye(4)[[0, 3]] / 3:
        assert (small.predict(X + step) >= small.predict(X) - 1e-5).all()


def test_a_learned_fusion_rule_is_refused_for_a_monotonic_forest():
    forest = e.RandomForestRegressor(8, monotonic_cst=[1, 0, 0, 0], random_state=0).fit(X, Y)
    with pytest.raises(EnspruneError, match="monotonic in the features"):
        prune(forest, X_NEW, Y_NEW, "top-k", 4, fusion="stacking")
