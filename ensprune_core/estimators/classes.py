"""The scikit-learn estimators."""

import copy
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ..data.leakage import warn_if_fitted_on
from ..data.overlap import made_with
from ..data.training import Trainer, as_recipe
from ..exports.exporting import Export, trees_alone
from ..interfaces import Component, Exporter, FusionRule, Method, Objective, PoolBuilder
from ..migrations import VERSIONS
from ..migrations.models import upgraded_estimator
from ..models.building import build_model
from ..models.pruned import PrunedEnsemble, parts_of
from ..models.rows import Dataset
from ..models.wrapped import open_pool
from ..registry import resolve
from ..registry.matching import estimators_in, is_fitted, unwrap
from ..selection.options import ObjectiveLike, Options
from ..selection.parking import park_ordering
from ..selection.problem import Problem
from ..selection.solving import solve
from ..selection.validation import as_method_takes, problem_for_fitted, train_for_selection
from ..values import Array, EnspruneError, TreeEnsemble, copy_rows
from ..values.arrays import as_dense
from ..values.columns import align, as_rows
from ..values.encoding import as_targets
from ..values.hints import ArrayLike, Features, Model
from ..values.randomness import RandomState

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
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": None}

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
        format: str | Exporter | None = None,
        max_cost: float | None = None,
        costs: ArrayLike | str | None = None,
        tolerance: float | None = None,
        reference: str = "full",
        confidence: float = 0.95,
        time_limit: float | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
    ) -> None:
        self.pool = pool
        self.method = method
        self.size = size
        self.validation = validation
        self.fusion = fusion
        self.objective = objective
        self.max_nodes = max_nodes
        self.max_bytes = max_bytes
        self.format = format
        self.max_cost = max_cost
        self.costs = costs
        self.tolerance = tolerance
        self.reference = reference
        self.confidence = confidence
        self.time_limit = time_limit
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None, **fit_params: Any
    ) -> Self:
        """Train the pool, unless it is fitted, and prune it.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The input samples.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Target values.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights, which count in training and in selection.
        **fit_params : dict
            `groups` stay on one side of every split. Other parameters go to the pool's `fit`.

        Returns
        -------
        self
            The fitted estimator.
        """
        options, recipe = Options(**Options.among(vars(self))), as_recipe(self.pool)
        X, y = self._validated(X, y)
        dataset = Dataset.checked(X, y, sample_weight, fit_params.pop("groups", None))
        if self._prefit:
            if fit_params:
                raise EnspruneError(f"The pool is fitted, so {list(fit_params)} cannot apply.")
            dataset = dataset.ordered_for(pool := open_pool(recipe), pruned_on(recipe))
            problem = problem_for_fitted(pool, dataset, options, self.validation)
        else:
            trainer = Trainer(recipe, self._task, options.random_state, fit_params=fit_params)
            data = train_for_selection(trainer, dataset, options, self.validation)[0]
            problem = Problem.of(options, as_method_takes(data, options))
        if (data := problem.data).pool.task != self._task:
            other = "PrunedClassifier" if self._task == "regression" else "PrunedRegressor"
            raise EnspruneError(f"The pool is not for {self._task}. Use {other}.")
        if not problem.needs_unseen_rows:  # Else such rows are out of bag, or were refused.
            warn_if_fitted_on(data)
        model = build_model(data, solve(problem), options.fusion).fitted_on(dataset.X)
        return self._adopt(made_with(model, dataset))

    def export(self) -> Any:
        """Return the pruned model as an instance of its library's own class.

        Returns
        -------
        object
            A copy that predicts, pickles and loads without ensprune.

        Raises
        ------
        NoNativeFormError
            If the library cannot express the model's weights or fusion rule.
        """
        check_is_fitted(self)
        return self._ensemble.export()

    def to_onnx(self, X: Features) -> "onnx.ModelProto":
        """Convert the pruned model to ONNX.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows in the types and the precision that the graph will get. They decide where its
            thresholds lie, and it is checked on them in onnxruntime.

        Returns
        -------
        onnx.ModelProto
            The graph.
        """
        check_is_fitted(self)
        content = Export.of(self._ensemble, resolve("onnx", Exporter), X).checked()
        import onnx

        return onnx.load_from_string(content)

    def to_python(self, X: Features) -> str:
        """Convert a pruned tree model to one Python module that needs only numpy.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows in the types and the precision that the module will get. It is checked on them.

        Returns
        -------
        str
            The text of a module with `predict` and, for a classifier, `predict_proba`.
        """
        check_is_fitted(self)
        return Export.of(self._ensemble, resolve("python", Exporter), X).checked().decode()

    def to_c(
        self, X: Features, name: str = "model", *, trees_only: bool = False, integers: bool = False
    ) -> str:
        """Convert a pruned tree model to one C99 header.

        Imputers, scalers and encoders of categories are folded into the trees.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows in the types and the precision that the header will get. They decide where its
            thresholds lie, and its tables are checked on them. No compiler is needed.
        name : str, default="model"
            The start of each C name, as in `model_predict`.
        trees_only : bool, default=False
            Whether to leave out the preprocessing, so that the header takes its output.
        integers : bool, default=False
            Whether to use no floating point. The header then takes each feature times a scale that
            it states, and gives labels or a scaled value, but no probabilities.

        Returns
        -------
        str
            The text of the header.
        """
        check_is_fitted(self)
        ensemble = self._ensemble
        if trees_only:
            ensemble, X = trees_alone(ensemble), self._transformed(X)
        exporter = resolve("c-integers" if integers else "c", Exporter)
        return Export.of(ensemble, exporter, X).checked(name).decode()

    @property
    def estimators_(self) -> Any:
        """The kept members, where the pool has an `estimators_` or is a list."""
        model = self._ensemble.pool.model
        return getattr(model, "members", None) or model.estimators_

    @property
    def feature_importances_(self) -> Array:
        """The kept members' feature importances, where the pool has them."""
        return np.asarray(self._ensemble.pool.model.feature_importances_)

    @property
    def trees_(self) -> TreeEnsemble | list[TreeEnsemble]:
        """The pruned model as a `TreeEnsemble`, or a list if it holds several ensembles.

        Only where its members are trees whose splits can be read, and merge as the pool's do.
        """
        pool = self._ensemble.pool
        found = [trees for part in pool.ensembles if (trees := part.trees) is not None]
        if self._ensemble.no_native_form or len(found) < len(pool.ensembles):
            raise AttributeError(f"This {type(pool.model).__name__} cannot be read as trees.")
        return found if len(found) > 1 else found[0]

    def set_params(self, **params: Any) -> Self:
        """Set the parameters of this estimator.

        Parameters
        ----------
        **params : dict
            New values. A nested key such as `method__colouring` also works where `method` is a name
            string.

        Returns
        -------
        self
            The estimator.
        """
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

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_version": VERSIONS["model"]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgraded_estimator(state, lambda pool: unwrap(pool)[1]))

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
            self._prefit or isinstance(self.pool, list | tuple) or _holds_steps(self.pool)
        )
        if y is None:
            raise EnspruneError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        X, y = self._array(as_rows(X), reset=True), as_dense(y)
        several = y.ndim == 2 and y.shape[1] > 1 and (self._prefit or self._task == "regression")
        y = y if several else column_or_1d(y, warn=True)
        if self._task == "classification" and not self._prefit:
            check_classification_targets(as_targets(y))
        return X, y

    def _array(self, X: Any, reset: bool) -> Any:
        skip = hasattr(X, "columns") or not self._checks_arrays
        if skip and not reset:
            return X
        # The pool refuses NaN if it must. A meta-estimator's tags do not say whether it does.
        return validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=skip,
            accept_sparse="csr",
            ensure_all_finite="allow-nan",
        )

    def _adopt(self, ensemble: PrunedEnsemble) -> Self:
        self._ensemble, info = ensemble, ensemble.pool.info
        for selection in parts_of(ensemble.selection):
            if selection.ordered:
                park_ordering(selection)
        self.selection_: Any = ensemble.selections
        if ensemble.pool.task == "classification":
            self.classes_ = np.arange(info.n_targets) if info.classes is None else info.classes
        return self

    def _adopt_fitted(self, ensemble: PrunedEnsemble) -> Self:
        """For an ensemble that was fitted elsewhere, and checks its own rows."""
        self._checks_arrays = False
        if ensemble.columns is not None:
            self.feature_names_in_ = np.array(ensemble.columns, dtype=object)
        if ensemble.n_features is not None:
            self.n_features_in_ = ensemble.n_features
        return self._adopt(ensemble)

    def _transformed(self, X: Any) -> Any:
        """The rows, checked and put through the pool's preprocessing."""
        check_is_fitted(self)
        X = self._array(align(X, self._ensemble.columns), reset=False)
        return self._ensemble.pool.transform(X)

    def _rows_and_prediction(self, X: Any) -> tuple[Any, Array]:
        if not hasattr(self, "_ensemble"):  # The check itself takes longer than one row does.
            check_is_fitted(self)
        return self._ensemble.quickest_prediction(X, self._transformed)


def _holds_steps(pool: Any) -> bool:
    """Whether it or any member is a pipeline, which may take text or images."""
    return bool(unwrap(pool)[0]) or any(hasattr(part, "steps") for part in estimators_in(pool))


def _has_decision_function(model: PrunedModel) -> bool:
    """Whether the pool has one, and the pruned model merges its members as the pool does."""
    if not hasattr(model, "_ensemble"):
        return getattr(model, "fusion", "") is None and hasattr(
            model._template, "decision_function"
        )
    ensemble = model._ensemble
    is_native = ensemble.no_native_form is None and ensemble.policy is None
    return is_native and hasattr(ensemble.pool.model, "decision_function")


class PrunedClassifier(ClassifierMixin, PrunedModel):  # type: ignore[misc]
    """A classifier that trains an ensemble and keeps a few of its members.

    Parameters
    ----------
    pool : str, PoolBuilder, estimator or list of estimators, default=None
        The ensemble to train. If None, a random forest of 100 trees. A fitted pool is not
        trained again, and `fit` then treats its rows as unseen.
    method : str or Method, default="auto"
        How to shrink it: a pruner, a refiner, a compressor or its name. "auto" picks one that
        suits the pool.
    size : int or float, default=None
        If int, the number of members to keep. If float, their fraction. If None, the method
        decides.
    validation : "auto", "oob", "cross-fit" or "hold-out" or float, default="auto"
        The rows to select on: out-of-bag rows, out-of-fold predictions, a 25% hold-out, or this
        fraction held out. "auto" gives up as few training rows as the pool and the method
        allow.
    fusion : str or FusionRule, default=None
        How the kept members' predictions are merged. If None, as the pool merges them.
    objective : str, Objective or callable, default=None
        The loss to select by: an objective, a scikit-learn scorer, the name of either, or a
        function of `(y_true, y_pred)`. If None, the error rate or the squared error.
    max_nodes : int, default=None
        Upper limit on the number of tree nodes kept.
    max_bytes : int, default=None
        Upper limit on the length of the exported model's pickle or, with a `format`, on its bytes
        in that.
    format : str or Exporter, default=None
        How the model will be deployed: "c" or "onnx". For "c", its leaves are quantised.
    max_cost : float, default=None
        Upper limit on the sum of the kept members' `costs`.
    costs : array-like of shape (n_members,) or "latency", default=None
        The cost of each member, in any unit. "latency" measures the seconds that each takes to
        predict 1,000 rows.
    tolerance : float, default=None
        Find the smallest model that loses at most this much against `reference`: in accuracy,
        R² or the units of `objective`. It needs unseen rows with targets, and cannot be
        combined with `size` or a budget.
    reference : str, default="full"
        What `tolerance` is measured from: the "full" pool, the "best" member, or a member's name.
        Against a member, the result is the cheapest selection that matches it.
    confidence : float, default=0.95
        Confidence level of the `tolerance` test.
    time_limit : float, default=None
        Seconds after which a search returns its best result so far.
    random_state : int, RandomState or Generator, default=None
        Controls all randomness. Pass an int for reproducible results.
    n_jobs : int, default=None
        Number of threads for growing new trees, with -1 for all cores. The result is the same.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    selection_ : Selection or list of Selection
        The kept members, their weights, and the details of how they were chosen. A list if the
        pool is a meta-estimator with several ensembles inside.
    trees_ : TreeEnsemble or list of TreeEnsemble
        The pruned model in a form that is the same for every library. Only for trees.
    estimators_ : list of estimators
        The kept members. Only where the pool has this attribute, or is a list.
    feature_importances_ : ndarray of shape (n_features,)
        Those of the kept members. Only where the pool has this attribute.
    n_features_in_ : int
        Number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Names of those features. Only where `X` had column names.

    See Also
    --------
    prune : Shrinks an ensemble that is already fitted.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from ensprune_core import PrunedClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = PrunedClassifier("bagging(size=20)", "reduce-error", size=3, random_state=0)
    >>> len(model.fit(X, y).estimators_)
    3
    >>> model.predict(X[:2]).tolist()
    [0, 0]
    """

    _task = "classification"

    def predict(self, X: Features) -> Array:
        """Predict the class of each sample.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The input samples.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        X, probabilities = self._rows_and_prediction(X)
        return self._ensemble.labels(X, probabilities)

    def predict_proba(self, X: Features) -> Array:
        """Predict class probabilities.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The input samples.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. For a hard vote, the fraction of the votes.
        """
        return self._rows_and_prediction(X)[1]

    @available_if(_has_decision_function)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Features) -> Array:
        """Compute the decision function of the kept members. Only where the pool has one.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The input samples.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            As the pool defines it.
        """
        X = self._transformed(X)
        return np.asarray(self._ensemble.pool.model.decision_function(copy_rows(X)))


class PrunedRegressor(RegressorMixin, PrunedModel):  # type: ignore[misc]
    """A regressor that trains an ensemble and keeps a few of its members.

    Parameters
    ----------
    pool : str, PoolBuilder, estimator or list of estimators, default=None
        The ensemble to train. If None, a random forest of 100 trees. A fitted pool is not
        trained again, and `fit` then treats its rows as unseen.
    method : str or Method, default="auto"
        How to shrink it: a pruner, a refiner, a compressor or its name. "auto" picks one that
        suits the pool.
    size : int or float, default=None
        If int, the number of members to keep. If float, their fraction. If None, the method
        decides.
    validation : "auto", "oob", "cross-fit" or "hold-out" or float, default="auto"
        The rows to select on: out-of-bag rows, out-of-fold predictions, a 25% hold-out, or this
        fraction held out. "auto" gives up as few training rows as the pool and the method
        allow.
    fusion : str or FusionRule, default=None
        How the kept members' predictions are merged. If None, as the pool merges them.
    objective : str, Objective or callable, default=None
        The loss to select by: an objective, a scikit-learn scorer, the name of either, or a
        function of `(y_true, y_pred)`. If None, the error rate or the squared error.
    max_nodes : int, default=None
        Upper limit on the number of tree nodes kept.
    max_bytes : int, default=None
        Upper limit on the length of the exported model's pickle or, with a `format`, on its bytes
        in that.
    format : str or Exporter, default=None
        How the model will be deployed: "c" or "onnx". For "c", its leaves are quantised.
    max_cost : float, default=None
        Upper limit on the sum of the kept members' `costs`.
    costs : array-like of shape (n_members,) or "latency", default=None
        The cost of each member, in any unit. "latency" measures the seconds that each takes to
        predict 1,000 rows.
    tolerance : float, default=None
        Find the smallest model that loses at most this much against `reference`: in accuracy,
        R² or the units of `objective`. It needs unseen rows with targets, and cannot be
        combined with `size` or a budget.
    reference : str, default="full"
        What `tolerance` is measured from: the "full" pool, the "best" member, or a member's name.
        Against a member, the result is the cheapest selection that matches it.
    confidence : float, default=0.95
        Confidence level of the `tolerance` test.
    time_limit : float, default=None
        Seconds after which a search returns its best result so far.
    random_state : int, RandomState or Generator, default=None
        Controls all randomness. Pass an int for reproducible results.
    n_jobs : int, default=None
        Number of threads for growing new trees, with -1 for all cores. The result is the same.

    Attributes
    ----------
    selection_ : Selection or list of Selection
        The kept members, their weights, and the details of how they were chosen. A list if the
        pool is a meta-estimator with several ensembles inside.
    trees_ : TreeEnsemble or list of TreeEnsemble
        The pruned model in a form that is the same for every library. Only for trees.
    estimators_ : list of estimators
        The kept members. Only where the pool has this attribute, or is a list.
    feature_importances_ : ndarray of shape (n_features,)
        Those of the kept members. Only where the pool has this attribute.
    n_features_in_ : int
        Number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Names of those features. Only where `X` had column names.

    See Also
    --------
    prune : Shrinks an ensemble that is already fitted.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from ensprune_core import PrunedRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = PrunedRegressor("random-forest(size=20)", size=3, random_state=0).fit(X, y)
    >>> model.export().n_estimators
    3
    """

    _task = "regression"

    def predict(self, X: Features) -> Array:
        """Predict the target of each sample.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The input samples.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predicted values, in the shape that the pool gives them.
        """
        return self._rows_and_prediction(X)[1]


def as_estimator(
    ensemble: PrunedEnsemble, params: dict[str, Any]
) -> PrunedClassifier | PrunedRegressor:
    """A fitted estimator around a finished ensemble. Its `pool` holds just the kept members."""
    cls = PrunedRegressor if ensemble.pool.task == "regression" else PrunedClassifier
    return cls(ensemble.pool.wrap(ensemble.pool.model), **params)._adopt_fitted(ensemble)


def pruned_on(model: Any) -> tuple[str, ...] | None:
    """The columns of the frame that a model was pruned on, if it was."""
    return None if (ensemble := ensemble_of(model)) is None else ensemble.columns


def ensemble_of(model: object) -> PrunedEnsemble | None:
    """What a fitted, pruned estimator predicts with. None for anything else."""
    return getattr(model, "_ensemble", None) if isinstance(model, PrunedModel) else None
