"""The scikit-learn estimators."""

import copy
from typing import Any, ClassVar, Self, cast

import attrs
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ..interfaces import Component, FusionRule, Method, Objective, PoolBuilder
from ..registry import resolve
from ..values import Array, EnspruneError, Selection
from ..values.encoding import as_targets
from .costs import within_budget
from .onnx import checked_onnx
from .pool import Pool, align, columns_of, is_fitted, unwrap
from .pool_job import PoolJob
from .request import Request
from .rows import Rows
from .selecting import choose
from .small import Small
from .training import Trainer, as_recipe
from .unseen import fitted_job
from .validation import trained_job

_KINDS: dict[str, Any] = {
    "pool": PoolBuilder,
    "method": Method,
    "fusion": FusionRule,
    "objective": Objective,
}


class PrunedModel(BaseEstimator):  # type: ignore[misc]
    """What `PrunedClassifier` and `PrunedRegressor` share."""

    _task: ClassVar[str]
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"sample_weight": None, "groups": None}

    def __init__(
        self,
        pool: Any = None,
        method: Any = "auto",
        size: int | float | None = None,
        *,
        validation: str | float = "auto",
        fusion: Any = None,
        objective: Any = None,
        max_nodes: int | None = None,
        max_bytes: int | None = None,
        max_cost: float | None = None,
        costs: Any = None,
        tolerance: float | None = None,
        confidence: float = 0.95,
        time_limit: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.pool = pool
        self.method = method
        self.size = size
        self.validation = validation
        self.fusion = fusion
        self.objective = objective
        self.max_nodes = max_nodes
        self.max_bytes = max_bytes
        self.max_cost = max_cost
        self.costs = costs
        self.tolerance = tolerance
        self.confidence = confidence
        self.time_limit = time_limit
        self.random_state = random_state

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """Train the pool, unless it is fitted, and prune it.

        `sample_weight` counts in training and selection, and `groups` stay on one side of
        every split. Other parameters go to the pool's `fit`.
        """
        request, recipe = self._request(), as_recipe(self.pool)
        X, y = self._validated(X, y)
        weights, groups = fit_params.pop("sample_weight", None), fit_params.pop("groups", None)
        rows = Rows.checked(X, y, weights, groups)
        if self._prefit:
            if fit_params:
                raise EnspruneError(f"The pool is fitted, so {list(fit_params)} cannot apply.")
            job, validation = fitted_job(Pool.open(recipe), rows, request, self.validation)
        else:
            trainer = Trainer(recipe, self._task, request.random_state, fit_params=fit_params)
            job, validation, _ = trained_job(trainer, rows, request, self.validation)
        if job.pool.task != self._task:
            other = "PrunedClassifier" if self._task == "regression" else "PrunedRegressor"
            raise EnspruneError(f"The pool is not for {self._task}. Use {other}.")
        selection = choose(job, within_budget).noting(validation=validation)
        return self._adopt(*job.keep(selection), columns_of(X))

    def export(self) -> Any:
        """The pruned model as its library's own class, which loads without ensprune."""
        check_is_fitted(self)
        return self._small.export()

    def to_onnx(self, X: Any) -> Any:
        """The pruned model as an ONNX graph, checked against onnxruntime on the rows `X`."""
        check_is_fitted(self)
        return checked_onnx(self._small, align(X, self._columns))

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `method__colouring` works on a name string or a copy of a component."""
        for name in _KINDS.keys() & {key.partition("__")[0] for key in params if "__" in key}:
            value = params.get(name, getattr(self, name))
            if isinstance(value, str | Component) or (name == "pool" and value is None):
                params[name] = copy.deepcopy(
                    as_recipe(value) if name == "pool" else resolve(value, _KINDS[name])
                )
        return cast("Self", super().set_params(**params))

    def __sklearn_clone__(self) -> Self:
        """Like `clone`, but a fitted pool stays fitted: it is only ever read."""
        params = self.get_params(deep=False)
        kept = {"pool": params.pop("pool")} if self._prefit else {}
        twin = type(self)(
            **kept, **{key: clone(value, safe=False) for key, value in params.items()}
        )
        if hasattr(self, "_metadata_request"):
            twin._metadata_request = copy.deepcopy(self._metadata_request)
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        recipe = as_recipe(self.pool)
        template = recipe.template(self._task) if isinstance(recipe, PoolBuilder) else recipe
        members = template if isinstance(template, list | tuple) else [template]
        members = [item[1] if isinstance(item, tuple) else item for item in members]
        inputs = [get_tags(m).input_tags for m in members if isinstance(m, BaseEstimator)]
        tags.input_tags.sparse = template is not None and all(tag.sparse for tag in inputs)
        tags.input_tags.allow_nan = template is not None and all(tag.allow_nan for tag in inputs)
        return tags

    @property
    def _prefit(self) -> bool:
        return not isinstance(self.pool, str | PoolBuilder | None) and is_fitted(self.pool)

    def _request(self) -> Request:
        return Request(**{field.name: getattr(self, field.name) for field in attrs.fields(Request)})

    def _validated(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Plain arrays are checked here. Frames and a pipeline's input are the pool's to check."""
        self._checks_arrays = not (
            self._prefit or unwrap(self.pool)[0] or isinstance(self.pool, list | tuple)
        )
        if y is None:
            raise EnspruneError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        X = self._array(X, reset=True)
        y = column_or_1d(y, warn=True)
        if self._task == "classification" and not self._prefit:
            check_classification_targets(as_targets(y))
        return X, y

    def _array(self, X: Any, reset: bool) -> Any:
        skip = hasattr(X, "columns") or not self._checks_arrays
        if skip and not reset:
            return X
        finite = "allow-nan" if skip or get_tags(self).input_tags.allow_nan else True
        return validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=skip,
            accept_sparse="csr",
            ensure_all_finite=finite,
        )

    def _adopt(self, selection: Selection, small: Small, columns: tuple[str, ...] | None) -> Self:
        self.selection_, self._small = selection, small
        self._columns = small.pool.features or columns
        if (classes := small.pool.info.classes) is not None:
            self.classes_ = classes
        return self

    def _predict(self, X: Any) -> Array:
        check_is_fitted(self)
        X = self._array(align(X, self._columns), reset=False)
        return self._small.predict(self._small.pool.transform(X))


class PrunedClassifier(ClassifierMixin, PrunedModel):  # type: ignore[misc]
    """Trains a pool of classifiers and keeps a few.

    Args:
        pool: A pool builder or its name, an ensemble, or a list of models. By default a random
            forest of 100 trees. A fitted pool is not trained again, and `fit` counts its rows
            as unseen.
        validation: The rows to select on: `oob`, `cross-fit`, `hold-out` or a share to hold
            out. `auto` takes the first that the pool and the method allow.

    The other arguments are those of `prune`. After `fit`, `selection_` tells what was kept.
    """

    _task = "classification"

    def predict(self, X: Any) -> Array:
        """The class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Any) -> Array:
        """(N, C) probabilities, or shares of the vote, in the order of `classes_`."""
        return self._predict(X)


class PrunedRegressor(RegressorMixin, PrunedModel):  # type: ignore[misc]
    """Trains a pool of regressors and keeps a few. See `PrunedClassifier` for the arguments."""

    _task = "regression"

    def predict(self, X: Any) -> Array:
        """The value of each row."""
        return self._predict(X)


def fitted(
    selection: Selection,
    small: Small,
    columns: tuple[str, ...] | None,
    n_features: int | None,
    **params: Any,
) -> Any:
    """An estimator around a finished small model. Its `pool` holds just the kept members."""
    cls = PrunedRegressor if small.pool.info.classes is None else PrunedClassifier
    model = cls(small.pool.wrap(small.pool.model), **params)._adopt(selection, small, columns)
    model._checks_arrays = False
    if model._columns is not None:
        model.feature_names_in_ = np.array(model._columns, dtype=object)
    if n_features is not None:
        model.n_features_in_ = len(model._columns) if model._columns else n_features
    return model


def finish(job: PoolJob, selection: Selection, X: Any, **params: Any) -> Any:
    """The fitted estimator that keeps `selection` of the job's pool."""
    shape: Any = getattr(X, "shape", ())
    return fitted(
        *job.keep(selection), columns_of(X), shape[1] if len(shape) > 1 else None, **params
    )
