"""LIBSVM's sparse text."""

import io
import re
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..models.schema import Schema
from ..values import EnspruneError, require_memory
from .reading import Reading
from .sources import DataFile, Source

MAX_COLUMNS = 100_000
_ROW = re.compile(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?(?:\s+(?:qid:\d+|\d+:[-+]?[\w.][\w.+-]*))*")


def is_libsvm(lines: list[str]) -> bool:
    """A row of zeros is just a label, so the first row with more than that decides."""
    rows = filter(None, (line.partition("#")[0].strip() for line in lines))
    first = next((row for row in rows if ":" in row or not _ROW.fullmatch(row)), "")
    return bool(_ROW.fullmatch(first))


def open_libsvm(file: DataFile, encoding: str, reading: Reading) -> "Sparse":
    from sklearn.datasets import load_svmlight_file

    with file.text(encoding) as stream:
        text = stream.read()
    # From 0, so that a column's position is its index in the file, whichever indices occur.
    X, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    declared = re.search(r"# Column indices are (zero|one)-based", text[:1000])
    if reading.zero_based is None and (declared or (X.indices == 0).any()):
        reading = attrs.evolve(reading, zero_based=not declared or declared[1] == "zero")
    target = "label" if (X.indices == 0).any() else "0"
    return Sparse(head=pd.DataFrame({target: y}), reading=reading, target=target, X=X)


@attrs.frozen(eq=False, slots=False, kw_only=True)
class Sparse(Source):
    """The labels as a table, and beside them the matrix."""

    X: Any

    def as_table(self) -> Source:
        """An absent entry is 0, and the label is the column 0 unless a feature is."""
        if (width := self.X.shape[1]) > MAX_COLUMNS:
            raise EnspruneError(
                f"The file has the feature index {width - 1:,}, and the limit for a table is "
                f"{MAX_COLUMNS:,}. Pass the sparse matrix in Python."
            )
        require_memory(16 * len(self.head) * width, "The table", "Pass the matrix in Python.")
        frame = pd.DataFrame(self.X.toarray()).rename(columns=str).assign(**self.head)
        return Source(head=frame, reading=self.reading, target=self.target)

    def matrix(self, schema: Schema) -> Any:
        """The columns of a model. If ensprune trained it on such a file, its names are indices."""
        names, (n_rows, width) = schema.names or ["0"], self.X.shape
        if all(map(str.isdecimal, names)) and "0" not in names and self.target == "0":
            columns = np.array(names, dtype=int)
        else:
            count = len(schema.columns or ()) or width - (self.target == "0")
            columns = np.arange(count) + self._first_index(count)
        parts = (self.X.data, self.X.indices.astype("i4"), self.X.indptr.astype("i4"))
        X = type(self.X)(parts, shape=(n_rows, max(width, end := columns.max() + 1)))
        return X[:, :end][:, columns]

    def _first_index(self, n_features: int) -> int:
        highest, zero_based = self.X.shape[1] - 1, self.reading.zero_based
        if zero_based is None and highest < n_features:
            raise EnspruneError(
                f"Its indices could count from 0 or from 1, as none is 0 and none is {n_features}, "
                "the model's number of features. Pass --zero-based or --one-based."
            )
        if highest + bool(zero_based) > n_features or not (zero_based or self.target == "0"):
            raise EnspruneError(
                f"The file has indices from {self.X.indices.min()} to {highest}, and the model "
                f"only {n_features} features, counted from {int(not zero_based)}. Give it rows "
                "like those that it was trained on."
            )
        return int(not zero_based)
