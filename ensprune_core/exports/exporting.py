"""Exports, each compared with the model before it is handed over."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from ..interfaces import Exporter
from ..models.folding import NotFoldableError
from ..models.pool import rounding_of
from ..models.pruned import PrunedEnsemble
from ..registry import resolve
from ..trees.encoding import as_matrix, checked_rows, used_features, with_matrix
from ..trees.predicting import predict_trees
from ..trees.probes import probe_rows, recombined_rows
from ..values import Array, EnspruneError, TreeEnsemble, blocks, take_rows
from ..values.arrays import count_rows
from ..values.columns import align, as_table, columns_of
from .deployable import deployable, with_needed_categories
from .input_rows import InputRows
from .narrowing import decimals_of, on_grid

_CHECKED_ROWS, _CHECKED_CELLS = 5000, 1 << 22
_MOST_SUMMED = 1e34
_INPUT_TYPES = {"tensor(string)": object, "tensor(double)": np.float64}


@attrs.frozen(eq=False)
class Export:
    """A model in one format, for input like `rows`.

    `trees` is None where the model's adapter has to write ONNX, as it is not just trees.
    """

    ensemble: PrunedEnsemble
    exporter: Exporter
    rows: InputRows
    trees: TreeEnsemble | None

    @classmethod
    def of(cls, ensemble: PrunedEnsemble, exporter: Exporter, X: Any) -> "Export":
        pool, X = ensemble.pool, as_table(align(X, ensemble.columns))
        if X.ndim != 2 or not count_rows(X):
            raise EnspruneError("An export is checked on X, which must be a table with some rows.")
        if ensemble.no_native_form:
            raise EnspruneError(
                f"This model cannot be exported: {ensemble.no_native_form} Use save()."
            )
        if ensemble.policy and not (exporter.exits_early and ensemble.routed.trees):
            raise EnspruneError(
                f"This model stops row by row, which '{exporter}' cannot do for it. C holds the "
                "early exits of a forest or a booster. Use save() for any other."
            )
        rows = InputRows.of(X)
        is_onnx = writes_onnx(exporter)
        if is_onnx and pool.trees is None:
            return cls(ensemble, exporter, rows, None)
        try:
            trees = deployable(pool, rows)
        except NotFoldableError as error:
            if is_onnx:
                return cls(ensemble, exporter, rows, None)
            raise EnspruneError(
                f"The preprocessing step {error} cannot be folded into the trees. To export the "
                "trees alone, which then take the preprocessed rows, pass trees_only=True to to_c."
            ) from None
        has_text = any(isinstance(value, str) for own in trees.categories for value in own or ())
        if is_onnx and (pool.transformers or isinstance(pool.model, TreeEnsemble)):
            splits_columns = any(hasattr(step, "transformers_") for step in pool.transformers[:1])
            by_column = has_text or (splits_columns and hasattr(X, "columns"))
            exporter = copy.copy(exporter).set_params(by_column=by_column)
        elif is_onnx:
            exporter = resolve(pool.adapter.onnx_exporter, Exporter)
        if exporter.rounds_input:
            decimals = exporter.get_params()["decimals"] or decimals_of(trees, rows)
            if len(decimals) != trees.n_features:
                raise EnspruneError(f"decimals needs an entry for each of {X.shape[1]} features.")
            exporter = copy.copy(exporter).set_params(decimals=decimals)
            trees = on_grid(trees, rows, decimals)
        if ensemble.policy:
            trees = attrs.evolve(trees, exits=ensemble.policy, threshold=ensemble.policy.threshold)
        names = ensemble.columns or trees.feature_names
        names = names and (columns_of(X) or names)  # LightGBM's own have no spaces.
        return cls(ensemble, exporter, rows, attrs.evolve(trees, feature_names=names))

    @property
    def n_bytes(self) -> int:
        if self.trees is None:
            return len(self._by_adapter())
        return self.exporter.size(with_needed_categories(self.trees, self.rows.numbers))

    def checked(self, name: str = "model") -> bytes:
        if (trees := self.trees) is None:
            self._compare_foreign(content := self._by_adapter())
            return content
        written = with_needed_categories(trees, self.rows.numbers)
        content = self.exporter.write(written, name)
        # One run for all cases, as loading a file takes longer than its predictions do.
        inputs, answers = zip(*self._cases(trees), strict=True)
        labels, values = self.exporter.run(content, written, np.vstack(inputs))
        cases = np.split(np.arange(len(values)), np.cumsum([len(X) for X in inputs[:-1]]))
        for rows, expected in zip(cases, answers, strict=True):
            found = None if labels is None else labels[rows], values[rows]
            if (differs := _differing(self.ensemble, found, expected)).any():
                raise self._why_unfaithful(expected, differs.mean())
        return content

    def _why_unfaithful(self, expected: Array, share: float) -> EnspruneError:
        if self.exporter.rounds_input:
            return EnspruneError(
                "Rounded to integers, some rows get another prediction, as a feature has more "
                "digits than 32 bits hold. Round or rescale it, or export with floats."
            )
        if (largest := np.abs(expected).max()) > _MOST_SUMMED:
            return EnspruneError(
                f"The predictions reach {largest:.0e}, too much for the 32-bit floats of an "
                "export. Fit the model to y in a larger unit, or use to_python."
            )
        if any(len(kinds) > 1 for kinds in self.rows.gaps.values()):
            return EnspruneError(
                "A column has both None and NaN, which the model tells apart and an export "
                "cannot. Make them alike with X.fillna(np.nan), and fit the model again."
            )
        return self.exporter.broke(
            "faithful", f"wrote a file that predicts differently on {share:.1%} of some rows"
        )

    def _by_adapter(self) -> bytes:
        pool = self.ensemble.pool
        model = pool.export() if pool.trees is None else pool.wrap(pool.model)
        return bytes(pool.adapter.to_onnx(model, self._some_rows()).SerializeToString())

    def _some_rows(self) -> Any:
        n_rows, width = self.rows.given.shape
        count = min(n_rows, _CHECKED_ROWS, 1 + _CHECKED_CELLS // width)
        return take_rows(self.rows.given, np.linspace(0, n_rows - 1, count).astype(int))

    def _predicted(self, X: Any, made_up: bool) -> Array | None:
        """What the model makes of rows. It may reject made-up ones, such as those with gaps."""
        try:
            return self.ensemble.predict(self.ensemble.pool.transform(X))
        except EnspruneError:
            if made_up:
                return None
            raise

    def _cases(self, trees: TreeEnsemble) -> Iterator[tuple[Array, Array | None]]:
        """Input for the export, with the right answer if there is one.

        The model answers for the user's rows, and for probes made of the user's values. A probe
        on a threshold is no such value, so there the trees answer.
        """
        some, keeps_unknown = InputRows.of(self._some_rows()), bool(self.ensemble.pool.transformers)
        yield some.as_input(trees, keeps_unknown), self._predicted(some.given, made_up=False)
        coded = attrs.evolve(
            trees,
            feature_names=None,
            categories=(),
            categorical_features=(),
            float32_integers=False,
        )
        for probes in probe_rows(some.numbers, trees, made_up=True):
            if not self.exporter.rounds_input:
                X = InputRows.of(probes).as_input(trees, keeps_unknown)
                yield X, predict_trees(coded, X)
            near = InputRows.of(self.rows.restored(_on_given_values(probes, trees, some)))
            yield near.as_input(trees, keeps_unknown), self._predicted(near.given, made_up=True)

    def _compare_foreign(self, content: bytes) -> None:
        """Another converter knows nothing of the user's values, so all rows are tried, and more."""
        try:
            import onnxruntime
        except ImportError as error:
            raise EnspruneError("ONNX export needs the extra: pip install '.[onnx]'.") from error
        with _running_onnx():
            session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        inputs, X, some = session.get_inputs(), self.rows.given, self._some_rows()
        given = [(take_rows(X, part), False) for part in blocks(count_rows(X), X.shape[1])]
        probes = [recombined_rows(some), *probe_rows(some, None, made_up=True)]
        for rows, made_up in [*given, *((rows, True) for rows in probes)]:
            if (expected := self._predicted(rows, made_up)) is None:
                continue
            dense = rows.toarray() if hasattr(rows, "toarray") else InputRows.of(rows).numbers
            columns = (
                [dense] if len(inputs) == 1 else [dense.iloc[:, [j]] for j in range(len(inputs))]
            )
            feed = {
                spec.name: _as_array(part, _INPUT_TYPES.get(spec.type, np.float32))
                for spec, part in zip(inputs, columns, strict=True)
            }
            with _running_onnx():
                *labels, values = session.run(None, feed)
            if isinstance(values, list):  # One dictionary per row, by class.
                values = np.array([list(row.values()) for row in values])
            differs = _differing(self.ensemble, (next(iter(labels), None), values), expected)
            if differs.any():
                raise EnspruneError(
                    f"The ONNX graph predicts differently from the model on {differs.sum()} of "
                    f"{len(differs)} {'rows like yours' if made_up else 'of your rows'}: skl2onnx "
                    "computes in 32 bits, or does not fully support the model. Use export() or "
                    "save()."
                )


def _as_array(rows: Any, dtype: type) -> Array:
    """With NaN for the gaps of pandas' nullable types."""
    has_gaps = hasattr(rows, "iloc") and dtype is not object
    return np.asarray(rows.to_numpy(dtype, na_value=np.nan) if has_gaps else rows, dtype=dtype)


@contextlib.contextmanager
def _running_onnx() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The errors of onnxruntime have no common base.
        raise EnspruneError(
            f"skl2onnx wrote a graph that does not run: {error}\nUse export() or save()."
        ) from error


def writes_onnx(exporter: Exporter) -> bool:
    """That format also takes members that are not trees, through their adapter."""
    return type(exporter) is type(resolve("onnx", Exporter))


def trees_alone(ensemble: PrunedEnsemble) -> PrunedEnsemble:
    """Without its preprocessing."""
    pool = attrs.evolve(ensemble.pool, shells=())
    return attrs.evolve(ensemble, pool=pool, columns=pool.features)


def _differing(
    model: PrunedEnsemble, found: tuple[Array | None, Array], expected: Array | None
) -> Array:
    """The rows with other values, or with another label where the classes are not tied."""
    labels, values = found
    if expected is None:
        return np.zeros(len(values), bool)
    if np.size(values) != expected.size:
        return np.ones(len(expected), bool)
    errors = np.abs(np.reshape(values, expected.shape) - expected).reshape(len(expected), -1)
    differs = ~(errors.max(axis=1) <= rounding_of(expected, model.pool.trees))
    if labels is not None and model.pool.info.classes is not None:
        nudge = 1e-5 * np.arange(expected.shape[1])
        own, other = (
            model.labels(None, expected + sign * nudge).astype(object) for sign in (1, -1)
        )
        labels = np.ravel(labels).astype(object)
        differs |= (own == other) & (labels != own) & (labels.astype(str) != own.astype(str))
    return np.asarray(differs)


def _on_given_values(probes: Any, trees: TreeEnsemble, rows: InputRows) -> Any:
    """With each number moved to the nearest that its column has in `rows`."""
    features = np.setdiff1d(used_features(trees), trees.categorical_features or ()).astype(int)
    plain = attrs.evolve(trees, missing_values={}, float32_integers=False)
    matrix = as_matrix(plain, probes := checked_rows(trees, probes), features)
    for values, column in zip(rows.values(trees, features).values(), matrix.T, strict=True):
        if len(values):
            is_filled = ~np.isnan(column)
            column[is_filled] = values[
                ((values[1:] + values[:-1]) / 2).searchsorted(column[is_filled])
            ]
    return with_matrix(trees, probes, features, matrix)
