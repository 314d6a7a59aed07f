"""Running a method once. Nothing else tells a pruner from a compressor."""

import functools
import time

import attrs
import numpy as np

from ..interfaces import Compressor, Pruner
from ..judges import judge_for
from ..models.blending import tie_breakers
from ..models.summed_forests import ForestAsMean, is_summed_forest
from ..values import PoolOutputs, RunContext, Selection
from ..values.progress import report_progress
from ..values.randomness import stream
from ..values.targets import stacked_targets
from .bias import BIAS_KEPT, weights_keeping_bias
from .budgets import Allowances, as_budget, best_affordable
from .components import Components
from .problem import Problem


def run_once(problem: Problem, size: int | None, allowances: Allowances) -> Selection:
    """For a pool of one ensemble."""
    run = _fit_trees if problem.fits_trees else _choose_members
    return run(problem, size, allowances)


def _fit_trees(problem: Problem, size: int | None, allowances: Allowances) -> Selection:
    import joblib

    method, data, options = problem.method, problem.data, problem.options
    assert isinstance(method, Compressor) and data.pool.nodes is not None
    deadline = problem.deadline if options.time_limit else None
    budget = attrs.evolve(as_budget(size, allowances, data.pool.nodes), deadline=deadline)
    context = RunContext(
        rng=stream(options.random_state, "method"),
        objective=problem.objective,
        deadline=deadline,
        n_jobs=joblib.effective_n_jobs(options.n_jobs),
        cache=problem.cache.setdefault(str(method), {}),
        teacher=data.pool.teacher,
        max_rows=data.pool.max_rows,
    )
    X, y, weights = data.dataset.X, data.dataset.y, data.targets.row_weights
    data.pool.check_reproduces_model(X)
    mean = ForestAsMean(data.pool) if method.imitates and is_summed_forest(data) else None
    selection = method._selection(mean or data.pool, X, y, weights, budget, context)
    if selection is None:
        selection = data.full_pool
    elif mean is not None:
        selection = mean.summed(selection)
    nodes = data.pool.nodes_of(selection)
    if len(selection) > (size or np.inf) or nodes > (budget.max_nodes or np.inf):
        raise method.broke("budget", "went over its budget")
    return selection


def _choose_members(problem: Problem, size: int | None, allowances: Allowances) -> Selection:
    # An ordering keeps `prune` for its later steps, so that must not hold the rows or the model.
    components = Components(problem.options, problem.info, *problem)
    prune = functools.partial(_prune, components, problem.data.pool.is_saved, problem.deadline)
    outputs = stacked_targets(problem.outputs(), evens=not problem.info.custom_objective)
    details = {}
    if problem.keeps_bias:
        full = problem.search_fusion.checked_fuse(outputs)
        if (weights := weights_keeping_bias(outputs, full, problem.info.boosted)) is not None:
            outputs, details = outputs.adding(row_weights=weights), {"bias": BIAS_KEPT}
    if not allowances:
        return prune(outputs, size).noting(**details)
    return best_affordable(components, outputs, prune, size, allowances).noting(**details)


def _prune(
    components: Components, is_saved: bool, deadline: float, outputs: PoolOutputs, size: int | None
) -> Selection:
    assert isinstance(components.method, Pruner)

    def go_on(done: int, total: int) -> bool:
        report_progress("Searching", done, total)
        return time.monotonic() < deadline

    # A fitted model breaks ties as its library does.
    ties = tie_breakers(outputs, components.search_fusion) if is_saved else None
    judge = judge_for(outputs, components.search_fusion, components.objective, go_on, ties)
    rng = stream(components.options.random_state, "method")
    selection = components.method.checked_select(outputs, size, judge, rng)
    if selection._path is not None:
        selection._path.origin = (
            functools.partial(_prune, components, is_saved, np.inf, size=size),
            outputs,
        )
    return selection
