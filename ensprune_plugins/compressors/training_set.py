"""The rows that new trees learn from: real and synthetic ones, labelled by the full model."""

import functools
from typing import Any

import attrs
import numpy as np
from scipy.special import softmax

from ensprune_core import (
    Array,
    RunContext,
    TreeEnsemble,
    blocks,
    mixed_rows,
    neighbours,
    predict_trees,
    shares,
)

from .binning import Bins, Cells

#: The noise on a synthetic row, and the real rows' part of the total weight.
_NOISE, _REAL_WEIGHT = 0.3, 0.3
#: The same for a forest that becomes a sum, which can fit the real rows without losing the rest.
_NOISE_FOR_A_SUM, _REAL_WEIGHT_FOR_A_SUM = 0.15, 0.4
#: Such a sum learns probabilities to this power, which spends its nodes on the decisions. A real
#: row's, whose class the forest remembers, are raised to it twice. Without all this, it loses 0.6
#: points at 1/400 of the nodes.
SHARPENING = 3
#: To save time, groups of this many of a forest's trees may take turns to label the rows.
_LABELLING_TREES = 64
_BATCH_CELLS, _BATCH_ROWS, _NEIGHBOUR_TREES = 1 << 22, 20_000, 32


@attrs.frozen(eq=False)
class TrainingSet:
    """Binned rows, with the scores to learn, before the link, and weights that average 1."""

    bins: Bins
    rows: Array
    cells: Cells
    scores: Array
    weights: Array

    @classmethod
    def make(
        cls,
        trees: TreeEnsemble,
        X: Any,
        row_weights: Array,
        count: int,
        context: RunContext,
        *,
        converts: bool = False,
        takes_turns: bool = False,
        targets: tuple[Array, float] | None = None,
    ) -> "TrainingSet":
        """Make `count` rows, at least half of them synthetic unless there are `targets`.

        Those are the real rows', with their part in each label.
        """
        rng, most = context.rng, None if targets else max(1, count // 2)
        real = np.sort(rng.permutation(np.flatnonzero(row_weights))[:most])
        X, real_weights = X[real], shares(row_weights[real])
        first = attrs.evolve(trees, members=[list(trees)[:_NEIGHBOUR_TREES]])
        bins, reached = Bins.of(trees, X), list(predict_trees(first, X, leaves=True).T)
        n_groups = max(1, len(trees.members) // _LABELLING_TREES) if takes_turns else 1
        groups = [attrs.evolve(trees, members=trees.members[i::n_groups]) for i in range(n_groups)]
        label = context.teacher or functools.partial(_labelled, groups, n_jobs=context.n_jobs)
        own = label(X)
        own = own if targets is None else _towards(trees, own, targets[0][real], targets[1])
        parts = [(bins.binned(trees, X), shares(own**SHARPENING) if converts else own)]
        codes = bins.columns[bins.features[:, 1] > 0].tolist()
        width = max(1, X.nnz // len(real)) if hasattr(X, "nnz") else X.shape[1]
        noise, part = (
            (_NOISE_FOR_A_SUM, _REAL_WEIGHT_FOR_A_SUM) if converts else (_NOISE, _REAL_WEIGHT)
        )
        size = int(np.clip(_BATCH_CELLS // width, 2000, _BATCH_ROWS))
        for batch in blocks(max(0, count - len(real)), 1, size):
            if context.go_on(batch.start, count):
                anchors = rng.choice(len(real), batch.stop - batch.start, p=real_weights)
                made = mixed_rows(X, anchors, neighbours(reached, anchors, rng), rng, codes, noise)
                parts.append((bins.binned(trees, made), label(made)))
        rows, scores = map(np.concatenate, zip(*parts, strict=True))
        n_made = len(rows) - len(real)
        weights = np.r_[real_weights * max(part / (1 - part) * n_made, len(real)), np.ones(n_made)]
        return cls(bins, rows, bins.cells(rows), scores, weights / weights.mean())


def _labelled(groups: list[TreeEnsemble], X: Any, n_jobs: int) -> Array:
    """Each row's scores from one of the groups. Their errors cancel among neighbouring rows."""
    scores = np.empty((X.shape[0], len(groups[0].intercept)))
    for i, group in enumerate(groups[: len(scores)]):
        own = slice(i, None, len(groups))
        scores[own] = predict_trees(group, X[own], raw=True, n_jobs=n_jobs)
    return scores


def _towards(trees: TreeEnsemble, scores: Array, y: Array, part: float) -> Array:
    """The scores of a mix of prediction and target. Under an unusual link they stay as they are."""
    if trees.classes is None:
        part *= trees.link == "identity"
        return np.asarray(scores + part * (y.reshape(scores.shape) - scores))
    if not gives_probabilities(trees):
        return scores
    mixed = (1 - part) * class_probabilities(trees, scores) + part * np.eye(len(trees.classes))[y]
    if trees.merge == "mean":
        return np.asarray(mixed)
    logs = np.log(mixed.clip(1e-12))
    return np.asarray(logs if scores.shape[1] > 1 else np.diff(logs))


def gives_probabilities(trees: TreeEnsemble) -> bool:
    """Whether a classifier's scores are its probabilities, or the logarithms of their odds."""
    one_score = trees.link == "logistic" and len(trees.intercept) == 1
    return trees.merge == "mean" or trees.link == "softmax" or one_score


def class_probabilities(trees: TreeEnsemble, scores: Array) -> Array:
    """One column for each class, from the scores of a model that `gives_probabilities`."""
    if trees.merge == "mean":
        return scores
    widened = np.column_stack([0 * scores, scores]) if scores.shape[1] == 1 else scores
    return np.asarray(softmax(widened, axis=1))
