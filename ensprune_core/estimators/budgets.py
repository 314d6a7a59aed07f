"""Holding any pruner to ceilings on what its members cost together."""

from collections.abc import Iterator, Mapping

import numpy as np

from ..values import Array, EnspruneError, Selection
from .job import Job

#: Between candidates, each doubling of the cost must buy this much relative loss.
PRICE_OF_DOUBLING = 0.02
Ceilings = Mapping[str, tuple[Array, float]]


def spend(job: Job, size: int | None, ceilings: Ceilings) -> Selection:
    """The best selection within ceilings, each given as the members' costs and their limit.

    The method runs on the whole pool and on ever cheaper parts of it, with as many members as
    fit. So it need not know about costs, and a dear member has to earn its place.
    """
    shares = np.array([costs / limit for costs, limit in ceilings.values()])
    dearest = shares.max(axis=0)
    outputs, found = job.outputs, []

    def fits(indices: Array) -> bool:
        return all(costs[indices].sum() <= limit for costs, limit in ceilings.values())

    # Additive members correct one another, so a part of them is no pool of its own.
    for part in [np.arange(len(dearest))] if outputs.has("scores") else _cheaper_parts(dearest):
        own = outputs if len(part) == outputs.n_members else outputs.take(part)
        room = max(1, int(1 / max(dearest[part].mean(), 1e-9) + 1e-9))
        counts = [min(room, size or room, len(part))] + [None] * (
            size is None and room >= len(part)
        )
        for count in counts:
            chosen = job.select(count, own)
            while not fits(part[chosen.indices]) and len(chosen) > 1:
                over = shares[:, part[chosen.indices]].sum(axis=1).max()
                chosen = job.select(max(1, min(len(chosen) - 1, round(len(chosen) / over))), own)
            if fits(part[chosen.indices]):
                found.append(
                    chosen
                    if own is outputs
                    else Selection(part[chosen.indices], chosen.weights, intercept=chosen.intercept)
                )
    if not found:
        raise nothing_fits(ceilings)

    fused = (job.plan.judging.checked_fuse(outputs.take(chosen)) for chosen in found)
    losses = np.array([job.plan.objective.loss(outputs, prediction) for prediction in fused])
    spent = np.array([shares[:, chosen.indices].sum(axis=1).max() for chosen in found]) + 1e-9
    # Near zero error a relative price is nothing, and a dear member would win by one lucky row.
    scale = abs(losses.min()) + (10 / outputs.n_rows if job.plan.objective.counts_errors else 0)
    return found[int(np.lexsort((spent, losses + PRICE_OF_DOUBLING * scale * np.log2(spent)))[0])]


def nothing_fits(ceilings: Ceilings) -> EnspruneError:
    needs = ", ".join(
        f"{name} leaves {limit:,.6g} and the cheapest member takes {costs.min():,.6g}"
        for name, (costs, limit) in ceilings.items()
    )
    return EnspruneError(f"No selection fits the budget: {needs}. Raise the budget.")


def _cheaper_parts(shares: Array) -> Iterator[Array]:
    """The members that fit at all, then those under half as dear as the last part's dearest."""
    part = np.flatnonzero(shares <= 1)
    while len(part):
        yield part
        part = part[shares[part] < shares[part].max() / 2]
