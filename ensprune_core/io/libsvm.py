"""LIBSVM's sparse text."""

import io
import re
from collections.abc import Collection, Iterator
from typing import Any

import attrs
import pandas as pd

from ..values import EnspruneError, blocks, require_memory
from .sources import CHUNK_CELLS, Source
from .text_files import TextFile

_ROW = re.compile(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?(?:\s+(?:qid:\d+|\d+:[-+]?[\w.][\w.+-]*))*")


def is_libsvm(lines: list[str]) -> bool:
    """A row of zeros is just a label, so the first row with more than that decides."""
    rows = filter(None, (line.partition("#")[0].strip() for line in lines))
    first = next((row for row in rows if ":" in row or not _ROW.fullmatch(row)), "")
    return bool(_ROW.fullmatch(first))


def open_libsvm(file: TextFile) -> "Sparse":
    from sklearn.datasets import load_svmlight_file

    with file.open() as stream:
        # From 0, so that a column's name is its index in the file, whichever indices occur.
        X, y = load_svmlight_file(io.BytesIO(stream.read().encode()), zero_based=True)
    target, names = "label" if (X.indices == 0).any() else "0", list(map(str, range(X.shape[1])))
    return Sparse(pd.DataFrame(columns=list(dict.fromkeys([*names, target]))), X, y, target=target)


@attrs.frozen(eq=False)
class Sparse(Source):
    """As a table, an absent entry is 0, and the label is the column 0 unless a feature is."""

    X: Any
    y: Any

    def read(self, text: Collection[str] = (), decimal: str = ".") -> Any:
        n_rows, width = self.X.shape
        require_memory(16 * n_rows * width, "The dense table", "Pass the sparse matrix in Python.")
        return self._dense(slice(0, n_rows))

    def chunks(self, text: Collection[str] = (), decimal: str = ".") -> Iterator[Any]:
        return map(self._dense, blocks(len(self.y), len(self.names), CHUNK_CELLS))

    def matrix(self, n_features: int, counts_from_zero: bool) -> Any:
        """The rows for a model of this width. Where the indices allow both, its library decides."""
        width, has_zero = self.X.shape[1], self.target != "0"
        shift = not has_zero and (width > n_features or not counts_from_zero)
        if width - shift > n_features:
            raise EnspruneError(
                f"The file has the feature index {width - 1}, and the model only {n_features} "
                "features. Give it rows like those that it was trained on."
            )
        parts = (self.X.data, self.X.indices.astype("i4") - shift, self.X.indptr.astype("i4"))
        return type(self.X)(parts, shape=(len(self.y), n_features))

    def _dense(self, rows: slice) -> Any:
        frame = pd.DataFrame(self.X[rows].toarray(), pd.RangeIndex(rows.start, rows.stop))
        return frame.rename(columns=str).assign(**{str(self.target): self.y[rows]})
