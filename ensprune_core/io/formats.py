"""Opening a data file, in the format that its content shows."""

import itertools
import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import attrs
import pandas as pd

from ..values import EnspruneError
from ..values.columns import folded_name
from .delimited import open_delimited
from .files import StrPath
from .libsvm import is_libsvm, open_libsvm
from .reading import Reading, naming
from .sheets import open_sheet
from .sources import CHUNK_CELLS, DataFile, Source
from .spellings import tidy
from .weka import open_arff

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")


def open_source(path: StrPath, reading: Reading, known: Sequence[str] = ()) -> Source:
    """`known` are the names of a model's columns, if there is one."""
    if isinstance(path, str) and path.startswith("openml:"):
        return _openml(path.removeprefix("openml:"), reading)
    with naming(path), (file := DataFile.at(path)).open() as raw:
        if (start := raw.read(4)) == b"PAR1":
            return _parquet(file, reading, known)
        if start == b"PK\x03\x04":
            return open_sheet(file, reading, known)
        with file.text(encoding := reading.encoding or _encoding(file)) as stream:
            lines = stream.readlines(1 << 16)
        if "\0" in (text := "".join(lines)):
            raise UnicodeError
        if not text.strip():
            raise EnspruneError("The file has no rows.")
        if re.search(r"(?im)^[^\S\n]*@(relation|attribute)\s", text):
            return open_arff(file, encoding, reading)
        if is_libsvm(lines):
            return open_libsvm(file, encoding, reading)
        return open_delimited(file, encoding, lines, reading, known)


def _encoding(file: DataFile) -> str:
    """As chardet finds it, in the first lines that are more than ASCII."""
    import chardet

    sample = next(itertools.filterfalse(bytes.isascii, file.blocks()), b"")
    found = chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=_ENCODINGS)
    return found["encoding"] or "utf-8"


@attrs.frozen(eq=False, slots=False, kw_only=True)
class Parquet(Source):
    file: DataFile

    def frames(self, text: Collection[str], decimal: str, whole: bool) -> Iterator[Any]:
        return _parquet_frames(self.file, None if whole else CHUNK_CELLS // len(self.names) + 1)


def _parquet(file: DataFile, reading: Reading, known: Sequence[str]) -> Parquet:
    head = next(_parquet_frames(file, 30))
    names = head.columns.tolist()
    wanted = set(map(folded_name, known or names))
    for name in head.attrs["nested"]:
        if folded_name(name) in wanted and name not in reading.dropped_among(names):
            raise EnspruneError(
                f"The column {name!r} holds lists or records. Give each value a column of its own, "
                "or leave it out with --drop."
            )
    index = [name for name in names if name in head.attrs["index"]]
    return Parquet(head=head, reading=reading, file=file, index=index)


def _parquet_frames(file: DataFile, n_rows: int | None) -> Iterator[Any]:
    """An index that pandas stored under a name becomes a column, and nested columns are empty.

    `attrs` lists both.
    """
    import pyarrow.parquet

    with file.open() as raw:
        stored, done = pyarrow.parquet.ParquetFile(raw), 0
        names = stored.schema_arrow.names
        nested = [field.name for field in stored.schema_arrow if field.type.num_fields]
        described = stored.schema_arrow.pandas_metadata
        for column in described["columns"] if described else ():
            if column["name"] in nested:  # pandas cannot read its own name for a list's type.
                column["numpy_type"] = "object"
        metadata = described and {"pandas": json.dumps(described)}
        is_whole = n_rows is None or not stored.metadata.num_rows
        for part in [stored.read()] if is_whole else stored.iter_batches(n_rows):
            for name in nested:
                part = part.set_column(names.index(name), name, pyarrow.nulls(len(part)))
            frame = part.replace_schema_metadata(metadata).to_pandas(date_as_object=False)
            index = [name for name in frame.index.names if name and name not in frame]
            frame = frame.reset_index(index or None, drop=not index)
            frame.columns = [tidy(str(name)) for name in frame.columns]
            frame.index = pd.RangeIndex(done, done + len(frame))
            frame.attrs = {"index": index, "nested": list(map(tidy, nested))}
            done += len(frame)
            yield frame


def _openml(name: str, reading: Reading) -> Source:
    from sklearn.datasets import fetch_openml

    key = {"data_id": int(name)} if name.isdigit() else {"name": name}
    try:
        found = fetch_openml(**key, as_frame=True)
    except (OSError, ValueError) as error:
        raise EnspruneError(
            f"Cannot fetch '{name}' from OpenML: {error}. Check the name and the network."
        ) from error
    target = found.target_names[0] if len(found.target_names) == 1 else None
    return Source(head=found.frame, reading=reading, target=target)
