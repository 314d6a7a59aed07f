"""Early exit from forests and boosters."""

import itertools
import pickle

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from compiled import needs_gcc, predicted
from helpers import table
from sklearn import ensemble as e
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ensprune_core import (
    EnspruneError,
    NoNativeFormError,
    PoolOutputs,
    curve,
    evaluate,
    fit_policy,
    load,
    prune,
    route,
    save,
)

TRAIN, NEW, TEST = slice(1000), slice(1000, 3000), slice(3000, None)


def rows(n_classes=2, **options):
    X, y = make_classification(
        7000, 8, n_informative=5, n_classes=n_classes, random_state=0, **options
    )
    return X.round(3), np.array(["ant", "bee", "cat"])[y]


def forest():
    return e.RandomForestClassifier(48, random_state=0)


SUMMED = {
    "forest": forest,
    "shallow forest": lambda: e.ExtraTreesClassifier(40, max_depth=6, random_state=0),
    "lightgbm": lambda: lightgbm.LGBMClassifier(n_estimators=50, verbose=-1),
    "histogram": lambda: e.HistGradientBoostingClassifier(max_iter=40),
    "catboost": lambda: catboost.CatBoostClassifier(50, verbose=0, learning_rate=0.2),
    "pipeline": lambda: make_pipeline(StandardScaler(), forest()),
}
OTHERS = {
    "bagging": lambda: e.BaggingClassifier(GaussianNB(), 30, max_features=0.6, random_state=0),
    "calibrated": lambda: CalibratedClassifierCV(forest(), cv=2),
    "one against the rest": lambda: OneVsRestClassifier(forest()),
    "adaboost": lambda: e.AdaBoostClassifier(n_estimators=81, random_state=0),
}


@pytest.mark.grid
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", [*SUMMED, "bagging"])
def test_with_no_limit_no_label_changes_on_any_input(name, n_classes):
    X, y = rows(n_classes)
    model = (SUMMED | OTHERS)[name]().fit(X[TRAIN], y[TRAIN])
    fast, wild = route(model, X[TRAIN]), np.random.default_rng(0).normal(0, 3, (5000, 8))
    for own in (X[TEST], wild):
        assert np.array_equal(fast.predict(own), np.ravel(model.predict(own)))
    assert fast.cost(X[TEST]).mean() < 0.95 * len(fast.policy_.names)


@pytest.mark.parametrize(("name", "n_classes"), list(zip(SUMMED | OTHERS, itertools.cycle([3, 2]))))
@pytest.mark.long
def test_a_few_changed_labels_save_most_members(name, n_classes, tmp_path):
    X, y = rows(n_classes)
    model = (SUMMED | OTHERS)[name]().fit(X[TRAIN], y[TRAIN])
    before = pickle.dumps(model)
    fast = route(model, X[NEW], max_changed=0.02, random_state=0)
    labels, shares, full = (
        fast.predict(X[TEST]),
        fast.predict_proba(X[TEST]),
        model.predict_proba(X[TEST]),
    )
    assert np.mean(labels != np.ravel(model.predict(X[TEST]))) <= 0.025
    assert fast.cost(X[TEST]).mean() < (0.45 if name in SUMMED else 0.9) * fast.policy_.costs.sum()
    assert np.array_equal(labels, fast.classes_[shares.argmax(axis=1)])
    assert shares.max(axis=1).mean() == pytest.approx(full.max(axis=1).mean(), abs=0.02)
    assert name == "catboost" or pickle.dumps(model) == before
    save(fast, tmp_path / "fast.ens")
    for twin in (load(tmp_path / "fast.ens"), pickle.loads(pickle.dumps(fast))):
        assert np.array_equal(twin.predict_proba(X[TEST]), shares) and twin.max_changed == 0.02


def test_the_compiled_exit_equals_a_plain_one():
    X, y = rows(3)
    model = forest().fit(X[TRAIN], y[TRAIN])
    fast = route(model, X[NEW], max_changed=0.01, random_state=0)
    votes = np.array([tree.predict_proba(X[TEST][:300]) for tree in model])
    asked = []
    for row in votes.transpose(1, 0, 2):
        for stage in fast.policy_.stages:
            total = row[stage.members].sum(axis=0)
            if (
                stage.thresholds is None
                or np.diff(np.sort(total))[-1] >= stage.thresholds[total.argmax()]
            ):
                break
        asked.append(len(stage.members))
    assert fast.cost(X[TEST][:300]).tolist() == asked
    saved = PoolOutputs.from_probabilities(votes, classes=model.classes_)
    assert np.allclose(fast.policy_.predict_proba(saved), fast.predict_proba(X[TEST][:300]))


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.long
def test_the_bound_holds_at_its_confidence(grouped):
    """Against a population on which the true fraction of changed labels is known."""
    rng = np.random.default_rng(0)
    votes = (rng.random((25, 20_000)) < rng.beta(0.5, 0.5, 20_000)).astype(int)
    population, full = PoolOutputs.from_labels(votes), votes.mean(axis=0) > 0.5
    changed = []
    for seed in range(40):
        drawn = rng.integers(20_000, size=300)
        if grouped:  # Each row stands five times, which tells no more.
            members = [Column(own) for own in votes]
            groups = np.arange(300).repeat(5)
            policy = route(
                members,
                drawn[groups, None],
                max_changed=0.05,
                confidence=0.8,
                groups=groups,
                random_state=seed,
            ).policy_
        else:
            policy = fit_policy(
                population.rows(drawn), max_changed=0.05, confidence=0.8, random_state=seed
            )
        changed.append(np.mean(policy.predict(population) != full))
    assert np.mean(np.greater(changed, 0.05)) <= 0.25 and np.median(changed) > 0.015


class Column:
    """A member that looks its answers up."""

    classes_ = np.arange(2)

    def __init__(self, answers):
        self.answers = answers

    def predict(self, X):
        return self.answers[np.asarray(X, dtype=int)[:, 0]]


def test_too_few_rows_are_refused_with_the_number_that_is_needed():
    X, y = rows()
    model = forest().fit(X[TRAIN], y[TRAIN])
    with pytest.raises(EnspruneError, match="takes 638 independent rows, and there are 637"):
        route(model, X[NEW][:637], max_changed=0.005)
    assert route(model, X[NEW][:638], max_changed=0.005).policy_.details["rows"] == 598


@pytest.mark.parametrize("has_targets", [False, True])
def test_copies_of_a_row_are_no_further_evidence(has_targets):
    X, y = rows()
    model = forest().fit(X[TRAIN], y[TRAIN])

    def routed(count, **options):
        copies = np.arange(1000, 1000 + count).repeat(5)
        return route(model, X[copies], y[copies] if has_targets else None, **options)

    with pytest.raises(EnspruneError, match=r"and there are 300\. Copies count once"):
        routed(300, max_changed=0.005)
    assert routed(638, max_changed=0.005).policy_.details["rows"] == 598
    assert routed(300, max_changed=0.005, groups=range(1500)).policy_.details["rows"] > 598


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_changed": 0.01, "X": TRAIN}, "trained on these rows"),
        ({"max_changed": 1}, "fraction in"),
        ({"max_changed": 0.1, "max_cost": 4}, "Keep one"),
        ({"max_changed": 0.1, "objective": "f1"}, "no objective or reference"),
        ({"max_cost": 0.5}, "Raise max_cost"),
        ({"router": "divp"}, "router"),
    ],
)
def test_what_cannot_be_routed_is_explained(options, message):
    X, y = rows()
    with pytest.raises(EnspruneError, match=message):
        route(forest().fit(X[TRAIN], y[TRAIN]), X[options.pop("X", NEW)], **options)


def test_regression_and_other_formats_are_refused():
    X, y = rows()
    with pytest.raises(EnspruneError, match="For regression"):
        route(e.RandomForestRegressor(5).fit(X[:50], X[:50, 0]), X[NEW])
    fast = route(forest().fit(X[TRAIN], y[TRAIN]), X[NEW])
    with pytest.raises(NoNativeFormError, match="row by row"):
        fast.export()
    with pytest.raises(EnspruneError, match="row by row"):
        fast.to_onnx(X[NEW])
    with pytest.raises(EnspruneError, match="infinity"):
        fast.predict(np.full((1, 8), np.inf))


@pytest.mark.grid
@pytest.mark.parametrize(("inner", "max_changed"), [("forest", 0.01), ("lightgbm", 0)])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda m: FixedThresholdClassifier(m, threshold=0.25),
        lambda m: FixedThresholdClassifier(m, threshold=0.25, pos_label="ant"),
        lambda m: TunedThresholdClassifierCV(m, cv=2, response_method="predict_proba"),
    ],
)
def test_a_decision_threshold_is_respected(wrap, inner, max_changed):
    X, y = rows(weights=[0.85])
    model = wrap(SUMMED[inner]()).fit(X[TRAIN], y[TRAIN])
    fast = route(model, X[NEW], max_changed=max_changed, random_state=0)
    assert np.mean(fast.predict(X[TEST]) != model.predict(X[TEST])) <= 1.3 * max_changed
    assert fast.cost(X[TEST]).mean() < 0.95 * len(fast.policy_.names)
    frame = evaluate(fast, model, X[TEST], y[TEST], "accuracy")
    assert frame.loc["accuracy", "pruned"] == fast.score(X[TEST], y[TEST])


@pytest.mark.parametrize("pos_label", [None, "ant"])
def test_a_loaded_model_keeps_its_threshold_when_it_is_fitted_again(tmp_path, pos_label):
    X, y = rows(weights=[0.85])
    inner = make_pipeline(StandardScaler(), e.RandomForestClassifier(20, random_state=0))
    model = FixedThresholdClassifier(inner, threshold=0.25, pos_label=pos_label)
    save(fast := route(model.fit(X[TRAIN], y[TRAIN]), X[NEW]), tmp_path / "fast.ens")
    for own in (clone(fast), load(tmp_path / "fast.ens")):
        assert (own.fit(X[NEW]).predict(X[TEST]) == model.predict(X[TEST])).all()


@needs_gcc
@pytest.mark.parametrize("pos_label", [None, "ant"])
@pytest.mark.parametrize("threshold", [0.3, 0.7, 0.1 + 0.2])
def test_votes_right_on_the_threshold_get_the_models_label(threshold, pos_label, tmp_path):
    X, y = rows()
    forest = e.RandomForestClassifier(10, random_state=0).fit(X[TRAIN], y[TRAIN])
    assert (forest.predict_proba(X[TEST]) == round(threshold, 1)).any(axis=0).all()
    model = FixedThresholdClassifier(forest, threshold=threshold, pos_label=pos_label)
    model.estimator_, wanted = forest, model.predict(X[TEST])
    save(fast := route(model, X[NEW]), tmp_path / "fast.ens")
    for own in (fast, load(tmp_path / "fast.ens").fit(X[NEW])):
        assert (own.predict(X[TEST]) == wanted).all()
    assert (fast.classes_[predicted(tmp_path, fast.to_c(X[NEW]), X[TEST])[0]] == wanted).all()


def test_classes_that_would_come_back_as_other_text_are_not_saved(tmp_path):
    X, y = rows()
    days = np.where(y == "ant", *np.array(["2024-01-01", "2024-06-01"], "datetime64[D]"))
    fast = route(SUMMED["forest"]().fit(X[TRAIN], days[TRAIN]), X[NEW])
    with pytest.raises(EnspruneError, match="text or numbers"):
        save(fast, tmp_path / "fast.ens")


def test_a_threshold_that_one_class_always_meets_is_refused():
    X, y = rows()
    model = FixedThresholdClassifier(SUMMED["forest"](), threshold=0).fit(X[TRAIN], y[TRAIN])
    with pytest.raises(EnspruneError, match="between 0 and 1"):
        route(model, X[NEW])


@pytest.mark.parametrize("name", ["forest", "lightgbm"])
def test_flagging_nothing_does_not_pass(name):
    X, y = make_classification(
        40_000, 8, n_informative=5, weights=[0.988], flip_y=0, random_state=1
    )
    model = SUMMED[name]().fit(X[:10_000], y[:10_000])
    flagged = X[15_000:][model.predict(X[15_000:]) == 1]
    fast = route(model, X[10_000:15_000], max_changed=0.01, random_state=0)
    assert 20 < len(flagged) < 0.01 * 25_000 and fast.predict(flagged).mean() > 0.85


def test_a_pruned_model_a_budget_and_a_frame_with_categories():
    X, y = rows()
    frame = (
        pd.DataFrame(X).add_prefix("x").assign(kind=pd.Categorical(np.where(X[:, 0] > 0, "p", "q")))
    )
    model = xgboost.XGBClassifier(n_estimators=60, enable_categorical=True).fit(
        frame[TRAIN], y[TRAIN] == "ant"
    )
    small = prune(model, frame[TRAIN], selection=range(30))
    fast = route(small, frame[NEW], max_cost=8, random_state=0)
    assert 7 < fast.cost(frame[NEW]).mean() <= 8
    assert np.mean(fast.predict(frame[TEST].iloc[:, ::-1]) != small.predict(frame[TEST])) < 0.02
    again = clone(fast).fit(frame[NEW])
    assert np.array_equal(again.cost(frame[TEST]), fast.cost(frame[TEST]))


@needs_gcc
@pytest.mark.parametrize(
    ("name", "n_classes", "max_changed"),
    [
        ("forest", 2, 0),
        ("forest", 3, 0.01),
        ("shallow forest", 3, 0),
        ("pipeline", 2, 0.01),
        ("lightgbm", 2, 0.01),
        ("lightgbm", 3, 0),
    ],
)
def test_the_c_header_stops_where_the_model_does(name, n_classes, max_changed, tmp_path):
    X, y = rows(n_classes)
    model = SUMMED[name]()
    model = (
        FixedThresholdClassifier(model, threshold=0.3)
        if name == "lightgbm" and n_classes == 2
        else model
    )
    fast = route(model.fit(X[TRAIN], y[TRAIN]), X[NEW], max_changed=max_changed, random_state=0)
    labels, shares = predicted(tmp_path, fast.to_c(X[NEW]), X[TEST])
    assert np.mean(fast.classes_[labels] != fast.predict(X[TEST])) < 1e-3
    assert np.mean(np.abs(shares - fast.predict_proba(X[TEST])).max(axis=1) > 1e-4) < 1e-3


def test_a_budget_of_one_members_cost_is_not_lost_to_rounding():
    X, y = rows()
    model = e.RandomForestClassifier(20, random_state=0).fit(X[TRAIN], y[TRAIN])
    for cost in (0.1, 0.3, 0.7):
        fast = route(model, X[NEW][:1000], costs=[cost] * 20, max_cost=cost, random_state=0)
        assert set(fast.cost(X[TEST])) == {cost}


def test_evaluate_and_curve_show_score_against_cost():
    X, y = rows()
    model = forest().fit(X[TRAIN], y[TRAIN])
    fast = route(model, X[NEW], max_changed=0.01, random_state=0)
    frame, cost = evaluate(fast, model, X[TEST], y[TEST]), fast.cost(X[TEST]).mean()
    assert frame.loc["cost", ["pruned", "full", "first_k"]].tolist() == pytest.approx(
        [cost, 48, np.ceil(cost)]
    )
    assert frame.filter(like="stops_at", axis=0)["pruned"].sum() == pytest.approx(1)
    assert frame.loc["agreement", "pruned"] > frame.loc["agreement", "first_k"]
    scores = curve(
        model, X[NEW], method="cascade", sizes=[4, 8], test=(X[TEST], y[TEST]), random_state=0
    )
    assert 3 < scores["cost"][0] < 4.3 < 6 < scores["cost"][1] < 8.6


@pytest.mark.parametrize("kind", ["forest", "booster"])
def test_a_routed_model_is_saved_without_the_record_of_its_training(kind, tmp_path):
    X, y, X_new, _ = table(2)
    if kind == "forest":
        model = e.RandomForestClassifier(30, oob_score=True, random_state=0).fit(X, y)
    else:  # This scorer is a method of the model itself, which skops cannot store.
        model = e.HistGradientBoostingClassifier(early_stopping=True, scoring=None).fit(X, y)
    save(route(model, X_new), tmp_path / "fast.ens")
    fast = load(tmp_path / "fast.ens")
    assert fast.predict(X_new).tolist() == model.predict(X_new).tolist()
    assert not hasattr(fast.pool, "oob_decision_function_")


def test_a_weighted_vote_inside_a_wrapper_keeps_its_weights():
    X, y, X_new, y_new = table(2, 1000)
    forests = [(f"f{i}", e.ExtraTreesClassifier(2, random_state=i)) for i in range(3)]
    vote = e.VotingClassifier(forests, voting="soft", weights=[1, 5, 2])
    model = CalibratedClassifierCV(vote, cv=2, ensemble=False).fit(X, y)
    assert route(model, X_new).predict(X_new).tolist() == model.predict(X_new).tolist()
    small = prune(model, X_new, selection=[1, 2])
    first_k = evaluate(small, model, X_new, y_new, "neg_brier_score").iloc[0]["first_k"]
    model.calibrated_classifiers_[0].estimator.weights = [1, 5, 0]
    errors = model.predict_proba(X_new)[:, 1] - (y_new == model.classes_[1])
    assert first_k == pytest.approx(-np.mean(errors**2))


def test_a_class_of_a_few_rows_is_kept_wherever_they_stand():
    X, y = make_classification(
        40_000, 12, n_informative=8, weights=[0.99], flip_y=0, class_sep=1.5, random_state=0
    )
    forest = e.RandomForestClassifier(40, random_state=0).fit(X[:4000], y[:4000])
    flagged = X[20_000:][forest.predict(X[20_000:]) == 1]
    lost = [
        np.mean(route(forest, rows, max_changed=0.005, random_state=0).predict(flagged) == 0)
        for rows in np.split(X[4000:12_000], 8)
    ]
    assert max(lost) <= 10 * 0.005
