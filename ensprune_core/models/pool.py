"""A fitted model, opened: its preprocessing, its ensemble and the adapter that knows it."""

import copy
import functools
from typing import Any, cast

import attrs
import numpy as np

from ..interfaces import FusionRule, PoolAdapter
from ..registry import components, failures, resolve
from ..registry.catalogue import is_built_in
from ..values import Array, EnspruneError, PoolInfo, PoolOutputs, blocks, require_memory, take_rows
from ..values.arrays import count_rows
from ..values.columns import align
from ..values.encoding import encode
from ..values.errors import as_input_error
from ..values.limits import check_classes, check_members

PROBE_ROWS = 24
_CHUNK_CELLS = 1 << 24
Steps = tuple[tuple[str, Any], ...]


def unwrap(model: Any) -> tuple[Steps, str, Any]:
    """Take off pipelines, searches and freezing: the steps before, the last name, the model."""
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import Pipeline

    steps: list[tuple[str, Any]] = []
    name = "model"
    while True:
        if isinstance(model, FrozenEstimator):
            model = model.estimator
        elif isinstance(model, Pipeline):
            *before, (name, model) = model.steps
            taken = [key for key, _ in steps]
            steps += [
                (f"{key}-{len(taken)}" if key in taken else key, step) for key, step in before
            ]
        elif hasattr(model, "selection_") and hasattr(model, "export"):  # Pruned before.
            model = model.export()
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            return tuple(steps), name + "-last" * (name in dict(steps)), model


def is_fitted(model: Any) -> bool:
    from sklearn.base import BaseEstimator
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    model = unwrap(model)[2]
    if isinstance(model, list | tuple):
        states = {is_fitted(item[1] if isinstance(item, tuple) else item) for item in model}
        if len(states) > 1:
            raise EnspruneError("Some of the models are fitted and some are not. Fit all or none.")
        return states != {False}
    if isinstance(model, BaseEstimator):
        try:
            check_is_fitted(model)
        except NotFittedError:
            return False
    return not hasattr(model, "is_fitted") or bool(model.is_fitted())


def adapter_for(model: Any) -> PoolAdapter:
    # An outside adapter goes first, so that it can take over a subclass of a known model.
    classes: list[Any] = sorted(components("adapter").values(), key=is_built_in)
    if adapter := next((cls() for cls in classes if cls().accepts(model)), None):
        return cast("PoolAdapter", adapter)
    lines = [
        f"Unsupported model type {type(model).__name__}. Supported: scikit-learn's ensembles, "
        "XGBoost, LightGBM, CatBoost and lists of fitted models. For others, save the members' "
        "predictions and use select.",
        *failures(),
    ]
    raise EnspruneError("\n".join(lines))


@attrs.frozen(eq=False, slots=False)
class FittedPool:
    """A fitted ensemble, its adapter, and the named pipeline steps that come before it."""

    model: Any
    adapter: PoolAdapter
    steps: Steps = ()
    name: str = "model"

    @classmethod
    def open(cls, given: Any) -> "FittedPool":
        steps, name, model = unwrap(given)
        if not is_fitted(model):
            raise EnspruneError(
                f"This {type(model).__name__} is not fitted. Fit it first (a search needs "
                "refit=True), or let PrunedClassifier or PrunedRegressor fit it."
            )
        pool = cls(model, adapter_for(model), steps, name)
        check_members(pool.info.size)
        check_classes(0 if pool.info.classes is None else len(pool.info.classes))
        return pool

    @functools.cached_property
    def info(self) -> PoolInfo:
        return self.adapter.describe(self.model)

    @functools.cached_property
    def nodes(self) -> Array | None:
        return self.adapter.nodes(self.model)

    @property
    def fusion(self) -> FusionRule:
        """The rule by which the pool merges its members."""
        return resolve(self.info.fusion, FusionRule)

    @property
    def task(self) -> str:
        return "regression" if self.info.classes is None else "classification"

    @property
    def transformers(self) -> list[Any]:
        # Samplers, such as imbalanced-learn's, act during training only.
        return [step for _, step in self.steps if hasattr(step, "transform")]

    @property
    def features(self) -> tuple[str, ...] | None:
        """The column names that the first step expects."""
        if not self.transformers:
            return self.info.features
        names = getattr(self.transformers[0], "feature_names_in_", None)
        return None if names is None else tuple(names)

    def transform(self, X: Any) -> Any:
        """Rows as the ensemble itself takes them."""
        X = align(X, self.features)
        for step in self.transformers:
            with as_input_error(step):
                X = step.transform(X)
        return X.tocsr() if hasattr(X, "tocsr") else X

    def wrap(self, model: Any) -> Any:
        """`model` behind this pool's preprocessing."""
        from sklearn.pipeline import Pipeline

        return Pipeline([*self.steps, (self.name, model)]) if self.steps else model

    def with_model(self, model: Any) -> "FittedPool":
        """A pool of `model` with its own copy of the preprocessing."""
        return attrs.evolve(self, model=model, steps=copy.deepcopy(self.steps))

    def outputs(self, X: Any, probabilities: bool) -> PoolOutputs:
        """Predict with each member, in chunks of rows. Large outputs become 32-bit floats."""
        info, n_rows = self.info, count_rows(X)
        wide = (probabilities or info.additive) and info.classes is not None
        width = info.size * (len(info.classes) if wide and info.classes is not None else 1)
        require_memory(
            width * n_rows * (4 if wide or info.classes is None else 1),
            f"The outputs of {info.size:,} members on {n_rows:,} rows",
            "Select on fewer rows" + (", or pass fusion='majority'." if probabilities else "."),
        )
        chunks = list(blocks(n_rows, width, _CHUNK_CELLS))
        if len(chunks) < 2:
            return self._checked_outputs(X, probabilities)
        whole: dict[str, Any] = {}
        for rows in chunks:
            part = self._checked_outputs(take_rows(X, rows), probabilities)
            for name in filter(part.has, ("labels", "probabilities", "values", "scores")):
                array = getattr(part, name)
                if name not in whole:
                    dtype = np.float32 if name in ("probabilities", "scores") else array.dtype
                    whole[name] = np.empty((info.size, n_rows, *array.shape[2:]), dtype)
                whole[name][:, rows] = array
        return attrs.evolve(part, **whole)

    def _checked_outputs(self, X: Any, probabilities: bool) -> PoolOutputs:
        with as_input_error(self.model):
            outputs = self.adapter.outputs(self.model, X, probabilities)
        if outputs.shape != (shape := (self.info.size, count_rows(X))):
            raise self.adapter.broke(
                "shape", f"returned outputs of shape {outputs.shape}, expected {shape}"
            )
        return outputs

    def predict(self, X: Any) -> Array:
        """What the model itself predicts, as class probabilities or values."""
        with as_input_error(self.model):
            own, classes = self.adapter.predict(self.model, X), self.info.classes
        if classes is None:
            return own.reshape(-1)
        return (
            own if own.ndim == 2 else np.eye(len(classes))[encode(own, classes, "The prediction")]
        )

    def check_reproduces_model(self, X: Any, outputs: PoolOutputs | None = None) -> None:
        """Refuse a model whose members, all kept, do not reproduce it on the first few rows."""
        info, rule, probe = self.info, self.fusion, take_rows(X, slice(PROBE_ROWS))
        soft = info.probabilities and not info.crisp and rule.averages != "labels"
        if outputs is None or (soft and not outputs.has("probabilities")):
            outputs = self.outputs(probe, soft)
        if self.adapter.refits:
            kept = self.with_model(self.adapter.subset(self.model, outputs.whole))
            rebuilt = kept.predict(probe)
        else:
            rebuilt = rule.checked_fuse(outputs.rows(slice(PROBE_ROWS)))
        if not predictions_match(self.predict(probe), rebuilt, rule.averages == "labels"):
            raise EnspruneError(
                f"The members of this {type(self.model).__name__} do not add up to its own "
                f"predictions, so the adapter '{self.adapter}' cannot prune it safely. It may "
                "override predict or use a setting that the adapter does not know. Pass its "
                "members as a list, or their predictions to select."
            )


def predictions_match(own: Array, rebuilt: Array, only_labels: bool = False) -> bool:
    """Whether two predictions match, up to the rounding of 32-bit floats."""
    if own.shape != rebuilt.shape:
        return False
    if only_labels:
        chosen = rebuilt[np.arange(len(own)), own.argmax(axis=1)]
        return bool((chosen >= rebuilt.max(axis=1) - 1e-6).all())
    return bool(np.allclose(own, rebuilt, rtol=0, atol=1e-4 * np.abs(own).max() + 1e-12))
