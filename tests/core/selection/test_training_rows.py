"""Training rows choose no member that memorised them, and are never reported as test rows."""

import json
import pickle
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoostClassifier
from helpers import same
from sklearn import ensemble as e
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_blobs, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from ensprune_core import EnspruneError, PrunedClassifier, curve, evaluate, prune

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")

ROWS, LABELS = make_classification(1200, 6, n_informative=4, flip_y=0.2, random_state=0)
X, Y, X_NEW, Y_NEW = ROWS[:600], LABELS[:600], ROWS[600:], LABELS[600:]
FOREST = e.RandomForestClassifier(32, random_state=0).fit(X, Y)
MEMORISERS = {
    "neighbour": make_pipeline(StandardScaler(), KNeighborsClassifier(1)),
    "tree": DecisionTreeClassifier(random_state=0),
    "support vectors": SVC(gamma=50),
    "extra trees": e.ExtraTreesClassifier(5, random_state=0),
    "boosting": e.GradientBoostingClassifier(n_estimators=9, max_depth=8),
    "histogram": e.HistGradientBoostingClassifier(max_iter=9),
    "lightgbm": lightgbm.LGBMClassifier(n_estimators=9, verbose=-1),
    "xgboost": xgboost.XGBClassifier(n_estimators=9),
    "catboost": CatBoostClassifier(9, verbose=0, allow_writing_files=False),
}


@pytest.mark.parametrize("kind", [list, e.VotingClassifier])
@pytest.mark.parametrize("name", MEMORISERS)
def test_one_member_that_knows_the_rows_has_them_refused(name, kind):
    named = [("a", LogisticRegression()), ("b", MEMORISERS[name]), ("c", LogisticRegression(C=9))]
    pool = [m.fit(X, Y) for _, m in named] if kind is list else kind(named).fit(X, Y)
    with pytest.raises(EnspruneError, match="trained on these rows"):
        prune(pool, X[::-1], Y[::-1], size=1)
    assert len(prune(pool, X_NEW, Y_NEW, size=1).selection_) == 1


@pytest.mark.parametrize("rows", [slice(300), slice(900)], ids=["among them", "with others"])
@pytest.mark.parametrize("name", ["neighbour", "extra trees", "forest"])
def test_a_part_of_them_is_recognised_and_so_is_a_file_with_more(name, rows):
    pool = FOREST if name == "forest" else [MEMORISERS[name].fit(X, Y)] * 2
    with pytest.raises(EnspruneError, match="trained on these rows"):
        prune(pool, ROWS[rows], LABELS[rows], "top-k", 1)


@pytest.mark.parametrize("batch", range(3))
@pytest.mark.parametrize("kind", [e.RandomForestClassifier, e.BaggingRegressor])
def test_each_batch_of_a_forest_that_grew_in_batches_is_recognised(kind, batch):
    forest = kind(warm_start=True, random_state=0)
    for i in range(3):
        forest.set_params(n_estimators=20 * (i + 1)).fit(ROWS[i::4], LABELS[i::4])
    with pytest.raises(EnspruneError, match="trained on these rows"):
        prune(forest, ROWS[batch::4], LABELS[batch::4], "top-k", 3)
    assert len(prune(forest, ROWS[3::4], LABELS[3::4], "top-k", 3).selection_) == 3


@pytest.mark.grid
@pytest.mark.parametrize("fold", [0, 3])
@pytest.mark.parametrize("name", ["forest", "regressor", "lightgbm"])
def test_one_fold_is_no_unseen_rows_for_the_models_of_a_cross_validation(name, fold):
    model = {
        "forest": make_pipeline(StandardScaler(), e.RandomForestClassifier(30, random_state=0)),
        "regressor": e.RandomForestRegressor(10, random_state=0),
        "lightgbm": lightgbm.LGBMClassifier(n_estimators=40, verbose=-1),
    }[name]
    X, y = make_classification(4000, 6, n_informative=4, flip_y=0.2, random_state=0)
    y = X[:, 0] * X[:, 1] + y if name == "regressor" else np.array(["no", "yes"])[y]
    folds = np.arange(len(y)) % 5  # The last one is held out of all.
    pool = [clone(model).fit(X[(own := (folds != i) & (folds < 4))], y[own]) for i in range(4)]
    with pytest.raises(EnspruneError, match="trained on these rows"):
        prune(pool, X[folds == fold], y[folds == fold], "top-k", 1)
    assert len(prune(pool, X[folds == 4], y[folds == 4], "top-k", 1).selection_) == 1


@pytest.mark.filterwarnings("error")
def test_members_of_a_bagging_are_never_asked_about_all_columns():
    pool = e.BaggingClassifier(e.RandomForestClassifier(5), 3, max_features=4, random_state=0)
    pool.fit(pd.DataFrame(X).add_prefix("x"), Y)
    assert len(prune(pool, pd.DataFrame(X_NEW).add_prefix("x"), Y_NEW, "top-k", 1).selection_) == 1


BOOSTERS = {
    "xgboost": xgboost.XGBClassifier(n_estimators=40),
    "xgboost on samples": xgboost.XGBClassifier(n_estimators=40, learning_rate=0.05, subsample=0.8),
    "xgboost forest": xgboost.XGBRFClassifier(n_estimators=20, max_depth=9),
    "poisson": xgboost.XGBRegressor(n_estimators=40, objective="count:poisson"),
    "lightgbm": lightgbm.LGBMClassifier(n_estimators=40, class_weight="balanced", verbose=-1),
    "boosting": e.GradientBoostingClassifier(n_estimators=40, max_depth=5, random_state=0),
    "catboost": CatBoostClassifier(40, verbose=0, allow_writing_files=False),
    "calibrated": CalibratedClassifierCV(xgboost.XGBClassifier(n_estimators=40), cv=3),
}


@pytest.mark.grid
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", BOOSTERS)
def test_the_whole_file_is_no_test_of_a_booster_that_learned_most_of_it(name, n_classes):
    rows, labels = make_classification(
        2000, 8, n_informative=5, n_classes=n_classes, flip_y=0.2, random_state=1
    )
    model = clone(BOOSTERS[name]).fit(rows[:700], labels[:700])
    small = prune(model, rows[1000:], method="early-stopping", size=4)
    with pytest.raises(EnspruneError, match="trained on these rows"):
        evaluate(small, model, rows[:1000], labels[:1000])
    metric = "r2" if name == "poisson" else "accuracy"
    scores = evaluate(small, model, rows[1000:], labels[1000:], metric)
    assert scores.loc[metric, "full"] == pytest.approx(model.score(rows[1000:], labels[1000:]))


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_they_are_recognised_although_a_sampler_added_to_them(name):
    imblearn = pytest.importorskip("imblearn")
    rows, labels = make_classification(3000, 8, weights=[0.8], flip_y=0.2, random_state=0)
    steps = imblearn.over_sampling.SMOTE(random_state=0), clone(BOOSTERS[name])
    model = imblearn.pipeline.make_pipeline(*steps).fit(rows[:1500], labels[:1500])
    small = prune(model, rows[1500:], labels[1500:], size=4)
    with pytest.raises(EnspruneError, match="trained on these rows"):
        evaluate(small, model, rows[:1500], labels[:1500])


def test_a_row_that_repeats_by_chance_is_evidence_once():
    rows = np.random.default_rng(0).random((6000, 4)) < 0.2
    labels = rows @ [2, -1, 3, 1] > 1
    forest = e.RandomForestClassifier(20, max_depth=2, random_state=0).fit(
        rows[:3000], labels[:3000]
    )
    small = prune(forest, rows[3000:], labels[3000:], "top-k", 3)
    assert small.selection_.details["validation"] == "unseen rows"


@pytest.mark.parametrize("depth", [3, None])
def test_a_forests_own_rows_are_used_out_of_bag(depth):
    forest = e.RandomForestClassifier(32, max_depth=depth, random_state=0).fit(X, Y)
    expected = prune(forest, X, Y, "reduce-error", 5, validation="oob").selection_
    fitted = PrunedClassifier(forest, "reduce-error", 5).fit(X, Y)
    for found in (prune(forest, X, Y, "reduce-error", 5).selection_, fitted.selection_):
        same(found.indices, expected.indices)
        assert found.details["validation"] == "oob"


def test_but_not_where_a_member_has_seen_the_rest_of_a_rows_group():
    forest, groups = e.RandomForestClassifier(8, random_state=0).fit(X, Y), np.arange(len(Y)) // 5
    with pytest.raises(EnspruneError, match="the rest of an out-of-bag row's group"):
        prune(forest, X, Y, "reduce-error", 5, validation="oob", groups=groups)
    assert len(prune(forest, X, Y, "distil", 5, validation="oob", groups=groups).selection_) == 5


def test_nothing_else_learns_from_them():
    stack = e.StackingClassifier([("a", LogisticRegression()), ("b", KNeighborsClassifier(1))])
    calibrated = CalibratedClassifierCV(FOREST, cv=2)
    for attempt in (
        lambda: prune(FOREST, X, Y, tolerance=0.01),
        lambda: prune(FOREST, X, Y, selection=[0, 1], fusion="stacking"),
        lambda: prune(stack.fit(X, Y), X, Y, selection=[1]),
        lambda: prune(calibrated.fit(X, Y), X, Y, "top-k", 2),
    ):
        with pytest.raises(EnspruneError, match="trained on these rows"):
            attempt()


def test_they_are_no_test_rows(cli):
    small = prune(FOREST, X, size=4, random_state=0)
    for attempt in (
        lambda: evaluate(small, FOREST, X, Y),
        lambda: curve(FOREST, X, Y, sizes=[4]),
        lambda: curve(FOREST, X_NEW, sizes=[4], test=(X, Y)),
    ):
        with pytest.raises(EnspruneError, match="score on them would be too high"):
            attempt()
    Path("full.pkl").write_bytes(pickle.dumps(FOREST))
    for name, rows in (("train", (X, Y)), ("new", (X_NEW, Y_NEW))):
        pd.DataFrame(rows[0]).add_prefix("x").assign(target=rows[1]).to_csv(name, index=False)
    model = ("--model", "full.pkl", "--trust")
    shared = "600 of the 600 test rows are among the rows to train or prune with"
    for arguments, message in (
        (("prune", "new", *model, "--test", "train"), "would be too high"),
        (("prune", "train", "--test", "train", "--pool", "random-forest(size=9)"), shared),
        (("diversity", "train", *model), "would be too high"),
    ):
        printed = cli(*arguments, status=2)
        assert "be too high" in printed.err
        assert message in printed.err and not printed.out
    printed = cli("prune", "train", *model, "--size", 4, "--out", "m.ens", "--report", "r.html").out
    assert "with no test" in printed and Path("m.ens").exists()
    assert "accuracy" not in printed + Path("r.html").read_text()
    assert json.loads(cli("prune", "train", *model, "--size", 4, "--json").out)["test"] is None
    assert "accuracy" in cli("prune", "train", *model, "--test", "new", "--size", 4).out


@pytest.mark.parametrize("spread", [1, 8])
def test_unseen_rows_of_an_easy_problem_are_taken_although_no_answer_is_wrong(spread):
    rows, labels = make_blobs(1500, 50, cluster_std=spread, random_state=0)
    forest = e.RandomForestClassifier(64, random_state=0).fit(rows[:700], labels[:700])
    unseen = rows[700:], labels[700:]
    right = np.flatnonzero(forest.predict(unseen[0]) == unseen[1])
    small = prune(forest, unseen[0][right], unseen[1][right], "top-k", 9)
    assert small.selection_.details["validation"] == "unseen rows"


@pytest.mark.parametrize("seed", [4, 6, 29])
def test_unseen_rows_are_taken_although_slow_rounds_repeat_their_leaves(seed):
    X = np.random.default_rng(seed).normal(size=(1600, 3))
    y = X @ [1, 0.6, 0.4] > 0
    model = xgboost.XGBClassifier(n_estimators=24, learning_rate=0.02).fit(X[:800], y[:800])
    small = prune(model, X[:800], selection=range(8))
    scores = evaluate(small, model, X[800:], y[800:], "accuracy")
    assert scores.loc["accuracy", "full"] == pytest.approx(model.score(X[800:], y[800:]))
    with pytest.raises(EnspruneError, match="trained on these rows"):
        evaluate(small, model, X[:800], y[:800])


def test_unseen_rows_are_taken_although_half_of_the_targets_are_exactly_zero():
    X = np.random.default_rng(0).normal(size=(1000, 3))
    y = np.maximum(0, X[:, 0] + 0.3 * X[:, 1])
    forest = e.ExtraTreesRegressor(10, random_state=0).fit(X[:500], y[:500])
    assert np.mean(forest[0].predict(X[500:]) == y[500:]) > 0.4
    assert len(prune(forest, X[500:], y[500:], "reduce-error", 3).selection_) == 3
    with pytest.raises(EnspruneError, match="trained on these rows"):
        prune(forest, X[250:750], y[250:750], "reduce-error", 3)


@pytest.mark.parametrize("seed", [2, 6, 8])
def test_unseen_rows_are_taken_although_one_of_many_trees_seems_to_know_them(seed):
    X, y = make_classification(900, 6, n_informative=4, flip_y=0.2, random_state=seed)
    trees = e.RandomForestClassifier(200, random_state=0).fit(X[:200], y[:200]).estimators_
    assert len(prune(trees, X[200:], y[200:], "top-k", 1).selection_) == 1
    with pytest.raises(EnspruneError, match="trained on these rows"):
        prune(trees, X[:250], y[:250], "top-k", 1)
