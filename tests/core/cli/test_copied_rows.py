"""A file whose rows were copied, as by oversampling, gets the scores of new rows."""

import json

import numpy as np
import pandas as pd
import pytest

from ensprune_core import compare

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


def test_a_study_keeps_its_usual_folds_and_points_the_copies_out(cli, no_report):
    write_noise(copies=2)
    results = compare("data.csv", "top-k", pools="bagging(size=4)", sizes=2, folds=2)
    assert "300 rows repeat earlier ones. If" in results.attrs["data"]["data"]["notes"][0]
