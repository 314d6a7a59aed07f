"""Noticing training rows that were passed as unseen."""

import numpy as np

from ..interfaces import FusionRule
from ..values import PoolOutputs, warn
from .rows import SelectionData


def warn_if_training_rows(data: SelectionData, outputs: PoolOutputs, fusion: FusionRule) -> None:
    pool = data.pool
    if _too_good(outputs, fusion) or pool.adapter.trained_on(pool.model, data.dataset.X, False):
        fix = "pass validation='oob'" if pool.info.bootstrapped else "hold rows out before training"
        warn(
            "These rows look like the pool's training rows, on which members seem better than "
            f"they are. Select on unseen rows, or {fix}."
        )


def _too_good(outputs: PoolOutputs, fusion: FusionRule) -> bool:
    if outputs.has("values"):
        exact = np.mean(outputs.values[:8] == outputs.y)
        return bool(exact > 0.3 and len(np.unique(outputs.y)) > max(20, outputs.n_rows / 4))
    if not outputs.n_classes:
        return False
    # On unseen rows, a pool that is often uncertain is sometimes wrong.
    some = outputs.rows(slice(None, None, max(1, outputs.n_rows // 400)))
    probabilities = fusion.checked_fuse(some)
    perfect = (probabilities.argmax(axis=1) == some.y).all()
    return bool(perfect and ((1 - probabilities.max(axis=1)).sum() >= 8 or some.n_rows >= 400))
