"""Running a method on each ensemble and, where it offers several, measuring which is best."""

import functools

import attrs
import numpy as np

from ..exports.quantising import quantised
from ..interfaces import Compressor, Method
from ..trees.calibrating import calibrated
from ..values import Selection
from ..values.progress import report_progress
from ..values.randomness import stream
from ..values.selection import of_pool
from .budgets import Allowances
from .candidate import Candidate
from .judging import Judging, fresh_rows, may_lack_offset, targets_can_judge
from .options import n_kept
from .problem import Problem
from .running import run_once

#: Unseen targets judge from this many rows. A method that learns from them leaves a third for that.
ROWS_TO_JUDGE, _HELD_OUT = 1000, 1 / 3
FIRST_K = "early-stopping"
#: With no limit, an imitation may leave this part of the variance of the model's predictions. Over
#: 31 data sets that gains 0.15 ± 0.07 points for a fifth more members, and 16 on a wide linear one.
_UNEXPLAINED = 0.03


def run_method(
    problem: Problem, size: float | None, allowances: Allowances | None = None
) -> Selection:
    """`size` counts for each ensemble of the pool, and the allowances for all together."""
    pool, selections = problem.data.pool, []
    shared = {
        unit: pool.shared(*allowance, is_own=unit == "cost")
        for unit, allowance in (allowances or {}).items()
    }
    for place, own in enumerate(problem.ensembles):
        count = None if size is None else n_kept(size, own.info.size)
        run = _best_candidate if own.has_candidates else _finished
        selection = run(own, count, {unit: parts[place] for unit, parts in shared.items()})
        if own.has_candidates and size is None and not shared:
            selection = _close_enough(own, selection)
        selections.append(of_pool(selection, own.info.size))
    return pool.joined(selections)


def _finished(problem: Problem, size: int | None, allowances: Allowances) -> Selection:
    """One run, with its leaves as they will be deployed."""
    method, pool, learning = problem.method, problem.data.pool, problem
    imitates = method.imitates if isinstance(method, Compressor) else problem.has_candidates
    if imitates and not problem.needs_targets:
        learning = attrs.evolve(problem, data=problem.rows_to_imitate)
    selection = run_once(learning, size, allowances)
    is_changed = bool(selection.trees) if problem.fits_trees else len(selection) < pool.info.size
    if imitates and is_changed and problem.info.fusion in ("average", "sum"):
        link = selection.refit.link if selection.refit and selection.refit.merge else None
        link = link or (pool.tree_pool if problem.fits_trees else problem.data.some_outputs).link
        if problem.info.classes is not None or link == "exp":
            own = Candidate(selection, problem, fresh := fresh_rows(problem)).prediction
            selection = calibrated(selection, link, own, fresh.prediction, problem.info.outliers)
    selection = quantised(problem.data, selection, problem.options.format)
    return selection.noting(method=str(method))


def _best_candidate(problem: Problem, size: int | None, allowances: Allowances) -> Selection:
    """Of the method that was chosen, its rivals and the first k, the one that loses least."""
    data, methods = problem.data, [problem.method, *problem.options.method.rivals(problem.info)]
    has_targets = targets_can_judge(problem)
    is_sample = problem.rows_to_imitate is data  # Else what is learned from it holds only there.
    by_targets = has_targets and is_sample and len(data.dataset) >= ROWS_TO_JUDGE
    rows, learning = np.arange(len(data.dataset)), problem
    learners = [own for own in methods if own.reads_targets(problem.info)]
    if not by_targets:  # Imitating the model is no test of what was learned from targets.
        methods = [own for own in methods if (own in learners) == problem.needs_targets]
    elif learners:
        fitting, rows = data.split_rows(_HELD_OUT, stream(problem.options.random_state, "judging"))
        learning = problem.on(fitting)

    def run(method: Method, on: Problem) -> Selection:
        return _finished(attrs.evolve(on, method=method), size, allowances)

    found: dict[str, Selection] = {}
    for method in methods:
        if not (found and problem.is_late):
            found[str(method)] = run(method, learning if method in learners else problem)
    leader = found[str(problem.method)]
    if leader.trees is None and len(leader) == problem.info.size:
        return leader
    if count := _first_that_fit(problem, size if allowances else size or len(leader), allowances):
        found[FIRST_K] = quantised(data, data.first(count), problem.options.format)
        if has_targets and may_lack_offset(problem, found[FIRST_K]):
            by_targets = False
        elif has_targets and not by_targets:
            # However few they are. On 25 small data sets, a booster's log loss falls by 4.6 ± 1.5%.
            by_targets = Judging.by_targets(problem, rows).clearly_beats(found[FIRST_K], leader)
    report_progress("Comparing candidates")
    judging = Judging.by_targets(problem, rows) if by_targets else Judging.by_distance(problem)
    scores = {name: judging.lost(selection) for name, selection in found.items()}
    best = found[winner := min(scores, key=scores.__getitem__)]
    for method in learners:
        if str(method) == winner and by_targets:
            best = problem.in_time(functools.partial(run, method, problem), best)
    details = {"method": winner, "winner": winner, "candidates": scores}
    return best.noting(**details | {"judged_by": judging.measure} | best.details)


def _close_enough(problem: Problem, selection: Selection) -> Selection:
    """Double an imitation's size while it is far from the model, up to half of the pool."""
    size = len(selection)
    while selection.trees is not None and (size := 2 * size) <= problem.info.size / 2:
        if problem.is_late or Judging.by_distance(problem).unexplained(selection) <= _UNEXPLAINED:
            break
        larger = functools.partial(_best_candidate, problem, size, {})
        selection = problem.in_time(larger, selection)
    return selection


def _first_that_fit(problem: Problem, size: int | None, allowances: Allowances) -> int:
    counts = (int((each.cumsum() <= limit).sum()) for each, limit in allowances.values())
    return min([size or problem.info.size, *counts])
