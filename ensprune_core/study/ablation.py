"""The variants of a method that differ in one stage."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..interfaces import Component, Method
from ..registry import components, resolve
from ..registry.parsing import parse
from ..registry.resolving import with_arguments
from ..values import EnspruneError, warn
from ..values.errors import suggest


def variants(spec: Any, vary: Sequence[str]) -> dict[str, Method]:
    """The method itself, then each variant, by name string."""
    method = resolve(spec, Method)
    if not vary:
        raise EnspruneError(f"Name a stage of '{method}' to vary.{suggest('', _stages(method))}")
    found = [method, *(variant for stage in vary for variant in _varied(method, stage))]
    return {str(variant): variant for variant in found}


def _stages(method: Method) -> list[str]:
    """The fields that hold components."""
    params = method.get_params(deep=False)
    return [
        name
        for name, value in params.items()
        if isinstance(value[0] if isinstance(value, tuple) and value else value, Component)
    ]


def _varied(method: Method, stage: str) -> Iterator[Method]:
    if "=" in stage:  # Listed values, as in budget=[100, 1000].
        for name, values in parse(f"vary({stage})").arguments.items():
            for value in values if isinstance(values, list) else [values]:
                yield with_arguments(method, {name: value})
        return
    stages, name = _stages(method), stage.lower().replace("-", "_")
    if name not in stages:
        raise EnspruneError(
            f"'{method}' has no stage '{stage}'.{suggest(name, stages)}\n"
            "For a plain parameter, list the values: budget=[100, 1000]."
        )
    current = getattr(method, name)
    if isinstance(current, tuple):
        without = [current[:i] + current[i + 1 :] for i in range(len(current))]
        options: list[Any] = [
            option for option in [*without, *((item,) for item in current)] if option
        ]
    else:
        options = [
            kind for kind in components(current.kind) if kind != str(current).partition("(")[0]
        ]
    for option in options:
        try:
            yield with_arguments(method, {name: option})
        except EnspruneError as error:  # It lacks a default, or is not of the stage's subclass.
            warn(f"Skipped the {name} '{option}'. {error}")
