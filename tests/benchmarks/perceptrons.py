"""The perceptron protocol: DivP at its own size, and every pruner at 11 of 100, also of trees."""

import numpy as np
import pandas as pd
from common import PERCEPTRON_PROTOCOL, PERCEPTRONS, arguments, files, show

from ensprune_core import compare, components, prune, summarise
from ensprune_core.io.reading import Reading
from ensprune_core.study.datasets import data_sets
from ensprune_core.study.design import Design
from ensprune_core.study.folds import folds_of
from ensprune_core.study.protocol import TrainedFold

# Aliases, the baselines that every study has, and what cannot run on this pool.
SKIPPED = {
    "agob",
    "cross-validated",
    "pobe",
    "smooth-greedy",
    "early-stopping",
    "random",
    "best-single",
    "exhaustive",
    "regression-ordering",
}


def against_full(results):
    """Each method's summary, with its own signed-rank interval against the full pool."""
    (summary,) = summarise(results)
    pairs = [
        summarise(results[results["method"].isin([method, "full"])])[0].versus("full")
        for method in summary.methods["method"]
        if method != "full"
    ]
    table = summary.methods.merge(pd.concat(pairs), "left", "method")
    return table[["method", "score", "size", "rank", "estimate", "low", "high"]]


def divp(given):
    options = {"out": f"{given.out}/divp", "jobs": given.jobs, **PERCEPTRON_PROTOCOL}
    show("DivP at its own size", against_full(compare(files(given.data), "divp", **options)))


def catalogue(given, name="perceptrons", pools=PERCEPTRONS):
    methods = {name: name for name in components("pruner") if name not in SKIPPED}
    methods["auto"] = "auto(refit=false)"
    options = PERCEPTRON_PROTOCOL | {
        "out": f"{given.out}/{name}",
        "jobs": given.jobs,
        "pools": pools,
    }
    results = compare(files(given.data), methods, sizes=11, **options)
    show(f"Every pruner at 11 of 100 {name}, against the full pool", against_full(results))


def trees(given):
    catalogue(given, "trees", {"100 trees": "bagging(size=100)"})


def with_training_rows(given):
    """`auto` on the same folds and pools, selecting on the training and the selection rows."""
    tables = [
        data.sampled(PERCEPTRON_PROTOCOL["max_rows"], 0)
        for data in data_sets(files(given.data), None, Reading())
    ]
    gains = {}
    for fold in folds_of(Design(methods="auto", pools=PERCEPTRONS), tables):
        trained = TrainedFold(fold)
        opened, test = trained.split.data.pool, trained.test
        pool = opened.wrap(opened.model)
        small = prune(pool, trained.known.X, trained.known.y, size=11)
        gains.setdefault(fold.data.name, []).append(
            small.score(test.X, test.y) - pool.score(test.X, test.y)
        )
    means = np.mean(list(gains.values()), axis=1)
    show(
        "auto with the training rows too",
        [{"difference": means.mean(), "s.e.": means.std(ddof=1) / np.sqrt(len(means))}],
    )


if __name__ == "__main__":
    given = arguments(
        __doc__, out="perceptrons", jobs=1, only="divp,catalogue,trees,with_training_rows"
    )
    for part in given.only.split(","):
        globals()[part](given)
