"""Predicting plain rows with next to no work around the compiled call."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from ..values import Array, TreeEnsemble
from ..values.links import linked
from .encoding import as_floats, as_matrix
from .predicting import Packed, packed

#: Up to this many rows, Python looks up a frame's categories faster than pandas does.
FEW_ROWS = 32
_COMPILED_LINKS = {"identity": 0, "logistic": 1, "softmax": 2}


@attrs.frozen(eq=False)
class QuickPredictor:
    """It holds only constants, so threads can share it. It returns None for unusual rows.

    `codes` maps each categorical column of a frame to the codes of its values, if known. A column
    with no codes is not read. Where preprocessing `is_folded` into the trees, it takes no narrow
    float, which that would round, and no missing category, as encoders tell None from NaN.
    """

    trees: TreeEnsemble
    names: list[str] | None
    codes: dict[int, dict[Any, int]] | None
    takes_nan: bool
    is_folded: bool
    _arrays: Packed
    _gaps: Array
    _kernel: Any

    @classmethod
    def of(
        cls,
        trees: TreeEnsemble,
        names: Sequence[str] | None,
        categorical: Sequence[int] | None,
        takes_nan: bool,
        is_folded: bool = False,
    ) -> "QuickPredictor":
        """`categorical` are the columns of dtype "category", if they are known."""
        from .kernel import predict_rows

        positions = trees.categorical_features
        if positions is None:
            positions = categorical if trees.categories else []
        codes, are_listed = None, all(own is not None for own in trees.categories)
        if are_listed and positions is not None and len(positions) == len(trees.categories):
            pairs = zip(positions, trees.categories, strict=True)
            codes = {j: {value: code for code, value in enumerate(own or ())} for j, own in pairs}
        arrays = packed(trees)
        gaps = np.array(
            [trees.missing_values.get(j, (np.inf, -np.inf)) for j in arrays.features.tolist()],
            dtype=float,
        )
        columns = list(names) if names else None
        return cls(trees, columns, codes, takes_nan, is_folded, arrays, gaps, predict_rows)

    def predict(self, X: Any) -> Array | None:
        """Class probabilities or values."""
        trees, arrays = self.trees, self._arrays
        matrix = self._matrix(X)
        if matrix is None or matrix.shape[1:] != (trees.n_features,) or not len(matrix):
            return None
        link, classifies = _COMPILED_LINKS.get(trees.link), trees.classes is not None
        divisor = len(trees.members) if trees.merge == "mean" else 1
        widens = (
            link is not None and classifies and len(trees.intercept) == 1 and trees.merge == "sum"
        )
        result: Array = self._kernel(
            matrix,
            arrays.features,
            self._gaps,
            arrays.nodes,
            arrays.codes,
            arrays.values,
            arrays.layout,
            trees.intercept,
            divisor,
            link or 0,
            widens,
            self.takes_nan,
        )
        if not len(result):
            return None
        if link is None:
            return linked(trees.link, result, classifies)
        return result if classifies or result.shape[1] > 1 else result[:, 0]

    def _matrix(self, X: Any) -> Array | None:
        """The rows as floats, with codes for categories."""
        is_array = type(X) is np.ndarray
        if is_array and self._is_number(X.dtype) and not self.trees.categorical_features:
            return np.ascontiguousarray(as_floats(self.trees, X))
        if not hasattr(X, "iloc") and not is_array:
            return None
        if X.ndim != 2 or X.shape[1] != self.trees.n_features or not self._knows_columns(X):
            return None
        if not self.codes and not is_array:
            return np.ascontiguousarray(X.to_numpy(float, na_value=np.nan))
        return self._look_up(X) if len(X) <= FEW_ROWS else self._encode(X)

    def _is_number(self, dtype: Any) -> bool:
        if self.is_folded and dtype.kind == "f":
            return bool(dtype == np.float64)
        return dtype.kind in "biuf"

    def _knows_columns(self, X: Any) -> bool:
        """Whether it has the model's columns, with numbers wherever there are no categories."""
        if self.codes is None:
            return False
        by_position = self.trees.categorical_features is not None
        if type(X) is np.ndarray:
            is_plain = self._is_number(X.dtype) or X.dtype.kind == "O"
            return by_position and bool(self.codes) and is_plain
        if self.names is not None and X.columns.tolist() != self.names:
            return False
        return all(
            (by_position or dtype.name == "category") if j in self.codes else self._is_number(dtype)
            for j, dtype in enumerate(X.dtypes.tolist())
        )

    def _look_up(self, X: Any) -> Array | None:
        """None if a category is unknown. Libraries differ on whether that is an error."""
        assert self.codes is not None
        is_row = len(X) == 1 and hasattr(X, "iloc")
        rows = [X.iloc[0].tolist()] if is_row else np.asarray(X, dtype=object).tolist()
        try:
            for j, known in self.codes.items():
                for row in rows:
                    is_named = self.is_folded or row[j] == row[j]
                    row[j] = 0 if not known else known[row[j]] if is_named else np.nan
            return np.array(rows, dtype=float)
        except (KeyError, TypeError, ValueError):
            return None

    def _encode(self, X: Any) -> Array | None:
        """`_look_up` for many rows."""
        import pandas as pd

        assert self.codes is not None
        matrix = as_matrix(attrs.evolve(self.trees, missing_values={}), X, np.arange(X.shape[1]))
        columns, read = getattr(X, "iloc", X), [j for j, known in self.codes.items() if known]
        matrix[:, [j for j in self.codes if j not in read]] = 0
        if any((np.isnan(matrix[:, j]) & pd.notna(columns[:, j])).any() for j in read):
            return None
        return np.ascontiguousarray(matrix)
