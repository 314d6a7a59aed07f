"""The perceptron protocol: DivP at its own size, and every pruner at 11 of 100."""

import numpy as np
from common import PERCEPTRON_PROTOCOL, PERCEPTRONS, arguments, files, show

from ensprune_core import compare, components, prune, summarise
from ensprune_core.study.design import Design, sampled, tables_of
from ensprune_core.study.protocol import TrainedFold
from ensprune_core.study.runner import folds_of

# Aliases, the baselines that every study has, and what cannot run on this pool.
SKIPPED = {
    "agob",
    "pobe",
    "smooth-greedy",
    "early-stopping",
    "random",
    "best-single",
    "exhaustive",
    "regression-ordering",
}


def divp(given):
    results = compare(
        files(given.data), "divp", out=given.out, jobs=given.jobs, **PERCEPTRON_PROTOCOL
    )
    (summary,) = summarise(results)
    show(
        "DivP at its own size",
        summary.methods.merge(summary.versus("full"), "left", "method")[
            ["method", "score", "size", "difference", "low", "high"]
        ],
    )


def catalogue(given):
    methods = [name for name in components("pruner") if name not in SKIPPED]
    results = compare(
        files(given.data), methods, sizes=11, out=given.out, jobs=given.jobs, **PERCEPTRON_PROTOCOL
    )
    (summary,) = summarise(results)
    table = summary.methods.merge(summary.versus("full"), "left", "method")
    show(
        "Every pruner at 11 of 100, against the full pool",
        table[["method", "score", "size", "rank", "difference", "low", "high"]],
    )


def with_training_rows(given):
    """`auto` on the same folds and pools, selecting on the training and the selection rows."""
    tables = [
        sampled(t, PERCEPTRON_PROTOCOL["max_rows"], 0)
        for t in tables_of(files(given.data), None, (), None)
    ]
    gains = {}
    for fold in folds_of(Design(methods="auto", pools=PERCEPTRONS), tables):
        trained = TrainedFold(fold)
        pool, test = trained.pool.wrap(trained.pool.model), trained.test
        small = prune(pool, trained.known.X, trained.known.y, size=11)
        gains.setdefault(fold.table.name, []).append(
            small.score(test.X, test.y) - pool.score(test.X, test.y)
        )
    means = np.mean(list(gains.values()), axis=1)
    show(
        "auto with the training rows too",
        [{"difference": means.mean(), "s.e.": means.std(ddof=1) / np.sqrt(len(means))}],
    )


if __name__ == "__main__":
    given = arguments(__doc__, out="perceptrons", jobs=1, only="divp,catalogue,with_training_rows")
    for part in given.only.split(","):
        globals()[part](given)
