import numpy as np
import pytest

from ensprune_plugins.compressors.sampling import AVERAGE_CHANCE, sample


def test_a_row_is_taken_by_its_size_and_scaled_up_by_its_chance():
    """The sizes are 1, 1, 2 and 12, so against their mean of 4 the chances are 1/8, 1/8, 1/4, 1."""
    assert AVERAGE_CHANCE == 0.5
    sums = np.array([[1, 0], [0.5, -0.5], [1, 1], [2, -10]], np.float32)
    taken, others = sample(sums, np.array([0.13, 0.12, 0.24, 0.99], np.float32))
    assert list(taken) == [1, 2, 3] and list(others) == [0]
    assert sums[taken] == pytest.approx(np.array([[4, -4], [4, 4], [2, -10]]))


@pytest.mark.parametrize("seed", range(5))
def test_the_rows_taken_add_up_to_about_what_all_do(seed):
    rng = np.random.default_rng(seed)
    sums = (rng.exponential(size=(20_000, 1)) ** 2 * rng.random((20_000, 4))).astype(np.float32)
    expected = sums.sum(axis=0)
    taken, others = sample(sums, rng.random(len(sums), np.float32))
    assert sorted([*taken, *others]) == list(range(len(sums))) and len(taken) < len(sums) / 2
    assert sums[taken].sum(axis=0) == pytest.approx(expected, rel=0.03)
