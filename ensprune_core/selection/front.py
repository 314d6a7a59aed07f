"""A method's candidates by cost. A curve shows them; a budget or a tolerance searches them."""

import math
from collections.abc import Callable

import attrs
import numpy as np

from ..exports.quantising import quantised
from ..values import Array, EnspruneError, Selection
from ..values.progress import steps
from .candidate import Candidate
from .choosing import run_method
from .problem import Problem

#: For a format, a fit that uses this much of the bytes ends the search, and so do this many fits.
_FULL_ENOUGH, _MOST_FITS = 0.9, 5


@attrs.frozen(eq=False)
class Front:
    """Candidates for `problem` that are made on the rows of `fitting`, to be judged on `rows`."""

    problem: Problem
    fitting: Problem
    rows: Array
    #: The last selection of each method, whose ordering serves the smaller sizes.
    _orderings: dict[str, Selection] = attrs.Factory(dict)

    @classmethod
    def of(cls, problem: Problem, rng: np.random.Generator | None = None) -> "Front":
        """With `rng`, the judging rows are held out. Else all rows serve both ends."""
        if rng is None:
            return cls(problem, problem, np.arange(len(problem.data.dataset)))
        fitting, judging = problem.data.split_rows(judging_fraction(problem), rng)
        return cls(problem, problem.on(fitting), judging)

    def candidate(self, selection: Selection) -> Candidate:
        return Candidate(selection, self.fitting, self.problem.data)

    def own(self) -> Candidate:
        """The one of the size that the method chooses."""
        return self.candidate(run_method(self.fitting, None))

    def searched(self, unit: str) -> list[Candidate]:
        """Those that one run of the method finds, each cheaper than all that have a lower loss."""
        if not self.problem.method.finds_front:
            return []
        cost, found = self.problem.costs.by(unit), list[Candidate]()
        for own in self.own().selection.front:
            selection = own.within(self.problem.data.full_pool)
            if not found or cost.of(selection) < cost.of(found[-1].selection):
                found.append(self.candidate(selection))
        return found

    def within(self, limits: dict[str, float], chooses: bool = False) -> Candidate:
        """The one for the first limit. The others join it only where that one goes over them.

        With `chooses`, a method such as `auto` chooses anew for these limits.
        """
        problem = self.fitting.chosen_for(limits) if chooses else self.fitting
        costs, held = problem.costs, dict(list(limits.items())[:1])
        if "cost" in limits and not problem.fits_trees:  # A costly member has to earn its place.
            held["cost"] = limits["cost"]
        while True:
            selection = self._fit(problem, held)
            over = {
                unit: limit
                for unit, limit in limits.items()
                if unit not in held and costs.by(unit).of(selection) > costs.count(unit, limit)
            }
            if not over:
                return self.candidate(selection)
            held |= over

    def falling(self, unit: str, coarse: bool, below: float | None = None) -> list[float]:
        """Limits under the pool's cost, down to a member's: halving, or in steps of about 1.4."""
        cost, n_ensembles = self.problem.costs.by(unit), len(self.problem.data.ensembles)
        times = n_ensembles if unit == "cost" else 1
        most, least = cost.each.sum() * times if below is None else below, cost.least * times
        powers = np.arange(1, 2 * math.log2(max(2, most / least)) + 2) * (1 if coarse else 0.5)
        limits = np.r_[most / 2**powers, least].clip(least)
        limits = limits if unit == "cost" else np.ceil(limits).astype(int)
        return sorted(set((limits[limits < most] + cost.overhead).tolist()), reverse=True)

    def cheapest(
        self,
        passes: Callable[[Candidate, bool], bool],
        unit: str = "size",
        below: float | None = None,
    ) -> Candidate | None:
        """The last candidate before the first that fails. `passes` is told which is the first.

        In such a fixed sequence only the first one that truly loses too much can pass wrongly, so
        the confidence of one test is that of the whole rule.
        """
        limits, passed = self.falling(unit, self.problem.fits_trees, below), None
        with steps("Testing sizes", len(limits)) as advance:
            for limit in limits:
                if not passes(candidate := self.within({unit: limit}), passed is None):
                    break
                passed = candidate
                advance()
                if self.problem.is_late:
                    break
        return passed

    def on_all_rows(self, passed: Candidate | None) -> Selection:
        """The selection of a candidate's size, made with the judging rows too if there is time."""
        if passed is None:
            return self.problem.data.full_pool
        if self.fitting is self.problem:
            return passed.selection
        return self.problem.in_time(lambda: run_method(self.problem, len(passed)), passed.selection)

    def _fit(self, problem: Problem, limits: dict[str, float]) -> Selection:
        size, costs = limits.get("size"), problem.costs
        budgets = {unit: (costs.by(unit).each, limits[unit]) for unit in limits if unit != "size"}
        if "bytes" in budgets:
            each = budgets["bytes"][0]
            return _filling_bytes(
                problem,
                limits["bytes"],
                lambda room: run_method(problem, size, budgets | {"bytes": (each, room)}),
            )
        if budgets or not isinstance(size, int):
            return run_method(problem, size, budgets)
        last = self._orderings.get(name := str(problem.method))
        if last is not None and last.ordered and size <= len(last) and not problem.has_candidates:
            return quantised(problem.data, last.at(size), problem.options.format)
        self._orderings[name] = run_method(problem, size)
        return self._orderings[name]


def judging_fraction(problem: Problem) -> float:
    return 0.5 if problem.needs_targets else 0.75


def _filling_bytes(problem: Problem, limit: float, fit: Callable[[float], Selection]) -> Selection:
    """A member's bytes are an estimate, so each model is measured, and corrects the next fit."""
    cost, exporter = problem.costs.by("bytes"), problem.options.format
    enough, aim = (_FULL_ENOUGH, 0.97) if exporter else (0, 0.98)
    room, best, most, sizes = float(limit - cost.overhead), None, 0.0, []
    while room > 0 and (best is None or len(sizes) < _MOST_FITS):
        actual = cost.of(selection := fit(room))
        if most < actual <= limit:
            best, most = selection, actual
        if best is not None and (most >= enough * limit or actual in sizes):
            break
        sizes.append(actual)
        aimed = aim * room * (limit - cost.overhead) / max(1, actual - cost.overhead)
        room = min(room - 1, aimed) if actual > limit else aimed
    if best is None:
        form = f" as '{exporter}'" if exporter else ""
        raise EnspruneError(
            f"No selection fits in {limit:,} bytes{form}: the model around the members takes "
            f"about {cost.overhead:,}, and the smallest member {cost.each.min():,.0f}. Raise "
            "max_bytes."
        )
    return best.noting(bytes=most)
