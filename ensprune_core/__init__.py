"""Ensemble pruning: find the handful of models that does the job of hundreds.

The names in `__init__.pyi`, `ensprune_core.report` and `ensprune_core.testing` are public.
Each name is imported when first used, so that importing the package costs next to nothing.
"""

from typing import Any

import lazy_loader

from . import late
from .migrations.moved import alias_moved_modules

_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib import metadata

        return metadata.version("ensprune")
    return _public(name)


def _apply_selection(*arguments: Any, **options: Any) -> Any:
    from .io.blending import apply_selection

    return apply_selection(*arguments, **options)


late.apply_selection = _apply_selection
alias_moved_modules(__name__)
