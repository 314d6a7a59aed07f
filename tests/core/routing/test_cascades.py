"""Cascades of unlike members."""

import json

import attrs
import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, needs_data, table
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier, StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from ensprune_core import (
    EnspruneError,
    PluginError,
    Policy,
    PoolOutputs,
    Router,
    Stage,
    curve,
    evaluate,
    fit_policy,
    load,
    resolve,
    route,
    save,
)
from ensprune_core.report import plot_curve
from ensprune_plugins.routers.votes import Votes

NAMES, COSTS, CLASSES = ["small", "medium", "large"], [1, 4, 20], np.array(["x", "y", "z"])


def answers(form="confidences", seed=0, n_rows=4000, prior=(1, 1, 1)):
    """Members of rising strength, whose probabilities are true to what each has seen."""
    rng = np.random.default_rng(seed)
    y = rng.choice(3, n_rows, p=np.divide(prior, sum(prior)))
    strength = np.array([1.5, 1.9, 2.8])[:, None, None]
    odds = np.exp(strength * (strength * np.eye(3)[y] + rng.normal(size=(3, n_rows, 3)))) * prior
    shares, extras = odds / odds.sum(axis=2, keepdims=True), {"names": NAMES, "costs": COSTS}
    if form == "probabilities":
        return PoolOutputs.from_probabilities(shares, CLASSES[y], **extras)
    sure = shares.max(axis=2) if form == "confidences" else None
    return PoolOutputs.from_labels(
        CLASSES[shares.argmax(axis=2)], CLASSES[y], confidences=sure, **extras
    )


def accuracy(policy, outputs):
    return np.mean(policy.predict(outputs) == outputs.classes[outputs.y])


def test_a_policy_made_by_hand():
    stages = [Stage(members=[0, 1], thresholds=[2, 2]), Stage(members=[2])]
    policy = Policy(stages=stages, classes=["no", "yes"], names=NAMES, costs=COSTS, reads="labels")
    outputs = PoolOutputs.from_labels(
        [["no", "yes", "no"], ["no", "yes", "yes"], ["yes", "no", "yes"]]
    )
    assert policy.predict(outputs).tolist() == ["no", "yes", "yes"]
    assert policy.cost(outputs).tolist() == [5, 5, 25]
    assert str(policy).splitlines() == [
        "1. Ask small and medium. Stop if their sum leads by at least 2. (cost of 5)",
        "2. Ask large. Take its answer. (cost of 25)",
    ]


@pytest.mark.parametrize("form", ["labels", "confidences", "probabilities"])
@pytest.mark.parametrize("max_cost", [10, 14])
def test_a_cascade_beats_what_the_budget_buys_outright(form, max_cost):
    policy, test = fit_policy(answers(form), max_cost=max_cost, random_state=0), answers(form, 1)
    if form == "labels" and max_cost == 10:  # The two cheap ones differ on a third of the rows.
        assert policy.cost(test).mean() <= 1.03 * max_cost
        return
    assert accuracy(policy, test) > test.correct[1].mean() + 0.05
    assert policy.cost(test).mean() <= 1.03 * max_cost
    assert np.array_equal(policy.predict(test), CLASSES[policy.predict_proba(test).argmax(axis=1)])


@pytest.mark.parametrize("form", ["labels", "confidences", "probabilities"])
def test_live_members_are_asked_only_when_needed(form):
    policy, test = fit_policy(answers(form), max_cost=14, random_state=0), answers(form, 1, 150)
    labels, costs = [], []
    for row in range(test.n_rows):
        asked = []

        def ask(name, row=row, asked=asked):
            asked.append(member := NAMES.index(name))
            if form == "probabilities":
                return test.probabilities[member, row]
            label = CLASSES[test.labels[member, row]]
            return label if form == "labels" else (label, test.confidences[member, row])

        labels.append(policy.run(ask))
        costs.append(sum(COSTS[member] for member in asked))
    assert labels == policy.predict(test).tolist() and costs == policy.cost(test).tolist()
    assert len(set(costs)) > 1 and policy.run(lambda name: None) in CLASSES


def test_wrong_answers_and_outputs_are_explained():
    policy, test = fit_policy(answers(), max_cost=10, random_state=0), answers(seed=1)
    for answer, message in [(("w", 0.9), "not among the classes"), ("x", "gave only a label")]:
        with pytest.raises(EnspruneError, match=message):
            policy.run(lambda name, answer=answer: answer)
    with pytest.raises(EnspruneError, match="fitted on the members' confidences"):
        policy.predict(answers("labels"))
    with pytest.raises(EnspruneError, match="Give those by name"):
        policy.predict(test.take([0]))
    with pytest.raises(EnspruneError, match="cheapest member costs 1"):
        fit_policy(test, max_cost=0.5)
    with pytest.raises(EnspruneError, match="For regression"):
        fit_policy(PoolOutputs.from_values([[1.5, 2]], [1, 2]))


def test_new_outputs_may_lack_targets_classes_and_the_order():
    policy, test = fit_policy(answers(), max_cost=10, random_state=0), answers(seed=1)
    rows = np.flatnonzero((test.labels > 0).all(axis=0))
    labels, sure = CLASSES[test.labels[::-1, rows]], test.confidences[::-1, rows]
    bare = PoolOutputs.from_labels(labels, confidences=sure, names=NAMES[::-1])
    assert np.array_equal(policy.predict(bare), policy.predict(test)[rows])


def test_where_no_cascade_helps_it_says_so():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=3000)
    labels = np.where(rng.random((3, 3000)) < [[0.9], [0.55], [0.55]], y, 1 - y)
    outputs = PoolOutputs.from_labels(labels, y, confidences=rng.random((3, 3000)), costs=[1, 2, 3])
    policy = fit_policy(outputs, max_cost=5, random_state=0)
    assert policy.members == [0] and "No cascade beats one member" in policy.details["note"]


def test_a_tolerance_finds_a_cheaper_match_of_the_best_member():
    policy = fit_policy(answers(n_rows=12_000), tolerance=0.005, reference="best", random_state=0)
    test = answers(seed=1, n_rows=30_000)
    assert accuracy(policy, test) >= test.correct[2].mean() - 0.005
    assert policy.cost(test).mean() < 12 and policy.details["tolerance"]["reference"] == "large"
    few = fit_policy(answers(n_rows=60), tolerance=0.001, reference="large", random_state=0)
    assert few.members == [2] and "No cheaper policy" in few.details["note"]


@pytest.mark.parametrize("objective", ["balanced-error", "log-loss"])
def test_the_objective_is_the_users(objective):
    fit, test = (answers(seed=seed, n_rows=12_000, prior=(20, 1, 1)) for seed in (0, 1))
    plain, own = (
        fit_policy(fit, max_cost=3, objective=o, random_state=0) for o in (None, objective)
    )
    if objective == "log-loss":
        losses = [metrics.log_loss(fit.y, policy.predict_proba(fit)) for policy in (own, plain)]
    else:
        losses = [
            -metrics.balanced_accuracy_score(CLASSES[test.y], p.predict(test)) for p in (own, plain)
        ]
    assert losses[0] < losses[1]


def test_a_policy_is_saved_as_versioned_json(tmp_path):
    policy, test = fit_policy(answers(), max_cost=10, random_state=0), answers(seed=1)
    save(policy, path := tmp_path / "policy.json")
    document = json.loads(path.read_text(), parse_constant=pytest.fail)
    assert (document["format"], document["version"]) == ("ensprune-policy", 1)
    assert np.array_equal(load(path).predict_proba(test), policy.predict_proba(test))
    assert str(load(path)) == str(policy)
    document["stages"][0]["members"] = [7]
    path.write_text(json.dumps(document))
    with pytest.raises(EnspruneError, match="no policy"):
        load(path)


class Counting(RandomForestClassifier):
    asked = 0

    def predict_proba(self, X):
        Counting.asked += len(X)
        return super().predict_proba(X)


def test_a_list_of_models_calls_the_costly_one_for_hard_rows_only():
    X, y, X_new, y_new = table(3, 6000)
    members = [
        ("bayes", GaussianNB().fit(X, y)),
        ("forest", Counting(40, random_state=0).fit(X, y)),
    ]
    fast = route(members, X_new[:1500], y_new[:1500], costs=[1, 20], max_cost=9, random_state=0)
    X_test, y_test, Counting.asked = X_new[1500:], y_new[1500:], 0
    score, asked = fast.score(X_test, y_test), Counting.asked
    assert 0 < asked == np.sum(fast.cost(X_test) == 21) < 0.45 * len(X_test)
    frame = evaluate(fast, members, X_test, y_test, "accuracy")
    singles = [member.score(X_test, y_test) for _, member in members]
    assert frame.loc["accuracy", ["pruned", "only bayes", "only forest"]].tolist() == [
        score,
        *singles,
    ]
    assert frame.loc["worst_cost", ["pruned", "fixed"]].tolist() == [21, 1] and score > singles[0]
    with pytest.raises(EnspruneError, match="trained on these rows"):
        route(members, X, y, costs=[1, 20], max_cost=9)


def more_than_a_mean(kind):
    """A model that beats the mean of its members' probabilities, with 4,000 unseen rows."""
    X = np.random.default_rng(0).normal(size=(5000, 4))
    y = X @ [1, 0.5, 0.3, 0.2] > 0.8
    columns = (make_column_transformer(("passthrough", [j])) for j in range(4))
    members = [(f"x{j}", make_pipeline(own, GaussianNB())) for j, own in enumerate(columns)]
    model = StackingClassifier(members) if kind == "stack" else AdaBoostClassifier(n_estimators=24)
    return model.fit(X[:1000], y[:1000]), X[1000:], y[1000:]


@pytest.mark.parametrize("limit", [{"tolerance": 0.005}, {}])
@pytest.mark.parametrize("kind", ["stack", "adaboost"])
def test_the_full_pool_is_the_users_model_and_not_the_mean_of_its_members(kind, limit, tmp_path):
    model, X, y = more_than_a_mean(kind)
    save(route(model, X[:2000], y[:2000], **limit, random_state=0), tmp_path / "fast.ens")
    fast, X, y = load(tmp_path / "fast.ens"), X[2000:], y[2000:]
    assert fast.score(X, y) >= model.score(X, y) - 0.005
    frame = evaluate(fast, model, X, y, "accuracy")
    assert frame.loc["accuracy", "pruned"] == fast.score(X, y)
    assert frame.loc["cost", "first_k"] >= frame.loc["cost", "pruned"] == fast.cost(X).mean()


@pytest.mark.parametrize("limit", [{"max_changed": 0}, {"tolerance": 0.01}])
@pytest.mark.parametrize("kind", ["stack", "adaboost"])
def test_a_threshold_around_such_a_model_is_kept(kind, limit):
    inner, X, y = more_than_a_mean(kind)
    model = FixedThresholdClassifier(inner, threshold=0.3)
    fast = route(model, X[:2000], y[:2000], **limit, random_state=0)
    assert np.mean(fast.predict(X[2000:]) != model.predict(X[2000:])) <= sum(limit.values())


def test_members_with_a_threshold_answer_by_it():
    _, X, y = more_than_a_mean("adaboost")
    members = [
        FixedThresholdClassifier(LogisticRegression(C=C), threshold=0.2).fit(X[:500], y[:500])
        for C in (0.01, 1)
    ]
    fast = route(members, X[500:], y[500:], costs=[1, 20], max_cost=1)
    assert fast.predict(X).tolist() == members[0].predict(X).tolist()


def test_a_curve_sets_cascades_beside_fixed_subsets():
    frame = curve(answers(), method="cascade", sizes=[3, 10], by="cost", random_state=0)
    assert (frame["pruned"] > frame["fixed"] + 0.03).all() and (frame["cost"] < [3.3, 11]).all()
    assert "fixed" in [line.get_label() for line in plot_curve(frame).lines]


def test_a_router_that_goes_over_its_budget_is_refused():
    class Greedy(Router):
        def fit(self, outputs, max_cost, objective, rng):
            return [Stage(members=[2])]

    with pytest.raises(PluginError, match="went over"):
        fit_policy(answers(), Greedy(), max_cost=3)


@pytest.mark.parametrize("layout", ["npz", "table", "folder"])
def test_the_command_fits_a_policy_that_predict_applies(cli, layout, tmp_path):
    outputs = answers(n_rows=1500)
    labels, sure, y = CLASSES[outputs.labels], outputs.confidences, CLASSES[outputs.y]
    path = {"npz": "all.npz", "table": "all.csv", "folder": "members"}[layout]
    if layout == "npz":
        np.savez(path, labels=labels, confidences=sure, y=y, names=NAMES)
    elif layout == "table":
        columns = dict(zip(NAMES, labels, strict=True))
        columns |= {f"{name}_confidence": own for name, own in zip(NAMES, sure, strict=True)}
        pd.DataFrame(columns | {"y": y}).to_csv(path, index=False)
    else:
        (tmp_path / path).mkdir()
        for place, name in enumerate(NAMES):
            own = {"y": y, "prediction": labels[place], "confidence": sure[place]}
            pd.DataFrame(own).to_csv(f"{path}/{place}-{name}.csv", index=False)
    flags = ["--predictions", path, "--costs", "1,4,20", "--max-cost", 9, "--out", "policy.json"]
    printed = cli("route", *flags, "--report", "report.html").out
    assert "Stop if its confidence is at least" in printed and "best fixed subset" in printed
    assert "Score against cost" in (tmp_path / "report.html").read_text()
    assert json.loads(cli("route", *flags, "--json").out)["cost"]["pruned"] < 10
    policy = load("policy.json")
    expected = policy.predict(outputs.adding(names=policy.names))
    assert cli("predict", "policy.json", path).out.split()[1:] == expected.tolist()


def test_the_command_routes_a_forest(cli, tmp_path):
    X, y, _, _ = table(2, 8000)
    pd.DataFrame(X).add_prefix("x").assign(target=y).to_csv("rows.csv", index=False)
    flags = ["rows.csv", "--pool", "random-forest(size=40)", "--max-changed", 0.02]
    assert "at most 0.02 of the labels" in cli("route", *flags, "--out", "fast.ens").out
    expected = load("fast.ens").predict(pd.read_csv("rows.csv").drop(columns="target"))
    assert cli("predict", "fast.ens", "rows.csv").out.split()[1:] == expected.tolist()
    cli("route", *flags, "--out", "fast.h")
    assert "_stops_" in (tmp_path / "fast.h").read_text()


@needs_data
def test_it_beats_the_published_cascade_on_faces():
    saved = np.load(SHARED / "cascades" / "rafdb.npz")
    outputs = PoolOutputs.from_labels(
        saved["labels"], saved["y"], confidences=saved["confidences"], costs=saved["costs"]
    )
    scores = []
    for seed in (1, 5, 10, 50, 100):
        fit, test = map(
            outputs.rows, np.split(np.random.RandomState(seed).permutation(15339), [7669])
        )
        scores.append(accuracy(fit_policy(fit, max_cost=5, random_state=0), test))
    assert np.mean(scores) > 0.733


def test_the_router_breaks_ties_as_its_policy_will():
    # Members that are always wrong all get the lightest vote, so any two that differ tie.
    y = np.arange(60) % 3
    outputs = PoolOutputs.from_labels([(y + 2) % 3, (y + 1) % 3], y, costs=[1, 1])
    vote = Votes.of(outputs, resolve("error", "objective")).of_members((0, 1))
    policy = attrs.evolve(fit_policy(outputs), stages=[vote.stage])
    assert not vote.leads.any() and vote.labels.tolist() == policy.predict(outputs).tolist()


def test_the_curve_of_a_single_member_is_that_member():
    outputs = answers(n_rows=300).take([2])
    (row,) = curve(outputs, method="cascade", random_state=0).to_dict("records")
    assert (row["cost"], row["members"], row["pruned"]) == (20, ["large"], row["full"])


@pytest.mark.parametrize("unit", [2 / 3, 2e-5 / 3, 1e-14])
def test_the_unit_of_the_costs_changes_no_policy(unit):
    plain = answers(n_rows=600)
    scaled = plain.adding(costs=unit * plain.costs)
    for limits in ({"tolerance": 0.5}, {"max_cost": 1}, {"max_cost": 5}):
        own = {name: limit * unit ** (name == "max_cost") for name, limit in limits.items()}
        expected = fit_policy(plain, random_state=0, **limits).cost(plain)
        found = fit_policy(scaled, random_state=0, **own).cost(scaled)
        np.testing.assert_allclose(found / unit, expected)
