"""The preprocessing that turns a table into numbers, and goes into the saved model."""

from typing import Any

import attrs

from ..data.training import Trainer
from .tables import Table

MOST_CATEGORIES = 50


def trainer_for(pool: Any, table: Table, seed: int) -> Trainer:
    """A trainer of the pool behind the table's preprocessing."""
    bare = Trainer(pool, table.task, seed)
    # Trees gain nothing from scaling, and its rounding moves rows across their thresholds in ONNX.
    return attrs.evolve(bare, prepare=_preparation(table.X, scale=not bare.grows_trees))


def _preparation(X: Any, scale: bool) -> Any:
    """An unfitted transformer: numbers are imputed and min-max scaled, text is one-hot encoded."""
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

    numbers = [name for name, dtype in X.dtypes.items() if dtype.kind == "f"]
    text = [name for name in X.columns if name not in numbers]
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    many = any(X[name].nunique() > MOST_CATEGORIES for name in text)
    encoder = OneHotEncoder(
        handle_unknown="ignore",
        max_categories=MOST_CATEGORIES if many else None,
        sparse_output=False,
    )
    parts = [
        ("numbers", make_pipeline(imputer, MinMaxScaler()) if scale else imputer, numbers),
        ("text", encoder, text),
    ]
    return ColumnTransformer([part for part in parts if part[2]])


def text_columns(transformers: list[Any]) -> list[str] | None:
    """The columns that a fitted `_preparation` takes as text, or None for other preprocessing."""
    parts = {
        name: columns
        for name, _, columns in getattr(next(iter(transformers), None), "transformers", [])
    }
    return list(parts.get("text", [])) if parts and parts.keys() <= {"numbers", "text"} else None
