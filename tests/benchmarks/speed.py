"""Speed and size, each as a ratio within this run, on one thread.

The DESlib row needs `pip install deslib`. `--only scale` runs 1,000 members by a million rows.
"""

import os

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

import pickle
import resource
import shutil
import subprocess
import sys
import time
import tracemalloc
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
from common import arguments, fastest, hardware, show, synthetic_labels
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from ensprune_core import (
    PoolOutputs,
    compare,
    components,
    diversity_matrix,
    prune,
    read_table,
    resolve,
    select,
)

ORDERINGS = [
    "reduce-error",
    "complementariness",
    "margin-distance",
    "boosting-ordering",
    "uwa",
    "drep",
    "orientation-ordering",
    "epic",
    "mdep",
    "kappa-pruning",
    "top-k",
]
FIVE = ["disagreement", "q-statistic", "correlation", "kappa", "double-fault"]


def row(work, against, ratio, target):
    """A target above 0 is a floor, and one below 0 a ceiling."""
    met = ratio >= target if target > 0 else ratio <= -target
    goal = f"{'at least' if target > 0 else 'at most'} {abs(target):g}"
    return {
        "work": work,
        "against": against,
        "ratio": f"{ratio:.3g}",
        "target": goal,
        "met": "yes" if met else "NO",
    }


def paired(work, against, repeats=5):
    """Taken in turns, so that a busy spell hits both."""
    times = [(fastest(work, 1), fastest(against, 1)) for _ in range(repeats)]
    return np.divide(*np.min(times, axis=0))


def forests(data):
    for name in ("magic", "satimage"):
        table = read_table(data / "classification" / f"{name}.csv.gz")
        X, X_val, y, y_val = train_test_split(
            table.X.to_numpy(), table.y, test_size=1 / 3, random_state=0
        )
        forest = RandomForestClassifier(256, random_state=0).fit(X, y)
        predict = partial(forest.predict_proba, X_val)
        ratios = {
            m: paired(partial(prune, forest, X_val, y_val, m, 16), predict, 3) for m in ORDERINGS
        }
        print(name, {method: round(float(ratio), 2) for method, ratio in ratios.items()})
        slowest = max(ratios, key=ratios.get)
        yield row(
            f"prune 256 to 16 on {name}: slowest ordering ({slowest}), time",
            "predict_proba",
            ratios[slowest],
            -1.5,
        )
    native, batch = prune(forest, X, size=16, random_state=0).export(), np.tile(X_val, (20, 1))
    yield row(
        "16 of 256 trees: times smaller",
        "the forest",
        len(pickle.dumps(forest)) / len(pickle.dumps(native)),
        12,
    )
    yield row(
        "16 of 256 trees: times faster on 42,900 rows",
        "the forest",
        paired(partial(forest.predict_proba, batch), partial(native.predict_proba, batch), 2),
        10,
    )


def matrices(data):
    labels, y = synthetic_labels(500, 10_000)
    right = (labels == y).astype(np.float32)

    def five():
        outputs = PoolOutputs.from_labels(labels, y)
        return [diversity_matrix(outputs, name) for name in FIVE]

    yield row(
        "Five matrices, 500 by 10,000: time",
        "one float32 product",
        paired(five, lambda: right @ right.T),
        -2,
    )
    try:
        from deslib.util import diversity_batch
    except ImportError:
        print("DESlib is not installed, so its row is left out.")
        return
    labels, y = synthetic_labels(100, 5000)

    def theirs():
        """One member against all later ones, which is as much as one call can do."""
        return [diversity_batch.Q_statistic(y, labels[i], labels[i + 1 :]) for i in range(99)]

    yield row(
        "Q matrix, 100 by 5,000: times faster",
        "DESlib's batch function",
        paired(theirs, lambda: diversity_matrix(PoolOutputs.from_labels(labels, y), "q-statistic")),
        30,
    )


def divp(data):
    for members, target, repeats in ((100, 50, 3), (500, 300, 1)):
        upper = np.triu(np.random.default_rng(0).random((members, members)) < 0.5, 1)
        theirs = 1000 * fastest(
            lambda a=upper | upper.T: nx.greedy_color(nx.from_numpy_array(a), "DSATUR"), repeats
        )
        outputs = partial(PoolOutputs.from_labels, *synthetic_labels(members, 2000))
        ours = fastest(lambda outputs=outputs: select(outputs(), "divp", random_state=0), repeats)
        yield row(
            f"DivP, {members} members, 1,000 evaluations: times faster",
            "networkx on 1,000 graphs",
            theirs / ours,
            target,
        )


def growth(data):
    def cost(method, rows):
        labels, y = synthetic_labels(16, rows)
        extras = {"samples": labels[:, :500]}
        outputs = partial(
            PoolOutputs.from_values
            if str(method) == "regression-ordering"
            else PoolOutputs.from_labels,
            labels,
            y,
            **extras,
        )
        seconds = fastest(lambda: select(outputs(), method, 3, random_state=0), 2)
        tracemalloc.start()
        select(outputs(), method, 3, random_state=0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([seconds, peak])

    methods = [resolve(name, "pruner") for name in components("pruner")]
    methods = [m.set_params(budget=300) if "budget" in m.get_params() else m for m in methods]
    ratios = {str(method): cost(method, 100_000) / cost(method, 10_000) for method in methods}
    for i, what in enumerate(("time", "memory")):
        worst = max(ratios, key=lambda name: ratios[name][i])
        print(what, {name: round(float(r[i]), 1) for name, r in ratios.items() if r[i] > 10})
        yield row(f"Ten times the rows: worst {what} ({worst})", "itself", ratios[worst][i], -12)


def jobs(data):
    def study(jobs):
        start = time.perf_counter()
        compare(
            data / "classification" / "pima.csv.gz",
            ["divp", "gasen", "reduce-error"],
            repeats=6,
            jobs=jobs,
        )
        return time.perf_counter() - start

    yield row("A study with two jobs: times faster", "one job", study(1) / study(2), 1.7)


def start_up(data):
    def command(*words):
        return partial(subprocess.run, words, check=True, capture_output=True)

    theirs = command(sys.executable, "-c", "import sklearn.ensemble")
    yield row(
        "ensprune --help: time",
        "import sklearn.ensemble",
        paired(
            command(shutil.which("ensprune", path=Path(sys.executable).parent), "--help"), theirs, 2
        ),
        -0.25,
    )
    yield row(
        "import ensprune_core: time",
        "import sklearn.ensemble",
        paired(command(sys.executable, "-c", "import ensprune_core"), theirs, 2),
        -0.25,
    )


def scale(data):
    outputs = PoolOutputs.from_labels(*synthetic_labels(1000, 1_000_000, classes=2))
    for name, work in {
        "five matrices": lambda: [diversity_matrix(outputs, measure) for measure in FIVE],
        "reduce-error to 16": lambda: select(outputs, "reduce-error", 16),
        "divp(budget=100)": lambda: select(outputs, "divp(budget=100)", random_state=0),
    }.items():
        start = time.perf_counter()
        work()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        yield row(
            f"1,000 by 1,000,000, {name} ({time.perf_counter() - start:.0f} s): peak GB",
            "labels of 1 GB included",
            peak,
            -3,
        )


if __name__ == "__main__":
    given = arguments(__doc__, only="forests,matrices,divp,growth,jobs,start_up")
    show(
        hardware(),
        [found for part in given.only.split(",") for found in globals()[part](given.data)],
    )
