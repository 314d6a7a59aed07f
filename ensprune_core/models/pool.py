"""A fitted model, opened: its preprocessing, its ensemble and the adapter that knows it."""

import copy
import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import attrs
import numpy as np

from ..interfaces import FusionRule, PoolAdapter
from ..migrations.models import upgraded_pool
from ..registry import resolve
from ..registry.matching import wrapper_for
from ..values import (
    Array,
    EnspruneError,
    PoolInfo,
    PoolOutputs,
    Selection,
    TreeEnsemble,
    TreePool,
    blocks,
    require_memory,
    take_rows,
)
from ..values.arrays import count_rows
from ..values.columns import align, transformed
from ..values.encoding import encode
from ..values.errors import as_input_error
from ..values.stored import Stored

PROBE_ROWS = 24
_PROBE_TREES = 3
_CHUNK_CELLS = 1 << 24
#: What a prediction was added up from, where that is known.
Terms = PoolOutputs | TreeEnsemble | None


@attrs.frozen(eq=False, slots=False)
class FittedPool(Stored):
    """A fitted ensemble and its adapter.

    `shells` are the transparent wrappers around it, such as a pipeline, outermost first and each
    with its inner model taken out.
    """

    model: Any
    adapter: PoolAdapter
    shells: tuple[Any, ...] = ()

    #: Whether its members have outputs of their own.
    has_outputs: ClassVar[bool] = True
    _upgraded = staticmethod(upgraded_pool)

    @functools.cached_property
    def given(self) -> Any:
        """The model as the user passed it. `open_pool` sets it, and no copy or pickle keeps it."""
        return None

    @property
    def ensembles(self) -> list["FittedPool"]:
        """Those that are pruned: itself, or each one inside a meta-estimator."""
        return [self]

    @property
    def member_models(self) -> list[Any]:
        """The members, where they take the model's own rows, as in a list, a vote or a stack."""
        members = getattr(self.model, "estimators_", getattr(self.model, "members", self.model))
        has_template = hasattr(self.model, "estimator_")  # As bagging and AdaBoost have.
        if self.info.trees or has_template or not isinstance(members, list | tuple):
            return []
        return [member[-1] if type(member) is tuple else member for member in members]

    def spread(self, selection: Selection) -> Sequence[Selection]:
        """A selection for each of `ensembles`."""
        return [selection]

    def joined(self, selections: Sequence[Selection]) -> Selection:
        """The inverse of `spread`."""
        return selections[0]

    def shared(self, each: Array, limit: float, is_own: bool) -> list[tuple[Array, float]]:
        """For each of `ensembles`, what its members cost and its part of a limit on their sum.

        With `is_own`, `each` is what a member costs in any one ensemble, and else in all together.
        """
        return [(each, limit)]

    def nodes_of(self, selection: Selection) -> int:
        total = 0
        for pool, own in zip(self.ensembles, self.spread(selection), strict=True):
            assert pool.nodes is not None
            new = [sum(tree.nodes for tree in member) for member in own.trees or ()]
            total += sum(new or pool.nodes[own.indices].tolist())
        return total

    @property
    def n_members(self) -> int:
        """Those of the user's model."""
        return self.info.size

    @property
    def teacher(self) -> Callable[[Any], Array] | None:
        """For a stand-in: from rows of numbers to the scores of the model that it stands for."""
        return None

    @property
    def max_rows(self) -> int:
        """How many synthetic rows there is time to predict."""
        return sys.maxsize

    @property
    def is_saved(self) -> bool:
        """Whether there are only the members' predictions, and no model."""
        return isinstance(self.model, PoolOutputs)

    @property
    def is_stock_forest(self) -> bool:
        """Whether it is scikit-learn's own, which treats all trees alike, and not a subclass."""
        return type(self.model).__module__ == "sklearn.ensemble._forest"

    @property
    def adapter_name(self) -> str | None:
        return str(self.adapter)

    @property
    def around(self) -> list[Any]:
        """The steps that stand between the user's rows and the members."""
        return self.transformers

    @property
    def decides_otherwise(self) -> bool:
        """Whether its label need not be its most probable class."""
        return self.info.threshold is not None

    @property
    def writable_trees(self) -> TreeEnsemble | None:
        """Its trees, if their splits can be read and others written back."""
        return None if type(self.adapter).from_trees is PoolAdapter.from_trees else self.trees

    def check_takes(self, fusion: FusionRule | None) -> None:
        """Refuse a fusion rule, where the way of merging the members cannot change."""

    @functools.cached_property
    def trees(self) -> TreeEnsemble | None:
        return self.adapter.to_trees(self.model)

    @functools.cached_property
    def tree_pool(self) -> TreePool:
        trees, model = self.adapter.trees(self.model), self.model

        def apply(X: Any) -> Any:
            with as_input_error(model):
                return trees.apply(X)

        return attrs.evolve(trees, apply=apply)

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
        classifies = self.info.classes is not None or self.info.multi_label
        return "classification" if classifies else "regression"

    @functools.cached_property
    def transformers(self) -> list[Any]:
        wrappers = ((wrapper_for(shell), shell) for shell in self.shells)
        return [
            step for wrapper, shell in wrappers if wrapper for step in wrapper.preprocessing(shell)
        ]

    @property
    def features(self) -> tuple[str, ...] | None:
        """The column names that the first step expects."""
        if not self.transformers:
            return self.info.features
        names = getattr(self.transformers[0], "feature_names_in_", None)
        return None if names is None else tuple(names)

    def transform(self, X: Any) -> Any:
        """Rows as the ensemble itself takes them."""
        X = transformed(self.transformers, align(X, self.features))
        return X.tocsr() if hasattr(X, "tocsr") else X

    def wrap(self, model: Any) -> Any:
        """`model` behind this pool's preprocessing."""
        for shell in reversed(self.shells):
            wrapper = wrapper_for(shell)
            assert wrapper is not None
            model = wrapper.rewrap(shell, [model])
        return model

    def export(self) -> Any:
        """A copy of the model in its library's own classes, with its preprocessing."""
        return copy.deepcopy(self.wrap(self.adapter.export(self.model)))

    def with_model(self, model: Any) -> Self:
        """A pool of `model` with its own copy of the preprocessing."""
        if "imblearn" in sys.modules:  # Else no member can hold a sampler.
            model = without_resampled_rows(model)
        return attrs.evolve(self, model=model, shells=without_resampled_rows(self.shells))

    def subset(self, selection: Selection) -> "FittedPool":
        return self.with_model(self.adapter.subset(self.model, selection))

    def outputs(self, X: Any, probabilities: bool) -> PoolOutputs:
        """Predict with each member, in chunks of rows. Large outputs become 32-bit floats."""
        info, n_rows = self.info, count_rows(X)
        wide = (probabilities or info.additive) and info.classes is not None
        width = info.size * (
            len(info.classes) if wide and info.classes is not None else info.n_targets
        )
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

    def predict(self, X: Any, keeps_shape: bool = False) -> Array:
        """What the model itself predicts, as class probabilities or values.

        One value for each row is flat. With `keeps_shape`, it is a column if the model makes it so.
        """
        with as_input_error(self.model):
            own, classes = self.adapter.predict(self.model, X), self.info.classes
        if classes is None:
            return own.reshape(-1) if self.info.n_targets == 1 and not keeps_shape else own
        return (
            own if own.ndim == 2 else np.eye(len(classes))[encode(own, classes, "The prediction")]
        )

    def predict_given(self, X: Any) -> Array:
        """The same for rows as the user gives them, before the preprocessing."""
        return self.predict(self.transform(X))

    def labels(self, X: Any, prediction: Array) -> Array:
        """The labels that go with the probabilities `prediction` of the rows `X`."""
        classes, threshold = self.info.classes, self.info.threshold
        if classes is None:
            return np.asarray(prediction > threshold, dtype=int)
        if threshold is None:
            return np.asarray(classes[prediction.argmax(axis=1)])
        return np.asarray(classes[(prediction[:, 1] > threshold).astype(int)])

    def check_reproduces_model(self, X: Any, outputs: PoolOutputs | None = None) -> None:
        """Refuse a model whose members, all kept, do not reproduce it on the first few rows."""
        if self.is_stock_forest and self.info.size > _PROBE_TREES:
            # It takes a fixed time for each tree, however few the rows.
            some = np.linspace(0, self.info.size - 1, _PROBE_TREES).astype(int)
            self.subset(Selection(some)).check_reproduces_model(X)
            return
        info, rule, probe = self.info, self.fusion, take_rows(X, slice(PROBE_ROWS))
        soft = info.probabilities and not info.crisp and rule.averages != "labels"

        def adds_up(own: PoolOutputs) -> bool:
            if self.adapter.refits:
                rebuilt = self.subset(own.whole).predict(probe)
            else:
                rebuilt = rule.checked_fuse(own.rows(slice(PROBE_ROWS)))
            return predictions_match(self.predict(probe), rebuilt, own, rule.averages == "labels")

        # Those for all rows save time, but differ where a member fills gaps with the rows' median.
        if outputs is not None and (outputs.has("probabilities") or not soft) and adds_up(outputs):
            return
        if not adds_up(self.outputs(probe, soft)):
            raise EnspruneError(
                f"The members of this {type(self.model).__name__} do not add up to its own "
                f"predictions, so the adapter '{self.adapter}' cannot prune it safely. It may "
                "override predict or use a setting that the adapter does not know. Pass its "
                "members as a list, or their predictions to select."
            )


def without_resampled_rows(model: Any) -> Any:
    """A deep copy whose samplers are unfitted. They never predict, and SMOTE keeps real rows."""
    copies: dict[int, Any] = {}
    twin = copy.deepcopy(model, copies)
    for part in copies.values():
        if hasattr(type(part), "fit_resample") and not hasattr(part, "steps"):
            for name in [name for name in vars(part) if name.endswith("_")]:
                delattr(part, name)
    return twin


def predictions_match(
    own: Array, rebuilt: Array, terms: Terms = None, only_labels: bool = False
) -> bool:
    """Whether two predictions match, up to the rounding of 32-bit floats."""
    if own.shape != rebuilt.shape:
        return False
    if only_labels:
        chosen = rebuilt[np.arange(len(own)), own.argmax(axis=1)]
        return bool((chosen >= rebuilt.max(axis=1) - 1e-6).all())
    return bool(np.allclose(own, rebuilt, rtol=0, atol=rounding_of(own, terms)))


def rounding_of(prediction: Array, terms: Terms) -> float:
    """How far a sum of many 32-bit floats may stray from it.

    A value that ends near 0 has still been rounded at the size of the intercept that it started at.
    """
    largest = np.abs(prediction).max()
    if terms is not None and terms.intercept is not None and terms.link == "identity":
        largest = max(largest, np.abs(terms.intercept).max())
    return float(1e-4 * np.ptp(prediction) + 3e-5 * largest + 1e-12)
