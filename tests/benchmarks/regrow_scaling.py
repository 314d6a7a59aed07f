"""How `regrow`'s time and memory grow with the problem, and what several sizes cost."""

import tracemalloc
from functools import partial

from common import fastest, show
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from ensprune_core import curve, prune

BASE = {"rows": 4000, "features": 20, "classes": 3, "trees": 50}
METHODS = ["regrow", "regrow(form=additive)"]


def fitted(rows, features, classes, trees):
    X, y = make_classification(rows, features, n_informative=12, n_classes=classes, random_state=0)
    return RandomForestClassifier(trees, random_state=0, n_jobs=-1).fit(X, y), X, y


def costs(problem):
    """Seconds and peak bytes for each method, at 1,000 nodes."""
    forest, X, _ = fitted(**problem)
    for method in METHODS:
        work = partial(prune, forest.set_params(n_jobs=1), X, method=method, max_nodes=1000)
        seconds = fastest(work, 1)
        tracemalloc.start()
        work()
        yield seconds, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()


def scaling():
    base = list(costs(BASE))
    for name, count in BASE.items():
        for method, own, before in zip(
            METHODS, costs(BASE | {name: 10 * count}), base, strict=True
        ):
            ratios = {"time": own[0] / before[0], "memory": own[1] / before[1]}
            yield {"ten times the": name, "method": method} | ratios


def against_one_run():
    forest, X, y = fitted(**BASE)
    test = X[:1000] + 0.1, y[:1000]  # Only the time counts, but training rows would be refused.
    options = {"method": "regrow", "random_state": 0}
    run = partial(prune, forest.set_params(n_jobs=1), X, **options)
    one = fastest(partial(run, size=16), 2)
    work = {
        "two threads": partial(run, size=16, n_jobs=2),
        "curve of 16, 8, 4, 2 and 1 trees": partial(
            curve, forest, X, y, sizes=[1, 2, 4, 8, 16], test=test, **options
        ),
    }
    for name, own in work.items():
        yield {"work": name, "times one run of 16 trees": fastest(own, 2) / one}


if __name__ == "__main__":
    show("Ten times the problem", scaling())
    show("Against one run", against_one_run())
