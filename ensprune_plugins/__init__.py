"""The built-in components. They arrive through the same entry point as any plugin's.

Reach them by name, through `ensprune_core.resolve` or `components`: the modules are private.
"""

from collections.abc import Callable

from ensprune_core import Component, hookimpl

from . import (
    adapters,
    colourings,
    combiners,
    compressors,
    exporters,
    fusion,
    graphs,
    measures,
    objectives,
    pools,
    pruners,
    refiners,
    routers,
    searches,
    wrappers,
)

_FOLDERS = (
    measures,
    combiners,
    graphs,
    colourings,
    searches,
    objectives,
    pruners,
    refiners,
    compressors,
    routers,
    fusion,
    pools,
    adapters,
    wrappers,
    exporters,
)


@hookimpl
def ensprune_register(register: Callable[[str, type[Component]], object]) -> None:
    for folder in _FOLDERS:
        for name, cls in folder.COMPONENTS.items():
            register(name, cls)
