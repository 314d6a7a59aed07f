"""The types of what users pass in, without importing the libraries that define them."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy.typing as npt


class HasShape(Protocol):
    """A data frame or a sparse matrix."""

    @property
    def shape(self) -> tuple[int, ...]: ...


class Predictor(Protocol):
    """An estimator or a booster."""

    def predict(self, *args: Any, **kwargs: Any) -> Any: ...


ArrayLike: TypeAlias = npt.ArrayLike
Features: TypeAlias = ArrayLike | HasShape
Model: TypeAlias = Predictor | Sequence[Predictor | tuple[str, Predictor]]
