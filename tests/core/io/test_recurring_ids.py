"""Several rows of one patient or customer are never on both sides of a split."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import same
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import TimeSeriesSplit

from ensprune_core import compare, load, read_table

pytestmark = pytest.mark.usefixtures("cli", "few_synthetic_rows")

RNG = np.random.default_rng(0)
PATIENT = RNG.permutation(np.repeat(np.arange(150), 4))
#: The features tell who a patient is, and nothing about the label: 0.5 is all that can be learned.
VISITS = pd.DataFrame(RNG.normal(size=(150, 4))[PATIENT] + RNG.normal(0, 0.02, (600, 4)))
VISITS = VISITS.add_prefix("x").assign(label=PATIENT % 2)
SMALL = ("--pool", "random-forest(size=12)", "--size", 4, "--json")


def accuracy(printed):
    return json.loads(printed.out)["test"]["full"]


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("id", ()),
        ("patient_id", ()),
        ("patient_id", ("--drop", "patient_id")),
        ("subject#", ()),
        ("PatientNo", ()),
        ("who", ("--id", "who")),
    ],
)
def test_the_command_tests_on_other_patients(cli, name, flags):
    VISITS.assign(**{name: 1000 + PATIENT}).to_csv("data.csv", index=False)
    printed = cli("prune", "data.csv", *flags, *SMALL)
    assert f"keeps the rows of each {name} together" in printed.err
    assert accuracy(printed) < 0.7
    assert accuracy(cli("prune", "data.csv", "--id", "none", *SMALL)) > 0.85


def test_a_study_does_so_unless_it_is_told_how_to_split():
    VISITS.assign(id=PATIENT).to_csv("data.csv", index=False)
    options = {"pools": "random-forest(size=12)", "sizes": 4}
    scores = [
        compare("data.csv", "top-k", folds=folds, **options).query("method == 'full'")["score"]
        for folds in (3, TimeSeriesSplit(2))
    ]
    assert scores[0].mean() < 0.62 < scores[1].mean()


@pytest.mark.parametrize("name", ["id", "patient_id"])
def test_a_fitted_models_rows_are_split_by_id_too(cli, name):
    X = pd.DataFrame(RNG.normal(size=(99, 4))).add_prefix("x")
    model = RandomForestClassifier(8, random_state=0).fit(X, np.arange(99) % 2)
    Path("model.pkl").write_bytes(pickle.dumps(model))
    VISITS.assign(**{name: PATIENT}).to_csv("data.csv", index=False)
    printed = cli("prune", "data.csv", "--model", "model.pkl", "--trust", "--size", 4)
    assert f"keeps the rows of each {name} together" in printed.err


def test_a_row_without_an_id_is_a_group_of_its_own():
    VISITS.assign(id=np.where(PATIENT < 5, np.nan, PATIENT)).to_csv("data.csv", index=False)
    groups = read_table("data.csv").groups
    same(np.bincount(groups)[groups], np.where(PATIENT < 5, 1, 4))


def test_values_that_are_only_alike_within_an_id_make_groups_but_hide_no_feature():
    values = VISITS.assign(label=PATIENT + RNG.normal(0, 30, 600))
    values.assign(id=PATIENT).to_csv("named.csv", index=False)
    assert len(np.unique(read_table("named.csv").groups)) == 150
    values.assign(store_id=PATIENT).to_csv("stores.csv", index=False)
    table = read_table("stores.csv")
    assert "store_id" in table.X and table.groups is None


def test_the_index_of_stacked_frames_makes_no_groups():
    pd.concat([VISITS[:300], VISITS[300:].reset_index(drop=True)]).to_csv("data.csv")
    assert read_table("data.csv").groups is None


@pytest.mark.parametrize("n_classes", [2, 40])
@pytest.mark.parametrize("name", ["categoryId", "species code", "label_text"])
def test_the_classes_under_other_names_are_no_feature_and_no_groups(name, n_classes):
    code = np.arange(600) % n_classes
    rows = VISITS.drop(columns="label").assign(**{name: 100 - code, "species": code.astype(str)})
    rows.to_csv("data.csv", index=False)
    table = read_table("data.csv", task="classification")
    assert list(table.X) == ["x0", "x1", "x2", "x3"] and table.groups is None
    assert table.notes == [f"Left out, as another spelling of the target: {name}."]
    assert name in read_table("data.csv", task="classification", id_column="none").X


@pytest.mark.parametrize(("name", "n_wrong"), [("colour", 0), ("label_before", 1)])
def test_a_feature_that_only_predicts_well_stays(name, n_wrong):
    VISITS.assign(**{name: VISITS["label"] ^ (np.arange(600) < n_wrong)}).to_csv("data.csv")
    assert name in read_table("data.csv").X


@pytest.mark.parametrize("seed", range(6))
def test_a_class_of_one_patient_is_trained_on(seed, cli):
    rows = VISITS.assign(id=PATIENT, label=np.where(PATIENT < 5, 2 + PATIENT, PATIENT % 2))
    rows.to_csv("data.csv", index=False)
    cli("prune", "data.csv", *SMALL, "--method", "top-k", "--seed", seed, "--out", "m.ens")
    assert load("m.ens").classes_.tolist() == list(range(7))
