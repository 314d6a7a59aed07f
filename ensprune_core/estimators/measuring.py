"""The diversity of a pool."""

from typing import Any

import numpy as np

from ..interfaces import DiversityMeasure, PairwiseMeasure
from ..registry import resolve
from ..values import Array, EnspruneError, PoolOutputs
from .request import check_outputs, refuse_if_declined


def diversity(outputs: PoolOutputs, measure: str | DiversityMeasure = "disagreement") -> float:
    """One measure's value for the whole pool."""
    return float(_ready(outputs, measure, DiversityMeasure).score(outputs))


def diversity_matrix(
    outputs: PoolOutputs, measure: str | PairwiseMeasure = "disagreement"
) -> Array:
    """A pairwise measure's (L, L) values."""
    return np.asarray(_ready(outputs, measure, PairwiseMeasure).checked_matrix(outputs))


def _ready(outputs: PoolOutputs, spec: Any, base: Any) -> Any:
    check_outputs(outputs)
    measure = resolve(spec, base)
    refuse_if_declined(measure, outputs.info)
    if outputs.n_members < 2:
        raise EnspruneError("Diversity needs at least two members, and this pool has one.")
    return measure
