"""What is handed back predicts what was fitted, or is refused."""

import gc
import pickle
import tracemalloc

import attrs
import numpy as np
import pandas as pd
import pytest
from helpers import same, table
from sklearn import config_context
from sklearn import ensemble as e
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ensprune_core import (
    EnspruneError,
    EnspruneWarning,
    PluginError,
    PrunedClassifier,
    PrunedRegressor,
    Refiner,
    Selection,
    components,
    curve,
    load,
    prune,
    register,
    save,
)

X, Y, X_NEW, Y_NEW = table()


def misroutes_missing_values(nodes):
    nodes["missing_go_to_left"] ^= 1


def compares_strictly(nodes):
    nodes["num_threshold"] = np.nextafter(nodes["num_threshold"], -np.inf)


def swaps_two_leaves(nodes):
    leaves = np.flatnonzero(nodes["is_leaf"])[-2:]
    nodes["value"][leaves] = nodes["value"][leaves[::-1]]


@pytest.mark.parametrize("method", ["distil(rows=2000)", "omp", "early-stopping"])
@pytest.mark.parametrize("fault", [misroutes_missing_values, compares_strictly, swaps_two_leaves])
def test_a_fault_that_the_users_rows_would_not_show_is_refused(fault, method):
    class Faulty(components("adapter")["sklearn-histogram-boosting"]):
        def subset(self, model, selection):
            small = super().subset(model, selection)
            fault(small._predictors[-1][0].nodes)
            return small

    register("faulty", Faulty)
    model = e.HistGradientBoostingClassifier(max_iter=8).fit(X, Y)
    with pytest.raises(PluginError, match="differs from what was fitted"):
        prune(model, X_NEW[:9], Y_NEW[:9], method, 3, random_state=0)


def test_a_model_with_labels_of_its_own_is_refused():
    class Timid(e.RandomForestClassifier):
        def predict(self, X):
            return self.classes_[self.predict_proba(X).argmin(axis=1)]

    with pytest.raises(EnspruneError, match="do not follow from its members"):
        prune(Timid(5).fit(X, Y), X, size=2)


def test_so_is_a_plain_forest_whose_predict_was_replaced():
    forest = e.RandomForestClassifier(5, random_state=0).fit(X, Y)
    forest.predict = lambda rows: forest.classes_[forest.predict_proba(rows).argmin(axis=1)]
    with pytest.raises(EnspruneError, match="do not follow from its probabilities"):
        prune(forest, X, size=2, random_state=0)


def test_a_histogram_booster_that_stopped_on_a_scorer_predicts_with_the_kept_rounds(tmp_path):
    X, y, X_new, y_new = table(0)
    model = e.HistGradientBoostingRegressor(max_iter=20, early_stopping=True, scoring="r2").fit(
        X, y
    )
    save(prune(model, X_new, y_new, "early-stopping", 3), tmp_path / "model")
    same(load(tmp_path / "model").export().predict(X), list(model.staged_predict(X))[2])


def test_a_stacker_learns_on_the_new_leaves():
    forest = e.RandomForestClassifier(20, random_state=0).fit(X, Y)
    stacked = prune(forest, X_NEW, Y_NEW, "distil(rows=2000)", 3, fusion="stacking", random_state=0)
    old = forest[stacked.selection_.indices[0]]
    assert not np.allclose(stacked.estimators_[0].predict_proba(X), old.predict_proba(X))

    def features(rows):
        return np.hstack([tree.predict_proba(rows) for tree in stacked.estimators_])

    by_hand = LogisticRegression(max_iter=1000).fit(features(X_NEW), Y_NEW)
    same(stacked.predict_proba(X), by_hand.predict_proba(features(X)), 1e-6)


def test_new_leaves_are_voted_on_where_the_user_asks_for_a_vote():
    forest = e.RandomForestClassifier(20, random_state=0).fit(X, Y)
    small = prune(forest, X_NEW, Y_NEW, "distil(rows=2000)", 3, fusion="majority", random_state=0)
    votes = [np.eye(3)[tree.predict_proba(X).argmax(axis=1)] for tree in small.estimators_]
    same(small.predict_proba(X), np.mean(votes, axis=0))


def test_a_refiner_cannot_understate_its_nodes():
    class Boastful(Refiner):
        def refine(self, pool, X, y, row_weights, budget, rng):
            return Selection([0], trees=[[attrs.evolve(pool.members[0][0], nodes=3)]])

    with pytest.raises(PluginError, match="over its budget"):
        prune(e.RandomForestClassifier(3).fit(X, Y), X, Y, Boastful(), max_nodes=3)


def test_new_leaves_are_tied_to_their_pool(tmp_path):
    pool, retrained = (
        e.GradientBoostingClassifier(n_estimators=6, max_depth=1).fit(*rows)
        for rows in ((X, Y), (X_NEW, Y_NEW))
    )
    save(prune(pool, X, size=2).selection_, tmp_path / "selection.json")
    with pytest.raises(EnspruneError, match="fitted to the trees of another"):
        prune(retrained, X, selection=load(tmp_path / "selection.json"))


def test_cross_validating_on_a_fitted_pools_own_rows_draws_a_warning():
    forest = e.RandomForestClassifier(30, random_state=0).fit(X, Y)
    model = PrunedClassifier(forest, "distil(rows=2000)", 3, random_state=0)
    with pytest.warns(EnspruneWarning, match="cross-validated score"):
        cross_val_score(model, X, Y, cv=3)
    assert cross_val_score(model, X_NEW, Y_NEW, cv=3).mean() > 0.5


def test_a_meta_estimator_passes_sample_weights_on():
    seen = []

    class Spy(e.ExtraTreesClassifier):
        def fit(self, X, y, sample_weight=None):
            seen.append(sample_weight)
            return super().fit(X, y, sample_weight)

    pruned = PrunedClassifier(Spy(4), "early-stopping", 2)
    CalibratedClassifierCV(pruned, cv=2).fit(X, Y, sample_weight=np.full(len(Y), 7.0))
    assert len(seen) == 2 and all(set(weights) == {7} for weights in seen)


@pytest.mark.parametrize("requested", [False, True])
def test_a_pipeline_gets_its_weights_under_metadata_routing(requested):
    weights = np.where(Y == "ant", 1.0, 1e-9)
    with config_context(enable_metadata_routing=True):
        scaler, forest = StandardScaler(), e.ExtraTreesClassifier(4, max_depth=1)
        for step in (scaler, forest) * requested:
            step.set_fit_request(sample_weight=True)
        model = PrunedClassifier(make_pipeline(scaler, forest), "early-stopping", 2)
        assert set(model.fit(X, Y, sample_weight=weights).predict(X[Y == "ant"])) == {"ant"}
    same(model.export()[0].mean_, np.average(X, axis=0, weights=weights if requested else None))


def test_bagging_that_was_grown_in_two_goes():
    model = e.BaggingClassifier(n_estimators=4, warm_start=True, random_state=0).fit(X, Y)
    model.set_params(n_estimators=8).fit(X, Y)
    same(prune(model, X_NEW, selection=[7]).predict_proba(X), model[7].predict_proba(X))
    with pytest.raises(EnspruneError, match="no longer knows its samples"):
        prune(model, X, Y, "top-k", validation="oob")


def test_a_pyarrow_table_is_a_data_frame():
    import pyarrow

    frame = pd.DataFrame(X, columns=list("abcdef"))
    arrow, forest = pyarrow.table(frame), e.RandomForestClassifier(6, random_state=0).fit(frame, Y)
    expected = prune(forest, frame, size=2, random_state=0).predict_proba(frame)
    same(prune(forest, arrow, size=2, random_state=0).predict_proba(arrow), expected)
    assert PrunedClassifier("bagging(size=4)", size=2).fit(arrow, Y).score(arrow, Y) > 0.6


@pytest.mark.parametrize("cls", [e.RandomForestClassifier, e.BaggingClassifier])
def test_an_export_holds_nothing_that_grows_with_the_training_rows(cls):
    def size(repeats):
        rows, y = np.tile(X, (repeats, 1)), np.tile(Y, repeats)
        model = cls(n_estimators=3).fit(rows, y, sample_weight=np.ones(len(y)))
        native = prune(model, X, size=1, max_nodes=5).export()
        if hasattr(model, "_sample_weight"):  # Older forests draw their samples without it.
            with pytest.raises(EnspruneError, match="no longer knows its samples"):
                prune(native, rows, y, "top-k", validation="oob")
        return len(pickle.dumps(native))

    assert size(50) < size(1) + 100


def test_members_of_weight_zero_are_dropped():
    forest = e.RandomForestClassifier(4, random_state=0).fit(X, Y)
    small = prune(forest, X, selection=Selection([0, 1, 2, 3], [0.5, 0, 0.5, 0]))
    assert len(small.export()) == 2 and small.selection_.indices.tolist() == [0, 2]
    same(small.predict_proba(X), (forest[0].predict_proba(X) + forest[2].predict_proba(X)) / 2)


@pytest.mark.parametrize("method", ["reduce-error", "smooth-greedy", "omp", "uwa", "epic"])
def test_a_pruned_model_keeps_its_ordering_but_not_the_members_outputs(method):
    X, y, X_new, y_new = table(3, 8000)
    forest = e.RandomForestClassifier(40, max_depth=2, random_state=0).fit(X[:300], y[:300])
    prune(forest, X_new[:99], y_new[:99], method, 2)  # Whatever is imported, is so now.
    tracemalloc.start()
    small = prune(forest, X_new, y_new, method, 2)
    gc.collect()
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 200_000 and peak > 3_000_000
    same(small.selection_.at(9).indices, prune(forest, X_new, y_new, method, 9).selection_.indices)


@pytest.mark.parametrize(
    "method", ["auto", "smooth-greedy", "reduce-error", "omp", "divp(budget=9)"]
)
def test_a_forest_with_several_targets(method, tmp_path):
    X, y, X_new, y_new = table(0, 600)
    y, y_new = (np.column_stack([t, 1000 - 5 * rows[:, 3]]) for t, rows in ((y, X), (y_new, X_new)))
    forest = e.RandomForestRegressor(16, random_state=0).fit(X, y)
    small = prune(forest, X_new, y_new, method, 5, random_state=0)
    save(small, tmp_path / "model")
    for twin in (small.export(), load(tmp_path / "model")):
        same(twin.predict(X), small.predict(X))
    assert small.score(X_new, y_new) > forest.score(X_new, y_new) - 0.1
    assert (
        PrunedRegressor(forest.__sklearn_clone__(), method, 5).fit(X, y).predict(X).shape == y.shape
    )


def test_several_targets_under_a_tolerance_and_in_a_curve():
    X, y, X_new, y_new = table(0, 1200)
    y, y_new = (np.column_stack([t, 1000 + t]) for t in (y, y_new))
    one, both = (e.RandomForestRegressor(16, random_state=0).fit(X, t) for t in (y[:, 0], y))
    # The second target only shifts the first, so the loss in R² is about the same.
    lost = [
        prune(model, X_new, t, "early-stopping", tolerance=0.5, random_state=0).selection_.details[
            "tolerance"
        ]["tested"][-1]["lost"]
        for model, t in ((one, y_new[:, 0]), (both, y_new))
    ]
    assert lost[1] == pytest.approx(lost[0], rel=0.3)
    scores = curve(both, X, y, "early-stopping", [2], test=(X_new, y_new))
    assert scores["full"][0] == pytest.approx(both.score(X_new, y_new))
    with pytest.raises(EnspruneError, match="2 target"):
        prune(both, X_new, y_new[:, 0])
