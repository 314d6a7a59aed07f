"""Delimited text. CleverCSV finds the separator, and pandas reads the rows below the header."""

import csv
import functools
import itertools
import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import attrs
import pandas as pd

from .headers import check_width, first_rows, start_of
from .reading import Reading
from .sources import CHUNK_CELLS, DataFile, Source
from .spellings import MISSING

#: Separators that stand for a run of them, as pandas spells those.
_RUNS = {r"\s+": " ", r"\t+": "\t"}


def open_delimited(
    file: DataFile, encoding: str, lines: list[str], reading: Reading, known: Sequence[str]
) -> "Delimited":
    """`lines` are the first ones. Excel's first line may be `sep=;`."""
    from clevercsv import Detector

    declared = re.fullmatch(r"\"?sep=(.)\"?\n", lines[0])
    sep = reading.sep or (declared and declared[1])
    if not sep and [lines[0].strip()] != list(known):
        found = Detector().detect("".join(lines[:40]), delimiters=list("\t;,| "))
        sep = found and found.delimiter

    def widths(sep: str) -> set[int]:
        return {len(row) for row in _rows(lines, sep) if any(row)}

    if sep == " ":  # A line of one word shows that the spaces are inside a single column.
        sep = r"\s+" if reading.sep or 1 not in widths(r"\s+") else None
    elif sep == "\t" and len(widths("\t")) > len(widths(r"\t+")) == 1:
        sep = r"\t+"  # Doubled tabs are stray where dropping them makes the rows equal.
    with file.text(encoding) as stream:
        rows = itertools.islice(enumerate(_rows(stream, sep := sep or "\t")), bool(declared), None)
        skipped, layout = start_of(first_rows(rows), reading, known)
    return Delimited(
        file=file, reading=reading, encoding=encoding, sep=sep, skipped=skipped, **layout
    )


@attrs.frozen(eq=False, slots=False, kw_only=True)
class Delimited(Source):
    file: DataFile
    encoding: str
    sep: str
    skipped: int

    def frames(self, text: Collection[str], decimal: str, whole: bool) -> Iterator[Any]:
        parts, is_checked = self._parsed(set(text), decimal, whole), False
        for frame in parts if whole else _one_ahead(parts):
            # pandas pads a short row without a word. A spare column shows a long one.
            if (frame.pop("").count() or frame.iloc[:, -1].hasnans) and not is_checked:
                is_checked = self._check_widths()
            yield frame

    def _parsed(self, text: set[str], decimal: str, whole: bool) -> Iterator[Any]:
        names = [*self.head.columns, ""]
        has_spaces = any(b" " in block for block in self.file.blocks())  # They slow the parser.
        with self.file.text(self.encoding) as stream:
            stream.readline()
            # pandas reads a path on all cores, but skips lines that end in a bare CR wrongly.
            by_path = self.file.piped is None and stream.newlines != "\r"
            stream.seek(0)
            try:
                with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                    parsed = pd.read_csv(
                        self.file.path.resolve() if by_path else stream,
                        encoding=self.encoding,
                        sep=self.sep,
                        engine="python" if self.sep == r"\t+" else "c",
                        skiprows=self.skipped,
                        skipinitialspace=has_spaces and (not text or self._is_padded),
                        skip_blank_lines=len(names) > 2,
                        names=names,
                        index_col=False,
                        dtype=dict.fromkeys(text, str),
                        keep_default_na=False,
                        na_values={name: [""] if name in text else MISSING for name in names},
                        decimal=decimal,
                        chunksize=None if whole else max(1, CHUNK_CELLS // len(names)),
                        low_memory=whole or self.sep == r"\t+",
                    )
                yield from [parsed] if whole else parsed
            except pd.errors.ParserError as error:
                self._check_widths()
                raise ValueError(f"{error}. Look for an open quote, or pass --sep.") from error

    @functools.cached_property
    def _is_padded(self) -> bool:
        """Whether spaces belong to the separators, as in `a, b` or before a quote, not to cells."""
        with self.file.text(self.encoding) as stream:
            rest = iter(lambda: stream.read(1 << 18) + stream.readline(), "")
            blocks = itertools.chain([first := stream.readline()], rest)
            return f"{self.sep} " in first or any(' "' in own for own in blocks if '"' in own)

    def place(self, row: int, name: str) -> str:
        return f"line {next(itertools.islice(self._data_rows(), row, None))[0] + 1}"

    def _data_rows(self) -> Iterator[tuple[int, list[str]]]:
        with self.file.text(self.encoding) as stream:
            rows = itertools.islice(enumerate(_rows(stream, self.sep)), self.skipped, None)
            is_one_column = self.head.shape[1] == 1
            yield from ((n, row) for n, row in rows if len(row) > 1 or any(row) or is_one_column)

    def _check_widths(self) -> bool:
        width = self.head.shape[1]
        for number, row in self._data_rows():
            check_width(number, row, width)
        return True


def _one_ahead(frames: Iterator[Any]) -> Iterator[Any]:
    """A thread parses each frame while the caller works on the one before."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, frames, None)
        while (frame := coming.result()) is not None:
            coming = thread.submit(next, frames, None)
            yield frame


def _rows(lines: Iterable[str], sep: str) -> Iterator[list[str]]:
    csv.field_size_limit(2**31 - 1)  # pandas has no limit either.
    if sep == r"\s+":
        lines = (line.replace("\t", " ") for line in lines)
    for row in csv.reader(lines, delimiter=_RUNS.get(sep, sep), skipinitialspace=True):
        yield [cell.strip() for cell in row if cell or sep not in _RUNS]
