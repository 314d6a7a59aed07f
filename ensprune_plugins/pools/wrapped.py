"""Pools that scikit-learn fits."""

import abc
import math
from typing import Any

import attrs
import numpy as np
from attrs.validators import ge, le, optional

from ensprune_core import Array, PoolBuilder, warn

from .learners import fitted, learner_for, seed


def pool_size(default: int = 100) -> Any:
    return attrs.field(default=default, validator=[ge(1), le(20_000)])


def _ensemble(family: str, task: str, **settings: Any) -> Any:
    from sklearn import ensemble

    return getattr(ensemble, family + ("Regressor" if task == "regression" else "Classifier"))(
        **settings
    )


class _Wrapped(PoolBuilder):
    cost = "L fits"

    @abc.abstractmethod
    def template(self, task: str) -> Any: ...

    def sized(self, task: str, n_features: int) -> Any:
        """The template, with whatever depends on the number of features."""
        return self.template(task)

    def fit(
        self, X: Any, y: Array, task: str, row_weights: Array | None, rng: np.random.Generator
    ) -> Any:
        model = self.sized(task, np.shape(X)[1]).set_params(random_state=seed(rng))
        return fitted(model, X, y, row_weights)


@attrs.define(kw_only=True)
class RandomForest(_Wrapped):
    """Bagged trees that split on the best of a few random features."""

    reference = "Breiman 2001"

    size: int = pool_size()
    max_depth: int | None = attrs.field(default=None, validator=optional(ge(1)))

    def template(self, task: str) -> Any:
        return _ensemble(
            "RandomForest",
            task,
            n_estimators=self.size,
            max_depth=self.max_depth,
            max_features="sqrt",
        )


@attrs.define(kw_only=True)
class ExtraTrees(RandomForest):
    """Trees with random thresholds, each on all rows."""

    reference = "Geurts, Ernst and Wehenkel 2006"

    def template(self, task: str) -> Any:
        return _ensemble("ExtraTrees", task, n_estimators=self.size, max_depth=self.max_depth)


@attrs.define(kw_only=True)
class RandomSplit(RandomForest):
    """Trees on all rows, each node taking the best split of a few random features."""

    reference = "Amit and Geman 1997"
    reading = "the whole rule"

    def template(self, task: str) -> Any:
        return super().template(task).set_params(bootstrap=False)

    def sized(self, task: str, n_features: int) -> Any:
        return self.template(task).set_params(max_features=math.ceil(math.sqrt(n_features)))


@attrs.define(kw_only=True)
class Bagging(_Wrapped):
    """Any learner, fitted on rows drawn with replacement."""

    reference = "Breiman 1996"

    size: int = pool_size()
    learner: Any = "tree"

    def template(self, task: str) -> Any:
        return _ensemble(
            "Bagging", task, estimator=learner_for(self.learner, task), n_estimators=self.size
        )


@attrs.define(kw_only=True)
class RandomSubspace(Bagging):
    """Any learner, fitted on all rows and a random half of the features."""

    reference = "Ho 1998"
    reading = "the whole rule"

    def template(self, task: str) -> Any:
        return super().template(task).set_params(bootstrap=False)

    def sized(self, task: str, n_features: int) -> Any:
        return self.template(task).set_params(max_features=math.ceil(n_features / 2))


@attrs.define(kw_only=True)
class Samme(_Wrapped):
    """Multiclass AdaBoost."""

    tasks = ("classification",)
    reference = "Zhu et al. 2009"

    size: int = pool_size()
    learner: Any = "shallow-tree"

    def template(self, task: str) -> Any:
        return _ensemble(
            "AdaBoost", task, estimator=learner_for(self.learner, task), n_estimators=self.size
        )

    def fit(
        self, X: Any, y: Array, task: str, row_weights: Array | None, rng: np.random.Generator
    ) -> Any:
        model = super().fit(X, y, task, row_weights, rng)
        if (count := len(model.estimators_)) < self.size:
            cause = (
                "a member fits the training rows perfectly. Use a weaker learner, such as stump"
                if model.estimator_errors_[count - 1] == 0
                else "a member does no better than chance. Use a stronger learner"
            )
            warn(f"samme stopped before its {self.size} members, since {cause}.")
        return model


@attrs.define(kw_only=True)
class GradientBoosting(_Wrapped):
    """Histogram gradient boosting, with `size` rounds."""

    reference = "Friedman 2001"

    size: int = pool_size()
    learning_rate: float = attrs.field(default=0.1, validator=attrs.validators.gt(0))

    def template(self, task: str) -> Any:
        settings = {
            "max_iter": self.size,
            "learning_rate": self.learning_rate,
            "early_stopping": False,
        }
        return _ensemble("HistGradientBoosting", task, **settings)
