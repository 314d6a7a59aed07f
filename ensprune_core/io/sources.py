"""A data file that has been opened: its columns are known, and its cells not yet typed."""

import functools
import gzip
import io
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import attrs

from .files import StrPath, read_bytes
from .reading import Reading

#: About how many cells are in memory at once while a file is predicted.
CHUNK_CELLS = 1_000_000


@attrs.frozen
class DataFile:
    """A path, unzipped if its name ends in .gz. What a pipe gave is kept, to be read again."""

    path: Path
    piped: bytes | None

    @classmethod
    def at(cls, path: StrPath) -> "DataFile":
        return cls(Path(path), None if Path(path).is_file() else read_bytes(path))

    def open(self) -> Any:
        if self.piped is not None:
            return io.BytesIO(self.piped)
        return gzip.open(self.path) if self.path.suffix.lower() == ".gz" else self.path.open("rb")

    def blocks(self) -> Iterator[bytes]:
        """The content, some whole lines at a time."""
        with self.open() as raw:
            yield from iter(lambda: raw.read(1 << 18) + raw.readline(), b"")

    def text(self, encoding: str) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.open(), encoding)


@attrs.frozen(eq=False, slots=False, kw_only=True)
class Source:
    """Cells in memory. Subclasses read theirs from a file as they are asked for.

    Attributes
    ----------
    head : pandas.DataFrame
        All the rows or, in a subclass, the first ones. The index counts the rows from 0.
    is_typed : bool
        Whether text is meant as text, even where it spells a number.
    unnamed : collection of str
        The columns that have no heading, and so are named by their position.
    index : collection of str
        The columns that hold the names of the rows, as pandas and R write them.
    target, weights
        The target's name and the rows' weights, where the file itself declares them.
    notes : list of str
        What was taken as what so far, to tell the user.
    """

    head: Any
    reading: Reading
    file: DataFile | None = None
    is_typed: bool = True
    unnamed: Collection[str] = ()
    index: Collection[str] = ()
    target: str | None = None
    weights: Any = None
    notes: list[str] = attrs.Factory(list)

    @property
    def has_header(self) -> bool:
        return bool(len(self.unnamed) < self.head.shape[1])

    @functools.cached_property
    def names(self) -> list[str]:
        """Without a header, a blank column may still be a feature that is missing in these rows."""
        return [n for n in self.head.columns.tolist() if not (self.has_header and self.is_blank(n))]

    def is_blank(self, name: str) -> bool:
        """Whether a column has neither a heading nor, in the first rows, a value."""
        return name in self.unnamed and not any(self.head[name])

    def frames(self, text: Collection[str], decimal: str, whole: bool) -> Iterator[Any]:
        """The rows, all at once if `whole`. The columns `text` keep their spelling."""
        yield self.head

    def place(self, row: int, name: str) -> str:
        """Where a user finds a cell."""
        return f"row {row + 1}"
