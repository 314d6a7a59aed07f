"""The rows, the limits and the objective: all that a method is run on."""

import time
from collections.abc import Callable
from typing import Any, cast

import attrs
import numpy as np

from ..interfaces import Compressor
from ..models.rows import SelectionData
from ..registry.applicable import check_applicable
from ..values import Array, EnspruneError, PoolInfo, PoolOutputs, Selection
from ..values.randomness import stream
from ..values.selection import has_signed_weights
from .components import Components
from .costs import Costs
from .options import Options
from .rare_classes import with_positive_class


@attrs.frozen(eq=False, kw_only=True)
class Problem(Components):
    """Components with their rows.

    `deadline` is a value of `time.monotonic()`, and `cache` serves other limits on these rows.
    """

    data: SelectionData
    costs: Costs
    deadline: float
    cache: dict[str, Any] = attrs.Factory(dict)

    @classmethod
    def of(cls, options: Options, data: SelectionData) -> "Problem":
        """With the method that suits the rows and the tightest limit, or a refusal."""
        costs = Costs(data, options)
        info = attrs.evolve(data.info, n_rows=len(data.dataset))
        if options.format is not None:
            costs.by("bytes")  # It refuses, before any work, a model that the format cannot hold.
        info = _with_limits(info, costs, costs.limits)
        # A method that judges no member can use training rows as they are, with no mask.
        unmasked = Components.for_pool(options, attrs.evolve(info, masked=False))
        if not (unmasked.needs_unseen_rows or data.pool.is_saved):
            info = unmasked.info
        data.pool.check_takes(options.fusion)
        problem = cls.for_rows(options, data, info, costs).checked()
        if info.masked and not (data.pool.is_saved or info.bootstrapped):
            raise EnspruneError(
                f"This {type(data.pool.model).__name__} was not bootstrapped, or no longer knows "
                "its samples, so it has no out-of-bag rows. Prune on rows that it has not seen."
            )
        if info.masked and not data.pool.is_saved and data.dataset.groups is not None:
            raise EnspruneError(
                "A member has seen the rest of an out-of-bag row's group, so validation='oob' "
                "would favour those that memorised it. Prune on groups that the pool has not seen."
            )
        return problem

    @classmethod
    def for_rows(
        cls,
        options: Options,
        data: SelectionData,
        info: PoolInfo | None = None,
        costs: Costs | None = None,
    ) -> "Problem":
        """Unchecked, and by default with the method that suits the pool alone."""
        deadline = time.monotonic() + (options.time_limit or np.inf)
        costs = costs or Costs(data, options)
        own = cls.for_pool(options, info or data.info, data=data, costs=costs, deadline=deadline)
        if not own.info.custom_objective:
            return own
        if own.info.multi_label and (data.pool.has_outputs or options.tolerance is not None):
            raise EnspruneError(
                "A model of several labels is judged by the squared error of its probabilities, "
                "so leave out objective. To see another score, pass it to evaluate or curve."
            )
        return attrs.evolve(own, objective=with_positive_class(own.objective, data.targets))

    def checked(self) -> "Problem":
        """Refuse the pool if a component declines it."""
        for own in self.ensembles:
            for component in own:
                check_applicable(component, own.info)
        return self

    @property
    def ensembles(self) -> list["Problem"]:
        """The same problem for each ensemble of the pool."""
        return [self if rows is self.data else self._inner(rows) for rows in self.data.ensembles]

    def _inner(self, rows: SelectionData) -> "Problem":
        fraction, size = self.info.node_fraction, self.info.size_limit
        info = attrs.evolve(rows.info, node_fraction=fraction, size_limit=size)
        options = attrs.evolve(self.options, costs=None)  # Their limit is shared out beforehand.
        return attrs.evolve(self.for_rows(options, rows, info), deadline=self.deadline)

    @property
    def has_candidates(self) -> bool:
        """Whether a method such as `auto` chose an imitation of the model, which must prove itself.

        It also imitates any overfitting, which the first members may lack.
        """
        return (self.fits_trees or self.info.additive) and self.method != self.options.method

    @property
    def keeps_bias(self) -> bool:
        """Whether members are chosen to keep the model's bias: no objective or pruner was named.

        Saved predictions are no model that anyone relies on, so a bias there is just an error.
        A booster keeps its own through the judging of its candidates.
        """
        is_open = self.options.objective is None and self.method != self.options.method
        is_other_kind = self.data.pool.is_saved or self.info.additive
        return is_open and self.needs_targets and not is_other_kind

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self.deadline

    def in_time(self, run: Callable[[], Selection], earlier: Selection) -> Selection:
        """The result of a run, or an earlier one if the time limit would cut it short."""
        result = earlier if self.is_late else run()
        return earlier if self.is_late else result

    @property
    def rows_to_imitate(self) -> SelectionData:
        """Those given or, if they miss much of what the trees were trained on, more without y."""
        return self.made_rows("unreached rows", self.data.completed)

    def made_rows(
        self, name: str, make: Callable[[np.random.Generator], SelectionData]
    ) -> SelectionData:
        """Made once for these rows, from the random stream of that name."""
        if name not in self.cache:
            self.cache[name] = make(stream(self.options.random_state, name))
        return cast("SelectionData", self.cache[name])

    def on(self, rows: Array) -> "Problem":
        return attrs.evolve(self, data=self.data[rows], cache={})

    def chosen_for(self, limits: dict[str, float]) -> "Problem":
        """With the method that these limits lead to."""
        info = attrs.evolve(self.info, size_limit=None, node_fraction=None)
        info = _with_limits(info, self.costs, limits)
        return attrs.evolve(self, info=info, method=self.options.method.choose(info)).checked()

    def outputs(self) -> PoolOutputs:
        """The members' outputs, with all that the components read."""
        pool, outputs = self.data.pool, self.data.outputs(self.reads_probabilities)
        if has_signed_weights(outputs.whole):  # They are fitted again for the members kept.
            outputs = attrs.evolve(outputs, member_weights=None)
        if self.options.costs is not None:
            outputs = attrs.evolve(outputs, costs=self.costs.by("cost").each)
        if self.needs_samples and not outputs.has("samples"):
            return outputs.adding(samples=pool.adapter.samples(pool.model))
        return outputs


def _with_limits(info: PoolInfo, costs: Costs, limits: dict[str, float]) -> PoolInfo:
    """The pool's traits, with what `Method.choose` may know of the first, tightest limit."""
    pool, options = costs.data.pool, costs.options
    if not limits or pool.is_saved:
        return info
    if "cost" in limits and costs.by("cost").fraction(limits["cost"]) < 1:
        return info  # New trees have no costs to hold to it.
    (unit, limit), *_ = limits.items()
    if unit == "size":
        told = attrs.evolve(info, size_limit=costs.members(limit))
    elif unit != "cost" and pool.nodes is not None:
        fraction = costs.by(unit).fraction(limit)
        told = attrs.evolve(info, node_fraction=fraction, any_form=options.format is not None)
    else:
        return info
    # Reading the trees takes time, so that waits until a method needs to write them back.
    writes = options.method.choose(told).kind == Compressor.kind
    return info if writes and any(own.writable_trees is None for own in pool.ensembles) else told
