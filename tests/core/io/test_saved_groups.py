"""The rows of one patient stay together in saved predictions, as they do in a table of data."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import same

from ensprune_core import compare, read_predictions

RNG = np.random.default_rng(0)
PATIENT = RNG.permutation(np.repeat(np.arange(60), 8))
Y = (np.arange(60) % 2)[PATIENT]
#: Members that know nothing, and guess alike for all rows of a patient.
GUESSES = (RNG.random((40, 60))[:, PATIENT] + RNG.normal(0, 0.01, (40, 480))).clip(0, 1)
ROWS = pd.DataFrame({"id": range(480), "patient_id": [f"p{n}" for n in PATIENT], "target": Y})
MEMBERS = pd.DataFrame(GUESSES.T).add_prefix("m")


def write(layout, folder):
    """The path of the predictions, and that of the truth if it has its own."""
    path = folder / "oof"
    if layout == "table":
        ROWS.join(MEMBERS).to_csv(path := path.with_suffix(".csv"), index=False)
    elif layout in ("id", "groups"):
        np.savez(path := path.with_suffix(".npz"), probabilities=GUESSES, y=Y, **{layout: PATIENT})
    else:
        path.mkdir()
        rows = ROWS if layout == "folder" else ROWS[["id"]]
        for number in range(len(GUESSES)):
            own = rows.assign(prob=GUESSES[number]).sample(frac=1, random_state=number)
            own.to_csv(path / f"m{number}.csv", index=False)
    ROWS[::-1].to_csv(folder / "train.csv", index=False)
    return path, folder / "train.csv" if layout == "truth" else None


@pytest.mark.parametrize("layout", ["table", "folder", "truth", "id", "groups"])
def test_the_groups_are_found(layout, tmp_path):
    path, truth = write(layout, tmp_path)
    outputs = read_predictions(path, y=truth, positive_class=1)
    assert outputs.n_members == 40
    same(pd.factorize(outputs.groups)[0], pd.factorize(PATIENT)[0])


def test_an_id_whose_rows_are_unrelated_makes_no_groups(tmp_path):
    rows = ROWS.assign(patient_id=RNG.permutation(ROWS["patient_id"]))
    rows.join(MEMBERS).to_csv(tmp_path / "oof.csv", index=False)
    assert not read_predictions(tmp_path / "oof.csv", positive_class=1).has("groups")


def test_guesses_get_no_credit_for_patients_that_they_were_selected_on(cli, tmp_path):
    def score(seed, *flags):
        flags += ("--method", "reduce-error", "--positive-class", 1, "--seed", seed, "--json")
        return json.loads(cli("prune", "--predictions", path, *flags).out)["test"]["pruned"]

    path, _ = write("table", tmp_path)
    assert np.mean([score(seed) for seed in range(5)]) < 0.62
    assert np.mean([score(seed, "--drop", "patient_id") for seed in range(5)]) < 0.62
    ROWS.drop(columns="patient_id").join(MEMBERS).to_csv(path, index=False)
    assert np.mean([score(seed) for seed in range(5)]) > 0.72


@pytest.mark.parametrize("name", ["patient_id", "subject"])
def test_a_patients_id_needs_no_other_beside_it(name, tmp_path):
    rows = ROWS.drop(columns="id").rename(columns={"patient_id": name})
    rows.join(MEMBERS).to_csv(tmp_path / "oof.csv", index=False)
    (folder := tmp_path / "oof").mkdir()
    for number in range(3):
        rows.assign(prob=GUESSES[number]).to_csv(folder / f"m{number}.csv", index=False)
    for path in (tmp_path / "oof.csv", folder):
        groups = read_predictions(path, positive_class=1).groups
        same(pd.factorize(groups)[0], pd.factorize(PATIENT)[0])
    rows.assign(prob=GUESSES[3])[::-1].to_csv(folder / "m3.csv", index=False)
    with pytest.raises(ValueError, match=f"list '{name}' in different orders"):
        read_predictions(folder)
    with pytest.raises(ValueError, match="true targets in m3"):
        read_predictions(folder, drop=[name])


@pytest.mark.parametrize(
    ("layout", "groups", "count"),
    [("table", None, 60), ("table", "none", None), ("groups", "groups", 60)],
)
def test_a_study_takes_them(layout, groups, count, tmp_path, no_report):
    path, _ = write(layout, tmp_path)
    compare(
        [], ["top-k"], predictions=path, out=tmp_path / "study", groups=groups, positive_class=1
    )
    recorded = (tmp_path / "study" / "study.json").read_text()
    assert ('"groups": 60' in recorded) == (count is not None)
