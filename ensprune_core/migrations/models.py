"""Models of versions 1 and 2, in a file of `save` or in a pickle."""

import json
from collections.abc import Callable
from typing import Any

import attrs

Fields = dict[str, Any]


def upgraded_file(manifest: Fields, members: Fields) -> tuple[Fields, Fields]:
    if manifest["version"] < 2:  # It has no parameters, but its selection tells these two.
        selection = manifest["selection"]
        method, size = selection["details"].get("method", "auto"), len(selection["indices"])
        manifest = manifest | {"params": {"method": method, "size": size}, "schema": []}
        members = members | {"shells": _shells(members["steps"], manifest["name"])}
    if manifest["version"] < 3:
        manifest = {"libraries": {}, "schema": []} | manifest
        members = {"probes": None} | members | {"model": _with_its_old_scale(members["model"])}
    return manifest, members


def upgraded_pool(state: Fields) -> Fields:
    if "steps" not in state:
        return state
    shells = _shells(state["steps"], state["name"])
    return {"model": state["model"], "adapter": state["adapter"], "shells": shells}


def upgraded_ensemble(state: Fields) -> Fields:
    """Version 2 held some of the user's cells. Version 1 left the selection to its estimator."""
    if "selection" in state:
        return {name: value for name, value in state.items() if name != "sample_rows"}
    kept = {name: state[name] for name in ("pool", "fusion", "no_native_form")}
    return kept | {"selection": None, "fusion_state": state["state"]}


def upgraded_estimator(state: Fields, innermost: Callable[[Any], Any]) -> Fields:
    """`innermost` gives the ensemble inside a pipeline."""
    state = {"n_jobs": None, "format": None, "reference": "full"} | state
    version = state.pop("_version", 2)
    if "_small" in state:
        state["_ensemble"] = attrs.evolve(
            state.pop("_small"),
            selection=state["selection_"],
            columns=state.pop("_columns"),
            n_features=state.get("n_features_in_"),
        )
    if version < 3 and (ensemble := state.get("_ensemble")) is not None:
        pool = ensemble.pool.with_model(_with_its_old_scale(ensemble.pool.model))
        state["_ensemble"] = attrs.evolve(ensemble, pool=pool)
        if innermost(state["pool"]) is ensemble.pool.model:
            state["pool"] = pool.wrap(pool.model)
    return state


def _shells(steps: Any, name: str) -> tuple[Any, ...]:
    """The pipeline that version 1 kept as its first steps and the name of its last."""
    from sklearn.pipeline import Pipeline

    return (Pipeline([*steps, (name, None)]),) if steps else ()


def _with_its_old_scale(model: Any) -> Any:
    """Up to version 2, a bare CatBoost model was given its loss's link, as a regressor is."""
    if type(model).__name__ != "CatBoost" or type(model).__module__ != "catboost.core":
        return model
    import catboost

    metadata = dict(model.get_metadata())
    loss = json.loads(metadata.get("params", "{}")).get("loss_function", {}).get("type")
    has_link = loss in ("Poisson", "Tweedie", "RMSEWithUncertainty")
    return catboost.to_regressor(model) if has_link else model
