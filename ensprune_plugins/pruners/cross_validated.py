"""Choosing a pruner and a size by cross-validation within the selection rows."""

from collections.abc import Sequence

import attrs
import numpy as np
from attrs.validators import ge

from ensprune_core import Array, Judge, PoolOutputs, Pruner, Selection, stage

from ..objectives.class_weights import weights_under
from ..objectives.losses import Brier
from .common import ANY_POOL, improves

_SIZES = (1, 2, 3, 4, 6, 8, 11, 16, 23, 32)
_FEWEST_ROWS_A_BLOCK = 10
_MOST_PRODUCTS = 2_000_000_000
#: How many standard errors make a lead clear, and how many where a smooth loss shows it.
_ERRORS, _ERRORS_IF_SMOOTH = 2.0, 1.0
Entry = tuple[Pruner, int | None]


@attrs.define(kw_only=True)
class CrossValidated(Pruner):
    """Keeps the first of `pruners`, unless another does clearly better on held-out folds.

    They are judged by the objective, with the Brier score for the error rate of probabilities.
    With no size, each also competes at sizes up to 32, and so does the whole pool. For
    probabilities and values, the second pruner then only has to beat the whole pool clearly, and
    not lose to the first. The selection's details name the winner. Under an objective such as the
    balanced accuracy, a pruner with a loss of its own weighs the classes as the objective does.
    """

    tasks = ANY_POOL
    searches_size = True
    supports_mask = True
    revision = 5
    cost = "`folds` runs of each pruner"

    pruners: Sequence[Pruner] = stage(Pruner, ("smooth-greedy", "reduce-error"))
    folds: int = attrs.field(default=5, validator=ge(2))

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        entries, weighted = self._entries(outputs.n_members, size), _weighted(outputs, judge)

        def run(pruner: Pruner, size: int | None) -> Selection:
            return pruner.checked_select(weighted, size, judge, rng).noting(winner=str(pruner))

        # The folds may use up the time limit, so there has to be a result before them.
        first, some = run(*entries[0]), _sampled(outputs, rng)
        if len(entries) == 1 or (block := self._blocks(some, rng)) is None:
            return first
        folds = (fold for fold in range(self.folds) if judge.go_on(fold, self.folds))
        losses = [self._losses(entries, some, block, fold, judge, rng) for fold in folds]
        if len(losses) < self.folds:
            return first
        winner = self._winner(entries, np.vstack(losses), _is_smooth(some, judge))
        best = run(*entries[winner]) if winner else first
        return best if judge.go_on(self.folds, self.folds) else first

    def _entries(self, n_members: int, size: int | None) -> list[Entry]:
        """Each pruner at its own size, then from small to large. The first also keeps everyone."""
        if size is not None:
            return [(pruner, size) for pruner in self.pruners]
        sizes = [None, *(k for k in _SIZES if k < n_members)]
        return [*((p, k) for k in sizes for p in self.pruners), (self.pruners[0], n_members)]

    def _winner(self, entries: list[Entry], losses: Array, is_smooth: bool) -> int:
        """Each pruner's size is settled first. Then each in turn challenges the leader."""
        means = losses.mean(axis=0)

        def is_ahead(one: int, other: int, errors: float) -> bool:
            gains = losses[:, other] - losses[:, one]
            # A gain in one block alone is exactly one standard error, and must not win by rounding.
            margin = errors * gains.std(ddof=1) / np.sqrt(len(gains))
            return improves(means[one] + margin, means[other])

        leader, lead = 0, _ERRORS_IF_SMOOTH if is_smooth else _ERRORS
        for number, pruner in enumerate(self.pruners):
            own = [i for i, entry in enumerate(entries) if entry[0] is pruner]
            ahead = [i for i in own if is_ahead(i, own[0], lead)]
            best = min([own[0], *ahead], key=lambda i: means[i])
            if number == 1 and is_smooth and len(own) > 1:
                # The last entry is the whole pool. Beating it shows that the members are uneven,
                # and there the second pruner measured better than cross-validation can tell.
                wins = is_ahead(best, -1, _ERRORS) and not is_ahead(leader, best, lead)
            else:
                wins = not number or is_ahead(best, leader, lead if number == 1 else _ERRORS)
            leader = best if wins else leader
        return leader

    def _blocks(self, outputs: PoolOutputs, rng: np.random.Generator) -> Array | None:
        """Each row's block. A fold is scored in up to four, which need a few rows, of two classes.

        A group stays whole, and goes by the target of its first row.
        """
        groups = outputs.groups if outputs.has("groups") else np.arange(outputs.n_rows)
        first, group = np.unique(groups, return_index=True, return_inverse=True)[1:]
        y, most = outputs.y[first], min(len(first), outputs.n_rows // _FEWEST_ROWS_A_BLOCK)
        if outputs.n_classes:
            most = min(most, np.sort(np.bincount(y, minlength=2))[-2])
        if not (count := self.folds * min(4, most // self.folds)):
            return None
        # Dealing them in the order of their targets stratifies either task.
        block = np.empty(len(y), int)
        block[np.lexsort((rng.random(len(y)), y))] = np.arange(len(y)) % count
        return block[group]

    def _losses(
        self,
        entries: list[Entry],
        outputs: PoolOutputs,
        block: Array,
        fold: int,
        judge: Judge,
        rng: np.random.Generator,
    ) -> Array:
        """Of each entry, on each block of one fold."""
        held = block % self.folds == fold
        training, test = outputs.rows(~held), outputs.rows(held)
        inner = type(judge)(training, judge.fusion, judge.objective, judge.go_on)
        runs: dict[int, tuple[int, Selection]] = {}
        weighted, predictions = _weighted(training, inner), []
        for pruner, size in reversed(entries):  # An ordering serves the smaller sizes.
            reach, run = runs.get(id(pruner), (0, outputs.whole))
            if size == outputs.n_members and pruner is self.pruners[0]:
                chosen = outputs.whole
            elif size is not None and run.ordered and size <= reach:
                chosen = run.at(size) if size < len(run) else run
            else:
                chosen = pruner.checked_select(weighted, size, inner, rng)
                runs[id(pruner)] = size or len(chosen), chosen
            predictions.append(judge.fusion.checked_fuse(test.take(chosen)))
        # The error rate wastes what probabilities tell.
        use_brier = judge.objective.counts_errors and _is_smooth(outputs, judge)
        objective, stack = Brier() if use_brier else judge.objective, np.array(predictions[::-1])
        masks = (block[held] == number for number in np.unique(block[held]))
        return np.array([objective.checked_losses(test.rows(own), stack[:, own]) for own in masks])


def _weighted(outputs: PoolOutputs, judge: Judge) -> PoolOutputs:
    """The rows that a pruner gets. Its judge keeps the user's weights.

    On 26 data sets, this gains 0.5 ± 0.2 points of the balanced accuracy or the F1 score.
    """
    if judge.objective.counts_errors or not outputs.has("labels"):
        return outputs
    weights = weights_under(judge.objective, outputs)
    return outputs if weights is None else outputs.adding(row_weights=weights)


def _is_smooth(outputs: PoolOutputs, judge: Judge) -> bool:
    """Whether small changes of the weights move the prediction, as they do not move a vote."""
    return not outputs.n_classes or (
        outputs.has("probabilities") and judge.fusion.averages != "labels"
    )


def _sampled(outputs: PoolOutputs, rng: np.random.Generator) -> PoolOutputs:
    """Rows that have weight, and few enough that the folds cost little beside one run on all."""
    count = _MOST_PRODUCTS // (outputs.n_members**2 * max(1, outputs.n_classes))
    rows = np.flatnonzero(outputs.row_weights)
    rows = rows if len(rows) <= count else np.sort(rng.permutation(rows)[:count])
    return outputs if len(rows) == outputs.n_rows else outputs.rows(rows)
