"""The stages at which rows may leave an ensemble, and the leads that make that certain."""

import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from ..models.routed import RoutedPool, summed_trees
from ..models.rows import SelectionData
from ..selection.costs import Costs
from ..trees.predicting import predict_trees
from ..values import Array, EnspruneError, Policy, Stage, TreeEnsemble
from ..values.answers import form_of
from ..values.stage import class_scores

#: Each stage has this many times the members of the last, or more where it starts anew.
_GROWTH, _GROWTH_OF_PREFIXES = 1.2, 3


def exact_policy(costs: Costs, threshold: float | None) -> Policy:
    """The model's own labels: a row stops only where the remaining members cannot change it."""
    data, info = costs.data, costs.data.info
    assert info.classes is not None
    each = costs.by(costs.unit_of_asking).each
    names = data.names(or_positions=True)
    fields = {"classes": info.classes, "names": names, "costs": each, "threshold": threshold}
    cut = np.zeros(len(info.classes)) if threshold is None else np.array([threshold, 1 - threshold])
    if (trees := summed_trees(data.pool)) is not None:
        reads = "probabilities" if trees.merge == "mean" else "scores"
        return Policy(stages=_tree_stages(trees, cut), reads=reads, **fields)  # type: ignore[arg-type]
    if data.pool.is_saved and info.additive:
        raise EnspruneError(
            "This pool's answer needs all of its members. Pass y and no max_changed, for a cascade "
            "of them that is judged by its own accuracy."
        )
    # AdaBoost's probabilities are not its shares of the vote, and a threshold is set on those.
    is_mean = not (data.pool.adapter.refits or (info.boosted and threshold is not None))
    if is_mean and data.pool.has_outputs and info.fusion in ("average", "majority"):
        reads = form_of(data.outputs(info.fusion == "average"))
        return Policy(stages=_voting_stages(data, each, cut), reads=reads, **fields)  # type: ignore[arg-type]
    # Nothing is known of the members that are left, so ever longer starts of the model answer.
    powers = range(int(math.log(info.size, _GROWTH_OF_PREFIXES)), -1, -1)
    sizes = sorted({math.ceil(info.size / _GROWTH_OF_PREFIXES**power) for power in powers})
    stages = [Stage(members=[i], offsets=cut, thresholds=cut + np.inf) for i in range(len(sizes))]
    names, each = [f"the first {size}" for size in sizes], each.cumsum()[np.array(sizes) - 1]
    fields |= {"names": names, "costs": each, "prefixes": sizes}
    return Policy(stages=_closed(stages), reads="probabilities", **fields)  # type: ignore[arg-type]


def stage_scores(routed: RoutedPool, X: Any) -> Iterator[Array]:
    """The class scores of all rows at each stage."""
    policy, n_classes = routed.policy, len(routed.policy.classes)
    if (trees := routed.trees) is None:
        answers = {member: routed.ask(member, X) for member in policy.members}
        for stage in policy.stages:
            yield class_scores(stage, [answers[member] for member in stage.members], n_classes)
        return
    total, start = np.zeros((np.shape(X)[0], n_classes)), 0
    for stage in policy.stages:
        members, start = trees.members[start : len(stage.members)], len(stage.members)
        part = attrs.evolve(trees, members=members, merge="sum", intercept=0 * trees.intercept)
        total[:, -len(trees.intercept) :] += predict_trees(part, X, raw=True)
        yield total + stage.offsets


def _ends(size: int) -> list[int]:
    powers = np.arange(math.log(size, _GROWTH) + 1)
    return sorted({math.ceil(end) for end in size / _GROWTH**powers})


def _tree_stages(trees: TreeEnsemble, cut: Array) -> list[Stage]:
    """`cut` is what each of two classes gets for free under a decision threshold, or zeros."""
    low, high = np.zeros((2, len(trees.members), len(cut)))
    first = len(cut) - len(trees.intercept)  # One raw score is that of the second class.
    for place, member in enumerate(trees.members):
        for tree in member:
            leaves = tree.values[tree.is_leaf]
            low[place, first:][tree.columns] += leaves.min(axis=0)
            high[place, first:][tree.columns] += leaves.max(axis=0)
    if trees.merge == "mean":
        return _stages(range(len(low)), None, low + cut, high + cut, np.tile(cut, (len(low), 1)))
    shifts = np.zeros_like(low)
    shifts[0] = np.r_[np.zeros(first), trees.intercept] + (np.log(cut) if cut.any() else 0)
    stages = _stages(range(len(low)), None, low, high, shifts)
    return [attrs.evolve(stage, scale=1.0) for stage in stages]


def _voting_stages(data: SelectionData, costs: Array, cut: Array) -> list[Stage]:
    """Those who weigh most for their cost are asked first."""
    weights = data.full_pool.weights * data.info.size
    order = np.argsort(costs / weights.clip(1e-300), kind="stable")
    own = weights[order, None]
    return _stages(order, own[:, 0], own * cut, own * (1 + cut), own * cut)


def _stages(
    order: Any, weights: Array | None, low: Array, high: Array, shifts: Array
) -> list[Stage]:
    """For each member: the least and the most that it adds to each class, and its fixed part."""
    stages, others = [], ~np.eye(low.shape[1], dtype=bool)
    for end in _ends(len(low)):
        rival = np.where(others, high[end:].sum(axis=0), -np.inf).max(axis=1)
        certain = (rival - low[end:].sum(axis=0)).clip(0) * (1 + 1e-5) + 1e-4  # Beyond rounding.
        own = None if weights is None or np.allclose(weights, 1) else weights[:end]
        offsets = shifts[:end].sum(axis=0)
        stages.append(Stage(members=order[:end], weights=own, offsets=offsets, thresholds=certain))
    return _closed(stages)


def _closed(stages: list[Stage]) -> list[Stage]:
    return [*stages[:-1], attrs.evolve(stages[-1], thresholds=None)]
