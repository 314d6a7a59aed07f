"""Running a method on selection data. Nothing else tells the kinds of method apart."""

import functools
import time
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from ..data.leakage import are_training_rows
from ..data.rows import Dataset, SelectionData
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
from ..models.pool import FittedPool
from ..registry import resolve
from ..registry.applicable import check_applicable, why_declined
from ..trees import selections
from ..values import Budget, EnspruneError, PoolInfo, PoolOutputs, RunContext, Selection, warn
from ..values.outputs import stacked_targets
from ..values.progress import report_progress
from ..values.randomness import stream
from ..values.selection import has_signed_weights
from . import budgets, deploying, sizing
from .applying import (
    FINGERPRINT,
    check_no_fusion,
    needs,
    predict_labels,
    predict_selection,
    reads_probabilities,
    warn_of_ties,
)
from .compressing import compressed, takes_new_trees
from .contest import Contest
from .judges import judge_for
from .options import Options
from .rare_classes import with_positive_class

_FITS = 3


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
        if not selector.info.custom_objective:
            return selector
        return attrs.evolve(
            selector, objective=with_positive_class(selector.objective, data.targets)
        )

    def for_size(self, data: SelectionData, size: int) -> "Selector":
        """With the method that `size=size` leads to."""
        asked = self.options.method
        method = asked.choose(_with_size_limit(asked, self.info, data, size))
        return attrs.evolve(self, method=method).checked()

    def checked(self) -> "Selector":
        """Refuse the pool if a component declines it."""
        for component in self.components:
            check_applicable(component, self.info)
        return self

    @property
    def components(self) -> list[Component]:
        return [self.method, self.fusion, self.objective]

    @property
    def fits_trees(self) -> bool:
        return fits_trees(self.method)

    @property
    def needs_unseen_rows(self) -> bool:
        return (self.method.needs_targets and not self.fits_trees) or self.fusion.learns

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
        if has_signed_weights(outputs.whole):  # They are fitted again for the members kept.
            outputs = attrs.evolve(outputs, member_weights=None)
        needs_samples = needs("samples", *self.components) and self.info.bootstrapped
        if needs_samples and not outputs.has("samples"):
            return outputs.adding(samples=data.pool.adapter.samples(data.pool.model))
        return outputs

    def run(self, data: SelectionData) -> Selection:
        """Run the method to the size, the budget or the tolerance that the options ask for."""
        options = self.options
        unread = self.info.custom_objective and not self.method.reads_objective
        if options.tolerance is not None:
            selection = sizing.within_tolerance(self, data, options.tolerance)
        elif not options.limits_size:
            selection = sizing.by_default(self, data)
        elif unread and options.method.default_tolerance is not None:
            selection = self._best_of_fits(data)
        else:
            if unread:
                warn(
                    f"The objective '{self.objective}' is not used: '{self.method}' fits trees in "
                    "its own way. The method 'auto' chooses between fits by it, and with no size "
                    "or budget it sets the size."
                )
            selection = self._limited(data)
        if options.format is not None:
            selection = self._quantised(data, selection)
            size = deploying.deployed_bytes(data, selection, options)
            selection = selection.noting(format=str(options.format), bytes=size)
        warn_of_ties(data, selection, options.fusion)
        is_delegated = self.method != options.method and "winner" in selection.details
        name = selection.details["winner"] if is_delegated else str(self.method)
        return selection.noting(method=name, pool_size=self.info.size)

    def describe_rows(self, data: SelectionData) -> str:
        """What `details["validation"]` says of the selection rows."""
        return data.validation or ("unseen rows" if self.needs_unseen_rows else "the rows given")

    def select(self, data: SelectionData, size: int | None) -> Selection:
        """Run the method once. Inside a meta-estimator, `size` counts for each ensemble."""
        if data.parts:
            return self._each_part(data, size, lambda selector, *rest: selector.select(*rest))
        if self.fits_trees:
            return self._quantised(data, self._fit_trees(data, Budget(size=size)))
        return self._quantised(data, self._prune(self.outputs(data), size))

    def by_size(self, data: SelectionData) -> Callable[[int], Selection]:
        """`select` for falling sizes, which an ordering serves from one run."""
        last: Selection | None = None

        def select(size: int) -> Selection:
            nonlocal last
            if last is not None and last.ordered and size <= len(last):
                return self._quantised(data, last.at(size))
            last = self.select(data, size)
            return last

        return select

    def judge(self, outputs: PoolOutputs) -> Judge:
        deadline = self.deadline

        def go_on(done: int, total: int) -> bool:
            report_progress("Searching", done, total)
            return time.monotonic() < deadline

        return judge_for(outputs, self.search_fusion, self.objective, go_on)

    def _limited(self, data: SelectionData) -> Selection:
        """The selection for the options' size and budgets."""
        size = self.options.n_kept(self.info.size)
        if not self.options.has_budget:
            return self.select(data, size)
        return budgets.within_budget(
            data,
            self.options,
            lambda limits: self._quantised(data, self._within_limits(data, size, limits)),
        )

    def _quantised(self, data: SelectionData, selection: Selection) -> Selection:
        exporter = self.options.format
        return selection if exporter is None else deploying.quantised(data, selection, exporter)

    def _best_of_fits(self, data: SelectionData) -> Selection:
        """Fit the trees a few times, and keep the first unless the objective prefers another."""
        contest = Contest.of(self, data, np.arange(len(data.dataset)))
        predict = predict_labels if contest.reads_labels else predict_selection
        best = self._limited(data)
        leader = predict(data, best, self.options.fusion, data)
        for seed in stream(self.options.random_state, "fits").integers(2**31, size=_FITS - 1):
            if time.monotonic() > self.deadline:
                break
            options = attrs.evolve(self.options, random_state=int(seed))
            other = attrs.evolve(self, options=options, caches={})._limited(data)
            prediction = predict(data, other, options.fusion, data)
            if sum(contest.lost(prediction, leader)) < 0:
                best, leader = other, prediction
        return best.noting(
            note=f"The objective '{self.objective}' chose between fits, by {contest.judged_by}."
        )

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
        report_progress("Choosing trees and refitting leaves")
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
        if self.fits_trees:
            return self._fit_trees(data, budgets.as_budget(size, limits, data.pool.nodes))
        return budgets.best_affordable(
            self.judge(stacked_targets(self.outputs(data))), self._prune, size, limits
        )


def rows_for_fitted(
    pool: FittedPool, dataset: Dataset, options: Options, validation: Any
) -> SelectionData:
    """The rows to select on, for a pool that the user fitted.

    On its training rows, a member that memorised them would win. So those are used out of bag
    where that is possible, and refused where it is not.
    """
    data = SelectionData.from_pool(pool, dataset, validation)
    selector = Selector.for_data(options, data)
    judges = selector.needs_unseen_rows or options.tolerance is not None
    # A method that compares the members' training samples has to be given those.
    judges = judges and not (pool.info.boosted and needs("samples", selector.method))
    if data.validation is not None or not (judges or pool.adapter.refits):
        return data
    if selector.needs_unseen_rows and data.info.labelled and not data.parts:
        selector.outputs(data)  # They are needed anyway, and the next check can share them.
    if not are_training_rows(data):
        return data
    can_mask = options.tolerance is None and dataset.groups is None
    can_mask = can_mask and runs_out_of_bag(options, pool.info)
    if can_mask and pool.adapter.trained_on(pool.model, data.dataset.X, True):
        return SelectionData.from_pool(pool, dataset, "oob")
    raise trained_on_them(data)


def trained_on_them(data: SelectionData) -> EnspruneError:
    other = ", or pass all of them in their order with validation='oob'" * data.info.bootstrapped
    return EnspruneError(
        "The pool was trained on these rows, so a member that memorised them would seem the best. "
        f"Pass rows that it has not seen{other}."
    )


def runs_out_of_bag(options: Options, info: PoolInfo) -> bool:
    selector = Selector.for_pool(options, attrs.evolve(info, masked=True))
    if selector.method.searches_size and not options.limits_size:
        return False
    return info.bootstrapped and not any(
        why_declined(c, selector.info) for c in selector.components
    )


def _info_for(options: Options, data: SelectionData) -> PoolInfo:
    """The pool's traits, with what `Method.choose` may know of the rows and the budget."""
    if data.source is None:
        if options.format is not None:
            raise EnspruneError("Saved predictions give no model to deploy. Leave out the format.")
        return attrs.evolve(data.info, n_rows=len(data.dataset))
    info, pool = attrs.evolve(data.info, n_rows=len(data.dataset)), data.pool
    fraction, limits = None, (options.size, options.max_nodes, options.max_bytes, options.max_cost)
    if options.format is not None:
        if options.max_bytes:
            fraction = deploying.node_fraction(data, options)
        else:  # It refuses, before any work, a model that the format cannot hold.
            deploying.member_bytes(data, options)
    if options.max_nodes and pool.nodes is not None:
        fraction = options.max_nodes / pool.nodes.sum()
    if sum(map(bool, limits)) > 1:
        return info
    if options.size is not None and options.tolerance is None:
        return _with_size_limit(options.method, info, data, options.n_kept(info.size, warns=False))
    if fraction is None or not takes_new_trees(pool):
        return info
    return attrs.evolve(info, node_fraction=fraction, any_form=options.format is not None)


def _with_size_limit(
    method: Method, info: PoolInfo, data: SelectionData, size: int | None
) -> PoolInfo:
    """Reading the trees takes time, so they are checked only where a compressor is chosen."""
    if data.source is None:
        return info
    limited = attrs.evolve(info, size_limit=size)
    compresses = isinstance(method.choose(limited), Compressor)
    return info if compresses and not takes_new_trees(data.pool) else limited
