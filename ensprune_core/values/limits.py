"""The stated limits, each well above real use."""

import os

from .errors import EnspruneError

MAX_MEMBERS = 20_000
MAX_CLASSES = 5_000
MAX_NAME_LENGTH = 10_000
MAX_NAME_DEPTH = 16


def check_members(count: int) -> None:
    if count > MAX_MEMBERS:
        raise EnspruneError(
            f"The pool has {count:,} members and the limit is {MAX_MEMBERS:,}. "
            "Prune it in parts, then prune the union of the parts' selections."
        )


def check_classes(count: int) -> None:
    if count > MAX_CLASSES:
        raise EnspruneError(
            f"There are {count:,} classes and the limit is {MAX_CLASSES:,}. "
            "If the target is a quantity, treat it as regression; otherwise merge rare classes."
        )


def require_memory(n_bytes: float, what: str, fix: str) -> None:
    """Refuse work that clearly exceeds this machine's memory, where the system reports it.

    Parameters
    ----------
    n_bytes : float
        What the work would allocate.
    what : str
        Its subject, to start the message.
    fix : str
        What the user can do instead, to end the message.

    Raises
    ------
    EnspruneError
        If it cannot fit.
    """
    if not hasattr(os, "sysconf"):
        return
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if n_bytes > installed:
        raise EnspruneError(
            f"{what} would take {n_bytes / 1e9:,.0f} GB and this machine has "
            f"{installed / 1e9:,.0f} GB. {fix}"
        )
