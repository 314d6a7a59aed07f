"""Any ensemble as a compressor takes it: trees stand in for it, and the model still answers.

Fold models of one library are represented by the first of them, so the result is a model of that
library. Any other ensemble is represented by a sketch, and the result is a `TreeEnsemble`.
"""

import functools
import math
import sys
import time
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from ..registry.matching import adapter_for
from ..trees.encoding import as_matrix
from ..values import Array, EnspruneError, PoolInfo, PoolOutputs, TreeEnsemble, blocks, take_rows
from ..values.columns import as_table, columns_of
from ..values.progress import report_progress
from .fidelity import check_stands_for_given, check_takes_rows_alone
from .pool import FittedPool
from .rows import SelectionData
from .sketching import categories_read, of_real_cells, sketch
from .wrapped import open_pool, without_threshold

_SKETCHED_ROWS, _TIMED_ROWS, _BATCH_ROWS = 10_000, 200, 5000
_FLOOR = 1e-6


@attrs.frozen(eq=False, slots=False, kw_only=True)
class ImitatedPool(FittedPool):
    """`model` is the stand-in. `answers` is the user's model, which takes rows like `rows`."""

    answers: Callable[[Any], Array]
    rows: Any
    n_original: int
    rows_in_time: int

    @functools.cached_property
    def info(self) -> PoolInfo:
        return attrs.evolve(self.adapter.describe(self.model), sketched=True)

    @property
    def n_members(self) -> int:
        return self.n_original

    @property
    def max_rows(self) -> int:
        return self.rows_in_time

    @property
    def teacher(self) -> Callable[[Any], Array]:
        return lambda matrix: _unlinked(self._stand_in, self._asked(matrix))

    def with_model(self, model: Any) -> Any:
        return FittedPool(self.model, self.adapter, self.shells).with_model(model)

    def predict(self, X: Any, keeps_shape: bool = False) -> Array:
        is_sparse, features = hasattr(X, "tocsr"), np.arange(X.shape[1])
        return self._asked(X if is_sparse else as_matrix(self._stand_in, X, features))

    def check_reproduces_model(self, X: Any, outputs: PoolOutputs | None = None) -> None:
        """A stand-in is not meant to."""

    @property
    def _stand_in(self) -> TreeEnsemble:
        assert self.trees is not None
        return self.trees

    def _asked(self, matrix: Any) -> Array:
        rows, parts = of_real_cells(self._stand_in, self.rows, matrix), []
        for batch in blocks(matrix.shape[0], 1, _BATCH_ROWS):
            report_progress("Asking the model", batch.start, matrix.shape[0])
            parts.append(self.answers(take_rows(rows, batch)))
        return np.concatenate(parts)


def imitated(data: SelectionData, time_limit: float | None, seed: int) -> SelectionData:
    """The same rows for a stand-in. Asking the model takes up to half of any `time_limit`."""
    pool, X = data.pool, as_table(data.dataset.X)
    if X.ndim != 2:
        raise EnspruneError("New trees need X as a table, with a column for each feature.")
    folds = _fold_models(pool, X)
    answers = functools.partial(_answers, folds or [pool])
    check_takes_rows_alone(pool, data.dataset.X, answers)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(data.targets.row_weights))
    max_rows = _rows_in(time_limit, answers, take_rows(X, rows[:_TIMED_ROWS]))
    if folds:
        model = folds[0].model
    else:
        some = take_rows(X, rows[: min(_SKETCHED_ROWS, max_rows // 4)])
        form = _form(pool, X, some)
        model = sketch(form, some, _unlinked(form, pool.predict(some)), seed % 2**32)
    stand_in = ImitatedPool(
        model,
        adapter_for(model),
        pool.shells,
        answers=answers,
        rows=X,
        n_original=pool.n_members,
        rows_in_time=max_rows,
    )
    return SelectionData(
        attrs.evolve(data.dataset, X=X, y=None),
        attrs.evolve(stand_in.info, labelled=False),
        stand_in,
        validation=data.validation or "the rows given",
        given_rows=data.given_rows,
    )


def _fold_models(pool: FittedPool, X: Any) -> list[FittedPool]:
    """The members, if the pool is their mean and they are bare tree models of one kind."""
    try:
        folds = [open_pool(member) for member in pool.adapter.averaged_models(pool.model)]
        for fold in folds:
            check_stands_for_given(fold, X)
    except EnspruneError:  # A member is no ensemble, or does more than its trees.
        return []
    if not folds or any(fold.around or fold.decides_otherwise for fold in folds):
        return []
    kinds = {(fold.adapter_name, str(fold.info.classes), fold.features) for fold in folds}
    if len(kinds) > 1 or (trees := folds[0].writable_trees) is None:
        return []
    is_binary = trees.link == "logistic" and len(trees.intercept) == 1
    return folds if is_binary or trees.link in ("identity", "exp", "softmax") else []


def _answers(models: list[FittedPool], X: Any) -> Array:
    """Their mean prediction for rows that may be made up, and so have no index."""
    X = X.reset_index(drop=True) if hasattr(X := as_table(X), "iloc") else X
    try:
        return np.asarray(np.mean([model.predict(X) for model in models], axis=0))
    except Exception as error:  # A step of the user's own may raise anything.
        raise EnspruneError(
            "New trees learn from mixtures of your rows, in an array or a pandas frame without an "
            f"index. A member rejects those ({type(error).__name__}: {error}). Move its step in "
            "front of the ensemble, or drop members with size."
        ) from error


def _rows_in(time_limit: float | None, answers: Callable[[Any], Array], some: Any) -> int:
    """How many rows a compressor may ask about. The sketch and the calibration take a quarter."""
    if time_limit is None:
        return sys.maxsize
    start = time.perf_counter()
    answers(some)
    seconds_a_row = (time.perf_counter() - start) / some.shape[0]
    return max(4 * _TIMED_ROWS, math.floor(time_limit / 3 / seconds_a_row))


def _form(pool: FittedPool, X: Any, some: Any) -> TreeEnsemble:
    """A sum of trees for the pool's features and outputs, as yet without members."""
    classes, threshold = pool.info.classes, without_threshold(pool)[1]
    if pool.task == "regression":
        link = "identity"
    else:
        link = "logistic" if classes is None or len(classes) == 2 else "softmax"
    if threshold is None and classes is not None:
        own = pool.predict(probe := take_rows(some, slice(_TIMED_ROWS)))
        if (pool.labels(probe, own) != classes[own.argmax(axis=1)]).any():
            raise EnspruneError(
                f"The labels of this {type(pool.model).__name__} do not follow from its "
                "probabilities, so new trees would decide differently. Drop members with size."
            )
    categories = categories_read(X, pool.predict)
    # As in scikit-learn, only text counts as a feature's name.
    is_named = all(isinstance(name, str) for name in getattr(X, "columns", ()))
    return TreeEnsemble(
        members=[],
        n_features=X.shape[1],
        merge="sum",
        intercept=np.zeros(0),
        link=link,
        classes=classes,
        feature_names=columns_of(X) if is_named else None,
        categories=list(categories.values()),
        categorical_features=list(categories),
        threshold=threshold,
    )


def _unlinked(trees: TreeEnsemble, prediction: Array) -> Array:
    """The scores that give these probabilities or values."""
    prediction = prediction.reshape(len(prediction), -1).astype(float)
    if trees.link == "identity":
        return prediction
    if trees.link != "logistic":
        return np.asarray(np.log(prediction.clip(_FLOOR if trees.link == "softmax" else 1e-300)))
    positive = (prediction if trees.classes is None else prediction[:, 1:]).clip(_FLOOR, 1 - _FLOOR)
    return np.asarray(np.log(positive / (1 - positive)))
