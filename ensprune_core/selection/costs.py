"""What each member of a pool costs: in nodes, bytes, time or the user's own unit."""

import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ..data.rows import SelectionData
from ..models.pool import FittedPool
from ..models.pruned import PrunedEnsemble
from ..values import Array, EnspruneError, Selection, take_rows
from ..values.encoding import as_weights

LATENCY_ROWS = 1000


def member_nodes(pool: FittedPool) -> Array:
    if pool.nodes is None:
        raise EnspruneError("max_nodes needs members that are trees. Use max_bytes or max_cost.")
    return pool.nodes


def member_bytes(pool: FittedPool) -> tuple[int, Array]:
    """The bytes of the model without members, and about what each member adds."""
    n_members, nodes = pool.info.size, pool.nodes
    known = np.arange(n_members) if nodes is None else np.unique([nodes.argmin(), nodes.argmax()])
    alone = np.array([_only(pool, member).n_bytes for member in known])
    first, other = known[0], (known[0] + 1) % n_members
    overhead = 0
    if other != first:
        overhead = alone[0] + _only(pool, other).n_bytes - _only(pool, first, other).n_bytes
    if nodes is not None:
        order = np.argsort(nodes[known])
        alone = np.interp(nodes, nodes[known][order], alone[order])
    return int(overhead), np.maximum(alone - overhead, 1)


def member_costs(data: SelectionData, given: Any) -> Array:
    """The `costs` option as numbers. Saved predictions may bring their own."""
    if given is None and data.source is None:
        given = data.outputs(False).costs
    if given is None or (isinstance(given, str) and (given != "latency" or data.source is None)):
        raise EnspruneError(
            "max_cost needs costs: one number per member or, for a model, 'latency' to time them."
        )
    if not isinstance(given, str):
        return np.asarray(as_weights(given, data.info.size, "costs"))
    X = take_rows(data.dataset.X, np.arange(LATENCY_ROWS) % len(data.dataset))
    seconds = [
        fastest(functools.partial(_only(data.pool, i).predict, X)) for i in range(data.info.size)
    ]
    return np.asarray(np.array(seconds) / (len(data.parts) or 1))


def fastest(work: Callable[[], object]) -> float:
    """The seconds that the fastest of three runs takes."""
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def _only(pool: FittedPool, *members: int) -> PrunedEnsemble:
    return PrunedEnsemble(pool.subset(Selection(members)), Selection(members))
