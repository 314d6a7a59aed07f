"""Main effects and interactions, from the scores of an ablation whose stages are crossed."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any


def contrasts(scores: Any, changes: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """Each effect, for each row of `scores`, which has a column for each variant's label.

    A main effect is what one change adds to the score. An interaction is what two changes add
    beyond the sum of what each adds alone. Both are averaged over the other stages' settings.
    """
    by_changes = {tuple(own): scores[label] for label, own in changes.items() if label in scores}
    terms: dict[tuple[str, ...], list[Any]] = {}
    for order, own in itertools.product((1, 2), by_changes):
        changed = [place for place, change in enumerate(own) if change]
        for places in itertools.combinations(changed, order):
            corners = [
                (tuple("" if place in undone else one for place, one in enumerate(own)), count)
                for count in range(order + 1)
                for undone in itertools.combinations(places, count)
            ]
            if all(corner in by_changes for corner, _ in corners):  # Some may not suit the pool.
                term = sum((-1) ** count * by_changes[corner] for corner, count in corners)
                terms.setdefault(tuple(own[place] for place in places), []).append(term)
    return {" with ".join(effect): sum(own) / len(own) for effect, own in terms.items()}
