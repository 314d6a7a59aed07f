"""Dynamic selection: members are judged on the selection rows next to each new row."""

from typing import Any

import attrs
import numpy as np
from attrs.validators import ge, gt, le

from ensprune_core import Array, DynamicRouter, PoolOutputs, blocks

_TRAINED_CELLS = 1 << 20


@attrs.define(kw_only=True)
class Ola(DynamicRouter):
    """Overall local accuracy: asks the one member that is right on the most neighbours."""

    reference = "Woods, Kegelmeyer and Bowyer 1997"

    def weigh(self, learned: dict[str, Any], near: Array, answers: PoolOutputs | None) -> Array:
        counts = learned["right"][near].sum(axis=1)
        return np.asarray(counts.argmax(axis=1)[:, None] == np.arange(counts.shape[1]))


@attrs.define(kw_only=True)
class KnoraU(DynamicRouter):
    """A member gets a vote for each neighbour on which it is right."""

    reference = "Ko, Sabourin and Britto 2008"

    def weigh(self, learned: dict[str, Any], near: Array, answers: PoolOutputs | None) -> Array:
        return np.asarray(learned["right"][near].sum(axis=1))


@attrs.define(kw_only=True)
class KnoraE(DynamicRouter):
    """Asks the members that are right on every neighbour, dropping the farthest until some are."""

    reference = "Ko, Sabourin and Britto 2008"

    def weigh(self, learned: dict[str, Any], near: Array, answers: PoolOutputs | None) -> Array:
        streaks = np.logical_and.accumulate(learned["right"][near], axis=1).sum(axis=1)
        return np.asarray(streaks == streaks.max(axis=1, keepdims=True))


@attrs.define(kw_only=True)
class DesP(DynamicRouter):
    """Asks the members that do better on the neighbours than a random guess would."""

    reference = "Woloszynski et al. 2012"

    def weigh(self, learned: dict[str, Any], near: Array, answers: PoolOutputs | None) -> Array:
        return np.asarray(learned["right"][near].sum(axis=1) * learned["n_classes"] > self.k)


@attrs.define(kw_only=True)
class MetaDes(DynamicRouter):
    """A naive Bayes model learns when a member is right, and those above `threshold` vote.

    It sees how the member did on the neighbours and on the `profiles` rows that the pool answers
    most alike, and how sure it is of the row. So every member is asked.
    """

    asks_all = True
    reference = "Cruz et al. 2015"
    reading = "naive Bayes on all rows, as in DESlib"

    profiles: int = attrs.field(default=5, validator=ge(1))
    threshold: float = attrs.field(default=0.5, validator=[gt(0), le(1)])

    def learn(self, outputs: PoolOutputs, near: Array) -> dict[str, Any]:
        from sklearn.naive_bayes import MultinomialNB
        from sklearn.neighbors import NearestNeighbors

        search = NearestNeighbors(n_neighbors=self.profiles).fit(_profiles(outputs))
        support = outputs.soft[:, np.arange(outputs.n_rows), outputs.y].T
        learned = super().learn(outputs, near) | {"support": support, "search": search}
        alike, model = search.kneighbors(return_distance=False), MultinomialNB()
        for rows in blocks(outputs.n_rows, outputs.n_members * self.k, _TRAINED_CELLS):
            features = _features(learned, near[rows], alike[rows], outputs.rows(rows))
            model.partial_fit(features, learned["right"][rows].ravel(), [False, True])
        return learned | {"model": model}

    def weigh(self, learned: dict[str, Any], near: Array, answers: PoolOutputs | None) -> Array:
        assert answers is not None
        alike = learned["search"].kneighbors(_profiles(answers), return_distance=False)
        chances = learned["model"].predict_proba(_features(learned, near, alike, answers))[:, 1]
        return np.asarray(chances.reshape(len(near), -1) > self.threshold)


def _profiles(outputs: PoolOutputs) -> Array:
    """All members' answers for each row."""
    return outputs.soft.transpose(1, 0, 2).reshape(outputs.n_rows, -1)


def _features(learned: dict[str, Any], near: Array, alike: Array, answers: PoolOutputs) -> Array:
    """One line for each row and member, in tenths, since the model takes counts."""
    right, sureness = learned["right"][near], answers.soft.max(axis=2).T[:, None]
    parts = [right, learned["support"][near], right.mean(axis=1, keepdims=True)]
    features = np.concatenate([*parts, learned["right"][alike], sureness], axis=1)
    counts = np.digitize(features, np.linspace(0.1, 1, 10))
    return counts.transpose(0, 2, 1).reshape(-1, counts.shape[1])
