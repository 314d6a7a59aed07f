"""Rows that were copied, as by oversampling, never stand in for new ones."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from ensprune_core import PrunedClassifier, compare
from ensprune_core.models.repeats import Repeats

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")

SMALL = ("--pool", "random-forest(size=12)")


def write_noise(copies, levels=None, rows=300):
    """No model can beat 0.5 on new rows. With `levels`, the features are few categories."""
    rng = np.random.default_rng(0)
    X = rng.random((rows, 6)) if levels is None else rng.integers(levels, size=(rows, 6))
    frame = pd.DataFrame(X).add_prefix("x").assign(label=rng.permutation(np.arange(rows) % 2))
    pd.concat([frame] * copies).sample(frac=1, random_state=0).to_csv("data.csv", index=False)


@pytest.mark.parametrize("options", [(), ("--method", "top-k"), ("--tolerance", 0.05)])
def test_no_test_row_is_a_copy_of_a_training_row(cli, options):
    write_noise(copies=4)
    printed = cli("prune", "data.csv", *SMALL, *options, "--json")
    assert "900 rows repeat earlier ones, and stay with them" in printed.err
    assert max(json.loads(printed.out)["test"].values()) < 0.68


def test_a_router_is_tested_on_no_copy_either(cli):
    write_noise(copies=4)
    printed = cli("route", "data.csv", *SMALL, "--json").out
    assert json.loads(printed)["metrics"]["accuracy"]["full"] < 0.68


def test_copies_do_not_narrow_the_intervals(cli):
    def width(copies):
        write_noise(copies)
        printed = cli("prune", "data.csv", *SMALL, "--method", "top-k", "--size", 1, "--json").out
        accuracy = json.loads(printed)["metrics"]["accuracy"]
        return accuracy["high"] - accuracy["low"]

    # As independent rows, sixteen copies would make the interval a quarter as wide.
    assert width(16) > 0.6 * width(1)


def test_rows_that_chance_repeats_are_split_like_any_others(cli):
    write_noise(copies=1, levels=3, rows=1000)
    printed = cli("prune", "data.csv", *SMALL, "--method", "top-k").err
    assert "If they are copies" in printed and "stay with them" not in printed


def test_a_file_without_repeats_gets_no_note(cli):
    write_noise(copies=1)
    assert "repeat" not in cli("prune", "data.csv", *SMALL, "--method", "top-k").err


@pytest.mark.parametrize(
    ("options", "leaks"),
    [({}, False), ({"folds": "sklearn:GroupKFold(n_splits=3)"}, False), ({"groups": "none"}, True)],
)
def test_a_study_tests_on_no_copy_unless_it_is_told_to(cli, options, leaks):
    write_noise(copies=4)
    options = {"pools": "random-forest(size=9)", "sizes": 9, "folds": 3} | options
    results = compare("data.csv", "top-k", **options)
    assert (results["score"].mean() > 0.6) == leaks
    note = results.attrs["data"]["data"]["notes"][0]
    assert "900 rows repeat earlier ones" in note and ("If they are copies" in note) == leaks


def oversampled(seed=0):
    """Noisy labels, with each row of the rare class there five times."""
    X, y = make_classification(600, 8, weights=[0.85], flip_y=0.15, random_state=seed)
    rows = np.random.default_rng(seed).permutation(np.repeat(np.arange(600), 1 + 4 * y))
    return X[rows], y[rows], rows


FORMS = {
    "array": np.asarray,
    "lists": np.ndarray.tolist,
    "sparse": csr_array,
    "images": lambda X: X.reshape(-1, 2, 4),
    "frame": lambda X: pd.DataFrame(X).assign(town=pd.Categorical(X[:, 0] > 0), gap=np.nan),
}


@pytest.mark.parametrize("form", FORMS)
def test_copies_are_found_in_any_form_of_rows(form):
    X, y, rows = oversampled()
    found = Repeats.among(FORMS[form](X), y)
    assert found.count == len(rows) - 600
    assert found.distinct_rows.tolist() == pd.factorize(rows)[0].tolist()


@pytest.mark.parametrize("seed", range(12))
def test_what_chance_repeats_is_no_copy(seed):
    rng = np.random.default_rng(seed)
    X = rng.poisson(rng.uniform(0.05, 0.3), (3000, rng.integers(12, 25)))
    found = Repeats.among(csr_array(X) if seed % 2 else X, rng.integers(2, size=len(X)))
    assert found.count > 0 and found.distinct_rows is None


@pytest.mark.parametrize("X", [[{"a": [1]}] * 150, [[1] * (1 + i % 3) for i in range(150)]])
def test_rows_that_are_no_table_are_left_as_they_are(X):
    assert Repeats.among(X, np.arange(150) % 2).distinct_rows is None


@pytest.mark.parametrize("validation", ["cross-fit", "hold-out"])
def test_a_member_does_not_win_by_memorising_copies(validation):
    X, y, _ = oversampled()
    members = [DecisionTreeClassifier(random_state=0), LogisticRegression()]
    model = PrunedClassifier(members, "top-k", size=1, validation=validation, random_state=0)
    assert model.fit(X, y).selection_.indices.tolist() == [1]


@pytest.mark.parametrize("rate", [0.03, 0.3])
def test_several_sales_of_each_product_are_no_copies(rate):
    rng = np.random.default_rng(0)
    X = rng.random((400, 6))[rng.integers(400, size=3000)]
    assert Repeats.among(X, rng.random(3000) < rate).distinct_rows is None
