"""Applying the rules to a component."""

import pickle
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import joblib
import numpy as np

from ..interfaces import Component
from ..interfaces.component import NAMES
from ..registry import entries, resolve, to_string
from ..registry.catalogue import Entry, canonical
from ..registry.resolving import find
from ..values import PluginError, PoolOutputs
from . import exercises
from .exercises import BrokenRuleError, Exercise, require


class ContractError(AssertionError):
    """A component broke rules of its interface. The message has a line for each."""


def check_component(component: Component | type[Component] | str) -> None:
    """Check that a component keeps the contract of its interface.

    Parameters
    ----------
    component : Component, type or str
        A component, its class or its name string.

    Raises
    ------
    ContractError
        If it breaks a rule.

    Examples
    --------
    >>> from ensprune_core.testing import check_component
    >>> check_component("dsatur")
    """
    if found := violations(component):
        raise ContractError("\n".join([f"{component} breaks its contract:", *found]))


def violations(component: Component | type[Component] | str) -> list[str]:
    """List the rules of its interface that a component breaks.

    Parameters
    ----------
    component : Component, type or str
        A component, its class or its name string.

    Returns
    -------
    list of str
        One line per broken rule, starting with the rule's name.
    """
    component = resolve(component() if isinstance(component, type) else component)
    found: dict[str, str] = {}

    def attempt(where: str, rule: str, check: Callable[..., None], *arguments: Any) -> None:
        try:
            check(*arguments)
        except BrokenRuleError as error:
            found.setdefault(error.args[0], f"{error.args[1]} ({where})")
        except PluginError as error:
            found.setdefault(error.rule, f"{error} ({where})")
        except Exception as error:
            rule = "inputs untouched" if "read-only" in str(error) else rule
            found.setdefault(rule, f"{type(error).__name__}: {error} ({where})")

    with warnings.catch_warnings(action="ignore"):
        attempt("the component", "pickling", _pickles, component)
        attempt("the component", "name string", _round_trips, component)
        for exercise in getattr(exercises, component.kind)(component):
            rule = "degenerate pools" if "(degenerate)" in exercise.name else "runs"
            attempt(
                "on " + exercise.name.removesuffix(" (degenerate)"),
                rule,
                _repeats,
                component,
                exercise,
            )
    return [f"{rule}: {what}" for rule, what in found.items()]


def checked_entries(name: str | None) -> Iterator[tuple[Entry, list[str]]]:
    """The violations of one component, of a package's, or of all."""
    chosen = [e for e in entries() if name is None or canonical(e.package) == canonical(name)]
    for entry in chosen or [find(str(name))]:
        try:
            component = entry.cls()
        except TypeError as error:
            yield entry, [f"defaults: every parameter needs a default ({error})"]
        else:
            yield entry, violations(component)


def _pickles(component: Component) -> None:
    twin = pickle.loads(pickle.dumps(component))
    require(to_string(twin) == to_string(component), "pickling", "it comes back changed")


def _round_trips(component: Component) -> None:
    if type(component) in NAMES:
        twin = resolve(text := to_string(component), component.kind)
        same = twin == component if attrs.has(type(component)) else vars(twin) == vars(component)
        require(same, "name string", f"'{text}' builds {twin!r}, got {component!r}")


def _repeats(component: Component, exercise: Exercise) -> None:
    def state() -> str:
        # Outputs guard themselves: their arrays are read-only.
        return str(
            joblib.hash(
                [pickle.dumps(x) for x in exercise.inputs if not isinstance(x, PoolOutputs)]
            )
        )

    before, own = state(), repr(component) + repr(getattr(component, "__dict__", None))
    first = exercise.run(np.random.default_rng(0), *exercise.inputs)
    require(state() == before, "inputs untouched", "it changed what it was given")
    require(
        repr(component) + repr(getattr(component, "__dict__", None)) == own,
        "no state",
        "it changed itself",
    )
    second = exercise.run(np.random.default_rng(0), *exercise.inputs)
    require(
        _same(first, second),
        "same seed, same result",
        "two runs differ; draw only from the rng passed in",
    )


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    return bool(np.array_equal(one, other))
