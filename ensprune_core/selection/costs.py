"""What a selection costs: in members, nodes, bytes or the user's own unit."""

import functools
import numbers
import time
from collections.abc import Callable

import attrs
import numpy as np

from ..exports.exporting import Export
from ..exports.quantising import quantised
from ..models.building import build_model
from ..models.pruned import PrunedEnsemble
from ..models.rows import SelectionData
from ..values import Array, EnspruneError, Selection, take_rows
from ..values.encoding import as_member_weights
from .options import LIMITS, Options, n_kept

_FEWEST_RUNS, _MOST_RUNS, _QUICK_SECONDS = 3, 20, 0.001
LATENCY_ROWS = 1000
#: A sum or a mean of costs may come out a little above its value: 0.1 + 0.2 > 0.3.
ROUNDING = 1 + 1e-12


@attrs.frozen(eq=False)
class Cost:
    """`of(selection)` measures it. Beforehand, it is put at `overhead` plus `each` member's."""

    of: Callable[[Selection], float]
    each: Array
    overhead: int = 0

    @property
    def least(self) -> float:
        """What the cheapest member adds, of those that are not free."""
        return float(min(self.each[self.each > 0], default=np.inf))

    def fraction(self, limit: float) -> float:
        """The part of the pool that a limit leaves."""
        return float((limit - self.overhead) / (self.each.sum() or 1))


@attrs.frozen(eq=False, slots=False)
class Costs:
    """A pool's cost in each unit, worked out when it is first asked for."""

    data: SelectionData
    options: Options
    _known: dict[str, Cost] = attrs.Factory(dict)

    def by(self, unit: str) -> Cost:
        if unit not in self._known:
            if self.data.pool.is_saved and unit == "bytes" and self.options.format is not None:
                raise EnspruneError(
                    "Saved predictions give no model to deploy. Leave out the format."
                )
            if self.data.pool.is_saved and unit in ("nodes", "bytes"):
                raise EnspruneError("Without a model, the only budget is max_cost.")
            self._known[unit] = getattr(self, f"_{unit}")()
        return self._known[unit]

    @property
    def are_given(self) -> bool:
        """Whether the members have costs in a unit of the user's."""
        saved = self.data.precomputed
        return self.options.costs is not None or (saved is not None and saved.has("costs"))

    @property
    def unit_of_asking(self) -> str:
        """What it costs to ask members: the user's unit where there is one, else their number."""
        return "cost" if self.are_given else "size"

    def members(self, size: float) -> int:
        return n_kept(size, self.data.info.size)

    @functools.cached_property
    def limits(self) -> dict[str, float]:
        """The options' limits by unit, tightest first."""
        given = {unit: getattr(self.options, name) for unit, name in LIMITS.items()}
        given = {unit: limit for unit, limit in given.items() if limit is not None}
        if "cost" in given:
            given["cost"] *= ROUNDING
        if len(given) < 2:
            return given
        left = {unit: self.by(unit).fraction(self.count(unit, given[unit])) for unit in given}
        return {unit: given[unit] for unit in sorted(given, key=left.__getitem__)}

    def count(self, unit: str, limit: float) -> float:
        """A limit in its unit: a `size` may be a fraction."""
        is_fraction = unit == "size" and not isinstance(limit, numbers.Integral)
        return self.members(limit) if is_fraction else limit

    def _size(self) -> Cost:
        return Cost(len, np.ones(self.data.info.size))

    def _nodes(self) -> Cost:
        pool = self.data.pool
        if pool.nodes is None:
            raise EnspruneError(
                "max_nodes needs members that are trees. Use max_bytes or max_cost."
            )
        return Cost(pool.nodes_of, pool.nodes)

    def _bytes(self) -> Cost:
        data, exporter = self.data, self.options.format

        def measure(model: PrunedEnsemble) -> int:
            return (
                Export.of(model, exporter, data.given_rows).n_bytes if exporter else model.n_bytes
            )

        def alone(*members: int) -> int:
            kept = Selection(members)
            kept = quantised(data, kept.within(data.full_pool), exporter) if exporter else kept
            return measure(PrunedEnsemble(data.pool.subset(kept), kept, data.pool.features))

        estimate = _exported_bytes if exporter else _pickled_bytes
        each, overhead = estimate(alone, data.info.size, data.pool.nodes)
        return Cost(
            lambda kept: measure(build_model(data, kept, self.options.fusion)), each, int(overhead)
        )

    def _cost(self) -> Cost:
        data, given = self.data, self.options.costs
        if isinstance(given, str) and given == "latency" and not data.pool.is_saved:
            each = _latencies(data)
        elif isinstance(given, str) or not self.are_given:
            raise EnspruneError(
                "max_cost needs costs: one number per member or, for a model, 'latency' to time "
                "them."
            )
        else:
            given = data.outputs(False).costs if given is None else given
            each = np.asarray(as_member_weights(given, data.names(or_positions=True), "costs"))

        def summed(kept: Selection) -> float:
            # New trees have no costs of their own, and stand for the whole pool.
            spread = data.pool.spread(data.full_pool if kept.has_new_splits else kept)
            return float(sum(each[own.indices].sum() for own in spread))

        return Cost(summed, each)


def _pickled_bytes(alone: Callable[..., int], size: int, nodes: Array | None) -> tuple[Array, int]:
    """About what each member adds, and the bytes of the model without members."""
    known = np.arange(size) if nodes is None else np.unique([nodes.argmin(), nodes.argmax()])
    sizes = np.array([alone(member) for member in known])
    first, other = known[0], (known[0] + 1) % size
    overhead = 0 if other == first else sizes[0] + alone(other) - alone(first, other)
    if nodes is not None:
        order = np.argsort(nodes[known])
        sizes = np.interp(nodes, nodes[known][order], sizes[order])
    return np.maximum(sizes - overhead, 1), overhead


def _exported_bytes(alone: Callable[..., int], size: int, nodes: Array | None) -> tuple[Array, int]:
    """The same for a format, whose bytes grow with the nodes."""
    nodes, count = np.ones(size) if nodes is None else nodes, min(4, size)
    one, several = alone(0), alone(*range(count))
    per_node = max(1, several - one) / nodes[1:count].sum() if count > 1 else one / nodes[0]
    return per_node * nodes, max(0, int(one - per_node * nodes[0]))


def _latencies(data: SelectionData) -> Array:
    pool, X = data.pool, take_rows(data.dataset.X, np.arange(LATENCY_ROWS) % len(data.dataset))

    def seconds(member: int) -> float:
        own = pool.subset(Selection([member]))
        # A stack's final estimator is no part of a member's cost.
        return fastest(lambda: own.outputs(X, False) if own.adapter.refits else own.predict(X))

    return np.array([seconds(member) / len(pool.ensembles) for member in range(data.info.size)])


def fastest(work: Callable[[], object]) -> float:
    """The seconds that the fastest run takes. Quick work needs more runs to reach its pace."""
    seconds: list[float] = []
    while len(seconds) < (_MOST_RUNS if min(seconds, default=0) < _QUICK_SECONDS else _FEWEST_RUNS):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)
