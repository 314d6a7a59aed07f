"""Pools whose members differ in the features that they see."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import attrs
import numpy as np
from attrs.validators import ge

from ensprune_core import Array, PoolBuilder, report_progress, shares, split_rows, warn

from .._kernels.counts import ratio
from .._kernels.fronts import bred, evolve_front
from ..adapters.committees import voting_of
from .learners import fit_member, matrix
from .wrapped import pool_size


class _Masks:
    """Fits members on feature masks, and remembers what each predicts on validation rows."""

    def __init__(
        self, learner: Any, X: Any, y: Array, weights: Array | None, rng: np.random.Generator
    ) -> None:
        self.learner, self.X, self.weights, self.rng = learner, matrix(X), weights, rng
        self.classes, self.codes = np.unique(y, return_inverse=True)
        self.width = self.X.shape[1]
        self.said: dict[bytes, Array] = {}
        #: For each mask, the features of it that its member never reads.
        self.unread: dict[bytes, Array] = {}

    def hold_out(self, share: float = 1 / 3) -> None:
        self.training, self.held = split_rows(share, self.codes, self.rng)
        self.truth = self.codes[self.held]

    def random(self, count: int) -> Array:
        masks = self.rng.random((count, self.width)) < 0.5
        masks[np.arange(count), self.rng.integers(self.width, size=count)] |= ~masks.any(axis=1)
        return masks

    def member(self, mask: Array, rows: Array | slice) -> Any:
        weights = None if self.weights is None else self.weights[rows]
        return fit_member(
            self.learner,
            "classification",
            self.X[rows][:, mask],
            self.codes[rows],
            weights,
            self.rng,
        )

    def labels(self, masks: Iterable[Array]) -> Array:
        """(masks, validation rows), with one fit for each distinct mask."""
        keys = []
        for mask in masks:
            keys.append(key := mask.tobytes())
            if key not in self.said:
                member = self.member(mask, self.training)
                self.said[key] = member.predict(self.X[self.held][:, mask])
                self.unread[key] = np.zeros_like(mask)
                if hasattr(member, "tree_"):
                    self.unread[key][mask] = ~np.isin(range(mask.sum()), member.tree_.feature)
        return np.array([self.said[key] for key in keys])

    def vote(self, labels: Array) -> Array:
        return np.asarray(np.eye(len(self.classes), dtype=int)[labels].sum(axis=0).argmax(axis=1))

    def pool(self, masks: Iterable[Array], soft: bool = False) -> Any:
        """The members, refitted on all rows, each behind a step that picks its columns."""
        from sklearn.compose import ColumnTransformer
        from sklearn.pipeline import Pipeline

        members = []
        for mask in masks:
            columns = ColumnTransformer([("kept", "passthrough", np.flatnonzero(mask).tolist())])
            members.append(
                Pipeline(
                    [("columns", columns.fit(self.X)), ("model", self.member(mask, slice(None)))]
                )
            )
        return voting_of(members, self.classes, soft and hasattr(members[0], "predict_proba"))


class _OnFeatures(PoolBuilder):
    tasks = ("classification",)
    reading = "the whole rule"


@attrs.define(kw_only=True)
class InputDecimation(_OnFeatures):
    """One member a class, on the half of the features most correlated with that class."""

    reference = "Oza and Tumer 1999"
    cost = "C fits"

    learner: Any = "tree"

    def fit(
        self, X: Any, y: Array, task: str, row_weights: Array | None, rng: np.random.Generator
    ) -> Any:
        data = _Masks(self.learner, X, y, row_weights, rng)
        centred = np.nan_to_num(data.X - np.nanmean(data.X, axis=0))
        spread = np.linalg.norm(centred, axis=0) * (np.ptp(centred, axis=0) > 0)
        strength = ratio(np.abs(np.eye(len(data.classes))[data.codes].T @ centred), spread)
        ranks = np.argsort(np.argsort(-strength, axis=1, kind="stable"), axis=1)
        if len(data.classes) == 2:
            warn(
                "input-decimation has two members on the same features, since two classes "
                "correlate with them alike. For two classes, use random-subspace."
            )
        return data.pool(ranks < math.ceil(data.width / 2), soft=True)


@attrs.define(kw_only=True)
class HillClimbingFeatures(_OnFeatures):
    """Flips features while that lowers a member's error or raises its ambiguity.

    The other of the two may worsen by 5% at most. A third of the rows validate. It fits about one
    model for each member and feature, so on wide data give it a small `size`.
    """

    reference = "Zenobi and Cunningham 2001"
    cost = "L fits for each feature and pass"
    revision = 2

    size: int = pool_size()
    passes: int = attrs.field(default=5, validator=ge(0))
    learner: Any = "tree"

    def fit(
        self, X: Any, y: Array, task: str, row_weights: Array | None, rng: np.random.Generator
    ) -> Any:
        data = _Masks(self.learner, X, y, row_weights, rng)
        data.hold_out()
        masks = data.random(self.size)
        one_hot = np.eye(len(data.classes))
        votes = one_hot[data.labels(masks)].sum(axis=0)

        def merit(own: Array, others: Array) -> tuple[float, float]:
            return np.mean(own != data.truth), np.mean(
                own != (others + one_hot[own]).argmax(axis=1)
            )

        for number in range(1, self.passes + 1):
            before = masks.copy()
            for position, mask in enumerate(masks):
                report_progress(f"Searching for features, pass {number}", position, self.size)
                votes -= one_hot[data.labels([mask])[0]]
                for flip in np.eye(data.width, dtype=bool):
                    # Without a feature that it never reads, a member would be the same.
                    if (mask ^ flip).any() and not data.unread[mask.tobytes()][flip]:
                        (error, ambiguity), (new_error, new_ambiguity) = (
                            merit(own, votes) for own in data.labels([mask, mask ^ flip])
                        )
                        gains = new_error < error or new_ambiguity > ambiguity
                        if (
                            gains
                            and new_error <= 1.05 * error
                            and new_ambiguity >= 0.95 * ambiguity
                        ):
                            mask ^= flip
                votes += one_hot[data.labels([mask])[0]]
            if np.array_equal(masks, before):
                break
        return data.pool(masks)


@attrs.define(kw_only=True)
class GeneticFeatures(_OnFeatures):
    """Evolves feature masks on accuracy plus `alpha` times disagreement with the others."""

    reference = "Tsymbal, Pechenizkiy and Cunningham 2005"
    cost = "one fit an offspring"

    size: int = pool_size(25)
    offspring: int = attrs.field(default=100, validator=ge(1))
    generations: int = attrs.field(default=10, validator=ge(0))
    alpha: float = attrs.field(default=1.0, validator=ge(0))
    learner: Any = "tree"

    def fit(
        self, X: Any, y: Array, task: str, row_weights: Array | None, rng: np.random.Generator
    ) -> Any:
        data = _Masks(self.learner, X, y, row_weights, rng)
        data.hold_out()
        masks = data.random(self.size)
        for generation in range(self.generations):
            report_progress("Evolving features", generation, self.generations)
            children = bred(masks, self.offspring, rng)
            everyone = np.vstack([masks, children[children.any(axis=1) & ~children.all(axis=1)]])
            right = (data.labels(everyone) == data.truth).astype(float)
            current = right[: self.size]
            apart = (right @ (1 - current).T + (1 - right) @ current.T).sum(axis=1) / len(
                data.truth
            )
            others = np.maximum(1, self.size - (np.arange(len(everyone)) < self.size))
            fitness = right.mean(axis=1) + self.alpha * apart / others
            masks = everyone[
                rng.choice(len(everyone), self.size, replace=False, p=shares(fitness + 1e-9))
            ]
        return data.pool(masks)


@attrs.define(kw_only=True)
class MultiobjectiveFeatures(_OnFeatures):
    """Evolves masks on error and feature count, then subsets of them on error and ambiguity.

    A second set of validation rows chooses from the last front, so the size is automatic.
    """

    reference = "Oliveira, Morita and Sabourin 2006"
    cost = "one fit for each distinct mask"

    population: int = attrs.field(default=40, validator=ge(2))
    generations: int = attrs.field(default=10, validator=ge(0))
    learner: Any = "tree"

    def fit(
        self, X: Any, y: Array, task: str, row_weights: Array | None, rng: np.random.Generator
    ) -> Any:
        data = _Masks(self.learner, X, y, row_weights, rng)
        data.hold_out(0.5)
        first, second = split_rows(0.5, data.truth, rng)

        def error(labels: Array, rows: Array) -> float:
            return float(np.mean(data.vote(labels[:, rows]) != data.truth[rows]))

        def front(start: Array, costs: Callable[[Array], tuple[float, float]]) -> Array:
            return evolve_front(start, costs, self.generations, rng)

        masks = front(
            data.random(self.population),
            lambda mask: (error(data.labels([mask]), first), mask.sum()),
        )
        labels = data.labels(masks)

        def ambiguity(some: Array) -> float:
            return float(np.mean(some[:, first] != data.vote(some[:, first])))

        start = np.vstack(
            [np.ones(len(masks), bool), rng.random((self.population - 1, len(masks))) < 0.5]
        )
        teams = front(start, lambda team: (error(labels[team], first), -ambiguity(labels[team])))
        return data.pool(masks[min(teams, key=lambda team: error(labels[team], second))])
