"""From name strings to components, and back."""

import types
import typing
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar, overload

import attrs
import numpy as np

from ..interfaces import KINDS, Component, Method
from ..interfaces.component import fields_of
from ..values import EnspruneError
from ..values.errors import suggest
from .catalogue import Entry, canonical, catalogue, clash, entries, failures
from .parsing import Call, parse

T = TypeVar("T", bound=Component)
_SCALARS: dict[Any, tuple[str, Any]] = {
    bool: ("true or false", bool | np.bool_),
    int: ("a whole number", int | np.integer),
    float: ("a number", int | float | np.number),
    str: ("text", str),
    type(None): ("none", type(None)),
}


@overload
def resolve(spec: object, kind: Callable[..., T]) -> T: ...
@overload
def resolve(spec: object, kind: str | None = None) -> Any: ...
def resolve(spec: object, kind: Callable[..., Component] | str | None = None) -> Any:
    """Build the component that a name string describes.

    Parameters
    ----------
    spec : str or Component
        A name string such as "divp(budget=200)", or a component.
    kind : str or type, default=None
        A kind such as "search", or its base class. If None, write "search:random" where a name
        has several kinds.

    Returns
    -------
    Component
        A new component, or `spec` itself after its parameters are checked.

    Examples
    --------
    >>> from ensprune_core import resolve
    >>> resolve("divp(budget=200)").budget
    200
    """
    if isinstance(kind, str):
        bases = {**KINDS, "method": Method}
        if canonical(kind) not in bases:
            raise EnspruneError(f"No kind of component is named '{kind}'.{suggest(kind, bases)}")
    base: Any = bases[canonical(kind)] if isinstance(kind, str) else kind or Component
    catalogue()
    if isinstance(spec, str | Call):
        call = parse(spec) if isinstance(spec, str) else spec
        entry = find(call.name, base)
        spec = _build(entry.cls, entry.name, call.arguments)
    elif isinstance(spec, Component):
        for part in spec.parts():
            _converted(type(part), part.get_params(deep=False), str(part))
    if not isinstance(spec, base):
        shown = f"the {spec.kind} '{spec}'" if isinstance(spec, Component) else repr(spec)[:80]
        raise EnspruneError(
            f"A {base.__name__} or its name is needed, but {shown} is not one. "
            "`ensprune plugins` lists the names."
        )
    return spec


def to_string(component: Component) -> str:
    """Write a component as a name string.

    Parameters
    ----------
    component : Component
        Any component.

    Returns
    -------
    str
        The string from which `resolve` rebuilds it. Defaults are left out.
    """
    catalogue()
    return str(component)


def with_arguments(component: T, arguments: dict[str, Any]) -> T:
    """A copy with some parameters changed, given as values or as parsed from a name string."""
    params = component.get_params(deep=False) | arguments
    return _build(type(component), str(component), params)


def stage(base: type[Component], default: str | Sequence[str]) -> Any:
    """Declare a field that holds a nested component, and also accepts its name string.

    Parameters
    ----------
    base : type
        The interface that the nested component implements.
    default : str or sequence of str
        The name string of the default. With a sequence, the field holds a tuple of components.

    Returns
    -------
    attrs field
        To assign in the body of a component class.
    """

    def convert(given: Any) -> Any:
        if isinstance(default, str):
            return resolve(given, base)
        items = given if isinstance(given, list | tuple) else [given]
        if not items:
            raise EnspruneError(f"The list needs at least one {base.kind}.")
        return tuple(resolve(item, base) for item in items)

    return attrs.field(factory=lambda: convert(default), converter=convert)


def find(name: str, base: type[Component] = Component) -> Entry:
    """The one entry that `name` or `kind:name` means."""
    kind, _, name = canonical(name).rpartition(":")
    known = entries(kind) if kind else catalogue().entries
    named = [entry for entry in known if entry.name == name]
    # Look among the whole kind, so that a name of the wrong subclass is told from an unknown one.
    family = KINDS.get(getattr(base, "kind", ""), base)
    found = [entry for entry in named if issubclass(entry.cls, family)]
    if len({entry.kind for entry in found}) > 1:
        options = " or ".join(f"{entry.kind}:{name}" for entry in found)
        raise EnspruneError(f"'{name}' names several kinds of component. Write {options}.")
    if len(found) > 1:
        raise clash(found)
    if not found:
        other = "".join(f" It is a {entry.kind}." for entry in named)
        names = sorted({entry.name for entry in known if issubclass(entry.cls, base)})
        what = getattr(base, "kind", kind or "component")
        lines = [f"No {what} is named '{name}'.{other}{suggest(name, names)}", *failures()]
        raise EnspruneError("\n".join(lines))
    return found[0]


def _build(cls: type[T], name: str, arguments: dict[str, Any]) -> T:
    known = [field.name for field in fields_of(cls)]
    for key in arguments.keys() - known:
        names = [field.replace("_", "-") for field in known]
        raise EnspruneError(f"'{name}' has no parameter '{key}'.{suggest(key, names)}")
    converted = _converted(cls, arguments, name)
    try:
        return cls(**converted)
    except EnspruneError:
        raise
    except (TypeError, ValueError) as error:
        cause = error.args[0] if error.args else error
        raise EnspruneError(f"Cannot build '{name}': {cause}.") from error


def _converted(cls: type, arguments: dict[str, Any], name: str) -> dict[str, Any]:
    """Hold each argument to its field's annotation."""
    try:
        hints = typing.get_type_hints(cls) if arguments else {}
    except NameError:
        hints = {}
    converted = {}
    for key, value in arguments.items():
        try:
            converted[key] = _convert(value, hints.get(key, Any))
        except _WrongTypeError as expected:
            shown = value.name if isinstance(value, Call) else value
            raise EnspruneError(f"In '{name}', {key} must be {expected}, got {shown!r}.") from None
    return converted


class _WrongTypeError(Exception):
    """Its message describes the expected type."""


def _convert(value: Any, hint: Any) -> Any:
    origin, options = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        if value is None and type(None) in options:
            return None
        expected = []
        for option in options:
            try:
                return _convert(value, option)
            except _WrongTypeError as error:
                expected.append(str(error))
        raise _WrongTypeError(" or ".join(expected))
    if origin in (list, tuple, Sequence):
        items = value if isinstance(value, list | tuple | np.ndarray) else [value]
        converted = [_convert(item, options[0] if options else Any) for item in items]
        return converted if origin is list else tuple(converted)
    if isinstance(hint, type) and issubclass(hint, Component):
        return value if isinstance(value, hint) else resolve(value, hint)
    if isinstance(value, list) and hint not in _SCALARS and origin is not Literal:
        return [_convert(item, Any) for item in value]
    if isinstance(value, Call):
        value = resolve(value) if value.arguments else value.name
    if origin is Literal:
        word = canonical(value) if isinstance(value, str) else value
        for option in options:
            if word == (canonical(option) if isinstance(option, str) else option):
                return option
        raise _WrongTypeError("one of " + ", ".join(map(str, options)))
    if hint in _SCALARS:
        description, accepted = _SCALARS[hint]
        if not isinstance(value, accepted) or (isinstance(value, bool) and hint is not bool):
            raise _WrongTypeError(description)
        return float(value) if hint is float else value
    return value
