"""Seeded draws of a tree model: its library, objective, options and kind of rows."""

import dataclasses
import warnings

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from helpers import is_before
from scipy import sparse
from sklearn import ensemble as e
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

ROWS = 300
NAMES = [["a", "b", "c", "d"], ["größe", "b c", "温度", "d.1"], ["0", "1", "x'y", "class"]]
#: For each library, its objectives as (kind of target, parameters).
OBJECTIVES = {
    "forest": [(kind, {}) for kind in ("binary", "classes", "value", "values")],
    "bagging": [(kind, {}) for kind in ("binary", "classes", "value", "values")],
    "boosting": [
        ("binary", {"loss": "exponential"}),
        ("classes", {"subsample": 0.7}),
        ("value", {"loss": "huber"}),
        ("value", {"init": "zero"}),
    ],
    "histogram": [
        ("binary", {}),
        ("classes", {}),
        ("value", {"loss": "quantile", "quantile": 0.8}),
        ("positive", {"loss": "poisson"}),
    ],
    "xgboost": [
        *(("binary", {"objective": f"binary:{o}"}) for o in ("logistic", "logitraw", "hinge")),
        *(("classes", {"objective": f"multi:{o}"}) for o in ("softprob", "softmax")),
        *(("value", {"objective": f"reg:{o}"}) for o in ("squarederror", "absoluteerror")),
        *(("positive", {"objective": o}) for o in ("count:poisson", "reg:gamma", "survival:cox")),
        *(("fraction", {"objective": o}) for o in ("reg:logistic", "binary:logistic")),
        ("value", {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.5, 0.9]}),
        *((kind, {}) for kind in ("values", "labels", "ranks")),
    ],
    "lightgbm": [
        ("binary", {"sigmoid": 0.7}),
        ("binary", {"objective": "cross_entropy"}),
        ("classes", {}),
        ("classes", {"objective": "multiclassova", "sigmoid": 1.5}),
        *(("value", {"objective": o}) for o in ("l1", "huber", "quantile")),
        ("value", {"reg_sqrt": True}),
        ("positive", {"objective": "tweedie"}),
        *(("fraction", {"objective": o}) for o in ("binary", "xentropy", "xentlambda")),
        ("ranks", {}),
    ],
    "catboost": [
        ("binary", {}),
        ("binary", {"loss_function": "Focal:focal_alpha=0.5;focal_gamma=2"}),
        *(("classes", {"loss_function": o}) for o in ("MultiClass", "MultiClassOneVsAll")),
        *(("value", {"loss_function": o}) for o in ("RMSE", "MAE", "RMSEWithUncertainty")),
        ("value", {"loss_function": "MultiQuantile:alpha=0.1,0.9"}),
        *(("positive", {"loss_function": o}) for o in ("Poisson", "Cox")),
        ("values", {"loss_function": "MultiRMSE"}),
        ("labels", {"loss_function": "MultiLogloss"}),
        ("ranks", {}),
    ],
}

CONSTRAINTS = {
    "histogram": [{"interaction_cst": "pairwise"}, {"monotonic_cst": [1, 0, 0, 0]}],
    "xgboost": [
        {"interaction_constraints": "[[0], [1, 2]]"},
        {"monotone_constraints": "(1,0,0,0)"},
    ],
    "lightgbm": [
        {"interaction_constraints": [[0], [1, 2]]},
        {"monotone_constraints": [1, 0, 0, 0]},
    ],
}


@dataclasses.dataclass
class Draw:
    """A fitted model, unseen rows with their targets, and rows to test on."""

    description: str
    model: object
    X: object
    y: np.ndarray
    X_test: object
    has_splits: bool

    def answer(self, model):
        """What the library itself predicts for the test rows."""
        if isinstance(model, xgboost.Booster):
            return model.predict(xgboost.DMatrix(self.X_test, enable_categorical=True))
        method = model.predict_proba if hasattr(model, "predict_proba") else model.predict
        return np.asarray(method(self.X_test))

    def other_forms(self):
        """The test rows as they may also arrive, each alone and in batches of two sizes."""
        X, rng = self.X_test, np.random.default_rng(0)
        forms = {"as in training": X}
        if hasattr(X, "iloc"):
            numbers = list(X.select_dtypes("number"))
            forms["float32"] = X.astype(dict.fromkeys(numbers, "f4"))
            forms["gaps"] = X.assign(**{n: X[n].mask(rng.random(len(X)) < 0.3) for n in numbers})
            forms["integers"] = X.assign(**{n: X[n].fillna(0).astype(int) for n in numbers})
            for name in X.select_dtypes("category"):
                values = X[name].cat.categories
                forms["reordered"] = X.assign(
                    **{name: X[name].cat.reorder_categories(values[::-1])}
                )
                unseen = X[name].cat.rename_categories({values[0]: values[0] * 7})
                forms["unseen"] = X.assign(**{name: unseen})
        elif isinstance(X, np.ndarray):
            forms["float32"] = X.astype("f4")
            forms["gaps"] = np.where(rng.random(X.shape) < 0.3, np.nan, X)
            forms["integers"] = np.nan_to_num(X).astype(int)
        for name, rows in forms.items():
            yield from ((f"{name}, {count}", rows[:count]) for count in (1, 32, ROWS))


def draw(seed):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    library = pick(
        "forest", "bagging", "boosting", "histogram", *["xgboost", "lightgbm", "catboost"] * 2
    )
    kind, params = pick(*OBJECTIVES[library])
    form = pick("array", "frame", "sparse", "categories", "codes")
    native_categories = library in ("histogram", "xgboost", "lightgbm", "catboost")
    if (form == "sparse" and library == "histogram") or (form == "codes" and not native_categories):
        form = "array"
    if form == "codes" and library in ("xgboost", "catboost"):
        form = "categories"
    missing = library != "boosting" and form != "sparse" and pick(True, False)
    names, categories = pick(*NAMES), pick(["z", "x", "é y", "w"], [30, 10, 20, 5])
    categories = categories if native_categories else [30, 10, 20, 5]  # These read them as numbers.
    X, signal = _rows(rng, form, missing, names, categories, library)
    if form == "array" and not missing and seed % 3 == 0:  # Such as dates, beyond 32 bits.
        X = (10 * X).astype(int) + np.array([20_240_100, 0, 0, 0])
    y = _targets(signal, kind, library, pick)
    model, fit = _model(library, kind, form, params := dict(params), pick)
    train, held, test = (slice(i * ROWS, (i + 1) * ROWS) for i in range(3))
    rows = X.iloc if hasattr(X, "iloc") else X
    if kind == "ranks":
        groups = np.arange(ROWS) // 10
        fit |= {"xgboost": {"qid": groups}, "catboost": {"group_id": groups}}.get(
            library, {"group": [10] * 30}
        )
    elif pick(True, False, False):
        fit["sample_weight"] = rng.uniform(0.2, 3, ROWS)
    if model.get_params().get("early_stopping_rounds"):
        fit |= {"eval_set": [(rows[held], y[held])]} | (
            {"verbose": False} if library == "xgboost" else {}
        )
    with warnings.catch_warnings(action="ignore"):
        model.fit(rows[train], y[train], **fit)
    description = f"{form}, {missing=}, {kind}, {list(fit)}, {type(model).__name__} {params}"
    if library in ("xgboost", "lightgbm") and kind in ("value", "positive") and pick(True, False):
        model = model.get_booster() if library == "xgboost" else model.booster_
    if library == "catboost" and kind == "positive" and seed % 2:
        model.__class__ = catboost.CatBoost  # Its predict gives raw scores.
    has_splits = library != "catboost" or form != "categories"
    return Draw(description, model, rows[held], y[held], rows[test], has_splits)


def _rows(rng, form, missing, names, categories, library):
    """One column is coarse, so that rows fall on thresholds, and one is often zero."""
    X = rng.normal(size=(3 * ROWS, 4))
    X[:, 1], X[:, 2], X[:, 3] = (
        X[:, 1].round(1),
        X[:, 2] * (X[:, 2] > -0.5),
        rng.integers(4, size=len(X)),
    )
    signal = X[:, 0] + X[:, 1] * (X[:, 2] > 0.3) + np.array([1, -1, 0.5, 0])[X[:, 3].astype(int)]
    if missing:
        gone = rng.random(X.shape) < [0.15, 0, 0.1, 0.1 * (library != "catboost")]
        X[gone], signal = np.nan, signal + gone[:, 0] - gone[:, 3]
    signal += rng.normal(size=len(X)) / 2
    if form in ("array", "codes", "sparse"):
        return sparse.csr_matrix(X) if form == "sparse" else X, signal
    frame = pd.DataFrame(X, columns=names)
    if form == "categories":
        frame[names[3]] = pd.Categorical.from_codes(
            np.nan_to_num(X[:, 3], nan=-1).astype(int), categories
        )
        frame = frame[[names[0], names[3], *names[1:3]]]
    return frame, signal


def _targets(signal, kind, library, pick):
    ranks = np.digitize(signal, [-0.6, 0.8])
    if kind in ("binary", "classes"):
        labels = pick(["q", "b", "m"], [-1, 7, 3], [0, 1, 2], [2.0, 1.0, 5.0])
        labels = [0, 1, 2] if library == "xgboost" else labels
        return np.array(labels)[ranks if kind == "classes" else (signal > 0).astype(int)]
    return {
        "value": signal * pick(1, 1e-3, 1e3) + pick(0, 0, 100),
        "values": np.column_stack([signal, 50 - 3 * np.abs(signal)]),
        "positive": np.exp(signal / 2),
        "fraction": (signal > 0).astype(float),
        "labels": np.column_stack([signal > 0, np.abs(signal) > 1, signal > 1]).astype(int),
        "ranks": ranks,
    }[kind]


def _model(library, kind, form, params, pick):
    classifies = kind in ("binary", "classes", "labels")
    task = "Ranker" if kind == "ranks" else "Classifier" if classifies else "Regressor"
    stops = kind != "ranks" and pick(True, False, False)
    params["random_state"] = 0
    if library in CONSTRAINTS and kind in ("value", "binary") and form in ("array", "frame"):
        params |= {} if params.keys() & {"objective", "loss"} else pick({}, *CONSTRAINTS[library])
    if library == "forest":
        params |= {"max_depth": pick(None, 4), "max_leaf_nodes": pick(None, 12)}
        return getattr(e, pick("RandomForest", "ExtraTrees") + task)(10, **params), {}
    if library == "bagging":
        tree = pick(None, (ExtraTreeClassifier if classifies else ExtraTreeRegressor)(max_depth=5))
        params |= {"max_features": pick(1.0, 0.7), "bootstrap_features": pick(True, False)}
        return getattr(e, f"Bagging{task}")(tree, 10, **params), {}
    if library == "boosting":
        return getattr(e, f"GradientBoosting{task}")(n_estimators=10, **params), {}
    if library == "histogram":
        params |= {"early_stopping": stops, "scoring": pick("loss", None), "max_leaf_nodes": 8}
        params |= {"categorical_features": [3]} if form == "codes" else {}
        return getattr(e, f"HistGradientBoosting{task}")(max_iter=12, **params), {}
    params |= {"early_stopping_rounds": 2, "learning_rate": 0.7} if stops else {}
    if library == "xgboost":
        params |= pick({}, {"grow_policy": "lossguide", "max_leaves": 6}, {"max_cat_to_onehot": 1})
        if form != "categories":
            params |= pick({}, {"missing": 0.0}, {"tree_method": "exact", "gamma": 3})
        if params.get("tree_method") and (
            kind in ("values", "labels")
            or "max_leaves" in params
            or "error" in params.get("objective", "")
        ):
            del params["tree_method"]
        shape = "" if stops or kind == "ranks" or "tree_method" in params else pick("", "", "RF")
        params |= {} if shape else pick({}, {}, {"num_parallel_tree": 2, "subsample": 0.7})
        if is_before(xgboost, "3.1") and params.get("objective", "").endswith(
            ("absoluteerror", "quantileerror")
        ):
            shape, params = "", params | {"num_parallel_tree": 1}
        cls = getattr(xgboost, f"XGB{shape}{task}")
        return cls(
            n_estimators=12,
            max_depth=3,
            enable_categorical=form == "categories",
            n_jobs=1,
            **params,
        ), {}
    if library == "lightgbm":
        forest = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}
        params |= pick({}, {}, forest, {"boosting_type": "dart"}, {"min_split_gain": 8})
        params |= pick({}, {}, {"zero_as_missing": True}, {"use_missing": False})
        params |= {"min_data_per_group": 5, "max_cat_to_onehot": pick(1, 4), "verbose": -1}
        model = getattr(lightgbm, f"LGBM{task}")(n_estimators=12, num_leaves=6, n_jobs=1, **params)
        return model, {"categorical_feature": [3]} if form == "codes" else {}
    params |= {"grow_policy": pick("SymmetricTree", "Depthwise", "Lossguide")}
    params |= {"nan_mode": pick("Min", "Max"), "verbose": 0, "allow_writing_files": False}
    if form == "categories":
        params |= {"cat_features": [1], "one_hot_max_size": pick(1, 9)}
        params |= {"one_hot_max_size": 9} if kind in ("values", "labels") else {}
    return getattr(catboost, f"CatBoost{task}")(12, depth=3, thread_count=1, **params), {}
