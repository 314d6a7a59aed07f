"""What a fitted pool's members cost in nodes, bytes and time, and selection within that."""

import time

import numpy as np

from ..interfaces import Refiner
from ..values import Array, Budget, EnspruneError, Selection, take_rows
from ..values.encoding import as_weights
from .budgets import Ceilings, nothing_fits, spend
from .pool import Pool
from .pool_job import PoolJob
from .small import Small

LATENCY_ROWS = 1000


def within_budget(job: PoolJob, size: int | None) -> Selection:
    request, pool = job.request, job.pool
    nodes = pool.adapter.nodes(pool.model)
    ceilings: dict[str, tuple[Array, float]] = {}
    if request.max_nodes is not None:
        if nodes is None:
            raise EnspruneError(
                "max_nodes needs members that are trees. Use max_bytes or max_cost."
            )
        ceilings["max_nodes"] = nodes, request.max_nodes
    if request.max_cost is not None:
        ceilings["max_cost"] = _costs(job), request.max_cost
    if request.max_bytes is None:
        return _spend(job, size, ceilings, nodes)
    # Bytes are estimated for each member, so the model is weighed, and the room cut until it fits.
    shell, each = _bytes(pool, nodes)
    room = float(request.max_bytes - shell)
    while room > 0:
        selection = _spend(job, size, ceilings | {"max_bytes": (each, room)}, nodes)
        actual = job.keep(selection)[1].n_bytes
        if actual <= request.max_bytes:
            return selection.noting(bytes=actual)
        room = min(room - 1, 0.98 * room * (request.max_bytes - shell) / max(1, actual - shell))
    raise EnspruneError(
        f"No selection fits in {request.max_bytes:,} bytes: the model around the members takes "
        f"{shell:,} and the smallest member about {each.min():,.0f}. Raise max_bytes."
    )


def _spend(job: PoolJob, size: int | None, ceilings: Ceilings, nodes: Array | None) -> Selection:
    if not isinstance(job.plan.method, Refiner) or nodes is None:
        return spend(job, size, ceilings)
    in_nodes = [
        int(limit * nodes.sum() / costs.sum())
        for name, (costs, limit) in ceilings.items()
        if name != "max_cost"
    ]
    costs, max_cost = ceilings.get("max_cost", (None, None))
    if min(in_nodes, default=1) < 1 or (costs is not None and costs.min() > max_cost):
        raise nothing_fits(ceilings)
    max_nodes = min(in_nodes, default=None)
    return job.refine(Budget(size=size, max_nodes=max_nodes, max_cost=max_cost, costs=costs))


def _alone(pool: Pool, *members: int) -> Small:
    return Small(pool.holding(pool.adapter.subset(pool.model, Selection(members))))


def _bytes(pool: Pool, nodes: Array | None) -> tuple[int, Array]:
    """The bytes of the model without members, and about what each member adds."""
    n_members = pool.info.size
    known = np.arange(n_members) if nodes is None else np.unique([nodes.argmin(), nodes.argmax()])
    alone = np.array([_alone(pool, member).n_bytes for member in known])
    first, other = known[0], (known[0] + 1) % n_members
    shell = 0
    if other != first:
        shell = alone[0] + _alone(pool, other).n_bytes - _alone(pool, first, other).n_bytes
    if nodes is not None:
        order = np.argsort(nodes[known])
        alone = np.interp(nodes, nodes[known][order], alone[order])
    return int(shell), np.maximum(alone - shell, 1)


def _costs(job: PoolJob) -> Array:
    pool, given = job.pool, job.request.costs
    if given is None or (isinstance(given, str) and given != "latency"):
        raise EnspruneError("max_cost needs costs: one number a member, or 'latency' to time them.")
    if not isinstance(given, str):
        return np.asarray(as_weights(given, pool.info.size, "costs"))
    rows = take_rows(job.X, np.arange(LATENCY_ROWS) % job.n_rows)
    seconds = np.full(pool.info.size, np.inf)
    for member in range(len(seconds)):
        small = _alone(pool, member)
        for _ in range(3):
            start = time.perf_counter()
            small.predict(rows)
            seconds[member] = min(seconds[member], time.perf_counter() - start)
    return seconds
