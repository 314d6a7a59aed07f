"""What does dynamic selection gain, and at what cost? One rotation of the perceptron protocol.

It needs DESlib, to compare labels and times. There, perceptrons have no probabilities, so meta-des
is compared on a pool of logistic regressions.
"""

import functools

import numpy as np
import pandas as pd
from common import arguments, fastest, files, show
from deslib.base import BaseDS
from deslib.dcs import OLA
from deslib.des import DESP, KNORAE, KNORAU, METADES
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.validation import validate_data

from ensprune_core import prune, read_table, route

PEERS = {"ola": OLA, "knora-e": KNORAE, "des-p": DESP, "knora-u": KNORAU, "meta-des": METADES}
BaseDS._validate_data = validate_data  # scikit-learn 1.7 took that method away.


def compared(path):
    table = read_table(path)
    X, y = pd.get_dummies(table.X).fillna(0).to_numpy(float), np.unique_inverse(table.y)[1]
    X, rest, y, later = train_test_split(X, y, train_size=min(3000, len(y) // 2), random_state=0)
    X, rest, later = (
        MinMaxScaler().fit(X).transform(X),
        MinMaxScaler().fit(X).transform(rest[:3000]),
        later[:3000],
    )
    new, test, y_new, y_test = train_test_split(rest, later, test_size=1 / 3, random_state=0)
    new, y_new = new[np.isin(y_new, y)], y_new[np.isin(y_new, y)]
    pool = BaggingClassifier(Perceptron(), 100, random_state=0).fit(X, y)
    fixed = {
        "full pool": pool,
        "first 10": prune(pool, new, selection=range(10)),
        "7 neighbours": KNeighborsClassifier(7).fit(new, y_new),
        "random forest": RandomForestClassifier(random_state=0).fit(X, y),
    }
    for name, model in fixed.items():
        yield {"model": name, "accuracy": 100 * model.score(test, y_test)}
    for name in [*PEERS, "knora-u(pruner=divp)", "knora-u(pruner=random, size=10)"]:
        local = route(pool, new, y_new, name, random_state=0)
        row = {"model": name, "accuracy": 100 * local.score(test, y_test)}
        row["members"] = local.cost(test).mean()
        if name in PEERS and len(np.unique(y_new)) == len(np.unique(y)) == y.max() + 1:
            own = pool
            if name == "meta-des":
                own = BaggingClassifier(LogisticRegression(), 20, random_state=0).fit(X, y)
                local = route(own, new, y_new, name)
            peer = PEERS[name](own).fit(new, y_new)
            times = [fastest(functools.partial(model.predict, test), 2) for model in (peer, local)]
            row["as DESlib, %"] = 100 * np.mean(peer.predict(test) == local.predict(test))
            row["times faster"] = times[0] / times[1]
        yield row


if __name__ == "__main__":
    given = arguments(__doc__)
    runs = pd.DataFrame(row | {"data": p.name} for p in files(given.data) for row in compared(p))
    full = runs["data"].map(runs[runs["model"] == "full pool"].set_index("data")["accuracy"])
    groups = (
        runs.assign(gain=runs["accuracy"] - full).drop(columns="data").groupby("model", sort=False)
    )
    show("Dynamic selection", groups.mean().assign(**{"±": groups["gain"].sem()}).reset_index())
