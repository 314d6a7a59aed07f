"""The result of pruning."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from .. import late
from ..migrations.selections import upgraded_selection
from .arrays import Array, shares
from .blend import Blend
from .errors import EnspruneError
from .refit import Refit
from .stored import Stored
from .trees import Tree


def _indices(given: Any) -> Array:
    indices = np.array(given)
    if indices.ndim != 1 or not len(indices) or indices.dtype.kind not in "iu":
        raise EnspruneError(f"A selection needs a list of at least one member index, got {given}.")
    if indices.min() < 0 or len(set(indices.tolist())) < len(indices):
        raise EnspruneError(
            f"A selection's indices must be distinct and non-negative, got {given}."
        )
    return indices.astype(np.intp)


def _floats(given: Any) -> Array | None:
    return None if given is None else np.array(given, dtype=float, ndmin=1)


def _blend(given: Any) -> Blend | None:
    return Blend(**given) if isinstance(given, dict) else given


def _refit(given: Any) -> Refit | None:
    return Refit(**given) if isinstance(given, dict) else given


@attrs.frozen(eq=False, repr=False, getstate_setstate=False)
class Selection(Stored):
    """The members to keep, and the weight of each.

    Parameters
    ----------
    indices : array-like of int of shape (n_kept,)
        Distinct positions in the pool.
    weights : array-like of shape (n_kept,), default=None
        If None, the members keep the pool's own weights. They are normalised to sum to 1,
        unless there is an intercept.
    intercept : array-like of shape (n_scores,), default=None
        Present where members add up.
    details : dict, default={}
        What the method learned, as plain data for people to read. No result depends on it.
    trees : list of list of Tree, default=None
        Each kept member's trees where a refiner or a compressor made them.
    path : object, default=None
        The ordering behind `at`. It is set by `along`.
    blend : object, default=None
        What `predict` needs: the members' names, the classes and the fusion rule. `select` and
        `prune` set it.
    pool_size : int, default=None
        The number of members that it was selected from.
    refit : object, default=None
        What was done to the kept members' trees, if anything. It is set with `trees`.
    stages : array-like of shape (n_kept,), default=None
        For a whole pool that is a sum of means, the mean that each member belongs to.
    tolerance_met : bool, default=None
        Whether it passed the test of a `tolerance`, where one was given.
    front : sequence of Selection, default=()
        From a search that trades loss against size or cost: the subsets that no other beats on
        all counts, lowest loss first. `curve` scores them.

    Examples
    --------
    >>> from ensprune_core import PoolOutputs, select
    >>> y = [0, 1, 1, 0]
    >>> outputs = PoolOutputs.from_labels([[0, 1, 0, 1], [0, 1, 1, 0], [1, 1, 1, 0]], y)
    >>> best = select(outputs, "top-k", 1)
    >>> best.indices.tolist(), best.at(2).indices.tolist()
    ([1], [1, 2])
    """

    indices: Array = attrs.field(converter=_indices)
    _weights: Array | None = attrs.field(default=None, converter=_floats)
    intercept: Array | None = attrs.field(default=None, converter=_floats, kw_only=True)
    details: dict[str, Any] = attrs.field(factory=dict, kw_only=True)
    trees: Sequence[Sequence[Tree]] | None = attrs.field(default=None, kw_only=True)
    _path: "Path | None" = attrs.field(default=None, kw_only=True)
    blend: Blend | None = attrs.field(default=None, converter=_blend, kw_only=True)
    pool_size: int | None = attrs.field(default=None, kw_only=True)
    refit: Refit | None = attrs.field(default=None, converter=_refit, kw_only=True)
    stages: Array | None = attrs.field(default=None, converter=_floats, kw_only=True)
    tolerance_met: bool | None = attrs.field(default=None, kw_only=True)
    front: Sequence["Selection"] = attrs.field(default=(), kw_only=True)

    _upgraded = staticmethod(upgraded_selection)

    def __attrs_post_init__(self) -> None:
        if self.weights.shape != self.indices.shape or not np.isfinite(self.weights).all():
            raise EnspruneError(
                f"A selection of {len(self)} members needs as many finite weights, "
                f"got {self.weights}."
            )
        if self.blend is not None and self.indices.max() >= (len(self.blend.names) or np.inf):
            raise EnspruneError(
                f"The selection keeps member {self.indices.max()}, and its pool has only "
                f"{len(self.blend.names)}, counted from 0."
            )
        if self.intercept is not None and not np.isfinite(self.intercept).all():
            raise EnspruneError(f"A selection's intercept must be finite, got {self.intercept}.")

    @classmethod
    def along(
        cls,
        steps: Iterable["int | Selection"],
        size: int,
        whole: "Selection",
        go_on: Callable[[int, int], bool] | None = None,
    ) -> "Selection":
        """Take the start of an ordering, and keep the rest for `at`.

        Parameters
        ----------
        steps : iterable of int or of Selection
            The next member at each step, or a whole selection where each step refits the weights.
            It is consumed only as far as needed.
        size : int
            Number of steps.
        whole : Selection
            The selection of the full pool, which supplies the weights.
        go_on : callable, default=None
            A judge's `go_on`, which ends the steps at the time limit.

        Returns
        -------
        Selection
            The first `size` steps, or all if there are fewer.
        """
        path, done = Path(whole, [], iter(steps)), 1
        while path.reach(done) == done < size and (go_on is None or go_on(done, size)):
            done += 1
        return attrs.evolve(path.at(path.reach(done)), path=path)

    @property
    def weights(self) -> Array:
        return np.full(len(self), 1 / len(self)) if self._weights is None else self._weights

    @property
    def ordered(self) -> bool:
        """Whether `at` offers other sizes."""
        return self._path is not None

    @property
    def has_new_splits(self) -> bool:
        """Whether a compressor grew its trees, which are then none of the pool's."""
        return self.refit is not None and self.refit.merge is not None

    def __getstate__(self) -> dict[str, Any]:
        if self._path is not None:  # A step that is not computed now never can be.
            self._path.reach(len(self))
        return super().__getstate__()

    def __len__(self) -> int:
        return len(self.indices)

    def __repr__(self) -> str:
        return (
            f"Selection(indices={self.indices.tolist()}, weights={self.weights.round(4).tolist()})"
        )

    def at(self, size: int) -> "Selection":
        """Stop the same ordering at another size.

        Parameters
        ----------
        size : int
            Number of members.

        Returns
        -------
        Selection
            The selection of that size.
        """
        if self._path is None:
            raise EnspruneError(
                "This selection does not come from an ordering, so it has no other sizes. "
                f"Run the method again with size={size}."
            )
        if not isinstance(size, int | np.integer) or size < 1:
            raise EnspruneError(f"The size must be an int >= 1, got {size!r}.")
        if (known := self._path.reach(size)) < size:
            raise EnspruneError(
                f"This ordering is known up to {known} members, so it has no size {size}. "
                "Ask for fewer, or run the method again."
            )
        details = {key: own for key, own in self.details.items() if key in ("method", "pool_size")}
        blend = self.blend and attrs.evolve(self.blend, state=None)
        step = attrs.evolve(self._path.at(size), pool_size=self.pool_size)
        return attrs.evolve(step, path=self._path, details=details, blend=blend)

    def predict(self, predictions: Any, *, logits: bool = False, **unrecorded: Any) -> Array:
        """Merge the kept members' predictions for new rows.

        Parameters
        ----------
        predictions : array-like, data frame, dict, PoolOutputs or path-like
            An array of shape (n_members, n_samples) or (n_members, n_samples, n_classes) for the
            whole pool. In the other forms, members are matched by name and only the kept ones are
            needed. A path is read as by `read_predictions`.
        logits : bool, default=False
            Whether the members give logits.
        **unrecorded : dict
            Only for a selection that does not record them: `task`, which is "classification" or
            "regression", `classes` in the order of the columns, and `fusion`. By default labels
            are voted on, and probabilities and values are averaged.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels or values.
        """
        return np.asarray(late.apply_selection(self, predictions, logits, **unrecorded).labels)

    def predict_proba(self, predictions: Any, *, logits: bool = False, **unrecorded: Any) -> Array:
        """Merge the kept members' predictions for new rows into class probabilities.

        Parameters
        ----------
        predictions : array-like, data frame, dict, PoolOutputs or path-like
            As for `predict`.
        logits : bool, default=False
            Whether the members give logits.
        **unrecorded : dict
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of the pool's classes. For labels, the fractions of the vote.
        """
        merged = late.apply_selection(self, predictions, logits, **unrecorded)
        return np.asarray(merged.probabilities)

    def within(self, whole: "Selection") -> "Selection":
        """Fill in the weights and the intercept, where they were left out.

        Parameters
        ----------
        whole : Selection
            The selection of the full pool, which supplies the weights.

        Returns
        -------
        Selection
            A complete copy.
        """
        weights = inherited_weights(whole, self.indices) if self._weights is None else self._weights
        intercept = whole.intercept if self.intercept is None else self.intercept
        weights = shares(weights) if intercept is None else weights
        return attrs.evolve(self, weights=weights, intercept=intercept)

    def renumbered(self) -> "Selection":
        """Number the kept members from 0, as the pruned model does.

        Returns
        -------
        Selection
            The same weights for members 0, 1, 2, ...
        """
        return Selection(np.arange(len(self)), self.weights, intercept=self.intercept)

    def noting(self, **details: Any) -> "Selection":
        """Add details.

        Parameters
        ----------
        **details : dict
            Plain data that JSON can hold.

        Returns
        -------
        Selection
            A copy with them.
        """
        return attrs.evolve(self, details=self.details | details)


def of_pool(selection: Selection, size: int) -> Selection:
    """With the size of its pool."""
    return attrs.evolve(selection, pool_size=size).noting(pool_size=size)


def refitted(selection: Selection, refit: Refit) -> Selection:
    """With what was done to its trees."""
    form = {"merge": refit.merge, "link": refit.link, "from_members": refit.from_members}
    details = {"leaves_changed": True} | ({"new_trees": form} if refit.merge else {})
    return attrs.evolve(selection, refit=refit).noting(**details)


def has_signed_weights(whole: Selection) -> bool:
    """Whether a pool is a mean in which some members count negatively, to cancel others' errors."""
    return whole.intercept is None and bool(whole.weights.min() < 0)


def inherited_weights(whole: Selection, indices: Array, counts: Array | int = 1) -> Array:
    """The weights that some members, each taken `counts` times, get from their pool."""
    if has_signed_weights(whole) and len(indices) < len(whole):  # They hold only all together.
        return counts * np.ones(len(indices))
    weights = counts * whole.weights[indices]
    if (stages := whole.stages) is None:
        return weights
    for stage in np.unique(stages[indices]):
        own = stages[indices] == stage
        weights[own] = shares(weights[own]) * whole.weights[stages == stage].sum()
    return weights


@attrs.define(eq=False)
class Path:
    """The steps of an ordering. Those past the size first asked for are computed on demand."""

    whole: Selection
    steps: list[int | Selection]
    rest: Iterator[int | Selection] = attrs.field(factory=lambda: iter(()))
    #: The function and the outputs that make this ordering anew.
    origin: tuple[Callable[[Any], Selection], Any] | None = None

    def reach(self, size: int) -> int:
        """Compute up to `size` steps, and say how many of them exist."""
        self.steps.extend(itertools.islice(self.rest, max(0, size - len(self.steps))))
        return min(size, len(self.steps))

    def at(self, size: int) -> Selection:
        last = self.steps[size - 1]
        step = last if isinstance(last, Selection) else Selection(self.steps[:size])
        return step.within(self.whole)

    def __reduce__(self) -> tuple[Any, ...]:
        # The steps to come hold every member's outputs, which must not travel with a small model.
        return Path, (self.whole, self.steps)
