"""Members in the order in which they are asked, and the thresholds between them."""

import functools

import attrs
import numpy as np

from ensprune_core import Array, Stage

from .votes import Vote, Votes

_BINS, _SWEEPS, _BISECTIONS, _MOST_MOVES = 64, 2, 14, 10
#: In the choice of a class's threshold, the other classes count as this many rows.
_PRIOR_ROWS = 400
#: The mean cost of as many new rows may exceed the budget by this part, at one standard error.
_OVERSHOOT = 0.03


@attrs.frozen(eq=False, slots=False)
class Binned:
    """A vote with its leads in bins. A row goes on if its bin is below the cut for its class."""

    vote: Vote
    thresholds: Array
    bins: Array

    @classmethod
    def of(cls, vote: Vote) -> "Binned":
        distinct = np.unique(vote.leads.round(6))
        wanted = np.quantile(vote.leads, np.linspace(0, 1, _BINS + 1)[1:-1])
        between = np.append((distinct[1:] + distinct[:-1]) / 2, np.inf)
        edges = np.unique(between[between.searchsorted(wanted)])
        edges = np.r_[0, between[:-1] if len(between) < _BINS else edges[edges < np.inf], np.inf]
        return cls(vote, edges, edges.searchsorted(vote.leads, "right") - 1)


@attrs.frozen(eq=False, slots=False)
class Chain:
    """`costs` is what a row has cost once it stops at each stage."""

    stages: list[Binned]
    costs: Array
    votes: Votes

    def promise(self, max_cost: float) -> float:
        """The gain within a mean cost, with one threshold a stage."""
        gains, costs = self._front
        return float(gains[costs <= max_cost].max(initial=-np.inf))

    @functools.cached_property
    def _front(self) -> tuple[Array, Array]:
        """For each pair of cuts. A shorter chain repeats its last stage, at no cost."""
        places = np.minimum(np.arange(3), len(self.stages) - 1)
        stages, weights = [self.stages[i] for i in places], self.votes.outputs.row_weights
        cells = stages[0].bins * (_BINS + 1) + stages[1].bins

        def below(values: Array) -> Array:
            table = np.bincount(cells, values, (_BINS + 1) ** 2).reshape(_BINS + 1, -1)
            return np.pad(table.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))

        first, second, third = (stage.vote.gains for stage in stages)
        gains = first.sum() + below(second - first)[:, -1:] + below(third - second)
        going_on, steps = below(weights / weights.sum()), np.diff(self.costs[places])
        costs = self.costs[0] + steps[0] * going_on[:, -1:] + steps[1] * going_on
        order = np.argsort(costs, axis=None, kind="stable")
        is_best = gains.flat[order] == np.maximum.accumulate(gains.flat[order])
        return gains.flat[order[is_best]], costs.flat[order[is_best]]

    def fitted(self, max_cost: float) -> tuple[float, list[Stage]]:
        """The gain and the stages with thresholds by class, at the lowest price that fits."""
        weights = self.votes.outputs.row_weights
        best = over = np.zeros((len(self.stages) - 1, self.votes.outputs.n_classes), int)
        low, high = -12.0, 5.0
        for step in range(_BISECTIONS if len(best) else 0):
            power = (low + high) / 2 if step else low
            cuts = self._cuts(np.exp(power) / (self.costs[-1] or 1) * weights / weights.mean())
            if self._gain(cuts, max_cost) == -np.inf:
                over, low = cuts, power
            else:
                best, high = cuts, power
            if high == low:  # Even at no price, it fits.
                break
        # A lower price moves whole classes at once. Part of such a move may still fit.
        for place, label in np.argwhere(over > best)[:_MOST_MOVES]:
            moves = np.linspace(best[place, label], over[place, label], _MOST_MOVES).astype(int)
            tried = np.tile(best, (len(moves := np.unique(moves)), 1, 1))
            tried[:, place, label] = moves
            best = max(tried, key=lambda cuts: self._gain(cuts, max_cost))
        *early, last = np.unique(self._stopped(best))
        stages = [
            attrs.evolve(self.stages[i].vote.stage, thresholds=self.stages[i].thresholds[best[i]])
            for i in early
        ]
        return self._gain(best, max_cost), [*stages, self.stages[last].vote.stage]

    def _gain(self, cuts: Array, max_cost: float) -> float:
        """Minus infinity beyond the budget."""
        spent = self.costs[stopped := self._stopped(cuts)]
        noise = spent.std() * np.sqrt(2 / len(spent)) - _OVERSHOOT * max_cost
        mean = np.average(spent, weights=self.votes.outputs.row_weights)
        if mean + max(0, noise) > max_cost * (1 + 1e-12):
            return -np.inf
        return float(np.choose(stopped, [stage.vote.gains for stage in self.stages]).sum())

    def _goes_on(self, cuts: Array) -> Array:
        pairs = zip(self.stages, cuts, strict=False)
        return np.array([stage.bins < own[stage.vote.labels] for stage, own in pairs])

    def _stopped(self, cuts: Array) -> Array:
        rows = np.zeros(len(self.stages[0].bins), int)
        return np.asarray(rows + self._goes_on(cuts).cumprod(axis=0).sum(axis=0, dtype=int))

    def _cuts(self, prices: Array) -> Array:
        """Each stage's best cuts given the others', from the last back. `prices` are by row."""
        n_classes = self.votes.outputs.n_classes
        cuts = np.full((len(self.stages) - 1, n_classes), _BINS + 1)
        for _ in range(_SWEEPS):
            value = self.stages[-1].vote.gains - prices * self.costs[-1]
            reached = self._stopped(cuts)
            for place in reversed(range(len(cuts))):
                stage, here = self.stages[place], reached >= place
                here = here if here.any() else ~here
                own, width = stage.vote.gains - prices * self.costs[place], len(stage.thresholds)
                cells = stage.vote.labels * width + stage.bins + 1
                table = np.bincount(cells, (value - own) * here, n_classes * width)
                table = table.reshape(n_classes, width).cumsum(axis=1)
                cuts[place] = (table + table.sum(axis=0) * _PRIOR_ROWS / here.sum()).argmax(axis=1)
                value = np.where(stage.bins < cuts[place, stage.vote.labels], value, own)
        return cuts
