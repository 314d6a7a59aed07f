"""Rules that fit a second model on the kept members' outputs."""

import itertools
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, FusionRule, PoolOutputs, shares

from .means import weighted_mean

_FITTED = ("coef_", "intercept_", "classes_")


@attrs.define(kw_only=True)
class Stacking(FusionRule):
    """Logistic or ridge regression on the members' held-out or out-of-fold outputs."""

    tasks = ("classification", "regression")
    learns = True
    revision = 4
    reference = "Wolpert 1992"
    cost = "one linear fit on LC features"

    def fit(self, outputs: PoolOutputs) -> Any:
        from sklearn.dummy import DummyClassifier
        from sklearn.linear_model import LogisticRegression, Ridge

        # The penalty is the same in any unit of the target and of the weights.
        weights = shares(outputs.row_weights) * np.count_nonzero(outputs.row_weights)
        ridge = Ridge(alpha=float(np.var(outputs.y[weights > 0])) / 10 or 1.0)
        model = LogisticRegression(max_iter=1000) if outputs.n_classes else ridge
        if outputs.n_classes and not np.ptp(outputs.y):
            model = DummyClassifier()
        return model.fit(_features(outputs), outputs.y, sample_weight=weights)

    def fuse(self, outputs: PoolOutputs, state: Any = None) -> Array:
        if not outputs.n_classes:
            return np.asarray(state.predict(_features(outputs)))
        fused = np.zeros((outputs.n_rows, outputs.n_classes))
        fused[:, state.classes_] = state.predict_proba(_features(outputs))
        return fused

    def state_to_json(self, state: Any) -> Any:
        return {
            key: np.asarray(getattr(state, key)).tolist() for key in _FITTED if hasattr(state, key)
        }

    def state_from_json(self, document: Any) -> Any:
        from sklearn.dummy import DummyClassifier
        from sklearn.linear_model import LogisticRegression, Ridge

        if "coef_" not in document:
            return DummyClassifier().fit([[0]], document["classes_"])
        model = LogisticRegression() if "classes_" in document else Ridge()
        vars(model).update({key: np.array(document[key]) for key in _FITTED if key in document})
        return model


def _features(outputs: PoolOutputs) -> Array:
    return outputs.soft.transpose(1, 0, 2).reshape(outputs.n_rows, -1).astype(float)


@attrs.define(kw_only=True)
class PairwiseFusionMatrix(FusionRule):
    """Each pair votes for the class that its two labels most often stood for.

    With `soft`, it gives the class frequencies instead. A pair that never gave those two labels
    abstains, and if all abstain the majority decides.
    """

    learns = True
    reference = "Ko et al. 2007"
    reading = "the details"
    cost = "L²N"

    soft: bool = False

    def fit(self, outputs: PoolOutputs) -> list[tuple[Array, Array]]:
        """For each pair, the label pairs that occurred and the true classes' counts under them."""
        tables = []
        for cells in _cells(outputs):
            seen, position = np.unique(cells, return_inverse=True)
            counts = np.zeros((len(seen), outputs.n_classes))
            np.add.at(counts, (position, outputs.y), outputs.row_weights)
            tables.append((seen, counts))
        return tables

    def fuse(self, outputs: PoolOutputs, state: Any = None) -> Array:
        votes = np.zeros((outputs.n_rows, outputs.n_classes))
        for cells, (seen, counts) in zip(_cells(outputs), state, strict=True):
            position = np.searchsorted(seen, cells).clip(max=len(seen) - 1)
            speaks = (seen[position] == cells) & counts.any(axis=1)[position]
            opinion = (
                shares(counts) if self.soft else np.eye(outputs.n_classes)[counts.argmax(axis=1)]
            )
            votes[speaks] += opinion[position[speaks]]
        majority = weighted_mean(outputs, of_labels=True)
        return np.where(votes.any(axis=1, keepdims=True), shares(votes), majority)

    def state_to_json(self, state: Any) -> Any:
        return [[seen.tolist(), counts.tolist()] for seen, counts in state]

    def state_from_json(self, document: Any) -> Any:
        return [(np.array(seen), np.array(counts)) for seen, counts in document]


def _cells(outputs: PoolOutputs) -> Iterator[Array]:
    for first, second in itertools.combinations(outputs.labels, 2):
        yield np.where(
            np.maximum(first, second) < outputs.n_classes,
            first.astype(np.intp) * outputs.n_classes + second,
            -1,
        )
