import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import random_probabilities, table, write_table
from scipy import stats
from sklearn import ensemble, metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from ensprune_core import EnspruneError, PoolOutputs, curve, evaluate, prune, route
from ensprune_core.evaluation.intervals import MetricResult
from ensprune_core.evaluation.metrics import as_metric
from ensprune_core.evaluation.truth import Prediction, Truth
from ensprune_core.report import plot_curve

X, Y, X_NEW, Y_NEW = table(2, 600)
FOREST = ensemble.RandomForestClassifier(16, min_samples_leaf=3, random_state=0).fit(X, Y)
SMALL = prune(FOREST, X, method="distil(rows=2000)", size=3, random_state=0)
FIRST = prune(FOREST, X, selection=[0, 1, 2])
MODELS = ["pruned", "full", "first_k"]


def expected(score):
    return pytest.approx([score(model) for model in (SMALL, FOREST, FIRST)])


@pytest.mark.parametrize(
    "name", ["accuracy", "balanced_accuracy", "roc_auc", "neg_log_loss", "f1_macro", "ROC-AUC"]
)
def test_a_scorers_name_gives_scikit_learns_score(name):
    scorer = metrics.get_scorer(name.lower().replace("-", "_"))
    weights = np.arange(len(Y_NEW)) % 3
    row = evaluate(SMALL, FOREST, X_NEW, Y_NEW, name, sample_weight=weights).loc[name]
    assert row[MODELS].tolist() == expected(
        lambda m: scorer(m, X_NEW, Y_NEW, sample_weight=weights)
    )
    assert row["greater_is_better"] and row["low"] < row["pruned"] - row["full"] < row["high"]


def test_objectives_and_functions_give_their_natural_value():
    def flagged_amount(model, X, y):
        return X[model.predict(X) == "bee", 0].mean()

    given = ["error", metrics.log_loss, metrics.roc_auc_score, flagged_amount, "agreement"]
    scores = evaluate(SMALL, FOREST, X_NEW, Y_NEW, given)
    for name, greater, score in (
        ("error", False, lambda m: 1 - m.score(X_NEW, Y_NEW)),
        ("log_loss", False, lambda m: metrics.log_loss(Y_NEW, m.predict_proba(X_NEW))),
        ("roc_auc_score", True, lambda m: metrics.get_scorer("roc_auc")(m, X_NEW, Y_NEW)),
        ("flagged_amount", True, lambda m: flagged_amount(m, X_NEW, Y_NEW)),
        ("agreement", True, lambda m: m.score(X_NEW, FOREST.predict(X_NEW))),
    ):
        assert scores.loc[name, MODELS].tolist() == expected(score)
        assert scores.loc[name, "greater_is_better"] == greater
    nodes = [sum(tree.tree_.node_count for tree in m) for m in (SMALL.export(), FOREST, FOREST[:3])]
    assert scores.loc["nodes", [*MODELS, "ratio"]].tolist() == [*nodes, nodes[0] / nodes[1]]


@pytest.mark.parametrize(
    ("labels", "first"),
    [
        ([0, 1], "average_precision"),
        (["ok", "fraud"], "average_precision"),
        ([1, 0], "balanced_accuracy"),
    ],
)
def test_the_default_metrics_see_a_rare_class(labels, first):
    X, rare = make_classification(1200, 6, weights=[0.93], random_state=0)
    y = np.array(labels)[rare]
    forest = ensemble.RandomForestClassifier(8, random_state=0).fit(X[:600], y[:600])
    scores = evaluate(prune(forest, X[:600], selection=[0, 5]), forest, X[600:], y[600:])
    assert scores.index[:4].tolist() == [first, "accuracy", "log_loss", "agreement"]
    column = forest.classes_.tolist().index(labels[1])
    assert scores["full"].iloc[0] == pytest.approx(
        metrics.average_precision_score(rare[600:], forest.predict_proba(X[600:])[:, column])
        if first == "average_precision"
        else metrics.balanced_accuracy_score(y[600:], forest.predict(X[600:]))
    )


def test_the_objective_comes_first_and_regression_has_its_own_defaults():
    X, y, X_new, y_new = table(0)
    forest = ensemble.RandomForestRegressor(8, random_state=0).fit(X, y)
    small = prune(forest, X_new[:90], y_new[:90], "reduce-error", 2, objective="mae")
    scores, guess = evaluate(small, forest, X_new[90:], y_new[90:]), small.predict(X_new[90:])
    assert scores["pruned"][:3].to_dict() == pytest.approx(
        {
            "mae": metrics.mean_absolute_error(y_new[90:], guess),
            "r2": metrics.r2_score(y_new[90:], guess),
            "rmse": metrics.root_mean_squared_error(y_new[90:], guess),
        }
    )


def test_a_threshold_decides_the_labels_and_leaves_the_ranking():
    model = FixedThresholdClassifier(FOREST, threshold=0.8).fit(X, Y)
    small = prune(model, X, selection=[1, 2, 3])
    names = ["f1_macro", "accuracy", "roc_auc"]
    scores = evaluate(small, model, X_NEW, Y_NEW, names)["pruned"][:3].tolist()
    assert scores == pytest.approx([metrics.get_scorer(n)(small, X_NEW, Y_NEW) for n in names])


def test_a_class_that_the_model_lacks_counts_as_wrong():
    y = np.where(np.arange(len(Y_NEW)) < 30, "zebra", Y_NEW)
    assert evaluate(SMALL, FOREST, X_NEW, y).loc["accuracy", "full"] == pytest.approx(
        FOREST.score(X_NEW, y)
    )


def compared(name, y, pruned, other, groups=None):
    outputs = PoolOutputs.from_probabilities([pruned, other], y)
    one, two = (Prediction.of(p, p, 2) for p in outputs.probabilities)
    models = {"pruned": one, "full": two, "first_k": two}
    return MetricResult.of(
        as_metric(name), Truth(outputs.adding(groups=groups), np.arange(outputs.n_rows)), models
    ).full


def draw(rng, rows, noise=(1.0, 0.5)):
    y, shared = (rng.random(rows) < 0.2).astype(int), rng.normal(size=rows)
    return y, *(1 / (1 + np.exp(1.5 - 2 * y - shared - s * rng.normal(size=rows))) for s in noise)


@pytest.mark.parametrize("name", ["accuracy", "error", "log_loss", "average_precision"])
@pytest.mark.long
def test_the_interval_covers_the_true_difference(name):
    rng = np.random.default_rng(0)
    true = compared(name, *draw(rng, 200_000), groups=np.arange(200_000) % 2).value
    found = [compared(name, *draw(rng, 400)) for _ in range(40)]
    assert np.mean([d.low < true < d.high for d in found]) >= 0.85
    assert np.mean([d.high - d.low for d in found]) < 6 * np.std([d.value for d in found])


@pytest.mark.parametrize(("name", "step"), [("recall", 1 / 10), ("balanced_accuracy", 1 / 20)])
def test_agreeing_on_ten_rare_rows_does_not_show_that_nothing_is_lost(name, step):
    y = (np.arange(200) < 10).astype(int)
    found = compared(name, y, 0.2 + 0.6 * y, 0.1 + 0.8 * y)
    reach = stats.t.ppf(0.975, 99) * np.sqrt(2) * step
    assert (found.low, found.value, found.high) == pytest.approx((-reach, 0, reach))


def test_a_probability_of_zero_may_be_wrong_on_the_next_row():
    y = np.arange(200) % 2
    found = compared("log_loss", y, np.where(y, 0.9, 0), np.where(y, 0.9, 0.1))
    assert found.value < 0 < found.high and found.low > 1.2 * found.value


def test_repeated_rows_of_one_group_narrow_no_interval():
    rows = draw(np.random.default_rng(0), 300)
    once = compared("log_loss", *rows)
    often = compared("log_loss", *(np.repeat(a, 9) for a in rows), groups=np.arange(2700) // 9)
    assert (often.low, often.high) == pytest.approx((once.low, once.high))


@pytest.mark.parametrize(
    ("rows", "noise", "verdict"),
    [
        (60, (0.5, 0.5), "too few test rows to tell"),
        (40_000, (0.5, 0.5), "no better"),
        (5000, (1.5, 0.1), "worse"),
        (5000, (0.1, 1.5), "better"),
    ],
)
@pytest.mark.parametrize("name", ["accuracy", "log_loss"])
def test_too_few_rows_are_told_from_no_gain(name, rows, noise, verdict):
    assert compared(name, *draw(np.random.default_rng(2), rows, noise)).verdict == verdict


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((FOREST, SMALL, X_NEW, Y_NEW), "Swap the first two"),
        ((SMALL, FIRST.export(), X_NEW, Y_NEW), "pruned from 16 members"),
        ((SMALL, FOREST, X_NEW, Y_NEW == "ant"), "not among the model's classes"),
        ((SMALL, FOREST, X_NEW, Y_NEW, "roc_acu"), "Did you mean 'roc_auc'"),
        ((SMALL, FOREST, X_NEW, Y_NEW, "rmse"), "does not apply to classification"),
        ((SMALL, FOREST, X_NEW, Y_NEW, [lambda y, p: 0, lambda y, p: 1]), "Pass a dict"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(EnspruneError, match=message):
        evaluate(*arguments)


def test_the_curve_follows_the_objective_and_has_bands():
    rows, test = (X_NEW[:150], Y_NEW[:150]), (X_NEW[150:], Y_NEW[150:])
    scores = curve(FOREST, *rows, "reduce-error", np.array([2, 4]), test=test, objective="roc_auc")
    small = prune(FOREST, *rows, "reduce-error", 4, objective="roc_auc")
    row = evaluate(small, FOREST, *test).loc["roc_auc", scores.columns[1:]]
    assert scores.iloc[1, 1:].tolist() == pytest.approx(row.tolist())
    ax = plot_curve(scores)
    assert ax.get_ylabel() == "test roc auc" and len(ax.collections) == 2


def test_the_command_reports_each_metric_as_typed(cli):
    Path("big.pkl").write_bytes(pickle.dumps(FOREST))
    for name, rows, labels in (("train.csv", X, Y), ("test.csv", X_NEW, Y_NEW)):
        pd.DataFrame(rows).assign(target=labels).to_csv(name, index=False)
    arguments = ["prune", "train.csv", "--test", "test.csv", "--model", "big.pkl", "--trust"]
    arguments += [
        "--method",
        "distil(rows=2000)",
        "--size",
        3,
        "--metric",
        "roc-auc",
        "--metric",
        "ece",
    ]
    printed = cli(*arguments, "--json", "--report", "page.html")
    found = json.loads(printed.out)["metrics"]
    scores = evaluate(SMALL, FOREST, X_NEW, Y_NEW, ["roc-auc", "ece"])
    assert list(found) == ["roc-auc", "ece"] and "Warning" not in printed.err
    for name, record in found.items():
        del record["best_single"]
        assert record == pytest.approx(scores.loc[name, list(record)].to_dict())
    interval = f"({found['ece']['low']:+.4f} to {found['ece']['high']:+.4f})"
    page = Path("page.html").read_text()
    assert interval in cli(*arguments).out and interval in page and "<details>" in page


def test_a_trained_pool_of_trees_gets_a_rival_within_its_nodes(cli):
    write_table("data.csv")
    result = json.loads(cli("prune", "data.csv", "--pool", "random-forest(size=12)", "--json").out)
    assert 0 < result["rival"]["nodes"] <= result["nodes"]["pruned"]
    assert result["metrics"]["accuracy"]["rival"] > 0.5


@pytest.mark.parametrize(("tolerance", "status"), [(0.2, 0), (0.001, 3)])
def test_check_fails_on_an_unmet_tolerance(cli, tolerance, status):
    probabilities, y = random_probabilities(0, rows=600)
    np.savez("saved.npz", probabilities=probabilities, y=y)
    arguments = ("prune", "--predictions", "saved.npz", "--check", "--json")
    result = json.loads(cli(*arguments, "--tolerance", tolerance, status=status).out)
    assert result["details"]["tolerance"]["met"] == (status == 0)
    assert "Pass --tolerance" in cli(*arguments, status=2).err


@pytest.mark.parametrize("meta", [ensemble.StackingClassifier, ensemble.VotingClassifier])
def test_a_stack_and_a_hard_vote_are_scored_as_they_predict(meta):
    pool = meta([(f"depth {d}", DecisionTreeClassifier(max_depth=d)) for d in (1, 2, 3)]).fit(X, Y)
    small, test = prune(pool, X_NEW[:150], Y_NEW[:150], size=2), (X_NEW[150:], Y_NEW[150:])
    scores = evaluate(small, pool, *test).loc["accuracy", ["pruned", "full"]]
    assert scores.tolist() == pytest.approx([small.score(*test), pool.score(*test)])


@pytest.mark.parametrize("passthrough", [False, True])
def test_in_a_wrapped_stack_the_first_members_answer_for_the_others(passthrough):
    trees = [(f"d{depth}", DecisionTreeClassifier(max_depth=depth)) for depth in (4, 1, 2)]
    stack = ensemble.StackingClassifier(trees, LogisticRegression(), passthrough=passthrough)
    model = CalibratedClassifierCV(stack, cv=2, ensemble=False).fit(X, Y)
    small = prune(model, X_NEW[:150], Y_NEW[:150], size=1)
    scores = evaluate(small, model, X_NEW[150:], Y_NEW[150:]).loc["accuracy"]
    members = model.calibrated_classifiers_[0].estimator.estimators_
    members[:] = members[:1] * 3
    assert scores["first_k"] == pytest.approx(model.score(X_NEW[150:], Y_NEW[150:]))


def test_a_routed_stack_stands_beside_the_mean_of_its_first_members():
    trees = [(str(d), DecisionTreeClassifier(max_depth=d, random_state=0)) for d in (4, 1, 2, 9)]
    stack = ensemble.StackingClassifier(trees).fit(X, Y)
    fast = route(stack, X_NEW[:150], Y_NEW[:150], max_cost=1, random_state=0)
    scores = evaluate(fast, stack, X_NEW[150:], Y_NEW[150:]).loc["accuracy"]
    first = stack.classes_[stack.estimators_[0].predict(X_NEW[150:])]
    assert scores["first_k"] == pytest.approx(np.mean(first == Y_NEW[150:]))
    assert scores["full"] == pytest.approx(stack.score(X_NEW[150:], Y_NEW[150:]))


def test_a_curve_sets_whole_groups_aside():
    """With the rows of just one group, there is nothing to test on."""
    groups = np.arange(len(Y_NEW)) // 10
    assert len(curve(FOREST, X_NEW, Y_NEW, "top-k", [2], groups=groups)) == 1
    with pytest.raises(EnspruneError, match=r"too few groups.*n_groups = 1"):
        curve(FOREST, X_NEW, Y_NEW, "top-k", [2], groups=0 * groups)


def test_copies_of_a_saved_row_do_not_narrow_a_curves_band():
    """With 25 copies of each, a standard error over rows is a fifth of the true one."""
    rng, groups = np.random.default_rng(0), np.arange(200).repeat(25)
    y = rng.integers(2, size=200)
    labels = np.where(rng.random((9, 200)) < 0.7, y, 1 - y)
    outputs = PoolOutputs.from_labels(labels[:, groups], y[groups])
    by_row, by_group = (
        curve(outputs, method="top-k", sizes=[1], groups=own, random_state=0).iloc[0]
        for own in (None, groups)
    )
    ratio = (by_group["high"] - by_group["low"]) / (by_row["high"] - by_row["low"])
    assert ratio == pytest.approx(5, rel=0.25)


def test_a_model_that_was_pruned_and_routed_stands_beside_the_first_pool():
    fast = route(SMALL, X_NEW)
    scores = evaluate(fast, FOREST, X_NEW, Y_NEW, "accuracy")
    assert scores.loc["accuracy", MODELS].tolist() == expected(lambda m: m.score(X_NEW, Y_NEW))
    assert scores.loc["cost", MODELS].tolist() == [fast.cost(X_NEW).mean(), 16, 3]


def test_a_curve_weighs_its_rows_as_prune_and_evaluate_do():
    weights = np.random.default_rng(0).exponential(size=len(Y_NEW)) ** 4
    rows, test = (X_NEW[:150], Y_NEW[:150]), (X_NEW[150:], Y_NEW[150:])
    scores = curve(
        FOREST, *rows, "top-k", [2], test=(*test, weights[150:]), sample_weight=weights[:150]
    )
    small = prune(FOREST, *rows, "top-k", 2, sample_weight=weights[:150])
    assert set(small.selection_.indices) != set(prune(FOREST, *rows, "top-k", 2).selection_.indices)
    assert scores.loc[0, "pruned"] == pytest.approx(small.score(*test, weights[150:]))


def test_a_pipeline_with_a_lambda_has_a_size():
    trees = ensemble.RandomForestClassifier(8, random_state=0)
    model = make_pipeline(FunctionTransformer(lambda rows: 2 * rows), trees).fit(X, Y)
    small = prune(model, X_NEW[:90], Y_NEW[:90], "top-k", max_bytes=20_000)
    n_bytes = 1e6 * evaluate(small, model, X_NEW[90:], Y_NEW[90:]).loc["megabytes", "pruned"]
    assert len(pickle.dumps(small.export()[-1])) < n_bytes <= 20_000


def chosen(objective):
    return prune(
        FOREST, X_NEW, Y_NEW, "reduce-error", 3, objective=objective
    ).selection_.indices.tolist()


@pytest.mark.parametrize(
    ("function", "name"),
    [(metrics.matthews_corrcoef, "matthews_corrcoef"), (metrics.log_loss, "neg_log_loss")],
)
def test_a_metric_function_is_an_objective_too(function, name):
    assert chosen(function) == chosen(name)


def test_a_scorer_whose_y_is_optional_is_no_metric_function():
    def accuracy(estimator, X, y=None):
        return np.mean(estimator.predict(X) == y)

    assert chosen(accuracy) == chosen(lambda *given: accuracy(*given)) == chosen("accuracy")


def test_an_objective_may_pick_rows_of_x_but_not_read_its_columns():
    def recall(model, rows, y):
        return np.mean(model.predict(rows[y == "bee"]) == "bee")

    assert chosen(recall) == chosen("scorer(name=recall, positive=bee)")
    with pytest.raises(EnspruneError, match="as sample_weight"):
        chosen(lambda model, rows, y: (model.predict(rows) == y) @ rows[:, 0])


@pytest.mark.parametrize(("n_classes", "rare"), [(2, False), (2, True), (5, False)])
def test_labels_that_count_differently_from_the_classes_are_refused(n_classes, rare):
    X = np.random.default_rng(0).random((1000, 1))
    y = (X[:, 0] > 0.98) * 1 if rare else (X[:, 0] * n_classes).astype(int)
    forest = ensemble.RandomForestClassifier(4, random_state=0).fit(X[:500], y[:500])
    small = prune(forest, X[:500], selection=[0, 1])
    with pytest.raises(EnspruneError, match=rf"\[{n_classes}\] are not among the model's classes"):
        evaluate(small, forest, X[500:], y[500:] + 1)


@pytest.mark.parametrize("metric", ["roc_auc", metrics.get_scorer("roc_auc"), "balanced_accuracy"])
def test_a_stack_without_probabilities_ranks_by_its_decision_function(metric):
    members = [("linear", LogisticRegression()), ("tree", DecisionTreeClassifier(max_depth=2))]
    stack = ensemble.StackingClassifier(members, RidgeClassifier()).fit(X, Y)
    small = prune(stack, X_NEW[:100], Y_NEW[:100], selection=[0])
    wanted = [metrics.get_scorer(metric)(own, X_NEW[100:], Y_NEW[100:]) for own in (small, stack)]
    found = evaluate(small, stack, X_NEW[100:], Y_NEW[100:], metric).iloc[0][["pruned", "full"]]
    assert found.tolist() == pytest.approx(wanted)
