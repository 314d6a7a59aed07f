"""The registered components, and their discovery through entry points."""

import inspect
import re
import threading
from collections.abc import Callable
from importlib import metadata
from typing import TypeVar

import attrs
import pluggy

from ..interfaces import KINDS, Component
from ..interfaces.component import NAMES
from ..values import EnspruneError, PluginError, warn
from ..values.errors import suggest

C = TypeVar("C", bound=type[Component])
GROUP = DISTRIBUTION = "ensprune"
RUN_TIME = "(run time)"
hookimpl = pluggy.HookimplMarker(GROUP)
"""Marks the `ensprune_register` function of a plugin package.

The package names the function's module as an entry point in the group `ensprune`. The function
runs once, at the first look-up, and calls `register(name, cls)` for each component.

Examples
--------
>>> from ensprune_core import components, hookimpl
>>> class Thorough(components("pruner")["exhaustive"]): ...
>>> @hookimpl
... def ensprune_register(register):
...     register("thorough", Thorough)
"""


class Hooks:
    @pluggy.HookspecMarker(GROUP)
    def ensprune_register(self, register: Callable[[str, type[Component]], object]) -> None:
        """Call `register(name, cls)` for each component. Runs once, at the first look-up."""


@attrs.frozen
class Entry:
    """A class under a name, and the package that put it there."""

    name: str
    cls: type[Component]
    package: str

    @property
    def kind(self) -> str:
        return self.cls.kind

    @property
    def summary(self) -> str:
        if NAMES[self.cls] != self.name:
            return f"Another name for {NAMES[self.cls]}."
        return inspect.cleandoc(self.cls.__doc__ or "").partition("\n")[0]


@attrs.define
class Catalogue:
    entries: list[Entry] = attrs.Factory(list)
    failures: dict[str, str] = attrs.Factory(dict)
    discovered: bool = False

    def discover(self) -> None:
        self.discovered = True
        # pluggy's own loader stops at the first failed import, and skips repeated names.
        for point in metadata.entry_points(group=GROUP):
            package = point.dist.name if point.dist else point.name
            try:
                self.load(point.load(), package)
            except (Exception, SystemExit) as error:
                self.failures[package] = f"{type(error).__name__}: {error}"
        for note in self.failure_notes():
            warn(note)

    def load(self, plugin: object, package: str) -> None:
        manager = pluggy.PluginManager(GROUP)
        manager.add_hookspecs(Hooks)
        manager.register(plugin)
        manager.check_pending()
        if not manager.hook.ensprune_register.get_hookimpls():
            raise PluginError("it has no ensprune_register function marked with @hookimpl")
        found: list[Entry] = []
        manager.hook.ensprune_register(
            register=lambda name, cls: found.append(_entry(name, cls, package))
        )
        for entry in found:
            self.add(entry)

    def add(self, entry: Entry) -> None:
        NAMES.setdefault(entry.cls, entry.name)
        if entry not in self.entries:
            self.entries.append(entry)

    def failure_notes(self) -> list[str]:
        return [
            f"The plugin {package} failed to load ({cause}), so its components are missing."
            for package, cause in self.failures.items()
        ]


_catalogue = Catalogue()
_lock = threading.RLock()


def catalogue() -> Catalogue:
    with _lock:
        if not _catalogue.discovered:
            _catalogue.discover()
    return _catalogue


def canonical(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def register(name: str, cls: C) -> C:
    """Register a component class at run time.

    A class of the same name that was registered the same way is replaced, so that a notebook
    cell can run twice.

    Parameters
    ----------
    name : str
        A letter, then letters, digits or hyphens.
    cls : type
        A subclass of one of the interfaces, which tells its kind.

    Returns
    -------
    type
        `cls`, unchanged.
    """
    new, known = _entry(name, cls, RUN_TIME), catalogue()
    for old in [e for e in known.entries if (e.kind, e.name) == (new.kind, new.name)]:
        if old.cls is cls:
            return cls
        if old.package != RUN_TIME or old.cls.__qualname__ != cls.__qualname__:
            raise clash([old, new])
        known.entries.remove(old)
    known.add(new)
    return cls


def entries(kind: str | None = None) -> list[Entry]:
    """Every entry, or those of one kind, by kind and name."""
    if kind is not None and canonical(kind) not in KINDS:
        raise EnspruneError(f"No kind of component is named '{kind}'.{suggest(kind, KINDS)}")
    found = [e for e in catalogue().entries if kind is None or e.kind == canonical(kind)]
    return sorted(found, key=lambda e: (list(KINDS).index(e.kind), e.name, e.package))


def components(kind: str) -> dict[str, type[Component]]:
    """List the registered components of one kind.

    Parameters
    ----------
    kind : str
        A kind such as "pruner" or "colouring".

    Returns
    -------
    dict of str to type
        The classes, by name.

    Examples
    --------
    >>> from ensprune_core import components
    >>> "dsatur" in components("colouring")
    True
    """
    found: dict[str, Entry] = {}
    for entry in entries(kind):
        if (first := found.setdefault(entry.name, entry)) is not entry:
            raise clash([first, entry])
    return {name: entry.cls for name, entry in found.items()}


def is_built_in(cls: type) -> bool:
    """Whether ensprune's own distribution registered a class."""
    return any(e.cls is cls and e.package == DISTRIBUTION for e in catalogue().entries)


def failures() -> list[str]:
    """A sentence for each plugin package that failed to load."""
    return catalogue().failure_notes()


def clash(rivals: list[Entry]) -> PluginError:
    owners = " and ".join(
        f"{e.package} ({e.cls.__qualname__})" for e in sorted(rivals, key=lambda e: e.package)
    )
    return PluginError(
        f"The {rivals[0].kind} '{rivals[0].name}' is registered by both {owners}. "
        "Rename one, or uninstall its package."
    )


def _entry(name: str, cls: type[Component], package: str) -> Entry:
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9-]*", canonical(name)):
        raise PluginError(f"The name {name!r} must be a letter, then letters, digits or hyphens.")
    if not isinstance(cls, type) or not issubclass(cls, tuple(KINDS.values())):
        bases = ", ".join(base.__name__ for base in KINDS.values())
        raise PluginError(
            f"'{name}' must be a class, not an instance, derived from one of {bases}."
        )
    if missing := sorted(cls.__abstractmethods__):
        raise PluginError(f"'{name}' must define {', '.join(missing)}.")
    return Entry(canonical(name), cls, package)
