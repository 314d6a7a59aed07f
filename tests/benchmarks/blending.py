"""Selecting from saved predictions: language models' answers, and a pool of mixed models.

The mixed pool has 42 models, with five-fold out-of-fold predictions for 70% of at most 3,000 rows.
The mean of the folds' models predicts the other 30%.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import warnings
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from common import arguments, files, show
from judging import read
from sklearn import ensemble, linear_model, neighbors, neural_network, tree
from sklearn.base import clone
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split
from sklearn.preprocessing import StandardScaler

from ensprune_core import PoolOutputs, resolve, select

CLASSIFICATION = (
    "phoneme",
    "spambase",
    "magic",
    "pima",
    "ilpd",
    "blood-transfusion",
    "wdbc",
    "ionosphere",
    "vehicle",
    "cmc",
    "waveform",
)
FIVE = "disagreement, q-statistic, correlation, kappa, double-fault"
SOFT = "jensen-shannon, probability-error-correlation"
DIVP = {
    "divp": "divp",
    "divp, the two on probabilities": f"divp(measures=[{SOFT}])",
    "divp, all seven": f"divp(measures=[{FIVE}, {SOFT}])",
}


def language_models(folder):
    saved, rows = np.load(folder / "predictions" / "mmlu-pro.npz"), []
    labels, y = saved["labels"], saved["y"]
    for seed in range(10):
        chosen, test = np.array_split(np.random.default_rng(seed).permutation(len(y)), 2)
        outputs = PoolOutputs.from_labels(labels[:, chosen], y[chosen], classes=range(11))
        for method, size in (
            ("early-stopping", 28),
            ("early-stopping", 5),
            ("best-single", 1),
            ("smooth-greedy", 5),
            ("auto", 5),
            ("auto", None),
        ):
            selection = select(outputs, method, size, random_state=seed)
            accuracy = np.mean(selection.predict(labels[:, test]) == y[test])
            rows.append(
                {"method": f"{method}, {size}", "members": len(selection), "accuracy": accuracy}
            )
    means = pd.DataFrame(rows).groupby("method", sort=False)
    show("MMLU-Pro, ten halvings", means.mean().assign(error=means["accuracy"].sem()).reset_index())


def models(task):
    def make(module, name, **options):
        model = getattr(module, name + task)(**options)
        return model.set_params(random_state=0) if "random_state" in model.get_params() else model

    for leaf in (1, 3, 10):
        for name in ("RandomForest", "ExtraTrees"):
            yield make(ensemble, name, n_estimators=40, min_samples_leaf=leaf, max_features="sqrt")
    for depth, rate in ((2, 0.05), (2, 0.3), (4, 0.05), (4, 0.3), (7, 0.05), (7, 0.3)):
        shared = {"n_estimators": 60, "max_depth": depth, "learning_rate": rate, "n_jobs": 1}
        yield make(lightgbm, "LGBM", **shared, colsample_bytree=0.6, verbose=-1)
        yield make(xgboost, "XGB", **shared, subsample=0.7, max_bin=64)
    for k in (3, 7, 15, 40):
        for weights in ("uniform", "distance"):
            yield make(neighbors, "KNeighbors", n_neighbors=k, weights=weights)
    for depth in (2, 4, 6, 9):
        yield make(tree, "DecisionTree", max_depth=depth, min_samples_leaf=5)
    for strength in (0.001, 0.01, 0.1, 1, 10, 100):
        yield (
            linear_model.LogisticRegression(C=strength)
            if task == "Classifier"
            else linear_model.Ridge(1 / strength)
        )
    for layers in ((8,), (32,), (16, 16)):
        for alpha in (0.01, 1):
            yield make(
                neural_network,
                "MLP",
                hidden_layer_sizes=layers,
                alpha=alpha,
                learning_rate_init=0.01,
                max_iter=40,
            )


def mixed_pool(path, seed):
    """Out-of-fold outputs, and those for the test rows."""
    (X, y), classifies = read(path), path.parent.name == "classification"
    some = np.random.default_rng(seed).permutation(len(y))[:3000]
    X, y = X[some], y[some] if classifies else (y[some] - y.mean()) / y.std()
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=0.3, random_state=seed, stratify=y if classifies else None
    )
    X, X_test = map(StandardScaler().fit(X).transform, (X, X_test))
    folds = list((StratifiedKFold if classifies else KFold)(5).split(X, y))
    order, held_out, tested = np.argsort(np.concatenate([held for _, held in folds])), [], []
    for model in models("Classifier" if classifies else "Regressor"):
        fitted = [clone(model).fit(X[rows], y[rows]) for rows, _ in folds]
        predict = [own.predict_proba if classifies else own.predict for own in fitted]
        held_out.append(
            np.concatenate([f(X[held]) for f, (_, held) in zip(predict, folds, strict=True)])[order]
        )
        tested.append(np.mean([f(X_test) for f in predict], axis=0))
    return held_out, y, tested, y_test


def compared(path, seed, cache):
    warnings.simplefilter("ignore")
    held_out, y, tested, y_test = joblib.Memory(cache or None, verbose=0).cache(mixed_pool)(
        path, seed
    )
    classifies = path.parent.name == "classification"
    build = PoolOutputs.from_probabilities if classifies else PoolOutputs.from_values
    outputs, test, rows = build(held_out, y), build(tested, y_test), []
    for name in ("log-loss", "roc-auc") if classifies else ("rmse",):
        methods = {"auto": "auto", "ensemble-selection": "ensemble-selection"} | (
            DIVP if name == "log-loss" else {}
        )
        found = {
            key: select(outputs, method, objective=name, random_state=seed)
            for key, method in methods.items()
        }
        found["full pool"] = select(outputs, "early-stopping", 1.0)
        found["first k"] = select(outputs, "early-stopping", len(found["auto"]))
        for key, selection in found.items():
            loss = resolve(name, "objective").loss(
                test, (selection.predict_proba if classifies else selection.predict)(test)
            )
            rows.append(
                {
                    "objective": name,
                    "data": path.name,
                    "method": key,
                    "loss": loss,
                    "members": len(selection),
                }
            )
    return rows


if __name__ == "__main__":
    given = arguments(__doc__, only="language,mixed", jobs=1, repeats=2, cache="")
    if "language" in given.only:
        language_models(given.data)
    if "mixed" in given.only:
        paths = [Path(given.data, "classification", f"{name}.csv.gz") for name in CLASSIFICATION]
        tasks = [
            (p, seed)
            for p in paths + files(given.data, "regression")
            for seed in range(given.repeats)
        ]
        runs = joblib.Parallel(given.jobs)(
            joblib.delayed(compared)(*task, given.cache) for task in tasks
        )
        means = (
            pd.DataFrame([row for rows in runs for row in rows])
            .groupby(["objective", "method", "data"], sort=False)
            .mean()
        )
        table = []
        for (objective, method), own in means.groupby(["objective", "method"], sort=False):
            rival = "divp" if method.startswith("divp,") else "ensemble-selection"
            gap = (
                own["loss"].to_numpy()
                - means.sort_index()
                .loc[objective, rival]
                .loc[own.index.get_level_values("data"), "loss"]
            )
            table.append(
                {
                    "objective": objective,
                    "method": method,
                    **own.mean(),
                    "rival": rival,
                    "less the rival": gap.mean(),
                    "error": gap.sem(),
                }
            )
        show("The mixed pool", table)
