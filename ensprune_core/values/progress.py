"""Progress reports, for whoever is watching."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from contextvars import ContextVar

#: Called with a stage's name, its steps done and planned, and the number of stages around it.
Watcher = Callable[[str, int, int, int], None]
_watching: ContextVar[tuple[Watcher | None, int]] = ContextVar("watching", default=(None, 0))


@contextlib.contextmanager
def watching(watcher: Watcher | None, depth: int = 0) -> Iterator[None]:
    """Send every report made within this block to `watcher`."""
    token = _watching.set((watcher, depth))
    try:
        yield
    finally:
        _watching.reset(token)


def report_progress(stage: str, done: int = 0, total: int = 0) -> None:
    """Tell whoever is watching, such as the command line, how far a long stage has come.

    Parameters
    ----------
    stage : str
        What is being done, such as "Training the pool".
    done : int, default=0
        Number of steps finished.
    total : int, default=0
        Number of steps planned, or 0 if it is not known.
    """
    watcher, depth = _watching.get()
    if watcher is not None:
        watcher(stage, done, total, depth)


@contextlib.contextmanager
def steps(stage: str, total: int) -> Iterator[Callable[[], None]]:
    """A stage of `total` steps, inside which other reports nest. Call the result after each."""
    (watcher, depth), done = _watching.get(), itertools.count(1)
    report_progress(stage, 0, total)
    with watching(watcher, depth + 1):
        yield lambda: watcher(stage, next(done), total, depth) if watcher else None
