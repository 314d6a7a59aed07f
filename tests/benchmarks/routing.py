"""How many members does a row need? The two protocols of cascades.

Trees: half of the rows train, a quarter set the thresholds and a quarter test. LightGBM's own early
stop gets the lowest margin that changes no more test labels than ours did.
"""

import lightgbm
import numpy as np
import pandas as pd
from common import arguments, fastest, files, show
from sklearn.ensemble import RandomForestClassifier

from ensprune_core import PoolOutputs, fit_policy, prune, read_table, route

LARGE, SEEDS = 5000, (1, 5, 10, 50, 100)


def own_early_stop(model, X, changed):
    """Times fewer rounds, where the margin is looked at after every fifth, as a user might set."""
    booster, rounds = model.booster_, np.arange(5, model.n_estimators + 1, 5)
    steps = [
        booster.predict(X, raw_score=True, start_iteration=n - 5, num_iteration=5) for n in rounds
    ]
    scores = np.cumsum(steps, axis=0).reshape(len(rounds), len(X), -1)
    scores = np.concatenate([-scores, scores], axis=2) if scores.shape[2] == 1 else scores
    labels, leads = scores.argmax(axis=2), np.diff(np.sort(scores)[..., -2:])[..., 0]
    leads[-1] = np.inf
    for margin in np.geomspace(0.05, 50, 200):
        stage = (leads > margin).argmax(axis=0)
        if np.mean(labels[stage, np.arange(len(X))] != labels[-1]) <= changed:
            return rounds[-1] / rounds[stage].mean()
    return 1.0


def exits(path, seed):
    table = read_table(path)
    X = np.ascontiguousarray(table.X.to_numpy(float))
    order = np.random.default_rng(seed).permutation(len(X))
    train, new, test = np.split(order, [len(X) // 2, 3 * len(X) // 4])
    models = {
        "forest": RandomForestClassifier(256, random_state=seed),
        "LightGBM": lightgbm.LGBMClassifier(n_estimators=300, learning_rate=0.05, verbose=-1),
    }
    for name, model in models.items():
        rows, size = X[test], model.fit(X[train], table.y[train]).n_estimators
        fast = route(model, X[new], max_changed=0.005, random_state=seed)
        whole, changed = (
            prune(model, rows[:9], selection=range(size)),
            np.mean(fast.predict(rows) != model.predict(rows)),
        )
        seconds = [
            fastest(lambda own=own, rows=rows: own.predict_proba(rows)) for own in (whole, fast)
        ]
        yield {
            "model": name,
            "data": table.name,
            "fewer": size / fast.cost(rows).mean(),
            "faster": seconds[0] / seconds[1],
            "changed, %": 100 * changed,
            "certain": size / route(model, X[new]).cost(rows).mean(),
            "own early stop": own_early_stop(model, rows, changed)
            if name == "LightGBM"
            else np.nan,
        }


def cascades(path):
    saved = np.load(path)
    extras = {key: saved[key] for key in ("confidences", "costs")}
    outputs = PoolOutputs.from_labels(saved["labels"], saved["y"], **extras)
    best = outputs.correct.mean(axis=1).argmax()
    for budget in [outputs.costs[best] / 2, *([2.5, 5.0, 10.0] if path.stem == "rafdb" else [])]:
        runs = []
        for seed in SEEDS:
            order = np.random.RandomState(seed).permutation(outputs.n_rows)
            fit, test = map(outputs.rows, np.split(order, [len(order) // 2]))
            policy = fit_policy(fit, max_cost=budget, random_state=0)
            accuracy = np.mean(policy.predict(test) == test.classes[test.y])
            runs.append([accuracy, test.correct[best].mean(), policy.cost(test).mean() / budget])
        means = dict(
            zip(
                ("cascade", "best member", "of the budget"),
                100 * np.mean(runs, axis=0),
                strict=True,
            )
        )
        yield {"data": path.stem, "budget": budget, **means}


if __name__ == "__main__":
    given = arguments(__doc__, repeats=2, only="trees,cascades")
    if "trees" in given.only:
        large = [path for path in files(given.data) if len(read_table(path).y) > LARGE]
        runs = pd.DataFrame(
            row for path in large for seed in range(given.repeats) for row in exits(path, seed)
        )
        means = runs.groupby(["model", "data"]).mean()
        show("Early exit", means.reset_index())
        show("Geometric means", np.exp(np.log(means).groupby("model").mean()).reset_index())
    if "cascades" in given.only:
        paths = sorted((given.data / "cascades").glob("*.npz"))
        show("Cascades", [row for path in paths for row in cascades(path)])
