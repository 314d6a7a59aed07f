"""The fast judges against a loop over rows."""

import itertools

import numpy as np
import pytest
from helpers import random_probabilities, random_values
from sklearn import metrics

from ensprune_core import EnspruneError, PoolOutputs, resolve, select
from ensprune_core.judges import bits, judge_for


def plain_error(outputs, members, soft):
    votes = outputs.probabilities if soft else np.eye(outputs.n_classes)[outputs.labels]
    wrong = []
    for n, truth in enumerate(outputs.y):
        voters = [i for i in members if outputs.unseen is None or outputs.unseen[i, n]]
        total = (
            sum(outputs.member_weights[i] * votes[i, n] for i in voters)
            if voters
            else outputs.prior
        )
        wrong.append(total.argmax() != truth)
    return np.average(wrong, weights=outputs.row_weights)


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(
    ("soft", "masked", "weighted"), list(itertools.product([False, True], repeat=3))
)
def test_every_judge_equals_the_plain_vote(monkeypatch, classes, soft, masked, weighted):
    monkeypatch.setattr(bits, "_CHUNK_ROWS", 64)
    monkeypatch.setattr(bits, "_BLOCK_WORDS", 16)
    rng = np.random.default_rng(classes)
    outputs = PoolOutputs.from_probabilities(*random_probabilities(0, 11, 151, classes)).adding(
        unseen=rng.random((11, 151)) < 0.5 if masked else None,
        row_weights=rng.random(151) if weighted else None,
        member_weights=rng.random(11) if weighted else None,
    )
    judge = judge_for(outputs, resolve("average" if soft else "majority"), resolve("error"))
    assert isinstance(judge, bits.BitJudge) == (not soft and not weighted)
    subsets = np.vstack([rng.random((12, 11)) < rng.random((12, 1)), np.ones(11, bool)]) | (
        np.arange(11) == 3
    )
    assert judge.losses(subsets) == pytest.approx(
        [plain_error(outputs, np.flatnonzero(s), soft) for s in subsets]
    )
    held = judge.tally()
    for member in (4, 7, 4, 0, 1, 2, 3, 5):
        assert held.losses_if_added() == pytest.approx(
            [plain_error(outputs, [*held.members, j], soft) for j in range(11)]
        )
        held.add(member)
    held.remove(4)
    assert held.loss() == pytest.approx(plain_error(outputs, [7, 4, 0, 1, 2, 3, 5], soft))
    rows = outputs.unseen[2] if masked else slice(None)
    assert judge.member_losses[2] == pytest.approx(plain_error(outputs.rows(rows), [2], soft))


def test_any_fusion_rule_can_judge():
    P, y = random_probabilities(0)
    order = []
    for _ in range(4):
        errors = {
            j: (P[[*order, j]].max(axis=0).argmax(axis=1) != y).sum()
            for j in range(9)
            if j not in order
        }
        order.append(min(errors, key=lambda j: (errors[j], (P[j].argmax(axis=1) != y).sum())))
    assert (
        select(
            PoolOutputs.from_probabilities(P, y), "reduce-error", 4, fusion="max"
        ).indices.tolist()
        == order
    )


@pytest.mark.parametrize(
    ("objective", "loss"),
    [
        (
            "balanced_accuracy",
            lambda y, p, w: -metrics.balanced_accuracy_score(y, p > 0.5, sample_weight=w),
        ),
        ("f1", lambda y, p, w: -metrics.f1_score(y, p > 0.5, sample_weight=w)),
        ("roc_auc", lambda y, p, w: -metrics.roc_auc_score(y, p, sample_weight=w)),
        ("log_loss", lambda y, p, w: metrics.log_loss(y, p, sample_weight=w)),
        ("brier", lambda y, p, w: metrics.brier_score_loss(y, p, sample_weight=w)),
        (
            metrics.make_scorer(metrics.fbeta_score, beta=3, pos_label="no"),
            lambda y, p, w: -metrics.fbeta_score(y, p > 0.5, beta=3, pos_label=0, sample_weight=w),
        ),
    ],
)
def test_objectives_order_members_as_scikit_learn_scores_them(objective, loss):
    P, y = random_probabilities(0, classes=2)
    w = np.random.default_rng(0).random(80) * (1 + 3 * y)
    outputs = PoolOutputs.from_probabilities(P, np.array(["no", "yes"])[y], row_weights=w)
    expected = sorted(range(9), key=lambda j: loss(y, P[j, :, 1], w))
    assert select(outputs, "top-k", 9, objective=objective).indices.tolist() == expected


def test_regression_scorers_and_wrong_objectives():
    F, y = random_values(0)
    outputs = PoolOutputs.from_values(F, y)
    found = select(outputs, "top-k", 9, objective="neg_median_absolute_error")
    assert found.indices.tolist() == np.argsort(np.median(abs(F - y), axis=1)).tolist()
    with pytest.raises(EnspruneError, match=r"(?s)does not apply to regression.*squared-error"):
        select(outputs, objective="error")
    with pytest.raises(EnspruneError, match="cannot judge"):
        select(outputs, objective="f1")
