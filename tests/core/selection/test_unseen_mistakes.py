"""A tolerance allows for mistakes that are too rare to show in its rows, and still costly."""

import numpy as np
import pytest

from ensprune_core import EnspruneWarning, PoolOutputs, select

Y = (np.arange(1000) % 50 == 0).astype(int)
ALL_RIGHT = PoolOutputs.from_labels(np.tile(Y, (9, 1)), Y)


@pytest.mark.parametrize(
    ("outputs", "objective"),
    [(ALL_RIGHT, "balanced_accuracy"), (ALL_RIGHT.adding(row_weights=1.0 + 48 * Y), None)],
)
def test_a_few_rare_rows_cannot_vouch_for_their_class(outputs, objective):
    with pytest.warns(EnspruneWarning, match="too few to tell"):
        selection = select(outputs, "top-k", objective=objective, tolerance=0.02, random_state=0)
    record = selection.details["tolerance"]
    # The rule of three, for a class that makes half of the score.
    assert record["tested"][0]["bound"] == pytest.approx(-np.log(0.05) / (record["rows"] / 50) / 2)
    assert len(selection) == 9


def test_enough_rare_rows_can():
    y = np.tile(Y, 12)
    outputs = PoolOutputs.from_labels(np.tile(y, (9, 1)), y)
    selection = select(outputs, "top-k", objective="balanced_accuracy", tolerance=0.02)
    assert selection.tolerance_met and len(selection) == 1


@pytest.mark.parametrize(("lowest", "is_met"), [(0.0, False), (0.01, True)])
def test_a_log_loss_allows_for_a_probability_of_zero_that_is_wrong(lowest, is_met, recwarn):
    y = np.arange(1000) % 2
    members = [np.where(y, 0.9, low) for low in [lowest] * 8 + [0.1]]
    outputs = PoolOutputs.from_probabilities(members, y)
    selection = select(outputs, "top-k", objective="log-loss", tolerance=0.03, random_state=0)
    assert selection.tolerance_met == is_met


@pytest.mark.parametrize("uneven", ["row_weights", "groups"])
def test_a_few_heavy_rows_or_large_groups_count_as_few(uneven):
    rows = np.arange(4000)
    weights, groups = np.where(rows < 80, 200.0, 1), np.where(rows < 3200, rows // 40, rows)
    given = groups if uneven == "groups" else weights
    outputs = PoolOutputs.from_labels(np.tile(rows % 2, (9, 1)), rows % 2)
    assert select(outputs, "top-k", tolerance=0.02, random_state=0).tolerance_met
    with pytest.warns(EnspruneWarning, match="too few to tell"):
        selection = select(
            outputs.adding(**{uneven: given}), "top-k", tolerance=0.02, random_state=0
        )
    # 80 units hold four fifths of the weight, and about half of them judge.
    bound = selection.details["tolerance"]["tested"][0]["bound"]
    assert bound == pytest.approx(3 * 0.8**2 / 40, rel=0.25)
