"""The cheapest candidate that is, with a stated confidence, about as good as a reference."""

import functools
import math
import statistics
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from ..interfaces import Objective
from ..registry import resolve
from ..registry.applicable import why_declined
from ..values import Array, EnspruneError, PoolOutputs, Selection, shares, warn
from ..values.randomness import stream
from ..values.targets import variances
from .candidate import Candidate, full_prediction
from .choosing import run_method
from .criterion import Criterion, excess_of, reads_only_labels
from .front import Front
from .options import BEST, FULL
from .paired import FEWEST_UNITS, one_mistake, paired_bound
from .problem import Problem

_RESAMPLES = 200
_ASSUMPTION = "that no new row divides the members more than the worst of these rows does"


def within_tolerance(problem: Problem, tolerance: float) -> Selection:
    """Where no candidate passes, the reference itself."""
    data, options = problem.data, problem.options
    if not data.info.predicts_targets:
        raise EnspruneError(
            "tolerance compares predictions with targets, and this model's scores are on another "
            "scale, as a ranker's are. Give a size or a budget."
        )
    if not can_test(problem):
        raise EnspruneError("tolerance needs rows with targets that no member has seen.")
    front, criterion = held_to(problem, tolerance)
    by_cost = problem.costs.are_given and (options.costs is not None or options.reference != FULL)
    reference, name, criterion = referenced(front, criterion)
    check_not_trivial(problem, criterion)
    unit = "cost" if by_cost else "size"
    below = None if name == FULL else problem.costs.by(unit).of(reference)
    passed, tests = certified(front, criterion, unit=unit, below=below)
    met = passed is not None or options.reference != FULL
    if not met and tests["tested"]:
        advice = "Supply more rows, raise tolerance, or give a size."
        warn(f"{why_unmet(tests)} The full pool is kept. {advice}")
    selection = attrs.evolve(passed.selection if passed else reference, tolerance_met=met)
    return selection.noting(tolerance=tests | {"met": met, "reference": name})


def can_test(problem: Problem) -> bool:
    data = problem.data
    return data.info.labelled and not data.in_sample and not data.info.masked


def held_to(problem: Problem, tolerance: float) -> tuple[Front, Criterion]:
    """A front with rows held out, and the criterion of a tolerance against the full pool."""
    rng, objective = stream(problem.options.random_state, "tolerance"), problem.objective
    front = Front.of(problem, rng)
    criterion = Criterion.of_objective(
        objective, problem.data, front.rows, full_prediction(problem)
    )
    if _measure(objective) == "R²":  # It is the squared error over the targets' variance.
        scales = variances(criterion.targets.y, criterion.targets.row_weights)
        criterion = attrs.evolve(criterion, excess=excess_of(objective, 1 / scales))
    seed, members = int(rng.integers(2**31)), problem.data.known_outputs
    bound = functools.partial(_upper_bound, problem, seed, members)
    return front, attrs.evolve(criterion, allowed=tolerance, bound=bound)


def certified(
    front: Front,
    criterion: Criterion,
    also: Callable[[Candidate, bool], bool] = lambda candidate, is_first: True,
    **search: Any,
) -> tuple[Candidate | None, dict[str, Any]]:
    """The cheapest candidate that meets the criterion and `also`, and the record of the tests."""
    tested = []

    def passes(candidate: Candidate, is_first: bool) -> bool:
        lost, bound = criterion.lost(criterion.read(candidate)), criterion.at_most(candidate)
        known = bound if bound < np.inf else None
        tested.append({"size": len(candidate), "lost": lost, "bound": known})
        return bound <= criterion.allowed and also(candidate, is_first)

    passed = front.cheapest(passes, **search)
    return passed, record(front, criterion, tested, FULL) | {"met": passed is not None}


def record(front: Front, criterion: Criterion, tested: list[Any], reference: str) -> dict[str, Any]:
    """For `details`."""
    objective = front.problem.objective
    return {
        "tolerance": criterion.allowed,
        "measure": _measure(objective),
        "confidence": front.problem.options.confidence,
        "reference": reference,
        "rows": len(front.rows),
        "tested": tested,
    } | ({} if _is_by_labels(objective, criterion) else {"assumes": _ASSUMPTION})


def _is_by_labels(objective: Objective, criterion: Criterion) -> bool:
    reference = criterion.reference[criterion.rows]
    return objective.counts_errors or reads_only_labels(objective, criterion.targets, reference)


def why_unmet(record: dict[str, Any]) -> str | None:
    (size, lost, bound), tolerance = record["tested"][0].values(), record["tolerance"]
    if bound is not None and bound <= tolerance:
        return None
    cause = f"Even {size} members lose more than"
    if lost <= tolerance or bound is None:
        cause = f"{record['rows']} rows are too few to tell whether {size} members lose less than"
    return f"{cause} {tolerance:g} (lost {lost:.4f}, at most {bound or math.inf:.4f})."


def best_member(problem: Problem) -> Selection | None:
    """The one with the lowest loss on its own, where members can be judged by the targets."""
    options = attrs.evolve(problem.options, method="best-single", format=None)
    best = Problem.for_rows(options, problem.data)
    if any(why_declined(own.method, own.info) for own in best.ensembles):
        return None
    return run_method(best, 1)


def referenced(front: Front, criterion: Criterion) -> tuple[Selection, str, Criterion]:
    """What the option `reference` stands for, its name, and the criterion against it."""
    problem, reference = front.problem, front.problem.options.reference
    if reference == FULL:
        return problem.data.full_pool, FULL, criterion
    names = problem.data.some_outputs.names
    if problem.info.additive:
        raise EnspruneError(
            "Members that add up, as boosting rounds do, predict nothing alone, so none can be "
            "the reference. Leave out reference."
        )
    if reference == BEST and (best := best_member(problem)) is not None:
        reference = names[best.indices[0]]
    if reference not in names:
        raise EnspruneError(
            f"reference must be 'full', 'best' or a member's name such as {names[0]!r}, got "
            f"{reference!r}."
        )
    member = Selection([names.index(reference)], [1.0])
    return member, reference, criterion.against(front.candidate(member))


def _measure(objective: Objective) -> str:
    if objective == resolve("squared-error", Objective):
        return "R²"
    return "accuracy" if objective.counts_errors else str(objective)


def check_not_trivial(problem: Problem, criterion: Criterion) -> None:
    """A trivial tolerance of 1 or more was likely meant in per cent, and is refused."""
    if (lost := criterion.lost(criterion.constant)) > criterion.allowed:
        return
    constant = "the commonest class" if criterion.targets.n_classes else "the mean"
    cause = (
        f"Always predicting {constant} would meet this tolerance too: it loses {lost:.4f} in "
        f"{_measure(problem.objective)}."
    )
    if criterion.allowed >= 1:
        raise EnspruneError(f"{cause} Give the tolerance in those units, such as 0.01 for a point.")
    other = ", or pass an objective such as 'average_precision'" * problem.objective.counts_errors
    warn(f"{cause} So the result may be of no use. Lower the tolerance{other}.")


def _upper_bound(
    problem: Problem,
    seed: int,
    members: PoolOutputs | None,
    criterion: Criterion,
    prediction: Array,
    size: int | None,
) -> float:
    """On what a prediction loses, at the options' confidence."""
    targets, units, confidence = criterion.targets, criterion.units, problem.options.confidence
    small, reference = prediction[criterion.rows], criterion.reference[criterion.rows]
    n_units = units.max() + 1
    is_even = n_units == targets.n_rows and not np.ptp(targets.row_weights)
    if problem.objective.counts_errors and is_even:
        right, rival = (p.argmax(axis=1) == targets.y for p in (small, reference))
        worse, better = int((rival & ~right).sum()), int((right & ~rival).sum())
        return paired_bound(worse, better, n_units, confidence)
    if n_units < FEWEST_UNITS:
        return np.inf
    rng, losses = np.random.default_rng(seed), []
    for _ in range(_RESAMPLES):
        counts = np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)
        weights = targets.row_weights * counts[units]
        # A resample without the rare class says nothing about it.
        if not targets.n_classes or np.ptp(targets.y[weights > 0]) or not np.ptp(targets.y):
            losses.append(criterion.excess(targets.adding(row_weights=weights), small, reference))
    # Losses are skewed, so the normal quantile is taken at half the stated risk.
    margin = statistics.NormalDist().inv_cdf((1 + confidence) / 2) * float(np.std(losses))
    # A bootstrap cannot see absent rows, which may be this frequent and still not turn up.
    # Each counts as much as the unit that holds a typical part of the weight.
    step = float(np.sum(shares(np.bincount(units, targets.row_weights)) ** 2))
    if targets.n_classes:
        if _is_by_labels(problem.objective, criterion):
            small = np.eye(targets.n_classes)[small.argmax(axis=1)]
        mistake = one_mistake(
            lambda own: criterion.excess(targets, own, reference), targets, units, small, reference
        )
        step = max(step, mistake)
    absent, lost = -math.log(1 - confidence) * step, criterion.lost(prediction)
    # Nothing can be far off where only the order counts, as it does for NDCG.
    if targets.n_classes or not criterion.excess(targets, 2 * reference, reference):
        return lost + max(margin, absent)
    # So there may be more like the row, of all, on which the two models differ most. Where the
    # members differ widely, those kept may have agreed with the rest by luck, so the difference is
    # at least two standard errors of a mean of `size` members.
    gaps = np.abs(prediction - criterion.reference)
    if size and members is not None and members.has("values"):
        spread = members.values.std(axis=0, ddof=1)
        gaps = np.maximum(gaps, 2 * spread * math.sqrt(1 / size - 1 / members.n_members))
    target = np.take_along_axis(criterion.reference, gaps.argmax(axis=0, keepdims=True), axis=0)
    widened = attrs.evolve(
        targets,
        y=(y := np.r_[targets.y, target.reshape(1, *targets.y.shape[1:])]),
        values=np.empty((0, *y.shape)),
        row_weights=np.append(targets.row_weights, absent * targets.row_weights.sum()),
        groups=np.append(units, n_units) if targets.has("groups") else None,
    )
    small, reference = np.r_[small, target + gaps.max(axis=0)], np.r_[reference, target]
    return max(criterion.excess(widened, small, reference), lost) + margin
