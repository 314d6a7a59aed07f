"""XGBoost, LightGBM and CatBoost, against their own predictions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import answer, same, table

from ensprune_core import EnspruneError, Selection, load, prune, save

xgboost, lightgbm, catboost = map(pytest.importorskip, ("xgboost", "lightgbm", "catboost"))
LIBRARIES = ["xgboost", "lightgbm", "catboost"]


def rows(classes):
    """With gaps, a categorical column and a space in a name."""
    X, y, X_new, y_new = table(classes, 500)

    def frame(a):
        framed = pd.DataFrame(np.where(a > 2, np.nan, a), columns=["a b", *"cdefg"])
        return framed.assign(
            kind=pd.Categorical.from_codes(np.digitize(a[:, 1], [0.2, 0.6]), ["z", "x", "y"])
        )

    y, y_new = (np.unique(t, return_inverse=True)[1] if classes else t for t in (y, y_new))
    return frame(X), y, frame(X_new), y_new


def wrapper(library, classes, rounds=12, **settings):
    kind = "Classifier" if classes else "Regressor"
    if library == "xgboost":
        return getattr(xgboost, f"XGB{kind}")(
            n_estimators=rounds, max_depth=3, enable_categorical=True, **settings
        )
    if library == "lightgbm":
        return getattr(lightgbm, f"LGBM{kind}")(
            n_estimators=rounds, num_leaves=6, verbose=-1, n_jobs=1, **settings
        )
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return getattr(catboost, f"CatBoost{kind}")(
        iterations=rounds, depth=3, cat_features=["kind"], **quiet, **settings
    )


def raw(model, X, rounds=None):
    if isinstance(model, xgboost.XGBModel):
        return model.predict(X, output_margin=True, iteration_range=(0, rounds or 0))
    if isinstance(model, lightgbm.LGBMModel):
        return model.predict(X, raw_score=True, num_iteration=rounds)
    return model.predict(X, prediction_type="RawFormulaVal", ntree_end=rounds or 0)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("library", LIBRARIES)
def test_rounds_add_up_and_export_natively(library, classes, tmp_path):
    X, y, X_new, y_new = rows(classes)
    model = wrapper(library, classes).fit(X, y)
    before = answer(model, X_new)
    same(
        answer(prune(model, X_new, y_new, "early-stopping", 12), X_new).astype(float), before, 1e-5
    )
    same(
        raw(prune(model, X_new, y_new, "early-stopping", 5).export(), X_new),
        raw(model, X_new, 5),
        1e-5,
    )
    chosen = Selection([7, 3], [2.0, -0.5], intercept=np.full(3 if classes == 3 else 1, 0.25))
    steps = {i: raw(model, X_new, i + 1) - raw(model, X_new, i) for i in (7, 3)}
    same(
        raw(prune(model, X_new, selection=chosen).export(), X_new),
        2 * steps[7] - steps[3] / 2 + 0.25,
        1e-4,
    )
    for method in ("omp", "reduce-error", "distil(rows=2000)", "leaf-refinement(epochs=3)"):
        small = prune(model, X_new, y_new, method, 4, random_state=0)
        native = pickle.loads(pickle.dumps(small.export()))
        assert type(native) is type(model)
        same(answer(small, X_new[X_new.columns[::-1]]), answer(native, X_new), 1e-5)
    save(small, tmp_path / "small")
    same(answer(load(tmp_path / "small"), X_new), answer(small, X_new), 1e-6)
    same(answer(model, X_new), before, 0)


@pytest.mark.parametrize("library", LIBRARIES)
def test_early_stopping_is_honoured(library):
    X, y, X_new, y_new = rows(2)
    model = wrapper(library, 2, 200, learning_rate=0.6, early_stopping_rounds=4)
    model.fit(
        X, y, eval_set=[(X_new, y_new)], **({"verbose": False} if library == "xgboost" else {})
    )
    small = prune(model, X_new, y_new, "early-stopping", 1.0)
    best = (
        model.best_iteration + 1
        if library == "xgboost"
        else model.best_iteration_ + (library == "catboost")
    )
    assert len(small.selection_) == best < 200
    same(small.export().predict_proba(X_new), model.predict_proba(X_new), 1e-5)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("library", LIBRARIES)
def test_bare_boosters_from_their_own_files(library, classes, tmp_path):
    X, y, X_new, y_new = rows(classes)
    model = wrapper(library, classes).fit(X, y)
    bare = model.get_booster() if library == "xgboost" else getattr(model, "booster_", model)
    bare.save_model(str(path := tmp_path / ("model.ubj" if library == "xgboost" else "model")))
    booster = load(path)
    small = prune(booster, X_new, y_new, "early-stopping", 12)
    same(answer(small, X_new).astype(float), answer(model, X_new), 1e-5)
    assert type(prune(booster, X_new, y_new, "omp", 3).export()) is type(booster)
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(EnspruneError, match="truncated"):
        load(path)


@pytest.mark.parametrize(
    ("library", "classes", "settings"),
    [
        ("xgboost", 0, {"objective": "count:poisson"}),
        ("xgboost", 3, {"num_parallel_tree": 2, "subsample": 0.7}),
        ("lightgbm", 0, {"objective": "tweedie"}),
        ("lightgbm", 2, {"sigmoid": 0.5, "boosting_type": "dart"}),
        ("catboost", 0, {"loss_function": "Poisson", "learning_rate": 0.01}),
        ("catboost", 3, {"grow_policy": "Depthwise"}),
    ],
)
def test_other_links_and_shapes(library, classes, settings):
    X, y, X_new, y_new = rows(classes)
    model = wrapper(library, classes, **settings).fit(X, y)
    same(answer(prune(model, X_new, y_new, "omp", 12).export(), X_new), answer(model, X_new), 1e-4)


@pytest.mark.parametrize(
    ("library", "settings"), [("xgboost", {"booster": "dart"}), ("lightgbm", {"linear_tree": True})]
)
def test_what_is_no_sum_of_trees_is_refused(library, settings):
    X, y, X_new, y_new = rows(0)
    with pytest.raises(EnspruneError, match="not a plain sum"):
        prune(wrapper(library, 0, **settings).fit(X, y), X_new, y_new)


@pytest.mark.parametrize("library", ["lightgbm", "catboost"])
def test_text_labels_survive(library):
    X, y, X_new, y_new = rows(3)
    names = np.array(["q", "b", "m"])
    model = wrapper(library, 3).fit(X, names[y])
    small = prune(model, X_new, names[y_new], "omp", 12)
    same(small.predict(X_new).astype(str), model.predict(X_new).ravel().astype(str))
