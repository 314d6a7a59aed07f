"""Exports agree with the model on rows as the user has them, and on new rows like those."""

import re
import shutil
import subprocess

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import xgboost
from compiled import STRICT, needs_gcc, predicted
from helpers import DRAWS
from sklearn import ensemble as e
from sklearn import preprocessing as p
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from ensprune_core import EnspruneError, prune

pytestmark = needs_gcc
MODELS = {
    "forest": lambda: e.RandomForestRegressor(6, min_samples_leaf=3, random_state=0),
    "boosting": lambda: e.GradientBoostingRegressor(n_estimators=8, max_depth=5),
    "histogram": lambda: e.HistGradientBoostingRegressor(max_iter=8),
    "xgboost": lambda: xgboost.XGBRegressor(n_estimators=8),
    "lightgbm": lambda: lightgbm.LGBMRegressor(n_estimators=8, verbose=-1),
}
STEPS = [
    lambda: [],
    lambda: [p.StandardScaler()],
    lambda: [p.MinMaxScaler(clip=True)],
    lambda: [p.MaxAbsScaler()],
    lambda: [SimpleImputer(), p.RobustScaler()],
    lambda: [p.StandardScaler(), SimpleImputer(strategy="median"), p.MinMaxScaler()],
]
#: From standard normal numbers to a column.
COLUMNS = [
    lambda z: (5 + z).round(1),
    lambda z: z.round(2),
    lambda z: (1000 + 30 * z).round(2),
    lambda z: (8 * z).round() * 0.1,
    lambda z: (9 * z).round() / 7,
    lambda z: (4 * z).round(),
    lambda z: z.round(1).astype("f4").astype("f8"),
]


def in_onnx(graph, rows):
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    types = {"tensor(float)": "f4", "tensor(double)": "f8", "tensor(string)": object}
    inputs = session.get_inputs()
    parts = [rows] if len(inputs) == 1 else [rows[[spec.name]] for spec in inputs]
    feed = {s.name: np.asarray(part, types[s.type]) for s, part in zip(inputs, parts, strict=True)}
    return session.run(None, feed)[-1].ravel()


def assert_exports_agree(small, given, rows, folder):
    """Returns the type of the input in C."""
    header, expected = small.to_c(given), small.export().predict(rows)
    for found in (predicted(folder, header, rows)[1], in_onnx(small.to_onnx(given), rows)):
        np.testing.assert_allclose(found, expected, atol=1e-4)
    return re.search(r"model_predict\(const (\w+)", header)[1]


@pytest.mark.parametrize("seed", DRAWS)
def test_32_bits_take_the_models_branch_on_given_and_new_rows(seed, tmp_path):
    rng = np.random.default_rng(seed)
    name, steps = list(MODELS)[seed % 5], STEPS[rng.integers(len(STEPS))]()
    z = rng.normal(size=(3000, 4))
    X = np.column_stack([COLUMNS[rng.integers(len(COLUMNS))](column) for column in z.T])
    y = z[:, 0] * z[:, 1] + np.sin(2 * z[:, 2]) + z[:, 3]
    if any(isinstance(step, SimpleImputer) for step in steps):
        X[rng.random(X.shape) < 0.1] = np.nan
    X = X.astype(rng.choice(["f8", "f8", "f4"]))
    if rng.random() < 0.4:
        X = pd.DataFrame(X, columns=list("abcd")).astype({"d": rng.choice(["f4", "f8"])})
    model = make_pipeline(*steps, MODELS[name]()) if steps else MODELS[name]()
    method = str(rng.choice(["early-stopping", "regrow(rows=3000)"]))
    print(model, method)
    small = prune(model.fit(X[:1500], y[:1500]), X[:1500], method=method, size=4, random_state=0)
    assert assert_exports_agree(small, X[:1500], X, tmp_path) == "float"


@pytest.mark.parametrize("name", MODELS)
def test_a_few_rows_show_the_precision(name, tmp_path):
    z = np.random.default_rng(0).normal(size=(2000, 3))
    X = (5 + z).round(1)
    model = make_pipeline(p.StandardScaler(), MODELS[name]()).fit(X, z.prod(axis=1) + z[:, 0])
    assert assert_exports_agree(prune(model, X, selection=range(5)), X[:4], X, tmp_path) == "float"


@pytest.mark.grid
@pytest.mark.parametrize("n_given", [20, 1500])
@pytest.mark.parametrize(
    "column",
    [lambda u: 20_240_000 + (u * 300).round(), lambda u: 47.3 + u / 100, lambda u: 1.7e9 + u * 1e5],
    ids=["dates", "latitudes", "seconds"],
)
@pytest.mark.parametrize("name", ["histogram", "lightgbm", "forest"])
def test_values_that_32_bits_cannot_tell_apart_get_64(name, column, n_given, tmp_path):
    u = np.random.default_rng(0).random((3000, 2))
    X, y = np.column_stack([column(u[:, 0]), u[:, 1]]), np.sin(40 * u[:, 0]) + u[:, 1]
    model = make_pipeline(p.StandardScaler(), MODELS[name]()).fit(X[:1500], y[:1500])
    small = prune(model, X, selection=range(5))
    assert assert_exports_agree(small, X[:n_given], X, tmp_path) == "double"
    if name == "forest":  # On its own it rounds to 32 bits, so the export may do so too.
        small = prune(MODELS[name]().fit(X, y), X, selection=range(5))
        assert assert_exports_agree(small, X[:n_given], X, tmp_path) == "float"


@pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid value")
def test_numbers_beyond_32_bits_get_64_as_features_and_a_refusal_as_targets(tmp_path):
    X = np.random.default_rng(0).normal(size=(600, 2))
    small = prune(MODELS["lightgbm"]().fit(X * 1e42, X[:, 0]), X * 1e42, selection=range(5))
    assert assert_exports_agree(small, X * 1e42, X * 1e42, tmp_path) == "double"
    small = prune(MODELS["forest"]().fit(X, X[:, 0] * 1e42), X, selection=range(5))
    for export in (small.to_c, small.to_onnx):
        with pytest.raises(EnspruneError, match="y in a larger unit"):
            export(X)


@pytest.mark.parametrize("gap", [np.nan, -999])
@pytest.mark.parametrize("name", MODELS)
def test_marks_of_missing_values_and_a_choice_of_features_are_folded(name, gap, tmp_path):
    rng = np.random.default_rng(0)
    z, is_gap = rng.normal(size=(1200, 4)).round(2), rng.random((1200, 4)) < [0, 0.2, 0.2, 0]
    X, y = np.where(is_gap, gap, z), z[:, 1] + z[:, 3] + 3 * is_gap[:, 1] - 2 * is_gap[:, 2]
    imputer = SimpleImputer(missing_values=gap, strategy="median", add_indicator=True)
    model = make_pipeline(
        imputer, p.StandardScaler(), SelectKBest(f_regression, k=4), MODELS[name]()
    ).fit(X[:600], y[:600])
    assert model[2].get_support(indices=True).tolist() == [1, 3, 4, 5]
    small, module = prune(model, X[:600], selection=range(5)), {}
    assert assert_exports_agree(small, X[:600], X, tmp_path) == "float"
    exec(small.to_python(X[:600]), module)
    for found in (module["predict"](X[-40:]), [small.predict(row[None])[0] for row in X[-40:]]):
        np.testing.assert_allclose(found, small.export().predict(X[-40:]), atol=1e-4)


def test_64_bits_count_against_a_budget_and_carry_categories_and_gaps(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"t": 1.7e9 + rng.integers(9999, size=900), "shop": rng.integers(9, size=900)})
    y = np.sin(X["t"] / 999) + X["shop"] % 3
    X.loc[::9, "t"] = np.nan
    model = lightgbm.LGBMRegressor(n_estimators=30, zero_as_missing=True, verbose=-1)
    model.fit(X, y, categorical_feature=["shop"])
    small = prune(model, X, max_bytes=9000, format="onnx", random_state=0)
    assert assert_exports_agree(small, X, X, tmp_path) == "double"
    assert len(small.to_onnx(X).SerializeToString()) <= 9000


def test_large_numbers_stay_apart_as_categories():
    X = pd.DataFrame({"shop": 10**9 + np.arange(600) % 6, "x": np.arange(600) % 7 / 2})
    columns = make_column_transformer((p.OneHotEncoder(), ["shop"]), remainder="passthrough")
    model = make_pipeline(columns, MODELS["forest"]()).fit(X, (X["shop"] % 6 == 2) + X["x"])
    graph = prune(model, X, selection=range(6)).to_onnx(X)
    np.testing.assert_allclose(in_onnx(graph, X), model.predict(X), atol=1e-5)


def test_a_converted_graph_that_differs_on_a_single_row_is_refused():
    X = np.column_stack([np.arange(2000.0), np.zeros(2000)])
    X[1234, 0] = 1000 + 1e-9
    y = 1.0 * (X[:, 0] > 1000)
    booster = lightgbm.LGBMRegressor(n_estimators=3, max_bin=4000, min_data_in_bin=1, verbose=-1)
    model = make_pipeline(p.PolynomialFeatures(1), booster).fit(X, y)
    with pytest.raises(EnspruneError, match="on 1 of 2000 of your rows"):
        prune(model, X, selection=[0, 1]).to_onnx(X)


def two_headers(folder):
    X, expected = np.random.default_rng(0).normal(size=(600, 2)), []
    for name, y in (("a", X[:, 0]), ("b", 100 + X[:, 1])):
        small = prune(MODELS["forest"]().fit(X, y), X, selection=range(6))
        expected.append(small.predict([[0.5, 0.5]])[0])
        (folder / f"{name}.h").write_text(small.to_c(X))
    for function, header in ("aa", "bb", "ca"):
        (folder / f"{function}.c").write_text(
            f'#include "{header}.h"\nfloat {function}(const float *x);\n'
            f"float {function}(const float *x) {{ return model_predict(x); }}\n"
        )
    (folder / "main.c").write_text(
        "#include <stdio.h>\nfloat a(const float *), b(const float *);\nint main(void) {\n"
        'float x[] = {0.5f, 0.5f}; printf("%f %f", (double)a(x), (double)b(x)); return 0; }\n'
    )
    return expected


@pytest.mark.parametrize("compiler", ["gcc -Os", "gcc -O2 -flto", "g++ -O2 -x c++", "clang -Os"])
def test_two_headers_of_one_name_give_their_own_answers_and_tables_stand_once(compiler, tmp_path):
    if not shutil.which(compiler.split()[0]):
        pytest.skip(f"{compiler.split()[0]} is not installed")
    expected, sizes = two_headers(tmp_path), []
    for more in ([], ["c.c"]):
        command = [*compiler.split(), *STRICT, "main.c", "a.c", "b.c", *more, "-lm", "-o", "both"]
        subprocess.run(command, cwd=tmp_path, check=True)
        found = subprocess.check_output(tmp_path / "both").split()
        assert list(map(float, found)) == pytest.approx(expected, abs=1e-4)
        sizes.append(int(subprocess.check_output(["size", tmp_path / "both"]).split()[9]))
    assert sizes[1] < sizes[0] + 1500 and sizes[0] > 12_000


def test_two_headers_of_one_name_in_one_file_do_not_compile(tmp_path):
    two_headers(tmp_path)
    (tmp_path / "one.c").write_text('#include "a.h"\n#include "b.h"\n')
    done = subprocess.run(["gcc", "-c", "one.c"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode and "redefinition" in done.stderr


def test_missing_values_survive_fast_math(tmp_path):
    X = np.random.default_rng(0).normal(size=(600, 2))
    X[::3, 0] = np.nan
    model = MODELS["histogram"]().fit(X, np.where(np.isnan(X[:, 0]), 9, X[:, 0]))
    header = prune(model, X, selection=range(8)).to_c(X)
    found = predicted(tmp_path, header, X, "-ffinite-math-only")[1]
    np.testing.assert_allclose(found, model.predict(X), atol=1e-4)
