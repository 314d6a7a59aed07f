"""Compressors."""

from ensprune_core import Component

from . import regrow

COMPONENTS: dict[str, type[Component]] = {"regrow": regrow.Regrow, "retrain": regrow.Retrain}
