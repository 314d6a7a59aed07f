"""A hash of all the code behind a plugin, so that an edit anywhere in it reruns its cells."""

import contextlib
import hashlib
import inspect
import sys
import sysconfig
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import joblib

from ..interfaces import Component
from ..registry.catalogue import is_built_in

_OWN_PACKAGES = ("ensprune_core", "ensprune_plugins")


def code_hash(*used: Any) -> str:
    """Of the plugins, estimators and functions among these parts and their parameters.

    It is empty if all of them come from ensprune or from installed libraries.
    """
    content, seen = hashlib.sha256(), set[int]()
    users = list(filter(_is_the_users, dict.fromkeys(_definitions(list(used)))))
    for definition in users:
        for piece in _pieces(definition, definition.__module__.partition(".")[0], seen):
            content.update(piece)
    return content.hexdigest()[:32] if users else ""


def _is_the_users(definition: Any) -> bool:
    if inspect.isclass(definition) and issubclass(definition, Component):
        return not is_built_in(definition)
    home = definition.__module__.partition(".")[0]
    module = sys.modules.get(home)
    return home == "__main__" or module is None or _is_local(module, "")


def _definitions(thing: Any) -> Iterator[Any]:
    """The classes and functions behind a component, an estimator or a scorer."""
    if inspect.isfunction(thing):
        yield thing
    elif isinstance(thing, list | tuple | dict):
        for item in thing.values() if isinstance(thing, dict) else thing:
            yield from _definitions(item)
    elif hasattr(thing, "get_params") and not inspect.isclass(thing):
        yield type(thing)
        yield from _definitions(thing.get_params(deep=False))
    elif callable(thing) and not inspect.isclass(thing):
        yield type(thing)
        yield from _definitions([getattr(thing, name, None) for name in ("_score_func", "func")])


def _pieces(thing: Any, home: str, seen: set[int]) -> Iterator[bytes]:
    """A package counts whole. In a script or a notebook, what a definition refers to counts."""
    if isinstance(thing, str | bytes | int | float | None):
        yield repr(thing).encode()
        return
    if id(thing) in seen:
        return
    seen.add(id(thing))
    if isinstance(thing, types.CodeType):
        yield thing.co_code + repr(thing.co_names).encode()
        inner: list[Any] = list(thing.co_consts)
    elif isinstance(thing, types.ModuleType):
        yield from _files(thing, home)
        is_local = _is_local(thing, home) and not hasattr(thing, "__path__")
        inner = [
            value
            for name, value in vars(thing).items()
            if is_local and name[:2] != "__" and inspect.ismodule(value)
        ]
        inner += [
            inspect.getmodule(value)
            for value in vars(thing).values()
            if is_local and callable(value)
        ]
    elif inspect.isclass(thing) or inspect.isfunction(thing):
        module = sys.modules.get(thing.__module__.partition(".")[0])
        in_file = (
            module is not None and module.__name__ != "__main__" and hasattr(module, "__file__")
        )
        inner = [module] if in_file else []
        if not in_file or ("<locals>" in thing.__qualname__ and module and _is_local(module, home)):
            inner += _referred_to(thing)
    elif isinstance(thing, list | tuple):
        inner = list(thing)
    elif isinstance(thing, dict):
        inner = [*thing, *thing.values()]
    elif isinstance(thing, set | frozenset):
        inner = sorted(thing, key=repr)
    else:
        inner = [
            getattr(thing, name)
            for name in ("__func__", "__wrapped__", "fget", "func")
            if hasattr(thing, name)
        ]
        if hasattr(thing, "__array__"):
            yield joblib.hash(thing).encode()
    for item in inner:
        yield from _pieces(item, home, seen)


def _referred_to(thing: Any) -> list[Any]:
    if inspect.isclass(thing):
        own = [value for name, value in vars(thing).items() if not name.startswith(("__", "_abc"))]
        return [*thing.__bases__, *own, *(v for n, v in vars(thing).items() if n == "__call__")]
    names, codes = [], [thing.__code__]
    while codes:
        names += (code := codes.pop()).co_names
        codes += [const for const in code.co_consts if inspect.iscode(const)]
    found = [thing.__code__, thing.__defaults__, thing.__kwdefaults__]
    for cell in thing.__closure__ or ():
        with contextlib.suppress(ValueError):  # It is empty.
            found.append(cell.cell_contents)
    return found + [thing.__globals__[name] for name in names if name in thing.__globals__]


def _is_local(module: types.ModuleType, home: str) -> bool:
    """Whether it is the plugin's own, or lies outside Python and its installed packages."""
    top, file = module.__name__.partition(".")[0], getattr(module, "__file__", None)
    if file is None or top in (*_OWN_PACKAGES, "__main__"):
        return False
    installed = (sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    return top == home or not any(Path(file).is_relative_to(folder) for folder in installed)


def _files(module: types.ModuleType, home: str) -> Iterator[bytes]:
    if _is_local(module, home):
        top = sys.modules.get(module.__name__.partition(".")[0], module)
        found = [
            file for folder in getattr(top, "__path__", ()) for file in Path(folder).rglob("*.py")
        ]
        for file in sorted(found) or [Path(str(module.__file__))]:
            with contextlib.suppress(OSError):
                yield file.read_bytes()
