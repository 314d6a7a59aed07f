"""Nothing that is written holds a cell that predicting does not need."""

import io
import pickle
import zipfile
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from helpers import ROOT, answer, is_before, same
from imblearn.ensemble import BalancedBaggingClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as with_sampler
from sklearn import ensemble as e
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from ensprune_core import PrunedClassifier, load, prune, save

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(300, 2)), columns=["a", "b"]).assign(
    email=[f"MARKED{i // 2}@example.org" for i in range(300)],
    name=pd.Categorical([f"MARKED{i % 40}" for i in range(300)]),
    account=RNG.integers(10**11, 10**12, 300),
    salary=RNG.uniform(2e4, 9e4, 300),
)
Y = (X["a"] + X["b"] + RNG.normal(size=300) / 2 > 0.8).astype(int)
SECRETS = ["account", "salary"]


def unpacked(content):
    if content.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(content))
        return b"".join(unpacked(archive.read(name)) for name in archive.namelist())
    return (
        pd.read_parquet(io.BytesIO(content)).to_csv().encode()
        if content[:4] == b"PAR1"
        else content
    )


def cells_in(content, numbers=X[SECRETS], mark=b"MARKED"):
    content = unpacked(content)
    found = [
        value
        for _, column in numbers.items()
        for value in column.to_numpy()
        if value.tobytes() in content or str(value).encode() in content
    ]
    return found + [mark] * content.count(mark)


def stored(model, folder):
    save(model, folder / "model.ens")
    save(model.selection_, folder / "selection.json")
    return [pickle.dumps(model), *(path.read_bytes() for path in folder.iterdir())]


def dropping(model):
    return make_pipeline(make_column_transformer((StandardScaler(), ["a", "b"])), model)


def forest():
    return e.RandomForestClassifier(8, max_depth=3, random_state=0)


MODELS = {
    "pipeline": lambda: dropping(forest()),
    "calibrated": lambda: CalibratedClassifierCV(dropping(forest()), cv=2),
    "vote": lambda: e.VotingClassifier(
        [("f", dropping(forest())), ("l", dropping(LogisticRegression()))], voting="soft"
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_no_format_holds_a_cell_of_a_dropped_column(name, tmp_path, cli):
    small = prune(MODELS[name]().fit(X, Y), X, method="early-stopping", size=2)
    contents = [*stored(small, tmp_path), pickle.dumps(small.export())]
    if name == "pipeline":
        contents += [small.to_c(X).encode(), small.to_onnx(X).SerializeToString()]
    assert not any(map(cells_in, contents))
    X.to_csv("rows.csv", index=False)
    printed = pd.read_csv(io.StringIO(cli("predict", "model.ens", "rows.csv").out))
    same(printed["prediction"].to_numpy(), small.predict(X))
    with zipfile.ZipFile(tmp_path / "model.ens") as archive:  # It has rows to check on loading.
        assert b"predictions" in unpacked(archive.read("members.skops"))


def test_the_commands_write_no_such_cell(cli):
    Path("full.pkl").write_bytes(pickle.dumps(dropping(forest()).fit(X[:150], Y[:150])))
    X.assign(target=Y)[150:].to_csv("data.csv", index=False)
    given = ("data.csv", "--model", "full.pkl", "--trust", "--size", 2, "--method", "top-k")
    for out in ("m.ens", "m.json", "m.h", "m.onnx", "m.pkl"):
        printed = cli("prune", *given, "--out", out, "--json", "--report", "report.html").out
        assert not cells_in(Path(out).read_bytes()) + cells_in(printed.encode())
    assert not cells_in(Path("report.html").read_bytes())


def test_a_model_that_reads_every_column_holds_no_row(tmp_path):
    rows = X[["a", "b"]]
    trained = PrunedClassifier(forest(), "early-stopping", 2).fit(rows, Y)
    assert not any(cells_in(content, rows) for content in stored(trained, tmp_path))


@pytest.mark.parametrize(
    "model",
    [
        with_sampler(SMOTE(random_state=0), forest()),
        BalancedBaggingClassifier(n_estimators=3, sampler=SMOTE(), random_state=0),
    ],
)
def test_a_sampler_forgets_its_rows(model, tmp_path):
    rows = X[["a", "b"]]
    assert cells_in(pickle.dumps(model.fit(rows, Y)), rows)
    small = prune(model, rows, selection=[0, 1])
    contents = [*stored(small, tmp_path), pickle.dumps(small.export())]
    assert not any(cells_in(content, rows) for content in contents)
    assert cells_in(pickle.dumps(model), rows)  # The caller's model is as it was.


def one_hot(*others):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(make_column_transformer((encoder, ["name"]), *others), forest())


@pytest.mark.parametrize(
    "model",
    [
        one_hot(("passthrough", ["a", "b"])),
        one_hot((PCA(), ["a", "b"])),
        lightgbm.LGBMClassifier(n_estimators=3, min_data_per_group=5, cat_smooth=1, verbose=-1),
        xgboost.XGBClassifier(n_estimators=3, max_depth=2, enable_categorical=True),
    ],
    ids=["folded", "converted", "lightgbm", "xgboost"],
)
def test_an_export_names_only_the_categories_that_it_tests(model):
    rows = X[["a", "b", "name"]]
    y = Y | (rows["name"] == "MARKED7")
    small = prune(model.fit(rows, y), rows, selection=[0, 1])
    trees = list(small.trees_)
    if hasattr(model, "steps"):
        n_tested = len({j for tree in trees for j in tree.feature[~tree.is_leaf] if j < 40})
    else:  # Those that some split sends the other way than a missing value.
        sides = (
            np.isin(range(40), codes) != tree.missing_left[node]
            for tree in trees
            for node, codes in tree.categories.items()
        )
        n_tested = np.count_nonzero(sum(sides))
    assert small.to_onnx(rows).SerializeToString().count(b"MARKED") == n_tested
    if not isinstance(model[0].transformers[1][1] if hasattr(model, "steps") else 0, PCA):
        assert small.to_c(rows).count("MARKED") == n_tested


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", ["pipeline.ens", "pipeline.pkl"])
def test_a_file_of_release_0_2_loses_its_cells_when_it_is_saved_again(name, tmp_path):
    if name.endswith(".pkl") and is_before(pd, "3"):
        pytest.skip("text that pandas 3 pickled cannot be unpickled in this older one")
    folder = ROOT / "tests" / "stored" / "0.2.0"
    rows = pd.read_csv(folder / "data.csv")
    secrets = {"numbers": rows[["account"]], "mark": b"@example.org"}
    assert cells_in((folder / name).read_bytes(), **secrets)
    model = load(folder / name, trust=True)
    assert not any(cells_in(content, **secrets) for content in stored(model, tmp_path))
    same(answer(load(tmp_path / "model.ens"), rows), answer(model, rows))


def codes_of(rows):
    return rows[["a"]].assign(code=rows["name"].cat.codes)


def test_categories_stay_where_the_model_goes_by_their_order(cli):
    model = make_pipeline(FunctionTransformer(codes_of), forest()).fit(X, X["name"].cat.codes > 25)
    save(small := prune(model, X, selection=range(8)), "model.ens")
    X[:7].to_csv("rows.csv", index=False)  # On their own, these would get other codes.
    printed = pd.read_csv(io.StringIO(cli("predict", "model.ens", "rows.csv", "--trust").out))
    assert printed["prediction"].tolist() == small.predict(X[:7]).tolist() != [False] * 7
