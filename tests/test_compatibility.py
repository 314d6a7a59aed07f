"""What a release promised keeps working: its public names, and the files that it wrote."""

import shutil

import numpy as np
import pandas as pd
import pytest
from generated import surface
from helpers import ROOT, same

from ensprune_core import compare, load

STORED = ROOT / "tests" / "stored" / "v1"


def test_the_public_surface_is_pinned():
    pinned, now = (
        set((ROOT / "tests" / "surface.txt").read_text(encoding="utf-8").splitlines()),
        set(surface()),
    )
    assert not pinned - now, "these were public, and programs rely on them"
    assert not now - pinned, "if these are meant to be public, run tests/generated.py"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", ["forest", "list", "ecoc"])
def test_a_stored_model_opens_and_predicts_as_it_did(name):
    model = load(STORED / f"{name}.ens")
    X = pd.read_csv(STORED / "data.csv").drop(columns="target").to_numpy()
    same(model.predict_proba(X), np.load(STORED / "probabilities.npz")[name])
    assert len(model.selection_) == 2 and model.classes_.tolist() == ["ant", "bee", "cat"]


def test_a_stored_selection_opens_with_its_ordering():
    selection = load(STORED / "selection.json")
    assert selection.details["names"] == ["c", "a"] and selection.at(3).indices.tolist() == [
        2,
        0,
        1,
    ]


@pytest.mark.filterwarnings("ignore:.*other package versions")
def test_a_stored_study_resumes_without_running_anything(tmp_path, monkeypatch):
    monkeypatch.setattr("ensprune_core.study.runner.run_fold", None)
    folder = shutil.copytree(STORED / "study", tmp_path / "study")
    results = compare(
        STORED / "data.csv", "divp(budget=5)", pools="bagging(size=4)", folds=2, out=folder
    )
    same(
        results["score"].to_numpy(),
        pd.read_csv(STORED / "study" / "results.csv")["score"].to_numpy(),
    )
