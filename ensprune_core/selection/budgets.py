"""Holding a method to limits on what the kept members cost together."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from ..data.rows import SelectionData
from ..interfaces import Judge
from ..models.pool import FittedPool
from ..values import Array, Budget, EnspruneError, PoolOutputs, Selection
from .applying import build_model
from .costs import member_bytes, member_costs, member_nodes
from .options import Options

#: Between candidates, each doubling of the cost must buy this much relative loss.
PRICE_OF_DOUBLING = 0.02
#: By option name: what each member costs, and the limit on their sum.
Limits = Mapping[str, tuple[Array, float]]


def within_budget(
    data: SelectionData, options: Options, select: Callable[[Limits], Selection]
) -> Selection:
    """Turn the options' budgets into limits, and select within them."""
    if data.source is None and (options.max_nodes or options.max_bytes):
        raise EnspruneError("Without a model, the only budget is max_cost.")
    limits: dict[str, tuple[Array, float]] = {}
    if options.max_nodes is not None:
        limits["max_nodes"] = member_nodes(data.pool), options.max_nodes
    if options.max_cost is not None:
        limits["max_cost"] = member_costs(data, options.costs), options.max_cost
    if (max_bytes := options.max_bytes) is None:
        return select(limits)
    if options.format is not None:
        from .deploying import within_bytes

        return within_bytes(data, options, lambda more: select({**limits, **more}))
    # A member's bytes are an estimate, so the model is measured, and the limit cut until it fits.
    overhead, each = member_bytes(data.pool)
    room = float(max_bytes - overhead)
    while room > 0:
        selection = select(limits | {"max_bytes": (each, room)})
        if (actual := build_model(data, selection, options.fusion).n_bytes) <= max_bytes:
            return selection.noting(bytes=actual)
        room = min(room - 1, 0.98 * room * (max_bytes - overhead) / max(1, actual - overhead))
    raise EnspruneError(
        f"No selection fits in {max_bytes:,} bytes: the model around the members takes "
        f"{overhead:,} and the smallest member about {each.min():,.0f}. Raise max_bytes."
    )


def part_of(limits: Limits, part: FittedPool, whole: FittedPool) -> Limits:
    """One inner ensemble's part of the limits. Nodes and bytes are split by size, costs equally."""
    own = {}
    for name, (costs, limit) in limits.items():
        if name == "max_cost" or part.nodes is None or whole.nodes is None:
            # Given costs are those of each ensemble's members.
            each = costs[: part.info.size] / (1 if name == "max_cost" else len(whole.parts))
            own[name] = each, limit / len(whole.parts)
        else:
            scale, fraction = costs.sum() / whole.nodes.sum(), part.nodes.sum() / whole.nodes.sum()
            own[name] = part.nodes * scale, limit * fraction
    return own


def as_budget(size: int | None, limits: Limits, nodes: Array | None) -> Budget:
    """The limits for a method that may cut trees, with bytes converted to nodes."""
    assert nodes is not None
    costs, max_cost = limits.get("max_cost", (None, None))
    sized = (limits[name] for name in ("max_nodes", "max_bytes") if name in limits)
    max_nodes = min((int(limit * nodes.sum() / each.sum()) for each, limit in sized), default=None)
    if max_nodes == 0 or (costs is not None and costs.min() > max_cost):
        raise _nothing_fits(limits)
    return Budget(size=size, max_nodes=max_nodes, max_cost=max_cost, costs=costs)


def best_affordable(
    judge: Judge,
    select: Callable[[PoolOutputs, int | None], Selection],
    size: int | None,
    limits: Limits,
) -> Selection:
    """The best selection that a pruner makes within the limits.

    It runs on the whole pool and on ever cheaper parts of it, with as many members as fit. So it
    need not know about costs, and an expensive member has to earn its place.
    """
    fractions = np.array([costs / limit for costs, limit in limits.values()])
    max_cost_fraction, outputs, found = fractions.max(axis=0), judge.outputs, []

    def fits(indices: Array) -> bool:
        return all(costs[indices].sum() <= limit for costs, limit in limits.values())

    # Additive members correct one another, so a part of them is no pool of its own.
    everyone = [np.arange(outputs.n_members)]
    for part in everyone if outputs.has("scores") else _cheaper_parts(max_cost_fraction):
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
                found.append(chosen)
    if not found:
        raise _nothing_fits(limits)
    if len(found) == 1 or not outputs.has("y"):
        return found[0]

    fused = (judge.fusion.checked_fuse(outputs.take(chosen)) for chosen in found)
    losses = np.array([judge.objective.loss(outputs, prediction) for prediction in fused])
    spent = np.array([fractions[:, chosen.indices].sum(axis=1).max() for chosen in found]) + 1e-9
    # Near zero error a relative price is nothing, and a costly member would win by one lucky row.
    scale = abs(losses.min()) + (10 / outputs.n_rows if judge.objective.counts_errors else 0)
    return found[int(np.lexsort((spent, losses + PRICE_OF_DOUBLING * scale * np.log2(spent)))[0])]


def _nothing_fits(limits: Limits) -> EnspruneError:
    needs = ", ".join(
        f"{name} leaves {limit:,.6g} and the cheapest member takes {costs.min():,.6g}"
        for name, (costs, limit) in limits.items()
    )
    return EnspruneError(f"No selection fits the budget: {needs}. Raise the budget.")


def _cheaper_parts(fractions: Array) -> Iterator[Array]:
    """The members that fit at all, then those that cost under half the last part's maximum."""
    part = np.flatnonzero(fractions <= 1)
    while len(part):
        yield part
        part = part[fractions[part] < fractions[part].max() / 2]
