"""Each kind of data file, read into a frame."""

import io
import re
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import attrs
import pandas as pd

from ..values import EnspruneError, require_memory
from .cells import typed
from .delimited import grid, read_delimited
from .files import StrPath, read_bytes

_LIBSVM = re.compile(
    r"(?:\s*#.*\n)*\s*[-+]?[\d.]+(?:[ \t]+(?:qid:\d+|\d+:[-+]?[\d.][\w.+-]*))+[ \t]*(?:#.*)?\r?$",
    re.MULTILINE,
)


@attrs.frozen(eq=False)
class Source:
    """A file's content, before its columns are typed.

    Attributes
    ----------
    separator
        Present where the cells are still text.
    target
        The column that the file itself declares as the target.
    sparse
        Columns that never occur are zeros, as in LIBSVM files.
    """

    frame: Any
    separator: str | None = None
    target: str | None = None
    sparse: bool = False

    def columns(self, names: list[str], text: Collection[str] = ()) -> Any:
        """Some columns, as numbers where they hold numbers and are not named in `text`."""
        frame = self.frame[names]
        return frame if self.separator is None else typed(frame, self.separator, text)


def read_source(source: StrPath, header: bool | None = None) -> Source:
    if isinstance(source, str) and source.startswith("openml:"):
        return _openml(source.removeprefix("openml:"))
    content = read_bytes(source)
    try:
        if content.startswith(b"PAR1"):
            return Source(
                pd.read_parquet(io.BytesIO(content)).rename(columns=str).reset_index(drop=True)
            )
        if content.startswith(b"PK\x03\x04"):
            return _sheet(content, header)
        text = _text(content)
        if re.search(r"^\s*@data\s*$", text, re.IGNORECASE | re.MULTILINE):
            return _arff(text)
        if _LIBSVM.match(text):
            return _libsvm(text)
        return Source(*read_delimited(text, header))
    except (ValueError, KeyError, OSError, zipfile.BadZipFile) as error:
        raise EnspruneError(f"Cannot read {Path(source)}. {error}") from error


def _text(content: bytes) -> str:
    import charset_normalizer

    decoded = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise EnspruneError(
            "It holds NUL bytes, or is not text in UTF-8, UTF-16 or Windows-1252. "
            "Save it as CSV, xlsx or Parquet."
        )
    return text


def _sheet(content: bytes, header: bool | None) -> Source:
    sheet = pd.read_excel(
        io.BytesIO(content), header=None, dtype=str, na_filter=False, engine="openpyxl"
    )
    rows = {
        line: [cell.strip() for cell in row] for line, row in enumerate(sheet.to_numpy(), start=1)
    }
    return Source(grid({line: row for line, row in rows.items() if any(row)}, header), ";")


def _arff(text: str) -> Source:
    """ARFF, and KEEL's dialect of it."""
    import arff

    outputs = re.search(r"(?im)^\s*@outputs?\s+(.+?)\s*$", text)
    text = re.sub(r"(?im)^\s*@(in|out)puts?\s.*$", "", text).replace("<null>", "?")
    text = re.sub(
        r"(?im)^(\s*@attribute\s+.+?\s)(?:real|integer|numeric)\s*(?:\[.*\])?[ \t\r]*$",
        r"\1real",
        text,
    )
    text = re.sub(r"(?im)^(\s*@attribute\s+[^\s'\"{]+)\{", r"\1 {", text)
    try:
        content = arff.loads(text)
    except arff.ArffException as error:
        raise EnspruneError(f"{error} Fix that line.") from error
    kinds = dict(content["attributes"])
    frame = pd.DataFrame(content["data"], columns=list(kinds), dtype=object)
    frame = frame.astype(
        {name: float for name, kind in kinds.items() if kind in ("REAL", "NUMERIC", "INTEGER")}
    )
    return Source(frame, target=outputs[1] if outputs else None)


def _libsvm(text: str) -> Source:
    from sklearn.datasets import load_svmlight_file

    # Read from 0, so that a column's name is its index in the file, whichever indices occur.
    X, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    require_memory(
        16 * X.shape[0] * X.shape[1], "The dense table", "Pass the sparse matrix in Python."
    )
    frame = pd.DataFrame(X.toarray()).rename(columns=str)
    if X[:, [0]].nnz:
        return Source(frame.assign(label=y), target="label", sparse=True)
    return Source(frame.assign(**{"0": y}), target="0", sparse=True)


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
