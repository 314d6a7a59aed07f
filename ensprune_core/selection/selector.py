"""Running a method on selection data. Nothing else tells the kinds of method apart."""

import functools
import time
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from ..data.leakage import warn_if_training_rows
from ..data.rows import SelectionData
from ..interfaces import (
    Component,
    Compressor,
    FusionRule,
    Judge,
    Method,
    Objective,
    Pruner,
    Refiner,
)
from ..registry import resolve
from ..registry.applicable import check_applicable
from ..trees import selections
from ..values import Array, Budget, EnspruneError, PoolInfo, PoolOutputs, RunContext, Selection
from ..values.outputs import stacked_targets
from ..values.progress import report
from ..values.randomness import stream
from . import budgets, tolerance
from .applying import (
    FINGERPRINT,
    as_decided,
    check_no_fusion,
    needs,
    predict_labels,
    predict_selection,
    reads_probabilities,
)
from .compressing import compressed, takes_new_trees
from .judges import judge_for
from .options import Options


def fits_trees(method: Method) -> bool:
    """Whether a method trains trees on the rows, where a pruner judges members by them."""
    return isinstance(method, Refiner | Compressor)


@attrs.frozen(eq=False)
class Selector:
    """The user's options, with the components that they stand for on one kind of pool.

    It holds no rows. `method` is the one that runs, so never `auto`.
    """

    options: Options
    info: PoolInfo
    method: Method
    fusion: FusionRule
    objective: Objective
    deadline: float
    _caches: dict[SelectionData, dict[Any, Any]] = attrs.Factory(dict)

    @classmethod
    def for_pool(cls, options: Options, info: PoolInfo) -> "Selector":
        """Fill in the defaults. The components may still decline the pool."""
        default = resolve("squared-error" if info.classes is None else "error", Objective)
        objective = options.objective or default
        fusion = options.fusion or resolve(info.fusion, FusionRule)
        custom = str(objective) != str(default)
        info = attrs.evolve(info, custom_objective=custom, fusion=str(fusion))
        deadline = time.monotonic() + (options.time_limit or np.inf)
        return cls(options, info, options.method.choose(info), fusion, objective, deadline)

    @classmethod
    def for_data(cls, options: Options, data: SelectionData) -> "Selector":
        """`for_pool`, checked against the rows that it will run on."""
        # A method that judges no member can use training rows as they are, with no mask.
        info = _info_for(options, data)
        selector = cls.for_pool(options, attrs.evolve(info, masked=False))
        if data.info.masked and (selector.needs_unseen_rows or data.source is None):
            selector = cls.for_pool(options, info)
        if data.parts:
            check_no_fusion(options.fusion, data)
            for part in data.parts:
                cls.for_data(options, part)
        else:
            selector.checked()
        if selector.info.masked and data.source and not data.info.bootstrapped:
            raise EnspruneError(
                f"This {type(data.pool.model).__name__} was not bootstrapped, or no longer knows "
                "its samples, so it has no out-of-bag rows. Prune on rows that it has not seen."
            )
        if selector.needs_unseen_rows or selector.tolerance_on(data) is not None:
            selector.warn_if_training_rows(data)
        return selector

    def checked(self) -> "Selector":
        """Refuse the pool if a component declines it."""
        for component in self.components:
            check_applicable(component, self.info)
        return self

    @property
    def components(self) -> list[Component]:
        return [self.method, self.fusion, self.objective]

    @property
    def needs_unseen_rows(self) -> bool:
        return (self.method.needs_targets and not fits_trees(self.method)) or self.fusion.learns

    @property
    def search_fusion(self) -> FusionRule:
        """The rule that scores candidates. One that learns is fitted only after selection."""
        if not self.fusion.learns:
            return self.fusion
        hard = self.fusion.averages == "labels" or not self.info.probabilities
        votes = self.info.classes is not None and hard
        return resolve("majority" if votes else "average", FusionRule)

    @property
    def reads_probabilities(self) -> bool:
        return reads_probabilities(self.info, self.fusion, self.method, self.objective)

    def outputs(self, data: SelectionData) -> PoolOutputs:
        """The members' outputs, with all that the components read."""
        outputs = data.outputs(self.reads_probabilities)
        if needs("samples", *self.components) and not outputs.has("samples"):
            return outputs.adding(samples=data.pool.adapter.samples(data.pool.model))
        return outputs

    def warn_if_training_rows(self, data: SelectionData) -> None:
        if data.validation is None and data.info.labelled and not data.parts:
            warn_if_training_rows(data, self.outputs(data), self.search_fusion)

    def run(self, data: SelectionData) -> Selection:
        """Run the method to the size, the budget or the tolerance that the options ask for."""
        size = self.options.n_kept(self.info.size)
        if (allowed_loss := self.tolerance_on(data)) is not None:
            selection = self._within_tolerance(data, allowed_loss)
        elif self.options.has_budget:
            select = functools.partial(self._within_limits, data, size)
            selection = budgets.within_budget(data, self.options, select)
        else:
            selection = self.select(data, size)
        return selection.noting(method=str(self.method), pool_size=self.info.size)

    def describe_rows(self, data: SelectionData) -> str:
        """What `details["validation"]` says of the selection rows."""
        return data.validation or ("unseen rows" if self.needs_unseen_rows else "the rows given")

    def select(self, data: SelectionData, size: int | None) -> Selection:
        """Run the method once. Inside a meta-estimator, `size` counts for each ensemble."""
        if data.parts:
            return self._each_part(data, size, lambda selector, *rest: selector.select(*rest))
        if fits_trees(self.method):
            return self._fit_trees(data, Budget(size=size))
        return self._prune(self.outputs(data), size)

    def by_size(self, data: SelectionData) -> Callable[[int], Selection]:
        """`select` for falling sizes, which an ordering serves from one run."""
        last: Selection | None = None

        def select(size: int) -> Selection:
            nonlocal last
            if last is not None and last.ordered and size <= len(last):
                return last.at(size)
            last = self.select(data, size)
            return last

        return select

    def judge(self, outputs: PoolOutputs) -> Judge:
        deadline = self.deadline

        def go_on(done: int, total: int) -> bool:
            report("Searching", done, total)
            return time.monotonic() < deadline

        return judge_for(outputs, self.search_fusion, self.objective, go_on)

    def tolerance_on(self, data: SelectionData) -> float | None:
        """The user's tolerance, else the method's default one where the rows can test it."""
        options = self.options
        if options.tolerance is not None or options.limits_size or not _can_test(data):
            return options.tolerance
        enough = len(data.dataset) * self._test_fraction >= tolerance.ROWS_FOR_DEFAULT
        return options.method.default_tolerance if enough and self.info.size > 1 else None

    @property
    def _test_fraction(self) -> float:
        return 0.5 if self.method.needs_targets else 0.75

    def _prune(self, outputs: PoolOutputs, size: int | None) -> Selection:
        assert isinstance(self.method, Pruner)
        rng = stream(self.options.random_state, "method")
        outputs = stacked_targets(outputs)
        selection = self.method.checked_select(outputs, size, self.judge(outputs), rng)
        if selection._path is not None:
            again = attrs.evolve(self, deadline=np.inf)._prune
            selection._path.origin = functools.partial(again, size=size), outputs
        return selection

    def _fit_trees(self, data: SelectionData, budget: Budget) -> Selection:
        if not isinstance(self.method, Compressor):
            return self._refine(data, budget)
        import joblib

        context = RunContext(
            rng=stream(self.options.random_state, "method"),
            objective=self.objective,
            deadline=self.deadline if self.options.time_limit else None,
            n_jobs=joblib.effective_n_jobs(self.options.n_jobs),
            cache=self._caches.setdefault(data, {}),
        )
        return compressed(self.method, data, budget, context)

    def _refine(self, data: SelectionData, budget: Budget) -> Selection:
        assert isinstance(self.method, Refiner)
        report("Choosing trees and refitting leaves")
        pool, rows, rng = data.pool, data.dataset, stream(self.options.random_state, "method")
        pool.check_reproduces_model(rows.X)
        trees, weights = pool.tree_pool, data.targets.row_weights
        selection = self.method.checked_refine(trees, rows.X, rows.y, weights, budget, rng)
        if selection.trees is None:
            return selection
        selection = selections.completed(selection, trees)
        nodes = sum(tree.nodes for member in selection.trees or () for tree in member)
        if nodes > (budget.max_nodes or nodes):
            raise self.method.broke("budget", "went over its budget")
        return selection.noting(**{FINGERPRINT: selections.fingerprint(trees)})

    def _each_part(
        self,
        data: SelectionData,
        size: int | None,
        select: Callable[["Selector", SelectionData, int | None], Selection],
    ) -> Selection:
        from ..models.wrapped import JointSelection

        selected = []
        for part in data.parts:
            own = attrs.evolve(self.for_pool(self.options, part.info), deadline=self.deadline)
            if isinstance(self.options.size, float):
                size = self.options.n_kept(part.info.size)
            selection = select(own.checked(), part, size and min(size, part.info.size))
            selected.append(selection.noting(method=str(own.method), pool_size=part.info.size))
        return JointSelection.of(selected)

    def _within_limits(
        self, data: SelectionData, size: int | None, limits: budgets.Limits
    ) -> Selection:
        if data.parts:

            def select(own: Selector, part: SelectionData, size: int | None) -> Selection:
                return own._within_limits(part, size, budgets.part_of(limits, part.pool, data.pool))

            return self._each_part(data, size, select)
        if fits_trees(self.method):
            return self._fit_trees(data, budgets.as_budget(size, limits, data.pool.nodes))
        return budgets.best_affordable(
            self.judge(stacked_targets(self.outputs(data))), self._prune, size, limits
        )

    def _within_tolerance(self, data: SelectionData, allowed_loss: float) -> Selection:
        """Select on one part of the rows, and test each size on the other."""
        if not _can_test(data):
            raise EnspruneError("tolerance needs rows with targets that no member has seen.")
        options, rng = self.options, stream(self.options.random_state, "tolerance")
        fitting, testing = data.split(self._test_fraction, rng)

        X, predicted = testing.dataset.X, predict_selection

        def predict(selection: Selection) -> Array:
            return predicted(fitting, selection, options.fusion, testing)

        full = testing.pool.predict(X) if data.source else predict(data.full_pool)
        labels = as_decided(data.pool, X, full) if data.source else full
        if labels is not full and tolerance.reads_only_labels(
            self.objective, testing.targets, full
        ):
            full, predicted = labels, predict_labels
        test = tolerance.LossTest(testing, full, self.objective, options.confidence, rng)
        sizes = tolerance.falling_sizes(self.info.size, coarse=fits_trees(self.method))
        passed, record = test.smallest_within(allowed_loss, sizes, self.by_size(fitting), predict)
        if passed is None and record["tested"]:
            if options.tolerance is None:
                note = f"{tolerance.why_unmet(record)} The method's own size is used."
                return self.select(data, None).noting(note=note)
            tolerance.warn_unmet(record)
        return (passed or data.full_pool).noting(tolerance=record)


def _info_for(options: Options, data: SelectionData) -> PoolInfo:
    """The pool's traits, with what `Method.choose` may know of the rows and the budget."""
    if data.source is None:
        return data.info
    info, pool = attrs.evolve(data.info, n_rows=len(data.dataset)), data.pool
    others = (options.size, options.max_bytes, options.max_cost)
    if options.max_nodes and not any(others) and takes_new_trees(pool) and pool.nodes is not None:
        return attrs.evolve(info, node_fraction=options.max_nodes / pool.nodes.sum())
    return info


def _can_test(data: SelectionData) -> bool:
    return data.info.labelled and not data.in_sample and not data.info.masked
