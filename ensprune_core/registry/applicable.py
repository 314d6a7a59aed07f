"""Which components can run on a pool, and why the others cannot."""

import contextlib

from ..interfaces import Component, Method
from ..values import EnspruneError, PoolInfo
from .catalogue import entries


def why_declined(component: Component, info: PoolInfo) -> str | None:
    """Why a component, or one nested in it, cannot run on such a pool."""
    chosen = component.choose(info) if isinstance(component, Method) else component
    for part in chosen.parts():
        if reason := part.declines(info):
            return f"The {part.kind} '{part}' {reason}."
    return None


def check_applicable(component: Component, info: PoolInfo) -> None:
    """Refuse a component that declines the pool, and name those that would take its place."""
    if (reason := why_declined(component, info)) is None:
        return
    others = []
    for entry in entries():
        both_methods = issubclass(entry.cls, Method) and isinstance(component, Method)
        with contextlib.suppress(TypeError):  # It has a parameter without a default.
            if (both_methods or entry.kind == component.kind) and not why_declined(
                entry.cls(), info
            ):
                others.append(entry.name)
    raise EnspruneError(f"{reason}\nThese can run here: {', '.join(others) or 'none'}.")
