"""Sizing refitted trees by the user's objective, which the refitting does not read."""

import attrs
import numpy as np

from ..data.leakage import are_training_rows
from ..values import Array, Selection, shares
from ..values.randomness import stream
from .candidate import Candidate, full_prediction
from .criterion import Criterion
from .front import Front
from .problem import Problem
from .rare_classes import rarest_class

#: A smaller model may give up this part of what the full one gains over a constant prediction.
_NEGLIGIBLE = 0.01
_DRAWN_ROWS = 20_000
#: Drawn regression targets get noise of this many standard deviations of the predictions. Without
#: this noise, or without `_NEGLIGIBLE`, a booster on its training rows keeps every round.
_NOISE = 1 / 3


def sized_by_objective(problem: Problem) -> Selection:
    """The smallest size that is about as good as the best before it. The first passes in doubt."""
    rng = stream(problem.options.random_state, "tolerance")
    front = Front.of(problem, rng if problem.needs_targets else None)
    best, judged_by = _criterion(front)

    def keeps_up(candidate: Candidate, is_first: bool) -> bool:
        nonlocal best
        slack = _NEGLIGIBLE * abs(best.lost(best.constant))
        passes = best.with_errors(-2 if is_first else 1).at_most(candidate) <= slack
        best = best.against(candidate) if best.is_beaten_by(candidate) else best
        return passes

    passed = front.cheapest(keeps_up)
    # Too few rows stop that sequence early, where the method's own size may be the better one.
    if not best.targets.n_classes or rarest_class(best.targets.prior) is None:
        own = front.own()
        if len(own) < len(passed or problem.data.full_pool) and best.is_met(own):
            passed = own
    note = f"The objective '{problem.objective}' set the size, by {judged_by}."
    return front.on_all_rows(passed).noting(note=note)


def _criterion(front: Front) -> tuple[Criterion, str]:
    """The objective against the full model, and in words the targets that it is judged by."""
    problem = front.problem
    data, objective, full = problem.data, problem.objective, full_prediction(problem)
    if data.info.labelled and not are_training_rows(data):
        return Criterion.of_objective(objective, data, front.rows, full), "the rows' targets"
    rng = stream(problem.options.random_state, "targets")
    rows = np.tile(front.rows, max(1, _DRAWN_ROWS // len(front.rows)))
    targets = data.targets.rows(rows)
    targets = attrs.evolve(targets, y=_drawn(full[rows], targets.n_classes, rng))
    judged_by = "targets drawn from the full model's predictions, for want of unseen ones"
    return Criterion.of_objective(objective, data, rows, full, targets=targets), judged_by


def _drawn(full: Array, n_classes: int, rng: np.random.Generator) -> Array:
    if not n_classes:
        return np.asarray(full + _NOISE * full.std(axis=0) * rng.standard_normal(full.shape))
    below = shares(full.astype(float)).cumsum(axis=1)[:, :-1] < rng.random((len(full), 1))
    return np.asarray(below.sum(axis=1))
