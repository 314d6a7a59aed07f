"""A selection that the user passed, checked against the pool and completed from it."""

from typing import Any

from ..trees import selections
from ..values import EnspruneError, Selection
from .rows import SelectionData


def fusion_given_for(selection: Any) -> Any:
    """The rule that the user asked for when the selection was made, or None."""
    blend = selection.blend if isinstance(selection, Selection) else None
    return blend.fusion if blend and blend.is_fusion_given else None


def checked_selection(given: Any, data: SelectionData) -> Selection:
    count = len(data.ensembles)
    listed = isinstance(given, list | tuple) and any(isinstance(one, Selection) for one in given)
    if listed and len(given) != count:
        raise EnspruneError(f"Got {len(given)} selections for a model with {count} ensemble(s).")
    each = given if listed else [given] * count
    return data.pool.joined(list(map(_checked, each, data.ensembles)))


def _checked(given: Any, data: SelectionData) -> Selection:
    selection, size = given if isinstance(given, Selection) else Selection(given), data.info.size
    if selection.refit and selection.trees is None:
        raise EnspruneError(
            "This selection came with new leaves, which only its saved model holds. Use that "
            "model, or pass Selection(indices) to keep the original trees."
        )
    if selection.has_new_splits:
        if (trees := data.pool.trees) is None:
            raise EnspruneError(
                "This selection holds new trees, and this pool is no forest or booster whose own "
                "they could replace. Use the pruned model itself, which save() stores."
            )
        _check_fitted_to(trees, selection, "its trees imitate another model")
        if why := selections.why_not_a_replacement(selections.as_ensemble(selection, trees), trees):
            raise EnspruneError(f"The selection is damaged: it {why}.")
        return selection
    lacks_trees = selection.trees is not None and not (data.info.trees or data.info.monotone)
    if selection.pool_size not in (None, size) or selection.indices.max() >= size or lacks_trees:
        raise EnspruneError(
            f"The selection was not made for this pool of {size} members. "
            "Apply it to the pool that it came from."
        )
    if selection.trees is not None:
        pool = data.pool.tree_pool
        _check_fitted_to(pool, selection, "its leaves were fitted to the trees of another")
        selection = selections.completed(selection, pool)
    whole = data.full_pool
    width = data.info.n_targets if whole.intercept is None else len(whole.intercept)
    if selection.intercept is not None and len(selection.intercept) not in (1, width):
        raise EnspruneError(f"Expected an intercept of {width} values for this pool.")
    return selection.within(whole)


def _check_fitted_to(trees: Any, selection: Selection, otherwise: str) -> None:
    recorded = selection.refit and selection.refit.pool
    if recorded not in (None, selections.fingerprint(trees)):
        raise EnspruneError(
            f"The selection was not made for this pool: {otherwise}. Apply it to the pool that it "
            "came from, or prune this one anew."
        )
