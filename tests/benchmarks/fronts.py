"""Which method gives the best front of accuracy against cost? Hypervolumes on test rows."""

import numpy as np
import pandas as pd
from common import arguments, files, show
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from ensprune_core import PoolOutputs, curve, read_table

METHODS = ("quality-diversity", "pareto", "reduce-error")


def outputs_of(path, seed):
    """60 trees of depths 1 to 12, bagged on half the rows. Nodes are their cost."""
    table, rng = read_table(path), np.random.default_rng(seed)
    X = pd.get_dummies(table.X).to_numpy(float)
    train, rest = (
        rows[:3000]
        for rows in train_test_split(np.arange(len(X)), test_size=0.5, random_state=seed)
    )
    trees = []
    for member in range(60):
        rows = rng.choice(train, len(train))
        tree = DecisionTreeClassifier(
            max_depth=1 + member % 12, max_features="sqrt", random_state=member
        )
        trees.append(tree.fit(X[rows], table.y[rows]))
    costs = [tree.tree_.node_count for tree in trees]
    return PoolOutputs.from_labels(
        [tree.predict(X[rest]) for tree in trees], table.y[rest], costs=costs
    )


if __name__ == "__main__":
    given, found = arguments(__doc__, seeds=3), []
    for path in files(given.data):
        for seed in range(given.seeds):
            outputs = outputs_of(path, seed)
            for by in ("size", "cost"):
                for method in METHODS:
                    areas = curve(outputs, method=method, by=by, random_state=seed).attrs[
                        "hypervolume"
                    ]
                    found.append({"data": path.name, "by": by, "method": method, **areas})
    for by, own in pd.DataFrame(found).groupby("by"):
        means = own.groupby(["data", "method"])[["pruned", "first_k"]].mean()
        gains = means["pruned"].unstack().pipe(lambda t: t.sub(t["reduce-error"], axis=0))
        table = means.groupby("method").mean().assign(gain=gains.mean(), error=gains.sem())
        show(f"Hypervolume by {by}, and the gain over reduce-error", table.reset_index())
