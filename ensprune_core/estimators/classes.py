"""The scikit-learn estimators."""

import copy
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ..data.rows import Dataset, SelectionData
from ..data.training import Trainer, as_recipe
from ..interfaces import Component, FusionRule, Method, Objective, PoolBuilder
from ..models.onnx import checked_onnx
from ..models.pool import FittedPool, is_fitted, unwrap
from ..models.pruned import PrunedEnsemble
from ..registry import resolve
from ..selection.applying import build_model
from ..selection.options import ObjectiveLike, Options
from ..selection.selector import Selector
from ..selection.validation import train_for_selection
from ..values import Array, EnspruneError
from ..values.columns import align
from ..values.encoding import as_targets
from ..values.hints import ArrayLike, Features, Model
from ..values.randomness import RandomState
from .old_pickles import upgraded_state

if TYPE_CHECKING:
    import onnx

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
        pool: Model | str | PoolBuilder | None = None,
        method: str | Method = "auto",
        size: int | float | None = None,
        *,
        validation: str | float = "auto",
        fusion: str | FusionRule | None = None,
        objective: ObjectiveLike = None,
        max_nodes: int | None = None,
        max_bytes: int | None = None,
        max_cost: float | None = None,
        costs: ArrayLike | str | None = None,
        tolerance: float | None = None,
        confidence: float = 0.95,
        time_limit: float | None = None,
        random_state: RandomState = None,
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

    def fit(self, X: Features, y: ArrayLike, **fit_params: Any) -> Self:
        """Train the pool, unless it is fitted, and prune it.

        `sample_weight` counts in training and selection, and `groups` stay on one side of
        every split. Other parameters go to the pool's `fit`.
        """
        options, recipe = Options(**Options.among(vars(self))), as_recipe(self.pool)
        X, y = self._validated(X, y)
        weights, groups = fit_params.pop("sample_weight", None), fit_params.pop("groups", None)
        dataset = Dataset.checked(X, y, weights, groups)
        if self._prefit:
            if fit_params:
                raise EnspruneError(f"The pool is fitted, so {list(fit_params)} cannot apply.")
            data = SelectionData.from_pool(FittedPool.open(recipe), dataset, self.validation)
        else:
            trainer = Trainer(recipe, self._task, options.random_state, fit_params=fit_params)
            data = train_for_selection(trainer, dataset, options, self.validation)[0]
        if data.pool.task != self._task:
            other = "PrunedClassifier" if self._task == "regression" else "PrunedRegressor"
            raise EnspruneError(f"The pool is not for {self._task}. Use {other}.")
        selector = Selector.for_data(options, data)
        selection = selector.run(data).noting(validation=selector.describe_rows(data))
        return self._adopt(build_model(data, selection, options.fusion).fitted_on(X))

    def export(self) -> Any:
        """The pruned model as its library's own class, which loads without ensprune."""
        check_is_fitted(self)
        return self._ensemble.export()

    def to_onnx(self, X: Features) -> "onnx.ModelProto":
        """The pruned model as an ONNX graph, checked against onnxruntime on the rows `X`."""
        check_is_fitted(self)
        return checked_onnx(self._ensemble, align(X, self._ensemble.columns))

    @property
    def estimators_(self) -> Any:
        """The kept members, where the pool has an `estimators_` or is a list."""
        model = self._ensemble.pool.model
        return getattr(model, "members", None) or model.estimators_

    @property
    def feature_importances_(self) -> Array:
        """The kept members' feature importances, where the pool has them."""
        return np.asarray(self._ensemble.pool.model.feature_importances_)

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
        template = self._template
        members = template if isinstance(template, list | tuple) else [template]
        members = [item[1] if isinstance(item, tuple) else item for item in members]
        inputs = [get_tags(m).input_tags for m in members if isinstance(m, BaseEstimator)]
        tags.input_tags.sparse = template is not None and all(tag.sparse for tag in inputs)
        tags.input_tags.allow_nan = template is not None and all(tag.allow_nan for tag in inputs)
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgraded_state(state))

    @property
    def _template(self) -> Any:
        """The estimator or list of estimators that `pool` stands for, where that is known."""
        recipe = as_recipe(self.pool)
        return recipe.template(self._task) if isinstance(recipe, PoolBuilder) else recipe

    @property
    def _prefit(self) -> bool:
        return not isinstance(self.pool, str | PoolBuilder | None) and is_fitted(self.pool)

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

    def _adopt(self, ensemble: PrunedEnsemble) -> Self:
        self._ensemble, self.selection_ = ensemble, ensemble.selection
        if (classes := ensemble.pool.info.classes) is not None:
            self.classes_ = classes
        return self

    def _transformed(self, X: Any) -> Any:
        """The rows, checked and put through the pool's preprocessing."""
        check_is_fitted(self)
        X = self._array(align(X, self._ensemble.columns), reset=False)
        return self._ensemble.pool.transform(X)

    def _predict(self, X: Any) -> Array:
        X = self._transformed(X)
        return self._ensemble.predict(X)


def _has_decision_function(model: PrunedModel) -> bool:
    """Whether the pool has one, and the pruned model merges its members as the pool does."""
    if not hasattr(model, "_ensemble"):
        return model.fusion is None and hasattr(model._template, "decision_function")
    ensemble = model._ensemble
    return ensemble.no_native_form is None and hasattr(ensemble.pool.model, "decision_function")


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

    def predict(self, X: Features) -> Array:
        """The class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Features) -> Array:
        """(N, C) probabilities, or shares of the vote, in the order of `classes_`."""
        return self._predict(X)

    @available_if(_has_decision_function)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Features) -> Array:
        """The kept members' decision function."""
        X = self._transformed(X)
        return np.asarray(self._ensemble.pool.model.decision_function(X))


class PrunedRegressor(RegressorMixin, PrunedModel):  # type: ignore[misc]
    """Trains a pool of regressors and keeps a few. See `PrunedClassifier` for the arguments."""

    _task = "regression"

    def predict(self, X: Features) -> Array:
        """The value of each row."""
        return self._predict(X)


def as_estimator(
    ensemble: PrunedEnsemble, params: dict[str, Any]
) -> PrunedClassifier | PrunedRegressor:
    """A fitted estimator around a finished ensemble. Its `pool` holds just the kept members."""
    cls = PrunedRegressor if ensemble.pool.info.classes is None else PrunedClassifier
    model = cls(ensemble.pool.wrap(ensemble.pool.model), **params)._adopt(ensemble)
    model._checks_arrays = False
    if ensemble.columns is not None:
        model.feature_names_in_ = np.array(ensemble.columns, dtype=object)
    if ensemble.n_features is not None:
        model.n_features_in_ = ensemble.n_features
    return model


def ensemble_of(model: object) -> PrunedEnsemble | None:
    """What a fitted, pruned estimator predicts with. None for anything else."""
    return getattr(model, "_ensemble", None) if isinstance(model, PrunedModel) else None
