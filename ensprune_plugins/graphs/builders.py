"""Ways to decide which members are similar."""

import functools
import math

import attrs
import numpy as np
from attrs.validators import ge, le, optional

from ensprune_core import Array, GraphBuilder, Point, Range, Space


@functools.lru_cache(maxsize=2)
def _pairs(size: int) -> Array:
    return np.flatnonzero(np.triu(np.ones((size, size), dtype=bool), 1))


def _below(diversity: Array, quantiles: list[float]) -> list[Array]:
    """For each quantile of the pairs' diversity, join the pairs that lie strictly below it."""
    values = diversity.take(_pairs(len(diversity)))
    if not len(values):
        return [np.zeros((1, 1), dtype=bool) for _ in quantiles]
    # Below an interpolated quantile is the same as below the next value at or above it.
    ranks = [math.ceil(quantile * (len(values) - 1)) for quantile in quantiles]
    values.partition(ranks)
    return [diversity < values[rank] for rank in ranks]


@attrs.define(kw_only=True)
class Threshold(GraphBuilder):
    """Joins the pairs whose diversity is below a quantile, which is searched unless given."""

    reference = "Cavalcanti et al. 2016"
    reading = "the threshold is a quantile, and is searched with the weights"
    cost = "L²"

    quantile: float | None = attrs.field(default=None, validator=optional([ge(0), le(1)]))

    def space(self) -> Space:
        return Space({"quantile": Range(0, 1)} if self.quantile is None else {})

    def build(self, diversity: Array, point: Point) -> list[Array]:
        return _below(diversity, [point.get("quantile", self.quantile)])


@attrs.define(kw_only=True)
class MultiThreshold(GraphBuilder):
    """Several graphs from one matrix, at `count` evenly spaced quantiles."""

    cost = "L² a graph"

    count: int = attrs.field(default=4, validator=[ge(1), le(1000)])

    def build(self, diversity: Array, point: Point) -> list[Array]:
        return _below(diversity, [(i + 1) / (self.count + 1) for i in range(self.count)])


@attrs.define(kw_only=True)
class Nearest(GraphBuilder):
    """Joins each member to its k most similar. Unless given, k is searched as a fraction of L."""

    cost = "L² log L"

    k: int | None = attrs.field(default=None, validator=optional(ge(1)))

    def space(self) -> Space:
        return Space({"share": Range(0, 1)} if self.k is None else {})

    def build(self, diversity: Array, point: Point) -> list[Array]:
        size = len(diversity)
        k = self.k or max(1, round(point["share"] * (size - 1)))
        apart = np.where(np.eye(size, dtype=bool), np.inf, diversity)
        nearest = np.argsort(apart, axis=1, kind="stable")[:, : min(k, size - 1)]
        adjacent = np.zeros((size, size), dtype=bool)
        np.put_along_axis(adjacent, nearest, True, axis=1)
        return [adjacent | adjacent.T]
