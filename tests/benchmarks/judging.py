"""The defaults on rare classes, what an objective gains, and the sizes that methods find.

Of each data set, half the rows train the pool, a quarter select and a quarter test. To thin a class
to 1%, its rows are dropped from the first two parts. They join the test rows, with less weight.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import time
import warnings

import joblib
import numpy as np
import pandas as pd
from common import arguments, files, show
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, metrics
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from ensprune_core import PoolOutputs, PrunedClassifier, evaluate, prune, resolve, select

LIGHT = {"n_estimators": 200, "learning_rate": 0.05, "reg_lambda": 1, "verbose": -1, "n_jobs": 1}
POOLS = {
    "LightGBM": lambda: LGBMClassifier(**LIGHT),
    "XGBoost": lambda: XGBClassifier(n_estimators=200, n_jobs=1),
    "forest": lambda: ensemble.RandomForestClassifier(128, random_state=0),
}
THINNED = ("magic", "spambase", "phoneme", "letter")
MANY_CLASSES = ("waveform", "yeast", "ecoli", "wine-quality-red")
FOR_OBJECTIVES = ("phoneme", "spambase", "pima", "ilpd", "blood-transfusion", "wdbc", "ionosphere")


def read(path):
    frame = pd.read_csv(path)
    X, y = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()
    is_regression = path.parent.name == "regression"
    X = pd.get_dummies(X).astype(float)
    return X.fillna(X.median()).to_numpy(), y if is_regression else np.unique_inverse(y)[1]


def parts(X, y, seed, classes=True):
    X, X_rest, y, y_rest = train_test_split(
        X, y, test_size=0.5, random_state=seed, stratify=y if classes else None
    )
    return (X, y), (X_rest[::2], y_rest[::2]), (X_rest[1::2], y_rest[1::2])


def rare_problem(folder, name):
    """Training, selection and test rows, and the test rows' weights."""
    if isinstance(name, float):
        X, y = make_classification(
            48_000, 20, n_informative=8, weights=[1 - name], flip_y=name / 4, random_state=0
        )
        return (
            (X[:12_000], y[:12_000]),
            (X[12_000:18_000], y[12_000:18_000]),
            (X[18_000:], y[18_000:]),
            None,
        )
    X, y = read(folder / "classification" / f"{name}.csv.gz")
    if name not in (*THINNED, "waveform"):
        return *parts(X, y, 0), None
    is_rare = y == np.bincount(y).argmin()
    y = is_rare.astype(int) if name in THINNED else y
    rng = np.random.default_rng(0)
    part = rng.choice(3, len(y), p=[0.5, 0.25, 0.25])
    part[is_rare & (rng.random(len(y)) > 0.01 * (~is_rare).sum() / is_rare.sum())] = 2
    rare = is_rare[part == 2]
    weights = np.where(rare, 0.01 * (~rare).sum() / rare.sum(), 1)
    return *((X[part == i], y[part == i]) for i in range(3)), weights


def on_rare_class(folder, name, kind):
    warnings.simplefilter("ignore")
    training, selection, test, weights = rare_problem(folder, name)
    pool = POOLS[kind]().fit(*training)
    metric = "average_precision" if len(pool.classes_) == 2 else "balanced_accuracy"
    for rows, given in (("unseen", selection), ("training, no y", training[:1])):
        small = prune(pool, *given, random_state=0)
        scores = evaluate(small, pool, *test, metric, sample_weight=weights)
        pruned, full, first_k = scores.loc[metric, ["pruned", "full", "first_k"]]
        yield {
            "data": f"synthetic, {name:.1%}" if isinstance(name, float) else name,
            "metric": metric,
            "pool": kind,
            "rows": rows,
            "members kept": scores.loc["members", "ratio"],
            "full": full,
            "score kept": pruned / full,
            "first k": first_k / full,
        }


def rare_classes(folder, run):
    names = (0.005, 0.017, 0.05, *THINNED, *MANY_CLASSES)
    frame = run(on_rare_class, [(folder, name, kind) for name in names for kind in POOLS])
    show("Each run", frame)
    summary = frame.groupby(["metric", "pool"]).agg(
        members=("members kept", "mean"),
        most_members=("members kept", "max"),
        score=("score kept", "mean"),
        lowest_score=("score kept", "min"),
        first_k=("first k", "mean"),
    )
    show("As parts of the full pool's", summary.reset_index())


def saved_predictions(training, *others, classes):
    """Forty nearest-neighbour models, each on half the features and with its own k."""
    rng, cls = np.random.default_rng(0), KNeighborsClassifier if classes else KNeighborsRegressor
    width, found = training[0].shape[1], [[] for _ in others]
    for _ in range(40):
        columns = rng.permutation(width)[: (width + 1) // 2]
        model = make_pipeline(StandardScaler(), cls(int(rng.integers(3, 40))))
        model.fit(training[0][:, columns], training[1])
        for own, (X, _) in zip(found, others, strict=True):
            own.append((model.predict_proba if classes else model.predict)(X[:, columns]))
    build = PoolOutputs.from_probabilities if classes else PoolOutputs.from_values
    return [build(own, y) for own, (_, y) in zip(found, others, strict=True)]


def with_objectives(path, seed):
    warnings.simplefilter("ignore")
    classes = path.parent.name == "classification"
    training, selection, test = parts(*read(path), seed, classes)
    booster = (LGBMClassifier if classes else LGBMRegressor)(**LIGHT).fit(*training)
    saved, held = saved_predictions(training, selection, test, classes=classes)

    def predictions(kind, size, objective):
        if kind == "saved predictions":
            chosen = select(saved, size=size, objective=objective, random_state=0)
            return len(chosen), resolve("average").fuse(held.take(chosen))
        small = prune(booster, *selection, size=size, objective=objective, random_state=0)
        return len(small.selection_), (small.predict_proba if classes else small.predict)(test[0])

    names = ("roc-auc", "average-precision", "log-loss", "balanced-error", "ece")
    for kind in ("booster", "saved predictions"):
        for size in (10, None):
            plain = predictions(kind, size, None)
            for name in names if classes else ("rmse", "mae"):
                asked, objective = predictions(kind, size, name), resolve(name, "objective")
                gain = objective.loss(held, plain[1]) - objective.loss(held, asked[1])
                yield {
                    "pool": kind,
                    "size": str(size or "own"),
                    "objective": name,
                    "gain": gain / (1 if classes else test[1].std()),
                    "members": asked[0],
                    "without": plain[0],
                }


def objectives(folder, run):
    paths = [folder / "classification" / f"{name}.csv.gz" for name in FOR_OBJECTIVES]
    frame = run(with_objectives, [(path, 0) for path in paths + files(folder, "regression")])
    summary = frame.groupby(["pool", "size", "objective"]).agg(
        gain=("gain", "mean"),
        error=("gain", "sem"),
        members=("members", "mean"),
        without=("without", "mean"),
    )
    show("Test score with the objective, less that without", summary.reset_index())
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=3000)
    scores = 1 / (1 + np.exp(1 - 2 * y - 2 * rng.normal(size=(50, 3000))))
    start = time.perf_counter()
    select(PoolOutputs.from_probabilities(scores, y), "reduce-error", 25, objective="roc-auc")
    middle = time.perf_counter()
    for member in np.arange(sum(range(26, 51))) % 50:
        metrics.roc_auc_score(y, scores[member])
    ratio = (middle - start) / (time.perf_counter() - middle)
    print(f"25 steps of AUC take {middle - start:.2f} s, {ratio:.2f} times scikit-learn's scoring.")


def own_sizes(path, method):
    warnings.simplefilter("ignore")
    X, y = read(path)
    X, X_test, y, y_test = train_test_split(
        X, y, train_size=min(2000, 7 * len(y) // 10), random_state=0, stratify=y
    )
    for validation in ("hold-out", "oob"):
        model = PrunedClassifier(method=method, validation=validation, random_state=0).fit(X, y)
        yield {
            "method": method,
            "validation": validation,
            "members": len(model.selection_),
            "accuracy": model.score(X_test, y_test),
        }


def sizes(folder, run):
    methods = (
        "divp",
        "ensemble-selection",
        "reduce-error(keep=best-prefix)",
        "smooth-greedy",
    )
    frame = run(own_sizes, [(path, method) for path in files(folder) for method in methods])
    show("Of 100 trees", frame.groupby(["method", "validation"]).mean().reset_index())


if __name__ == "__main__":
    given = arguments(__doc__, only="rare_classes,objectives,sizes", jobs=1)

    def run(work, tasks):
        listed = joblib.delayed(lambda task: list(work(*task)))
        found = joblib.Parallel(given.jobs)(map(listed, tasks))
        return pd.DataFrame([row for rows in found for row in rows])

    for part in given.only.split(","):
        {"rare_classes": rare_classes, "objectives": objectives, "sizes": sizes}[part](
            given.data, run
        )
