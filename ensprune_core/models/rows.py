"""Rows of data, and what a pool's members predict for them. Nothing here knows a method."""

import functools
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from ..trees.synthetic import fresh_rows
from ..trees.unreached import with_unreached_rows
from ..values import (
    Array,
    EnspruneError,
    PoolInfo,
    PoolOutputs,
    Selection,
    shares,
    split_rows,
    take_rows,
)
from ..values.arrays import count_rows
from ..values.columns import align, as_rows
from ..values.encoding import as_groups, as_numbers, as_targets, as_weights, encode
from ..values.progress import report_progress
from .fidelity import check_stands_for_given
from .pool import PROBE_ROWS, FittedPool
from .repeats import Repeats
from .saved import SavedAdapter
from .wrapped import WrappedPool

_SYNTHETIC_ROWS, _SYNTHETIC_CELLS = 10_000, 10_000_000


@attrs.frozen(eq=False, slots=False)
class Dataset:
    """Features with their targets, sample weights, groups and the segments to report on."""

    X: Any
    y: Array | None
    weights: Array | None = None
    groups: Array | None = None
    segments: Array | None = None

    @classmethod
    def checked(
        cls, X: Any, y: Any, weights: Any = None, groups: Any = None, segments: Any = None
    ) -> "Dataset":
        if (X := as_rows(X)) is None or not hasattr(X, "__len__") or not count_rows(X):
            raise EnspruneError(
                "X must hold at least one row of features, in an array, a sparse matrix or a data "
                f"frame. Got {type(X).__name__}."
            )
        n_rows = count_rows(X)
        y = None if y is None else as_targets(y, several=True)
        for name, part in (("y", y), ("segments", segments)):
            if part is not None and len(part) != n_rows:
                raise EnspruneError(f"X has {n_rows} rows but {name} has {len(part)}. Match them.")
        return cls(
            X.tocsr() if hasattr(X, "tocsr") else X,
            y,
            as_weights(weights, n_rows, "sample weights"),
            as_groups(groups, n_rows),
            None if segments is None else np.asarray(segments, dtype=object),
        )

    def __len__(self) -> int:
        return count_rows(self.X)

    def __getitem__(self, rows: Array | slice) -> "Dataset":
        parts = (self.y, self.weights, self.groups, self.segments)
        return Dataset(take_rows(self.X, rows), *(None if a is None else a[rows] for a in parts))

    def ordered_for(self, pool: FittedPool, columns: tuple[str, ...] | None) -> "Dataset":
        """A pool without names reads a frame by position, so an earlier frame's `columns` hold."""
        return self if pool.features else attrs.evolve(self, X=align(self.X, columns))

    @property
    def relative_weights(self) -> Array | None:
        """Scaled to average 1, so that their unit does not set the penalty of a model's fit."""
        if self.weights is None:
            return None
        return np.asarray(shares(self.weights) * np.count_nonzero(self.weights))

    def strata(self, task: str) -> Array:
        if task == "regression" or self.y is None or self.y.ndim > 1:
            return np.zeros(len(self), dtype=int)
        return np.unique(self.y, return_inverse=True)[1]

    @functools.cached_property
    def units(self) -> Array | None:
        """Which rows are not independent, if any: those of a group, or a row and its copies."""
        if self.groups is not None or self.y is None:
            return self.groups
        return Repeats.among(self.X, self.y).distinct_rows

    def originals(self) -> tuple[Array, Array]:
        """The rows that are no copies, and for every row the position of its own among those."""
        if self.groups is not None or self.units is None:
            return np.arange(len(self)), np.arange(len(self))
        return np.unique(self.units, return_index=True, return_inverse=True)[1:]

    def split(self, fraction: float, task: str, rng: np.random.Generator) -> list["Dataset"]:
        """Two stratified parts, the second of about `fraction` of the rows. `units` stay whole."""
        return [self[part] for part in self.split_rows(fraction, task, rng)]

    def split_rows(
        self, fraction: float, task: str, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        originals, original = self.originals()
        aside = split_rows(fraction, self.strata(task)[originals], rng, self.groups)[1]
        parts = np.flatnonzero(~(is_aside := np.isin(original, aside))), np.flatnonzero(is_aside)
        if self.weights is not None and not all(self.weights[part].any() for part in parts):
            raise EnspruneError(
                f"Too few rows have a weight above 0 to set {fraction:.0%} aside. Supply more."
            )
        return parts


@attrs.frozen(eq=False, slots=False)
class SelectionData:
    """The rows to select on, and the members' outputs, which are computed when first needed.

    Attributes
    ----------
    dataset : Dataset
        The rows after the pool's preprocessing. Classes are encoded as positions.
    info : PoolInfo
        The pool's traits, with whether these rows are labelled and masked.
    pool : FittedPool
        The model that predicts, or the saved predictions.
    precomputed : PoolOutputs or None
        Saved or out-of-fold outputs, which stand in for the model's.
    validation : str or None
        How the rows were obtained, or None if the user passed them as unseen.
    in_sample : bool
        Whether the pool was trained on these rows.
    unseen : ndarray of shape (n_members, n_samples) or None
        The out-of-bag mask.
    given_rows : object
        All the rows before the preprocessing, which show the form and the precision of the input.
    whole : SelectionData or None
        The rows that these were taken from.
    """

    dataset: Dataset
    info: PoolInfo
    pool: FittedPool
    precomputed: PoolOutputs | None = None
    validation: str | None = None
    in_sample: bool = False
    unseen: Array | None = None
    given_rows: Any = None
    whole: "SelectionData | None" = None
    _computed: dict[bool, PoolOutputs] = attrs.Factory(dict)

    @classmethod
    def from_outputs(cls, outputs: PoolOutputs) -> "SelectionData":
        y = outputs.y if outputs.has("y") else None
        weights = outputs.row_weights if outputs.has("row_weights") else None
        groups = outputs.groups if outputs.has("groups") else None
        rows = Dataset(np.arange(outputs.n_rows)[:, None], y, weights, groups)
        return cls(rows, outputs.info, FittedPool(outputs, SavedAdapter()), outputs, "unseen rows")

    @classmethod
    def from_pool(
        cls, pool: FittedPool, dataset: Dataset, validation: Any = None
    ) -> "SelectionData":
        """Rows that the pool has not seen or, with `validation="oob"`, its training rows."""
        if validation not in (None, "auto", "oob"):
            raise EnspruneError(
                f"A fitted pool takes validation='oob' or None, got {validation!r}: rows can no "
                "longer be held out of its training."
            )
        X, y = pool.transform(dataset.X), _encoded_targets(dataset, pool.info)
        check_stands_for_given(pool, dataset.X)
        labelled = y is not None and pool.info.predicts_targets
        info = attrs.evolve(pool.info, labelled=labelled, masked=validation == "oob")
        data = cls(attrs.evolve(dataset, X=X, y=y), info, pool, given_rows=dataset.X)
        if validation != "oob":
            return data
        unseen = _out_of_bag(pool, X) if info.bootstrapped else None
        return attrs.evolve(data, validation="oob", in_sample=True, unseen=unseen)

    def __getitem__(self, rows: Array | slice) -> "SelectionData":
        return attrs.evolve(
            self,
            dataset=self.dataset[rows],
            precomputed=self.precomputed and self.precomputed.rows(rows),
            unseen=None if self.unseen is None else self.unseen[:, rows],
            whole=self.whole or self,
            computed={key: outputs.rows(rows) for key, outputs in self._computed.items()},
        )

    def split(self, fraction: float, rng: np.random.Generator) -> list["SelectionData"]:
        return [self[part] for part in self.split_rows(fraction, rng)]

    def split_rows(self, fraction: float, rng: np.random.Generator) -> tuple[Array, Array]:
        task = "regression" if self.info.classes is None else "classification"
        return self.dataset.split_rows(fraction, task, rng)

    def completed(self, rng: np.random.Generator) -> "SelectionData":
        """For a pool of trees: with rows for what these miss, if that is much, and then no y."""
        if (trees := self.pool.trees) is None:
            return self
        X, weights = self.dataset.X, self.targets.row_weights
        found = with_unreached_rows(trees, self.pool.tree_pool, X, weights, rng)
        return self if found is None else self._unlabelled(Dataset(found[0], None, found[1]))

    def synthetic(self, rng: np.random.Generator) -> "SelectionData":
        """For a pool of trees: unlabelled rows that stand for new ones.

        Where the share of outliers must stay as it is, they are drawn from these.
        """
        count = int(np.clip(_SYNTHETIC_CELLS // np.shape(self.dataset.X)[1], 1000, _SYNTHETIC_ROWS))
        count, weights = min(count, self.pool.max_rows // 4), self.targets.row_weights
        real = np.sort(rng.permutation(np.flatnonzero(weights))[:count])
        X = take_rows(self.dataset.X, real)
        anchors = rng.choice(len(real), count, p=shares(weights[real]))
        reached = [at for member in self.pool.tree_pool.apply(X) for at in member]
        made = take_rows(X, anchors) if self.info.outliers else fresh_rows(X, reached, anchors, rng)
        return self._unlabelled(Dataset(made, None))

    def _unlabelled(self, rows: Dataset) -> "SelectionData":
        return SelectionData(rows, attrs.evolve(self.info, labelled=False, masked=False), self.pool)

    @property
    def ensembles(self) -> list["SelectionData"]:
        """These rows as each of the pool's ensembles takes them."""
        return self._inner or [self]

    @functools.cached_property
    def _inner(self) -> list["SelectionData"]:
        if not isinstance(pool := self.pool, WrappedPool):
            return []
        rows, classes = self.dataset, self.info.classes
        y = rows.y if rows.y is None or classes is None else classes[rows.y]
        return [
            attrs.evolve(
                self.from_pool(part, attrs.evolve(rows, X=X, y=own)),
                validation=self.validation,
                in_sample=self.in_sample,
            )
            for part, (X, own) in zip(pool.ensembles, pool.part_rows(rows.X, y), strict=True)
        ]

    @property
    def known_outputs(self) -> PoolOutputs | None:
        """The members' outputs, if they have predicted these rows already."""
        return self.precomputed or next(iter(self._computed.values()), None)

    def outputs(self, probabilities: bool) -> PoolOutputs:
        """The members' outputs. A model gives class probabilities only where they are asked for."""
        if self.precomputed is not None:
            return self.precomputed
        if probabilities not in self._computed:
            report_progress("Computing member predictions")
            rows = self.dataset
            outputs = attrs.evolve(self.pool.outputs(rows.X, probabilities), y=rows.y)
            self.pool.check_reproduces_model(rows.X, outputs)
            self._computed[probabilities] = outputs.adding(
                row_weights=rows.weights, unseen=self.unseen, groups=rows.groups
            )
        return self._computed[probabilities]

    @functools.cached_property
    def prediction(self) -> Array:
        """What the model itself predicts for these rows."""
        return self.pool.predict(self.dataset.X)

    @functools.cached_property
    def full_pool(self) -> Selection:
        """The selection of every member, with the pool's own weights."""
        if not self.pool.has_outputs:
            return Selection(range(self.info.size))
        return self.some_outputs.whole

    def first(self, count: int) -> Selection:
        """The first members of each ensemble, or all if there are fewer, weighted as they are."""
        each = (
            Selection(range(min(count, own.info.size))).within(own.full_pool)
            for own in self.ensembles
        )
        return self.pool.joined(list(each))

    @functools.cached_property
    def some_outputs(self) -> PoolOutputs:
        """Those on any of the rows, which show what the members predict and how they are named."""
        return self.known_outputs or self[:PROBE_ROWS].outputs(False)

    def names(self, or_positions: bool) -> Sequence[str]:
        """The members' names. Where they have none, their positions or nothing."""
        if self.pool.has_outputs and self.some_outputs.has("names"):
            return self.some_outputs.names
        return [str(position) for position in range(self.info.size)] if or_positions else ()

    @property
    def targets(self) -> PoolOutputs:
        """The targets and sample weights, in the form that an objective reads."""
        rows = self.dataset
        return PoolOutputs(
            y=rows.y,
            classes=self.info.classes,
            values=np.empty((0, len(rows), *getattr(rows.y, "shape", ())[1:])),
            row_weights=rows.weights,
            groups=rows.groups,
        )


def is_ranking(info: PoolInfo, rows: Dataset) -> bool:
    """Whether the model is a ranker, and the rows' groups are there to be its queries."""
    return info.loss == "ndcg" and rows.groups is not None


def _encoded_targets(rows: Dataset, info: PoolInfo) -> Array | None:
    """Class positions or floats, or None where they cannot judge the pool's output."""
    if (y := rows.y) is None or not (info.predicts_targets or is_ranking(info, rows)):
        return None
    if (y.shape[1] if y.ndim > 1 else 1) != info.n_targets:
        raise EnspruneError(
            f"Expected y with {info.n_targets} target(s) per row, got shape {y.shape}. Several "
            "targets need a model of trees that predicts them all, or a MultiOutputRegressor."
        )
    return (
        as_numbers(y, "targets").astype(float) if info.classes is None else encode(y, info.classes)
    )


def _out_of_bag(pool: FittedPool, X: Any) -> Array:
    unseen = pool.adapter.samples(pool.model) == 0
    if unseen.shape[1] != count_rows(X) or pool.adapter.trained_on(pool.model, X, True) is False:
        raise EnspruneError(
            f"validation='oob' needs the pool's {unseen.shape[1]} training rows, in their order, "
            f"and these {count_rows(X)} are others, or a step such as a TargetEncoder gave it "
            "other numbers for them. For unseen rows, leave validation out."
        )
    return np.asarray(unseen)
