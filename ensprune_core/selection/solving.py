"""From a problem to the selection that its options ask for."""

from ..exports.quantising import quantised
from ..models.building import warn_of_ties
from ..values import Selection, warn
from ..values.selection import of_pool
from .front import Front
from .problem import Problem
from .sizing import by_default
from .tolerance import within_tolerance


def solve(problem: Problem) -> Selection:
    options, n_members = problem.options, problem.info.size
    unread = problem.info.custom_objective and not problem.method.reads_objective
    if (options.size or 0) > n_members:
        warn(f"size is {options.size} but the pool has {n_members} members, so that is the cap.")
    if options.tolerance is not None:
        selection = within_tolerance(problem, options.tolerance)
    elif not options.limits_size:
        selection = by_default(problem)
    else:
        if unread and problem.method == options.method:
            warn(
                f"The objective '{problem.objective}' is not used: '{problem.method}' fits trees "
                "in its own way. The method 'auto' judges its candidates by it, and with no size "
                "or budget it sets the size."
            )
        selection = Front.of(problem).within(problem.costs.limits).selection
    selection = quantised(problem.data, selection, options.format)
    warn_of_ties(problem.data, selection, options.fusion)
    return of_pool(selection, n_members).noting(**_described(problem, selection))


def _described(problem: Problem, selection: Selection) -> dict[str, object]:
    options, data, costs, name = problem.options, problem.data, problem.costs, str(problem.method)
    rows = "unseen rows" if problem.needs_unseen_rows else "the rows given"
    details: dict[str, object] = {
        "method": name
        if problem.method == options.method
        else selection.details.get("winner", name),
        "validation": data.validation or rows,
    }
    if options.format is not None:
        details |= {"format": str(options.format), "bytes": costs.by("bytes").of(selection)}
    if not selection.has_new_splits:
        if names := data.names(or_positions=costs.are_given):
            details["names"] = [names[i] for i in selection.indices]
        if costs.are_given:
            cost = costs.by("cost")
            details |= {"cost": cost.of(selection), "pool_cost": cost.of(data.full_pool)}
    return details
