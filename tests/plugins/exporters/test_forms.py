"""Python modules, integer headers, folded encoders and the graphs of votes."""

import ctypes
import re
import subprocess
import sys

import attrs
import catboost
import joblib
import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import xgboost
from compiled import STRICT, compiled, needs_gcc
from helpers import DRAWS, answer, same, table
from random_models import draw
from scipy import sparse
from sklearn import ensemble as e
from sklearn import preprocessing as p
from sklearn.compose import make_column_transformer
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from ensprune_core import EnspruneError, load, prune, register, resolve


def whole(model, X, **options):
    return prune(model, X, method="early-stopping", size=1.0, **options)


def imported(source):
    exec(source, module := {})
    return module


def in_integers(folder, header, rows):
    """The header is built with no floating-point registers and no maths library."""
    flags = ["-std=c99", "-O2", "-shared", "-fPIC", "-nostdlib", "-mgeneral-regs-only", *STRICT]
    library = ctypes.CDLL(str(compiled(folder, header, ["gcc", *flags])))
    scales = np.array(re.search(r"MODEL_SCALES \{(.*)\}", header)[1].split(","), float)
    whole_numbers = np.nan_to_num((rows * scales).round(), nan=-(2**31)).astype(np.int32)
    return np.array([library.model_predict(row.ctypes) for row in whole_numbers.copy(order="C")])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", DRAWS)
def test_any_tree_model_predicts_the_same_as_a_python_module(seed):
    if not (case := draw(2000 + seed)).has_splits:
        pytest.skip("CatBoost's categories have no export")
    print(case.description)
    small = whole(case.model, case.X)
    module = imported(small.to_python(case.X))
    expected = answer(small, case.X_test)
    found = module.get("predict_proba", module["predict"])(case.X_test)
    same(found.reshape(expected.shape), expected, 1e-5 * np.abs(expected).max())


def test_the_module_finds_columns_with_names_of_two_levels():
    X, y, _, _ = table(0)
    X = pd.DataFrame(X, columns=pd.MultiIndex.from_product([["mean", "max"], list("abc")]))
    model = e.RandomForestRegressor(4, random_state=0).fit(X, y)
    same(imported(whole(model, X).to_python(X))["predict"](X.iloc[:, ::-1]), model.predict(X), 1e-5)


@pytest.mark.parametrize("objective", ["cross_entropy_lambda", "poisson", "regression"])
def test_a_classifier_with_another_link_changes_class_where_the_model_does(objective):
    X, y, X_new, _ = table(2)
    X, X_new = X.astype(np.float32), X_new.astype(np.float32)
    model = lightgbm.LGBMClassifier(n_estimators=8, objective=objective, verbose=-1).fit(X, y)
    small, wanted = whole(model, X), model.predict(X_new).tolist()
    assert imported(small.to_python(X))["predict"](X_new).tolist() == wanted
    session = onnxruntime.InferenceSession(small.to_onnx(X).SerializeToString())
    assert session.run(None, {"X": X_new})[0].tolist() == wanted


@pytest.mark.parametrize("values", [["a", "b", "c"], ["None", "b", "c"], ["", "nan"], [1e6, 0.5]])
def test_a_column_of_which_only_the_gaps_matter_is_exported(values):
    X = pd.DataFrame({"kind": [*values, np.nan] * 20})
    y = X["kind"].isna().to_numpy()
    encoder = make_column_transformer((p.OneHotEncoder(handle_unknown="ignore"), ["kind"]))
    forest = e.RandomForestClassifier(3, max_features=None, random_state=0)
    small = whole(make_pipeline(encoder, forest).fit(X, y), X)
    assert imported(small.to_python(X))["predict"](X).tolist() == y.tolist()
    session = onnxruntime.InferenceSession(small.to_onnx(X).SerializeToString())
    cells = X.to_numpy(object if isinstance(values[0], str) else np.float32, copy=True)
    if "nan" in values:  # That is how onnxruntime would spell the gaps.
        cells[y] = None
    assert session.run(None, {"kind": cells})[0].tolist() == y.tolist()


@pytest.mark.parametrize("encoder", [p.OneHotEncoder(), p.OrdinalEncoder()])
def test_gaps_that_became_text_are_categories_like_any_other(encoder):
    X, y = pd.DataFrame({"kind": ["<NA>", "a", "nan", "z"] * 20}), [3, 0, 2, 1] * 20
    forest = e.RandomForestClassifier(3, max_features=None, random_state=0)
    small = whole(make_pipeline(encoder, forest).fit(X, y), X)
    assert imported(small.to_python(X))["predict"](X).tolist() == y
    session = onnxruntime.InferenceSession(small.to_onnx(X).SerializeToString())
    assert session.run(None, {"kind": X.to_numpy(object)})[0].tolist() == y


def pruned_on_objects(cells, fills, as_frame=True):
    X = pd.DataFrame({"kind": pd.Series(cells * 20, dtype=object)})
    X, y = X if as_frame else X.to_numpy(), [list(map(str, cells)).index(str(c)) for c in cells]
    steps = [SimpleImputer(strategy="most_frequent")] * fills
    steps += [p.OneHotEncoder(handle_unknown="ignore"), e.ExtraTreesRegressor(3, random_state=0)]
    model = make_pipeline(*steps).fit(X, y * 20)
    return X, model, whole(model, X)


@pytest.mark.parametrize("as_frame", [True, False])
@pytest.mark.parametrize("fills", [False, True])
@pytest.mark.parametrize(
    "cells",
    [[True, False, np.nan], [True, True, False, None], ["a", "b", None, None], [3, 3, 7, None]],
)
def test_a_column_of_objects_is_exported_with_its_own_kind_of_gap(cells, fills, as_frame):
    X, model, small = pruned_on_objects(cells, fills, as_frame)
    same(imported(small.to_python(X))["predict"](X), model.predict(X), 1e-6)
    assert small.to_c(X)
    assert small.to_onnx(X)


@pytest.mark.parametrize("fills", [False, True])
def test_two_kinds_of_gap_that_the_model_tells_apart_are_refused(fills):
    X, _, small = pruned_on_objects(["a", "a", "b", None, np.nan], fills)
    with pytest.raises(EnspruneError, match="both None and NaN"):
        small.to_python(X)


def test_the_module_takes_the_users_names_where_lightgbm_changed_them():
    X, y, _, _ = table(2)
    frame = pd.DataFrame(X).add_prefix("petal width ")
    model = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1).fit(frame, y)
    module = imported(whole(model, frame).to_python(frame))
    same(module["predict_proba"](frame.iloc[:, ::-1]), model.predict_proba(frame), 1e-6)


def test_a_scaler_that_gives_xgboost_sparse_rows_is_refused():
    X = sparse.csr_matrix(table(2)[0].clip(0))
    model = make_pipeline(p.MaxAbsScaler(), xgboost.XGBRegressor(n_estimators=3))
    with pytest.raises(EnspruneError, match="MaxAbsScaler cannot be folded"):
        whole(model.fit(X, X.sum(axis=1).A1), X).to_python(X)


@pytest.mark.parametrize("dtype", ["Float64", "float64[pyarrow]"])
def test_nullable_columns_reach_a_graph_from_skl2onnx(dtype):
    X, y, _, _ = table(2)
    frame = pd.DataFrame(X.round(1)).add_prefix("x").astype(dtype)
    model = make_pipeline(p.Binarizer(), e.RandomForestClassifier(3, random_state=0)).fit(frame, y)
    session = onnxruntime.InferenceSession(whole(model, frame).to_onnx(frame).SerializeToString())
    labels = session.run(None, {session.get_inputs()[0].name: frame.to_numpy("f4")})[0]
    assert labels.tolist() == model.predict(frame).tolist()


def test_the_module_imports_only_numpy_and_keeps_text_as_text(cli):
    X, y, _, _ = table(2)
    names = np.array(['"""; import os #', "größe\\\n"])
    frame = pd.DataFrame({"'''": X[:, 0].round(2), "{{ 1 }}": names[(X[:, 1] > 0) * 1]})
    frame.assign(target=names[(y == "ant") * 1]).to_csv("data.csv", index=False)
    for out in ("model.py", "model.py", "model.ens"):
        cli("prune", "data.csv", "--pool", "random-forest(size=4)", "--size", 4, "--out", out)
    row = frame.to_numpy()[0].tolist()
    label = f"ascii(str(model.predict([{row!r}])[0]))"
    code = f"import sys, model; print({label}, 'pandas' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == f"{str(load('model.ens').predict(frame[:1])[0])!a} False\n"


@needs_gcc
@pytest.mark.parametrize("form", [None, "c"])
@pytest.mark.parametrize(
    ("classes", "model"),
    [
        (2, e.RandomForestClassifier(8, random_state=0)),
        (3, e.ExtraTreesClassifier(7, max_depth=5, random_state=0)),
        (3, lightgbm.LGBMClassifier(n_estimators=9, zero_as_missing=True, verbose=-1)),
        (2, make_pipeline(p.StandardScaler(), xgboost.XGBClassifier(n_estimators=9))),
        (0, e.HistGradientBoostingRegressor(max_iter=9)),
    ],
)
def test_a_header_of_integers_gives_the_models_answers(classes, model, form, tmp_path):
    X, y, X_new, _ = table(classes, 1600)
    for own in (X, X_new):
        own[:, 0], own[:, 1], own[:, 2] = (
            own[:, 0].round(1),
            (own[:, 1] * 900).round(),
            own[:, 2].round(3),
        )
        own[::9, 3] = np.nan
    small = whole(model.fit(X, np.unique_inverse(y)[1] if classes else y), X, format=form)
    header = small.to_c(X, integers=True)
    assert "MODEL_SCALES {10, 1, 1000, " in header and not re.search("float|double|math", header)
    found = in_integers(tmp_path, header, X_new)
    if not classes:
        found = found / float(re.search(r"OUTPUT_SCALE (\S+)", header)[1])
    same(found.astype(float), small.predict(X_new).astype(float), 1e-4)


def test_integers_are_refused_where_they_would_be_wrong():
    X, y, _, _ = table(0)
    with pytest.raises(EnspruneError, match="'exp', which needs floating point"):
        whole(e.HistGradientBoostingRegressor(loss="poisson", max_iter=2).fit(X, y), X).to_c(
            X, integers=True
        )
    X[:, 3] = np.where(np.arange(len(X)) % 50, X[:, 3] * 1e-6, 1e6)
    with pytest.raises(EnspruneError, match="more digits than 32 bits hold"):
        whole(e.HistGradientBoostingRegressor(max_iter=5).fit(X, y), X).to_c(X, integers=True)


def shops(count, seed, towns="abcde"):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "town": rng.choice([*towns, np.nan, "?"], count).astype(object),
            "size": np.where(rng.random(count) < 0.2, -999, rng.normal(size=count).round(2)),
            "age": np.where(rng.random(count) < 0.2, np.nan, rng.normal(size=count).round(2)),
            "name": [f"shop {i}" for i in range(count)],
        }
    ).replace({"town": {"nan": np.nan}})
    score = X.town.isin(["b", "?"]) - 1.0 * X.town.isna() + X["size"].clip(-2) + X.age.fillna(1)
    return X, np.digitize(score + rng.normal(size=count), [-0.5, 1])


UNKNOWN = {"handle_unknown": "use_encoded_value"}


@pytest.mark.parametrize(
    "steps",
    [
        [p.OrdinalEncoder(**UNKNOWN, unknown_value=-1, encoded_missing_value=9)],
        [p.OrdinalEncoder(**UNKNOWN, unknown_value=np.nan), SimpleImputer(), p.MaxAbsScaler()],
        [p.OrdinalEncoder(**UNKNOWN, unknown_value=np.nan, max_categories=4)],
        [p.OrdinalEncoder(**UNKNOWN, unknown_value=np.nan, dtype=np.float16)],
        [p.TargetEncoder(), p.RobustScaler()],
        [SimpleImputer(strategy="constant"), p.OneHotEncoder(handle_unknown="ignore")],
    ],
)
def test_encoders_and_imputers_fold_into_the_splits(steps, monkeypatch):
    (X, y), new = shops(600, 0), shops(200, 1, "abcxyz")[0]
    sentinel = make_pipeline(SimpleImputer(missing_values=-999), p.StandardScaler())
    parts = (make_pipeline(*steps), ["town"]), (sentinel, ["size"]), ("passthrough", ["age"])
    columns = make_column_transformer(*parts, sparse_threshold=0)
    model = make_pipeline(columns, e.RandomForestClassifier(5, random_state=0)).fit(X, y)
    small, expected = whole(model, X), model.predict_proba(new)
    same(imported(small.to_python(X))["predict_proba"](new), expected)
    assert "shop" not in small.to_c(X) and len(small.to_onnx(X).graph.input) == 4

    rows = np.flatnonzero(new.town.isin(list("abc?")))[:40]
    same(small.predict_proba(new[:20]), expected[:20])  # Unknown towns go through the pipeline.
    monkeypatch.setattr(type(columns), "transform", None)
    known = new.iloc[rows].dropna()
    same(
        np.vstack([small.predict_proba(known.iloc[[i]]) for i in range(len(known))]),
        expected[known.index],
    )


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_an_encoder_of_more_categories_than_their_square_would_fit_in_memory(output):
    names = np.array([f"shop {number}" for number in range(60_000 if output == "default" else 50)])
    X, y = pd.DataFrame({"shop": np.resize(names[:4], 40)}), np.resize([0.0, 1, 5, 7], 40)
    encoder = p.OneHotEncoder(categories=[names.tolist()], sparse_output=output == "default")
    model = make_pipeline(encoder.set_output(transform=output), e.RandomForestRegressor(3))
    small, before = whole(model.fit(X, y), X), joblib.hash(encoder)
    same(imported(small.to_python(X))["predict"](X), model.predict(X))
    same(small.predict(X[:1]), model.predict(X[:1]))
    assert joblib.hash(encoder) == before


def test_one_row_skips_the_preprocessing_only_where_that_changes_nothing(monkeypatch):
    X, y, X_new, _ = table(2)
    X_new[::3, 1] = np.nan
    steps = SimpleImputer(), p.StandardScaler(), xgboost.XGBClassifier(n_estimators=9)
    small = whole(model := make_pipeline(*steps).fit(X, y == "ant"), X)
    expected, narrow = model.predict_proba(X_new), X[:30].astype("f4")
    same(small.predict_proba(narrow), model.predict_proba(narrow), 1e-6)
    small.predict(X_new[:1])
    monkeypatch.setattr(p.StandardScaler, "transform", None)
    same(np.vstack([small.predict_proba(row[None]) for row in X_new]), expected, 1e-6)


@pytest.mark.parametrize(
    "steps",
    [
        [make_pipeline(p.OneHotEncoder())],
        [make_pipeline(make_pipeline(p.OneHotEncoder()), p.MaxAbsScaler())],
        [p.OrdinalEncoder(dtype=np.float32), p.StandardScaler()],
    ],
    ids=["sparse", "sparse twice nested", "narrow"],
)
def test_steps_that_do_not_fold_run_for_one_row_too_and_are_not_exported(steps):
    X, y = shops(600, 0)
    model = make_pipeline(*steps, xgboost.XGBClassifier(n_estimators=9)).fit(X := X[["town"]], y)
    small = whole(model, X)
    same(small.predict_proba(X[:20]), model.predict_proba(X[:20]), 1e-6)
    with pytest.raises(EnspruneError, match="cannot be folded"):
        small.to_python(X)


def test_a_step_that_was_folded_wrongly_is_not_skipped(monkeypatch):
    X, y, X_new, _ = table(2)
    monkeypatch.setattr(p.StandardScaler, "transform", lambda self, X: -X)
    model = make_pipeline(p.StandardScaler(), e.RandomForestClassifier(5, random_state=0))
    small = whole(model.fit(X, y), X)
    same(small.predict_proba(X_new[:20]), model.predict_proba(X_new[:20]))


def test_a_frame_of_sparse_columns_is_exported():
    X, y, X_new, _ = table(2)
    X, X_new = (pd.DataFrame(own.clip(0)).astype(pd.SparseDtype(float, 0)) for own in (X, X_new))
    small = whole(model := e.RandomForestClassifier(5, random_state=0).fit(X, y), X)
    found = imported(small.to_python(X))["predict_proba"](X_new.to_numpy(float))
    same(found, model.predict_proba(X_new))


def run(graph, X):
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    return session.run(None, {"X": X.astype("f4")})


@pytest.mark.parametrize(("classes", "voting"), [(0, None), (2, "soft"), (3, "soft"), (3, "hard")])
def test_a_weighted_vote_of_any_libraries_is_one_graph(classes, voting):
    X, y, X_new, _ = table(classes)
    X, X_new, kind = X.round(2), X_new.round(2), "Classifier" if classes else "Regressor"
    members = [
        ("light", getattr(lightgbm, f"LGBM{kind}")(n_estimators=5, verbose=-1)),
        ("xgb", getattr(xgboost, f"XGB{kind}")(n_estimators=5)),
        ("linear", make_pipeline(p.StandardScaler(), LogisticRegression() if classes else Ridge())),
        ("cat", getattr(catboost, f"CatBoost{kind}")(5, verbose=0, allow_writing_files=False)),
    ]
    members = members[:3] if voting == "hard" else members  # CatBoost's labels are a column.
    options = {"weights": [4, 2.5, 3, 1][: len(members)]} | ({"voting": voting} if classes else {})
    vote = make_pipeline(p.MaxAbsScaler(), getattr(e, f"Voting{kind}")(members, **options))
    small = whole(vote.fit(X, y), X)
    *labels, values = run(small.to_onnx(X), X_new)
    same(values.squeeze(), answer(small, X_new), 1e-4)
    assert not classes or labels[0].tolist() == vote.predict(X_new).tolist()


def test_a_member_with_no_graph_is_refused_by_name():
    X, y, X_new, y_new = table(2)
    booster = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1)
    strange = make_pipeline(
        p.FunctionTransformer(np.sin), GaussianProcessClassifier(optimizer=None)
    )
    members = [("light", booster.fit(X, y)), ("strange", strange.fit(X, y))]
    with pytest.raises(EnspruneError, match="'strange', a GaussianProcessClassifier"):
        whole(members, X).to_onnx(X)
    stack = e.StackingClassifier(members, cv=2).fit(X, y)
    with pytest.raises(EnspruneError, match="LGBMClassifier has an ONNX form only in a vote"):
        prune(stack, X_new, y_new, selection=[0]).to_onnx(X)


def test_a_plugins_parameter_named_decimals_is_its_own():
    @attrs.define(kw_only=True)
    class Digits(type(resolve("python", "exporter"))):
        decimals: int = 4

        def size(self, trees):
            return self.decimals * trees.n_nodes

    register("digits", Digits)
    X, y = table(2)[:2]
    forest = e.RandomForestClassifier(8, random_state=0).fit(X, y)
    small = prune(forest, X, method="early-stopping", size=2, format="digits")
    assert small.selection_.details["bytes"] == 4 * small.trees_.n_nodes


@pytest.mark.parametrize(
    "values", [pd.cut(range(4), 4), pd.date_range("2024", periods=4).astype("category")]
)
def test_a_python_module_knows_categories_that_are_intervals_or_dates(values):
    X, y = pd.DataFrame({"kind": values.repeat(30)}), np.repeat([0, 1, 1, 0], 30)
    model = e.HistGradientBoostingClassifier(max_iter=20).fit(X, y)
    predict = imported(whole(model, X).to_python(X))["predict"]
    assert predict(X).tolist() == predict(X.astype(values.categories.dtype)).tolist() == y.tolist()
