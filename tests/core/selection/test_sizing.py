import functools
import itertools
import warnings

import numpy as np
import pytest
from helpers import table
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, metrics
from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import shuffle
from xgboost import XGBClassifier

from ensprune_core import (
    EnspruneError,
    EnspruneWarning,
    PoolOutputs,
    PrunedClassifier,
    prune,
    select,
)

pytestmark = pytest.mark.filterwarnings("error::ensprune_core.EnspruneWarning")
AP = metrics.get_scorer("average_precision")


@functools.cache
def fraud(weights=(0.985,)):
    """A booster, with its training, selection and test rows."""
    X, y = make_classification(
        34_000,
        10,
        n_informative=6,
        n_classes=len(weights) + 1,
        weights=list(weights),
        flip_y=0.004,
        random_state=1,
    )
    rows = [(X[part], y[part]) for part in (slice(8000), slice(8000, 14_000), slice(14_000, None))]
    model = LGBMClassifier(n_estimators=80, num_leaves=15, reg_lambda=1, verbose=-1)
    return model.fit(*rows[0]), *rows


@pytest.mark.parametrize("given", ["unseen", "training", "no targets"])
def test_the_default_keeps_a_rare_class_and_still_shrinks(given):
    model, training, unseen, test = fraud()
    rows = {"unseen": unseen, "training": training, "no targets": unseen[:1]}[given]
    small = prune(model, *rows, random_state=0)
    assert len(small.selection_) <= 40 and AP(small, *test) >= 0.95 * AP(model, *test)
    assert "tolerance" not in small.selection_.details


@pytest.mark.long
def test_the_default_keeps_a_rare_one_of_three_classes():
    model, _, unseen, test = fraud((0.6, 0.385))
    small, score = prune(model, *unseen, random_state=0), metrics.get_scorer("balanced_accuracy")
    assert len(small.selection_) <= 40 and score(small, *test) >= 0.95 * score(model, *test)


def test_the_default_keeps_a_rare_class_in_saved_predictions():
    rng = np.random.default_rng(0)
    y = (rng.random(40_000) < 0.01).astype(int)
    scores = 1 / (1 + np.exp(6 - 2.5 * y - rng.normal(size=len(y)) - rng.normal(size=(40, len(y)))))
    chosen = select(PoolOutputs.from_probabilities(scores[:, :9000], y[:9000]), random_state=0)
    small, full = (
        metrics.average_precision_score(y[9000:], members[:, 9000:].mean(axis=0))
        for members in (scores[chosen.indices], scores)
    )
    assert small >= 0.95 * full


def test_a_tolerance_that_a_constant_meets_draws_a_warning():
    model, _, unseen, _ = fraud()
    with pytest.warns(EnspruneWarning, match="commonest class would meet this tolerance"):
        small = prune(model, *unseen, "early-stopping", tolerance=0.03, random_state=0)
    assert len(small.selection_) == 1
    prune(model, *unseen, "early-stopping", tolerance=0.3, objective="roc_auc", random_state=0)


@pytest.mark.parametrize("labelled", [True, False])
def test_the_objective_sets_the_size_of_refitted_trees(labelled):
    model, _, unseen, test = fraud()
    small = prune(model, *unseen[: 1 + labelled], objective="average_precision", random_state=0)
    assert small.selection_.details["method"] == "distil" and len(small.selection_) <= 40
    assert AP(small, *test) >= 0.95 * AP(model, *test)


def test_with_a_size_the_objective_chooses_a_candidate_or_is_said_to_be_unused():
    model, _, unseen, _ = fraud()
    plain = prune(model, *unseen, size=4, random_state=0)
    asked = prune(model, *unseen, size=4, objective="average_precision", random_state=0)
    assert "average-precision" in asked.selection_.details["judged_by"]
    assert AP(asked, *unseen) >= AP(plain, *unseen)
    with pytest.warns(EnspruneWarning, match="'roc-auc' is not used"):
        prune(model, *unseen, "distil(rows=2000)", 4, objective="roc_auc")


def test_the_objective_sets_the_size_of_saved_predictions():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=800)
    alike = 1 / (1 + np.exp(2.5 - 2 * y - 1.5 * rng.normal(size=(8, 800))))
    one_good = np.vstack([rng.random((7, 800)), 0.4 + 0.2 * y])
    found = [
        select(PoolOutputs.from_probabilities(scores, y), objective="roc_auc", random_state=0)
        for scores in (alike, one_good)
    ]
    assert len(found[0]) == 8 and found[1].indices.tolist() == [7]


@pytest.mark.long
def test_a_regression_tolerance_allows_for_rare_wild_rows():
    def draw(rng, rows):
        y = rng.normal(size=rows)
        wild = (rng.random(rows) < 0.003) * rng.normal(size=(8, rows)) * 6
        return y + 0.3 * rng.normal(size=rows) + 0.03 * rng.normal(size=(8, rows)) + wild, y

    rng, broken = np.random.default_rng(0), 0
    values, y = draw(rng, 400_000)
    for seed in range(60):
        with warnings.catch_warnings(action="ignore"):
            found = select(
                PoolOutputs.from_values(*draw(rng, 1000)), tolerance=0.01, random_state=seed
            )
        small, full = (metrics.r2_score(y, v.mean(axis=0)) for v in (values[found.indices], values))
        broken += full - small > 0.01
    assert broken <= 3 and "assumes" in found.details["tolerance"]


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (LGBMClassifier(n_estimators=20, verbose=-1), 3),
        (LGBMRegressor(n_estimators=20, verbose=-1), 0),
        (XGBClassifier(n_estimators=30, max_depth=3, learning_rate=0.05, subsample=0.8), 2),
        (ensemble.HistGradientBoostingClassifier(max_iter=15), 2),
    ],
    ids=["lightgbm", "regression", "xgboost", "histogram"],
)
def test_a_tolerance_on_a_boosters_training_rows_is_refused(model, classes):
    X, y, X_new, y_new = table(classes, 3000)
    y, y_new = (np.unique_inverse(part)[1] if classes else part for part in (y, y_new))
    options = {"method": "distil(rows=2000)", "tolerance": 0.2, "random_state": 0}
    with pytest.raises(EnspruneError, match="trained on these rows"):
        prune(model.fit(X, y), X, y, **options)
    prune(model, X_new, y_new, **options)


def test_unseen_rows_with_very_few_positives_are_not_taken_for_training_rows():
    X, y = make_classification(12_000, 6, weights=[0.995], flip_y=0, class_sep=2, random_state=0)
    forest = ensemble.RandomForestClassifier(16, random_state=0).fit(X[:6000], y[:6000])
    assert len(prune(forest, X[6000:], y[6000:], "reduce-error", 3).selection_) == 3


@pytest.mark.parametrize(
    "method", ["ensemble-selection", "pareto(budget=300)", "reduce-error(keep=best-prefix)"]
)
def test_a_method_that_searches_its_size_gets_a_hold_out(method):
    X, y, _, _ = table(2)

    def rows(size):
        model = PrunedClassifier("random-forest(size=20)", method, size, random_state=0)
        return model.fit(X, y).selection_.details["validation"]

    assert (rows(None), rows(5)) == ("hold-out of 25%", "oob")


def test_divp_keeps_a_handful_out_of_bag():
    model = PrunedClassifier(method="divp(budget=100)", random_state=0).fit(*table(3)[:2])
    assert model.selection_.details["validation"] == "oob" and len(model.selection_) <= 12


@pytest.mark.parametrize("positives", [0.1, 0.5])
def test_the_default_keeps_what_it_gains_over_an_uneven_pool(positives):
    rng = np.random.default_rng(0)
    y = (rng.random(9000) < positives).astype(int)
    signal = np.repeat([2.0, 0.0], [5, 15])[:, None] * (y - 0.5) + np.log(
        positives / (1 - positives)
    )
    scores = 1 / (1 + np.exp(-signal - 1.5 * rng.normal(size=signal.shape)))
    chosen = select(PoolOutputs.from_probabilities(scores, y), random_state=0)
    assert len(set(chosen.indices.tolist()) & set(range(5))) >= 4


def test_copies_of_a_saved_row_are_one_observation_for_a_tolerance():
    """No error in 30 groups allows a rate of 9.5%, by the binomial law."""
    rng, groups = np.random.default_rng(0), np.arange(60).repeat(40)
    y = rng.integers(2, size=60)
    labels = np.where(rng.random((20, 60)) < 0.8, y, 1 - y)
    outputs = PoolOutputs.from_labels(labels[:, groups], y[groups])
    assert select(outputs, tolerance=0.02, random_state=0).tolerance_met
    with pytest.warns(EnspruneWarning, match="too few"):
        assert len(select(outputs.adding(groups=groups), tolerance=0.02, random_state=0)) == 20


@pytest.mark.parametrize(
    "groups",
    [["a", None] * 30, [1, np.nan] * 30, np.full(60, "NaT", "M8[D]"), [1, 2], np.ones((60, 2))],
)
def test_every_row_needs_a_group(groups):
    X, y = (part[:60] for part in table(2)[:2])
    with pytest.raises(EnspruneError, match="a group for each of the 60 rows"):
        PoolOutputs.from_labels([y, y], y, groups=groups)
    with pytest.raises(EnspruneError, match="a group for each of the 60 rows"):
        PrunedClassifier("random-forest(size=4)").fit(X, y, groups=groups)


def test_adaboost_keeps_its_accuracy_with_no_size():
    X, y = load_digits(return_X_y=True)
    X, y = shuffle(X, y, random_state=0)
    model = ensemble.AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), random_state=0)
    model.fit(X[:600], y[:600])
    small = prune(model, X[600:1000], y[600:1000], random_state=0)
    assert small.score(X[1000:], y[1000:]) > model.score(X[1000:], y[1000:]) - 0.02


def test_adaboosts_median_keeps_more_than_a_fifth_where_it_needs_them():
    X, y = make_friedman1(1500, noise=0.5, random_state=0)
    model = ensemble.AdaBoostRegressor(
        DecisionTreeRegressor(max_depth=8), n_estimators=15, random_state=0
    )
    model.fit(X[:400], y[:400])
    small = prune(model, X[400:800], y[400:800], random_state=0)
    assert small.score(X[800:], y[800:]) > model.score(X[800:], y[800:]) - 0.02


@pytest.mark.parametrize("seed", [0, 2])
def test_adaboosts_median_of_a_few_is_no_worse_than_the_first_few(seed):
    X, y = make_friedman1(1500, noise=1, random_state=seed)
    model = ensemble.AdaBoostRegressor(n_estimators=40, random_state=0).fit(X[:500], y[:500])
    small = prune(model, X[500:1000], y[500:1000], size=2, random_state=0)
    first = metrics.r2_score(y[1000:], list(model.staged_predict(X[1000:]))[1])
    assert small.score(X[1000:], y[1000:]) >= first


@pytest.mark.parametrize("share", [0.5, 0.1])
def test_running_out_of_time_loses_no_result(share, monkeypatch):
    """The clock passes the limit after each number of readings in turn."""
    rng = np.random.default_rng(0)
    y = (rng.random(8000) < share).astype(int)
    shares = 1 / (1 + np.exp(2 - 3 * y - rng.normal(0, 3, (24, 8000))))
    outputs = PoolOutputs.from_probabilities(shares, y)
    for in_time in (60, 200, 400, 800):
        readings = itertools.chain([0] * in_time, itertools.repeat(2))
        monkeypatch.setattr("time.monotonic", functools.partial(next, readings))
        assert len(select(outputs, time_limit=1, random_state=0)) > 4
