"""Finding components: the plugin hook, discovery and name strings."""

from .catalogue import components, entries, failures, hookimpl, register
from .resolving import resolve, stage, to_string

__all__ = [
    "components",
    "entries",
    "failures",
    "hookimpl",
    "register",
    "resolve",
    "stage",
    "to_string",
]
