"""Noticing training rows that were passed as unseen."""

import numpy as np

from ..interfaces import FusionRule
from ..values import Array, PoolOutputs, Selection, shares, warn
from .rows import SelectionData

_FIRST_LOOK, _SAMPLE_ROWS = 400, 2000
_LAST_ROUNDS, _TELLING_LEAVES = 30, 100
#: On unseen rows, the median of a leaf's squared z-score is 0.45 or more.
_TOO_CLOSE = 0.2


def warn_if_training_rows(data: SelectionData) -> None:
    if data.validation is None and are_training_rows(data):
        bootstrapped = data.pool.info.bootstrapped
        fix = "pass validation='oob'" if bootstrapped else "hold rows out before training"
        warn(
            "These rows look like the pool's training rows, on which members seem better than "
            f"they are. Select on unseen rows, or {fix}."
        )


def warn_if_fitted_on(data: SelectionData) -> None:
    """For an estimator's `fit`, whose caller may go on to score it on more of the same rows."""
    if data.validation is None and are_training_rows(data):
        warn(
            "These rows look like the fitted pool's training rows, so a cross-validated "
            "score on them is too high. Pass an unfitted pool, or rows it has not seen."
        )


def are_training_rows(data: SelectionData) -> bool:
    """Whether the pool was trained on these labelled rows, as far as can be told."""
    if data.validation is not None or not data.info.labelled:
        return data.in_sample
    if data.parts:
        return any(map(are_training_rows, data.parts))
    pool, sample = data.pool, data[:: 1 + len(data.dataset) // _SAMPLE_ROWS]
    outputs = sample.known_outputs or sample.outputs(
        data.info.probabilities and not data.info.crisp
    )
    return (
        _too_good(outputs, pool.fusion)
        or bool(pool.adapter.trained_on(pool.model, data.dataset.X, False))
        or _leaves_fit_residuals(data)
    )


def _too_good(outputs: PoolOutputs, fusion: FusionRule) -> bool:
    if outputs.has("values"):
        exact = np.mean(outputs.values[:8] == outputs.y)
        return bool(exact > 0.3 and len(np.unique(outputs.y)) > max(20, outputs.n_rows / 4))
    if not outputs.n_classes:
        return False
    for some in (outputs.rows(slice(None, None, 1 + outputs.n_rows // _FIRST_LOOK)), outputs):
        probabilities = fusion.checked_fuse(some)
        if (probabilities.argmax(axis=1) != some.y).any():
            return False
    # On unseen rows, a pool that is often uncertain is sometimes wrong. Being right about the
    # commonest class proves nothing.
    uncommon = outputs.n_rows - np.bincount(outputs.y).max()
    return bool(uncommon >= 200 or (uncommon >= 20 and (1 - probabilities.max(axis=1)).sum() >= 8))


def _leaves_fit_residuals(data: SelectionData) -> bool:
    """Whether a booster's last leaves were computed from these rows.

    A leaf's value is `rate * sum(residuals) / (sum(curvatures) + penalty)`. On training rows, one
    rate and one penalty therefore explain each leaf's residuals far better than chance allows.
    """
    info = data.info
    if not info.additive or info.n_targets > 1 or info.size < 2:
        return False
    sums, squares, terms = _leaf_residuals(data)
    if len(sums) < _TELLING_LEAVES:
        return False
    scores, terms = sums / np.sqrt(squares), terms / np.sqrt(squares)[:, None]
    unexplained = scores - terms @ np.linalg.lstsq(terms, scores, rcond=None)[0]
    return bool(np.median(unexplained**2) < _TOO_CLOSE)


def _leaf_residuals(data: SelectionData) -> tuple[Array, Array, Array]:
    """For each late leaf with residuals of both signs: their sum, their squares, its two terms."""
    pool, X, y, size = data.pool, data.dataset.X, data.targets.y, data.info.size
    last = Selection(range(max(1, size - _LAST_ROUNDS), size)).within(data.full_pool)
    rounds, prediction = pool.subset(last).outputs(X, True).scores, pool.predict(X)
    classifies, found = data.info.classes is not None, [np.empty((0, 4))]
    prediction = prediction.reshape(len(y), -1).astype(float)
    truth = np.eye(prediction.shape[1])[y] if classifies else y[:, None]
    for scores in rounds[::-1]:
        width = scores.shape[1]  # Two classes have one score, which is the second one's.
        if classifies:
            prediction[:, -width:] *= np.exp(-scores.clip(-30, 30))
        prediction = shares(prediction) if classifies else prediction - scores
        for column in range(-min(width, 3), 0):
            own, residuals = prediction[:, column], truth[:, column] - prediction[:, column]
            values, leaf = np.unique(scores[:, column], return_inverse=True)
            curvature = np.bincount(leaf, own * (1 - own) if classifies else None)
            sums, squares = np.bincount(leaf, residuals), np.bincount(leaf, residuals**2)
            mixed = np.bincount(leaf, residuals > 0) * np.bincount(leaf, residuals < 0) > 0
            found.append(
                np.column_stack([sums, squares, values * curvature, values])[mixed & (squares > 0)]
            )
    table = np.concatenate(found)
    return table[:, 0], table[:, 1], table[:, 2:]
