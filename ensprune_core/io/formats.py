"""Opening a data file, in the format that its content shows."""

import contextlib
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import attrs
import pandas as pd

from ..values import EnspruneError
from .delimited import open_delimited
from .files import StrPath
from .headers import start_of
from .libsvm import is_libsvm, open_libsvm
from .sources import CHUNK_CELLS, Dialect, Source, tidy
from .text_files import FIRST_LINES, DataFile, TextFile
from .weka import open_arff


def open_source(path: StrPath, dialect: Dialect | None = None, known: Sequence[str] = ()) -> Source:
    """`known` are the names of a model's columns, if there is one."""
    if isinstance(path, str) and path.startswith("openml:"):
        return _openml(path.removeprefix("openml:"))
    file, dialect = DataFile.at(path), dialect or Dialect()
    with reading(path):
        with file.open() as raw:
            start = raw.read(4)
        if start == b"PAR1":
            return Parquet.of(file)
        if start == b"PK\x03\x04":
            return Sheet.of(file, dialect, known)
        text = TextFile.of(file, dialect.encoding)
        lines = text.first_lines()
        if any(re.match(r"\s*@(relation|attribute)\s", line, re.IGNORECASE) for line in lines):
            return open_arff(text)
        return open_libsvm(text) if is_libsvm(lines) else open_delimited(text, dialect, known)


@contextlib.contextmanager
def reading(path: StrPath) -> Iterator[None]:
    """Name the file in what a reader refuses."""
    try:
        yield
    except (ValueError, KeyError, zipfile.BadZipFile) as error:
        if str(error).startswith("Cannot read"):
            raise
        raise EnspruneError(f"Cannot read {path}. {error}") from error


@attrs.frozen(eq=False)
class Parquet(Source):
    file: DataFile

    @classmethod
    def of(cls, file: DataFile) -> "Parquet":
        import pyarrow.parquet

        with file.open() as raw:
            return cls(_as_frame(pyarrow.parquet.read_schema(raw).empty_table(), 0), file)

    def read(self, text: Collection[str] = (), decimal: str = ".") -> Any:
        import pyarrow.parquet

        with reading(self.file.path), self.file.open() as raw:
            return _as_frame(pyarrow.parquet.ParquetFile(raw).read(), 0)

    def chunks(self, text: Collection[str] = (), decimal: str = ".") -> Iterator[Any]:
        import pyarrow.parquet

        done, size = 0, max(1, CHUNK_CELLS // max(1, len(self.names)))
        with reading(self.file.path), self.file.open() as raw:
            for batch in pyarrow.parquet.ParquetFile(raw).iter_batches(size):
                yield _as_frame(batch, done)
                done += len(batch)


def _as_frame(table: Any, first_row: int) -> Any:
    frame = table.to_pandas(date_as_object=False).rename(columns=lambda name: tidy(str(name)))
    return frame.set_axis(pd.RangeIndex(first_row, first_row + len(frame)))


@attrs.frozen(eq=False)
class Sheet(Source):
    """The first sheet of a workbook. Cells keep their types, and text may still spell a number."""

    first_row: int
    first_column: int

    @classmethod
    def of(cls, file: DataFile, dialect: Dialect, known: Sequence[str]) -> "Sheet":
        import openpyxl

        with file.open() as raw:
            sheet = openpyxl.load_workbook(raw, read_only=True, data_only=True).worksheets[0]
            sheet.reset_dimensions()
            cells = pd.DataFrame([dict(enumerate(row)) for row in sheet.values], dtype=object)
        if not (filled := cells.notna()).any(axis=None):
            raise EnspruneError("The first sheet has no rows.")
        rows, columns = (axis.index[axis] for axis in (filled.any(axis=1), filled.any()))
        cells = cells.loc[rows[0] : rows[-1], columns[0] : columns[-1]]
        first = cells.head(FIRST_LINES).map(lambda cell: "" if pd.isna(cell) else str(cell).strip())
        start = start_of(
            {row + 1: list(own) for row, *own in first.itertuples()}, dialect.header, known
        )
        body = cells.loc[start.skipped :].set_axis(start.sample.columns, axis=1)
        return cls(
            body.reset_index(drop=True),
            max(start.skipped, rows[0]) + 1,
            columns[0] + 1,
            is_typed=False,
            unnamed=start.unnamed,
            dialect=dialect,
        )

    def place(self, row: int, name: str) -> str:
        from openpyxl.utils import get_column_letter

        letter = get_column_letter(self.first_column + self.names.index(name))
        return f"cell {letter}{self.first_row + row}"


def _openml(name: str) -> Source:
    from sklearn.datasets import fetch_openml

    try:
        found = fetch_openml(
            **({"data_id": int(name)} if name.isdigit() else {"name": name}), as_frame=True
        )
    except (OSError, ValueError) as error:
        raise EnspruneError(
            f"Cannot fetch '{name}' from OpenML: {error}. Check the name and the network."
        ) from error
    return Source(
        found.frame, target=found.target_names[0] if len(found.target_names) == 1 else None
    )
