"""Whatever is done to a file, the command gives predictions or a refusal, and never a crash."""

import gzip
import json
import re
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.datasets import dump_svmlight_file
from sklearn.ensemble import RandomForestClassifier

from ensprune_core import (
    EnspruneError,
    PoolOutputs,
    load,
    prune,
    read_predictions,
    read_table,
    save,
    select,
)
from ensprune_core.cli import app

pytestmark = pytest.mark.filterwarnings("ignore")
RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=200).round(2), "b": RNG.normal(size=200).round(2)})
X["k"] = pd.Categorical(RNG.choice(list("uvwxyz"), 200))
Y = np.digitize(X["a"] + X["b"] ** 2 + 3 * X["k"].isin(["u", "x"]), [0.5, 2.5])
NUMBERS = [b"-5", b"-1", b"0", b"1", b"2", b"3", b"7", b"100", b"2147483647"]


def edits(content, count):
    """The content cut short, without one of its items, or with another number or byte."""
    rng, is_text = (
        np.random.default_rng(len(content) % 7),
        content.isascii() and b"\0" not in content,
    )
    for _ in range(count):
        if (choice := rng.integers(8)) == 0:
            yield content[: rng.integers(len(content))]
        elif is_text:
            pattern = rb"[^\n,]*[\n,]" if choice == 1 else rb"(?<![\d.])-?\d+(?![\d.])"
            found = list(re.finditer(pattern, content.partition(b"\nparameters:")[0]))
            start, end = found[rng.integers(len(found))].span()
            yield content[:start] + (b"" if choice == 1 else rng.choice(NUMBERS)) + content[end:]
        else:
            at = rng.integers(len(content))
            yield content[:at] + bytes([rng.choice([0, 1, 7, 128, 255])]) + content[at + 1 :]


def outcomes(path, count, use):
    """How many edits are refused. Any other error fails the test, as a crash does."""
    use()
    refused = 0
    for content in edits(Path(path).read_bytes(), count):
        Path(path).write_bytes(content)
        try:
            use()
        except EnspruneError:
            refused += 1
    return refused


def predict(*arguments):
    app(["predict", *arguments], standalone_mode=False)


@pytest.mark.parametrize("name", ["model.json", "model.ubj", "model.txt", "model.ens"])
@pytest.mark.long
def test_an_edited_model_predicts_or_is_refused(cli, name):
    X.to_csv("rows.csv", index=False)
    if name == "model.txt":
        model = lightgbm.LGBMClassifier(
            n_estimators=2, num_leaves=4, min_data_per_group=5, verbose=-1
        )
        text = model.fit(X, Y).booster_.model_to_string()
        Path(name).write_text(re.sub("tree_sizes=.*\n", "", text))
    elif name == "model.ens":
        model = RandomForestClassifier(3, max_depth=2, random_state=0).fit(X[["a", "b"]], Y)
        save(prune(model, X[["a", "b"]], selection=[0, 1]), name)
    else:
        model = xgboost.XGBClassifier(n_estimators=2, max_depth=2, enable_categorical=True)
        model.fit(X, Y).save_model(name)
    codes = ["--codes"]  # For an XGBoost that records no categories.
    if name.endswith(("json", "ubj")) and b"cats" not in Path(name).read_bytes():
        X.assign(k=X["k"].cat.codes).to_csv("rows.csv", index=False)
    assert outcomes(name, 80, lambda: predict(name, "rows.csv", *codes)) > 10


def test_lightgbm_trees_cut_out_by_hand(tmp_path):
    booster = lightgbm.train({"verbose": -1, "num_leaves": 4}, lightgbm.Dataset(X, X["a"]), 6)
    text = re.sub(r"(?s)Tree=3\n.*(?=end of trees)", "", booster.model_to_string())
    (path := tmp_path / "model.txt").write_text(text)
    with pytest.raises(EnspruneError, match="tree_sizes"):
        load(path)
    path.write_text(re.sub("tree_sizes=.*\n", "", text))
    assert load(path).predict(X) == pytest.approx(booster.predict(X, num_iteration=3))


def test_a_file_on_which_catboost_crashes_is_refused(tmp_path):
    model = catboost.CatBoostRegressor(3, depth=2, verbose=0, allow_writing_files=False)
    model.fit(X[["a", "b"]], Y).save_model(path := tmp_path / "model.json", format="json")
    document = json.loads(path.read_text())
    document["oblivious_trees"][0]["splits"][0]["split_index"] = 2**31 - 1
    path.write_text(json.dumps(document))
    with pytest.raises(EnspruneError, match="damaged"):
        load(path)


def write_arff(frame, path):
    head = "@relation r\n@attribute a real\n@attribute b real\n@attribute target {0,1,2}\n@data\n"
    Path(path).write_text(head + frame.to_csv(index=False, header=False))


TABLES = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "csv.gz": lambda frame, path: Path(path).write_bytes(
        gzip.compress(frame.to_csv().encode(), mtime=0)
    ),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "arff": write_arff,
    "svm": lambda frame, path: dump_svmlight_file(frame[["a", "b"]], frame["target"], path),
}


@pytest.mark.parametrize("suffix", TABLES)
def test_an_edited_table_is_read_or_refused(cli, suffix):
    TABLES[suffix](X[["a", "b"]].assign(target=Y)[:30], path := f"rows.{suffix}")
    assert outcomes(path, 60, lambda: read_table(path)) > 0


def test_edited_predictions_and_selections_are_read_or_refused(cli):
    shares = np.random.default_rng(0).dirichlet(np.ones(3), (4, 20))
    np.savez("saved.npz", probabilities=shares, y=Y[:20], classes=[0, 1, 2])
    save(select(PoolOutputs.from_probabilities(shares, Y[:20]), "top-k", 2), "selection.json")
    assert outcomes("selection.json", 150, lambda: predict("selection.json", "saved.npz")) > 10
    assert outcomes("saved.npz", 60, lambda: read_predictions("saved.npz")) > 10
    for classes in (2, [], [0, 0, 1], [[0, 1, 2]]):
        np.savez("saved.npz", probabilities=shares, y=Y[:20], classes=classes)
        with pytest.raises(EnspruneError, match="each label once"):
            read_predictions("saved.npz")
