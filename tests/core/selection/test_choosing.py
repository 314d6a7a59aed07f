"""The default measures its candidates, and keeps what users rely on."""

import itertools
import pickle

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from helpers import random_outputs, table
from scipy import sparse
from sklearn import ensemble as e
from sklearn import metrics
from sklearn.datasets import (
    load_digits,
    make_blobs,
    make_classification,
    make_moons,
    make_regression,
)
from sklearn.dummy import DummyRegressor

from ensprune_core import PoolOutputs, load, prune, resolve, save, select
from ensprune_core.judges import judge_for
from ensprune_core.registry.matching import adapter_for
from ensprune_core.trees.unreached import with_unreached_rows


def claims(n_rows):
    """Amounts of which 92% are 0."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 6))
    counts = rng.poisson(np.exp(-2.8 + 0.5 * X[:, 0] + 0.4 * (X[:, 1] > 0)))
    return X, rng.gamma(counts + 1e-12, 1000) * (counts > 0)


def test_an_overfitted_booster_gives_way_to_its_first_rounds():
    X, y = claims(9000)
    model = lightgbm.LGBMRegressor(objective="tweedie", verbose=-1).fit(X[:3000], y[:3000])
    small = prune(model, X[3000:6000], y[3000:6000], size=10, random_state=0)
    details = small.selection_.details
    assert details["method"] == "early-stopping" and "tweedie-deviance" in details["judged_by"]
    full, kept = (
        metrics.mean_tweedie_deviance(y[3000:6000], own.predict(X[3000:6000]), power=1.5)
        for own in (model, small)
    )
    assert details["candidates"]["early-stopping"] == pytest.approx(kept - full)
    assert np.allclose(small.predict(X[6000:]), model.predict(X[6000:], num_iteration=10))


@pytest.mark.grid
@pytest.mark.parametrize("n_rows", [800, 3000])
@pytest.mark.parametrize(
    ("constraints", "method"),
    [(None, "auto"), (None, "auto(refit=false)"), ([1, 1] + [0] * 4, "auto")],
)
def test_the_first_rounds_compete_with_every_imitation(constraints, method, n_rows):
    X, y = claims(6000)
    model = lightgbm.LGBMRegressor(
        objective="tweedie", monotone_constraints=constraints, verbose=-1
    )
    model.fit(X[3000:], y[3000:])
    small = prune(model, X[:n_rows], y[:n_rows], method, size=20, random_state=0)
    assert np.allclose(small.predict(X), model.predict(X, num_iteration=20))


def with_offset(library, loss, X, y, offset):
    if library == "xgboost":
        name = {"poisson": "count:poisson", "quantile": "reg:quantileerror"}[loss]
        settings = {"quantile_alpha": 0.2} if loss == "quantile" else {}
        model = xgboost.XGBRegressor(objective=name, learning_rate=0.1, max_depth=3, **settings)
        return model.fit(X, y, base_margin=offset)
    model = lightgbm.LGBMRegressor(num_leaves=8, objective=loss, alpha=0.2, verbose=-1)
    return model.fit(X, y, init_score=offset)


@pytest.mark.grid
@pytest.mark.parametrize("size", [3, None])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
@pytest.mark.parametrize("kind", ["exposure", "earlier model", "quantile"])
def test_a_booster_that_was_trained_beside_an_offset_keeps_its_mean(kind, library, size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, 4))
    offset = -2 + X[:, 0] if kind == "earlier model" else np.log(rng.uniform(0.05, 1, len(X)))
    score = offset + 0.5 * X[:, 1] + {"exposure": -2, "earlier model": 0, "quantile": 3}[kind]
    y = rng.normal(score) if kind == "quantile" else rng.poisson(np.exp(score))
    loss = "quantile" if kind == "quantile" else "poisson"
    model = with_offset(library, loss, X[:3000], y[:3000], offset[:3000])
    small = prune(model, X[3000:], y[3000:], size=size, random_state=0)
    own, full = small.predict(X), model.predict(X)
    assert own.mean() == pytest.approx(full.mean(), rel=0.02)
    assert metrics.r2_score(full, own) > (0.7 if size else 0.9)


def test_rounds_are_reweighted_without_targets_and_on_training_rows():
    X, y, X_new, _ = table(0, 1200)
    constraints = [1] + [0] * (X.shape[1] - 1)
    model = lightgbm.LGBMRegressor(monotone_constraints=constraints, verbose=-1).fit(X, y)
    small, labelled = (prune(model, X, own, size=20, random_state=0) for own in (None, y))
    assert np.array_equal(small.predict(X_new), labelled.predict(X_new))
    full, first = model.predict(X_new), model.predict(X_new, num_iteration=20)
    assert np.std(small.predict(X_new) - full) < np.std(first - full)


def test_saved_rounds_compete_with_the_first_ones():
    rng = np.random.default_rng(0)
    signal, noise = rng.normal(size=(4, 300)), 2 * rng.normal(size=(16, 300))
    outputs = PoolOutputs.from_scores(np.vstack([signal, noise]), signal.sum(axis=0))
    assert select(outputs, size=4).indices.tolist() == [0, 1, 2, 3]
    outputs = PoolOutputs.from_scores(np.vstack([noise / 20, signal]), signal.sum(axis=0))
    assert sorted(select(outputs, size=4).indices) == [16, 17, 18, 19]


def blobs(n_classes):
    """Rows sorted by class, which each lie around a centre of their own, and as many more."""
    X, y = make_blobs(2400, 6, centers=n_classes, cluster_std=3, shuffle=False, random_state=0)
    return X[::2], y[::2], X[1::2], y[1::2]


@pytest.mark.grid
@pytest.mark.parametrize("limit", [{"size": 4}, {"size": 12}, {"max_nodes": 600}, {}])
@pytest.mark.parametrize("rows", [slice(300), slice(None, None, 300), slice(1)])
@pytest.mark.parametrize(
    "model",
    [
        e.RandomForestClassifier(48, random_state=0),
        lightgbm.LGBMClassifier(num_leaves=8, n_estimators=48, verbose=-1),
        xgboost.XGBClassifier(n_estimators=48, max_depth=3),
    ],
)
def test_classes_that_the_rows_lack_are_not_forgotten(model, rows, limit, few_synthetic_rows):
    X, y, X_test, y_test = blobs(6)
    small = prune(model.fit(X, y), X[rows], random_state=0, **limit)
    assert small.score(X_test, y_test) > model.score(X_test, y_test) - 0.08


@pytest.mark.parametrize("limit", [{"size": 4}, {}])
def test_nor_are_they_for_sparse_rows_or_reweighted_rounds(limit, few_synthetic_rows):
    X, y, X_test, y_test = blobs(6)
    forest = e.RandomForestClassifier(48, random_state=0).fit(sparse.csr_matrix(X), y)
    booster = lightgbm.LGBMRegressor(monotone_constraints=[1] + [0] * 5, num_leaves=8, verbose=-1)
    for model, row in ((forest, sparse.csr_matrix(X[:1])), (booster.fit(X, y), X[:1])):
        small = prune(model, row, random_state=0, **limit)
        assert small.score(X_test, y_test) > model.score(X_test, y_test) - 0.1


def test_categories_that_the_rows_lack_are_not_forgotten(few_synthetic_rows):
    rng = np.random.default_rng(0)
    codes, x = np.repeat(np.arange(6), 300), rng.normal(size=1800)
    X = pd.DataFrame({"town": pd.Categorical.from_codes(codes, list("abcdef")), "x": x})
    model = lightgbm.LGBMRegressor(num_leaves=8, verbose=-1).fit(X, codes * 5 % 6 + x)
    small = prune(model, X[:300], size=8, random_state=0)
    assert metrics.r2_score(model.predict(X), small.predict(X)) > 0.9


def test_nor_does_retraining_win_by_the_targets_of_such_rows(few_synthetic_rows):
    X, y = make_blobs(9000, 6, centers=6, cluster_std=4, shuffle=False, random_state=0)
    model = lightgbm.LGBMClassifier(num_leaves=8, n_estimators=48, verbose=-1).fit(X[::2], y[::2])
    small = prune(model, X[1:3000:2], y[1:3000:2], size=4, random_state=0)
    assert "retrain" not in small.selection_.details["candidates"]
    assert small.score(X[1::2], y[1::2]) > model.score(X[1::2], y[1::2]) - 0.08


def test_targets_of_one_class_choose_no_members():
    X, y, X_test, y_test = blobs(2)
    model = e.AdaBoostClassifier(n_estimators=10, random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="All rows have one class"):
        prune(model, X_test[:300], y_test[:300], size=3)


def test_rows_like_the_training_rows_need_no_others():
    X, y, X_test, _ = blobs(6)
    adapter = adapter_for(forest := e.RandomForestClassifier(16, random_state=0).fit(X, y))
    trees, rng = (adapter.to_trees(forest), adapter.trees(forest)), np.random.default_rng(0)
    assert with_unreached_rows(*trees, X_test, np.ones(1200), rng) is None
    rows, weights = with_unreached_rows(*trees, X[:400], np.ones(400), rng)  # Two of the classes.
    missed = []
    for member in forest:
        counts = member.tree_.n_node_samples / member.tree_.n_node_samples[0]
        is_missed = (counts >= 0.02) & ~member.decision_path(X[:400]).toarray().any(axis=0)
        leaves = member.apply(X)[member.decision_path(X).toarray()[:, is_missed].any(axis=1)]
        missed.append(counts[np.unique(leaves)].sum())
    assert np.array_equal(rows[:400], X[:400])
    assert weights[400:].sum() == pytest.approx(np.mean(missed))
    assert np.mean(forest.predict(rows[400:]) >= 2) > 0.8


def test_training_rows_never_judge():
    X, y, _, _ = table(2, 2400)
    forest = e.RandomForestClassifier(32, random_state=0).fit(X, y)
    details = prune(forest, X, y, size=4, random_state=0).selection_.details
    scores = details["candidates"]
    assert "synthetic rows" in details["judged_by"]
    assert details["method"] == min(scores, key=scores.get) != "early-stopping"


@pytest.mark.parametrize(
    ("model", "loss"),
    [
        (
            lightgbm.LGBMRegressor(objective="tweedie", tweedie_variance_power=1.2),
            "tweedie-deviance(power=1.2)",
        ),
        (lightgbm.LGBMRegressor(objective="quantile", alpha=0.8), "pinball(quantile=0.8)"),
        (lightgbm.LGBMRegressor(objective="l1"), "mae"),
        (lightgbm.LGBMRegressor(), None),
        (
            xgboost.XGBRegressor(objective="reg:tweedie", tweedie_variance_power=1.3),
            "tweedie-deviance(power=1.3)",
        ),
        (
            xgboost.XGBRegressor(objective="reg:quantileerror", quantile_alpha=0.25),
            "pinball(quantile=0.25)",
        ),
        (xgboost.XGBRegressor(objective="count:poisson"), "poisson-deviance"),
        (
            catboost.CatBoostRegressor(5, loss_function="Quantile:alpha=0.7", verbose=0),
            "pinball(quantile=0.7)",
        ),
        (
            catboost.CatBoostRegressor(5, loss_function="Tweedie:variance_power=1.4", verbose=0),
            "tweedie-deviance(power=1.4)",
        ),
        (e.HistGradientBoostingRegressor(loss="gamma", max_iter=5), "gamma-deviance"),
        (
            e.GradientBoostingRegressor(loss="quantile", alpha=0.6, n_estimators=5),
            "pinball(quantile=0.6)",
        ),
    ],
)
def test_a_booster_tells_its_own_loss(model, loss):
    X = np.random.default_rng(0).random((100, 2))
    assert adapter_for(model.fit(X, 1 + X[:, 0])).describe(model).loss == loss


@pytest.mark.parametrize(("options", "n_classes"), [({}, 2), ({"max_nodes": 500}, 3)])
@pytest.mark.parametrize(
    "model", [e.RandomForestClassifier(64, random_state=0), lightgbm.LGBMClassifier(verbose=-1)]
)
@pytest.mark.long
def test_the_mean_probability_stays(model, options, n_classes):
    weights = [0.82, 0.18] if n_classes == 2 else [0.6, 0.25, 0.15]
    X, y = make_classification(
        13000,
        10,
        n_informative=5,
        n_classes=n_classes,
        weights=weights,
        flip_y=0.2,
        class_sep=0.6,
        random_state=0,
    )
    small = prune(model.fit(X[:3000], y[:3000]), X[:3000], random_state=0, **options)
    full, kept = (own.predict_proba(X[3000:]).mean(axis=0) for own in (model, small))
    assert kept == pytest.approx(full, rel=0.03)


@pytest.mark.parametrize(
    ("forest", "rows", "options"),
    [
        (e.RandomForestClassifier, slice(2000), {"size": 8}),
        (e.ExtraTreesClassifier, slice(2000), {"max_nodes": 1000}),
        (e.RandomForestClassifier, slice(2000, 4000), {"max_nodes": 500}),
    ],
)
def test_the_mean_probability_stays_whether_or_not_the_rows_were_memorised(forest, rows, options):
    X, y = make_classification(
        24000, 10, n_informative=5, weights=[0.93], flip_y=0.1, class_sep=0.6, random_state=3
    )
    model = forest(48, random_state=0).fit(X[:2000], y[:2000])
    small = prune(model, X[rows], method="regrow", random_state=0, **options)
    full, kept = (own.predict_proba(X[4000:]).mean(axis=0) for own in (model, small))
    assert kept == pytest.approx(full, rel=0.03)


def test_refitted_leaves_are_about_as_sure_as_the_forest():
    X, y = load_digits(return_X_y=True)
    forest = e.RandomForestClassifier(64, random_state=0).fit(X[::2], y[::2])
    small = prune(forest, X[::2], method="distil", size=16, random_state=0)
    kept, full = (own.predict_proba(X[1::2]).max(axis=1).mean() for own in (small, forest))
    assert kept == pytest.approx(full, abs=0.04)


def test_a_forest_in_a_hundredth_of_its_nodes_is_about_as_sure():
    X, y = make_moons(2000, noise=0.2, random_state=0)
    forest = e.RandomForestClassifier(128, random_state=0).fit(X[::2], y[::2])
    nodes = sum(tree.tree_.node_count for tree in forest)
    small = prune(forest, X[::2], max_nodes=nodes // 100, random_state=0)
    kept, full = (own.predict_proba(X[1::2]).max(axis=1).mean() for own in (small, forest))
    assert kept == pytest.approx(full, abs=0.04)


def test_the_mean_of_a_model_with_a_log_link_stays():
    X, y = claims(12000)
    model = lightgbm.LGBMRegressor(objective="poisson", verbose=-1).fit(X[:4000], y[:4000])
    small = prune(model, X[4000:8000], method="distil", size=10, random_state=0)
    assert small.predict(X[8000:]).mean() == pytest.approx(model.predict(X[8000:]).mean(), rel=0.06)


@pytest.mark.parametrize("is_count", [True, False])
def test_the_mean_of_reweighted_rounds_stays(is_count):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(20_000, 12))
    counts = rng.poisson(np.exp(X @ rng.uniform(0.1, 0.6, 12) - 1.5))
    options = {"monotone_constraints": [1] * 12, "num_leaves": 8, "verbose": -1}
    if is_count:
        model = lightgbm.LGBMRegressor(objective="tweedie", **options).fit(X[:4000], counts[:4000])
    else:
        model = lightgbm.LGBMClassifier(**options).fit(X[:4000], counts[:4000] > 2)
    small = prune(model, X[:4000], size=14, random_state=0)
    kept, full = (
        own.predict(X[4000:]) if is_count else own.predict_proba(X[4000:])[:, 1]
        for own in (small, model)
    )
    assert kept.mean() == pytest.approx(full.mean(), rel=0.02)


def test_thousands_of_categories_stay_apart():
    rng = np.random.default_rng(0)
    shop, effects = rng.integers(1500, size=30_000), rng.normal(size=1500)
    X = pd.DataFrame({"a": rng.normal(size=len(shop)), "shop": pd.Categorical(shop)})
    settings = {"max_cat_threshold": 800, "min_data_per_group": 5, "cat_smooth": 1, "verbose": -1}
    model = lightgbm.LGBMRegressor(n_estimators=40, **settings).fit(X, X["a"] + effects[shop])
    small = prune(model, X, method="regrow", max_nodes=500, random_state=0)
    each = pd.DataFrame({"a": 0.0, "shop": pd.Categorical(range(1500))})
    assert metrics.r2_score(model.predict(each), small.predict(each)) > 0.9


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_a_budget_pays_for_no_voter_that_never_counts(n_classes, seed):
    rng = np.random.default_rng(seed)
    y, accuracies = rng.integers(n_classes, size=2000), np.r_[0.98, rng.uniform(0.6, 0.75, 5)]
    labels = np.where(rng.random((6, 2000)) < accuracies[:, None], y, (y + 1) % n_classes)
    outputs = PoolOutputs.from_labels(labels, y, costs=[40] + [20] * 5)
    selection = select(outputs, "sparse-weights", max_cost=100, random_state=0)
    votes = np.array(list(itertools.product(range(n_classes), repeat=6))).T
    for member in selection.indices:
        other = votes.copy()
        other[member] = (other[member] + 1) % n_classes
        assert (selection.predict(other) != selection.predict(votes)).any()


@pytest.mark.parametrize(
    "method", ["auto", "reduce-error", "smooth-greedy", "omp", "epic", "domep"]
)
def test_a_time_limit_ends_an_ordering(method):
    assert len(select(random_outputs(0), method, 5, time_limit=1e-9)) == 1
    assert len(select(random_outputs(0), method, 5, time_limit=1e3)) > 1


def test_a_time_limit_ends_the_fitting_of_trees():
    X, y, _, _ = table(2, 600)
    forest = e.RandomForestClassifier(32, random_state=0).fit(X, y)
    assert len(prune(forest, X, method="regrow", size=8, time_limit=1e-9).selection_) == 1
    hurried = prune(forest, X, method="distil", size=8, time_limit=1e-9)
    assert hurried.selection_.indices.tolist() == list(range(8))


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("poisson-deviance", metrics.mean_poisson_deviance),
        ("gamma-deviance", metrics.mean_gamma_deviance),
        (
            "tweedie-deviance(power=1.3)",
            lambda *a, **k: metrics.mean_tweedie_deviance(*a, power=1.3, **k),
        ),
        ("pinball(quantile=0.8)", lambda *a, **k: metrics.mean_pinball_loss(*a, alpha=0.8, **k)),
    ],
)
def test_the_losses_of_boosters_match_scikit_learn(name, other):
    y, guess, weights = np.random.default_rng(0).gamma(2, size=(3, 50))
    outputs = PoolOutputs.from_values([guess], y, row_weights=weights)
    loss = resolve(name, "objective").loss(outputs, guess)
    assert loss == pytest.approx(other(y, guess, sample_weight=weights))


@pytest.mark.parametrize(("method", "n_steps"), [("cross-validated", 20), ("sparse-weights", 1)])
def test_a_search_that_runs_out_of_time_keeps_the_size(method, n_steps):
    outputs, pruner = random_outputs(0, members=40), resolve(method, "pruner")
    rule, objective = resolve("majority", "fusion"), resolve("error", "objective")
    asked = []

    def go_on(done, total):
        asked.append(done)
        return len(asked) < n_steps

    judge = judge_for(outputs, rule, objective, go_on)
    assert len(pruner.select(outputs, 6, judge, np.random.default_rng(0))) == 6
    assert n_steps <= len(asked) < n_steps + 10


def test_fitted_weights_of_many_members_are_a_step_of_their_ordering():
    rng = np.random.default_rng(0)
    y = rng.normal(size=500)
    outputs = PoolOutputs.from_values(y + rng.normal(size=(60, 500)), y)
    kept, step = select(outputs, "sparse-weights", 40), select(outputs, "sparse-weights", 2).at(40)
    assert len(kept) == 40 and np.array_equal(kept.indices, step.indices)
    assert np.array_equal(kept.weights, step.weights) and len(kept.at(35)) == 35


@pytest.mark.parametrize("suffix", ["ens", "pickle"])
def test_a_stored_model_offers_every_size_up_to_its_own(suffix, tmp_path):
    X, y, X_new, y_new = table(0, 600)
    members = [DummyRegressor().fit(X, y + i) for i in range(45)]
    small = prune(members, X_new, y_new + 22.0, "sparse-weights", 40)
    if suffix == "ens":
        save(small, tmp_path / "small.ens")
    stored = load(tmp_path / "small.ens") if suffix == "ens" else pickle.loads(pickle.dumps(small))
    assert len(small.selection_) == 40
    assert np.array_equal(stored.selection_.at(38).weights, small.selection_.at(38).weights)


@pytest.mark.parametrize(("n_informative", "sizes"), [(1, [16]), (12, [32, 64])])
def test_the_default_size_grows_while_the_imitation_is_far_from_the_model(n_informative, sizes):
    X, y = make_regression(2000, 12, n_informative=n_informative, noise=1, random_state=0)
    booster = xgboost.XGBRegressor(n_estimators=128, max_depth=2, n_jobs=1).fit(X[::2], y[::2])
    small = prune(booster, X[::2], random_state=0)
    assert len(small.selection_) in sizes
    assert small.score(X[1::2], y[1::2]) > booster.score(X[1::2], y[1::2]) - 0.03


@pytest.mark.parametrize("n_rows", [500, 1500])
def test_the_first_rounds_do_not_win_by_undoing_class_weights(n_rows):
    X, y = make_classification(
        5500, 8, n_informative=5, weights=[0.95], flip_y=0.05, random_state=1
    )
    booster = lightgbm.LGBMClassifier(
        num_leaves=6, learning_rate=0.05, n_estimators=60, scale_pos_weight=15, verbose=-1
    ).fit(X[:2000], y[:2000])
    small = prune(booster, X[-n_rows:], y[-n_rows:], size=8, random_state=0)
    own, full = (model.predict_proba(X[2000:4000])[:, 1] for model in (small, booster))
    assert own.mean() == pytest.approx(full.mean(), rel=0.03)
    assert np.mean(own > 0.5) > 0.6 * np.mean(full > 0.5)


@pytest.mark.parametrize("loss", ["Expectile:alpha=0.9", "Huber:delta=0.5", "MAPE", "RMSE"])
def test_no_candidate_wins_by_undoing_what_an_unknown_loss_did(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 4))
    y = np.exp(1 + 0.25 * X[:, 0] + 0.8 * rng.normal(size=4000))
    booster = catboost.CatBoostRegressor(
        40, 0.2, 3, loss_function=loss, verbose=0, thread_count=1, allow_writing_files=False
    ).fit(X[:1500], y[:1500])
    small = prune(booster, X[1500:3000], y[1500:3000], size=3, random_state=0)
    assert ("unseen rows" in small.selection_.details["judged_by"]) == (loss == "RMSE")
    assert small.predict(X[3000:]).mean() == pytest.approx(booster.predict(X[3000:]).mean(), 0.02)
