"""Ensemble pruning: find the handful of models that does the job of hundreds.

The names in `__init__.pyi`, `ensprune_core.report` and `ensprune_core.testing` are public.
Each name is imported when first used, so that importing the package costs next to nothing.
"""

import lazy_loader

_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib import metadata

        return metadata.version("ensprune")
    return _public(name)
