"""Noticing training rows that were passed as unseen."""

import numpy as np

from ..interfaces import FusionRule
from ..values import PoolOutputs, warn
from .rows import SelectionData

_SAMPLE_ROWS = 2000


def warn_if_training_rows(data: SelectionData, outputs: PoolOutputs, fusion: FusionRule) -> None:
    if _are_training_rows(data, outputs, fusion):
        bootstrapped = data.pool.info.bootstrapped
        fix = "pass validation='oob'" if bootstrapped else "hold rows out before training"
        warn(
            "These rows look like the pool's training rows, on which members seem better than "
            f"they are. Select on unseen rows, or {fix}."
        )


def warn_if_fitted_on(data: SelectionData) -> None:
    """For an estimator's `fit`, whose caller may go on to score it on more of the same rows."""
    for part in data.parts or [data]:
        if part.info.labelled and data.validation is None:
            sample = part[:: 1 + len(part.dataset) // _SAMPLE_ROWS]
            outputs = sample.outputs(part.info.probabilities and not part.info.crisp)
            if _are_training_rows(part, outputs, part.pool.fusion):
                warn(
                    "These rows look like the fitted pool's training rows, so a cross-validated "
                    "score on them is too high. Pass an unfitted pool, or rows it has not seen."
                )


def _are_training_rows(data: SelectionData, outputs: PoolOutputs, fusion: FusionRule) -> bool:
    pool = data.pool
    return _too_good(outputs, fusion) or bool(
        pool.adapter.trained_on(pool.model, data.dataset.X, False)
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
