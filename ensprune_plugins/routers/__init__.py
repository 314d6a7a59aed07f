"""Routers."""

from ensprune_core import Component

from . import cascade

COMPONENTS: dict[str, type[Component]] = {"cascade": cascade.Cascade}
