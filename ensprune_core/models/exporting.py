"""Exports, each compared with the model before it is handed over."""

import contextlib
import copy
from collections.abc import Callable, Collection, Iterator
from typing import Any

import attrs
import numpy as np

from ..interfaces import Exporter
from ..registry import resolve
from ..trees.probes import probe_rows
from ..values import Array, EnspruneError, TreeEnsemble, take_rows, warn
from ..values.arrays import count_rows
from ..values.columns import align
from .deployable import as_input, deployable
from .folding import NotFoldableError
from .pool import FittedPool, rounding_of
from .pruned import PrunedEnsemble

_CHECKED_ROWS, _CHECKED_CELLS = 5000, 1 << 22
#: Another converter computes in 32 bits, so a few rows on a threshold may take the other branch.
_FOREIGN_MISMATCH = 0.01


@attrs.frozen(eq=False)
class Export:
    """A model in one format, for input like `X`.

    `trees` is None where the model's adapter has to write ONNX, as it is not just trees.
    """

    ensemble: PrunedEnsemble
    exporter: Exporter
    X: Any
    trees: TreeEnsemble | None

    @classmethod
    def of(cls, ensemble: PrunedEnsemble, exporter: Exporter, X: Any) -> "Export":
        pool, X = ensemble.pool, align(X, ensemble.columns)
        X = X if hasattr(X, "shape") else np.asarray(X, dtype=object)
        if X.ndim != 2 or not count_rows(X):
            raise EnspruneError("An export is checked on X, which must be a table with some rows.")
        if ensemble.no_native_form:
            raise EnspruneError(
                f"This model cannot be exported: {ensemble.no_native_form} Use save()."
            )
        is_onnx = type(exporter) is type(resolve("onnx", Exporter))
        if is_onnx and (pool.parts or pool.trees is None):
            return cls(ensemble, exporter, X, None)
        try:
            trees = deployable(pool, X)
        except NotFoldableError as error:
            if is_onnx:
                return cls(ensemble, exporter, X, None)
            raise EnspruneError(
                f"The preprocessing step {error} cannot be folded into the trees. To export the "
                "trees alone, which then take the preprocessed rows, pass trees_only=True to to_c."
            ) from None
        if is_onnx and pool.transformers:
            by_column = hasattr(pool.transformers[0], "transformers_") and hasattr(X, "columns")
            if trees.categories and not by_column:
                return cls(ensemble, exporter, X, None)
            exporter = copy.copy(exporter).set_params(by_column=by_column)
        elif is_onnx:
            exporter = resolve(pool.adapter.onnx_exporter, Exporter)
        return cls(
            ensemble,
            exporter,
            X,
            attrs.evolve(trees, feature_names=ensemble.columns or trees.feature_names),
        )

    @property
    def n_bytes(self) -> int:
        return len(self._by_adapter()) if self.trees is None else self.exporter.size(self.trees)

    def checked(self, name: str = "model") -> bytes:
        if (trees := self.trees) is None:
            self._compare_foreign(content := self._by_adapter())
            return content
        content, pool = self.exporter.write(trees, name), self.ensemble.pool
        for rows, expected in self._batches(trees):
            found = self.exporter.run(
                content, trees, as_input(trees, rows, bool(pool.transformers))
            )
            if (differs := _differing(pool, found, expected)).any():
                raise self.exporter.broke(
                    "faithful",
                    f"wrote a file that predicts differently on {differs.mean():.1%} of some rows",
                )
        return content

    def _by_adapter(self) -> bytes:
        pool = self.ensemble.pool
        model = pool.export() if pool.trees is None else pool.wrap(pool.model)
        graph = pool.adapter.to_onnx(model, self._some_rows())
        return bytes(graph.SerializeToString())

    def _some_rows(self) -> Any:
        n_rows, width = self.X.shape
        count = min(n_rows, _CHECKED_ROWS, 1 + _CHECKED_CELLS // width)
        return take_rows(self.X, np.linspace(0, n_rows - 1, count).astype(int))

    def _batches(self, trees: TreeEnsemble | None) -> Iterator[tuple[Any, Array]]:
        """The user's rows and the probes, rounded to 32 bits, with what the model makes of them."""
        pool, (X, restore) = self.ensemble.pool, _with_seconds(self._some_rows())
        coded = (trees and trees.categorical_features) or ()
        for number, rows in enumerate([X, *probe_rows(X, trees, made_up=True)]):
            rows = _with_seconds(restore(_rounded(rows, coded)))[0]
            try:
                expected = self.ensemble.predict(pool.transform(restore(rows)))
            except EnspruneError:
                if number:  # A model may reject made-up rows, such as those with gaps.
                    continue
                raise
            yield rows, expected

    def _compare_foreign(self, content: bytes) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise EnspruneError("ONNX export needs the extra: pip install '.[onnx]'.") from error
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        inputs, pool, outcomes = session.get_inputs(), self.ensemble.pool, []
        for rows, expected in self._batches(None):
            rows = rows.toarray() if hasattr(rows, "toarray") else rows
            columns = (
                [rows] if len(inputs) == 1 else [rows.iloc[:, [j]] for j in range(len(inputs))]
            )
            feed = {
                spec.name: np.asarray(part, dtype=object if "string" in spec.type else np.float32)
                for spec, part in zip(inputs, columns, strict=True)
            }
            *labels, values = session.run(None, feed)
            if isinstance(values, list):  # One dictionary per row, by class.
                values = np.array([list(row.values()) for row in values])
            outcomes.append(_differing(pool, (next(iter(labels), None), values), expected))
        worst = max(d.mean() for d in outcomes if d is outcomes[0] or d.sum() > 2)
        if worst > _FOREIGN_MISMATCH:
            raise EnspruneError(
                f"The ONNX graph predicts differently from the model on {worst:.0%} of some rows, "
                "so the converter does not fully support it. Use export() or save() instead."
            )
        if count := outcomes[0].sum():
            warn(
                f"The ONNX graph predicts differently on {count} of {len(outcomes[0])} "
                "rows, since it computes in 32 bits."
            )


def trees_alone(ensemble: PrunedEnsemble) -> PrunedEnsemble:
    """Without its preprocessing."""
    pool = (
        FittedPool(ensemble.pool.model, ensemble.pool.adapter)
        if not ensemble.pool.parts
        else ensemble.pool
    )
    return attrs.evolve(ensemble, pool=pool, columns=pool.features)


def _differing(pool: FittedPool, found: tuple[Array | None, Array], expected: Array) -> Array:
    """The rows with other values, or with another label where the classes are not tied."""
    labels, values = found
    if np.size(values) != expected.size:
        return np.ones(len(expected), bool)
    errors = np.abs(np.reshape(values, expected.shape) - expected).reshape(len(expected), -1)
    differs = ~(errors.max(axis=1) <= rounding_of(expected))
    if labels is not None and pool.info.classes is not None:
        nudge = 1e-5 * np.arange(expected.shape[1])
        own, other = (pool.labels(None, expected + sign * nudge).astype(object) for sign in (1, -1))
        labels = np.ravel(labels).astype(object)
        differs |= (own == other) & (labels != own) & (labels.astype(str) != own.astype(str))
    return np.asarray(differs)


def _rounded(X: Any, coded: Collection[int]) -> Any:
    """Numbers as 32 bits hold them, but in 64, so that no preprocessing rounds them again."""
    is_frame = hasattr(X, "iloc")
    if not is_frame and X.dtype.kind in "biuf" and not coded:
        return X.astype(np.float32).astype(float)
    X = X.copy()
    for j in set(range(X.shape[1])).difference(coded):
        if not is_frame:
            with contextlib.suppress(TypeError, ValueError):
                X[:, j] = X[:, j].astype(np.float32).astype(float)
        elif (column := X.iloc[:, j]).dtype.kind in "iuf":
            near = column.astype(np.float32).astype(float)
            X.isetitem(j, column if column.dtype.kind != "f" and (near == column).all() else near)
    return X


def _with_seconds(X: Any) -> tuple[Any, Callable[[Any], Any]]:
    """Rows with times as seconds since 1970, and the function that turns those back."""
    import pandas as pd

    times = [name for name, dtype in getattr(X, "dtypes", {}).items() if dtype.kind == "M"]
    if not times:
        return X, lambda rows: rows
    epoch, X = pd.Timestamp(0, tz="UTC"), X.copy()
    for name in times:
        X[name] = (pd.to_datetime(X[name], utc=True) - epoch).dt.total_seconds()

    def restore(rows: Any) -> Any:
        rows = rows.copy()
        for name in times:
            rows[name] = pd.to_datetime(rows[name].round(), unit="s")
        return rows

    return X, restore
