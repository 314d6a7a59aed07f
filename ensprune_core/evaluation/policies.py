"""A policy beside the ways of asking every row alike, in score against mean cost."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..models.pruned import PrunedEnsemble
from ..models.wrapped import without_threshold
from ..routing.fitting import policy_on
from ..routing.request import Request
from ..values import Policy, Selection, Stage
from ..values.progress import steps
from .intervals import MetricResult, score_rows
from .metrics import Metric
from .scoring import TrainTestSplit
from .truth import Prediction

_MOST_SINGLES = 30


@attrs.frozen(eq=False)
class TestedPolicy:
    """On the test rows: its prediction, its mean cost, and the part that stops at each stage."""

    policy: Policy
    prediction: Prediction
    cost: float
    stopped: list[float]

    @classmethod
    def of(cls, policy: Policy, split: TrainTestSplit) -> "TestedPolicy":
        """With the members of the split's own pool."""
        pool = without_threshold(split.data.pool)[0]
        model = PrunedEnsemble(pool, Selection(range(pool.info.size)), policy=policy)
        return cls.of_model(model, split)

    @classmethod
    def of_model(cls, model: PrunedEnsemble, split: TrainTestSplit) -> "TestedPolicy":
        policy, weights = model.routed.policy, split.truth.targets.row_weights
        stages = model.routed.walk(X := model.transform(split.truth.X))[1]
        stopped = np.bincount(stages, weights, len(policy.stages)) / weights.sum()
        cost = float(np.average(model.routed.costs(X, stages), weights=weights))
        return cls(policy, split.predict_with(model), cost, stopped.tolist())

    @property
    def worst_cost(self) -> float:
        return float(self.policy.stage_costs[-1])

    def first_k(self, n_members: int) -> int:
        """The fewest first members that cost as much as it does on average."""
        together = member_costs(self.policy, n_members)
        return min(n_members, 1 + int(together.searchsorted(self.cost * (1 - 1e-9))))


def _baselines(policy: Policy, split: TrainTestSplit, singles: bool) -> dict[str, TestedPolicy]:
    """Keyed by what the policy was compared with, then by "only NAME"."""
    stages = dict(policy.baselines)
    if singles and stages and len(policy.names) <= _MOST_SINGLES:
        stages |= {f"only {name}": Stage(members=[i]) for i, name in enumerate(policy.names)}
    plain = attrs.evolve(policy, stopped=None, dynamic=None)
    fixed = {key: attrs.evolve(plain, stages=[own]) for key, own in stages.items()}
    return {key: TestedPolicy.of(own, split) for key, own in fixed.items()}


def member_costs(policy: Policy, n_members: int) -> Any:
    """What the first 1, 2, ... members of the pool cost together."""
    if policy.prefixes:
        return np.interp(np.arange(1, n_members + 1), [0, *policy.prefixes], [0, *policy.costs])
    return np.resize(policy.costs, n_members).cumsum()  # It may be the policy of a pruned model.


@attrs.frozen(eq=False)
class PolicyEvaluation:
    """A policy's results, beside those of what it is compared with."""

    tested: dict[str, TestedPolicy]
    results: list[MetricResult]
    #: The mean and the worst cost of each model that has a score.
    costs: dict[str, tuple[float, float]]
    scores: dict[str, Any]

    @classmethod
    def of(
        cls,
        pruned: TestedPolicy,
        split: TrainTestSplit,
        metrics: list[Metric],
        singles: bool = True,
    ) -> "PolicyEvaluation":
        policy, size = pruned.policy, split.data.info.size
        tested = {"pruned": pruned} | _baselines(policy, split, singles)
        together = member_costs(policy, size)
        first = {"full": size, "first_k": pruned.first_k(size)}
        predictions = {"pruned": pruned.prediction}
        predictions |= {key: split.predict_first(count) for key, count in first.items()}
        predictions |= {key: own.prediction for key, own in tested.items()}
        costs = {key: (own.cost, own.worst_cost) for key, own in tested.items()}
        costs |= {key: (float(together[count - 1]),) * 2 for key, count in first.items()}
        if policy.dynamic is not None:
            votes = policy.dynamic.plain_votes(split.test.dataset.X, len(policy.classes))
            predictions["neighbours"] = Prediction.of(votes, votes, split.truth.targets.n_classes)
            costs["neighbours"] = (0.0, 0.0)
        results = [MetricResult.of(metric, split.truth, predictions) for metric in metrics]
        scores = score_rows(results, split.truth, predictions)
        return cls(tested, results, {key: costs[key] for key in predictions}, scores)

    @property
    def frame(self) -> Any:
        """What `evaluate` returns."""
        rows = dict(self.scores)
        for place, name in enumerate(("cost", "worst_cost")):
            rows[name] = {key: own[place] for key, own in self.costs.items()}
            rows[name] |= {
                "ratio": rows[name]["pruned"] / rows[name]["full"],
                "greater_is_better": False,
            }
        for place, share in enumerate(self.tested["pruned"].stopped, start=1):
            rows[f"stops_at_stage_{place}"] = {"pruned": share}
        return pd.DataFrame.from_dict(rows, orient="index").loc[list(rows)].rename_axis("metric")


def policies_by_cost(
    request: Request, split: TrainTestSplit, metric: Metric, budgets: Sequence[float]
) -> Any:
    """The frame that `curve` returns for a router."""
    rows: dict[float, dict[str, Any]] = {}
    with steps("Computing the curve", len(budgets)) as advance:
        for budget in budgets:
            options = attrs.evolve(request.options, max_cost=budget)
            policy = policy_on(split.data, attrs.evolve(request, options=options))
            tested = TestedPolicy.of(policy, split)
            (result,) = PolicyEvaluation.of(tested, split, [metric], singles=False).results
            rows[tested.cost] = {
                "cost": tested.cost,
                "size": len(policy.members),
                **result.scores,
                **result.bounds,
                "worst_cost": tested.worst_cost,
                "stopped": tested.stopped,
                "members": [policy.names[member] for member in policy.members],
            }
            advance()
    frame = pd.DataFrame([rows[cost] for cost in sorted(rows)])
    frame.attrs |= {"metric": metric.label, "by": "cost"}
    return frame
