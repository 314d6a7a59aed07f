"""What the benchmarks share. Each is a script that takes the folder of public data sets."""

import argparse
import platform
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from ensprune_core.report.tables import as_markdown

PERCEPTRONS = {"100 perceptrons": "bagging(size=100, learner=perceptron)"}
#: The perceptron protocol: of six folds, three train, two select and one tests.
PERCEPTRON_PROTOCOL = {
    "pools": PERCEPTRONS,
    "fusion": "majority",
    "folds": 6,
    "max_rows": 6000,
    "groups": "none",
}


def arguments(description, **defaults):
    warnings.resetwarnings()
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="folder with classification/ and regression/")
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    return parser.parse_args()


def files(folder, task="classification"):
    found = sorted((folder / task).glob("*.csv.gz"))
    if not found:
        raise SystemExit(f"There are no data sets in {folder / task}.")
    return found


def show(title, rows):
    print(f"\n## {title}\n\n{as_markdown(pd.DataFrame(rows))}", flush=True)


def fastest(work, repeats=5):
    """The shortest of some runs, in seconds, after one to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def synthetic_labels(members, rows, classes=3, seed=0):
    """Members that err on the same hard rows, as real ones do."""
    rng = np.random.default_rng(seed)
    y, hardness = rng.integers(classes, size=rows, dtype=np.uint8), rng.random(rows, np.float32)
    labels = np.empty((members, rows), np.uint8)
    for member in labels:
        guesses = rng.random(rows, np.float32) < hardness * rng.uniform(0.4, 0.8)
        member[:] = np.where(guesses, rng.integers(classes, size=rows, dtype=np.uint8), y)
    return labels, y


def hardware():
    return f"{platform.machine()}, Python {platform.python_version()}, numpy {np.__version__}"
