"""Letting a small model offer the other sizes of its ordering without holding the members' outputs.

The steps that have not been computed need every member's outputs, which can be thousands of times
the model's size. Computing them all up front can take minutes. So the outputs wait in a temporary
file, and the method runs again from there if a larger size is ever asked for.
"""

import contextlib
import itertools
import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path

import attrs

from ..values import PoolOutputs, Selection

_FEWEST_CELLS = 10_000


def park_ordering(selection: Selection) -> None:
    path = selection._path
    if path is None or path.origin is None:
        return
    (run, outputs), path.origin = path.origin, None
    if len(path.steps) == len(path.whole):
        path.rest = iter(())
    elif outputs.n_members * outputs.n_rows >= _FEWEST_CELLS:
        with contextlib.suppress(OSError):  # Without room on disk, they stay in memory.
            descriptor, name = tempfile.mkstemp(prefix="ensprune-ordering-")
            weakref.finalize(path, Path(name).unlink, missing_ok=True)
            with os.fdopen(descriptor, "wb") as file:
                pickle.dump(attrs.evolve(outputs), file, protocol=5)
            path.rest = _later_steps(run, Path(name), len(path.steps))


def _later_steps(
    run: Callable[[PoolOutputs], Selection], file: Path, known: int
) -> Iterator[int | Selection]:
    if file.exists():
        path = run(attrs.evolve(pickle.loads(file.read_bytes())))._path
        assert path is not None
        yield from itertools.islice(itertools.chain(path.steps, path.rest), known, None)
