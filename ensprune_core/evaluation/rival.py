"""The alternative to pruning: a small booster, trained from scratch within the same nodes."""

from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from ..interfaces import Objective
from ..models.pruned import PrunedEnsemble
from ..models.rows import Dataset, SelectionData
from ..models.wrapped import open_pool
from ..registry import resolve
from ..values import EnspruneError, Selection
from ..values.progress import report_progress

_LEAVES = (2, 6, 16, 40)
_MOST_TREES = 1000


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
    if not choices or rows.y is None or rows.y.ndim > 1 or hasattr(rows.X, "tocsr"):
        return None
    report_progress("Training a rival")
    cls = HistGradientBoostingRegressor if classes is None else HistGradientBoostingClassifier
    rows = Dataset(rows.X, rows.y if classes is None else classes[rows.y], rows.weights)

    def fitted(leaves: int, on: Dataset) -> Any:
        model = cls(
            max_iter=rounds[leaves],
            max_leaf_nodes=leaves,
            learning_rate=float(np.clip(8 / rounds[leaves], 0.05, 0.5)),
            min_samples_leaf=int(np.clip(len(on) // 50, 1, 20)),
            l2_regularization=1.0,
            early_stopping=False,
            random_state=seed % 2**32,
            **_like(data.info.loss),
        )
        return model.fit(on.X, on.y, on.weights)

    try:
        training, held = rows.split(0.25, data.pool.task, np.random.default_rng(seed))
    except EnspruneError:  # There are too few rows.
        return None
    best = max(choices, key=lambda n: fitted(n, training).score(held.X, held.y, held.weights))
    pool = open_pool(data.pool.wrap(fitted(best, rows)))
    return PrunedEnsemble(pool, Selection(range(pool.info.size)))


def _like(loss: str | None) -> dict[str, Any]:
    """The settings that train on the pool's own loss, or the nearest that there is."""
    if loss is None:
        return {}
    if quantile := resolve(loss, Objective).get_params().get("quantile"):
        return {"loss": "quantile", "quantile": quantile}
    nearest = {"mae": "absolute_error", "ndcg": "squared_error", "gamma-deviance": "gamma"}
    return {"loss": nearest.get(loss, "poisson")}
