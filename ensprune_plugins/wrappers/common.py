"""What several wrappers share."""

import copy
from typing import Any

from ..adapters.common import is_a


def with_attributes(model: Any, **changes: Any) -> Any:
    """A shallow copy with some attributes replaced."""
    twin = copy.copy(model)
    vars(twin).update(changes)
    return twin


def frozen_like(old: Any, new: Any) -> Any:
    """`new`, frozen if `old` was, so that fitting the meta-estimator again leaves it alone."""
    from sklearn.frozen import FrozenEstimator

    return FrozenEstimator(new) if is_a(old, "sklearn", "FrozenEstimator") else new


def template(parameter: Any, inner: Any) -> Any:
    """A meta-estimator's `estimator` parameter, without the full model that it may hold."""
    from sklearn.base import clone

    if parameter is None:
        return None
    parts = [parameter, *parameter.get_params().values()]
    if any(is_a(part, "sklearn", "FrozenEstimator") for part in parts):
        return frozen_like(parameter, inner)
    return clone(parameter)
