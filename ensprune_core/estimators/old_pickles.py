"""Bringing the models of earlier releases up to date.

The pickles of release 0.1.0 name modules and classes that have since moved.
Python imports a package before its modules, so the aliases are there when `pickle` asks.
"""

import json
import sys
import types
from typing import Any

import attrs

#: The version of a stored model, in a file of `save` or in a pickle.
VERSION = 3


class _OldObject:
    """The attributes of a `Pool` or a `Small`, until `upgraded_state` converts them."""


def _old_class(name: str) -> type:
    if name in ("Pool", "Small"):
        return _OldObject
    if name not in ("PrunedClassifier", "PrunedRegressor"):
        raise AttributeError(name)
    from . import classes

    return classes.PrunedClassifier if name == "PrunedClassifier" else classes.PrunedRegressor


def alias_moved_modules() -> None:
    for name in ("models", "pool", "small"):
        alias = types.ModuleType(f"{__package__}.{name}")
        vars(alias)["__getattr__"] = _old_class
        sys.modules[alias.__name__] = alias


def shells_of(steps: Any, name: str) -> tuple[Any, ...]:
    """The pipeline that release 0.1.0 kept as its first steps and the name of its last."""
    from sklearn.pipeline import Pipeline

    return (Pipeline([*steps, (name, None)]),) if steps else ()


def with_its_old_scale(model: Any) -> Any:
    """Up to version 2, a bare CatBoost model was given its loss's link, as a regressor is."""
    if type(model).__name__ != "CatBoost" or type(model).__module__ != "catboost.core":
        return model
    import catboost

    metadata = dict(model.get_metadata())
    loss = json.loads(metadata.get("params", "{}")).get("loss_function", {}).get("type")
    has_link = loss in ("Poisson", "Tweedie", "RMSEWithUncertainty")
    return catboost.to_regressor(model) if has_link else model


def upgraded_state(state: dict[str, Any]) -> dict[str, Any]:
    """The pickled attributes of an estimator, as this release keeps them."""
    from ..models.pool import FittedPool
    from ..models.pruned import PrunedEnsemble
    from ..registry.matching import unwrap

    state = {"n_jobs": None, "format": None} | state
    version = state.pop("_version", 2)
    if (old := state.pop("_small", None)) is not None:
        pool = FittedPool(
            old.pool.model, old.pool.adapter, shells_of(old.pool.steps, old.pool.name)
        )
        selection, columns = state["selection_"], state.pop("_columns")
        n_features = state.get("n_features_in_")
        state["_ensemble"] = PrunedEnsemble(
            pool, selection, columns, old.fusion, old.state, old.no_native_form, n_features
        )
    if version < 3 and (ensemble := state.get("_ensemble")) is not None:
        pool = ensemble.pool.with_model(with_its_old_scale(ensemble.pool.model))
        state["_ensemble"] = attrs.evolve(ensemble, pool=pool)
        if unwrap(state["pool"])[1] is ensemble.pool.model:
            state["pool"] = pool.wrap(pool.model)
    return state
