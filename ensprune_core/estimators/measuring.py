"""The diversity of a pool."""

from typing import Any

import numpy as np

from ..interfaces import DiversityMeasure, PairwiseMeasure
from ..registry import resolve
from ..registry.applicable import check_applicable
from ..values import Array, EnspruneError, PoolOutputs
from ..values.outputs import check_outputs


def diversity(outputs: PoolOutputs, measure: str | DiversityMeasure = "disagreement") -> float:
    """One measure's value for the whole pool."""
    return float(_checked_measure(outputs, measure, DiversityMeasure).score(outputs))


def diversity_matrix(
    outputs: PoolOutputs, measure: str | PairwiseMeasure = "disagreement"
) -> Array:
    """A pairwise measure's (L, L) values."""
    return np.asarray(_checked_measure(outputs, measure, PairwiseMeasure).checked_matrix(outputs))


def _checked_measure(outputs: PoolOutputs, spec: Any, base: Any) -> Any:
    check_outputs(outputs)
    measure = resolve(spec, base)
    check_applicable(measure, outputs.info)
    if outputs.n_members < 2:
        raise EnspruneError("Diversity needs at least two members, and this pool has one.")
    return measure
