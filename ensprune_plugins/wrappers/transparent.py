"""Wrappers that predict just what the model inside them does."""

from typing import Any

import attrs

from ensprune_core import Array, NoNativeFormError, Wrapper

from ..adapters.common import is_a
from .common import with_attributes


@attrs.define(kw_only=True)
class PipelineWrapper(Wrapper):
    """scikit-learn's and imbalanced-learn's pipelines. Nested ones are exported as one."""

    transparent = True
    trusted_types = tuple(
        f"imblearn.{modules}.*"
        for modules in ("base", "combine", "over_sampling", "pipeline", "under_sampling")
    )

    def accepts(self, model: Any) -> bool:
        return is_a(model, "sklearn", "Pipeline")

    def unwrap(self, model: Any) -> list[Any]:
        return [model.steps[-1][1]]

    def rewrap(self, model: Any, inner: list[Any]) -> Any:
        *steps, (name, _) = model.steps
        last = [(name, inner[0])]
        if self.accepts(inner[0]):  # Of the two classes, the subclass can hold the steps of both.
            model, last = inner[0] if isinstance(inner[0], type(model)) else model, inner[0].steps
        for name, step in last:
            steps.append((f"{name}-{len(steps)}" if name in dict(steps) else name, step))
        return with_attributes(model, steps=steps)

    def preprocessing(self, model: Any) -> list[Any]:
        return [own for _, step in model.steps[:-1] for own in self._transformers(step)]

    def _transformers(self, step: Any) -> list[Any]:
        if self.accepts(step):
            return [own for _, inner in step.steps for own in self._transformers(inner)]
        # Samplers, such as imbalanced-learn's, act only during training.
        return [step] if hasattr(step, "transform") and not hasattr(step, "fit_resample") else []

    def example(self, inner: Any, X: Array, y: Array) -> Any:
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        return make_pipeline(StandardScaler(), inner).fit(X, y)


class _Dropped(Wrapper):
    """A wrapper that would say something untrue of the smaller model, and so is not put back."""

    transparent = True

    def rewrap(self, model: Any, inner: list[Any]) -> Any:
        return inner[0]


@attrs.define(kw_only=True)
class SearchWrapper(_Dropped):
    """A fitted search, such as GridSearchCV. Its best estimator is exported without it."""

    def accepts(self, model: Any) -> bool:
        return hasattr(getattr(model, "best_estimator_", None), "fit")

    def unwrap(self, model: Any) -> list[Any]:
        return [model.best_estimator_]


@attrs.define(kw_only=True)
class FrozenWrapper(_Dropped):
    """A FrozenEstimator. Its estimator is exported without it, except inside a meta-estimator."""

    def accepts(self, model: Any) -> bool:
        return is_a(model, "sklearn", "FrozenEstimator")

    def unwrap(self, model: Any) -> list[Any]:
        return [model.estimator]


@attrs.define(kw_only=True)
class CVBoosterWrapper(_Dropped):
    """LightGBM's `CVBooster`. Its fold models are pruned as a list."""

    def accepts(self, model: Any) -> bool:
        return is_a(model, "lightgbm", "CVBooster")

    def unwrap(self, model: Any) -> list[Any]:
        return [model.boosters]


@attrs.define(kw_only=True)
class PrunedWrapper(_Dropped):
    """A model that was pruned before. What it exports is pruned further."""

    def accepts(self, model: Any) -> bool:
        return is_a(model, "ensprune_core", "PrunedModel") and hasattr(model, "selection_")

    def unwrap(self, model: Any) -> list[Any]:
        try:
            return [model.export()]
        except NoNativeFormError:  # A sum of trees with categories has an adapter all the same.
            if (kept := model._ensemble).no_native_form or kept.policy:
                raise
            return [kept.pool.wrap(kept.pool.model)]
