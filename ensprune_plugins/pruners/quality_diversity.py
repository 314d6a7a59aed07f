"""Pruning as a search for the best subset of every kind."""

import attrs
import numpy as np
from attrs.validators import ge

from ensprune_core import Array, Judge, PoolOutputs, Pruner, Selection, shares

from .common import best_of, improves, trimmed

_BATCH, _SAMPLED_ROWS = 64, 2000


@attrs.define(kw_only=True)
class QualityDiversity(Pruner):
    """Keeps the best subset for each size, diversity and cost, and breeds new ones from those.

    Diversity is one less the mean correlation of the members' errors, and is cut into `bins`. The
    sum of their `costs` is cut at each doubling. The result is the subset with the lowest loss, of
    up to the size or `max_size`. Its `front` has those that none dominates, and `details["front"]`
    their size, loss and cost.
    """

    searches_size = True
    finds_front = True
    supports_mask = False
    reference = "Purucker et al. 2023; Maier and Purucker 2024"
    reading = "a fixed grid and equal weights, where the papers slide the bins and repeat members"
    cost = "LN an evaluation"
    revision = 2

    budget: int = attrs.field(default=5000, validator=ge(1))
    max_size: int = attrs.field(default=16, validator=ge(1))
    bins: int = attrs.field(default=4, validator=ge(1))

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        most, alike = min(size or self.max_size, outputs.n_members), _correlations(outputs)
        costs = np.asarray(outputs.costs if outputs.has("costs") else np.ones(outputs.n_members))
        pairs = alike[~np.eye(len(alike), dtype=bool)] if len(alike) > 1 else alike
        edges = np.quantile(pairs, np.linspace(0, 1, self.bins + 1)[1:-1])
        archive: dict[tuple[int, ...], tuple[float, Array]] = {}
        subsets, spent = _starts(judge.ranking, costs, most), 0
        while True:
            cells = _cells(subsets, alike, costs, edges)
            for cell, loss, subset in zip(cells, judge.losses(subsets), subsets, strict=True):
                if cell not in archive or improves(loss, archive[cell][0]):
                    archive[cell] = float(loss), subset
            spent += len(subsets)
            if spent >= self.budget or not judge.go_on(spent, self.budget):
                break
            subsets = _offspring(
                list(archive.values()), most, min(_BATCH, self.budget - spent), rng
            )
        ranked = sorted(archive.values(), key=lambda entry: (entry[0], entry[1].sum()))
        points = [(own.sum(), loss, costs[own].sum()) for loss, own in ranked]
        distinct, places = np.unique(points, axis=0, return_index=True)
        is_unbeaten = (distinct[:, None] >= distinct).all(axis=2).sum(axis=1) == 1
        front = [Selection(best_of(ranked[i][1], size, judge)) for i in sorted(places[is_unbeaten])]
        listed = [[int(count), *rest] for count, *rest in distinct[is_unbeaten].tolist()]
        chosen = best_of(ranked[0][1], size, judge)
        return Selection(chosen, front=front, details={"front": listed})


def _starts(ranking: Array, costs: Array, most: int) -> Array:
    """The best member, the best two and so on, and each member that beats all cheaper ones."""
    is_cheapest = np.diff(np.minimum.accumulate(costs[ranking]), prepend=costs[ranking[0]]) < 0
    alone = ranking[is_cheapest][:, None] == np.arange(len(costs))
    return np.vstack([np.tri(most, len(costs), dtype=bool)[:, ranking.argsort()], alone])


def _cells(subsets: Array, alike: Array, costs: Array, edges: Array) -> list[tuple[int, ...]]:
    """Each subset's size, its bin among the `edges` of similarity, and the order of its cost."""
    counts = subsets.sum(axis=1)
    similarity = ((subsets @ alike) * subsets).sum(axis=1) / (counts * (counts - 1)).clip(1)
    doublings = np.frexp(subsets @ costs / (costs.max() or 1) + 1e-12)[1]
    return list(
        map(tuple, np.column_stack([counts, edges.searchsorted(similarity), doublings]).tolist())
    )


def _correlations(outputs: PoolOutputs) -> Array:
    """Those of the members' errors, with 0 for a member and itself or for one that never errs."""
    some = outputs.rows(slice(None, None, 1 + outputs.n_rows // _SAMPLED_ROWS))
    errors = (some.correct if some.n_classes else some.values - some.y).reshape(some.n_members, -1)
    weights = shares(some.row_weights.repeat(some.n_targets))
    errors = (errors - (errors @ weights)[:, None]) * np.sqrt(weights)
    errors /= np.linalg.norm(errors, axis=1, keepdims=True).clip(1e-300)
    return np.asarray((errors @ errors.T).round(9) * (1 - np.eye(len(errors))))


def _offspring(
    archive: list[tuple[float, Array]], most: int, count: int, rng: np.random.Generator
) -> Array:
    """Half are crossed with a mate. Each then gains a member, loses one, or both."""
    losses, subsets = map(np.array, zip(*archive, strict=True))
    rivals = rng.integers(len(archive), size=(2, 2, count))
    mother, father = subsets[np.where(losses[rivals[0]] <= losses[rivals[1]], rivals[0], rivals[1])]
    crossed = (rng.random(mother.shape) < 0.5) & (rng.random((count, 1)) < 0.5)
    children: Array = np.where(crossed, father, mother)
    moves = rng.integers(3, size=count)
    draws, rows = rng.random(children.shape), np.arange(count)
    gained, lost = (draws * ~children).argmax(axis=1), (draws * children).argmax(axis=1)
    children[rows, lost] &= moves == 0
    children[rows, gained] |= (moves < 2) | ~children.any(axis=1)
    return trimmed(children, most, np.argsort(rng.random(children.shape), axis=1))
