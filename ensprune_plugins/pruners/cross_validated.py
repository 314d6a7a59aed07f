"""Choosing a pruner and a size by cross-validation within the selection rows."""

from collections.abc import Sequence

import attrs
import numpy as np
from attrs.validators import ge

from ensprune_core import Array, Judge, PoolOutputs, Pruner, Selection, stage

from .common import ANY_POOL

_SIZES = (1, 2, 3, 4, 6, 8, 11, 16, 23, 32)
_FEWEST_ROWS_A_FOLD = 10
#: How many standard errors a challenger must be ahead. It is the best of many, so one is too few.
_CLEARLY = 2


@attrs.define(kw_only=True)
class CrossValidated(Pruner):
    """Keeps the first of `pruners`, unless another does clearly better on held-out folds.

    They are judged by the objective. With no size, each also competes at sizes up to 32, and so
    does the whole pool. The selection's details name the winner.
    """

    tasks = ANY_POOL
    searches_size = True
    supports_mask = True
    cost = "`folds` runs of each pruner"

    pruners: Sequence[Pruner] = stage(Pruner, ("smooth-greedy", "reduce-error"))
    folds: int = attrs.field(default=5, validator=ge(2))

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        entries = self._entries(outputs.n_members, size)
        winner = 0
        if len(entries) > 1 and self._has_enough_rows(outputs):
            fold = self._fold_of_rows(outputs, rng)
            losses = np.array(
                [self._losses(entries, outputs, fold == i, judge, rng) for i in range(self.folds)]
            )
            gains = losses[:, :1] - losses
            ahead = gains.mean(axis=0) > _CLEARLY * gains.std(axis=0, ddof=1) / np.sqrt(self.folds)
            winner = int(np.where(ahead, gains.mean(axis=0).round(12), 0).argmax())
        pruner, size = entries[winner]
        return pruner.checked_select(outputs, size, judge, rng).noting(winner=str(pruner))

    def _entries(self, n_members: int, size: int | None) -> list[tuple[Pruner, int | None]]:
        """Each pruner with a size: the incumbent first, then from small to large."""
        if size is not None:
            return [(pruner, size) for pruner in self.pruners]
        sized = [(pruner, k) for k in _SIZES if k < n_members for pruner in self.pruners]
        return [(self.pruners[0], None), *sized, (self.pruners[0], n_members)]

    def _has_enough_rows(self, outputs: PoolOutputs) -> bool:
        """Each fold needs a few rows and, for classes, two of those."""
        counts = np.sort(np.bincount(outputs.y, minlength=2)) if outputs.n_classes else [np.inf] * 2
        return bool(outputs.n_rows >= _FEWEST_ROWS_A_FOLD * self.folds and counts[-2] >= self.folds)

    def _fold_of_rows(self, outputs: PoolOutputs, rng: np.random.Generator) -> Array:
        """The rows are dealt in the order of their targets, which stratifies either task."""
        fold = np.empty(outputs.n_rows, int)
        fold[np.lexsort((rng.random(len(fold)), outputs.y))] = np.arange(len(fold)) % self.folds
        return fold

    def _losses(
        self,
        entries: list[tuple[Pruner, int | None]],
        outputs: PoolOutputs,
        held: Array,
        judge: Judge,
        rng: np.random.Generator,
    ) -> Array:
        training, test = outputs.rows(~held), outputs.rows(held)
        inner = type(judge)(training, judge.fusion, judge.objective, judge.go_on)
        runs: dict[int, Selection] = {}
        predictions = []
        for pruner, size in reversed(entries):  # An ordering serves the smaller sizes.
            run = runs.get(id(pruner))
            if size == outputs.n_members:
                chosen = outputs.whole
            elif size is not None and run is not None and run.ordered and size <= len(run):
                chosen = run.at(size)
            else:
                chosen = runs[id(pruner)] = pruner.checked_select(training, size, inner, rng)
            predictions.append(judge.fusion.checked_fuse(test.take(chosen)))
        return judge.objective.checked_losses(test, np.array(predictions[::-1]))
