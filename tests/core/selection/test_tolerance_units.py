"""A tolerance is in the objective's units, however large those are."""

import numpy as np
import pytest

from ensprune_core import EnspruneError, PoolOutputs, select

RNG = np.random.default_rng(0)
Y = RNG.normal(size=4000)
VALUES = Y + RNG.normal(0, 0.2, (30, 4000))
MAE = "neg_mean_absolute_error"


def test_dollars_give_what_millions_of_dollars_give():
    small, large = (
        select(
            PoolOutputs.from_values(VALUES * unit, Y * unit),
            "top-k",
            objective=MAE,
            tolerance=0.05 * unit,
            random_state=0,
        )
        for unit in (1, 1e6)
    )
    assert large.tolerance_met and 1 < len(large) < 30
    assert list(large.indices) == list(small.indices)


@pytest.mark.parametrize(
    ("objective", "message"), [(None, "must be under 1"), ("r2", "such as 0.01 for a point")]
)
def test_per_cent_is_refused(objective, message):
    with pytest.raises(EnspruneError, match=message):
        select(PoolOutputs.from_values(VALUES, Y), objective=objective, tolerance=2)
