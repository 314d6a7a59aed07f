"""A policy's stages in words."""

from collections.abc import Sequence

import numpy as np

from .arrays import Array
from .stage import LIGHTEST_VOTE, Stage

_MOST_NAMED, _MOST_RULES = 4, 6


def as_rules(
    stages: Sequence[Stage],
    names: Sequence[str],
    classes: Array,
    costs: Array,
    stopped: Array | None,
) -> str:
    """One line for each stage. Of many, those between the busiest are left out."""
    names = [f"member {name}" if name.isdecimal() else name for name in names]
    busiest = range(len(stages)) if stopped is None else np.argsort(-stopped[:-1], kind="stable")
    shown = {0, len(stages) - 1, *list(busiest)[: _MOST_RULES - 2]}
    lines: list[str] = []
    asked: set[int] = set()
    for place, stage in enumerate(stages):
        new = [names[member] for member in stage.members if member not in asked]
        asked.update(stage.members)
        if place not in shown and len(stages) > _MOST_RULES:
            lines += ["..."] * (lines[-1] != "...")
            continue
        is_many = len(new) > _MOST_NAMED or (stage.offsets is not None and len(stage.members) > 1)
        whom = f"up to {len(asked)} members" if is_many else _listed(new)
        counted = "their" if len(stage.members) == len(asked) else f"{len(stage.members)} members'"
        share = "" if stopped is None else f"{stopped[place]:.0%} of the rows, at a "
        lines.append(
            f"{place + 1}. Ask {whom or 'nobody else'}. {_rule(stage, counted, classes)} "
            f"({share}cost of {costs[place]:.4g})"
        )
    return "\n".join(lines)


def _rule(stage: Stage, whose: str, classes: Array) -> str:
    is_weighted, is_alone = stage.votes or stage.weights is not None, len(stage.members) == 1
    merged = f"{whose} {'weighted ' * bool(is_weighted)}{'vote' if stage.votes else 'sum'}"
    if stage.thresholds is None:
        return "Take its answer." if is_alone else f"Answer by {merged}."
    if not is_alone or stage.votes is None:
        leader = "its class" if is_alone else merged
        return f"Stop if {leader} leads by {_by_class(stage.thresholds, classes)}."
    known, table = stage.votes[0]
    least = [
        np.inf if own.max() < wanted else np.interp(wanted, own, known, left=-np.inf)
        for own, wanted in zip(table.clip(LIGHTEST_VOTE), stage.thresholds, strict=True)
    ]
    if not np.isfinite(least).any():
        return f"Stop if it answers {_listed(list(map(str, classes[np.less(least, 0)])), 'or')}."
    return f"Stop if its confidence is {_by_class(np.clip(least, known[0], None), classes)}."


def _by_class(thresholds: Array, classes: Array) -> str:
    shown = [f"{value:.3g}" for value in thresholds]
    if len(set(shown)) == 1:
        return f"at least {shown[0]}"
    finite = thresholds[np.isfinite(thresholds)]
    if len(classes) > _MOST_NAMED:
        never = f", and never for {count}" if (count := len(classes) - len(finite)) else ""
        return f"at least {finite.min():.3g} to {finite.max():.3g}, by class{never}"
    pairs = zip(shown, classes, strict=True)
    return "at least " + _listed(
        [f"{own} for {label}" for own, label in pairs if own != "inf"], "or"
    )


def _listed(words: Sequence[str], last: str = "and") -> str:
    words = [*words[:10], f"{len(words) - 10} more"] if len(words) > 10 else words
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
