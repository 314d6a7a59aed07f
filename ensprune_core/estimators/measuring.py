"""The diversity of a pool."""

from typing import Any

import numpy as np

from ..interfaces import DiversityMeasure, PairwiseMeasure
from ..registry import resolve
from ..registry.applicable import check_applicable
from ..values import Array, EnspruneError, PoolOutputs
from ..values.outputs import check_outputs


def diversity(outputs: PoolOutputs, measure: str | DiversityMeasure = "disagreement") -> float:
    """Measure the diversity of a pool.

    Parameters
    ----------
    outputs : PoolOutputs
        What the members predicted, with the targets.
    measure : str or DiversityMeasure, default="disagreement"
        The measure or its name string.

    Returns
    -------
    float
        The value of the measure. For a pairwise one, its mean over the pairs.

    Examples
    --------
    >>> from ensprune_core import PoolOutputs, diversity
    >>> y = [0, 1, 1, 0]
    >>> outputs = PoolOutputs.from_labels([[0, 1, 0, 1], [0, 1, 1, 0], [1, 1, 1, 0]], y)
    >>> diversity(outputs, "disagreement")
    0.5
    """
    return float(_checked_measure(outputs, measure, DiversityMeasure).score(outputs))


def diversity_matrix(
    outputs: PoolOutputs, measure: str | PairwiseMeasure = "disagreement"
) -> Array:
    """Measure the diversity of each pair of members.

    Parameters
    ----------
    outputs : PoolOutputs
        What the members predicted, with the targets.
    measure : str or PairwiseMeasure, default="disagreement"
        The measure or its name string.

    Returns
    -------
    ndarray of shape (n_members, n_members)
        The symmetric, unscaled values.

    Examples
    --------
    >>> from ensprune_core import PoolOutputs, diversity_matrix
    >>> y = [0, 1, 1, 0]
    >>> outputs = PoolOutputs.from_labels([[0, 1, 0, 1], [0, 1, 1, 0], [1, 1, 1, 0]], y)
    >>> diversity_matrix(outputs, "disagreement")[0].tolist()
    [0.0, 0.5, 0.75]
    """
    return np.asarray(_checked_measure(outputs, measure, PairwiseMeasure).checked_matrix(outputs))


def _checked_measure(outputs: PoolOutputs, spec: Any, base: Any) -> Any:
    check_outputs(outputs)
    measure = resolve(spec, base)
    check_applicable(measure, outputs.info)
    if outputs.n_members < 2:
        raise EnspruneError("Diversity needs at least two members, and this pool has one.")
    return measure
