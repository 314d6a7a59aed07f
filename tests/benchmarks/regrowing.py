"""How much of a model's test score do a few of its nodes keep? The forest protocol.

The rival is LightGBM, trained on the true labels within the same number of nodes. Its leaves and
its learning rate are chosen on a quarter of the training rows.
"""

import functools
import itertools

import lightgbm
import numpy as np
import xgboost
from common import arguments, files, show
from matplotlib.figure import Figure
from sklearn import ensemble, metrics
from sklearn.model_selection import train_test_split
from trees import LARGE, measure, split, timed

from ensprune_core import prune, read_table, resolve

METHODS = ["distil", "regrow", "regrow(form=additive)"]
LINES = {
    "full": ("Full forest, 256 trees", {"color": "black", "linestyle": "--"}),
    "regrow(form=additive)": ("Regrown as a sum of trees", {"color": "#0072b2", "marker": "o"}),
    "regrow": ("Regrown as a forest", {"color": "#56b4e9", "marker": "s"}),
    "rival": ("LightGBM trained from scratch", {"color": "#d55e00", "marker": "^"}),
    "first k": ("First k trees, at least one", {"color": "grey", "marker": "v"}),
}


def rival(X, y, max_nodes, seed):
    classifies, n_classes = y.dtype.kind != "f", len(np.unique(y))
    family = lightgbm.LGBMClassifier if classifies else lightgbm.LGBMRegressor
    room = max_nodes // (n_classes if classifies and n_classes > 2 else 1)
    X_fit, X_held, y_fit, y_held = train_test_split(X, y, test_size=0.25, random_state=seed)
    # Without the penalty, many classes at a high rate diverge.
    settings = {"reg_lambda": 1, "n_jobs": 1, "verbose": -1}
    candidates = [
        family(num_leaves=leaves, n_estimators=rounds, learning_rate=rate, **settings)
        for leaves, rate in itertools.product((4, 8, 16, 48), (0.1, 0.3, 0.6))
        if (rounds := room // (2 * leaves - 1))
    ]
    return max(candidates, key=lambda m: m.fit(X_fit, y_fit).score(X_held, y_held)).fit(X, y)


def compared(path, seed, library, divisors):
    X, X_test, y, y_test = split(path, seed)
    classifies = path.parent.name == "classification"
    y, y_test = (np.unique(y).searchsorted(own) if classifies else 1.0 * own for own in (y, y_test))
    if library == "lightgbm":
        full = lightgbm.LGBMClassifier(n_estimators=300, learning_rate=0.05, n_jobs=1, verbose=-1)
    elif library == "xgboost":
        full = xgboost.XGBClassifier(n_estimators=300, learning_rate=0.05, n_jobs=1)
    else:
        family = ensemble.RandomForestClassifier if classifies else ensemble.RandomForestRegressor
        full = family(256, random_state=seed)
    training = timed(lambda: full.fit(X, y))[1]
    nodes, rows = resolve(library, "adapter").nodes(full), []
    for divisor in divisors:
        budget = int(nodes.sum() // divisor)
        first = max(1, np.count_nonzero(nodes.cumsum() <= budget))
        work = {
            "full": lambda: full,
            "first k": functools.partial(prune, full, X, method="early-stopping", size=first),
            "rival": functools.partial(rival, X, y, budget, seed),
        }
        for method in METHODS[: 3 if classifies and library == "sklearn-forest" else 2]:
            work[method] = functools.partial(
                prune, full, X, method=method, max_nodes=budget, random_state=seed
            )
        for name, make in work.items():
            model, seconds = timed(make)
            row = {"model": name, "score": model.score(X_test, y_test), "time": seconds / training}
            if classifies:
                shares = model.predict_proba(X_test).clip(1e-6).astype(float)
                shares /= shares.sum(axis=1, keepdims=True)
                row["log loss"] = metrics.log_loss(y_test, shares, labels=full.classes_)
            rows.append(row | {"divisor": divisor})
    return rows


def summarise(title, runs):
    """Means over data sets, with standard errors over data sets of the paired differences."""
    means = runs.drop(columns="seed").groupby(["model", "data"], sort=False).mean()
    rows = []
    for model in runs["model"].unique():
        own = means.loc[model]
        row = {"model": model, **own.drop(columns="time").mean()}
        for other in ("full", "rival", "distil"):
            gain = own["score"] - means.loc[other, "score"]
            row[f"less {other}"] = f"{gain.mean():.4f} ± {gain.sem():.4f}"
        rows.append(row | {"time": f"{own['time'].min():.1f} to {own['time'].max():.1f}"})
    show(title, rows)


def draw(runs, path):
    """The README's picture: mean accuracy against the part of the nodes."""
    means = 100 * runs.groupby(["model", "divisor"])["score"].mean()
    figure = Figure((7, 3.8), layout="constrained")
    axes = figure.subplots()
    for model, (label, style) in LINES.items():
        axes.plot(1 / means[model].index, means[model], label=label, **style)
    divisors = means["full"].index
    axes.set(xscale="log", xlabel="Part of the forest's nodes", ylabel="Mean test accuracy, %")
    axes.set_xticks(1 / divisors, [f"1/{divisor}" for divisor in divisors])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc=(0.02, 0.12))
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    only = "forests,regression,lightgbm,xgboost"
    given = arguments(__doc__, repeats=8, jobs=1, only=only, raw="", picture="")
    large = [path for path in files(given.data) if len(read_table(path).y) > LARGE]
    parts = {
        "forests": (large, "sklearn-forest", [400, 100, 25]),
        "regression": (files(given.data, "regression"), "sklearn-forest", [100]),
        "lightgbm": (large, "lightgbm", [10, 40]),
        "xgboost": (large, "xgboost", [10, 40]),
    }
    for part in given.only.split(","):
        paths, library, divisors = parts[part]
        protocol = functools.partial(compared, library=library, divisors=divisors)
        runs = measure(protocol, paths, given.repeats, given.jobs)
        if given.raw:
            runs.to_csv(f"{given.raw}/{part}.csv")
        if given.picture and part == "forests":
            draw(runs, given.picture)
        for divisor, own in runs.groupby("divisor"):
            summarise(f"{part.capitalize()}, 1/{divisor} of the nodes", own.drop(columns="divisor"))
