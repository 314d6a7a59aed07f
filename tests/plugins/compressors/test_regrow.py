import pickle

import attrs
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from helpers import answer, same, table, write_table
from random_models import draw
from scipy.sparse import csr_matrix
from scipy.special import softmax
from sklearn import ensemble as e
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from ensprune_core import Compressor, EnspruneError, curve, load, predict_trees, prune, save
from ensprune_plugins.compressors import fitting
from ensprune_plugins.compressors.training_set import TrainingSet

NATIVE, ADDITIVE = "regrow(rows=4000)", "regrow(rows=4000, form=additive)"
POOLS = {
    "forest": (3, lambda: e.RandomForestClassifier(48, random_state=0)),
    "bagging": (2, lambda: e.BaggingClassifier(n_estimators=40, max_features=0.7, random_state=0)),
    "regression forest": (0, lambda: e.RandomForestRegressor(40, max_features=2, random_state=0)),
    "boosting": (3, lambda: e.GradientBoostingClassifier(n_estimators=40, random_state=0)),
    "boosted regression": (0, lambda: e.HistGradientBoostingRegressor(max_iter=40)),
}


def fitted(name):
    X, y, X_new, y_new = table(POOLS[name][0], 600)
    return POOLS[name][1]().fit(X, y), X, y, X_new, y_new


@pytest.mark.parametrize("name", POOLS)
def test_a_size_starts_from_named_members_and_comes_closer_than_they_do(name):
    model, X, _, X_new, _ = fitted(name)
    before = pickle.dumps((model, X))
    small = prune(model, X, method=NATIVE, size=6, random_state=0)
    start = prune(model, X, selection=small.selection_.indices)
    gap, start_gap = (
        np.mean((answer(m.export(), X_new) - answer(model, X_new)) ** 2) for m in (small, start)
    )
    assert gap < 0.6 * start_gap
    assert type(small.export()) is type(model) and len(small.selection_) == 6
    assert small.trees_.n_nodes <= start.trees_.n_nodes
    assert small.selection_.details["new_trees"]["from_members"]
    assert pickle.dumps((model, X)) == before


@pytest.mark.parametrize("seed", range(30))
def test_random_models_keep_their_class_and_their_budget(seed):
    drawn = draw(seed)
    if not drawn.has_splits:
        with pytest.raises(EnspruneError, match="splits that can be read"):
            prune(drawn.model, drawn.X, method=NATIVE, size=2)
        return
    limit = {"size": 2} if seed % 2 else {"max_nodes": 45}
    small = prune(drawn.model, drawn.X, method="regrow(rows=1500)", random_state=0, **limit)
    assert type(small.export()) is type(drawn.model), drawn.description
    assert len(small.selection_) <= 2 if seed % 2 else small.trees_.n_nodes <= 45
    native, own = drawn.answer(small.export()), predict_trees(small.trees_, drawn.X_test)
    own = own[:, 1] if own.size != native.size else own.reshape(native.shape)
    np.testing.assert_allclose(native, own, rtol=1e-4, atol=1e-4 * np.abs(own).max())


@pytest.mark.parametrize(
    ("folds", "limit"),
    [(1, {}), (1, {"size": 4}), (1, {"max_nodes": 300}), (3, {"max_nodes": 300})],
)
def test_a_forest_of_rates_still_predicts_rates(folds, limit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 4))
    y = 1.0 * (X[:, 0] + X[:, 1] + rng.normal(0, 0.4, len(X)) > 0)
    forest = e.RandomForestRegressor(48, min_samples_leaf=3, random_state=0)
    models = [clone(forest).fit(X[fold::folds], y[fold::folds]) for fold in range(folds)]
    model, X_new = models if folds > 1 else models[0], rng.normal(0, 2, (3000, 4))
    rates = prune(model, X, random_state=0, **limit).export().predict(X_new)
    assert rates.min() >= 0 and rates.max() <= 1
    assert np.abs(rates - np.mean([m.predict(X_new) for m in models], axis=0)).mean() < 0.06


@pytest.mark.parametrize("limit", [{}, {"size": 4}, {"max_nodes": 300}])
def test_a_forest_of_shares_still_predicts_shares(limit):
    X = np.random.default_rng(0).normal(size=(1200, 4))
    y = softmax(3 * X, axis=1)
    forest = e.RandomForestRegressor(48, random_state=0).fit(X[:600], y[:600])
    small = prune(forest, X[:600], random_state=0, **limit)
    shares = small.predict(X[600:])
    assert shares.min() >= 0 and small.score(X[600:], y[600:]) > 0.8
    np.testing.assert_allclose(shares.sum(axis=1), 1)


@pytest.mark.parametrize("method", ["distil", NATIVE])
def test_a_target_that_varies_little_beside_its_mean_is_not_held_constant(method):
    X = np.random.default_rng(0).normal(size=(400, 3))
    forest = e.RandomForestRegressor(16, random_state=0).fit(X, X[:, 0])
    for tree in forest:
        tree.tree_.value[:] += 1e12
    small = prune(forest, X, method=method, size=4, random_state=0)
    assert np.std(small.predict(X) - forest.predict(X)) < 0.2


def test_a_split_moves_to_where_the_model_needs_it():
    """Each stump sees one random feature, and only the last feature matters."""
    X = np.random.default_rng(0).integers(2, size=(400, 4)).astype(float)
    forest = e.RandomForestRegressor(40, max_depth=1, max_features=1, random_state=0).fit(
        X, X[:, 3]
    )
    (tree,) = prune(forest, X, method=NATIVE, max_nodes=3, random_state=0).trees_
    assert (tree.feature[0], tree.threshold[0]) == (3, pytest.approx(0.5))
    expected = [forest.predict(X[X[:, 3] == side]).mean() for side in (0, 1)]
    assert tree.values[tree.children[0], 0] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_additive_form_predicts_saves_and_exports(classes, tmp_path):
    X, y, X_new, _ = table(classes, 600)
    X, X_new = (pd.DataFrame(a, columns=list("uvwxyz")).mask(a > 2.5) for a in (X, X_new))
    scaler = StandardScaler().set_output(transform="pandas")
    model = make_pipeline(scaler, e.RandomForestClassifier(32, random_state=0)).fit(X, y)
    small = prune(model, X, method=ADDITIVE, max_nodes=300, random_state=0)
    assert small.trees_.merge == "sum" and 200 < small.trees_.n_nodes <= 300
    assert np.mean(small.predict(X_new) == model.predict(X_new)) > 0.88
    assert not small.selection_.details["new_trees"]["from_members"]
    assert isinstance(small.export()[-1], e.HistGradientBoostingClassifier)
    save(small, tmp_path / "small.ens")
    save(small.selection_, tmp_path / "selection.json")
    for twin in (
        small.export(),
        load(tmp_path / "small.ens"),
        pickle.loads(pickle.dumps(small)),
        prune(model, X, selection=load(tmp_path / "selection.json")),
    ):
        same(twin.predict_proba(X_new), small.predict_proba(X_new))
        same(twin.predict(X_new), small.predict(X_new))


@pytest.mark.parametrize("method", [NATIVE, ADDITIVE])
def test_sparse_rows_of_many_classes(method):
    y = np.arange(600) % 40
    X = csr_matrix((np.ones(600), (np.arange(600), y)), shape=(600, 300))
    forest = e.RandomForestClassifier(24, random_state=0).fit(X, y)
    small = prune(forest, X, method=method, max_nodes=900, random_state=0)
    assert small.score(X, y) == 1
    same(small.export().predict_proba(X.toarray()), small.predict_proba(X))


@pytest.mark.parametrize("options", [{"method": ADDITIVE, "max_nodes": 90}, {"max_nodes": 90}])
def test_a_sum_behind_a_sparse_step_exports_as_a_pipeline_that_predicts(options, tmp_path):
    X = np.random.default_rng(0).integers(6, size=(400, 4))
    y, model = X[:, 0] % 2 == X[:, 1] % 2, e.RandomForestClassifier(16, random_state=0)
    model = model if "method" in options else e.VotingClassifier([("a", model)], voting="soft")
    small = prune(make_pipeline(OneHotEncoder(), model).fit(X, y), X, **options)
    save(small, tmp_path / "small.ens")
    for own in (small, load(tmp_path / "small.ens"), prune(small, X, size=2)):
        assert isinstance(own.export()[-1], e.HistGradientBoostingClassifier)
        same(own.export().predict_proba(X), own.predict_proba(X))


@pytest.mark.parametrize("form", ["native", "additive"])
def test_a_rare_class_survives_sampling_and_the_penalty(form):
    X = np.random.default_rng(0).normal(size=(3000, 4))
    y = np.where(X[:, 0] > 2.6, 2, X[:, 1] > 0)
    forest = e.RandomForestClassifier(128, random_state=0).fit(X, y)
    small = prune(forest, X, method=f"regrow(form={form})", max_nodes=60, random_state=0)
    assert 0 < np.mean(y == 2) < 0.01
    assert np.mean(small.predict(X[y == 2]) == 2) > 0.9


@pytest.mark.parametrize("form", ["native", "additive"])
@pytest.mark.parametrize("seed", range(3))
def test_fewer_rows_than_groups_of_trees_still_give_probabilities(form, seed):
    X, y, X_new, _ = table(3, 60)
    forest = e.RandomForestClassifier(200, random_state=0).fit(X, y)
    small = prune(forest, X, method=f"regrow(rows=2, form={form})", max_nodes=50, random_state=seed)
    assert small.predict_proba(X_new).sum(axis=1) == pytest.approx(1)


def test_a_saved_selection_rebuilds_the_model_and_fits_no_other(tmp_path):
    model, X, y, X_new, _ = fitted("forest")
    small = prune(model, X, method=NATIVE, size=4, random_state=0)
    save(small.selection_, tmp_path / "selection.json")
    selection = load(tmp_path / "selection.json")
    same(prune(model, X, selection=selection).predict_proba(X_new), small.predict_proba(X_new))
    with pytest.raises(EnspruneError, match="imitate another model"):
        prune(e.RandomForestClassifier(48, random_state=1).fit(X, y), X, selection=selection)


@pytest.mark.parametrize("method", [NATIVE, ADDITIVE])
def test_the_number_of_threads_changes_nothing(method):
    model, X, _, X_new, _ = fitted("forest")
    one, two = (
        prune(model, X, method=method, max_nodes=200, random_state=0, n_jobs=n) for n in (1, 2)
    )
    same(one.predict_proba(X_new), two.predict_proba(X_new), atol=0)


@pytest.mark.parametrize("limit", [{"size": 4}, {"max_nodes": 400}])
@pytest.mark.parametrize("name", ["forest", "regression forest", "boosting"])
def test_threads_that_share_out_a_tree_retune_it_as_one_pass_does(name, limit, monkeypatch):
    model, X, _, X_new, _ = fitted(name)

    def regrown(subtree_rows, n_jobs):
        monkeypatch.setattr(fitting, "_SUBTREE_ROWS", subtree_rows)
        return answer(prune(model, X, method=NATIVE, random_state=0, n_jobs=n_jobs, **limit), X_new)

    same(regrown(subtree_rows=100, n_jobs=3), regrown(subtree_rows=np.inf, n_jobs=1), atol=0)


@pytest.mark.parametrize("limit", [{"size": 4}, {"max_nodes": 200}])
@pytest.mark.parametrize(
    ("method", "model"),
    [
        (NATIVE, e.RandomForestClassifier(24, monotonic_cst=[1, -1, 0, 0, 0, 0], random_state=0)),
        (ADDITIVE, e.RandomForestClassifier(24, monotonic_cst=[1, -1, 0, 0, 0, 0], random_state=0)),
        (NATIVE, e.RandomForestRegressor(24, monotonic_cst=[1, -1, 0, 0, 0, 0], random_state=0)),
        (NATIVE, xgboost.XGBClassifier(n_estimators=40, monotone_constraints=(1, -1, 0, 0, 0, 0))),
        (NATIVE, lightgbm.LGBMRegressor(monotone_constraints=[1, -1, 0, 0, 0, 0], verbose=-1)),
    ],
)
def test_monotonic_constraints_hold(method, model, limit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 6))
    y = (np.sin(3 * X[:, 0]) + X[:, 0] - X[:, 1] + X[:, 2] + rng.normal(size=500) > 0).astype(int)
    small = prune(model.fit(X, y), X, method=method, random_state=0, **limit)
    for feature, direction in ((0, 1), (1, -1)):
        grid = np.repeat(X[:40], 50, axis=0)
        grid[:, feature] = np.tile(np.linspace(-3, 3, 50), 40)
        steps = direction * np.diff(answer(small, grid).reshape(40, 50, -1)[:, :, -1])
        assert steps.min() > -1e-6 and steps.max() > 0


def test_rows_of_weight_zero_change_nothing():
    model, X, _, X_new, _ = fitted("forest")
    weights, options = np.arange(len(X)) < 200, {"max_nodes": 200, "random_state": 0}
    weighted = prune(model, X, method=NATIVE, sample_weight=weights.astype(float), **options)
    dropped = prune(model, X[:200], method=NATIVE, **options)
    same(weighted.predict_proba(X_new), dropped.predict_proba(X_new))


@pytest.mark.parametrize("method", [NATIVE, ADDITIVE])
def test_bytes_and_time_are_limited(method):
    model, X, _, _, _ = fitted("forest")
    small = prune(model, X, method=method, max_bytes=40_000, random_state=0)
    assert 15_000 < len(pickle.dumps(small.export())) <= 40_000
    assert prune(model, X, method=method, size=8, time_limit=1e-9).trees_.n_trees == 1


def test_the_rows_are_labelled_once_for_all_sizes(monkeypatch):
    model, X, _, X_new, y_new = fitted("forest")
    calls, make = [], TrainingSet.make
    monkeypatch.setattr(
        TrainingSet, "make", lambda *given, **more: calls.append(1) or make(*given, **more)
    )
    curve(model, X, method=NATIVE, sizes=[2, 4], test=(X_new, y_new), random_state=0)
    tolerant = prune(model, X_new, y_new, NATIVE, tolerance=0.3, random_state=0)
    assert len(calls) == 2 and len(tolerant.selection_.details["tolerance"]["tested"]) > 2


@pytest.mark.parametrize("name", ["regression forest", "boosting"])
def test_a_smaller_size_starts_from_the_last_and_does_as_well_as_a_fresh_start(name, monkeypatch):
    model, X, _, X_new, y_new = fitted(name)
    alone = prune(model, X, method=NATIVE, size=4, random_state=0).score(X_new, y_new)
    sweeps, fit = [], fitting.fit
    monkeypatch.setattr(fitting, "fit", lambda *given: sweeps.append(given[3]) or fit(*given))
    scores = curve(model, X, method=NATIVE, sizes=[4, 8], test=(X_new, y_new), random_state=0)
    assert sweeps == [2, 1]
    assert scores["pruned"][0] > alone - 0.02


def test_a_curve_takes_the_method_that_auto_takes_at_each_size():
    model, X, _, X_new, y_new = fitted("regression forest")
    scores = curve(model, X, sizes=[2, 20], test=(X_new, y_new), random_state=0)
    alone = [prune(model, X, size=size, random_state=0) for size in (2, 20)]
    assert [small.selection_.details["method"] for small in alone] == ["regrow", "distil"]
    assert list(scores["pruned"]) == pytest.approx([m.score(X_new, y_new) for m in alone])


def test_a_meta_estimator_takes_the_native_form_alone():
    X, y, X_new, _ = table(2, 600)
    model = CalibratedClassifierCV(e.RandomForestClassifier(24, random_state=0), cv=2).fit(X, y)
    small = prune(model, X, method=NATIVE, max_nodes=400, random_state=0)
    assert sum(trees.n_nodes for trees in small.trees_) <= 400
    assert np.mean(small.export().predict(X_new) == model.predict(X_new)) > 0.9
    with pytest.raises(EnspruneError, match="form=native"):
        prune(model, X, method=ADDITIVE, max_nodes=400)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("forest", {"max_cost": 2, "costs": np.ones(48)}, "costs are unknown"),
        ("forest", {"fusion": "majority"}, "no other fusion rule"),
        ("forest", {"n_jobs": 0}, "n_jobs must be"),
        ("boosting", {"max_nodes": 2}, "Raise the budget"),
    ],
)
def test_what_cannot_be_done_is_refused(name, options, message):
    model, X, _, _, _ = fitted(name)
    with pytest.raises(EnspruneError, match=message):
        prune(model, X, method=NATIVE, **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda trees: {"members": trees.members[:3]}, "over its budget"),
        (lambda trees: {"members": []}, "at least one tree"),
        (lambda trees: {"members": trees.members[:2], "link": "exp"}, "another link"),
        (lambda trees: {"members": trees.members[:2], "intercept": np.ones(3)}, "probabilities"),
    ],
)
def test_a_compressor_is_held_to_its_contract(change, message):
    class Careless(Compressor):
        needs_targets = False

        def compress(self, trees, X, y, row_weights, budget, context):
            return attrs.evolve(trees, **change(trees))

    model, X, _, _, _ = fitted("forest")
    with pytest.raises(EnspruneError, match=message):
        prune(model, X, method=Careless(), size=2)


@pytest.mark.parametrize(
    ("n_rows", "options", "chosen"),
    [
        (50, {"max_nodes": 187}, "regrow"),
        (50, {"max_nodes": 188}, "distil"),
        (50, {"max_bytes": 5000}, "regrow"),
        (50, {"size": 12}, "regrow"),
        (50, {"size": 0.05}, "regrow"),
        (50, {"size": 13}, "distil"),
        (50, {"size": 2, "max_nodes": 1000}, "regrow"),
    ],
)
def test_auto_regrows_within_a_small_budget(n_rows, options, chosen):
    X, y, _, _ = table(2, 4002)
    forest = e.RandomForestClassifier(100, max_leaf_nodes=8, random_state=0).fit(X, y)
    small = prune(forest, X[:n_rows], random_state=0, **options)
    assert list(small.selection_.details["candidates"]) == [chosen, "early-stopping"]
    assert type(small.export()) is type(forest)


def test_the_command_sets_new_trees_against_as_many_nodes(cli, tmp_path):
    write_table("data.csv")
    flags = ["--pool", "random-forest(size=24)", "--method", ADDITIVE, "--max-nodes", 150]
    printed = cli("prune", "data.csv", *flags, "--jobs", 2, "--out", "s.ens", "--report", "r.html")
    members = {line[:11].strip(): line[11:].split()[0] for line in printed.out.splitlines()[1:5]}
    assert members["pruned"] == "6" and int(members["first k"]) <= 4
    assert "Grew 6 members in place of 24" in printed.out
    assert load("s.ens").trees_.n_nodes <= 150
    assert len(cli("predict", "s.ens", "data.csv").out.splitlines()) == 241
