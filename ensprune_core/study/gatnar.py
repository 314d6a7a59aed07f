"""Gatnar's experiment: how well does each diversity measure track the majority vote's error?"""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from ..evaluation.diversity import usable_measures
from ..interfaces import DiversityMeasure, Objective, PairwiseMeasure
from ..judges import judge_for
from ..models.building import reads_probabilities
from ..registry import resolve
from ..values import Array, EnspruneError, PoolOutputs, Selection
from ..values.progress import steps
from ..values.randomness import stream
from .datasets import StudyData
from .design import Design
from .folds import Fold, folds_of
from .protocol import TrainedFold

#: His eight measures under their registry names, and the correlations that he printed.
MEASURES = (
    "kappa-fleiss",
    "disagreement",
    "double-fault",
    "q-statistic",
    "hamann",
    "difficulty",
    "generalized-diversity",
    "entropy-cc",
)
PUBLISHED = {
    10: (0.209, 0.387, 0.408, 0.421, 0.532, 0.324, 0.543, 0.412),
    100: (0.387, 0.402, 0.478, 0.471, 0.598, 0.539, 0.678, 0.578),
}
MOST_ROWS = 200
#: Whether each of three members is right, for the eight kinds of row.
_PATTERNS = np.array(
    [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 0], [1, 1, 1], [0, 0, 0]]
)


def ensembles(rows: int, accuracy: float) -> Array:
    """(M, 8) the counts of each kind of row, for every three members of that accuracy.

    With equal accuracies, the rows that only member i gets wrong outnumber those that only it
    gets right by the same amount for each i. So sorting the latter ignores the members' order.
    """
    right = round(rows * accuracy)
    if not 1 <= rows <= MOST_ROWS or not 0 < right < rows or abs(right - rows * accuracy) > 1e-9:
        raise EnspruneError(
            f"The experiment takes up to {MOST_ROWS} rows, of which the accuracy must make a whole "
            f"number, neither none nor all. {rows} rows at {accuracy} do not."
        )
    alone = np.array(
        list(itertools.combinations_with_replacement(range(min(right, rows - right) + 1), 3))
    )
    found = []
    for excess in range(-rows, rows + 1):
        all_right = right - alone.sum(axis=1) - 2 * excess
        counts = np.column_stack([alone, alone + excess, all_right])
        counts = np.column_stack([counts, rows - counts.sum(axis=1)])
        found.append(counts[counts.min(axis=1) >= 0])
    return np.concatenate(found)


def experiment(rows: int, accuracy: float = 0.6) -> dict[str, Any]:
    """Each measure's correlation with the error, over all such ensembles."""
    counts = ensembles(rows, accuracy)
    values = np.column_stack(
        [_values(resolve(name, DiversityMeasure), counts) for name in MEASURES]
    )
    errors = counts[:, _PATTERNS.sum(axis=1) < 2].sum(axis=1) / rows
    published = PUBLISHED.get(rows) if accuracy == 0.6 else None
    return {
        "rows": rows,
        "accuracy": accuracy,
        "ensembles": len(counts),
        "correlations": {
            name: _correlation(column, errors)
            for name, column in zip(MEASURES, values.T, strict=True)
        },
        "published": published and dict(zip(MEASURES, published, strict=True)),
    }


def _values(measure: DiversityMeasure, counts: Array) -> Array:
    """A measure for each ensemble, scored once for each case that it can tell apart.

    A pairwise measure sees a pair's table, and his others see how many are right on each row.
    """

    def scored(patterns: Array, kinds: Array) -> Array:
        _, first, case = np.unique(
            counts @ np.eye(4)[kinds], return_index=True, return_inverse=True, axis=0
        )
        labels = (np.repeat(patterns, count, axis=0).T for count in counts[first])
        pools = (
            PoolOutputs.from_labels(h, np.ones(h.shape[1], int), classes=[0, 1]) for h in labels
        )
        return np.array([measure.score(outputs) for outputs in pools])[case.ravel()]

    if not isinstance(measure, PairwiseMeasure):
        return scored(_PATTERNS, _PATTERNS.sum(axis=1))
    pairs = (_PATTERNS[:, pair] for pair in ([0, 1], [0, 2], [1, 2]))
    return np.asarray(np.mean([scored(pair, pair @ [2, 1]) for pair in pairs], axis=0))


def _correlation(values: Array, errors: Array) -> float | None:
    varies = np.ptp(values) > 1e-12 and np.ptp(errors) > 1e-12
    return float(np.corrcoef(values, errors)[0, 1]) if varies else None


def on_real_pools(
    data_sets: list[StudyData], pools: Any, seed: int, members: int = 5, draws: int = 200
) -> Any:
    """How each measure, taken on selection rows, correlates with test error over sub-ensembles.

    The sign is turned so that a positive value means that more diversity goes with less error.
    Two yardsticks that are no measures stand beside them.
    """
    design, records = Design(methods="top-k", pools=pools, seed=seed), []
    folds = [fold for fold in folds_of(design, data_sets) if fold.number == 0]
    with steps("Measuring real pools", len(folds)) as advance:
        for fold in folds:
            frame = _sub_ensembles(fold, members, draws, stream(seed, "sub-ensembles"))
            scores = frame.pop("test").to_numpy()
            for name, column in frame.items():
                r = _correlation(column.to_numpy(), scores) or 0.0
                records.append({"pool": fold.pool, "measure": name, "r": r})
            advance()
    by_data = pd.DataFrame(records).groupby(["pool", "measure"], sort=False)["r"]
    table = by_data.agg(correlation="mean", standard_error="sem").reset_index()
    return table.sort_values(
        ["pool", "correlation"], ascending=[True, False], kind="stable"
    ).reset_index(drop=True)


def _sub_ensembles(fold: Fold, members: int, draws: int, rng: np.random.Generator) -> Any:
    """A row for each random sub-ensemble: its measures on the selection rows, its test score."""
    split = TrainedFold(fold).split
    fusion = split.data.pool.fusion
    soft = reads_probabilities(split.data.info, fusion)
    outputs = split.data.outputs(soft)
    split.test.outputs(soft)  # Computed once, so that no draw builds a model.
    objective = resolve("error" if outputs.n_classes else "squared-error", Objective)
    judge, samples = judge_for(outputs, fusion, objective), []
    usable = {n: m for n, m in usable_measures(outputs).items() if m.higher_is_diverse is not None}
    for _ in range(draws):
        chosen = rng.permutation(outputs.n_members)[:members]
        part, mask = outputs.take(chosen), np.isin(np.arange(outputs.n_members), chosen)
        sample = {n: m.score(part) * (1 if m.higher_is_diverse else -1) for n, m in usable.items()}
        sample["(members' accuracy)"] = -judge.member_losses[chosen].mean()
        sample["(ensemble's accuracy)"] = -judge.losses(mask[None])[0]
        samples.append(sample | {"test": split.score(Selection(chosen))})
    return pd.DataFrame(samples)
