"""From a selection to a model or a prediction, whichever method made the selection.

Throughout, `fusion` is the user's rule, or None for the pool's own.
"""

from typing import Any

import attrs
import numpy as np

from ..interfaces import Component, FusionRule
from ..registry import resolve
from ..trees import selections
from ..trees.constraints import check_constraints
from ..values import Array, EnspruneError, PoolInfo, PoolOutputs, Selection, shares, warn
from ..values.blend import Blend
from ..values.outputs import without_targets
from ..values.selection import has_signed_weights, of_pool
from .blending import blend_of, blended
from .pool import FittedPool
from .pruned import PrunedEnsemble, fitted_prediction, native_pool
from .rows import SelectionData
from .wrapped import WrappedPool

_ROWS_FOR_TIES, _MOST_TIES = 500, 0.1


def needs(what: str, *components: Component) -> bool:
    return any(what in part.needs for component in components for part in component.parts())


def reads_probabilities(info: PoolInfo, fusion: FusionRule, *others: Component) -> bool:
    """Whether the members' probabilities would tell these components more than their labels."""
    soft = fusion.averages != "labels" and not info.crisp
    return info.probabilities and (soft or needs("probabilities", fusion, *others))


def _outputs_for(data: SelectionData, rule: FusionRule) -> PoolOutputs:
    return data.outputs(reads_probabilities(data.info, rule))


def fit_fusion(
    data: SelectionData, selection: Selection, fusion: FusionRule | None
) -> tuple[Selection, Any]:
    """Fit a rule that learns: the selection with its final weights, and the rule's state."""
    if fusion is None and _inherits_signed_weights(data, selection):
        if len(selection) == data.info.size:
            return attrs.evolve(selection, weights=data.full_pool.weights[selection.indices]), None
        if data.info.labelled:
            fusion = resolve("optimal-linear", FusionRule)
    if fusion is None or not fusion.learns:
        return selection, None
    if selection.trees is None:
        outputs, positions = _outputs_for(data, fusion), selection.indices
    else:  # It must learn from the new leaves, which are no longer crisp.
        kept = attrs.evolve(data, pool=native_pool(data.pool, selection), computed={})
        outputs = kept.outputs(data.info.probabilities)
        positions = np.arange(len(selection))

    def weighted(by: Selection) -> PoolOutputs:
        return outputs.take(Selection(positions, by.weights, intercept=by.intercept))

    new = fusion.reweigh(weighted(selection), selection).within(data.full_pool)
    learned = {"weights": new.weights, "intercept": new.intercept, "path": new._path}
    new = attrs.evolve(selection, **learned).noting(**new.details)  # type: ignore[arg-type]
    return new, fusion.fit(weighted(new))


def _inherits_signed_weights(data: SelectionData, selection: Selection) -> bool:
    """Whether a method left the weights to a pool of regressors whose own are not all positive."""
    is_even = selection.intercept is None and not np.ptp(selection.weights)
    can_be_signed = data.info.takes_weights and data.info.task == "regression"
    return is_even and can_be_signed and has_signed_weights(data.full_pool)


def warn_of_ties(data: SelectionData, selection: Selection, fusion: FusionRule | None) -> None:
    """Rules such as the minimum cannot tell classes apart once each has a probability of 0."""
    if fusion is None or fusion.averages or fusion.learns or selection.trees is not None:
        return
    if data.info.task != "classification" or not data.info.probabilities:
        return
    kept = data[:_ROWS_FOR_TIES].outputs(True).take(selection)
    own, mean = (
        (fused == fused.max(axis=1, keepdims=True)).sum(axis=1)
        for fused in (fusion.checked_fuse(kept), kept.probabilities.mean(axis=0))
    )
    is_certain = (kept.probabilities.max(axis=2) == 1).any(axis=0)
    if ((own > mean) & is_certain).mean() > _MOST_TIES:
        warn(
            f"The members give probabilities of 0 and 1, as fully grown trees do, so the fusion "
            f"rule '{fusion}' often ties, and the first class wins. Use fusion='average'."
        )


def with_blend(data: SelectionData, selection: Selection, fusion: FusionRule | None) -> Selection:
    """A selection from saved predictions, with all that it needs to merge new ones."""
    selection, state = fit_fusion(data, selection, fusion)
    blend = blend_of(data.outputs(True), fusion or data.pool.fusion, state)
    return attrs.evolve(selection, blend=attrs.evolve(blend, is_fusion_given=fusion is not None))


def build_model(
    data: SelectionData, selection: Selection, fusion: FusionRule | None
) -> PrunedEnsemble:
    """The checked model that keeps `selection` of the data's pool."""
    pool, rows = data.pool, data.dataset
    if isinstance(pool, WrappedPool):
        return _build_wrapped(pool, data, selection)
    if selection.has_new_splits and str(fusion or pool.fusion) != str(pool.fusion):
        raise EnspruneError("New trees were fitted to merge in their own way. Leave out fusion.")
    fusion = None if selection.has_new_splits else fusion
    selection, state = fit_fusion(data, _simplified(selection, data), fusion)
    blend = _blend_of_model(data.some_outputs, data.info, fusion or pool.fusion, state)
    blend = attrs.evolve(blend, is_fusion_given=fusion is not None)
    selection = of_pool(attrs.evolve(selection, blend=blend), pool.n_members)
    if (pool.adapter.refits and fusion is None) or pool.info.threshold is not None:
        selection = _without_rule(selection)
    ensemble = PrunedEnsemble.of(pool, selection, rows.X, fusion, state)
    changed = not np.array_equal(selection.indices, np.arange(pool.info.size))
    if pool.adapter.refits and fusion is None and changed:
        if not data.info.labelled:
            raise EnspruneError(
                f"This {type(pool.model).__name__} must learn again how to merge the members that "
                "are kept. Pass y, or fusion='average'."
            )
        y = data.targets.y if pool.info.classes is None else pool.info.classes[data.targets.y]
        pool.adapter.refit(ensemble.pool.model, rows.X, y, rows.relative_weights)
    _check_keeps_constraints(pool, ensemble)
    return ensemble


def _check_keeps_constraints(pool: FittedPool, pruned: PrunedEnsemble) -> None:
    is_signed, learns = pruned.selection.weights.min() < 0, pruned.fusion_state is not None
    if not (pool.info.monotone or pool.info.trees):
        return
    if pruned.selection.trees is None and not is_signed and not learns:
        return
    if pool.trees is not None:
        is_outside_trees = learns or (is_signed and pruned.fusion is not None)
        check_constraints(pool.trees, None if is_outside_trees else pruned.pool.trees)
    elif pool.info.monotone and is_signed:
        raise EnspruneError("A negative weight would reverse a monotonic constraint. Use 'auto'.")


def _blend_of_model(outputs: PoolOutputs, info: PoolInfo, rule: FusionRule, state: Any) -> Blend:
    """For a fitted pool, which breaks ties as its library does. `outputs` only show the form."""
    kind = next(filter(outputs.has, ("scores", "values", "labels")))
    is_soft = kind == "labels" and info.probabilities and rule.averages != "labels"
    is_named = any(name not in (str(i), f"m{i}") for i, name in enumerate(outputs.names))
    return Blend(
        kind="probabilities" if is_soft else kind,
        names=outputs.names if is_named else (),
        classes=outputs.classes,
        link=outputs.link,
        fusion=rule,
        state=state,
        prior=shares(np.ones(outputs.n_classes or outputs.n_targets)),
    )


def _without_rule(selection: Selection) -> Selection:
    """For a model whose prediction does not follow from its members' predictions alone."""
    assert selection.blend is not None
    return attrs.evolve(selection, blend=attrs.evolve(selection.blend, fusion=None, state=None))


def _simplified(selection: Selection, data: SelectionData) -> Selection:
    """The same predictions, without members of weight 0 and boosting rounds that never split."""
    if selection.weights.any() and not selection.weights.all():
        selection = selections.only(selection, selection.weights != 0)
    if selection.has_new_splits:
        return selection
    if data.info.additive and (data.info.trees or data.info.monotone):
        return selections.without_constant_rounds(selection, data.pool.tree_pool)
    return selection


def _build_wrapped(pool: WrappedPool, data: SelectionData, selection: Selection) -> PrunedEnsemble:
    pool.check_reproduces_model(X := data.dataset.X)
    parts = [
        build_model(part, own.within(part.full_pool), None)
        for part, own in zip(data.ensembles, pool.spread(selection), strict=True)
    ]
    if [part.pool.info.task for part in parts] != [own.info.task for own in pool.ensembles]:
        raise EnspruneError(
            f"This {type(pool.model).__name__} was fitted around a forest, which cannot become a "
            "sum of trees there. Use form=native."
        )
    kept = pool.with_parts((part.export() for part in parts), X, data.dataset.weights)
    kept.check_holds([part.pool for part in parts], X)
    joint = pool.joined([_without_rule(part.selection) for part in parts])
    joint = attrs.evolve(joint, details=selection.details, tolerance_met=selection.tolerance_met)
    return PrunedEnsemble(kept, joint, pool.features)


def first_without_learning(test: SelectionData, count: int) -> PrunedEnsemble:
    """Nothing may learn from test rows: calibrators stay, and a stack's members are averaged."""
    selection = test.first(count)
    if isinstance(pool := test.pool, WrappedPool):
        return PrunedEnsemble(pool.subset(selection), selection, pool.features)
    fusion = resolve("average", FusionRule) if pool.adapter.refits else None
    return build_model(test, selection, fusion)


def predict_selection(
    data: SelectionData, selection: Selection, fusion: FusionRule | None, other: SelectionData
) -> Array:
    """What a selection made on `data` predicts for the rows of `other`."""
    if data.pool.is_saved:
        selection = with_blend(data, selection, fusion)
        assert selection.blend is not None
        return blended(selection, selection.blend, other.outputs(True).take(selection.indices))
    if selection.trees is not None and fusion is None and data.pool.has_outputs:
        # Only the model that is kept in the end need be built, and checked against this.
        return fitted_prediction(data.pool, selection, data.pool.fusion, other.dataset.X)
    refitted = selection.trees is not None or data.pool.adapter.refits
    if refitted or other.known_outputs is None:
        return build_model(data, selection, fusion).predict(other.dataset.X)
    selection, state = fit_fusion(data, selection, fusion)
    rule, prior = fusion or data.pool.fusion, data.targets.prior if data.info.labelled else None
    kept = _outputs_for(other, rule).take(selection)
    return rule.checked_fuse(without_targets(kept, prior), state)
