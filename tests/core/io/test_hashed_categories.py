"""CatBoost gets a file's categories as it learned them from the same file."""

import io
import pickle
from pathlib import Path

import catboost
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from ensprune_core import prune, save

#: The cells of a file, and what a user does to the column that pandas reads from them.
WAYS = {
    "a space after the comma": ([" a", " b", " c"], lambda c: c),
    "spaces that were skipped": ([" a", " b", " c"], lambda c: c.str.strip()),
    "padded": (["a  ", "bb ", "ccc"], lambda c: c),
    "gaps as nan": (["a", "", "NA", "?"], lambda c: c.fillna("nan")),
    "gaps as empty text": (["a", "", "b"], lambda c: c.fillna("")),
    "whole numbers with gaps": (["1", "", "-2"], lambda c: c.map(str)),
    "booleans": (["True", "False"], lambda c: c),
    "booleans as text": (["True", "False"], lambda c: c.map(str)),
    "both a and ' a'": (["a", "b"], lambda c: c.where(c.index % 3 > 0, " " + c)),
}


def predicted(cli, *arguments):
    return pd.read_csv(io.StringIO(cli("predict", *arguments).out))["prediction"].to_numpy()


@pytest.mark.grid
@pytest.mark.parametrize("one_hot", [2, 10])
@pytest.mark.parametrize("way", WAYS)
def test_the_command_predicts_what_the_model_does(cli, way, one_hot):
    rng, (cells, prepare) = np.random.default_rng(0), WAYS[way]
    codes = rng.integers(len(cells), size=(200, 2))
    lines = [f"{i % 7},{cells[a]},{cells[b]}" for i, (a, b) in enumerate(codes)]
    Path("rows.csv").write_text("\n".join(["x,u,v", *lines]))
    Path("one.csv").write_text(f"x,u,v\n{lines[1]}")
    read = pd.read_csv("rows.csv")
    X = read.assign(u=prepare(read["u"]), v=prepare(read["v"]))
    model = catboost.CatBoostRegressor(
        20, cat_features=["u", "v"], one_hot_max_size=one_hot, verbose=0, allow_writing_files=False
    )
    model.fit(X, (codes == 1) @ [3, 1] + codes.sum(axis=1)).save_model("model")
    save(small := prune(model, X, method="early-stopping", size=10), "small.ens")
    X = read if way.startswith("both") else X
    assert predicted(cli, "model", "rows.csv") == pytest.approx(model.predict(X))
    assert predicted(cli, "model", "one.csv") == pytest.approx(model.predict(X[1:2]))
    assert predicted(cli, "small.ens", "rows.csv") == pytest.approx(small.predict(X))


def test_a_classifier_inside_a_search_is_asked_too(cli):
    X = pd.DataFrame({"x": np.arange(90) % 7, "u": [" a", " b", " c"] * 30})
    model = catboost.CatBoostClassifier(9, verbose=0, allow_writing_files=False)
    search = GridSearchCV(model, {}, cv=2).fit(X, y := [0, 1, 2] * 30, cat_features=["u"])
    Path("model").write_bytes(pickle.dumps(search))
    X.to_csv("rows.csv", index=False)
    assert predicted(cli, "model", "rows.csv", "--trust").tolist() == y


def test_a_step_that_takes_only_numbers_is_no_obstacle(cli):
    X = pd.DataFrame({"x": np.arange(90) % 7, "u": [4, 5, 6] * 30})
    last = catboost.CatBoostRegressor(9, cat_features=["u"], verbose=0, allow_writing_files=False)
    whole = FunctionTransformer(pd.DataFrame.astype, kw_args={"dtype": int})
    model = make_pipeline(whole, last).fit(X, X["u"])
    Path("model").write_bytes(pickle.dumps(model))
    X.to_csv("rows.csv", index=False)
    assert predicted(cli, "model", "rows.csv", "--trust") == pytest.approx(model.predict(X))


def test_a_model_without_names_still_counts_its_columns(cli):
    """CatBoost would ignore the last of too many."""
    rows = np.random.default_rng(0).integers(3, size=(200, 3))
    model = catboost.CatBoostRegressor(9, cat_features=[0], verbose=0, allow_writing_files=False)
    model.fit(rows[:, 1:], rows @ [0, 3, 1]).save_model("model")
    pd.DataFrame(rows, columns=["extra", "u", "v"]).to_csv("rows.csv", index=False)
    assert "takes 2 features by position" in cli("predict", "model", "rows.csv", status=2).err
    found = predicted(cli, "model", "rows.csv", "--drop", "extra")
    assert found == pytest.approx(model.predict(rows[:, 1:]))
