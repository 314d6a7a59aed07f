"""With a model, a file gives the predictions that the model gives for the frame."""

import datetime
import decimal
import io
import json
import pickle
import subprocess
import sys
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pyarrow
import pytest
import xgboost
from helpers import is_before, write_table
from scipy.sparse import csr_matrix
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.datasets import dump_svmlight_file
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from ensprune_core import EnspruneError, PoolOutputs, load, prune, save, select

pytestmark = [
    pytest.mark.filterwarnings("ignore::ensprune_core.EnspruneWarning"),
    pytest.mark.usefixtures("few_synthetic_rows"),
]
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "european.csv": lambda frame, path: frame.to_csv(
        path, index=False, sep=";", decimal=",", encoding="cp1252", date_format="%d.%m.%Y"
    ),
    "tsv.gz": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "parquet": lambda frame, path: frame.assign(
        price=frame["price"].map(lambda v: decimal.Decimal(f"{v:.2f}"))
    ).to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


def random_frame(seed, rows=240):
    """Every kind of column, in a random order, and a target that depends on each."""
    rng = np.random.default_rng(seed)

    def gappy(values):
        return pd.Series(values).mask(rng.random(rows) < 0.1)

    columns = {
        "shop": pd.Categorical(gappy(rng.choice([40, 10, 30, 20], rows)).astype("Int64")),
        "code": pd.Categorical(rng.choice(["007", "7", "NA", "1.10", "1.1"], rows)),
        "home town": pd.Categorical(gappy(rng.choice(["Köln", "Oslo", "Zug", "New York"], rows))),
        "grade": pd.Categorical(rng.choice([*"abc"], rows), [*"cab"], ordered=True),
        "member": rng.random(rows) < 0.5,
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=rows), "D"),
        "price": rng.normal(size=rows).round(2),
        "weight": gappy(rng.normal(size=rows).round(3)),
        "empty": np.full(rows, np.nan),
    }
    X = pd.DataFrame(columns)[rng.permutation(list(columns))]
    X["shop"] = X["shop"].cat.rename_categories(X["shop"].cat.categories.astype("int64"))
    codes = (X[name].cat.codes for name in X.select_dtypes("category"))
    y = sum(rng.normal(size=6)[own] for own in codes) + X["member"] + X["price"]
    return X, (y + X["day"].dt.month / 4 + X["weight"].fillna(2)).to_numpy()


def month(days):
    return days.apply(lambda day: day.dt.month)


def fitted(library, X, y):
    """The model, its columns, and its own file."""
    if library != "pipeline":
        X = X.drop(columns="day")
    categorical = list(X.select_dtypes("category"))
    if library == "lightgbm":
        model = lightgbm.LGBMRegressor(
            n_estimators=8, min_child_samples=3, min_data_per_group=3, verbose=-1
        )
        model.fit(X, y).booster_.save_model("model")
    elif library == "xgboost":
        model = xgboost.XGBRegressor(n_estimators=8, enable_categorical=True).fit(X, y)
        Path("model").write_bytes(model.get_booster().save_raw("json"))
    elif library == "catboost":
        X = X.assign(shop=X["shop"].astype(float).fillna(0).astype(int))
        X["home town"] = X["home town"].astype(object).fillna("")
        model = catboost.CatBoostRegressor(
            12, cat_features=[*categorical, "member"], verbose=0, allow_writing_files=False
        )
        model.fit(X, y).save_model("model")
    else:
        model = ensemble.HistGradientBoostingRegressor(max_iter=8, min_samples_leaf=3)
        if library == "pipeline":
            encoder = OneHotEncoder(handle_unknown="ignore")
            steps = make_column_transformer(
                (encoder, ["shop", "code", "member", "grade"]),
                (make_pipeline(SimpleImputer(strategy="most_frequent"), encoder), ["home town"]),
                (FunctionTransformer(month), ["day"]),
                remainder=SimpleImputer(keep_empty_features=True),
            )
            model = make_pipeline(steps, ensemble.RandomForestRegressor(8, random_state=0))
        else:
            X = X.assign(empty=np.r_[0.0, X["empty"][1:]])
        Path("model").write_bytes(pickle.dumps(model.fit(X, y)))
    return model, X


def predicted(cli, *arguments):
    return pd.read_csv(io.StringIO(cli("predict", *arguments).out))["prediction"].to_numpy()


def test_names_that_are_numbers_make_a_header_where_they_are_known(cli):
    values = np.random.default_rng(0).normal(size=(60, 3))
    X, y = pd.DataFrame(values, columns=["2019", "2020", "2021"]), values[:, 1] + values[:, 2]
    X.iloc[:, ::-1].to_csv("rows.csv", index=False)
    forest = ensemble.RandomForestRegressor(4, random_state=0).fit(X, y)
    save(prune(forest, X, selection=range(4)), "small.ens")
    assert predicted(cli, "small.ens", "rows.csv") == pytest.approx(forest.predict(X))
    outputs = PoolOutputs.from_values(values.T, y / 2, names=list(X))
    save(select(outputs, "reduce-error", 2), "kept.json")
    assert predicted(cli, "kept.json", "rows.csv") == pytest.approx(y / 2)
    new = PoolOutputs.from_values(values.T, names=list(X))
    assert load("kept.json").predict(new) == pytest.approx(y / 2)


def test_a_file_is_rounded_like_the_32_bit_rows_that_the_model_got(cli):
    X = np.random.default_rng(0).normal(size=(300, 3)).round(1).astype("f4")
    model = make_pipeline(StandardScaler(), xgboost.XGBRegressor(n_estimators=8))
    expected = model.fit(X, X.sum(axis=1)).predict(X)
    assert not np.allclose(model.predict(X.astype(float)), expected)
    save(prune(model, X, selection=range(8)), "small.ens")
    Path("model").write_bytes(pickle.dumps(model))
    (frame := pd.DataFrame(X).add_prefix("x")).to_csv("rows.csv", index=False)
    frame.to_parquet("rows.parquet")
    assert predicted(cli, "small.ens", "rows.csv") == pytest.approx(expected, abs=1e-5)
    assert predicted(cli, "model", "rows.parquet", "--trust") == pytest.approx(expected, abs=1e-5)


def test_a_model_that_could_not_be_loaded_again_is_not_saved(tmp_path, monkeypatch):
    X = np.random.default_rng(0).normal(size=(50, 3))
    model = ensemble.RandomForestRegressor(2)
    monkeypatch.setattr("skops.io.loads", None)  # It fails so on the pandas.NA of pandas 3.
    with pytest.raises(EnspruneError, match="Pickle it instead"):
        save(prune(model.fit(X, X[:, 0]), X, selection=[0]), tmp_path / "small.ens")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "first",
    [
        "passthrough",
        FunctionTransformer(),
        SimpleImputer(missing_values=pd.NA, strategy="most_frequent"),
    ],
    ids=["passthrough", "identity", "imputer"],
)
def test_an_encoder_behind_another_step_gets_its_codes_as_text(cli, first):
    X, y = random_frame(0)
    X = X[["code"]].astype(object).replace({"code": {"NA": "07"}})
    forest = ensemble.RandomForestRegressor(8, random_state=0)
    model = make_pipeline(make_pipeline(first, OneHotEncoder()), forest).fit(X, y)
    Path("model").write_bytes(pickle.dumps(model))
    X.to_csv("rows.csv", index=False)
    assert predicted(cli, "model", "rows.csv", "--trust") == pytest.approx(model.predict(X))


@pytest.mark.parametrize(
    ("seed", "library"),
    list(enumerate(["lightgbm", "xgboost", "catboost", "histogram", "pipeline"])),
)
def test_the_command_predicts_what_the_model_does(cli, library, seed):
    if library == "xgboost" and is_before(xgboost, "3.1"):
        pytest.skip("this XGBoost does not record a model's categories")
    X, y = random_frame(seed)
    model, X = fitted(library, X, y)
    small = prune(model, X, method="early-stopping", size=5)
    save(small, "small.ens")
    for suffix, write in WRITERS.items():
        write(X.iloc[:, ::-1].assign(target=y), f"rows.{suffix}")
        assert predicted(cli, "model", f"rows.{suffix}", "--trust") == pytest.approx(
            model.predict(X), abs=1e-5
        ), suffix
        # Two rows show few of the categories, and may leave a column empty.
        write(X[X.notna().sum(axis=1) < X.shape[1]].head(2), f"few.{suffix}")
        few = X[X.notna().sum(axis=1) < X.shape[1]].head(2)
        assert predicted(cli, "small.ens", f"few.{suffix}", "--trust") == pytest.approx(
            small.predict(few), abs=1e-5
        ), suffix
    X, y = X[: len(X) // 2], y[: len(X) // 2]
    X = X.assign(**{name: X[name].to_numpy()[::-1] for name in X.select_dtypes("float")})
    WRITERS["parquet"](X.assign(target=y), "new.parquet")
    arguments = (
        "prune",
        "rows.csv",
        "--test",
        "new.parquet",
        "--model",
        "model",
        "--trust",
        "--json",
    )
    result = json.loads(cli(*arguments, "--method", "early-stopping").out)
    assert result["test"]["full"] == pytest.approx(model.score(X, y), abs=1e-5)


@pytest.mark.parametrize("from_zero", [True, False])
@pytest.mark.parametrize("library", ["xgboost", "forest", "histogram"])
def test_libsvm_rows_reach_the_model_as_its_library_reads_them(cli, library, from_zero):
    X = csr_matrix((np.random.default_rng(0).random((200, 4)) < 0.5) * 1.0)
    y, rows = X @ [1, 2, 4, 8], X.toarray() if library == "histogram" else X
    model = {
        "xgboost": xgboost.XGBRegressor(n_estimators=8),
        "forest": ensemble.RandomForestRegressor(4),
        "histogram": ensemble.HistGradientBoostingRegressor(max_iter=8),
    }[library].fit(rows, y)
    Path("model").write_bytes(pickle.dumps(model))
    dump_svmlight_file(X, y, "rows.svm", zero_based=from_zero)
    assert predicted(cli, "model", "rows.svm", "--trust") == pytest.approx(
        model.predict(rows), abs=1e-5
    )
    X = csr_matrix((np.random.default_rng(1).random((90, 4)) < 0.5) * 1.0)
    y, rows = X @ [2, 2, 4, 7], X.toarray() if library == "histogram" else X
    dump_svmlight_file(X, y, "new.svm", zero_based=from_zero)
    result = cli(
        "prune",
        "rows.svm",
        "--test",
        "new.svm",
        "--model",
        "model",
        "--trust",
        "--size",
        2,
        "--json",
    )
    assert json.loads(result.out)["test"]["full"] == pytest.approx(model.score(rows, y), abs=1e-5)
    Path("wide.svm").write_text("1 9:1\n")
    assert "only 4 features" in cli("predict", "model", "wide.svm", "--trust", status=2).err


def test_no_row_or_column_is_dropped(cli):
    X = np.random.default_rng(0).normal(size=(200, 3)).round(2)
    pd.DataFrame(np.c_[X, X @ [1, 2, 4]]).to_csv("data.csv", index=False, header=False)
    cli(
        "prune",
        "data.csv",
        "--pool",
        "random-forest(size=4)",
        "--method",
        "top-k",
        "--size",
        2,
        "--out",
        "m",
    )
    rows = pd.DataFrame([[0.89, np.nan, 1.08], [np.nan] * 3, [1, 2, np.nan]], columns=[*"012"])
    expected = load("m").predict(rows)
    for content, count in (("0.89,,1.08,1\n", 1), ("0.89,,1.08\n,,\n1,2,\n", 3)):
        Path("rows.csv").write_text(content)
        assert predicted(cli, "m", "rows.csv") == pytest.approx(expected[:count])


@pytest.mark.parametrize(
    "labels", [("1.1", "1.10", "1.2"), ("007", "010", "7"), ("=1", "+1", "a,b")]
)
def test_labels_and_ids_come_back_as_written(cli, labels, monkeypatch):
    monkeypatch.setattr("ensprune_core.io.delimited.CHUNK_CELLS", 50)
    frame = pd.DataFrame(
        {"key": [f"{i:03}" for i in range(60)], "x": [0, 1, 2] * 20, "target": labels * 20}
    )
    frame.to_csv("data.csv", index=False)
    cli(
        "prune",
        "data.csv",
        "--drop",
        "key",
        "--pool",
        "bagging(size=3)",
        "--method",
        "top-k",
        "--out",
        "m",
    )
    expected = frame[["key", "target"]].to_numpy().tolist()
    for name in ("p.parquet", "p.json", "p.csv"):
        cli("predict", "m", "data.csv", "--id", "key", "--probabilities", "--out", name)
    assert pd.read_parquet("p.parquet")[["key", "prediction"]].to_numpy().tolist() == expected
    for text in (
        Path("p.json").read_text(),
        cli("predict", "m", "data.csv", "--id", "key", "--json").out,
    ):
        assert [[row["key"], row["prediction"]] for row in json.loads(text)] == expected
    written = pd.read_csv("p.csv", dtype=str)["prediction"].tolist()
    assert written == frame["target"].replace("=1", "'=1").tolist()


def test_dates_are_times_in_training_and_in_every_format(cli):
    days = pd.Series(pd.date_range("2023-01-01", periods=300)).mask(np.arange(300) % 50 == 7)
    frame = pd.DataFrame({"day": days, "target": np.where(days > "2023-07-01", "late", "early")})
    frame[::2].to_parquet("data.parquet")
    arguments = (
        "prune",
        "data.parquet",
        "--pool",
        "bagging(size=3)",
        "--method",
        "top-k",
        "--json",
    )
    frame = frame[1::2]
    frame.to_csv("other.csv", index=False, date_format="%b %d, %Y")
    result = json.loads(cli(*arguments, "--test", "other.csv", "--out", "m").out)
    assert result["test"]["full"] > 0.97
    expected = load("m").predict(frame[["day"]].astype("datetime64[ns]"))
    assert predicted(cli, "m", "other.csv").tolist() == expected.tolist()


def test_mostly_unknown_categories_draw_a_warning(cli):
    frame = write_table("data.csv")
    cli("prune", "data.csv", "--pool", "bagging(size=3)", "--method", "top-k", "--out", "m")
    assert "Warning" not in cli("predict", "m", "data.csv").err
    frame.assign(town=frame["town"] + "ern").to_csv("other.csv", index=False)
    assert "such as 'northern'. It knows ['north']" in cli("predict", "m", "other.csv").err


def test_a_late_error_leaves_no_partial_result(cli, monkeypatch):
    monkeypatch.setattr("ensprune_core.io.delimited.CHUNK_CELLS", 400)
    frame = write_table("data.csv")
    cli("prune", "data.csv", "--pool", "bagging(size=3)", "--method", "top-k", "--out", "m")
    frame.assign(u=[*frame["u"][:-1], "oops"]).to_csv("other.csv", index=False)
    printed = cli("predict", "m", "other.csv", status=2)
    assert "line 241 has 'oops'" in printed.err and not printed.out
    cli("predict", "m", "other.csv", "--out", "p.csv", status=2)
    assert not Path("p.csv").exists()
    header, *rows = frame.to_csv(index=False).splitlines(keepends=True)
    for last in ("1,2\n", '1,"2\n'):
        Path("other.csv").write_text(header + "".join(rows) * 10 + last)
        assert "Line 2402 has 2 cells" in cli("predict", "m", "other.csv", status=2).err


@pytest.mark.skipif(sys.platform == "win32", reason="it calls the C library")
@pytest.mark.long
def test_only_json_reaches_standard_output(tmp_path):
    write_table(tmp_path / "data.csv")
    program = (
        "import ctypes, sklearn.impute as i; from ensprune_core.cli import main\n"
        "own = i.SimpleImputer.transform\n"
        "def noisy(*a): print('python'); ctypes.CDLL(None).puts(b'c'); return own(*a)\n"
        "i.SimpleImputer.transform = noisy; main()"
    )
    for arguments in (
        "prune data.csv --pool bagging(size=3) --method top-k --out m",
        "predict m data.csv",
    ):
        command = [sys.executable, "-c", program, *arguments.split(), "--json"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert json.loads(done.stdout) and "python" in done.stderr


@pytest.mark.parametrize("kind", ["list", "vote", "stack"])
def test_members_that_agree_tell_how_to_read_their_columns(kind, cli):
    X, y = random_frame(0)
    X = X.drop(columns="day")
    settings = {"n_estimators": 5, "min_child_samples": 3, "min_data_per_group": 3, "verbose": -1}
    members = [(str(n), lightgbm.LGBMRegressor(num_leaves=n, **settings)) for n in (3, 6)]
    blend = ensemble.StackingRegressor if kind == "stack" else ensemble.VotingRegressor
    model = blend(members).fit(X, y)
    Path("model").write_bytes(pickle.dumps(model.estimators_ if kind == "list" else model))
    X.to_csv("rows.csv", index=False)
    np.testing.assert_allclose(predicted(cli, "model", "rows.csv", "--trust"), model.predict(X))


def test_a_member_that_rejects_the_rows_is_bad_input():
    X, y = random_frame(0)
    X = X[["shop", "price"]]
    members = [lightgbm.LGBMRegressor(n_estimators=2, verbose=-1).fit(X, y)] * 2
    with pytest.raises(EnspruneError, match="rejected the data"):
        prune(members, X.astype(float), y, size=1)


@pytest.mark.parametrize("dtype", [object, pd.ArrowDtype(pyarrow.list_(pyarrow.string()))])
def test_a_column_of_lists_is_refused_only_where_it_would_be_a_feature(cli, dtype):
    frame = pd.DataFrame({"x": np.arange(60) % 3 / 2, "target": [0, 1, 2] * 20})
    tags = pd.Series([["a"], ["b", "c"]] * 30, dtype=dtype)
    frame.assign(tags=tags, more=[{"n": 1}] * 60).to_parquet("data.parquet")
    assert "'tags' holds lists or records" in cli("prune", "data.parquet", status=2).err
    options = ["--pool", "bagging(size=3)", "--method", "top-k", "--out", "m"]
    cli("prune", "data.parquet", "--drop", "tags", "--drop", "more", *options)
    assert predicted(cli, "m", "data.parquet").tolist() == frame["target"].tolist()


@pytest.mark.parametrize("kind", [datetime.time, lambda hours: datetime.timedelta(hours=hours)])
@pytest.mark.parametrize("name", ["data.parquet", "data.xlsx"])
def test_a_model_of_durations_or_times_of_day_opens_without_trust(cli, kind, name):
    frame = pd.DataFrame({"when": [kind(1), kind(5), kind(9)] * 20, "target": [0, 1, 2] * 20})
    frame.to_parquet(name) if name.endswith("parquet") else frame.to_excel(name, index=False)
    cli("prune", name, "--pool", "bagging(size=3)", "--method", "top-k", "--out", "m")
    assert predicted(cli, "m", name).tolist() == frame["target"].tolist()


def test_a_model_that_takes_durations_gets_them(cli):
    X = pd.DataFrame({"wait": pd.to_timedelta([1.5, 60, 3600] * 20, "s")})
    seconds = FunctionTransformer(_in_seconds)
    model = make_pipeline(seconds, ensemble.RandomForestClassifier(4, random_state=0))
    save(prune(model.fit(X, [0, 1, 2] * 20), X, method="early-stopping", size=2), "m")
    X.to_parquet("rows.parquet")
    assert predicted(cli, "m", "rows.parquet", "--trust").tolist() == [0, 1, 2] * 20


def _in_seconds(X):
    return X["wait"].dt.total_seconds().to_frame()


@pytest.mark.parametrize("cells", [("None", "Brick", "Stone"), ("1E5", "2E3", "3E1")])
def test_categories_are_those_that_pandas_read_for_the_model(cli, cells):
    Path("rows.csv").write_text("kind,x\n" + "".join(f"{cell},1\n" for cell in cells * 20))
    X, y = pd.read_csv("rows.csv", na_values=["None"]), [0.0, 1.0, 2.0] * 20
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]))
    model = make_pipeline(encoder, ensemble.RandomForestRegressor(3, random_state=0)).fit(X, y)
    Path("model.pkl").write_bytes(pickle.dumps(model))
    assert predicted(cli, "model.pkl", "rows.csv", "--trust") == pytest.approx(y)


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize(
    "kinds", ["catboost", "catboost lightgbm", "lightgbm forest", "forest array", "search"]
)
def test_a_list_of_models_takes_a_files_columns_by_name(cli, kinds):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3))).add_prefix("x ")
    quiet = {"verbose": 0, "allow_writing_files": False}
    models = {
        "catboost": catboost.CatBoostRegressor(4, **quiet).fit(X, X["x 0"]),
        "lightgbm": lightgbm.LGBMRegressor(n_estimators=4, verbose=-1).fit(X, X["x 0"]),
        "forest": ensemble.RandomForestRegressor(2, random_state=0).fit(X, X["x 0"]),
        "array": ensemble.RandomForestRegressor(2, random_state=0).fit(X.to_numpy(), X["x 0"]),
    }
    models["search"] = GridSearchCV(catboost.CatBoostRegressor(4, **quiet), {}).fit(X, X["x 0"])
    members = [models[kind] for kind in kinds.split()]
    Path("model.pkl").write_bytes(pickle.dumps(members))
    X.iloc[:, ::-1].to_csv("rows.csv", index=False)
    expected = np.mean([member.predict(X) for member in members], axis=0)
    assert predicted(cli, "model.pkl", "rows.csv", "--trust") == pytest.approx(expected)


@pytest.mark.parametrize("others", ["cba", "c"])
def test_members_with_other_columns_never_get_a_file_by_position(cli, others):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=list("abc"))
    members = [
        catboost.CatBoostRegressor(4, verbose=0, allow_writing_files=False).fit(X[own], X["c"])
        for own in (list("abc"), list(others))
    ]
    Path("model.pkl").write_bytes(pickle.dumps(members))
    X.to_csv("rows.csv", index=False)
    assert (
        "on different columns" in cli("predict", "model.pkl", "rows.csv", "--trust", status=2).err
    )
    save(prune(members, X, selection=[0, 1]), "small.ens")
    expected = np.mean([member.predict(X[member.feature_names_]) for member in members], axis=0)
    assert predicted(cli, "small.ens", "rows.csv") == pytest.approx(expected)


DAYS = pd.Series(pd.date_range("2024-01-01", periods=4, unit="ns").repeat(30))
TIMES = {
    "nanoseconds": DAYS,
    "dates": DAYS.dt.date,
    "zoned": DAYS.dt.tz_localize("Europe/Paris"),
    "durations": DAYS - DAYS[0],
}


@pytest.mark.parametrize("kind", TIMES)
@pytest.mark.parametrize("encoded", [True, False])
def test_times_that_are_categories_are_known_again(cli, kind, encoded):
    X, y = pd.DataFrame({"day": TIMES[kind]}), np.repeat([0, 1, 1, 0], 30)
    model = ensemble.HistGradientBoostingClassifier(max_iter=20)
    if encoded:
        model = make_pipeline(OneHotEncoder(handle_unknown="ignore", sparse_output=False), model)
    model.fit(X := X if encoded else X.astype("category"), y)
    X.to_csv("rows.csv", index=False)
    for own in (model, prune(model, X, method="regrow", max_nodes=15, random_state=0)):
        Path("model.pkl").write_bytes(pickle.dumps(own))
        assert predicted(cli, "model.pkl", "rows.csv", "--trust").tolist() == y.tolist()


@pytest.mark.parametrize(
    ("index", "flags", "role"),
    [
        (range(60), (), "an id"),
        (np.arange(60) ** 2, ("--id", 0), "an id"),
        (np.arange(60) % 2, ("--drop", 0), "to be dropped"),
    ],
)
def test_an_added_column_does_not_shift_a_file_without_a_header(index, flags, role, cli):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), index=index)
    small = ("--pool", "bagging(size=3)", "--method", "top-k", "--out", "m.ens")
    rows.assign(y=rows[0] > 0).to_csv("data.csv", header=False, index=False)
    cli("prune", "data.csv", *small)
    rows.to_csv("new.csv", header=False)
    printed = cli("predict", "m.ens", "new.csv", *flags, status=2)
    assert f"its column 0 would be the model's feature 0, and is {role}" in printed.err
    rows.assign(y=rows[0] > 0).to_csv("data.csv", header=False)
    cli("prune", "data.csv", *small, *flags)
    found = pd.read_csv(io.StringIO(cli("predict", "m.ens", "new.csv", *flags).out))
    assert (found["prediction"].to_numpy() == (rows[0] > 0)).mean() > 0.9


def test_a_count_stays_a_feature_in_the_test_file_too(cli):
    rows = pd.DataFrame({"step": range(120), "noise": np.arange(120) % 7 / 7})
    rows["late"] = rows["step"] > 80
    rows[::2].to_csv("data.csv", header=False, index=False)
    rows[60:].assign(noise=0.5).to_csv("test.csv", header=False, index=False)
    flags = ("--pool", "bagging(size=3)", "--method", "top-k", "--id", "none", "--json")
    assert (
        json.loads(cli("prune", "data.csv", "--test", "test.csv", *flags).out)["test"]["full"] > 0.9
    )


def test_a_feature_is_copied_as_the_id_beside_many_blank_columns(cli):
    rows = pd.DataFrame({"size": np.arange(60) % 9, "target": np.arange(60) % 9 > 4})
    rows.to_csv("data.csv", index=False)
    cli("prune", "data.csv", "--pool", "bagging(size=3)", "--method", "top-k", "--out", "m.ens")
    Path("new.csv").write_text(rows.to_csv(index=False, lineterminator=",,,\n"))
    found = pd.read_csv(io.StringIO(cli("predict", "m.ens", "new.csv", "--id", "size").out))
    assert found["size"].equals(rows["size"]) and found["prediction"].equals(rows["target"])


@pytest.mark.parametrize("sep", [",", " ", "\t"])
def test_a_header_that_numpy_wrote_names_the_columns(cli, sep):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["age", "bmi", "pulse"])
    forest = ensemble.RandomForestClassifier(4, random_state=0).fit(X, 1 * (X["age"] > 0))
    save(prune(forest, X, selection=range(4)), "model.ens")
    np.savetxt(
        "rows.txt", X[order := ["pulse", "age", "bmi"]], delimiter=sep, header=sep.join(order)
    )
    found = pd.read_csv(io.StringIO(cli("predict", "model.ens", "rows.txt").out))
    assert np.array_equal(found["prediction"], forest.predict(X))


def test_a_file_without_the_id_and_with_the_target_is_not_read_shifted(cli):
    X = np.random.default_rng(0).normal(size=(90, 3))
    rows = pd.DataFrame(X).assign(target=1 * (X[:, 0] > 0))
    rows.to_csv("train.csv", header=False)
    cli("prune", "train.csv", "--method", "top-k", "--size", 3, "--out", "model.ens")
    rows.drop(columns="target").to_csv("with_id.csv", header=False)
    found = pd.read_csv(io.StringIO(cli("predict", "model.ens", "with_id.csv").out))
    assert (found["prediction"] == rows["target"]).mean() > 0.9
    rows.to_csv("with_target.csv", header=False, index=False)
    assert "looks like the target" in cli("predict", "model.ens", "with_target.csv", status=2).err
