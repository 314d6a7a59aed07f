"""DivP: weigh diversity measures, join similar members, colour the graph."""

import hashlib
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from attrs.validators import ge

from ensprune_core import (
    Array,
    Colouring,
    Combiner,
    GraphBuilder,
    Judge,
    Method,
    PairwiseMeasure,
    Point,
    PoolInfo,
    PoolOutputs,
    Pruner,
    SearchStrategy,
    Selection,
    Space,
    blocks,
    shares,
    stage,
)

from .._kernels.counts import ratio, twins
from .common import best_of, trimmed

FIVE_MEASURES = ("disagreement", "q-statistic", "correlation", "kappa", "double-fault")
RESIDUAL_MEASURES = ("residual-covariance", "residual-correlation")
#: From this size a candidate is not held back, and out of bag it is the default size.
HANDFUL = 12


@attrs.define(kw_only=True)
class DivP(Pruner):
    """Searches for weights on diversity measures whose graph colours into the best ensemble.

    Each colour class is a candidate, cut to its best members if it exceeds the size. A point's
    fitness is its best candidate's loss, and ties go to the smaller. Among thousands of candidates,
    one of a few members often has the fewest errors by luck. So a candidate of k < 12 members gets
    a handicap of `caution` times (1/√k - 1/√12) standard errors of the best member's error rate.
    A pair counts as one member.

    For regression the default measures become the two on residuals. Out of bag, a small candidate
    leaves rows without a voter and would always lose to a large one, so the size is 12 by default.
    """

    supports_mask = True
    reference = "Cavalcanti et al. 2016"
    reading = "the scaling, the threshold, the colouring, the search's settings and the handicap"
    revision = 2
    cost = "L²N, then L² + LN an evaluation"

    measures: Sequence[PairwiseMeasure] = stage(PairwiseMeasure, FIVE_MEASURES)
    combiner: Combiner = stage(Combiner, "weighted-sum")
    graph: GraphBuilder = stage(GraphBuilder, "threshold")
    colouring: Colouring = stage(Colouring, "dsatur")
    search: SearchStrategy = stage(SearchStrategy, "genetic")
    budget: int = attrs.field(default=1000, validator=ge(1))
    caution: float = attrs.field(default=1.0, validator=ge(0))

    def choose(self, info: PoolInfo) -> Method:
        swap = info.task == "regression" and tuple(map(str, self.measures)) == FIVE_MEASURES
        return attrs.evolve(self, measures=RESIDUAL_MEASURES) if swap else self  # type: ignore[arg-type]

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        if outputs.n_members == 1:
            return Selection([0])
        size = HANDFUL if size is None and outputs.unseen is not None else size
        searching, colouring = rng.spawn(2)
        run = _Run(self, outputs, size, judge, colouring)
        _, history = self.search.run(run.fitness, run.space, self.budget, searching, judge.go_on)
        return Selection(best_of(run.best["chosen"], size, judge), details=run.details(history))


def scaled_matrix(measure: PairwiseMeasure, outputs: PoolOutputs) -> Array:
    """A measure's matrix in 0..1 over the pairs, higher more diverse. A constant one becomes 0."""
    matrix = measure.checked_matrix(outputs) * (1 if measure.higher_is_diverse else -1)
    matrix = (matrix + matrix.T) / 2
    np.fill_diagonal(matrix, matrix[0, 1])
    spread = np.ptp(matrix)
    matrix = ratio(matrix - matrix.min(), spread * (spread > 1e-12 * np.abs(matrix).max()))
    np.fill_diagonal(matrix, 0)
    return matrix


def _handicaps(judge: Judge, caution: float) -> Array:
    """What is added to the loss of a candidate of 1, 2, ... members."""
    sizes, weights = np.arange(1, judge.outputs.n_members + 1), shares(judge.outputs.row_weights)
    # This breaks a tie between losses, and never outweighs a real difference.
    price = 1e-9 * (np.abs(judge.member_losses).max() or 1) * sizes / len(sizes)
    if not judge.objective.counts_errors:
        return np.asarray(price)
    error, one_row = judge.member_losses.min(), weights @ weights
    standard_error = np.sqrt(max(error * (1 - error), one_row) * one_row)
    sizes[1:2] = 1  # In a vote of two, one member decides, and the other would be kept for nothing.
    return np.asarray(price + caution * standard_error * (sizes**-0.5 - HANDFUL**-0.5).clip(0))


class _Run:
    """One search's fitness function, with what it has already worked out."""

    def __init__(
        self,
        divp: DivP,
        outputs: PoolOutputs,
        size: int | None,
        judge: Judge,
        rng: np.random.Generator,
    ) -> None:
        self.divp, self.size, self.judge, self.rng = divp, size, judge, rng
        self.matrices = np.array([scaled_matrix(m, outputs) for m in divp.measures], np.float32)
        self.matrices.flags.writeable = False
        twin = twins(outputs)
        self.identical = (twin[:, None] == twin) & ~np.eye(len(twin), dtype=bool)
        self.spaces = {
            "combiner": divp.combiner.space(len(self.matrices)),
            "graph": divp.graph.space(),
        }
        self.space = Space(
            {
                f"{stage}.{name}": r
                for stage, s in self.spaces.items()
                for name, r in s.ranges.items()
            }
        )
        self.handicaps = _handicaps(judge, divp.caution)
        self.graph_fitness: dict[bytes, float] = {}
        self.candidate_losses: dict[bytes, float] = {}
        self.best: dict[str, Any] = {"fitness": np.inf}
        self.fixed = (
            None if self.spaces["combiner"] else divp.combiner.checked_combine(self.matrices, {})
        )

    def part(self, point: Point, stage: str) -> Point:
        return {name: point[f"{stage}.{name}"] for name in self.spaces[stage].ranges}

    def diversity(self, point: Point) -> Array:
        if self.fixed is not None:
            return self.fixed
        return self.divp.combiner.checked_combine(self.matrices, self.part(point, "combiner"))

    def fitness(self, points: Sequence[Point]) -> Array:
        parts = blocks(len(points), self.identical.size, 1 << 25)
        return np.concatenate([self._fitness(points[part]) for part in parts])

    def _fitness(self, points: Sequence[Point]) -> Array:
        new: dict[bytes, tuple[Array, Point]] = {}
        keys: list[list[bytes]] = []
        for point in points:
            graphs = self.divp.graph.checked_build(self.diversity(point), self.part(point, "graph"))
            graphs |= self.identical
            keys.append([hashlib.sha1(np.packbits(graph).data).digest() for graph in graphs])
            for key, graph in zip(keys[-1], graphs, strict=True):
                if key not in self.graph_fitness:
                    new.setdefault(key, (graph, point))
        if new:
            self._colour(new)
        return np.array([min(self.graph_fitness[key] for key in own) for own in keys])

    def _colour(self, new: dict[bytes, tuple[Array, Point]]) -> None:
        graphs = np.array([graph for graph, _ in new.values()])
        graphs.flags.writeable = False
        colours = self.divp.colouring.checked_colours(graphs, self.rng)
        classes = [np.array(sorted(set(colour.tolist())))[:, None] == colour for colour in colours]
        candidates = trimmed(np.concatenate(classes), self.size, self.judge.ranking)
        losses = self._losses(candidates)
        fitness = losses + self.handicaps[candidates.sum(axis=1) - 1]
        ends = np.cumsum([len(own) for own in classes])
        for (key, (graph, point)), colour, own, end in zip(
            new.items(), colours, classes, ends, strict=True
        ):
            at = end - len(own) + fitness[end - len(own) : end].argmin()
            self.graph_fitness[key] = fitness[at]
            if fitness[at] < self.best["fitness"]:
                self.best = {
                    "fitness": fitness[at],
                    "loss": losses[at],
                    "chosen": candidates[at],
                    "colours": colour,
                    "graph": graph,
                    "point": point,
                }

    def _losses(self, candidates: Array) -> Array:
        keys = [row.tobytes() for row in np.packbits(candidates, axis=1)]
        unknown = {key: i for i, key in enumerate(keys) if key not in self.candidate_losses}
        if unknown:
            losses = self.judge.losses(candidates[list(unknown.values())])
            self.candidate_losses.update(zip(unknown, losses.tolist(), strict=True))
        return np.array([self.candidate_losses[key] for key in keys])

    def details(self, history: list[float]) -> dict[str, Any]:
        best, names = self.best, [str(measure) for measure in self.divp.measures]
        point, graph = best["point"], best["graph"]
        details = {
            "point": dict(point),
            "loss": float(best["loss"]),
            # The diversity of the least similar pair that the graph builder joined.
            "threshold": float(self.diversity(point)[graph & ~self.identical].max(initial=0)),
            "colouring": best["colours"].tolist(),
            "graph": np.packbits(graph).tobytes().hex(),
            "history": history,
        }
        weights = [point.get(f"combiner.w{i}") for i in range(len(names))]
        if given := (
            weights if None not in weights else getattr(self.divp.combiner, "weights", None)
        ):
            details["weights"] = dict(
                zip(names, shares(np.array(given, float)).tolist(), strict=True)
            )
        return details
