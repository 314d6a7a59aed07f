"""The alternative to pruning: a small booster, trained from scratch within the same nodes."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder

from ..interfaces import Objective
from ..models.pruned import PrunedEnsemble
from ..models.rows import Dataset, SelectionData
from ..models.wrapped import open_pool
from ..registry import resolve
from ..values import EnspruneError, Selection
from ..values.columns import as_table
from ..values.progress import report_progress

_LEAVES = (2, 6, 16, 40)
_MOST_TREES = 1000
#: Histogram boosting takes no more in one column.
_MOST_CATEGORIES = 255
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


def trained_rival(data: SelectionData, max_nodes: int, seed: int) -> PrunedEnsemble | None:
    """Histogram boosting on the pool's training rows, with its leaves chosen on a quarter of them.

    None if not even one round fits in the nodes, or the rows do not suit it.
    """
    rows, classes = data.dataset, data.info.classes
    per_round = 1 if classes is None or len(classes) == 2 else len(classes)
    rounds = {
        leaves: min(max_nodes // (2 * leaves - 1), _MOST_TREES) // per_round for leaves in _LEAVES
    }
    # Stumps are only tried where nothing else fits.
    choices = [leaves for leaves in _LEAVES[1:] if rounds[leaves]] or [2] * bool(rounds[2])
    is_sparse = hasattr(rows.X, "tocsr") or hasattr(getattr(rows.X, "sparse", None), "to_coo")
    is_dense_table = not is_sparse and as_table(rows.X).ndim == 2
    if not choices or rows.y is None or rows.y.ndim > 1 or not is_dense_table:
        return None
    report_progress("Training a rival")
    cls = HistGradientBoostingRegressor if classes is None else HistGradientBoostingClassifier
    text, encoder = _text_and_encoder(rows.X)
    X = encoder.fit_transform(rows.X) if text else rows.X
    rows = Dataset(X, rows.y if classes is None else classes[rows.y], rows.weights)

    def fitted(leaves: int, on: Dataset) -> Any:
        model = cls(
            max_iter=rounds[leaves],
            max_leaf_nodes=leaves,
            learning_rate=float(np.clip(8 / rounds[leaves], 0.05, 0.5)),
            min_samples_leaf=int(np.clip(len(on) // 50, 1, 20)),
            l2_regularization=1.0,
            categorical_features=list(range(len(text))) or None,
            early_stopping=False,
            random_state=seed % 2**32,
            **_like(data.info.loss),
        )
        return model.fit(_without_empty_columns(on.X), on.y, on.relative_weights)

    try:
        training, held = rows.split(0.25, data.pool.task, np.random.default_rng(seed))
    except EnspruneError:  # There are too few rows.
        return None
    best = max(choices, key=lambda n: fitted(n, training).score(held.X, held.y, held.weights))
    model = fitted(best, rows)
    pool = open_pool(data.pool.wrap(make_pipeline(encoder, model) if text else model))
    return PrunedEnsemble(pool, Selection(range(pool.info.size)))


def _text_and_encoder(X: Any) -> tuple[list[int], Any]:
    """The columns that hold no numbers, and a transformer that puts their codes first."""
    types = (pd.api.types.infer_dtype(own) for _, own in pd.DataFrame(as_table(X)).items())
    text = [place for place, own in enumerate(types) if own not in _NUMBERS]
    codes = OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=_MOST_CATEGORIES
    )
    parts = (make_pipeline(FunctionTransformer(_as_strings), codes), text)
    return text, make_column_transformer(parts, remainder=FunctionTransformer(_as_floats))


def _without_empty_columns(X: Any) -> Any:
    """With zeros in those, as histogram boosting cannot bin a column that has no value."""
    if not (is_empty := np.asarray(pd.isna(X)).all(axis=0)).any():
        return X
    filled = np.where(is_empty, 0, _as_floats(X))
    return pd.DataFrame(filled, columns=X.columns) if hasattr(X, "columns") else filled


def _as_floats(X: Any) -> Any:
    """With NaN for the gaps of pandas' nullable types."""
    return pd.DataFrame(as_table(X)).to_numpy(float, na_value=np.nan)


def _as_strings(X: Any) -> Any:
    """Cell by cell, or a missing one would turn the category 1 into "1.0"."""
    return pd.DataFrame(as_table(X)).astype(object).map(str)


def _like(loss: str | None) -> dict[str, Any]:
    """The settings that train on the pool's own loss, or the nearest that there is."""
    if loss is None:
        return {}
    if quantile := resolve(loss, Objective).get_params().get("quantile"):
        return {"loss": "quantile", "quantile": quantile}
    nearest = {"mae": "absolute_error", "ndcg": "squared_error", "gamma-deviance": "gamma"}
    return {"loss": nearest.get(loss, "poisson")}
