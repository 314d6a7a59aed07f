"""The preprocessing that turns a table into numbers, and goes into the saved model."""

from typing import Any

import attrs
import numpy as np

from ..registry.matching import estimators_in
from .training import Trainer

MOST_CATEGORIES = 50
#: What a missing time becomes as a float.
_NO_TIME = float(np.iinfo(np.int64).min)


def trainer_for(pool: Any, X: Any, task: str, seed: int) -> Trainer:
    """A trainer of the pool behind the preprocessing that a frame like `X` needs."""
    bare = Trainer(pool, task, seed)
    if any(map(_selects_by_name, estimators_in(bare.recipe))):  # It prepares the frame itself.
        return bare
    # Trees gain nothing from scaling, and its rounding moves rows across their thresholds in ONNX.
    return attrs.evolve(bare, prepare=_preparation(X, scale=not bare.grows_trees))


def _selects_by_name(part: Any) -> bool:
    """Whether it is a `ColumnTransformer` that needs a data frame."""
    from sklearn.compose import ColumnTransformer

    steps = part.transformers if isinstance(part, ColumnTransformer) else ()
    columns = (column for *_, own in steps for column in np.ravel(own))
    return any(isinstance(column, str) or callable(column) for column in columns)


def _preparation(X: Any, scale: bool) -> Any:
    """An unfitted transformer that imputes and scales numbers and times, and encodes text."""
    from sklearn.base import clone
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder

    numbers = [name for name, dtype in X.dtypes.items() if dtype.kind in "fb"]
    times = [name for name, dtype in X.dtypes.items() if dtype.kind == "M"]
    text = [name for name in X.columns if name not in numbers + times]
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    many = any(X[name].nunique() > MOST_CATEGORIES for name in text)
    encoder = OneHotEncoder(
        handle_unknown="ignore",
        max_categories=MOST_CATEGORIES if many else None,
        sparse_output=False,
    )
    # Plain numpy turns times into seconds, so that an exported model loads without ensprune.
    seconds = [
        FunctionTransformer(np.asarray, kw_args={"dtype": d}) for d in ("datetime64[s]", "f8")
    ]
    seconds += [clone(imputer).set_params(missing_values=_NO_TIME), *[MinMaxScaler()] * scale]
    parts = [
        ("numbers", make_pipeline(imputer, MinMaxScaler()) if scale else imputer, numbers),
        ("times", make_pipeline(*seconds), times),
        ("text", encoder, text),
    ]
    return ColumnTransformer([part for part in parts if part[2]]).set_output(transform="default")
