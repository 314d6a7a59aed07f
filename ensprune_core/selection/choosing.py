"""Running a method on each ensemble and, where it offers several, measuring which is best."""

import functools
from typing import cast

import attrs
import numpy as np

from ..data.leakage import are_training_rows
from ..exports.quantising import quantised
from ..interfaces import Compressor, Method, Objective
from ..models.rows import SelectionData
from ..registry import resolve
from ..trees.calibrating import calibrated
from ..values import Array, PoolOutputs, Selection
from ..values.progress import report_progress
from ..values.randomness import stream
from ..values.selection import of_pool
from ..values.targets import evening_weights
from .budgets import Allowances
from .candidate import Candidate, full_prediction
from .criterion import Criterion, excess_of
from .options import n_kept
from .problem import Problem
from .rare_classes import weighted_as_trained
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
    selection, method, pool = run_once(problem, size, allowances), problem.method, problem.data.pool
    if isinstance(method, Compressor):
        imitates = method.imitates and selection.trees is not None
    else:
        imitates = problem.has_candidates and len(selection) < problem.info.size
    if imitates and problem.info.fusion in ("average", "sum"):
        link = selection.refit.link if selection.refit and selection.refit.merge else None
        link = link or (pool.tree_pool if problem.fits_trees else problem.data.some_outputs).link
        if problem.info.classes is not None or link == "exp":
            own = Candidate(selection, problem, fresh := _fresh_rows(problem)).prediction
            selection = calibrated(selection, link, own, fresh.prediction, problem.info.outliers)
    selection = quantised(problem.data, selection, problem.options.format)
    return selection.noting(method=str(method))


def _best_candidate(problem: Problem, size: int | None, allowances: Allowances) -> Selection:
    """Of the method that was chosen, its rivals and the first k, the one that loses least."""
    data, methods = problem.data, [problem.method, *problem.options.method.rivals(problem.info)]
    has_targets = data.dataset.y is not None and not are_training_rows(data)
    by_targets = has_targets and len(data.dataset) >= ROWS_TO_JUDGE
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
        by_targets = by_targets or (has_targets and _clearly_beats(found[FIRST_K], leader, problem))
    report_progress("Comparing candidates")
    criterion, judging, judged_by = _criterion(problem, rows if by_targets else None)
    scores = {
        name: criterion.lost(criterion.read(Candidate(selection, problem, judging)))
        for name, selection in found.items()
    }
    best = found[winner := min(scores, key=scores.__getitem__)]
    for method in learners:
        if str(method) == winner and by_targets:
            best = problem.in_time(functools.partial(run, method, problem), best)
    details = {"method": winner, "winner": winner, "candidates": scores, "judged_by": judged_by}
    return best.noting(**details | best.details)


def _close_enough(problem: Problem, selection: Selection) -> Selection:
    """Double an imitation's size while it is far from the model, up to half of the pool."""
    while selection.trees is not None and 4 * len(selection) <= problem.info.size:
        criterion, fresh, _ = _criterion(problem, None)
        missed = criterion.lost(criterion.read(Candidate(selection, problem, fresh)))
        variance = criterion.lost(np.broadcast_to((full := fresh.prediction).mean(0), full.shape))
        if missed <= _UNEXPLAINED * variance or problem.is_late:
            break
        larger = functools.partial(_best_candidate, problem, 2 * len(selection), {})
        selection = problem.in_time(larger, selection)
    return selection


def _clearly_beats(one: Selection, other: Selection, problem: Problem) -> bool:
    """By two standard errors on all the rows' targets, however few they are.

    On 25 small data sets, heeding that lowers a booster's log loss by 4.6 ± 1.5%.
    """
    criterion, data, _ = _criterion(problem, np.arange(len(problem.data.dataset)))
    criterion = criterion.against(Candidate(other, problem, data)).with_errors(2)
    return criterion.is_beaten_by(Candidate(one, problem, data))


def _first_that_fit(problem: Problem, size: int | None, allowances: Allowances) -> int:
    counts = (int((each.cumsum() <= limit).sum()) for each, limit in allowances.values())
    return min([size or problem.info.size, *counts])


def _criterion(problem: Problem, rows: Array | None) -> tuple[Criterion, SelectionData, str]:
    """By the targets of `rows` or, without any, by the distance from the model on fresh rows."""
    info, data = problem.info, problem.data
    evens = info.n_targets > 1 and not (info.multi_label or info.custom_objective)
    if rows is None:
        full = (fresh := _fresh_rows(problem)).prediction
        distance = functools.partial(_distance, evening_weights(full) if evens else 1.0)
        criterion = Criterion.on(fresh, np.arange(len(full)), excess=distance, reference=full)
        return criterion, fresh, "the squared distance from the full model on synthetic rows"
    usual = "squared-error" if info.classes is None else "log-loss" if info.additive else "brier"
    loss = problem.objective if info.custom_objective else resolve(info.loss or usual, Objective)
    criterion = Criterion.of_objective(loss, data, rows, full := full_prediction(problem))
    if info.classes is not None and not info.custom_objective:
        targets = weighted_as_trained(data.targets, full).rows(rows)
        criterion = attrs.evolve(criterion, targets=targets)
    if evens:
        criterion = attrs.evolve(criterion, excess=excess_of(loss, evening_weights(data.targets.y)))
    return criterion, data, f"the '{loss}' beyond the full model's on {len(rows)} unseen rows"


def _distance(weights: Array | float, _: PoolOutputs, prediction: Array, reference: Array) -> float:
    return float(((prediction - reference) ** 2 * weights).sum() / len(reference))


def _fresh_rows(problem: Problem) -> SelectionData:
    """Rows that no method is fitted to. Without trees to make them by, the rows given."""
    if not (problem.info.trees or problem.info.monotone):
        return problem.data
    if "fresh rows" not in problem.cache:
        rng = stream(problem.options.random_state, "fresh rows")
        problem.cache["fresh rows"] = problem.data.synthetic(rng)
    return cast("SelectionData", problem.cache["fresh rows"])
