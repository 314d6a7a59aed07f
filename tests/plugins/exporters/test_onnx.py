import numpy as np
import onnx
import pandas as pd
import pytest
from helpers import answer, table, write_table
from sklearn import ensemble as e
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from ensprune_core import EnspruneError, load, prune, resolve

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")

onnxruntime, xgboost, lightgbm, catboost = map(
    pytest.importorskip, ("onnxruntime", "xgboost", "lightgbm", "catboost")
)
MODELS = {
    "forest": lambda c: (e.RandomForestClassifier if c else e.RandomForestRegressor)(
        12, max_depth=5, random_state=0
    ),
    "bagging": lambda c: (e.BaggingClassifier if c else e.BaggingRegressor)(
        n_estimators=12, random_state=0
    ),
    "boosting": lambda c: (e.GradientBoostingClassifier if c else e.GradientBoostingRegressor)(
        n_estimators=12
    ),
    "histogram": lambda c: (
        e.HistGradientBoostingClassifier if c else e.HistGradientBoostingRegressor
    )(max_iter=12),
    "xgboost": lambda c: (xgboost.XGBClassifier if c else xgboost.XGBRegressor)(n_estimators=12),
    "lightgbm": lambda c: (lightgbm.LGBMClassifier if c else lightgbm.LGBMRegressor)(
        n_estimators=12, verbose=-1
    ),
    "piped": lambda c: make_pipeline(StandardScaler(), MODELS["lightgbm"](c)),
    "catboost": lambda c: (catboost.CatBoostClassifier if c else catboost.CatBoostRegressor)(
        12, verbose=0, allow_writing_files=False
    ),
}


@pytest.mark.grid
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("name", MODELS)
def test_the_graph_predicts_like_the_model_weights_and_new_leaves_included(name, classes):
    X, y, X_new, y_new = table(classes)
    X, X_new = X.astype(np.float32), X_new.astype(np.float32)
    y, y_new = (np.unique(t, return_inverse=True)[1] if classes else t for t in (y, y_new))
    model = MODELS[name](classes).fit(X, y)
    for method in ("omp(non-negative=true)", "distil(rows=2000)"):
        small = prune(model, X_new, y_new, method, 4, random_state=0)
        session = onnxruntime.InferenceSession(small.to_onnx(X_new[:50]).SerializeToString())
        *labels, theirs = session.run(None, {session.get_inputs()[0].name: X_new})
        theirs = (
            np.array([list(row.values()) for row in theirs]) if isinstance(theirs, list) else theirs
        )
        np.testing.assert_allclose(theirs.squeeze(), answer(small, X_new), atol=1e-4)
        assert not labels or labels[0].ravel().tolist() == small.predict(X_new).tolist()


@pytest.mark.parametrize("name", ["forest", "lightgbm", "catboost"])
@pytest.mark.parametrize("labels", [(1, 2), (-1, 1), (False, True), (0.0, 3.0), ("no", "yes")])
def test_labels_keep_their_values_and_the_graph_its_librarys_names(name, labels):
    X, y, _, _ = table(2)
    X, y = X.astype(np.float32), np.array(labels)[np.unique_inverse(y)[1]]
    small = prune(MODELS[name](2).fit(X, y), X, selection=[0, 1, 2])
    onnx.checker.check_model(graph := small.to_onnx(X), full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    given = "features" if name == "catboost" else "X"
    found, probabilities = session.run(["label", "probabilities"], {given: X})
    assert found.tolist() == small.predict(X).tolist() and set(found) == set(labels)
    assert isinstance(probabilities, list) == (name == "catboost")


def test_catboosts_scale_and_threshold_are_kept():
    X, y, _, _ = table(2)
    X, model = X.astype(np.float32), MODELS["catboost"](2).fit(X, y)
    model.set_scale_and_bias(1.7, 0.2), model.set_probability_threshold(0.8)
    graph = prune(model, X, selection=range(12)).to_onnx(X)
    labels = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"features": X})[0]
    assert labels.tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("name", ["forest", "lightgbm", "catboost", "linear"])
def test_skl2onnx_converts_other_preprocessing_and_other_members(name):
    X, y, _, _ = table()
    last = e.BaggingClassifier(LogisticRegression(), 4) if name == "linear" else MODELS[name](3)
    small = prune(make_pipeline(PCA(4), last).fit(X, y), X, selection=[0, 2])
    session = onnxruntime.InferenceSession(small.to_onnx(X).SerializeToString())
    assert session.run(None, {"X": X.astype(np.float32)})[0].tolist() == small.predict(X).tolist()


def test_a_step_that_makes_categories_is_refused_in_words():
    X, y, _, _ = table(2)
    X = pd.DataFrame(X).add_prefix("x").assign(kind=np.where(X[:, 0] > 0, "a", "b"))
    step = FunctionTransformer(lambda rows: rows.astype({"kind": "category"}))
    model = make_pipeline(step, MODELS["lightgbm"](2)).fit(X, y)
    with pytest.raises(EnspruneError, match="ONNX converter cannot handle"):
        prune(model, X, selection=[0, 1]).to_onnx(X)


def test_a_graph_from_skl2onnx_is_the_same_each_time():
    X, y, X_new, _ = table()
    model = e.BaggingClassifier(LogisticRegression(), 3, random_state=0).fit(X, y)
    small = prune(model, X_new, selection=[0, 1])
    assert small.to_onnx(X).SerializeToString() == small.to_onnx(X).SerializeToString()


def test_an_adapters_own_conversion_still_works():
    X, y, _, _ = table(0)
    model = MODELS["lightgbm"](0).fit(X, y)
    graph = resolve("adapter:lightgbm").to_onnx(model, X)
    found = onnxruntime.InferenceSession(graph.SerializeToString()).run(
        ["variable"], {"X": X.astype("f4")}
    )
    np.testing.assert_allclose(found[0][:, 0], model.predict(X), atol=1e-4)


def test_a_graph_with_other_labels_is_refused(monkeypatch):
    X, y, _, _ = table()
    small = prune(MODELS["forest"](3).fit(X, y), X, selection=[0, 1])
    monkeypatch.setattr("ensprune_plugins.exporters.onnx.label_type", lambda c: np.arange(len(c)))
    with pytest.raises(EnspruneError, match="predicts differently"):
        small.to_onnx(X)


@pytest.mark.parametrize("name", ["forest", "xgboost"])
def test_a_budget_bounds_the_graph_and_is_used(name):
    X, y, _, _ = table(2, 2000)
    model = MODELS[name](2).fit(X, np.unique_inverse(y)[1])
    small = prune(model, X, max_bytes=15_000, format="onnx", random_state=0)
    assert 12_000 <= len(small.to_onnx(X).SerializeToString()) <= 15_000


def test_the_command_writes_onnx_with_its_preprocessing(cli):
    frame = write_table("data.csv")
    for out in ("model.onnx", "model.ens"):
        cli("prune", "data.csv", "--pool", "random-forest(size=9)", "--out", out)
    X = frame.drop(columns="target").fillna({"town": np.nan})
    feed = {name: X[[name]].to_numpy(object if name == "town" else np.float32) for name in X}
    labels = onnxruntime.InferenceSession("model.onnx").run(None, feed)[0]
    assert labels.tolist() == load("model.ens").predict(X).tolist()


@pytest.mark.parametrize(
    ("failure", "message"),
    [(AssertionError("rank"), "cannot handle this model: rank"), (None, "does not run")],
)
def test_any_failure_of_skl2onnx_is_a_refusal(failure, message, monkeypatch):
    def convert(*_, **__):
        if failure:
            raise failure
        return onnx.ModelProto()

    X, y, _, _ = table(2)
    small = prune(e.AdaBoostClassifier(n_estimators=3).fit(X, y), X, selection=[0, 1])
    monkeypatch.setattr("skl2onnx.convert_sklearn", convert)
    with pytest.raises(EnspruneError, match=message):
        small.to_onnx(X)
