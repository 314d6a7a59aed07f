"""What the candidates of a method such as `auto` are scored by: unseen targets, or the model."""

import functools

import attrs
import numpy as np

from ..data.leakage import are_training_rows
from ..interfaces import Objective
from ..models.rows import SelectionData
from ..registry import resolve
from ..values import Array, PoolOutputs, Selection
from ..values.targets import evening_weights
from .bias import is_biased
from .candidate import Candidate, full_prediction
from .criterion import Criterion, excess_of
from .problem import Problem


@attrs.frozen(eq=False)
class Judging:
    """A criterion with the rows that its candidates predict, and in words what it measures."""

    problem: Problem
    criterion: Criterion
    data: SelectionData
    measure: str

    @classmethod
    def by_targets(cls, problem: Problem, rows: Array) -> "Judging":
        """By the user's objective, or else by the model's own loss."""
        info, data, loss = problem.info, problem.data, problem.objective
        if not info.custom_objective:
            soft = "log-loss" if info.additive else "brier"
            loss = resolve(info.loss or (loss if info.classes is None else soft), Objective)
        criterion = Criterion.of_objective(loss, data, rows, full_prediction(problem))
        excess = excess_of(loss, _weights(problem, data.targets.y))
        measure = f"the '{loss}' beyond the full model's on {len(rows)} unseen rows"
        return cls(problem, attrs.evolve(criterion, excess=excess), data, measure)

    @classmethod
    def by_distance(cls, problem: Problem) -> "Judging":
        full = (fresh := fresh_rows(problem)).prediction
        distance = functools.partial(_distance, _weights(problem, full))
        criterion = Criterion.on(fresh, np.arange(len(full)), excess=distance, reference=full)
        measure = "the squared distance from the full model on synthetic rows"
        return cls(problem, criterion, fresh, measure)

    def candidate(self, selection: Selection) -> Candidate:
        return Candidate(selection, self.problem, self.data)

    def lost(self, selection: Selection) -> float:
        return self.criterion.lost(self.criterion.read(self.candidate(selection)))

    def clearly_beats(self, one: Selection, other: Selection) -> bool:
        """By two standard errors."""
        criterion = self.criterion.against(self.candidate(other)).with_errors(2)
        return criterion.is_beaten_by(self.candidate(one))

    def unexplained(self, selection: Selection) -> float:
        """Its loss, as a part of what the model's mean prediction would lose."""
        full = self.criterion.reference
        constant = self.criterion.lost(np.broadcast_to(full.mean(axis=0), full.shape))
        return self.lost(selection) / (constant or np.inf)


def fresh_rows(problem: Problem) -> SelectionData:
    """Rows that no method is fitted to. Without trees to make them by, the rows given."""
    if not (problem.info.trees or problem.info.monotone):
        return problem.data
    return problem.made_rows("fresh rows", problem.rows_to_imitate.synthetic)


def targets_can_judge(problem: Problem) -> bool:
    """Whether they are unseen, and the loss is known by which the model would be judged on them."""
    info, data = problem.info, problem.data
    if data.dataset.y is None or are_training_rows(data):
        return False
    is_known = info.custom_objective or info.loss is not None
    return is_known or not is_biased(data.targets, full_prediction(problem))


def may_lack_offset(problem: Problem, first: Selection) -> bool:
    """Whether a booster with its own loss may have been trained beside an offset, such as exposure.

    Without that it misses the targets, which would favour the rounds that happen to be nearer. The
    signs are that its `first` rounds lack mostly a constant or, under a log link, predict too much.
    An overfitted model's later rounds vary far more than they shift, and it predicts too little.
    """
    data = problem.data
    if problem.info.loss in (None, "ndcg"):
        return False
    own, full = Candidate(first, problem, data).prediction, data.prediction
    if data.some_outputs.link != "exp":
        return bool(abs(np.mean(full - own)) > np.std(full - own))
    is_shifted = abs(np.log(full.mean() / own.mean())) > np.std(np.log(full / own))
    return bool(is_shifted or (is_biased(data.targets, own) and own.mean() > data.targets.prior))


def _weights(problem: Problem, values: Array) -> Array | float:
    """Of each regression target. By default they count alike."""
    info = problem.info
    evens = info.n_targets > 1 and not (info.multi_label or info.custom_objective)
    return evening_weights(values) if evens else 1.0


def _distance(weights: Array | float, _: PoolOutputs, prediction: Array, reference: Array) -> float:
    return float(((prediction - reference) ** 2 * weights).sum() / len(reference))
