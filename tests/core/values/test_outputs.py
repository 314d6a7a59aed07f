import numpy as np
import pytest
from helpers import random_labels

from ensprune_core import EnspruneError, PoolOutputs, Selection, select, split_rows

H, Y = random_labels(0, members=4, rows=12)


@pytest.mark.parametrize("classes", [["b", "c", "d"], [-1, 0, 1], [10, 20, 30], [0.5, 1.5, 2.0]])
def test_labels_of_any_type_become_positions(classes):
    outputs = PoolOutputs.from_labels(np.array(classes)[H].tolist(), np.array(classes)[Y])
    assert outputs.classes.tolist() == classes and outputs.labels.dtype == np.uint8
    assert (outputs.labels == H).all() and (outputs.y == Y).all()


def test_booleans_and_classes_that_y_lacks():
    assert PoolOutputs.from_labels(H > 0, Y > 0).classes.tolist() == [False, True]
    assert PoolOutputs.from_labels([[0, 1, 5]], [0, 1, 1]).classes.tolist() == [0, 1, 5]
    with pytest.raises(EnspruneError, match="same labels"):
        PoolOutputs.from_labels([[0, 1, 2]], [1, 2, 3])


def test_probability_columns_follow_classes():
    outputs = PoolOutputs.from_probabilities(
        [[[0.9, 0.1], [0.2, 0.8]]], ["z", "a"], classes=["z", "a"]
    )
    assert outputs.correct.all()
    assert PoolOutputs.from_probabilities([[0.9, 0.2]], ["yes", "no"]).correct.all()


def test_a_memory_map_is_neither_copied_nor_writable(tmp_path):
    np.save(tmp_path / "labels.npy", H.astype(np.uint8))
    mapped = np.load(tmp_path / "labels.npy", mmap_mode="r+")
    outputs = PoolOutputs.from_labels(mapped, Y)
    assert np.shares_memory(outputs.labels, mapped) and mapped.flags.writeable
    assert (
        select(outputs, "reduce-error", 3).indices.tolist()
        == select(PoolOutputs.from_labels(H, Y), "reduce-error", 3).indices.tolist()
    )
    with pytest.raises(ValueError, match="read-only"):
        outputs.labels[0, 0] = 1


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: PoolOutputs.from_labels(H.T, Y), "transposed"),
        (lambda: PoolOutputs.from_labels([[0, 1], [0]], [0, 1]), "same shape"),
        (lambda: PoolOutputs.from_labels(H, Y.astype(str)), "same labels"),
        (lambda: PoolOutputs.from_labels(H + 0.01 * np.arange(12), Y), "from_probabilities"),
        (lambda: PoolOutputs.from_labels(np.where(H, H, np.nan), Y), "NaN"),
        (lambda: PoolOutputs.from_labels(H, np.where(Y, Y, np.nan)), "Drop those rows"),
        (lambda: PoolOutputs.from_labels(H, Y, names=["a"]), "1 names for 4"),
        (lambda: PoolOutputs.from_labels(H, Y, row_weights=-np.ones(12)), "negative"),
        (lambda: PoolOutputs.from_labels(H, Y, unseen=np.ones(12)), "shape"),
        (lambda: PoolOutputs.from_probabilities(np.full((2, 12, 3), 2.0), Y), "softmax"),
        (
            lambda: PoolOutputs.from_probabilities(np.full((2, 12, 4), 0.25), Y + 1),
            "Pass `classes`",
        ),
        (lambda: PoolOutputs.from_values(np.full((2, 12), np.inf), Y), "infinity"),
        (lambda: PoolOutputs.from_scores(H, Y, link="probit"), "link among"),
        (lambda: PoolOutputs.from_labels(np.broadcast_to(0, (20_001, 12)), Y), "limit is 20,000"),
        (lambda: PoolOutputs.from_labels([range(6000)], range(6000)), "limit is 5,000"),
        (
            lambda: PoolOutputs.from_labels(
                np.broadcast_to(0, (20_000, 10**8)), np.broadcast_to(0, 10**8)
            ),
            "GB",
        ),
        (lambda: PoolOutputs.from_labels(H, Y).probabilities, "hold no probabilities"),
        (lambda: Selection([1, 1]), "distinct"),
        (lambda: Selection([]), "at least one"),
        (lambda: Selection([1, 2], [1.0]), "as many"),
        (lambda: select(H), "Expected a PoolOutputs"),
    ],
)
def test_bad_input_names_the_cause(build, message):
    with pytest.raises(EnspruneError, match=message):
        build()


@pytest.mark.parametrize("seed", range(5))
def test_a_split_is_stratified_and_keeps_rare_classes_and_groups_together(seed):
    rng, strata = np.random.default_rng(seed), np.repeat([0, 1, 2, 3], [101, 1, 50, 2])
    first, second = split_rows(0.3, strata, rng)
    assert sorted([*first, *second]) == list(range(154)) and set(strata[first]) == {0, 1, 2, 3}
    assert np.bincount(strata[second], minlength=4) == pytest.approx([30.3, 0, 15, 0.6], abs=1)
    groups = rng.integers(12, size=154)
    first, second = split_rows(0.3, strata, rng, groups)
    assert not set(groups[first]) & set(groups[second]) and set(strata[first]) == {0, 1, 2, 3}


def test_a_split_says_where_no_class_has_two_rows():
    with pytest.raises(EnspruneError, match="Each of the 50 rows has a class of its own"):
        split_rows(0.3, np.arange(50), np.random.default_rng(0))
