"""Between another library's models and arrays."""

import abc
from typing import Any, ClassVar

import numpy as np

from ..values import (
    Array,
    EnspruneError,
    NoNativeFormError,
    PoolInfo,
    PoolOutputs,
    Selection,
    TreePool,
)
from .component import Component


class PoolAdapter(Component):
    """Opens one family of models. It is the only code that knows their insides.

    One law binds it, and is checked on a few rows at every use: fusing all members by
    `info.fusion` gives the model's own predictions.

    Attributes:
        trusted_types: Full names of the classes that `load` may rebuild for these models.
        refits: The model learns how to merge its members, so `refit` follows `subset`.
    """

    kind = "adapter"
    trusted_types: ClassVar[tuple[str, ...]] = ()
    refits: ClassVar[bool] = False

    @abc.abstractmethod
    def accepts(self, model: Any) -> bool:
        """Whether `model` is of this family. It must not import the family's library."""

    @abc.abstractmethod
    def describe(self, model: Any) -> PoolInfo:
        """The fitted model's traits."""

    @abc.abstractmethod
    def outputs(self, model: Any, X: Any, probabilities: bool) -> PoolOutputs:
        """What each member predicts for `X`, without targets. Probabilities only if asked."""

    @abc.abstractmethod
    def subset(self, model: Any, selection: Selection) -> Any:
        """A new model of this family with copies of the selected members, in order, so weighted.

        Raises `NoNativeFormError` if the family cannot weigh its members so.
        """

    def averaging(self, model: Any, what: str) -> Any:
        """The model switched to averaging `labels` or `soft` outputs, if its family has both."""
        raise NoNativeFormError

    def export(self, model: Any) -> Any:
        """What `subset` returned, as a model that loads without ensprune."""
        return model

    def predict(self, model: Any, X: Any) -> Array:
        """The model's own (N, C) probabilities, else its (N,) labels or values."""
        soft = hasattr(model, "predict_proba")
        return np.asarray(model.predict_proba(X) if soft else model.predict(X))

    def read(self, content: bytes) -> Any:
        """The model in a file of the library's own format, or None if it is another's."""
        return None

    def refit(self, model: Any, X: Any, y: Array, row_weights: Array | None) -> None:
        """With `refits`: teach a result of `subset` to merge its members, in place."""

    def samples(self, model: Any) -> Array:
        """Where `bootstrapped`: (L, training rows), how often each member drew each row."""
        raise NotImplementedError

    def trees(self, model: Any) -> TreePool:
        """Where `info.trees`: the members as trees."""
        raise NotImplementedError

    def nodes(self, model: Any) -> Array | None:
        """Each member's count of tree nodes, or None if they are not trees."""
        return self.trees(model).nodes if self.describe(model).trees else None

    def trained_on(self, model: Any, X: Any, in_order: bool) -> bool | None:
        """Whether `X` is the model's training rows, in any order or in theirs; None if unsure."""
        return None

    def example(self, X: Array, y: Array) -> Any:
        """A small classifier of this family fitted on these rows, for the contract checks."""
        return None

    def to_onnx(self, model: Any, X: Any) -> Any:
        """The model, or a pipeline that ends in it, as an ONNX graph for rows like `X`."""
        raise EnspruneError(f"The adapter '{self}' has no ONNX form. Use export() or save().")
