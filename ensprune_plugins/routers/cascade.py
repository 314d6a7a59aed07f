"""Asking cheap members first, and others only while the answer is in doubt."""

import functools
import itertools
from collections.abc import Sequence

import attrs
import numpy as np
from attrs.validators import ge, le

from ensprune_core import Array, Objective, PoolOutputs, Router, Stage

from .chains import Binned, Chain
from .votes import Votes

_MOST_MEMBERS, _FINALISTS = 10, 8
#: A class needs this many mistakes at a stage to move halfway from the stage's common scale.
_PRIOR_MISTAKES = 300
#: Early stages see more rows, so their scales are raised by this power of the members asked.
_EARLY_CAUTION = 0.15


@attrs.define(kw_only=True)
class Cascade(Router):
    """Asks up to `depth` members in turn, and stops once their weighted vote is clear.

    A vote weighs more where its member's confidence has proved reliable for that class. Without
    confidences, that leaves agreement. Every order of the ten members that give most for their cost
    is tried with one threshold a stage. The best orders then get a threshold for each class, which
    stays near the common one unless the class has many rows.

    To leave a forest or a booster, each stage's threshold follows the root mean square lead of the
    rows that it would get wrong.
    """

    reference = "Chen, Zaharia and Zou 2020"
    reading = "the vote of all members asked, where FrugalML takes the last one's answer"
    cost = "N for each of up to 820 orders"

    depth: int = attrs.field(default=3, validator=[ge(1), le(3)])

    def fit(
        self, outputs: PoolOutputs, max_cost: float, objective: Objective, rng: np.random.Generator
    ) -> Sequence[Stage]:
        chains = outputs.cached(f"{self} {objective}", lambda: self._chains(outputs, objective))
        promises = np.array([chain.promise(max_cost) for chain in chains]).round(9)
        ranked = np.argsort(-promises, kind="stable")[:_FINALISTS]
        fitted: list[tuple[float, list[Stage]]]
        fitted = [chains[i].fitted(max_cost) for i in ranked if promises[i] > -np.inf]
        return max(fitted, key=lambda found: found[0])[1]

    def _chains(self, outputs: PoolOutputs, objective: Objective) -> list[Chain]:
        """Short and cheap ones first, which then win any tie."""
        votes, costs = Votes.of(outputs, objective), np.asarray(outputs.costs)
        scores = outputs.correct @ votes.weights
        beaten_by = ((scores > scores[:, None]) & (costs <= costs[:, None])).sum(axis=1)
        useful = {
            *np.lexsort((-scores, beaten_by))[: _MOST_MEMBERS - 1].tolist(),
            int(costs.argmin()),
        }
        binned = functools.cache(lambda members: Binned.of(votes.of_members(members)))
        return [
            Chain(
                [binned(tuple(sorted(order[: end + 1]))) for end in range(count)],
                costs[list(order)].cumsum(),
                votes,
            )
            for count in range(1, self.depth + 1)
            for order in itertools.permutations(sorted(useful, key=costs.__getitem__), count)
        ]

    def exit_scales(
        self, sizes: Array, leads: Array, labels: Array, final: Array, n_classes: int
    ) -> Array:
        scales = np.empty((len(leads), n_classes))
        for own, lead, label in zip(scales, leads, labels, strict=True):
            wrong = label != final
            # One imagined mistake keeps a stage without any from stopping every row.
            common = (np.sum(lead[wrong] ** 2) + (0.1 * lead.mean()) ** 2 + 1e-12) / (
                wrong.sum() + 1
            )
            squares, counts = (
                np.bincount(label[wrong], w, n_classes) for w in (lead[wrong] ** 2, None)
            )
            own[:] = np.sqrt((squares + _PRIOR_MISTAKES * common) / (counts + _PRIOR_MISTAKES))
        return np.asarray(scales / sizes[:, None] ** _EARLY_CAUTION)
