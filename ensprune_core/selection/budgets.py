"""Holding one run of a method to limits on what the kept members cost together."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from ..values import Array, Budget, EnspruneError, PoolOutputs, Selection, shares
from .components import Components
from .options import LIMITS

#: Between candidates, each doubling of the cost must buy this much relative loss.
PRICE_OF_DOUBLING = 0.02
_MOST_VOTERS = 12
#: By unit: what each member costs, and the limit on their sum.
Allowances = Mapping[str, tuple[Array, float]]


def as_budget(size: int | None, limits: Allowances, nodes: Array) -> Budget:
    """The limits for a method that may cut trees, with bytes converted to nodes."""
    costs, max_cost = limits.get("cost", (None, None))
    sized = (limits[name] for name in ("nodes", "bytes") if name in limits)
    max_nodes = min((int(limit * nodes.sum() / each.sum()) for each, limit in sized), default=None)
    if max_nodes == 0 or (costs is not None and costs.min() > max_cost):
        raise _nothing_fits(limits)
    return Budget(size=size, max_nodes=max_nodes, max_cost=max_cost, costs=costs)


def best_affordable(
    components: Components,
    outputs: PoolOutputs,
    select: Callable[[PoolOutputs, int | None], Selection],
    size: int | None,
    limits: Allowances,
) -> Selection:
    """The best selection that a pruner makes within the limits.

    It runs on the whole pool and on ever cheaper parts of it, with as many members as fit. So it
    need not know about costs, and an expensive member has to earn its place.
    """
    fractions = np.array([costs / limit for costs, limit in limits.values()])
    max_cost_fraction, found = fractions.max(axis=0), list[Selection]()

    fusion, objective = components.search_fusion, components.objective
    is_hard = fusion.averages == "labels" or not outputs.has("probabilities")
    votes = outputs.has("labels") and fusion.averages and is_hard and objective.counts_errors

    def fits(indices: Array) -> bool:
        return all(costs[indices].sum() <= limit for costs, limit in limits.values())

    parts = list(_cheaper_parts(max_cost_fraction))
    if outputs.has("scores"):  # They correct one another, so a part is only the last resort.
        parts = [np.arange(outputs.n_members), *parts[:1]]
    for part in parts:
        if found and outputs.has("scores"):
            break
        own = outputs if len(part) == outputs.n_members else outputs.take(part)
        room = max(1, int(1 / max(max_cost_fraction[part].mean(), 1e-9) + 1e-9))
        counts: list[int | None] = [min(room, size or room, len(part))]
        if size is None and room >= len(part):
            counts.append(None)
        for count in counts:
            chosen = select(own, count)
            while not fits(part[chosen.indices]) and len(chosen) > 1:
                over = fractions[:, part[chosen.indices]].sum(axis=1).max()
                chosen = select(own, max(1, min(len(chosen) - 1, round(len(chosen) / over))))
            if own is not outputs:
                chosen = Selection(part[chosen.indices], chosen.weights, intercept=chosen.intercept)
            if fits(chosen.indices):
                found.append(_without_idle_voters(chosen, outputs) if votes else chosen)
    if not found:
        raise _nothing_fits(limits)
    if len(found) == 1 or not outputs.has("y"):
        return found[0]

    fused = (fusion.checked_fuse(outputs.take(chosen)) for chosen in found)
    losses = np.array([objective.loss(outputs, prediction) for prediction in fused])
    spent = np.array([fractions[:, chosen.indices].sum(axis=1).max() for chosen in found]) + 1e-9
    # Near zero error a relative price is nothing, and a costly member would win by one lucky row.
    scale = abs(losses.min()) + (10 / outputs.n_rows if objective.counts_errors else 0)
    return found[int(np.lexsort((spent, losses + PRICE_OF_DOUBLING * scale * np.log2(spent)))[0])]


def _without_idle_voters(chosen: Selection, outputs: PoolOutputs) -> Selection:
    """The lightest members go if together they weigh less than any lead among the others."""
    order = np.argsort(-chosen.weights, kind="stable")
    weights, leads = chosen.weights[order], np.zeros(1)
    if outputs.voting is not None or weights.min() <= 0:  # The others may all be silent.
        return chosen
    # A member votes for one of the two leading classes or, if there is one, for a third.
    signs = [-1, 1] if outputs.n_classes == 2 else [-1, 0, 1]
    for count, weight in enumerate(weights[: min(len(chosen) - 1, _MOST_VOTERS)], start=1):
        leads = np.add.outer(leads, np.multiply(signs, weight)).ravel()
        is_contested = np.arange(len(leads)) != (len(leads) // 2 if 0 in signs else -1)
        if np.abs(leads[is_contested]).min() > weights[count:].sum() + 1e-6:
            return Selection(chosen.indices[order[:count]], shares(weights[:count]))
    return chosen


def _nothing_fits(limits: Allowances) -> EnspruneError:
    needs = ", ".join(
        f"{LIMITS[unit]} leaves {limit:,.6g} and the cheapest member takes {costs.min():,.6g}"
        for unit, (costs, limit) in limits.items()
    )
    return EnspruneError(f"No selection fits the budget: {needs}. Raise the budget.")


def _cheaper_parts(fractions: Array) -> Iterator[Array]:
    """The members that fit at all, then those that cost under half the last part's maximum."""
    part = np.flatnonzero(fractions <= 1)
    while len(part):
        yield part
        part = part[fractions[part] < fractions[part].max() / 2]
