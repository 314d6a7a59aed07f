"""How much of a blend does one small model keep? The forest protocol, on sets above 1,000 rows.

The vote is of extra trees, LightGBM, a neural network and nearest neighbours. The folds are five
LightGBM models, each trained on four fifths of the training rows.
"""

import functools

import lightgbm
import numpy as np
from common import arguments, files, show
from regrowing import rival
from sklearn.ensemble import ExtraTreesClassifier, VotingClassifier
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from trees import measure, split

from ensprune_core import prune, read_table, resolve

NODES = 4000
BOOSTER = {"n_estimators": 100, "reg_lambda": 1, "n_jobs": 1, "verbose": -1}


def vote(X, y, seed):
    members = {
        "trees": ExtraTreesClassifier(random_state=seed),
        "booster": lightgbm.LGBMClassifier(**BOOSTER),
        "network": make_pipeline(StandardScaler(), MLPClassifier(random_state=seed)),
        "neighbours": make_pipeline(StandardScaler(), KNeighborsClassifier()),
    }
    full = VotingClassifier(list(members.items()), voting="soft").fit(X, y)
    return {
        "full": full,
        "first member": full.estimators_[0],
        "rival": rival(X, y, NODES, seed),
        "auto": prune(full, X, max_nodes=NODES, random_state=seed),
    }


def folds(X, y, seed):
    parts = KFold(5, shuffle=True, random_state=seed).split(X)
    models = [lightgbm.LGBMClassifier(**BOOSTER).fit(X[own], y[own]) for own, _ in parts]
    nodes = int(resolve("lightgbm", "adapter").nodes(models[0]).sum())
    return {
        "full": prune(models, X, selection=range(5)),
        "first member": models[0],
        "rival": lightgbm.LGBMClassifier(**BOOSTER).fit(X, y),
        "auto": prune(models, X, max_nodes=nodes, random_state=seed),
    }


def compared(path, seed, blend):
    X, X_test, y, y_test = split(path, seed)
    y, y_test = (np.unique(y).searchsorted(own) for own in (y, y_test))
    models = blend(X, y, seed).items()
    return [{"model": name, "score": 100 * own.score(X_test, y_test)} for name, own in models]


if __name__ == "__main__":
    given = arguments(__doc__, repeats=1, jobs=1, only="vote,folds")
    paths = [path for path in files(given.data) if len(read_table(path).y) > 1000]
    for blend in (own for own in (vote, folds) if own.__name__ in given.only):
        runs = measure(functools.partial(compared, blend=blend), paths, given.repeats, given.jobs)
        means = runs.pivot_table("score", "data", "model", sort=False)
        lost = means.rsub(means["full"], axis=0)
        means.loc["mean"], means.loc["lost"], means.loc["±"] = means.mean(), lost.mean(), lost.sem()
        show(blend.__name__.capitalize(), means.reset_index())
