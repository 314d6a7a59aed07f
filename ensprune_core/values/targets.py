"""Several regression targets. As in scikit-learn, a score is the mean of each target's."""

import attrs
import numpy as np

from .arrays import Array
from .outputs import PoolOutputs


def variances(y: Array, row_weights: Array | None = None) -> Array:
    """What R² divides each target's squared error by.

    Labels of 0 and 1 share one scale, so that the rarest does not outweigh the others. So does a
    target that is constant but for rounding.
    """
    y = y.reshape(len(y), -1).astype(float)
    means = np.average(y, axis=0, weights=row_weights)
    each = np.average((y - means) ** 2, axis=0, weights=row_weights)
    has_own = (each > (1e-6 * means) ** 2) & ~np.isin(y, (0, 1)).all()
    return np.where(has_own, each, each.mean() or 1.0)


def evening_weights(y: Array, row_weights: Array | None = None) -> Array:
    """For each target's squared error, so that all count alike. One alone has the weight 1."""
    each = variances(y, row_weights)
    return np.asarray(each.mean() / each)


def stacked_targets(outputs: PoolOutputs, evens: bool) -> PoolOutputs:
    """Each of several targets as a row of its own. With `evens`, they get `evening_weights`."""
    if not outputs.has("values") or (width := outputs.n_targets) == 1:
        return outputs
    weights = outputs.row_weights.repeat(width) if outputs.has("row_weights") else None
    if evens and outputs.has("y"):
        weights = np.kron(outputs.row_weights, evening_weights(outputs.y, outputs.row_weights))
    return attrs.evolve(
        outputs,
        y=outputs.y.ravel() if outputs.has("y") else None,
        values=outputs.values.reshape(outputs.n_members, outputs.n_rows * width),
        row_weights=weights,
        groups=outputs.groups.repeat(width) if outputs.has("groups") else None,
        unseen=None if outputs.unseen is None else outputs.unseen.repeat(width, axis=1),
    )
