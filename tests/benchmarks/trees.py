"""What does `auto` keep of a forest or a booster? The forest protocol.

A 70/30 split, repeated on small data sets. The method sees only the 70%, on all of which the
full model is trained. "Any 16" is the mean over the forest's sixteen disjoint groups of trees.
"""

import time

import joblib
import numpy as np
import pandas as pd
from common import arguments, files, show
from sklearn import ensemble
from sklearn.model_selection import GridSearchCV, train_test_split

from ensprune_core import prune, read_table

LARGE = 2000


def split(path, seed, shuffle_labels=False):
    table = read_table(path)
    X = pd.get_dummies(table.X).to_numpy(float)
    y = np.random.default_rng(seed).permutation(table.y) if shuffle_labels else table.y
    strata = y if table.task == "classification" else None
    return train_test_split(X, y, test_size=0.3, random_state=seed, stratify=strata)


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def nodes(forest):
    return sum(tree.tree_.node_count for tree in forest)


def forest(path, seed, extras=True, shuffle_labels=False):
    X, X_test, y, y_test = split(path, seed, shuffle_labels)
    full, training = timed(
        lambda: ensemble.RandomForestClassifier(256, random_state=seed).fit(X, y)
    )
    small, shrinking = timed(lambda: prune(full, X, size=16, random_state=seed))
    shares = np.array([tree.predict_proba(X_test) for tree in full])
    any_16 = full.classes_[shares.reshape(16, 16, *shares.shape[1:]).mean(axis=1).argmax(axis=2)]
    said = {
        "full": full.predict(X_test),
        "any 16": any_16,
        "first 16": any_16[0],
        "auto": small.predict(X_test),
    }
    if extras:
        said["distil"] = prune(full, X, method="distil", size=16, random_state=seed).predict(X_test)
        said["auto, 1/16 of the nodes"] = prune(
            full, X, max_nodes=nodes(full) // 16, random_state=seed
        ).predict(X_test)
        said["auto(refit=false)"] = prune(
            full, X, y, "auto(refit=false)", 16, validation="oob"
        ).predict(X_test)
    rows = [
        {
            "model": name,
            "score": np.mean(labels == y_test),
            "differs": np.mean(labels != said["full"]),
        }
        for name, labels in said.items()
    ]
    rows[3] |= {
        "time": shrinking / training if len(X) + len(X_test) >= 5000 else np.nan,
        "nodes": 16 * nodes(small.export()) / nodes(full),
    }
    return rows


def random_labels(path, seed):
    return forest(path, seed, extras=False, shuffle_labels=True)


def regression(path, seed):
    X, X_test, y, y_test = split(path, seed)
    full = ensemble.RandomForestRegressor(256, random_state=seed).fit(X, y)
    groups = np.reshape([tree.predict(X_test) for tree in full], (16, 16, -1)).mean(axis=1)
    said = {
        "full": groups.mean(axis=0),
        "any 16": groups,
        "first 16": groups[0],
        "auto": prune(full, X, size=16, random_state=seed).predict(X_test),
        "distil": prune(full, X, method="distil", size=16, random_state=seed).predict(X_test),
    }
    return [
        {"model": name, "score": 1 - np.mean((v - y_test) ** 2) / y_test.var()}
        for name, v in said.items()
    ]


def boosting(path, seed):
    X, X_test, y, y_test = split(path, seed)
    X, y = X[:3000], y[:3000]
    family = (
        ensemble.HistGradientBoostingRegressor
        if y.dtype.kind == "f"
        else ensemble.HistGradientBoostingClassifier
    )
    settings = {"learning_rate": 0.03, "max_leaf_nodes": 15, "early_stopping": False}
    full = family(max_iter=500, **settings).fit(X, y)
    models = {
        "full": full,
        "first 50": prune(full, X, method="early-stopping", size=50),
        "50 retrained": GridSearchCV(
            family(max_iter=50, **settings), {"learning_rate": [0.03, 0.1, 0.3]}, cv=3
        ).fit(X, y),
        "auto": prune(full, X, size=50, random_state=seed),
    }
    return [{"model": name, "score": model.score(X_test, y_test)} for name, model in models.items()]


def measure(protocol, paths, repeats, jobs):
    """One row a run and model. A data set of over 2,000 rows gets a quarter of the repeats."""
    runs = [
        (path, seed)
        for path in paths
        for seed in range(repeats if len(read_table(path).y) <= LARGE else -(-repeats // 4))
    ]
    found = joblib.Parallel(jobs)(joblib.delayed(protocol)(*run) for run in runs)
    return pd.DataFrame(
        [
            row | {"data": path.name, "seed": seed}
            for (path, seed), rows in zip(runs, found, strict=True)
            for row in rows
        ]
    )


def summarise(title, runs, baseline):
    """Means over data sets. Standard errors are over data sets too, paired with the baseline."""
    means = runs.drop(columns="seed").groupby(["model", "data"], sort=False).mean()
    draws = np.random.default_rng(0).integers(
        runs["data"].nunique(), size=(2000, runs["data"].nunique())
    )
    base, full, rows = means.loc[baseline], means.loc["full"], []
    for model in runs["model"].unique():
        own = means.loc[model]
        row = {
            "model": model,
            "score": own["score"].mean(),
            f"less {baseline}": (own["score"] - base["score"]).mean(),
            "s.e.": (own["score"] - base["score"]).sem(),
        }
        ratios = (
            {"gap closed": (own["score"] - base["score"], full["score"] - base["score"])}
            if title.startswith("Forests")
            else {}
        )
        ratios |= (
            {"differs, times": (own["differs"], base["differs"])}
            if "differs" in own and ratios
            else {}
        )
        for name, (top, bottom) in ratios.items():
            spread = np.std(
                top.to_numpy()[draws].mean(axis=1) / bottom.to_numpy()[draws].mean(axis=1)
            )
            row[name] = f"{top.mean() / bottom.mean():.2f} ± {spread:.2f}"
        rows.append(row)
    show(title, rows)
    if "time" in means:
        auto = means.loc["auto"]
        print(f"Time to shrink against training: {auto['time'].dropna().round(2).to_dict()}")
        print(f"Nodes against a sixteenth of the forest's: {auto['nodes'].mean():.2f}")


if __name__ == "__main__":
    given = arguments(__doc__, repeats=8, jobs=1, only="forests,regression,boosting,random", raw="")
    classes, values = files(given.data), files(given.data, "regression")
    few = max(1, given.repeats // 4)
    work = {
        "forests": [("Forests, accuracy", forest, classes, given.repeats, "any 16")],
        "regression": [("Forests, R squared", regression, values, given.repeats, "any 16")],
        "boosting": [
            (
                "Boosting on two classes, accuracy",
                boosting,
                [p for p in classes if read_table(p).summary["classes"] == 2],
                few,
                "first 50",
            ),
            ("Boosting, R squared", boosting, values, few, "first 50"),
        ],
        "random": [
            (
                "Random labels, accuracy",
                random_labels,
                [p for p in classes if len(read_table(p).y) < 700],
                few,
                "first 16",
            )
        ],
    }
    for part in given.only.split(","):
        for title, protocol, paths, repeats, baseline in work[part]:
            runs = measure(protocol, paths, repeats, given.jobs)
            if given.raw:
                runs.to_csv(f"{given.raw}/{title}.csv")
            summarise(title, runs, baseline)
            if baseline == "any 16":
                small = [path.name for path in paths if len(read_table(path).y) <= LARGE]
                summarise(
                    f"Up to {LARGE:,} rows: {title}", runs[runs["data"].isin(small)], "distil"
                )
