"""Selection from predictions alone."""

from collections.abc import Callable
from typing import Any

from ..values import EnspruneError, PoolOutputs, Selection
from . import tolerance as tolerance_rule
from .budgets import spend
from .job import Job
from .request import Request, check_outputs


def select(
    outputs: PoolOutputs,
    method: Any = "auto",
    size: int | float | None = None,
    *,
    fusion: Any = None,
    objective: Any = None,
    max_cost: float | None = None,
    tolerance: float | None = None,
    confidence: float = 0.95,
    time_limit: float | None = None,
    random_state: Any = None,
) -> Selection:
    """Choose members from what they predicted.

    The arguments are those of `prune`. `method` must be a pruner, and `max_cost` counts
    `outputs.costs`.
    """
    request = Request(
        method=method,
        size=size,
        fusion=fusion,
        objective=objective,
        max_cost=max_cost,
        tolerance=tolerance,
        confidence=confidence,
        time_limit=time_limit,
        random_state=random_state,
    )
    check_outputs(outputs)
    job = Job(request=request, plan=request.plan(outputs.info).check(), given=outputs)
    selection = job.learn(choose(job))[0]
    return (
        selection.noting(names=[outputs.names[i] for i in selection.indices])
        if outputs.has("names")
        else selection
    )


def _within_costs(job: Job, size: int | None) -> Selection:
    costs, limit = job.outputs.costs, job.request.max_cost
    if costs is None or limit is None or job.request.max_nodes or job.request.max_bytes:
        raise EnspruneError(
            "Without a model, the only budget is max_cost, over the outputs' costs."
        )
    return spend(job, size, {"max_cost": (costs, limit)})


def choose(
    job: Job, within_budget: Callable[[Any, int | None], Selection] = _within_costs
) -> Selection:
    """Run a job to its size, budget or tolerance."""
    size = job.request.count(job.plan.info.size)
    if (tolerance := tolerance_rule.wanted(job)) is not None:
        selection = tolerance_rule.smallest_within(job, tolerance)
    elif job.request.budgeted:
        selection = within_budget(job, size)
    else:
        selection = job.select(size)
    return selection.noting(method=str(job.plan.method), pool_size=job.plan.info.size)
