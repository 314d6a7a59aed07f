"""Predicting plain rows with next to no work around the compiled call."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from ..values import Array, TreeEnsemble
from ..values.links import linked
from .encoding import as_matrix, checked_rows
from .predicting import Packed, packed

#: Up to this many rows, Python looks up a frame's categories faster than pandas does.
_FEW_ROWS = 32
_COMPILED_LINKS = {"identity": 0, "logistic": 1, "softmax": 2}


@attrs.frozen(eq=False)
class QuickPredictor:
    """It holds only constants, so threads can share it. It returns None for unusual rows.

    `codes` maps each categorical column of a frame to the codes of its values, if known.
    """

    trees: TreeEnsemble
    names: list[str] | None
    codes: dict[int, dict[Any, int]] | None
    takes_nan: bool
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
    ) -> "QuickPredictor":
        """`categorical` are the columns of dtype "category", if they are known."""
        from .kernel import predict_rows

        positions = (
            categorical if trees.categorical_features is None else trees.categorical_features
        )
        codes = None
        if (
            positions is not None
            and len(positions) == len(trees.categories)
            and all(trees.categories)
        ):
            pairs = zip(positions, trees.categories, strict=True)
            codes = {j: {value: code for code, value in enumerate(own or ())} for j, own in pairs}
        arrays = packed(trees)
        gaps = np.array(
            [trees.missing_values.get(j, (np.inf, -np.inf)) for j in arrays.features.tolist()],
            dtype=float,
        )
        return cls(
            trees, list(names) if names else None, codes, takes_nan, arrays, gaps, predict_rows
        )

    def predict(self, X: Any) -> Array | None:
        """Class probabilities or values."""
        trees, arrays = self.trees, self._arrays
        matrix = self._matrix(X)
        if (
            matrix is None
            or matrix.ndim != 2
            or matrix.shape[1] != trees.n_features
            or not len(matrix)
        ):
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
        if type(X) is np.ndarray:
            if X.dtype.kind not in "biuf" or self.trees.categorical_features:
                return self._encoded(X)
            return np.ascontiguousarray(X, dtype=float)
        if not hasattr(X, "iloc") or X.ndim != 2:
            return None
        if self.names is not None and X.columns.tolist() != self.names:
            return None
        if self.codes is None or len(X) > _FEW_ROWS or X.shape[1] != self.trees.n_features:
            return self._encoded(X)
        rows = [X.iloc[0].tolist()] if len(X) == 1 else X.to_numpy(object).tolist()
        try:
            for j, known in self.codes.items():
                for row in rows:
                    row[j] = known[row[j]] if row[j] == row[j] else np.nan
            return np.array(rows, dtype=float)
        except (KeyError, TypeError, ValueError):
            return None

    def _encoded(self, X: Any) -> Array | None:
        if X.ndim != 2 or X.shape[1] != self.trees.n_features:
            return None
        kinds = {
            dtype.kind for dtype in getattr(X, "dtypes", [X.dtype] if type(X) is np.ndarray else [])
        }
        if kinds <= set("biuf") and not self.trees.categories and hasattr(X, "iloc"):
            return np.ascontiguousarray(X.to_numpy(float, na_value=np.nan))
        if not self.trees.categories or not all(self.trees.categories) or not kinds <= set("biufO"):
            return None
        if not hasattr(X, "iloc") and self.trees.categorical_features is None:
            return None
        return np.ascontiguousarray(
            as_matrix(self.trees, checked_rows(self.trees, X), np.arange(X.shape[1]))
        )
