"""The rows that `regrow` learns from: real and synthetic ones, labelled by the full model."""

from typing import Any

import attrs
import numpy as np

from ensprune_core import (
    Array,
    RunContext,
    TreeEnsemble,
    mixed_rows,
    neighbours,
    predict_trees,
    shares,
)

from ..refiners.leaves import uncertainty
from .binning import Bins, Cells
from .mixes import Mix, adapted
from .recalling import recalled

#: The chance that a synthetic row is kept although a forest is sure of its class.
_SURE_ROWS_KEPT = 0.03
#: Where nearly all rows are obvious, drawing stops at this many times the rows asked for.
_MOST_DRAWN = 10
_BATCH_CELLS, _NEIGHBOUR_TREES, _SCREENING_TREES = 1 << 22, 32, 16


@attrs.frozen(eq=False)
class TrainingSet:
    """Binned rows, with weights that average 1.

    `model_scores` are the model's own, before its link. `scores` are those to be learned.
    """

    bins: Bins
    rows: Array
    cells: Cells
    model_scores: Array
    scores: Array
    weights: Array
    sharpening: float

    @classmethod
    def make(
        cls,
        trees: TreeEnsemble,
        X: Any,
        row_weights: Array,
        count: int,
        mix: Mix,
        context: RunContext,
    ) -> "TrainingSet":
        """Make `count` rows. A few of a forest's trees screen out most of the obvious ones."""
        rng, n_jobs = context.rng, context.n_jobs
        votes = trees.merge == "mean" and trees.classes is not None
        real = np.sort(rng.permutation(np.flatnonzero(row_weights))[: max(1, count // 2)])
        X, real_weights = X[real], shares(row_weights[real])
        first = attrs.evolve(trees, members=[list(trees)[:_NEIGHBOUR_TREES]])
        bins, reached = Bins.of(trees, X), list(predict_trees(first, X, leaves=True).T)
        codes = bins.columns[bins.features[:, 1] > 0].tolist()
        width = max(1, X.nnz // len(real)) if hasattr(X, "nnz") else X.shape[1]
        n_groups = max(1, int(len(trees.members) / mix.labelling_trees))
        groups = [attrs.evolve(trees, members=trees.members[i::n_groups]) for i in range(n_groups)]
        own = _labelled(groups, X, n_jobs)
        mix = adapted(mix, trees, own)
        real_scores = recalled(trees, reached, own) if mix.recalls else own
        parts = [(bins.binned(trees, X), own, real_scores, real_weights)]
        screen = attrs.evolve(trees, members=trees.members[:_SCREENING_TREES])
        missing, undrawn, rate = count - len(real), _MOST_DRAWN * count, 1.0
        while min(missing, undrawn) > 0 and (
            len(parts) == 1 or context.go_on(count - missing, count)
        ):
            batch = min(int(missing / rate) + 100, undrawn, max(2000, _BATCH_CELLS // width))
            anchors = rng.choice(len(real), batch, p=real_weights)
            others = neighbours(reached, anchors, rng)
            made = mixed_rows(X, anchors, others, rng, codes, mix.noise)
            chance = np.ones(len(anchors))
            if votes:
                # Nearly as the boundary weights go, so that the kept rows weigh about the same.
                unsure = uncertainty(predict_trees(screen, made, n_jobs=n_jobs))
                chance = (_SURE_ROWS_KEPT + 1.5 * unsure**2.5).clip(max=1)
            kept = np.flatnonzero(rng.random(len(chance)) < chance)[:missing]
            if len(kept):
                scores = own = _labelled(groups, made := made[kept], n_jobs)
                if mix.inherited:
                    sources = (real_scores[anchors[kept]] + real_scores[others[kept]]) / 2
                    scores = own + mix.inherited * (sources - own)
                parts.append((bins.binned(trees, made), own, scores, 1 / chance[kept]))
            missing, undrawn, rate = missing - len(kept), undrawn - batch, float(chance.mean())
        rows, own, scores, weights = map(np.concatenate, zip(*parts, strict=True))
        if synthetic := weights[len(real) :].sum():
            part = mix.real_weight
            weights[: len(real)] *= max(part / (1 - part) * synthetic, len(real))
        return cls(
            bins, rows, bins.cells(rows), own, scores, weights / weights.mean(), mix.sharpening
        )


def _labelled(groups: list[TreeEnsemble], X: Any, n_jobs: int) -> Array:
    """Each row's scores from one of the groups. Their errors cancel among neighbouring rows."""
    scores = np.empty((X.shape[0], len(groups[0].intercept)))
    for i, group in enumerate(groups[: len(scores)]):
        own = slice(i, None, len(groups))
        scores[own] = predict_trees(group, X[own], raw=True, n_jobs=n_jobs)
    return scores


def boundary_weights(probabilities: Array) -> Array:
    """Near 1 on a boundary between classes, and small but not 0 far from one."""
    return np.asarray(0.04 + uncertainty(probabilities) ** 3)
