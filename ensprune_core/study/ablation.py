"""The variants of a method that differ in some stages, each labelled by what differs."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from ..interfaces import Component, Method
from ..interfaces.component import NAMES, printed
from ..registry import components, resolve
from ..registry.parsing import Call, parse
from ..registry.resolving import with_arguments
from ..routing.request import as_router
from ..values import EnspruneError, warn
from ..values.errors import suggest
from .design import Variant

#: What a study sets for all methods, and an ablation can vary as it does a stage.
_OF_THE_STUDY = ("fusion", "objective")
MOST_VARIANTS = 500
Labelled = Iterator[tuple[str, Variant]]


def variants(spec: Any, vary: Sequence[str], cross: bool) -> dict[str, Variant]:
    """The method itself, then each variant: with one stage changed or, crossed, with several."""
    method = as_router(spec) or resolve(spec, Method)
    if not vary:
        stages = [*_stages(method), *_OF_THE_STUDY]
        raise EnspruneError(f"Name a stage of '{method}' to vary.{suggest('', stages)}")
    found = {_identity(plain := Variant(method, changes=("",) * len(vary))): plain}
    for place, stage in enumerate(vary):
        for start in list(found.values()) if cross else [plain]:
            for change, own in _varied(start.method, stage):
                variant = Variant(
                    own.method,
                    own.fusion or start.fusion,
                    own.objective or start.objective,
                    optional=own.optional or start.optional,
                    changes=(*start.changes[:place], change, *start.changes[place + 1 :]),
                )
                found.setdefault(_identity(variant), variant)
            if len(found) > MOST_VARIANTS:
                raise EnspruneError(
                    f"That makes over {MOST_VARIANTS} variants. List the values to try, as in "
                    "'colouring=[dsatur, welsh-powell]'."
                )
    return {", ".join(filter(None, own.changes)) or str(method): own for own in found.values()}


def _identity(variant: Variant) -> str:
    return f"{variant.spec} {variant.overrides}"


def _stages(component: Component) -> list[str]:
    """The fields that hold components."""
    params = component.get_params(deep=False)
    return [
        name
        for name, value in params.items()
        if isinstance(value[0] if isinstance(value, tuple) and value else value, Component)
    ]


def _varied(method: Component, stage: str) -> Labelled:
    if "=" in stage:  # Listed values, as in budget=[100, 1000].
        for name, values in parse(f"vary({stage})").arguments.items():
            for value in values if isinstance(values, list) else [values]:
                yield _changed(method, _path(name), value)
        return
    *outer, name = path = _path(stage)
    if _is_of_the_study(method, path):
        options = list(components(name))
    else:
        holder = functools.reduce(_nested, outer, method)
        if isinstance(current := _stage(holder, name), tuple):
            yield from _with_and_without(method, path, current)
            return
        options = [other for other in components(current.kind) if other != NAMES.get(type(current))]
    for option in options:
        try:
            label, variant = _changed(method, path, option)
        except EnspruneError as error:  # It lacks a default, or is not of the stage's subclass.
            warn(f"Skipped the {name} '{option}'. {error}")
        else:
            yield label, attrs.evolve(variant, optional=True)


def _with_and_without(
    method: Component, path: list[str], current: tuple[Component, ...]
) -> Labelled:
    """Each item left out and alone, and each other one of its kind added and alone."""

    def holding(*items: Any) -> Variant:
        return _changed(method, path, list(items))[1]

    for item in current if len(current) > 1 else ():
        yield f"without {item}", holding(*(other for other in current if other is not item))
    for item in current:
        yield f"only {item}", holding(item)
    for name, cls in components(current[0].kind).items():
        if cls in map(type, current):
            continue
        try:
            added = {f"with {name}": holding(*current, name), f"only {name}": holding(name)}
        except EnspruneError as error:
            # A measure of the whole pool, say, has no place in a list of pairwise ones.
            if "Cannot build" in str(error):
                warn(f"Skipped the {current[0].kind} '{name}'. {error}")
            continue
        yield from ((label, attrs.evolve(v, optional=True)) for label, v in added.items())


def _changed(method: Component, path: list[str], value: Any) -> tuple[str, Variant]:
    if _is_of_the_study(method, path):
        if isinstance(value, Call):
            value = resolve(value, path[0]) if value.arguments else value.name
        variant = Variant(method, **{path[0]: value})
        shown = value if isinstance(value, str) else printed(value)
    else:
        variant = Variant(_with_value(method, path, value))
        shown = printed(functools.reduce(getattr, path, variant.method))
    return f"{'.'.join(path).replace('_', '-')}={shown}", variant


def _with_value(component: Any, path: list[str], value: Any) -> Any:
    name, *rest = path
    own = _with_value(_nested(component, name), rest, value) if rest else value
    return with_arguments(component, {name: own})


def _path(name: str) -> list[str]:
    return name.strip().lower().replace("-", "_").replace("__", ".").split(".")


def _is_of_the_study(method: Component, path: list[str]) -> bool:
    return len(path) == 1 and path[0] in _OF_THE_STUDY and path[0] not in method.get_params()


def _stage(component: Component, name: str) -> Any:
    if name not in (stages := _stages(component)):
        known = [*stages, *_OF_THE_STUDY] if isinstance(component, Method) else stages
        raise EnspruneError(
            f"'{component}' has no stage '{name}'.{suggest(name, known)}\n"
            "For a plain parameter, list the values: budget=[100, 1000]."
        )
    return getattr(component, name)


def _nested(component: Any, name: str) -> Any:
    if isinstance(inner := _stage(component, name), tuple):
        raise EnspruneError(f"'{name}' is a list. Vary it whole: {name}=[[a, b], [a, c]].")
    return inner
