"""The errors and the warning that ensprune raises on purpose."""

import difflib
import warnings
from collections.abc import Iterable


class EnspruneError(ValueError):
    """The input cannot be used. The message names the cause and the fix."""


class PluginError(EnspruneError):
    """A component or its package broke a rule of its interface."""

    rule = "registration"


class NoNativeFormError(EnspruneError):
    """The pool's own library cannot express this selection or fusion rule."""


class EnspruneWarning(UserWarning):
    """The work went on, but the result may not be what was meant."""


def warn(message: str) -> None:
    """Issue an `EnspruneWarning`."""
    warnings.warn(message, EnspruneWarning, stacklevel=3)


def suggest(wrong: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest name, then all of them."""
    names = list(known)
    nearest = difflib.get_close_matches(wrong, names, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    listed = ", ".join(names[:80]) + (", ..." if len(names) > 80 else "")
    return f"{hint}\nAvailable: {listed or 'none'}."
