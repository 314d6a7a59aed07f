"""The columns that the members of a list or a vote have in common."""

import contextlib
from collections.abc import Iterable
from typing import Any

from ensprune_core import Column, EnspruneError

from .common import accepting, features_of, is_a


def columns_of_members(members: list[Any]) -> dict[int, Column]:
    """What these models know of their columns, if they agree. Else one would misread another's."""
    if len(_namings(map(_features_inside, members))) > 1:
        raise EnspruneError(
            "The members were fitted on different columns, or other orders of them, so a file "
            "cannot be read by position. Prune them in Python on a data frame, and save the result."
        )
    each: list[dict[int, Column]] = []
    for member in members:
        adapter = accepting("adapter", member)
        each.append(adapter.columns(member) if adapter else {})
    return each[0] if all(own == each[0] for own in each) else {}


def shared_features(members: list[Any]) -> tuple[str, ...] | None:
    """The names of the columns, if every member has those or was fitted on as wide an array."""
    each = list(map(_features_inside, members))
    if len(_namings(each)) != 1:
        return None
    names = min(filter(None, each))  # With LightGBM's lost spaces, which sort before underscores.
    unnamed = (member for member, own in zip(members, each, strict=True) if own is None)
    return names if all(getattr(m, "n_features_in_", 0) == len(names) for m in unnamed) else None


def check_columns(members: list[Any], names: list[str], X: Any) -> None:
    """LightGBM reads a data frame by position, whatever the columns that it was fitted on."""
    if not hasattr(X, "columns"):
        return
    places = {str(name).replace(" ", "_"): j for j, name in enumerate(X.columns)}
    for name, member in zip(names, members, strict=True):
        is_lightgbm = is_a(getattr(member, "booster", member), "lightgbm", "Booster", "LGBMModel")
        own = features_of(member) if is_lightgbm else None
        is_misplaced = any(places.get(feature, j) != j for j, feature in enumerate(own or ()))
        if is_misplaced and not shared_features(members):
            raise EnspruneError(
                f"The member {name} was fitted on other columns, or another order of them. Put it "
                "in a pipeline that selects its own, or pass the members' predictions to select."
            )


def _namings(each: Iterable[tuple[str, ...] | None]) -> set[tuple[str, ...]]:
    return {tuple(name.replace(" ", "_") for name in own) for own in each if own is not None}


def _features_inside(member: Any) -> tuple[str, ...] | None:
    """A meta-estimator has no names where its model keeps them in its own way, as CatBoost does."""
    names = features_of(member)
    with contextlib.suppress(EnspruneError):
        wrapper = None if names else accepting("wrapper", member)
        if wrapper and not wrapper.preprocessing(member):
            return _features_inside(wrapper.unwrap(member)[0])
    return names
