"""Rows that a model was pruned or routed with give it no test score."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import table
from sklearn.ensemble import RandomForestClassifier

from ensprune_core import EnspruneError, PrunedClassifier, curve, evaluate, prune, route
from ensprune_core.data.overlap import check_apart
from ensprune_core.models.repeats import row_hashes
from ensprune_core.models.rows import Dataset

X_TRAIN, Y_TRAIN, X_NEW, Y_NEW = table(2, 1200)
X, Y, X_TEST, Y_TEST = X_NEW[::2], Y_NEW[::2], X_NEW[1::2], Y_NEW[1::2]
FOREST = RandomForestClassifier(12, random_state=0).fit(X_TRAIN, Y_TRAIN)
MAKERS = {
    "prune": lambda: prune(FOREST, X, Y, "reduce-error", 3),
    "estimator": lambda: PrunedClassifier(FOREST, method="reduce-error", size=3).fit(X, Y),
    "route": lambda: route(FOREST, X, Y, router="knora-e"),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_evaluate_refuses_the_selection_rows_in_any_order_and_among_others(make):
    small = make()
    message = "300 of the 300 test rows are among the rows to train or prune with"
    with pytest.raises(EnspruneError, match=message):
        evaluate(small, FOREST, X[::-1], Y[::-1])
    with pytest.raises(EnspruneError, match="300 of the 600 test rows"):
        evaluate(small, FOREST, X_NEW, Y_NEW)
    score = evaluate(small, FOREST, X_TEST, Y_TEST, "accuracy").loc["accuracy", "pruned"]
    assert score == pytest.approx(small.score(X_TEST, Y_TEST))


def test_a_rival_is_not_trained_on_the_test_rows():
    everything = np.r_[X_TRAIN, X_TEST], np.r_[Y_TRAIN, Y_TEST]
    with pytest.raises(EnspruneError, match="300 of the 300 test rows"):
        evaluate(MAKERS["prune"](), FOREST, X_TEST, Y_TEST, train=everything)


def test_a_curve_is_not_tested_on_its_selection_rows():
    with pytest.raises(EnspruneError, match="100 of the 100 test rows"):
        curve(FOREST, X, Y, "reduce-error", test=(X[:100], Y[:100]))


@pytest.mark.parametrize("command", ["prune", "route"])
def test_the_command_line_refuses_one_file_for_both(command, cli, tmp_path):
    (tmp_path / "big.pkl").write_bytes(pickle.dumps(FOREST))
    pd.DataFrame(X).assign(target=Y).to_csv("data.csv", index=False)
    flags = ("--model", "big.pkl", "--trust", "--test", "data.csv")
    assert "300 of the 300 test rows" in cli(command, "data.csv", *flags, status=2).err


@pytest.mark.parametrize("n_features", [2, 6, 8, 10, 14])
@pytest.mark.parametrize(("n_used", "n_test"), [(30, 300), (300, 30), (1000, 1000)])
def test_discrete_rows_that_are_equal_by_chance_are_taken(n_features, n_used, n_test):
    rng, n_shared = np.random.default_rng(0), 0
    for _ in range(10):
        rows = (rng.random((n_used + n_test, n_features)) < 0.2).astype(int)
        used, test = (Dataset.checked(own, own[:, 0]) for own in np.split(rows, [n_used]))
        check_apart(used, test)
        n_shared += np.isin(row_hashes(test.X, test.y)[1], row_hashes(used.X, used.y)[1]).sum()
    assert n_shared > 0.1 * 10 * n_test


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_wide_rows_are_known_by_some_of_their_columns(form):
    rows, y = np.random.default_rng(0).normal(size=(80, 3000)), np.arange(40) % 2
    used = Dataset.checked(rows[:40], y)
    check_apart(used, Dataset.checked(form(rows[40:]), y))
    with pytest.raises(EnspruneError, match="20 of the 40"):
        check_apart(used, Dataset.checked(form(rows[20:60]), y))


@pytest.mark.parametrize("rate", [0.5, 0.02])
def test_the_same_features_with_new_outcomes_are_test_rows(rate):
    this_year, next_year = np.where(np.random.default_rng(0).random((2, 300)) < rate, "bee", "ant")
    small = prune(FOREST, X, this_year, "top-k", 3)
    score = evaluate(small, FOREST, X, next_year, "accuracy").loc["accuracy", "pruned"]
    assert score == pytest.approx(small.score(X, next_year))


def test_a_pickle_holds_no_hash_of_a_row():
    content = pickle.dumps(MAKERS["prune"]())
    assert not any(own.tobytes() in content for own in row_hashes(X, Y).flat)
