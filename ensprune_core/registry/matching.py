"""Finding the wrappers and the adapter that know a user's model."""

from collections.abc import Iterator
from typing import Any

import attrs

from ..interfaces import PoolAdapter, Wrapper
from ..values import EnspruneError, NoNativeFormError
from .catalogue import components, failures, is_built_in


def instances(kind: str) -> list[Any]:
    # An outside one goes first, so that it can take over a subclass of a known model.
    return [cls() for cls in sorted(components(kind).values(), key=is_built_in)]


def wrapper_for(model: Any) -> Wrapper | None:
    return next((wrapper for wrapper in instances("wrapper") if wrapper.accepts(model)), None)


def adapter_for(model: Any) -> PoolAdapter:
    adapters: list[PoolAdapter] = instances("adapter")
    for adapter in adapters:
        if adapter.accepts(model):
            return adapter
    lines = [
        f"Unsupported model type {type(model).__name__}. Supported: scikit-learn's ensembles, "
        "XGBoost, LightGBM, CatBoost and lists of fitted models. For others, save the members' "
        "predictions and use select.",
        *failures(),
    ]
    raise EnspruneError("\n".join(lines))


def unwrap(model: Any) -> tuple[tuple[Any, ...], Any]:
    """Take off the transparent wrappers: those with the model removed, outermost first, and it."""
    shells = []
    while (wrapper := wrapper_for(model)) is not None and wrapper.transparent:
        if (shell := wrapper.rewrap(model, [None])) is not None:
            shells.append(shell)
        (model,) = wrapper.unwrap(model)
    return tuple(shells), model


def estimators_in(model: Any) -> Iterator[Any]:
    """A model or a list of them, and the estimators that they hold at any depth."""
    waiting, seen = [model], set()
    while waiting:
        part = waiting.pop()
        if isinstance(part, list | tuple):
            waiting.extend(part)
        elif hasattr(type(part), "get_params") and id(part) not in seen:
            seen.add(id(part))
            waiting.extend(getattr(part, "__dict__", {}).values())
            yield part
        elif attrs.has(type(part)):  # What is kept of a list.
            waiting.append(getattr(part, "members", None))


def is_fitted(model: Any) -> bool:
    from sklearn.base import BaseEstimator
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        model = unwrap(model)[1]
    except NoNativeFormError:  # It was pruned or routed, and can still be a member of a list.
        return True
    if isinstance(model, list | tuple):
        states = {is_fitted(item[1] if isinstance(item, tuple) else item) for item in model}
        if len(states) > 1:
            raise EnspruneError("Some of the models are fitted and some are not. Fit all or none.")
        return states != {False}
    if isinstance(model, BaseEstimator):
        try:
            check_is_fitted(model)
        except NotFittedError:  # A fixed threshold around a fitted model needs no fit of its own.
            return wrapper_for(model) is not None and hasattr(model, "classes_")
    return not hasattr(model, "is_fitted") or bool(model.is_fitted())
