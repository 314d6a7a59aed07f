"""Opening a model. It may be a meta-estimator with ensembles inside, as a calibrated one is."""

import copy
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from ..interfaces import FusionRule, PoolAdapter, Wrapper
from ..registry.matching import adapter_for, is_fitted, unwrap, wrapper_for
from ..values import Array, EnspruneError, PoolInfo, PoolOutputs, Selection, copy_rows, take_rows
from ..values.arrays import as_dense
from ..values.columns import transformed
from ..values.errors import as_input_error
from ..values.limits import check_classes, check_members
from .pool import PROBE_ROWS, FittedPool, predictions_match


def open_pool(given: Any) -> FittedPool:
    shells, model = unwrap(given)
    if not is_fitted(model):
        raise EnspruneError(
            f"This {type(model).__name__} is not fitted. Fit it first (a search needs "
            "refit=True), or let PrunedClassifier or PrunedRegressor fit it."
        )
    if wrapper_for(model) is None:
        pool = FittedPool(model, adapter_for(model), shells)
    else:
        pool = WrappedPool(model, MetaEstimatorAdapter(), shells)
    vars(pool)["given"] = given
    check_members(pool.info.size)
    check_classes(0 if pool.info.classes is None else len(pool.info.classes))
    return pool


def without_threshold(pool: FittedPool) -> tuple[FittedPool, float | None]:
    """The pool inside any wrapper that only moves the decision, and where that decision lies."""
    if not isinstance(pool, WrappedPool) or (cut := pool.wrapper.threshold(pool.model)) is None:
        return pool, pool.info.threshold
    inner = without_threshold(pool.inner[0])[0]
    return attrs.evolve(inner, shells=(*pool.shells, *inner.shells)), cut


@attrs.frozen(eq=False, slots=False)
class WrappedPool(FittedPool):
    """It predicts as the meta-estimator does. Its member i is member i of every ensemble in it."""

    has_outputs = False
    decides_otherwise = True
    adapter_name = None

    @functools.cached_property
    def wrapper(self) -> Wrapper:
        wrapper = wrapper_for(self.model)
        assert wrapper is not None
        return wrapper

    @functools.cached_property
    def inner(self) -> list[FittedPool]:
        """The models directly inside, which may be wrapped in turn."""
        return [open_pool(model) for model in self.wrapper.unwrap(self.model)]

    @property
    def ensembles(self) -> list[FittedPool]:
        return [ensemble for pool in self.inner for ensemble in pool.ensembles]

    @property
    def around(self) -> list[Any]:
        return [*self.transformers, self.model]

    def check_takes(self, fusion: FusionRule | None) -> None:
        if fusion is not None:
            raise EnspruneError(
                f"This {type(self.model).__name__} was fitted on its ensemble's own way of "
                "merging members, so that cannot change. Leave out fusion."
            )

    @functools.cached_property
    def info(self) -> PoolInfo:
        first, model = self.inner[0].info, self.model
        multi_label = getattr(model, "multilabel_", isinstance(getattr(model, "classes_", 0), list))
        classes = None if multi_label else getattr(model, "classes_", None)
        names = getattr(model, "feature_names_in_", self.inner[0].features)
        n_targets = sum(pool.info.n_targets for pool in self.inner) if classes is None else 1
        return attrs.evolve(
            first,
            size=max(part.info.size for part in self.ensembles),
            classes=classes,
            features=None if names is None else tuple(names),
            bootstrapped=False,
            n_targets=len(model.classes_) if multi_label else n_targets,
            threshold=0.5 if multi_label else None,
        )

    @functools.cached_property
    def nodes(self) -> Array | None:
        each = [part.nodes for part in self.ensembles if part.nodes is not None]
        padded = [np.pad(nodes, (0, self.info.size - len(nodes))) for nodes in each]
        return np.sum(padded, axis=0) if len(each) == len(self.ensembles) else None

    def inner_rows(self, X: Any) -> Any:
        return transformed(self.wrapper.preprocessing(self.model), X)

    def part_rows(self, X: Any, y: Array | None) -> Iterator[tuple[Any, Array | None]]:
        """For each of `ensembles`, the rows before its own preprocessing, and its targets."""
        X = self.inner_rows(X)
        with as_input_error(self.model):
            targets = [None] * len(self.inner) if y is None else self.wrapper.targets(self.model, y)
        for pool, own in zip(self.inner, targets, strict=True):
            if isinstance(pool, WrappedPool):
                yield from pool.part_rows(pool.transform(X), own)
            else:
                yield X, own

    def with_parts(
        self, models: Iterator[Any], X: Any = None, row_weights: Array | None = None
    ) -> "WrappedPool":
        """A copy around other native models: one for each of `ensembles`, with its preprocessing.

        With rows, each meta-estimator renews what it learned from the old ones, innermost first.
        """
        inner = []
        for pool in self.inner:
            if isinstance(pool, WrappedPool):
                rows = None if X is None else pool.transform(self.inner_rows(X))
                inner.append(pool.with_parts(models, rows, row_weights).export())
            else:
                inner.append(next(models))
        model = copy.deepcopy(self.wrapper.rewrap(self.model, inner))
        if X is not None:
            self.wrapper.refit(model, self.model, X, row_weights)
        return self.with_model(model)

    def subset(self, selection: Selection) -> "WrappedPool":
        each = zip(self.ensembles, self.spread(selection), strict=True)
        return self.with_parts(part.subset(own).export() for part, own in each)

    def spread(self, selection: Selection) -> Sequence[Selection]:
        """Plain positions count in each ensemble that has them."""
        if isinstance(selection, JointSelection):
            return selection.parts
        kept = (selection.indices[selection.indices < part.info.size] for part in self.ensembles)
        return [Selection(own if len(own) else [0], details=selection.details) for own in kept]

    def joined(self, selections: Sequence[Selection]) -> Selection:
        longest = max(selections, key=len)
        shared = {name: getattr(longest, name) for name in ("details", "refit", "pool_size")}
        return JointSelection(longest.indices, longest.weights, parts=selections, **shared)

    def shared(self, each: Array, limit: float, is_own: bool) -> list[tuple[Array, float]]:
        """Nodes and bytes are split by the ensembles' sizes, and the user's costs equally."""
        parts, count = self.ensembles, len(self.ensembles)
        if is_own or self.nodes is None:
            each = each if is_own else each / count
            return [(each[: part.info.size], limit / count) for part in parts]
        nodes, total = [np.asarray(part.nodes) for part in parts], self.nodes.sum()
        return [(own * (each.sum() / total), limit * (own.sum() / total)) for own in nodes]

    def outputs(self, X: Any, probabilities: bool) -> PoolOutputs:
        raise EnspruneError(
            f"A {type(self.model).__name__} has no members of its own to compare. Pass the "
            "ensemble inside it."
        )

    def labels(self, X: Any, prediction: Array) -> Array:
        return as_dense(self.model.predict(copy_rows(X)))

    def check_reproduces_model(self, X: Any, outputs: PoolOutputs | None = None) -> None:
        probe = take_rows(X, slice(PROBE_ROWS))
        rewrapped = self.with_parts(part.wrap(part.model) for part in self.ensembles)
        if not predictions_match(self.predict(probe), rewrapped.predict(probe)):
            raise self.wrapper.broke("rewrap", "changed the predictions of a model that it rebuilt")

    def check_holds(self, parts: Sequence[FittedPool], X: Any) -> None:
        """Refuse a rebuilt meta-estimator that does not hold these smaller ensembles."""
        rows = self.part_rows(take_rows(X, slice(PROBE_ROWS)), None)
        for held, given, (own, _) in zip(self.ensembles, parts, rows, strict=True):
            found, expected = (pool.predict_given(own) for pool in (held, given))
            if not predictions_match(found, expected):
                raise self.wrapper.broke("rewrap", "did not put back the models that it was given")


class MetaEstimatorAdapter(PoolAdapter):
    """Predicts with a meta-estimator. `WrappedPool` does all that needs its members."""

    def accepts(self, model: Any) -> bool:
        return wrapper_for(model) is not None

    def describe(self, model: Any) -> PoolInfo:
        return WrappedPool(model, self).info

    def outputs(self, model: Any, X: Any, probabilities: bool) -> PoolOutputs:
        return WrappedPool(model, self).outputs(X, probabilities)

    def subset(self, model: Any, selection: Selection) -> Any:
        return WrappedPool(model, self).subset(selection).model

    def to_onnx(self, model: Any, X: Any) -> Any:
        raise EnspruneError("A model inside a meta-estimator has no ONNX form. Use export().")


@attrs.frozen(eq=False, repr=False, getstate_setstate=False)
class JointSelection(Selection):
    """A selection for each ensemble of a `WrappedPool`. Its own indices are the longest one's."""

    parts: Sequence[Selection] = attrs.field(kw_only=True)

    def noting(self, **details: Any) -> "JointSelection":
        """The parts keep what they already say of themselves, such as their own pool's size."""
        parts = [part.noting(**details | part.details) for part in self.parts]
        return attrs.evolve(self, details=self.details | details, parts=parts)
