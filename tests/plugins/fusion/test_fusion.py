import numpy as np
import pytest
from helpers import random_probabilities, random_values, table
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression

from ensprune_core import (
    EnspruneError,
    FusionRule,
    NoNativeFormError,
    PoolOutputs,
    compare,
    components,
    curve,
    load,
    prune,
    register,
    resolve,
    save,
    select,
)
from ensprune_core.testing import violations

ROW = PoolOutputs.from_probabilities(
    [[[0.5, 0.3, 0.2]], [[0.1, 0.6, 0.3]], [[0.4, 0.4, 0.2]]], [0], classes=[0, 1, 2]
)


def fused(name, outputs, new=None):
    rule = resolve(name, "fusion")
    selection = rule.reweigh(outputs, outputs.whole)
    return rule.fuse((new or outputs).take(selection), rule.fit(outputs.take(selection)))


@pytest.mark.parametrize(
    ("name", "scores"),
    [
        ("majority", [2, 1, 0]),
        ("average", [1.0, 1.3, 0.7]),
        ("max", [0.5, 0.6, 0.3]),
        ("min", [0.1, 0.3, 0.2]),
        ("median", [0.4, 0.4, 0.2]),
        ("product", [0.02, 0.072, 0.012]),
        ("borda", [3.5, 4.5, 1]),
    ],
)
def test_fixed_rules_match_the_hand_calculation(name, scores):
    assert fused(name, ROW)[0] == pytest.approx(np.divide(scores, sum(scores)))


def test_min_of_all_zeros_is_uniform():
    assert fused(
        "min", PoolOutputs.from_probabilities([[[1, 0]], [[0, 1]]], [0], classes=[0, 1])
    ).tolist() == [[0.5, 0.5]]


def test_learned_weights_follow_their_formulas():
    P, y = random_probabilities(0)
    outputs, p = PoolOutputs.from_probabilities(P, y), (P.argmax(axis=2) == y).mean(axis=1)
    assert fused("weighted-average", outputs) == pytest.approx(np.average(P, axis=0, weights=p))
    votes = np.average(np.eye(3)[P.argmax(axis=2)], axis=0, weights=np.log(2 * p / (1 - p)).clip(0))
    assert fused("weighted-majority", outputs) == pytest.approx(votes)
    F, y = random_values(0)
    outputs = PoolOutputs.from_values(F, y)
    assert fused("weighted-average", outputs) == pytest.approx(
        np.average(F, axis=0, weights=1 / ((F - y) ** 2).mean(axis=1))
    )
    free = LinearRegression().fit(F.T, y).predict(F.T)
    assert fused("optimal-linear(constrained=false, intercept=true)", outputs) == pytest.approx(
        free
    )
    gaps = (F[1:] - F[0]).T
    constrained = F[0] + LinearRegression(fit_intercept=False).fit(gaps, y - F[0]).predict(gaps)
    assert fused("optimal-linear", outputs) == pytest.approx(constrained, abs=1e-6)


def test_stacking_equals_a_logistic_regression_on_the_outputs():
    P, y = random_probabilities(0)
    features = np.hstack(P)
    expected = LogisticRegression().fit(features, y).predict_proba(features)
    assert fused("stacking", PoolOutputs.from_probabilities(P, y)) == pytest.approx(
        expected, abs=1e-3
    )


def test_a_pair_votes_for_what_its_labels_stood_for_or_abstains():
    seen = PoolOutputs.from_labels([[0, 0, 0, 1, 2], [1, 1, 1, 1, 2]], [2, 2, 0, 1, 2])
    new = PoolOutputs.from_labels([[0, 1], [1, 0]], [0, 0], classes=[0, 1, 2])
    assert fused("pairwise-fusion-matrix", seen, new).tolist() == [[0, 0, 1], [0.5, 0.5, 0]]
    assert fused("pairwise-fusion-matrix(soft=true)", seen, new)[0] == pytest.approx(
        [1 / 3, 0, 2 / 3]
    )


@pytest.mark.parametrize(
    "name", [n for n, cls in components("fusion").items() if "classification" in cls.tasks]
)
def test_a_pruned_model_fuses_by_the_rule_and_keeps_it_when_saved(name, tmp_path):
    X, y, X_new, y_new = table()
    forest = RandomForestClassifier(8, max_depth=3, random_state=0).fit(X, y)
    small = prune(forest, X_new, y_new, "reduce-error", 3, fusion=name)

    def outputs(rows, truth):
        return PoolOutputs.from_probabilities(
            [forest[i].predict_proba(rows) for i in small.selection_.indices], truth
        )

    expected = fused(name, outputs(X_new, y_new), outputs(X, y))
    save(small, tmp_path / "model")
    assert small.predict_proba(X) == pytest.approx(expected)
    assert load(tmp_path / "model").predict_proba(X) == pytest.approx(expected)
    if "average" in name:
        assert small.export().predict_proba(X) == pytest.approx(expected)
    else:
        with pytest.raises(NoNativeFormError, match=name):
            small.export()


def test_a_rule_on_probabilities_says_so_when_there_are_none():
    with pytest.raises(EnspruneError, match=r"(?s)needs class probabilities.*majority"):
        select(PoolOutputs.from_labels([[0, 1]], [0, 1]), fusion="borda")


class Peeking(FusionRule):
    """It answers with the truth wherever the labels, or weights by class, give that away."""

    def fuse(self, outputs, state=None):
        if outputs.has("y"):
            return np.eye(outputs.n_classes)[outputs.y]
        if outputs.has("row_weights") and outputs.n_classes == 2:
            return np.eye(2)[(outputs.row_weights > 1).astype(int)]
        return outputs.soft.mean(axis=0)


def test_a_rule_gains_nothing_from_looking_for_the_labels(no_report):
    register("peeking", Peeking)
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    flips = PoolOutputs.from_labels(rng.integers(2, size=(9, 600)), y, row_weights=1 + y / 100)
    results = compare({"flips": flips}, "reduce-error", sizes=3, folds=3, fusion="peeking")
    assert results["score"].max() < 0.62
    assert curve(flips, method="top-k", sizes=[3], fusion="peeking")["pruned"][0] < 0.62
    assert np.mean(select(flips, size=3, fusion="peeking").predict(flips) == y) < 0.62


def test_the_contract_catches_a_rule_that_reads_or_needs_the_labels():
    class Needy(FusionRule):
        def fuse(self, outputs, state=None):
            return outputs.soft[outputs.correct.sum(axis=1).argmax()]

    for rule in (Peeking, Needy):
        assert any(line.startswith("no targets:") for line in violations(rule))


def test_the_product_of_half_precision_zeros_has_a_winner():
    votes = np.eye(2, dtype=np.float16)[[[0, 1], [1, 0], [1, 0]]]
    fused = resolve("fusion:product").fuse(PoolOutputs.from_probabilities(votes, [1, 0]))
    assert fused.round(6).tolist() == [[0, 1], [1, 0]]
