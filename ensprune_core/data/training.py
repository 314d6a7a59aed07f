"""Fitting whatever the user gave as an unfitted pool."""

from typing import Any

import attrs
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from ..interfaces import PoolBuilder
from ..models.pool import FittedPool
from ..models.rows import Dataset
from ..models.wrapped import open_pool
from ..registry import resolve
from ..registry.matching import unwrap
from ..values import Array, EnspruneError, copy_rows
from ..values.errors import as_input_error
from ..values.progress import report_progress
from ..values.randomness import stream

DEFAULT_POOL = "random-forest"


def as_recipe(pool: Any) -> Any:
    """A pool builder for a name or None; an estimator or a list of them as it is."""
    if pool is None or isinstance(pool, str | PoolBuilder):
        return resolve(DEFAULT_POOL if pool is None else pool, PoolBuilder)
    return pool


@attrs.frozen(eq=False)
class Trainer:
    """A pool builder, an estimator or a list of estimators, with preprocessing to fit before it."""

    recipe: Any = attrs.field(converter=as_recipe)
    task: str
    seed: int
    prepare: Any = None
    fit_params: dict[str, Any] = attrs.Factory(dict)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.recipe, PoolBuilder):
            return
        if self.task not in self.recipe.tasks:
            raise EnspruneError(f"The pool '{self.recipe}' is not for {self.task}. Choose another.")
        if self.fit_params:
            raise EnspruneError(
                f"The pool '{self.recipe}' takes no fit parameters, but got "
                f"{list(self.fit_params)}."
            )

    @property
    def is_list(self) -> bool:
        """Whether the members are the same models, whichever rows they are fitted on."""
        last = unwrap(self.recipe)[1]
        voting = hasattr(last, "estimators") and not hasattr(last, "final_estimator")
        return isinstance(last, list | tuple) or voting

    @property
    def template(self) -> Any:
        """The unfitted ensemble, where that is known before training."""
        recipe = self.recipe
        return recipe.template(self.task) if isinstance(recipe, PoolBuilder) else unwrap(recipe)[1]

    @property
    def may_bootstrap(self) -> bool:
        last = self.template
        return last is None or bool(getattr(last, "bootstrap", hasattr(last, "refit")))

    @property
    def grows_trees(self) -> bool:
        learner = getattr(last := self.template, "estimator", None)
        return hasattr(last if learner is None else learner, "max_depth")

    def fit(self, dataset: Dataset) -> FittedPool:
        return open_pool(self.fit_model(dataset))

    def fit_model(self, dataset: Dataset) -> Any:
        assert dataset.y is not None
        report_progress("Training the pool")
        X, prepare = dataset.X, self.prepare and clone(self.prepare)
        with as_input_error(self.template):
            X = prepare.fit_transform(X) if prepare else X
            model = self._fit(self.recipe, X, dataset.y, dataset.weights)
        return Pipeline([("prepare", prepare), ("model", model)]) if prepare else model

    def _fit(self, recipe: Any, X: Any, y: Array, weights: Array | None, position: int = 0) -> Any:
        rng = stream(self.seed, "pool", position)
        if isinstance(recipe, PoolBuilder):
            with config_context(enable_metadata_routing=False):
                return recipe.fit(X, y, self.task, weights, rng)
        if isinstance(recipe, list | tuple):
            return [
                (item[0], self._fit(item[1], X, y, weights, i))
                if isinstance(item, tuple)
                else self._fit(item, X, y, weights, i)
                for i, item in enumerate(recipe)
            ]
        if not hasattr(recipe, "fit"):
            raise EnspruneError(f"The pool must be a name, an ensemble or a list, got {recipe!r}.")
        model = clone(recipe)
        unseeded = [
            k for k, v in model.get_params().items() if k.endswith("random_state") and v is None
        ]
        model.set_params(**{key: int(rng.integers(2**31)) for key in sorted(unseeded)})
        params, routed = dict(self.fit_params), get_config()["enable_metadata_routing"]
        if weights is not None:
            # Under metadata routing, the weights go where the user requested them, if anywhere.
            routed = routed and bool(
                get_routing_for_object(model).consumes("fit", ["sample_weight"])
            )
            params["sample_weight" if routed else _weight_key(model)] = weights
        with config_context(enable_metadata_routing=routed):
            model.fit(copy_rows(X), y, **params)
        return model


def _weight_key(model: Any) -> str:
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return f"{name}__{_weight_key(last)}"
    if not any(has_fit_parameter(model, key) for key in ("sample_weight", "fit_params", "params")):
        raise EnspruneError(
            f"{type(model).__name__} takes no sample weights. Leave them out, or fit the pool "
            "yourself and pass them to prune."
        )
    return "sample_weight"
