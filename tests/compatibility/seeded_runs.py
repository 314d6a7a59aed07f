"""Seeded runs of the built-in methods, on public names alone, so that any release can make them.

`python tests/compatibility/seeded_runs.py` records the runs that are new, or in which a component
has a new revision.
"""

import functools
import json
import sys
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
from helpers import random_probabilities, random_values, table
from sklearn import ensemble
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from ensprune_core import (
    PoolOutputs,
    PrunedClassifier,
    components,
    prune,
    resolve,
    select,
)

RECORD = Path(__file__).with_name("seeded_runs.json")


def from_outputs(method, task, size):
    samples = np.random.default_rng(0).poisson(1, (10, 30))
    if task == "regression":
        outputs = PoolOutputs.from_values(*random_values(0, 10), samples=samples)
    else:
        outputs = PoolOutputs.from_probabilities(*random_probabilities(0, 10), samples=samples)
    return select(outputs, method, size, random_state=0)


def from_model(method, model, classes, **options):
    X, y, X_new, y_new = table(classes)
    rows = (X, y) if options.get("validation") == "oob" else (X_new, y_new)
    return prune(model.fit(X, y), *rows, method, random_state=0, **options).selection_


def from_training(method, pool, **options):
    return PrunedClassifier(pool, method, random_state=0, **options).fit(*table()[:2]).selection_


def runs():
    """Each run's name, its method, and a function from that method to its selection."""
    for name, cls in components("pruner").items():
        method = f"{name}(budget=60)" if "budget" in cls().get_params() else name
        for task in sorted({"classification", "regression"}.intersection(cls.tasks)):
            for size in (3, None):
                run = functools.partial(from_outputs, task=task, size=size)
                yield f"{method}, {task}, size {size}", method, run
    forest = ensemble.RandomForestClassifier(16, random_state=0)
    boosting = ensemble.GradientBoostingRegressor(n_estimators=16, random_state=0)
    for method in ("distil(rows=2000)", "leaf-refinement(epochs=2)", "reduce-error"):
        for label, model, classes in (("forest", forest, 3), ("boosting", boosting, 0)):
            for options in ({"size": 4}, {"max_nodes": 150}, {"tolerance": 0.25}):
                run = functools.partial(from_model, model=model, classes=classes, **options)
                yield f"{method}, {label}, {options}", method, run
    run = functools.partial(from_model, model=forest, classes=3, size=4, validation="oob")
    yield "out of bag", "smooth-greedy", run
    for label, method, pool in (
        ("trained, out of bag", "divp(budget=20)", "bagging(size=12)"),
        ("trained, held out", "uwa", "bagging(size=12)"),
        (
            "trained, cross-fitted",
            "reduce-error",
            [GaussianNB(), *map(KNeighborsClassifier, (1, 9))],
        ),
    ):
        yield label, method, functools.partial(from_training, pool=pool, size=2)


def result(method, run):
    with warnings.catch_warnings(action="ignore"):
        selection = run(method)
    parts = resolve(method, "method").parts()
    return {
        "revisions": [getattr(part, "revision", 1) for part in parts],
        "indices": selection.indices.tolist(),
        "weights": selection.weights.round(6).tolist(),
    }


if __name__ == "__main__":
    record = json.loads(RECORD.read_bytes()) if RECORD.exists() else {}
    for name, method, run in runs():
        found = result(method, run)
        if record.get(name, {}).get("revisions") != found["revisions"]:
            record[name] = found
    lines = (f"{json.dumps(name)}: {json.dumps(found)}" for name, found in record.items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
