"""Rows of data, and what a pool's members predict for them. Nothing here knows a method."""

import functools
from typing import Any

import attrs
import numpy as np

from ..models.pool import PROBE_ROWS, FittedPool
from ..values import Array, EnspruneError, PoolInfo, PoolOutputs, Selection, split_rows, take_rows
from ..values.arrays import count_rows
from ..values.encoding import as_numbers, as_targets, as_weights, encode
from ..values.progress import report


@attrs.frozen(eq=False)
class Dataset:
    """Features with their targets, sample weights and groups."""

    X: Any
    y: Array | None
    weights: Array | None = None
    groups: Array | None = None

    @classmethod
    def checked(cls, X: Any, y: Any, weights: Any = None, groups: Any = None) -> "Dataset":
        if X is None or not hasattr(X, "__len__") or not count_rows(X):
            raise EnspruneError("X must hold at least one row of features.")
        n_rows = count_rows(X)
        y = None if y is None else as_targets(y)
        for name, part in (("y", y), ("groups", groups)):
            if part is not None and len(part) != n_rows:
                raise EnspruneError(f"X has {n_rows} rows but {name} has {len(part)}. Match them.")
        return cls(
            X.tocsr() if hasattr(X, "tocsr") else X,
            y,
            as_weights(weights, n_rows, "sample weights"),
            None if groups is None else np.asarray(groups),
        )

    def __len__(self) -> int:
        return count_rows(self.X)

    def __getitem__(self, rows: Array | slice) -> "Dataset":
        parts = (self.y, self.weights, self.groups)
        return Dataset(take_rows(self.X, rows), *(None if a is None else a[rows] for a in parts))

    def strata(self, task: str) -> Array:
        if task == "regression" or self.y is None:
            return np.zeros(len(self), dtype=int)
        return np.unique(self.y, return_inverse=True)[1]

    def split(self, fraction: float, task: str, rng: np.random.Generator) -> list["Dataset"]:
        """Two stratified parts, the second of about `fraction` of the rows. Groups stay whole."""
        return [self[part] for part in split_rows(fraction, self.strata(task), rng, self.groups)]


@attrs.frozen(eq=False, slots=False)
class SelectionData:
    """The rows to select on, and the members' outputs, which are computed when first needed.

    Attributes
    ----------
    dataset : Dataset
        The rows after the pool's preprocessing. Classes are encoded as positions.
    info : PoolInfo
        The pool's traits, with whether these rows are labelled and masked.
    source : FittedPool or None
        The model that predicts, or None if there are only saved predictions.
    precomputed : PoolOutputs or None
        Saved or out-of-fold outputs, which stand in for the model's.
    validation : str or None
        How the rows were obtained, or None if the user passed them as unseen.
    in_sample : bool
        Whether the pool was trained on these rows.
    unseen : ndarray of shape (n_members, n_samples) or None
        The out-of-bag mask.
    """

    dataset: Dataset
    info: PoolInfo
    source: FittedPool | None = None
    precomputed: PoolOutputs | None = None
    validation: str | None = None
    in_sample: bool = False
    unseen: Array | None = None
    _computed: dict[bool, PoolOutputs] = attrs.Factory(dict)

    @classmethod
    def from_outputs(cls, outputs: PoolOutputs) -> "SelectionData":
        y = outputs.y if outputs.has("y") else None
        weights = outputs.row_weights if outputs.has("row_weights") else None
        no_features = Dataset(np.empty((outputs.n_rows, 0)), y, weights)
        return cls(no_features, outputs.info, precomputed=outputs, validation="unseen rows")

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
        X, y, classes = pool.transform(dataset.X), dataset.y, pool.info.classes
        if y is not None:
            y = as_numbers(y, "targets").astype(float) if classes is None else encode(y, classes)
        info = attrs.evolve(pool.info, labelled=y is not None, masked=validation == "oob")
        data = cls(attrs.evolve(dataset, X=X, y=y), info, pool)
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
            computed={key: outputs.rows(rows) for key, outputs in self._computed.items()},
        )

    def split(self, fraction: float, rng: np.random.Generator) -> list["SelectionData"]:
        strata = self.dataset.strata("regression" if self.info.classes is None else "classes")
        return [self[part] for part in split_rows(fraction, strata, rng, self.dataset.groups)]

    @property
    def pool(self) -> FittedPool:
        assert self.source is not None
        return self.source

    @property
    def has_outputs(self) -> bool:
        """Whether the members have predicted these rows already."""
        return self.precomputed is not None or bool(self._computed)

    def outputs(self, probabilities: bool) -> PoolOutputs:
        """The members' outputs. A model gives class probabilities only where they are asked for."""
        if self.precomputed is not None:
            return self.precomputed
        if probabilities not in self._computed:
            report("Computing member predictions")
            rows = self.dataset
            outputs = attrs.evolve(self.pool.outputs(rows.X, probabilities), y=rows.y)
            self.pool.check_reproduces_model(rows.X, outputs)
            self._computed[probabilities] = outputs.adding(
                row_weights=rows.weights, unseen=self.unseen
            )
        return self._computed[probabilities]

    @functools.cached_property
    def full_pool(self) -> Selection:
        """The selection of every member, with the pool's own weights."""
        known = self.precomputed or next(iter(self._computed.values()), None)
        return (known or self[:PROBE_ROWS].outputs(False)).whole

    @property
    def targets(self) -> PoolOutputs:
        """The targets and sample weights, in the form that an objective reads."""
        rows = self.dataset
        return PoolOutputs(
            y=rows.y,
            classes=self.info.classes,
            values=np.empty((0, len(rows))),
            row_weights=rows.weights,
        )


def _out_of_bag(pool: FittedPool, X: Any) -> Array:
    unseen = pool.adapter.samples(pool.model) == 0
    if unseen.shape[1] != count_rows(X) or pool.adapter.trained_on(pool.model, X, True) is False:
        raise EnspruneError(
            f"validation='oob' needs the pool's {unseen.shape[1]} training rows, in their order, "
            f"and these {count_rows(X)} are others. For unseen rows, leave validation out."
        )
    return np.asarray(unseen)
