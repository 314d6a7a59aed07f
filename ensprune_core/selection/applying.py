"""From a selection to a model or a prediction, whichever method made the selection.

Throughout, `fusion` is the user's rule, or None for the pool's own.
"""

from typing import Any

import numpy as np

from ..data.rows import SelectionData
from ..interfaces import Component, FusionRule
from ..models.pool import PROBE_ROWS
from ..models.pruned import PrunedEnsemble
from ..registry import resolve
from ..values import Array, EnspruneError, PoolInfo, PoolOutputs, Selection, take_rows


def needs(what: str, *components: Component) -> bool:
    return any(what in part.needs for component in components for part in component.parts())


def reads_probabilities(info: PoolInfo, fusion: FusionRule, *others: Component) -> bool:
    """Whether the members' probabilities would tell these components more than their labels."""
    soft = fusion.averages != "labels" and not info.crisp
    return info.probabilities and (soft or needs("probabilities", fusion, *others))


def _outputs_for(data: SelectionData, rule: FusionRule) -> PoolOutputs:
    return data.outputs(reads_probabilities(data.info, rule))


def checked_selection(given: Any, data: SelectionData) -> Selection:
    """A selection that the user passed, with the weights that it leaves out filled in."""
    selection = given if isinstance(given, Selection) else Selection(given)
    size = data.info.size
    if selection.details.get("pool_size", size) != size or selection.indices.max() >= size:
        raise EnspruneError(
            f"The selection was not made for this pool of {size} members. "
            "Apply it to the pool that it came from."
        )
    if selection.details.get("leaves_changed") and selection.trees is None:
        raise EnspruneError(
            "This selection came with new leaves, which only its saved model holds. Use that "
            "model, or pass Selection(indices) to keep the original trees."
        )
    return selection.within(data.full_pool)


def fit_fusion(
    data: SelectionData, selection: Selection, fusion: FusionRule | None
) -> tuple[Selection, Any]:
    """Fit a rule that learns: the selection with its final weights, and the rule's state."""
    if fusion is None or not fusion.learns:
        return selection, None
    outputs = _outputs_for(data, fusion)
    selection = fusion.reweigh(outputs.take(selection), selection).within(outputs.whole)
    return selection, fusion.fit(outputs.take(selection))


def build_model(
    data: SelectionData, selection: Selection, fusion: FusionRule | None
) -> PrunedEnsemble:
    """The checked model that keeps `selection` of the data's pool."""
    pool, rows, rule = data.pool, data.dataset, fusion or data.pool.fusion
    selection, state = fit_fusion(data, selection, fusion)
    ensemble = PrunedEnsemble.of(pool, selection, fusion, state)
    changed = not np.array_equal(selection.indices, np.arange(pool.info.size))
    if pool.adapter.refits and fusion is None and changed:
        y = data.targets.y if pool.info.classes is None else pool.info.classes[data.targets.y]
        pool.adapter.refit(ensemble.pool.model, rows.X, y, rows.weights)
    if selection.trees is None:
        probe = take_rows(rows.X, slice(PROBE_ROWS))
        ensemble.check(probe, pool.outputs(probe, reads_probabilities(pool.info, rule)), rule)
    return ensemble


def predict_selection(
    data: SelectionData, selection: Selection, fusion: FusionRule | None, other: SelectionData
) -> Array:
    """What a selection made on `data` predicts for the rows of `other`."""
    refitted = selection.trees is not None or (data.source and data.pool.adapter.refits)
    if refitted or not other.has_outputs:
        return build_model(data, selection, fusion).predict(other.dataset.X)
    selection, state = fit_fusion(data, selection, fusion)
    rule = fusion or resolve(data.info.fusion, FusionRule)
    return rule.checked_fuse(_outputs_for(other, rule).take(selection), state)
