"""Cascades of unlike members, which are judged by the targets and set against fixed subsets."""

import math

import attrs
import numpy as np

from ..models.rows import SelectionData
from ..registry.applicable import check_applicable
from ..selection import tolerance
from ..selection.bias import BIAS_KEPT, WeightedError
from ..selection.costs import ROUNDING
from ..selection.criterion import Criterion, excess_of
from ..selection.front import Front
from ..selection.options import FULL
from ..selection.problem import Problem
from ..values import Array, EnspruneError, Policy, PoolOutputs, Selection, Stage
from ..values.answers import form_of
from ..values.randomness import stream
from .request import Request

#: Under a tolerance, each budget that is tested is this part of what the last policy cost.
_STEP = 2**-0.25


def cascade_for(data: SelectionData, request: Request) -> Policy:
    given = Problem.for_rows(request.options, data).costs
    costs = given.by(given.unit_of_asking).each
    outputs = _answers(data).adding(costs=costs)
    check_applicable(request.router, outputs.info)
    saved = SelectionData.from_outputs(outputs)
    problem = Problem.of(attrs.evolve(request.options, method="reduce-error", costs=None), saved)
    whole, max_cost = _whole_model(data, outputs), request.options.max_cost or math.inf
    competes = whole.prefixes and costs.sum() <= max_cost * ROUNDING
    full = data.prediction if competes else None
    if request.options.objective is None and not data.pool.is_saved:
        request = attrs.evolve(request, aim=WeightedError.keeping_bias(outputs, data.prediction))
    if request.options.tolerance is not None:
        return _cheapest(problem, request, request.options.tolerance, whole, full)
    policy = _most_accurate(problem, request, max_cost)
    excess = excess_of(request.aim or problem.objective)
    if full is None or excess(outputs, policy.predict_proba(outputs), full) <= 0:
        return policy
    return attrs.evolve(whole, details={"note": "No cascade beats the full pool, so it answers."})


def _answers(data: SelectionData) -> PoolOutputs:
    """With probabilities, unless the members vote for other classes, as under a threshold."""
    outputs = data.outputs(data.info.probabilities)
    if data.info.fusion != "majority" or not outputs.has("probabilities"):
        return outputs
    return data.outputs(np.array_equal(outputs.labels, outputs.probabilities.argmax(axis=2)))


def _whole_model(data: SelectionData, outputs: PoolOutputs) -> Policy:
    """The user's model as a policy. A stack or a hard vote is no mean of its members' answers."""
    policy = _policy(outputs, [_asking_all(outputs.whole)])
    is_mean = data.info.fusion == "average" or policy.reads != "probabilities"
    if data.pool.is_saved or (is_mean and not data.pool.adapter.refits):
        return policy
    return Policy(
        stages=[Stage(members=[0])],
        classes=policy.classes,
        names=["the full pool"],
        costs=policy.stage_costs,
        reads="probabilities",
        prefixes=[data.info.size],
    )


def _most_accurate(problem: Problem, request: Request, max_cost: float) -> Policy:
    """The router's cascade, if it is two standard errors better than the best fixed subset."""
    outputs, objective = problem.data.outputs(True), request.aim or problem.objective
    problem, rows = attrs.evolve(problem, objective=objective), np.arange(outputs.n_rows)
    assert outputs.costs is not None
    if outputs.costs.min() > max_cost:
        raise EnspruneError(f"The cheapest member costs {outputs.costs.min():g}. Raise max_cost.")
    front, limit = Front.of(problem), min(max_cost, outputs.costs.sum())
    fixed = {
        "best_single": front.within({"size": 1, "cost": limit}).selection,
        "fixed": front.within({"cost": limit}).selection,
    }
    policies = {name: _policy(outputs, [_asking_all(own)]) for name, own in fixed.items()}
    predictions = {name: own.predict_proba(outputs) for name, own in policies.items()}
    best = min(fixed, key=lambda name: objective.loss(outputs, predictions[name]))
    baselines = {
        "best_single": policies["best_single"].stages[0],
        "fixed": policies[best].stages[0],
    }
    proposed = checked_cascade(problem, request, max_cost)
    prediction, reference = proposed.predict_proba(outputs), predictions[best]
    excess = excess_of(objective)
    if objective.counts_errors:  # With many classes, the labels alone are far quicker to resample.
        excess = _more_errors
        prediction = prediction.argmax(axis=1)
        reference = reference.argmax(axis=1)
    criterion = Criterion.on(problem.data, rows, excess=excess, reference=reference).with_errors(2)
    if criterion.bound(criterion, prediction, None) >= 0:
        proposed = policies[best]
    what = "one member" if len(proposed.members) == 1 else "a fixed subset"
    details = {"bias": BIAS_KEPT} if request.aim else {}
    if len(proposed.stages) == 1:
        details["note"] = f"No cascade beats {what}, so every row is asked alike."
    return attrs.evolve(proposed, baselines=baselines, details=details)


def _more_errors(targets: PoolOutputs, labels: Array, reference: Array) -> float:
    more = 1.0 * (labels != targets.y) - (reference != targets.y)
    return float(np.average(more, weights=targets.row_weights))


def checked_cascade(problem: Problem, request: Request, max_cost: float) -> Policy:
    """Run the router, and check that its result keeps the contract."""
    outputs, router = problem.data.outputs(True), request.router
    rng = stream(request.options.random_state, "router")
    stages = router.fit(outputs, max_cost, problem.objective, rng)
    try:
        policy = _policy(outputs, list(stages))
    except (EnspruneError, TypeError) as error:
        raise router.broke("shape", f"returned no valid stages ({error})") from error
    if _mean_cost(policy, outputs) > max_cost * ROUNDING:
        raise router.broke("budget", "went over its mean cost")
    return policy


def _cheapest(
    problem: Problem, request: Request, allowed: float, whole: Policy, full: Array | None
) -> Policy:
    """Ever lower budgets are tested on held-out rows until one fails, as sizes are for `select`.

    `full` is what the `whole` model predicts for the rows, where its members' outputs do not tell.
    """
    front, criterion = tolerance.held_to(problem, allowed)
    criterion = criterion if full is None else attrs.evolve(criterion, reference=full)
    reference, name, criterion = tolerance.referenced(front, criterion)
    tolerance.check_not_trivial(problem, criterion)
    outputs, fitting = problem.data.outputs(True), front.fitting.data.outputs(True)
    assert outputs.costs is not None
    passed = whole if name == FULL else _policy(outputs, [_asking_all(reference)])
    cost, tested = passed.stage_costs[0], []
    while cost > outputs.costs.min() * ROUNDING:
        policy = _most_accurate(front.fitting, request, max(_STEP * cost, outputs.costs.min()))
        prediction: Array = policy.predict_proba(outputs)
        lost, bound = criterion.lost(prediction), criterion.bound(criterion, prediction, None)
        cost, known = _mean_cost(policy, fitting), bound if bound < np.inf else None
        tested.append({"cost": cost, "lost": lost, "bound": known})
        if bound > allowed:
            break
        passed = policy
    details = passed.details | {"tolerance": tolerance.record(front, criterion, tested, name)}
    if not passed.baselines:
        whom = "the full pool" if name == FULL else name
        details["note"] = f"No cheaper policy was shown to match {whom}, so that answers every row."
    return attrs.evolve(passed, details=details)


def _asking_all(selection: Selection) -> Stage:
    return Stage(
        members=selection.indices, weights=selection.weights if np.ptp(selection.weights) else None
    )


def _policy(outputs: PoolOutputs, stages: list[Stage]) -> Policy:
    assert outputs.classes is not None and outputs.costs is not None
    names, reads = outputs.names, form_of(outputs)
    return Policy(
        stages=stages, classes=outputs.classes, names=names, costs=outputs.costs, reads=reads
    )


def _mean_cost(policy: Policy, outputs: PoolOutputs) -> float:
    return float(np.average(policy.cost(outputs), weights=outputs.row_weights))
