"""An output never replaces an input, or a file of another kind."""

import gzip
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import table, write_table
from sklearn.ensemble import RandomForestClassifier

from ensprune_core import EnspruneError, Selection, prune, save

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")

X, Y, _, _ = table()
MODEL = prune(RandomForestClassifier(4, random_state=0).fit(X, Y), X, selection=[0, 1])
PRUNE = ("prune", "data.csv", "--pool", "random-forest(size=4)", "--method", "top-k", "--size", 2)
FRAME = pd.DataFrame({"a": [1, 2], "predictions_made": [3, 4]})
OTHERS = {
    "test.csv": FRAME.to_csv,
    "test.csv.gz": FRAME.to_csv,
    "test.parquet": FRAME.to_parquet,
    "test.json": FRAME.to_json,
    "test.pkl": FRAME.to_pickle,
    "test.xlsx": FRAME.to_excel,
    "notes": lambda path: Path(path).write_text("trees to try\n"),
    "board.h": lambda path: Path(path).write_text("/* Pins. */\n#define LED 4\n"),
    "index.html": lambda path: Path(path).write_text("<!doctype html>\n<p>Home</p>"),
    "broken.gz": lambda path: Path(path).write_bytes(gzip.compress(b"a,b\n" * 99)[:-9]),
}


@pytest.mark.parametrize("name", OTHERS)
def test_no_output_replaces_a_file_of_another_kind(name, cli):
    write_table("data.csv", rows=60)
    OTHERS[name](name)
    before = Path(name).read_bytes()
    for flag in ("--out", "--report"):
        printed = cli(*PRUNE, flag, name, status=2).err
        assert "would destroy" in printed and "Training" not in printed
    save(MODEL, "model.ens")
    pd.DataFrame(X).to_csv("rows.csv", index=False)
    cli("predict", "model.ens", "rows.csv", "--header", "--out", name, status=2)
    for what in (MODEL, MODEL.selection_):
        with pytest.raises(EnspruneError, match="would destroy"):
            save(what, name)
    assert Path(name).read_bytes() == before and not list(Path().glob(".*"))


def test_a_selection_and_a_model_do_not_replace_each_other(tmp_path):
    for name, old, new in (("a", MODEL, Selection([0])), ("b", Selection([0]), MODEL)):
        save(old, tmp_path / name)
        with pytest.raises(EnspruneError, match="holds an ensprune"):
            save(new, tmp_path / name)
    (tmp_path / "full.pkl").write_bytes(pickle.dumps(MODEL.export()))
    with pytest.raises(EnspruneError, match="holds a pickled model"):
        save(MODEL, tmp_path / "full.pkl")


@pytest.mark.parametrize("name", ["m.ens", "m.ens.gz", "m.json", "m.h", "m.onnx", "m.pkl"])
def test_a_result_replaces_an_earlier_one_or_an_empty_file(name, cli):
    write_table("data.csv", rows=60)
    Path(name).touch()
    cli(*PRUNE, "--out", name)
    before = Path(name).read_bytes()
    cli(*PRUNE, "--out", name, "--seed", 1)
    assert Path(name).read_bytes() != before


@pytest.mark.parametrize("name", ["p.csv", "p.csv.gz", "p.json", "p.parquet"])
def test_predictions_replace_earlier_ones(name, cli):
    write_table("data.csv", rows=60)
    cli(*PRUNE, "--out", "model.ens")
    cli("predict", "model.ens", "data.csv", "--out", name, "--id", "town")
    before = Path(name).read_bytes()
    cli("predict", "model.ens", "data.csv", "--out", name, "--probabilities")
    assert Path(name).read_bytes() != before


def test_an_input_is_known_under_any_name_and_inside_its_folder(cli):
    Path("test").mkdir()
    for name in "ab":
        pd.DataFrame({"prediction": np.array(["x", "y"])}).to_csv(f"test/{name}.csv", index=False)
    save(Selection([0, 1]), "vote.json")
    os.link("test/a.csv", "linked.csv")
    for out in ("test/a.csv", "linked.csv"):
        assert "already an input" in cli("predict", "vote.json", "test", "--out", out, status=2).err
