"""The command, or else the call in Python, that repeats a study."""

import os
import shlex
from collections.abc import Mapping
from typing import Any

from sklearn.base import BaseEstimator

from ..interfaces import Component
from .datasets import listed
from .design import OWN_SIZE, one_line

_FLAGS = {
    "methods": "method",
    "pools": "pool",
    "sizes": "size",
    "id_column": "id",
    "baselines": "baseline",
}
_OPPOSITES = {"day_first": "--month-first", "match_case": "--ignore-case"}


def command_for(function: str, arguments: dict[str, Any]) -> str:
    """`arguments` are those that differ from the defaults."""
    items = {name: listed(value) for name, value in arguments.items()}
    items |= {name: ["none"] for name in ["baselines"] if items.get(name) in ([], [False])}
    has_flags = not any(isinstance(arguments.get(n), list | tuple) for n in ("groups", "costs"))
    if not has_flags or not all(_is_text(item) for own in items.values() for item in own):
        shown = ", ".join(f"{name}={_in_python(value)}" for name, value in arguments.items())
        return f"ensprune_core.{function}({shown})"
    words = ["ensprune", function]
    for name, own in items.items():
        flag = [] if name == "data" else [f"--{_FLAGS.get(name, name).replace('_', '-')}"]
        for item in own:
            if isinstance(item, bool):
                words += flag if item else [_OPPOSITES[name]]
            else:
                words += [*flag, OWN_SIZE if item is None else str(item)]
    return shlex.join(words)


def _is_text(item: Any) -> bool:
    return isinstance(item, str | os.PathLike | int | float | None)


def _in_python(value: Any) -> str:
    """Data and functions, which only the user has, become `...` and their names."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_in_python(own)}" for key, own in value.items()) + "}"
    if isinstance(value, list | range) or (isinstance(value, tuple) and all(map(_is_text, value))):
        return f"[{', '.join(map(_in_python, value))}]" if len(value) < 100 else "..."
    if isinstance(value, Component | os.PathLike):
        return repr(str(value))
    if _is_text(value) or isinstance(value, BaseEstimator) or hasattr(value, "get_n_splits"):
        return one_line(repr(value))
    return str(getattr(value, "__name__", "...")) if callable(value) else "..."
