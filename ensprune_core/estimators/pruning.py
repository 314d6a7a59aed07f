"""Pruning a model that is already fitted."""

from typing import Any

import numpy as np

from ..values import EnspruneError, Selection
from .costs import within_budget
from .models import finish
from .pool import PROBE_ROWS, Pool
from .pool_job import PoolJob
from .request import Request
from .rows import Rows
from .selecting import choose
from .unseen import fitted_job, job_on


def prune(
    pool: Any,
    X: Any,
    y: Any = None,
    method: Any = "auto",
    size: int | float | None = None,
    *,
    validation: str | None = None,
    selection: Selection | None = None,
    fusion: Any = None,
    objective: Any = None,
    max_nodes: int | None = None,
    max_bytes: int | None = None,
    max_cost: float | None = None,
    costs: Any = None,
    tolerance: float | None = None,
    confidence: float = 0.95,
    time_limit: float | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    random_state: Any = None,
) -> Any:
    """Shrink a fitted pool, which is left untouched.

    Args:
        pool: An ensemble, also inside a pipeline or a search, or a list of models.
        X: Rows that the pool has not seen or, with `validation="oob"`, its training rows.
        y: Their targets. `distil` works without.
        method: A pruner or a refiner, or its name string.
        size: A count, a share of the pool, or None for the method's own rule.
        selection: Keep these members, and run no method.
        fusion: How the kept members are merged. By default as the pool does it.
        objective: The loss to select by: an objective, a scikit-learn scorer or either's name.
        max_nodes: A ceiling on the tree nodes kept.
        max_bytes: A ceiling on the length of the exported model's pickle.
        max_cost: A ceiling on the sum of `costs`.
        costs: One number a member, or `"latency"` for its seconds on 1,000 rows.
        tolerance: Find the smallest model that loses no more than this against the full pool.
        confidence: How sure that claim must be.
        time_limit: Seconds after which a search returns its best so far.
        groups: Rows of one group stay together when `tolerance` splits the rows.

    Returns:
        A fitted `PrunedClassifier` or `PrunedRegressor` that holds no dropped member.
    """
    params = {
        "method": method,
        "size": size,
        "fusion": fusion,
        "objective": objective,
        "max_nodes": max_nodes,
        "max_bytes": max_bytes,
        "max_cost": max_cost,
        "costs": costs,
        "tolerance": tolerance,
        "confidence": confidence,
        "time_limit": time_limit,
        "random_state": random_state,
    }
    request, opened = Request(**params), Pool.open(pool)
    rows = Rows.checked(X, y, sample_weight, groups)
    if selection is None:
        job, used = fitted_job(opened, rows, request, validation)
        selection = choose(job, within_budget).noting(validation=used)
    elif request.limited or tolerance is not None:
        raise EnspruneError("A given selection is kept as it is. Leave out size and the budgets.")
    else:
        job, selection = _applying(opened, rows, request, selection)
    return finish(job, selection, X, **params)


def _applying(pool: Pool, rows: Rows, request: Request, given: Any) -> tuple[PoolJob, Selection]:
    selection = given if isinstance(given, Selection) else Selection(given)
    made_for = selection.details.get("pool_size", pool.info.size)
    if made_for != pool.info.size or selection.indices.max() >= pool.info.size:
        raise EnspruneError(
            f"The selection was not made for this pool of {pool.info.size} members. "
            "Apply it to the pool that it came from."
        )
    if selection.details.get("leaves_changed") and selection.trees is None:
        raise EnspruneError(
            "This selection came with new leaves, which only its saved model holds. Use that "
            "model, or pass Selection(indices) to keep the original trees."
        )
    request = Request(method="early-stopping", fusion=request.fusion, objective=request.objective)
    learns = pool.adapter.refits or request.plan(pool.info).fusion.learns
    job = job_on(pool, rows if learns else rows[np.arange(rows.count)[:PROBE_ROWS]], request)
    return job, selection.within(job.outputs.whole)
