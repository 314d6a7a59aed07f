"""Pruning a model that is already fitted."""

from ..data.rows import Dataset, SelectionData
from ..interfaces import FusionRule, Method
from ..models.pool import FittedPool
from ..registry.applicable import check_applicable
from ..selection.applying import build_model, checked_selection
from ..selection.options import ObjectiveLike, Options
from ..selection.selector import Selector
from ..values import EnspruneError, Selection
from ..values.hints import ArrayLike, Features, Model
from ..values.randomness import RandomState
from .classes import PrunedClassifier, PrunedRegressor, as_estimator


def prune(
    pool: Model,
    X: Features,
    y: ArrayLike | None = None,
    method: str | Method = "auto",
    size: int | float | None = None,
    *,
    validation: str | None = None,
    selection: Selection | ArrayLike | None = None,
    fusion: str | FusionRule | None = None,
    objective: ObjectiveLike = None,
    max_nodes: int | None = None,
    max_bytes: int | None = None,
    max_cost: float | None = None,
    costs: ArrayLike | str | None = None,
    tolerance: float | None = None,
    confidence: float = 0.95,
    time_limit: float | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    random_state: RandomState = None,
) -> PrunedClassifier | PrunedRegressor:
    """Shrink a fitted ensemble."""
    params = Options.among(locals())
    options, opened = Options(**params), FittedPool.open(pool)
    dataset = Dataset.checked(X, y, sample_weight, groups)
    data = SelectionData.from_pool(opened, dataset, validation if selection is None else None)
    if selection is None:
        selector = Selector.for_data(options, data)
        selection = selector.run(data).noting(validation=selector.describe_rows(data))
    elif options.limits_size or tolerance is not None:
        raise EnspruneError("A given selection is kept as it is. Leave out size and the budgets.")
    else:
        check_applicable(options.fusion or opened.fusion, data.info)
        selection = checked_selection(selection, data)
    return as_estimator(build_model(data, selection, options.fusion).fitted_on(X), params)
