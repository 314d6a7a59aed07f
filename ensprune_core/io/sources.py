"""A data file that has been opened: its columns are known, and its cells not yet typed."""

import codecs
import unicodedata
from collections.abc import Collection, Iterator
from typing import Any

import attrs

from ..values import EnspruneError, blocks

#: About how many cells are in memory at once while a file is predicted.
CHUNK_CELLS = 1_000_000


def _as_character(sep: str | None) -> str | None:
    return sep and {"tab": "\t", "\\t": "\t", "space": " "}.get(sep, sep)


@attrs.frozen(kw_only=True)
class Dialect:
    """What the user said of a file. None means that it is detected."""

    header: bool | None = None
    sep: str | None = attrs.field(default=None, converter=_as_character)
    decimal: str | None = None
    encoding: str | None = None

    def __attrs_post_init__(self) -> None:
        if self.sep is not None and (len(self.sep) != 1 or self.sep in '"\r\n'):
            raise EnspruneError(f"sep must be one character, 'tab' or 'space', got {self.sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise EnspruneError(f"decimal must be '.' or ',', got {self.decimal!r}.")
        try:
            codecs.encode("", self.encoding or "utf-8")
        except (LookupError, TypeError):
            raise EnspruneError(
                f"No encoding is named {self.encoding!r}. Give one such as utf-8 or cp1250."
            ) from None


@attrs.frozen(eq=False)
class Source:
    """Cells in memory. Subclasses read theirs from a file as they are asked for.

    Attributes
    ----------
    frame : pandas.DataFrame
        All the rows or, in a subclass, the first ones. The index counts the rows from 0.
    target : str or None
        The column that the file itself declares as the target.
    is_typed : bool
        Whether text is meant as text, even where it spells a number.
    unnamed : collection of str
        The columns that have no heading, and so are named by their position.
    """

    frame: Any
    target: str | None = attrs.field(default=None, kw_only=True)
    is_typed: bool = attrs.field(default=True, kw_only=True)
    unnamed: Collection[str] = attrs.field(default=(), kw_only=True)
    dialect: Dialect = attrs.field(factory=Dialect, kw_only=True)

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    @property
    def comma_may_be_decimal(self) -> bool:
        return True

    def read(self, text: Collection[str] = (), decimal: str = ".") -> Any:
        """All the rows. The columns `text` keep their spelling, and others may be numbers."""
        return self.frame

    def chunks(self, text: Collection[str] = (), decimal: str = ".") -> Iterator[Any]:
        """`read`, some rows at a time."""
        for rows in blocks(len(self.frame), len(self.names), CHUNK_CELLS):
            yield self.frame.iloc[rows]

    def place(self, row: int, name: str) -> str:
        """Where a user finds a cell."""
        return f"row {row + 1}"


def tidy(text: str) -> str:
    """Without spaces around it, and in one Unicode form."""
    return unicodedata.normalize("NFC", text.strip())
