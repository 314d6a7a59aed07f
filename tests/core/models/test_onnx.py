import numpy as np
import pytest
from helpers import answer, table, write_table
from sklearn import ensemble as e
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ensprune_core import EnspruneError, load, prune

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


def test_an_unfaithful_graph_is_refused(monkeypatch):
    X, y, X_new, y_new = table()
    small = prune(MODELS["forest"](3).fit(X, y), X_new, y_new, "omp(non-negative=true)", 4)
    monkeypatch.setattr(
        "ensprune_plugins.adapters.forests.restore_weights", lambda graph, weights: None
    )
    with pytest.raises(EnspruneError, match="predicts differently"):
        small.to_onnx(X_new)


def test_the_command_writes_onnx_with_its_preprocessing(cli):
    frame = write_table("data.csv")
    for out in ("model.onnx", "model.ens"):
        cli("prune", "data.csv", "--pool", "random-forest(size=9)", "--out", out)
    X = frame.drop(columns="target").fillna({"town": np.nan})
    feed = {name: X[[name]].to_numpy(object if name == "town" else np.float32) for name in X}
    labels = onnxruntime.InferenceSession("model.onnx").run(None, feed)[0]
    assert labels.tolist() == load("model.ens").predict(X).tolist()
