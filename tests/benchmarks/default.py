"""What does the default keep of a forest or a booster? The forest protocol, on sets of all sizes.

Scores are test accuracy or R², in points. The drift is the largest relative change of a class's
mean probability, among classes with a twentieth of it or more. "By chance" is the drift that so
few test rows would show if the two models had the same mean.
"""

import functools

import lightgbm
import numpy as np
from common import arguments, files, show
from regrowing import rival
from sklearn import ensemble
from trees import measure, split, timed

from ensprune_core import PoolOutputs, prune, resolve

TIMED_ROWS = 3500


def scored(model, full, X, y):
    row = {"score": 100 * model.score(X, y)}
    if hasattr(full, "classes_"):
        own, other = model.predict_proba(X), full.predict_proba(X)
        targets = PoolOutputs.from_probabilities([own], y, classes=full.classes_)
        row["ece"] = 100 * resolve("ece", "objective").loss(targets, own)
        common = (means := other.mean(axis=0)) > 0.05
        changes = 100 * (own - other)[:, common] / means[common]
        row["drift"] = np.abs(changes.mean(axis=0)).max(initial=0)
        signs = np.random.default_rng(0).choice([-1, 1], (200, len(X))) / len(X)
        row["by chance"] = np.abs(signs @ (changes - changes.mean(axis=0))).max(1, initial=0).mean()
    return row


def compared(path, seed, part):
    X, X_test, y, y_test = split(path, seed)
    classifies = path.parent.name == "classification"
    y, y_test = (np.unique(y).searchsorted(own) if classifies else 1.0 * own for own in (y, y_test))
    if part == "forests":
        family = ensemble.RandomForestClassifier if classifies else ensemble.RandomForestRegressor
        full = family(256, random_state=seed)
    else:
        family = lightgbm.LGBMClassifier if classifies else lightgbm.LGBMRegressor
        full = family(n_estimators=300, learning_rate=0.05, n_jobs=1, verbose=-1)
    training = timed(lambda: full.fit(X, y))[1]
    nodes = resolve("sklearn-forest" if part == "forests" else "lightgbm", "adapter").nodes(full)
    run, work = functools.partial(prune, full, X, random_state=seed), {"full": lambda: full}
    for divisor in (100, 400) if part == "forests" else (7, 40):
        budget, name = int(nodes.sum() // divisor), f"1/{divisor}"
        first = range(max(1, np.count_nonzero(nodes.cumsum() <= budget)))
        work[f"{name}, first k"] = functools.partial(run, selection=first)
        if part == "boosters":
            work[f"{name}, rival"] = functools.partial(rival, X, y, budget, seed)
            work[f"{name}, retrain"] = functools.partial(run, y, "retrain", max_nodes=budget)
        method = "regrow(form=additive)" if divisor == 400 else "auto"
        work[f"{name}, {method}"] = functools.partial(run, method=method, max_nodes=budget)
    if part == "forests":
        work["16, first k"] = functools.partial(run, selection=range(16))
        work["16, auto"] = functools.partial(run, size=16)
    rows = []
    for name, make in work.items():
        model, seconds = timed(make)
        time = seconds / training if len(X) + len(X_test) > TIMED_ROWS else np.nan
        rows.append({"model": name, "time": time} | scored(model, full, X_test, y_test))
    return rows


if __name__ == "__main__":
    given = arguments(__doc__, repeats=2, jobs=1, only="forests,boosters", names="", raw="")
    for part in given.only.split(","):
        for task in ("classification", "regression"):
            paths = [
                p for p in files(given.data, task) if not given.names or p.name[:-7] in given.names
            ]
            if not paths:
                continue
            runs = measure(functools.partial(compared, part=part), paths, given.repeats, given.jobs)
            if given.raw:
                runs.to_csv(f"{given.raw}/{part}-{task}.csv")
            means = runs.drop(columns="seed").groupby(["model", "data"], sort=False).mean()
            rows = []
            for model in runs["model"].unique():
                lost = means.loc["full", "score"] - means.loc[model, "score"]
                row = {"model": model, **means.loc[model].mean()}
                row |= {"lost": lost.mean(), "±": lost.sem()}
                if (own_rival := model.split(",")[0] + ", rival") in means.index:
                    lead = means.loc[model, "score"] - means.loc[own_rival, "score"]
                    row |= {"less the rival": lead.mean(), "its ±": lead.sem()}
                rows.append(row)
            show(f"{part.capitalize()}, {task}", rows)
