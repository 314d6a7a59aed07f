"""The errors and the warning that ensprune raises on purpose."""

import contextlib
import difflib
import inspect
import traceback
import warnings
from collections.abc import Iterable, Iterator
from types import FrameType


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
    """Issue an `EnspruneWarning` that points at the user's line that called ensprune.

    Parameters
    ----------
    message : str
        What may be wrong, and what to do about it.
    """
    packages = [_package(frame) for frame, _ in traceback.walk_stack(inspect.currentframe())]
    level = len(packages) - packages[::-1].index(__name__.partition(".")[0])
    while level < len(packages) - 1 and packages[level] in ("sklearn", "joblib"):
        level += 1
    warnings.warn(message, EnspruneWarning, stacklevel=level + 1)


#: Their models may be members of any other.
_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost")


@contextlib.contextmanager
def as_input_error(model: object, *kinds: type[Exception]) -> Iterator[None]:
    """Report it as bad input when a model's own library rejects the rows. The rest are bugs.

    It does so with a `ValueError`, an error of its own or one of these `kinds`.
    """
    try:
        yield
    except EnspruneError:
        raise
    except Exception as error:
        libraries = {
            *_LIBRARIES,
            *(cls.__module__.partition(".")[0] for cls in type(model).__mro__),
        }
        rejects = isinstance(error, (ValueError, *kinds)) or type(error).__module__ != "builtins"
        frames = traceback.walk_tb(error.__traceback__)
        if rejects and any(_package(frame) in libraries for frame, _ in frames):
            raise EnspruneError(f"The model rejected the data: {error}") from error
        raise


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def suggest(wrong: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest name, then all of them."""
    names = list(known)
    nearest = difflib.get_close_matches(wrong, names, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    listed = ", ".join(names[:80]) + (", ..." if len(names) > 80 else "")
    return f"{hint}\nAvailable: {listed or 'none'}."
