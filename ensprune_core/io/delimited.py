"""Delimited text: the first lines settle the layout, and pandas reads the rest."""

import collections
import contextlib
import csv
import functools
import itertools
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import attrs
import pandas as pd

from ..values import EnspruneError
from .cells import MISSING
from .headers import Start, check_width, line_of_names, start_of
from .sources import CHUNK_CELLS, Dialect, Source
from .text_files import TextFile

#: Separators that stand for a run of them, as pandas spells those.
_SPACES, _TABS = r"\s+", r"\t+"


def open_delimited(file: TextFile, dialect: Dialect, known: Sequence[str]) -> "Delimited":
    lines = file.first_lines()
    declared = re.fullmatch(r"\"?sep=(.)\"?\n", lines[0]) if lines else None
    lines = ["\n", *lines[1:]] if declared else lines
    sep = dialect.sep or (declared[1] if declared else _separator(lines[:200], known))
    tabs = ("\t", _TABS) if sep == "\t" else ()
    widths = [{len(row) for _, row in _rows(lines, own) if any(row)} for own in tabs]
    # Doubled tabs are stray, not empty cells, if dropping them is what makes the rows equal.
    is_packed = sep == "\t" and len(widths[0]) > 1 and len(widths[1]) == 1
    sep = _TABS if is_packed else _SPACES if sep == " " else sep
    start = start_of(dict(_rows(lines, sep)), dialect.header, known)
    start = attrs.evolve(start, skipped=max(start.skipped, bool(declared)))
    return Delimited(
        start.sample, file, sep, start, is_typed=False, unnamed=start.unnamed, dialect=dialect
    )


@attrs.frozen(eq=False)
class Delimited(Source):
    file: TextFile
    sep: str
    start: Start

    @property
    def comma_may_be_decimal(self) -> bool:
        return self.sep != ","

    def read(self, text: Collection[str] = (), decimal: str = ".") -> Any:
        mixed_types = warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning)
        with self._read_csv(text, decimal) as read_csv, mixed_types:
            return next(self._checked([read_csv()], text))

    def chunks(self, text: Collection[str] = (), decimal: str = ".") -> Iterator[Any]:
        """A thread parses each chunk while the caller works on the one before."""
        with (
            self._read_csv(text, decimal) as read_csv,
            read_csv(chunksize=max(1, CHUNK_CELLS // len(self.names)), low_memory=False) as parts,
            ThreadPoolExecutor(1) as thread,
        ):
            coming = thread.submit(next, frames := self._checked(parts, text), None)
            while (frame := coming.result()) is not None:
                coming = thread.submit(next, frames, None)
                yield frame

    def place(self, row: int, name: str) -> str:
        return f"line {next(itertools.islice(self._data_rows(), row, None))[0]}"

    @contextlib.contextmanager
    def _read_csv(self, text: Collection[str], decimal: str) -> Iterator[Callable[..., Any]]:
        # pandas pads a short row without a word. A spare column shows a long one.
        names = [*self.names, ""]
        with self.file.after(self.start.skipped) as where:
            try:
                yield functools.partial(
                    pd.read_csv,
                    **where,
                    sep=self.sep,
                    engine="python" if self.sep == _TABS else "c",
                    names=names,
                    index_col=False,
                    dtype={name: str for name in self.names if name in text},
                    keep_default_na=False,
                    na_values={name: [""] if name in text else MISSING for name in names},
                    decimal=decimal,
                    skip_blank_lines=len(self.names) > 1,
                )
            except pd.errors.ParserError as error:
                self._check_widths()
                raise EnspruneError(f"{error}. Look for an open quote, or pass --sep.") from error

    def _checked(self, frames: Iterable[Any], text: Collection[str]) -> Iterator[Any]:
        few = [n for n in self.names if n in text and 2 * self.frame[n].nunique() < len(self.frame)]
        is_checked = False
        for frame in frames:
            for name in few:  # Later looks are then quick. Read as categories, 007 would become 7.
                frame[name] = frame[name].astype("category")
            if not is_checked and (frame[""].count() or frame[self.names[-1]].hasnans):
                is_checked = self._check_widths()
            yield frame[self.names]

    def _data_rows(self) -> Iterator[tuple[int, list[str]]]:
        with self.file.open() as stream:
            for line, row in _rows(stream, self.sep):
                if line > self.start.skipped and (len(row) > 1 or any(row) or len(self.names) == 1):
                    yield line, row

    def _check_widths(self) -> bool:
        for line, row in self._data_rows():
            if len(row) != len(self.names) and any(row):
                check_width(line, row, len(self.names))
        return True


def _rows(lines: Iterable[str], sep: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with the number of its last line."""
    if sep == _SPACES:
        lines = (line.replace("\t", " ") for line in lines)
    reader = csv.reader(
        lines, delimiter={_SPACES: " ", _TABS: "\t"}.get(sep, sep), skipinitialspace=True
    )
    try:
        for row in reader:
            yield reader.line_num, [c.strip() for c in row if c or sep not in (_SPACES, _TABS)]
    except csv.Error as error:
        raise EnspruneError(
            f"Line {reader.line_num} cannot be read: {error}. Look for an open quote."
        ) from error


def _separator(lines: list[str], known: Sequence[str]) -> str:
    """One that gives a model's names, else the first that splits nearly all lines alike.

    `csv.Sniffer` misreads some public data sets, and CleverCSV's takes as long as reading 50 MB.
    """
    fits = {}
    for sep in (*"\t;,|", _SPACES):
        rows = {line: row for line, row in _rows(lines, sep) if any(row)}
        if (line := line_of_names(rows, known)) and (len(rows[line]) > 1 or sep == "\t"):
            return sep
        widths = collections.Counter(map(len, rows.values()))
        split = [count for width, count in widths.items() if width > 1]
        if 2 * sum(split) > widths.total():
            fits[sep] = max(split) / widths.total()
    if len(fits) > 1:
        fits.pop(_SPACES, None)
    return next((sep for sep, fit in fits.items() if fit >= 0.9 * max(fits.values())), ",")
