"""The classes' weights under an objective, and what the default makes of them."""

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, make_scorer

from ensprune_core import PoolOutputs, resolve, select
from ensprune_plugins.objectives.class_weights import weights_under
from ensprune_plugins.objectives.scorer import Scorer

Y = np.arange(200) % 10 == 0
NEVER = PoolOutputs.from_labels([np.zeros(200, bool), np.arange(200) % 2 == 0], Y)


def ratio(objective, outputs=NEVER):
    weights = weights_under(objective, outputs) / outputs.row_weights.clip(1e-9)
    return weights[10] / weights[11]


def test_balanced_accuracy_weighs_a_class_by_its_rarity():
    assert ratio(resolve("balanced-accuracy", "objective")) == pytest.approx(9)
    assert ratio(resolve("error", "objective")) == 1
    weighted = NEVER.adding(row_weights=np.where(Y, 3.0, 1.0) * (np.arange(200) >= 10))
    assert ratio(resolve("balanced-accuracy", "objective"), weighted) == pytest.approx(3)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_the_costs_of_errors_are_found_in_any_unit_though_the_best_member_makes_only_one_kind(unit):
    def cost(y, labels):
        return unit * (5 * np.sum(y & ~labels) + np.sum(~y & labels))

    assert ratio(Scorer(name=make_scorer(cost, greater_is_better=False))) == pytest.approx(5)


def test_f1_minds_both_kinds_of_error_and_a_miss_more():
    assert 1 < ratio(Scorer(name="f1")) < 4


@pytest.mark.parametrize("name", ["log-loss", "brier", "roc-auc", "average-precision", "ece"])
def test_an_objective_of_probabilities_has_no_class_weights(name):
    assert weights_under(resolve(name, "objective"), NEVER) is None


def test_the_default_selects_for_the_balanced_accuracy_where_it_cannot_cross_validate():
    rng = np.random.default_rng(0)
    y = np.arange(2040) % 10 == 0
    odds = np.exp(2 * (2 * y - 1 + rng.normal(size=(8, len(y))))) / np.repeat([[9], [1]], 4, axis=0)
    P = np.stack([1 / (1 + odds), odds / (1 + odds)], axis=2)
    P[:4] = 0.6 * P[:4] + 0.4 * np.array([0.9, 0.1])
    few = PoolOutputs.from_probabilities(P[:, :40], y[:40])
    plain, asked = (select(few, size=1, objective=own) for own in (None, "balanced_accuracy"))
    scores = [balanced_accuracy_score(y[40:], own.predict(P[:, 40:])) for own in (plain, asked)]
    assert scores[0] < 0.7 and scores[1] > 0.8
