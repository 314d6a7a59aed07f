"""Merging the kept members' saved predictions, alike for the test rows and for any later ones."""

from typing import Any

import attrs
import numpy as np

from ..interfaces import FusionRule
from ..registry import resolve
from ..values import Array, EnspruneError, PoolOutputs, Selection
from ..values.blend import Blend
from ..values.outputs import without_targets

#: Too little to outweigh a vote, and enough to survive the rounding of a sum.
_TIE_BREAK = 1e-7
_OFFSET = 1e-3


def tie_breakers(outputs: PoolOutputs, rule: FusionRule) -> Array | None:
    """For a vote of saved predictions, each member's accuracy: the higher sum wins a tie.

    A small, fixed offset for each position settles equal sums, so that no class's name does.
    """
    is_soft = any(map(outputs.has, ("scores", "values", "probabilities")))
    if rule.averages is None or (is_soft and rule.averages != "labels") or not outputs.has("y"):
        return None
    right = np.array([outputs.row_weights @ (own == outputs.y) for own in outputs.labels])
    offsets = _OFFSET * np.random.default_rng(0).random(len(right))
    return np.asarray(right / outputs.row_weights.sum() - offsets)


def blend_of(outputs: PoolOutputs, rule: FusionRule, state: Any) -> Blend:
    kind = next(filter(outputs.has, ("scores", "values", "probabilities", "labels")))
    return Blend(
        kind=kind,
        names=outputs.names,
        classes=outputs.classes,
        link=outputs.link,
        fusion=rule,
        state=state,
        prior=outputs.prior if outputs.has("y") else None,
        accuracies=tie_breakers(outputs, rule),
        **outputs.file_form,
    )


def blended(selection: Selection, blend: Blend, kept: PoolOutputs) -> Array:
    """Class probabilities or values, from the outputs of just the kept members."""
    rule, state, weights = resolve(blend.fusion, FusionRule), blend.state, selection.weights
    if isinstance(blend.fusion, str) and state is not None:
        state = rule.state_from_json(state)
    elif state is None and rule.learns and type(rule).fit is not FusionRule.fit:
        raise EnspruneError(
            f"The rule '{rule}' has not been fitted for these members. Select again, at this size."
        )
    if blend.accuracies is not None and np.ptp(own := blend.accuracies[selection.indices]):
        weights = weights * (1 + _TIE_BREAK * (own - own.min()) / np.ptp(own))
    kept = attrs.evolve(kept, member_weights=weights, intercept=selection.intercept)
    return rule.checked_fuse(without_targets(kept, blend.prior), state)
