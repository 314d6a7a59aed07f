"""The rows that `regrow` learns from: real and synthetic ones, labelled by the full model."""

from typing import Any, NamedTuple

import attrs
import numpy as np

from ensprune_core import Array, RunContext, TreeEnsemble, predict_trees, shares

from .._kernels.routing import leaves_reached
from ..refiners.leaves import uncertainty
from ..refiners.synthetic import mixed, partners
from .binning import Bins, Cells
from .recalling import towards_remembered

#: The chance that a synthetic row is kept although a forest is sure of its class.
_SURE_ROWS_KEPT = 0.03
#: Where nearly all rows are obvious, drawing stops at this many times the rows asked for.
_MOST_DRAWN = 10
_BATCH_CELLS, _NEIGHBOUR_TREES, _SCREENING_TREES = 1 << 22, 32, 16
#: In a forest classifier, a synthetic row takes this part of its label from its two real rows,
#: which the forest knows best. That costs a little agreement with it, and gains accuracy.
_INHERITED = 0.2


class Mix(NamedTuple):
    """How the rows are made and labelled."""

    #: The noise on a synthetic row, against the difference of its two real rows.
    noise: float
    #: The real rows' part of the total weight.
    real_weight: float
    #: A forest may label each row with just this many trees, which take turns.
    labelling_trees: float = np.inf
    #: Whether a real row's label moves towards the target that a forest remembers for it.
    recalls: bool = False


def mix_for(trees: TreeEnsemble, summed: bool, full_size: bool) -> Mix:
    """Trees of full size have the nodes to gain from exact labels and, for values, distant rows.

    Regrowing smooths a regression forest, and remembered targets give such trees the detail back.
    A sum of class scores can fit the real rows without losing the rest, so it stays close to them.
    """
    if trees.classes is None:
        return Mix(0.5, 0.25, recalls=True) if full_size else Mix(0.3, 0.25)
    mix = Mix(0.15, 0.4) if summed else Mix(0.3, 0.15)
    return mix if full_size or trees.merge == "sum" else mix._replace(labelling_trees=64)


@attrs.frozen(eq=False)
class TrainingSet:
    """Binned rows, with the model's scores before its link, and weights that average 1."""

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
        mix: Mix,
        context: RunContext,
    ) -> "TrainingSet":
        """Make `count` rows. A few of a forest's trees screen out most of the obvious ones."""
        rng, n_jobs = context.rng, context.n_jobs
        votes = trees.merge == "mean" and trees.classes is not None
        real = np.sort(rng.permutation(np.flatnonzero(row_weights))[: max(1, count // 2)])
        X, real_weights = X[real], shares(row_weights[real])
        bins, reached = Bins.of(trees, X), list(leaves_reached(trees, X, _NEIGHBOUR_TREES))
        codes = bins.columns[bins.features[:, 1] > 0].tolist()
        width = max(1, X.nnz // len(real)) if hasattr(X, "nnz") else X.shape[1]
        n_groups = max(1, int(len(trees.members) / mix.labelling_trees))
        groups = [attrs.evolve(trees, members=trees.members[i::n_groups]) for i in range(n_groups)]
        real_scores = _labelled(groups, X, n_jobs)
        if mix.recalls:
            real_scores += towards_remembered(trees, reached, real_scores)
        parts = [(bins.binned(trees, X), real_scores, real_weights)]
        screen = attrs.evolve(trees, members=trees.members[:_SCREENING_TREES])
        missing, undrawn, rate = count - len(real), _MOST_DRAWN * count, 1.0
        while min(missing, undrawn) > 0 and (
            len(parts) == 1 or context.go_on(count - missing, count)
        ):
            batch = min(int(missing / rate) + 100, undrawn, max(2000, _BATCH_CELLS // width))
            anchors = rng.choice(len(real), batch, p=real_weights)
            others = partners(reached, anchors, rng)
            made = mixed(X, anchors, others, rng, codes, mix.noise)
            chance = np.ones(len(anchors))
            if votes:
                # Nearly as the boundary weights go, so that the kept rows weigh about the same.
                unsure = uncertainty(predict_trees(screen, made, n_jobs=n_jobs))
                chance = (_SURE_ROWS_KEPT + 1.5 * unsure**2.5).clip(max=1)
            kept = np.flatnonzero(rng.random(len(chance)) < chance)[:missing]
            if len(kept):
                scores = _labelled(groups, made := made[kept], n_jobs)
                if votes:
                    sources = (real_scores[anchors[kept]] + real_scores[others[kept]]) / 2
                    scores += _INHERITED * (sources - scores)
                parts.append((bins.binned(trees, made), scores, 1 / chance[kept]))
            missing, undrawn, rate = missing - len(kept), undrawn - batch, float(chance.mean())
        rows, scores, weights = map(np.concatenate, zip(*parts, strict=True))
        if synthetic := weights[len(real) :].sum():
            part = mix.real_weight
            weights[: len(real)] *= max(part / (1 - part) * synthetic, len(real))
        return cls(bins, rows, bins.cells(rows), scores, weights / weights.mean())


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
