"""A selection that is handed back to `prune` gives the model that it came from."""

import numpy as np
import pytest
from helpers import same
from sklearn import ensemble as e
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge

from ensprune_core import EnspruneError, PoolOutputs, load, prune, save, select

X_ALL, Y_ALL = make_friedman1(450, noise=1, random_state=0)
(X, X_NEW, X_TEST), (Y, Y_NEW, _) = np.split(X_ALL, 3), np.split(Y_ALL, 3)
FOREST = e.RandomForestRegressor(9, random_state=0).fit(X, Y)


def kept_values(model, indices):
    return np.array([model.estimators_[i].predict(X_TEST) for i in indices])


@pytest.mark.parametrize("is_saved", [False, True])
def test_it_keeps_the_fusion_rule_that_it_was_made_with(is_saved, tmp_path):
    if is_saved:
        values = [tree.predict(X_NEW) for tree in FOREST]
        selection = select(PoolOutputs.from_values(values, Y_NEW), "top-k", 3, fusion="median")
    else:
        selection = prune(FOREST, X_NEW, Y_NEW, "top-k", 3, fusion="median").selection_
    save(selection, tmp_path / "selection.json")
    for given in (selection, load(tmp_path / "selection.json"), selection.at(5)):
        values = kept_values(FOREST, given.indices)
        same(prune(FOREST, X_NEW, selection=given).predict(X_TEST), np.median(values, axis=0))
        overruled = prune(FOREST, X_NEW, selection=given, fusion="average")
        same(overruled.predict(X_TEST), values.mean(axis=0))


def test_a_default_rule_leaves_the_pool_its_own():
    boosted = e.AdaBoostRegressor(n_estimators=9, random_state=0).fit(X, Y)
    values = [tree.predict(X_NEW) for tree in boosted]
    selection = select(PoolOutputs.from_values(values, Y_NEW), "top-k", 3)
    found = prune(boosted, X_NEW, selection=selection).predict(X_TEST)
    same(found, np.median(kept_values(boosted, selection.indices), axis=0))


@pytest.mark.parametrize("size", range(2, 21, 2))
def test_an_even_number_of_adaboosts_members_can_be_averaged(size):
    boosted = e.AdaBoostRegressor(n_estimators=20, random_state=0).fit(X, Y)
    small = prune(boosted, X_NEW, selection=range(size), fusion="average")
    weights = boosted.estimator_weights_[:size]
    same(small.predict(X_TEST), np.average(kept_values(boosted, range(size)), 0, weights))


def test_new_trees_for_a_blend_are_refused_for_what_they_are(few_synthetic_rows):
    blend = e.BaggingRegressor(Ridge(), 3, random_state=0).fit(X, Y)
    selection = prune(blend, X, max_nodes=30, random_state=0).selection_
    with pytest.raises(EnspruneError, match="Use the pruned model itself"):
        prune(blend, X, selection=selection)
