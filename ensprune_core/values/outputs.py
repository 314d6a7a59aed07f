"""What the members of a pool predicted."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, cast

import attrs
import numpy as np

from . import encoding
from .arrays import Array, read_only, shares
from .errors import EnspruneError
from .hints import ArrayLike
from .info import PoolInfo
from .limits import check_classes, require_memory
from .links import linked
from .selection import Selection

T = TypeVar("T")
_BY_MEMBER_AND_ROW = ("labels", "probabilities", "values", "scores", "confidences", "unseen")


def _array() -> Any:
    return attrs.field(default=None, converter=read_only)


@attrs.frozen(kw_only=True, eq=False, repr=False)
class PoolOutputs:
    """What each member of a pool predicted for some rows, with the rows' targets.

    Build one with `from_labels`, `from_probabilities`, `from_values` or `from_scores`, which
    check their input. The constructor is for adapters, and trusts its arrays. Each parameter is
    also a read-only attribute. Reading an array that is absent is an error, so ask `has` first.

    Parameters
    ----------
    y : ndarray of shape (n_samples,), default=None
        Positions in `classes`, or regression targets.
    classes : ndarray of shape (n_classes,), default=None
        The class labels, or None for regression.
    labels : ndarray of shape (n_members, n_samples), default=None
        Predicted positions in `classes`.
    probabilities : ndarray of shape (n_members, n_samples, n_classes), default=None
        Predicted class probabilities.
    values : ndarray of shape (n_members, n_samples), default=None
        Regression predictions. With several targets, they and `y` have one more axis.
    scores : ndarray of shape (n_members, n_samples, n_scores), default=None
        Raw scores of members that add up.
    confidences : ndarray of shape (n_members, n_samples), default=None
        How sure each member is of its label, on any scale on which higher is surer.
    intercept : ndarray of shape (n_scores,), default=None
        Added to the weighted sum of the scores.
    link : "identity", "exp", "logistic" or "softmax", default="identity"
        The function from the summed scores to the prediction. "softmax" takes one score per
        class, and the others one score.
    names : sequence of str, default=None
        The name of each member. If None, its position.
    row_weights : array-like of shape (n_samples,), default=None
        Sample weights. If None, ones.
    member_weights : array-like of shape (n_members,), default=None
        The pool's own weights. If None, ones.
    costs : array-like of shape (n_members,), default=None
        The cost of each member, in any unit.
    unseen : array-like of bool of shape (n_members, n_samples), default=None
        True where a member was not trained on a row. If None, all rows are unseen.
    samples : array-like of shape (n_members, n_training_samples), default=None
        How often each member drew each training row.
    groups : ndarray of shape (n_samples,), default=None
        The group of each row, such as its query. Objectives get it where the user gave groups.
    averaged : bool, default=False
        Whether the scores are fractions of a mean, as in a boosting library's random forest. The
        weights of a subset are then scaled up to those of the whole pool.
    stages : ndarray of int of shape (n_members,), default=None
        Where the scores are a sum of several means, the mean that each member belongs to. The
        weights of a subset are scaled up within each.
    abstains : bool, default=False
        Whether some `labels` are `n_classes`, which means no answer. That is wrong, and no vote.
    file_form : dict, default={}
        How `read_predictions` took the files' columns. A selection or a policy reads new ones so.

    Examples
    --------
    >>> from ensprune_core import PoolOutputs
    >>> y = [0, 1, 1, 0]
    >>> outputs = PoolOutputs.from_labels([[0, 1, 0, 1], [0, 1, 1, 0], [1, 1, 1, 0]], y)
    >>> outputs.correct.mean(axis=1).tolist()
    [0.5, 1.0, 0.75]
    """

    _y: Array | None = _array()
    classes: Array | None = _array()
    _labels: Array | None = _array()
    _probabilities: Array | None = _array()
    _values: Array | None = _array()
    _scores: Array | None = _array()
    _confidences: Array | None = _array()
    intercept: Array | None = _array()
    link: str = "identity"
    _names: Sequence[str] | None = None
    _row_weights: Array | None = _array()
    _member_weights: Array | None = _array()
    costs: Array | None = _array()
    unseen: Array | None = _array()
    _samples: Array | None = _array()
    _groups: Array | None = _array()
    averaged: bool = False
    stages: Array | None = _array()
    abstains: bool = False
    file_form: Mapping[str, Any] = attrs.Factory(dict)
    _cache: dict[str, Any] = attrs.field(factory=dict, init=False)

    @classmethod
    def from_labels(
        cls,
        labels: ArrayLike,
        y: ArrayLike | None = None,
        *,
        classes: ArrayLike | None = None,
        **extras: Any,
    ) -> "PoolOutputs":
        """Build from predicted labels.

        Parameters
        ----------
        labels : array-like of shape (n_members, n_samples)
            Labels of any type. None means that a member gave no answer.
        y : array-like of shape (n_samples,), default=None
            The true targets. Rows that are only to be predicted need none.
        classes : array-like of shape (n_classes,), default=None
            The class of each column. If None, the sorted labels.
        **extras : dict
            The arguments of `adding`.

        Returns
        -------
        PoolOutputs
            The checked outputs.
        """
        y = None if y is None else encoding.as_targets(y)
        labels = encoding.by_member(labels, None if y is None else len(y), "labels")
        names = extras.get("names")
        known = encoding.classes_of(labels, y, names) if classes is None else np.asarray(classes)
        codes = encoding.encode_members(labels, known, names)
        abstains = encoding.has_gaps(codes, known)
        y = None if y is None else encoding.encode(y, known)
        return cls(y=y, classes=known, labels=codes, abstains=abstains).adding(**extras)

    @classmethod
    def from_probabilities(
        cls,
        probabilities: ArrayLike,
        y: ArrayLike | None = None,
        *,
        classes: ArrayLike | None = None,
        **extras: Any,
    ) -> "PoolOutputs":
        """Build from predicted class probabilities.

        Parameters
        ----------
        probabilities : array-like of shape (n_members, n_samples, n_classes)
            For two classes, the last axis may be left out, giving the probability of the second.
        y : array-like of shape (n_samples,), default=None
            The true targets. Rows that are only to be predicted need none.
        classes : array-like of shape (n_classes,), default=None
            The class of each column. If None, the sorted labels.
        **extras : dict
            The arguments of `adding`.

        Returns
        -------
        PoolOutputs
            The checked outputs.
        """
        y = None if y is None else encoding.as_targets(y)
        classes = encoding.named_classes(probabilities, y, classes)
        given = encoding.by_member(
            probabilities, None if y is None else len(y), "probabilities", (2, 3)
        )
        given = encoding.member_numbers(given, "probabilities", extras.get("names"))
        given = np.stack([1 - given, given], axis=-1) if given.ndim == 2 else given
        check_classes(width := given.shape[2])
        encoding.check_probabilities(given, extras.get("names"))
        known = _columns(np.arange(width) if y is None else y, classes, width)
        labels = np.empty(given.shape[:2], encoding.smallest_type(width))
        for i, member in enumerate(given):
            labels[i] = member.argmax(axis=1)
        y = None if y is None else encoding.encode(y, known)
        return cls(y=y, classes=known, labels=labels, probabilities=given).adding(**extras)

    @classmethod
    def from_values(
        cls, values: ArrayLike, y: ArrayLike | None = None, **extras: Any
    ) -> "PoolOutputs":
        """Build from regression predictions.

        Parameters
        ----------
        values : array-like of shape (n_members, n_samples)
            The predicted values.
        y : array-like of shape (n_samples,), default=None
            The true targets. Rows that are only to be predicted need none.
        **extras : dict
            The arguments of `adding`.

        Returns
        -------
        PoolOutputs
            The checked outputs.
        """
        y = None if y is None else encoding.as_numbers(encoding.as_targets(y), "targets")
        values = encoding.by_member(values, None if y is None else len(y), "values")
        values = encoding.member_numbers(values, "values", extras.get("names"))
        return cls(y=None if y is None else y.astype(float), values=values).adding(**extras)

    @classmethod
    def from_scores(
        cls,
        scores: ArrayLike,
        y: ArrayLike,
        *,
        intercept: ArrayLike = 0.0,
        link: str = "identity",
        classes: ArrayLike | None = None,
        **extras: Any,
    ) -> "PoolOutputs":
        """Build from the raw scores of members that add up, as boosting rounds do.

        Parameters
        ----------
        scores : array-like of shape (n_members, n_samples) or (n_members, n_samples, n_classes)
            The raw scores.
        y : array-like of shape (n_samples,)
            The true targets.
        intercept : float or array-like of shape (n_classes,), default=0.0
            Added to their sum.
        link : "identity", "exp", "logistic" or "softmax", default="identity"
            The function from the summed scores to the prediction. "softmax" takes one score per
            class, and the others one score.
        classes : array-like of shape (n_classes,), default=None
            The class of each column. If None, the sorted labels.
        **extras : dict
            The arguments of `adding`.

        Returns
        -------
        PoolOutputs
            The checked outputs.
        """
        y = encoding.as_targets(y)
        scores = encoding.by_member(scores, len(y), "scores", (2, 3))
        scores = encoding.member_numbers(scores, "scores", extras.get("names"))
        scores = scores.reshape(*scores.shape[:2], -1)
        width = scores.shape[2]
        if link not in (links := ("softmax",) if width > 1 else ("identity", "exp", "logistic")):
            raise EnspruneError(f"Scores {width} wide take a link among {links}, got {link!r}.")
        known = _columns(y, classes, max(2, width)) if link in ("logistic", "softmax") else None
        return cls(
            y=encoding.as_numbers(y, "targets") if known is None else encoding.encode(y, known),
            classes=known,
            scores=scores,
            intercept=np.zeros(width) + encoding.as_numbers(intercept, "intercept"),
            link=link,
        ).adding(**extras)

    def adding(
        self,
        *,
        names: Sequence[str] | None = None,
        row_weights: ArrayLike | None = None,
        member_weights: ArrayLike | None = None,
        costs: ArrayLike | None = None,
        unseen: ArrayLike | None = None,
        samples: ArrayLike | None = None,
        confidences: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "PoolOutputs":
        """Check and set some of the optional parts.

        Parameters
        ----------
        names : sequence of str, default=None
            The name of each member. If None, its position.
        row_weights : array-like of shape (n_samples,), default=None
            Sample weights. If None, ones.
        member_weights : array-like of shape (n_members,), default=None
            The pool's own weights. If None, ones.
        costs : array-like of shape (n_members,), default=None
            The cost of each member, in any unit. A series that names them is read by those names.
        unseen : array-like of bool of shape (n_members, n_samples), default=None
            True where a member was not trained on a row. If None, all rows are unseen.
        samples : array-like of shape (n_members, n_training_samples), default=None
            How often each member drew each training row.
        confidences : array-like of shape (n_members, n_samples), default=None
            How sure each member is of its label, on any scale on which higher is surer.
        groups : array-like of shape (n_samples,), default=None
            The group of each row. A group is never split, and counts as one observation.

        Returns
        -------
        PoolOutputs
            A copy with those parts.
        """
        members, rows = self.shape
        if names is not None and not len(names) == (count := len(set(map(str, names)))) == members:
            raise EnspruneError(f"There are {count} names for {members} members. Give one each.")
        for name, part in (("unseen", unseen), ("confidences", confidences)):
            if part is not None and np.shape(part) != self.shape:
                raise EnspruneError(f"`{name}` must have shape {self.shape}, got {np.shape(part)}.")
        if confidences is not None:  # No answer needs no confidence.
            given = np.where(self.labels < self.n_classes, confidences, 0)
            confidences = encoding.member_numbers(given, "confidences", names)
        if samples is not None and (np.ndim(samples) != 2 or np.shape(samples)[0] != members):
            raise EnspruneError(f"`samples` must have shape ({members}, training rows).")
        known = self.names if names is None else tuple(map(str, names))
        parts: dict[str, Any] = {
            "names": None if names is None else known,
            "row_weights": encoding.as_weights(row_weights, rows, "row weights"),
            "member_weights": encoding.as_member_weights(member_weights, known, "member weights"),
            "costs": encoding.as_member_weights(costs, known, "costs"),
            "unseen": None if unseen is None else np.asarray(unseen, dtype=bool),
            "samples": samples,
            "confidences": confidences,
            "groups": encoding.as_groups(groups, rows),
        }
        return attrs.evolve(self, **{key: part for key, part in parts.items() if part is not None})

    def has(self, part: str) -> bool:
        """Tell whether an optional part was given.

        Parameters
        ----------
        part : str
            The name of a parameter, such as "probabilities" or "row_weights".

        Returns
        -------
        bool
            Whether it is present.
        """
        return self._part(part) is not None

    @property
    def y(self) -> Array:
        return self._required("y")

    @property
    def labels(self) -> Array:
        return self._required("labels")

    @property
    def probabilities(self) -> Array:
        return self._required("probabilities")

    @property
    def values(self) -> Array:
        return self._required("values")

    @property
    def scores(self) -> Array:
        return self._required("scores")

    @property
    def confidences(self) -> Array:
        """Those given, else the highest probabilities, else zeros."""
        if self._confidences is not None:
            return self._confidences
        soft = self._probabilities
        return np.zeros(self.shape) if soft is None else np.asarray(soft.max(axis=2))

    @property
    def samples(self) -> Array:
        return self._required("samples")

    @property
    def groups(self) -> Array:
        return self._required("groups")

    @property
    def names(self) -> Sequence[str]:
        return self._names or tuple(map(str, range(self.n_members)))

    @property
    def row_weights(self) -> Array:
        return np.ones(self.n_rows) if self._row_weights is None else self._row_weights

    @property
    def member_weights(self) -> Array:
        return np.ones(self.n_members) if self._member_weights is None else self._member_weights

    @property
    def shape(self) -> tuple[int, int]:
        """(n_members, n_samples)."""
        first = next(a for a in (self._labels, self._values, self._scores) if a is not None)
        return first.shape[0], first.shape[1]

    @property
    def n_members(self) -> int:
        return self.shape[0]

    @property
    def n_rows(self) -> int:
        return self.shape[1]

    @property
    def n_classes(self) -> int:
        """The number of classes, or 0 for regression."""
        return 0 if self.classes is None else len(self.classes)

    @property
    def n_targets(self) -> int:
        """The number of values that each member predicts for a row. Pruners only ever see 1."""
        if self.classes is not None:
            return 1
        return int(np.prod((self.scores if self._values is None else self._values).shape[2:]))

    @property
    def correct(self) -> Array:
        """Booleans of shape (n_members, n_samples): true where a member is right."""
        return np.asarray(self.labels == self.y)

    @property
    def residuals(self) -> Array:
        """The regression predictions minus the targets, of shape (n_members, n_samples)."""
        return self.values - self.y

    @property
    def soft(self) -> Array:
        """Scores, values, probabilities or else one-hot labels, as (n_members, n_samples, n)."""
        if self._values is not None:
            return self._values.reshape(*self.shape, -1)
        for part in (self._scores, self._probabilities):
            if part is not None:
                return part
        require_memory(
            4 * self.labels.size * self.n_classes,
            "The members' one-hot votes",
            "Select on fewer rows, or take a method that works on labels, such as reduce-error.",
        )
        votes = np.eye(self.n_classes + 1, self.n_classes, dtype=np.float32)
        votes[-1] = 1 / self.n_classes  # No answer favours no class.
        return votes.take(self.labels, axis=0)

    @property
    def voting(self) -> Array | None:
        """Where each member has a say: on the unseen rows that it answers. None if always."""
        if not self.abstains:
            return self.unseen
        answers = self.labels < self.n_classes
        return np.asarray(answers if self.unseen is None else answers & self.unseen)

    @property
    def prior(self) -> Array:
        """The class frequencies, or the mean target. A row with no voter gets this prediction."""
        return self.cached("prior", self._prior)

    def _prior(self) -> Array:
        if self.classes is None:
            return np.atleast_1d(np.average(self.y, axis=0, weights=self._row_weights))
        return shares(np.bincount(self.y, self.row_weights, self.n_classes))

    @property
    def whole(self) -> Selection:
        """The selection that keeps every member as the pool weighs it."""
        weights = shares(self.member_weights) if self.intercept is None else self.member_weights
        stages = np.zeros(self.n_members) if self.averaged and self.stages is None else self.stages
        return Selection(range(self.n_members), weights, intercept=self.intercept, stages=stages)

    @property
    def info(self) -> PoolInfo:
        """The traits that these outputs reveal."""
        votes = self.has("labels") and not self.has("probabilities")
        return PoolInfo(
            size=self.n_members,
            classes=self.classes,
            fusion="sum" if self.has("scores") else "majority" if votes else "average",
            additive=self.has("scores"),
            probabilities=self.has("probabilities"),
            bootstrapped=self.has("samples"),
            masked=self.has("unseen"),
            labelled=self.has("y"),
            n_targets=self.n_targets,
            takes_weights=True,
        )

    def take(self, members: Selection | Sequence[int] | Array) -> "PoolOutputs":
        """Keep some members.

        Parameters
        ----------
        members : Selection or sequence of int
            The members. Plain positions keep the pool's own weights.

        Returns
        -------
        PoolOutputs
            Their outputs.
        """
        chosen = members if isinstance(members, Selection) else Selection(members)
        chosen = chosen.within(self.cached("whole", lambda: self.whole))
        parts = self._sliced((*_BY_MEMBER_AND_ROW, "costs", "samples", "stages"), chosen.indices)
        if isinstance(members, Selection):
            parts |= {"member_weights": chosen.weights, "intercept": chosen.intercept}
        else:
            parts |= self._sliced(("member_weights",), chosen.indices)
        names = self._names and tuple(self._names[i] for i in chosen.indices)
        return attrs.evolve(self, names=names, **parts)

    def rows(self, rows: slice | Array) -> "PoolOutputs":
        """Keep some rows.

        Parameters
        ----------
        rows : slice or ndarray
            Positions or a boolean mask.

        Returns
        -------
        PoolOutputs
            The outputs on those rows.
        """
        parts = self._sliced(_BY_MEMBER_AND_ROW, (slice(None), rows))
        return attrs.evolve(self, **parts, **self._sliced(("y", "row_weights", "groups"), rows))

    def predict(self, total: Array) -> Array:
        """Apply the link function.

        Parameters
        ----------
        total : ndarray of shape (..., n_samples, n_scores)
            Summed scores, with the intercept.

        Returns
        -------
        ndarray of shape (..., n_samples, n_classes) or (..., n_samples)
            Class probabilities or values.
        """
        return linked(self.link, total, self.classes is not None)

    def cached(self, key: str, compute: Callable[[], T]) -> T:
        """Compute something once for these outputs, so that several components can share it.

        Parameters
        ----------
        key : str
            A name for the result.
        compute : callable
            Takes no arguments.

        Returns
        -------
        object
            What `compute` returned the first time.
        """
        if key not in self._cache:
            self._cache[key] = compute()
        return cast("T", self._cache[key])

    def __repr__(self) -> str:
        return f"PoolOutputs({self.n_members} members, {self.n_rows} rows, {self.info.task})"

    def _part(self, name: str) -> Any:
        return getattr(self, name if name in ("unseen", "costs", "stages") else f"_{name}")

    def _required(self, name: str) -> Array:
        if (part := self._part(name)) is None:
            raise EnspruneError(
                f"These {self.info.task} outputs hold no {name}. Supply them, or take a component "
                "that does without. A component declares what it reads in `tasks` and `needs`."
            )
        return np.asarray(part)

    def _sliced(self, names: Sequence[str], index: Any) -> dict[str, Any]:
        return {name: self._part(name)[index] for name in names if self.has(name)}


def check_outputs(outputs: object) -> None:
    if not isinstance(outputs, PoolOutputs):
        raise EnspruneError(
            f"Expected a PoolOutputs, got {type(outputs).__name__}. Build one with "
            "PoolOutputs.from_labels, from_probabilities or from_values, or pass a model to prune."
        )


def _columns(y: Array, classes: Any, width: int) -> Array:
    """The class of each of `width` columns."""
    known = encoding.distinct(y) if classes is None else np.asarray(classes)
    counts_from_zero = known.dtype.kind in "iu" and known[0] == 0 and known[-1] < width
    if classes is None and counts_from_zero:
        return np.arange(width)
    if len(set(known.tolist())) != width or len(known) != width:
        raise EnspruneError(
            f"The members give {width} columns, but the classes are {known.tolist()[:30]}. "
            "Pass `classes` with the label of each column."
        )
    return known


def without_targets(outputs: PoolOutputs, prior: Array | None = None) -> PoolOutputs:
    """Without the targets, or the sample weights that may betray them.

    A row with no voter still gets a prediction: `prior`, or else that of these rows.
    """
    if prior is None:
        prior = outputs.prior if outputs.has("y") else outputs._cache.get("prior")
    blind = attrs.evolve(outputs, y=None, row_weights=None)
    if prior is not None:
        blind._cache["prior"] = prior
    return blind
