"""The test rows' targets, and what a model predicted for them."""

import collections
import functools
from typing import Any

import attrs
import numpy as np

from ..models.rows import Dataset
from ..values import Array, EnspruneError, PoolOutputs, copy_rows, take_rows
from ..values.encoding import as_numbers, encode
from ..values.links import LINKS


@attrs.frozen(eq=False)
class Prediction:
    """Class probabilities or values. `labels` are class positions, or None for regression.

    A model with a threshold need not predict its most probable class. One of several labels has no
    `labels` either, but `present`: its 0 or 1 for each. One that has just a `decision_function`
    gets `ranks`: shares like `values`, of which only the order means anything.
    """

    values: Array
    labels: Array | None
    present: Array | None = None
    ranks: Array | None = None

    @classmethod
    def of(
        cls, values: Array, decided: Array, n_classes: int, ranks: Array | None = None
    ) -> "Prediction":
        """`decided` is highest at the label. Classes that the model lacks get a column of zeros."""
        if not n_classes:
            return cls(values, None)
        own = cls(values, decided.argmax(axis=1), ranks=ranks)
        return own.among(np.arange(values.shape[1]), n_classes)

    def among(self, positions: Array, n_classes: int) -> "Prediction":
        """With its classes at these `positions` of more."""

        def spread(columns: Array) -> Array:
            wide = np.zeros((len(columns), n_classes), columns.dtype)
            wide[:, positions] = columns
            return wide

        ranks = None if self.ranks is None else spread(self.ranks)
        return Prediction(spread(self.values), positions[self.labels], ranks=ranks)

    @property
    def is_thresholded(self) -> bool:
        return self.labels is not None and bool((self.labels != self.values.argmax(axis=1)).any())

    def __getitem__(self, rows: Array) -> "Prediction":
        parts = (self.labels, self.present, self.ranks)
        return Prediction(self.values[rows], *(own if own is None else own[rows] for own in parts))


def has_only_margins(model: Any) -> bool:
    return hasattr(model, "decision_function") and not hasattr(model, "predict_proba")


def ranks_of(model: Any, X: Any) -> Array | None:
    """For a `Prediction`, where a classifier gives no probabilities but a margin for each class."""
    if not has_only_margins(model):
        return None
    margins = model.decision_function(copy_rows(X))
    margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
    if margins.shape[1] != len(getattr(model, "classes_", ())):
        return None
    return LINKS["softmax"](margins.astype(float) / (np.abs(margins).max() or 1))


@attrs.frozen(eq=False, slots=False)
class Truth:
    """The test rows. Their classes are the pool's, followed by any that it has never seen."""

    targets: PoolOutputs
    X: Any
    #: The positions of these rows in `X`, which is only cut for a scorer that may read it.
    rows: Array | slice = slice(None)
    segments: Array | None = None

    @classmethod
    def of(cls, test: Dataset, classes: Array | None) -> "Truth":
        assert test.y is not None
        if classes is None:
            y = as_numbers(test.y, "targets").astype(float)
        else:
            counts = collections.Counter(test.y.tolist())
            unknown = sorted(counts.keys() - set(classes.tolist()), key=str)
            # Labels that count from 1 against 0 are as many as the classes, and none is rare.
            share = sum(counts[label] for label in unknown) / len(test)
            is_common = share > (0 if len(classes) == 2 else 0.5 / len(classes))
            if share == 1 or (is_common and len(counts) == len(classes)):
                raise EnspruneError(
                    f"The test labels {unknown[:10]} are not among the model's classes "
                    f"{classes.tolist()[:10]}. Write them as they were in training."
                )
            classes = np.append(classes, unknown) if unknown else classes
            y = encode(test.y, classes)
        no_members = np.empty((0, *y.shape))
        targets = PoolOutputs(y=y, classes=classes, values=no_members, row_weights=test.weights)
        return cls(attrs.evolve(targets, groups=test.groups), test.X, segments=test.segments)

    def __len__(self) -> int:
        return self.targets.n_rows

    def __getitem__(self, rows: Array) -> "Truth":
        positions = rows if isinstance(self.rows, slice) else self.rows[rows]
        return Truth(self.targets.rows(rows), self.X, positions)

    @functools.cached_property
    def units(self) -> Array | None:
        groups = self.targets.groups if self.targets.has("groups") else None
        return Dataset(self.features, self.targets.y, groups=groups).units

    @property
    def features(self) -> Any:
        return take_rows(self.X, self.rows)

    @property
    def constant(self) -> Prediction:
        """The prediction that knows only how frequent each class is, or the mean target."""
        prior, n_classes = np.tile(self.targets.prior, (len(self), 1)), self.targets.n_classes
        prior = prior if n_classes else prior.reshape(self.targets.y.shape)
        return Prediction.of(prior, prior, n_classes)

    def as_predicted(self, prediction: Prediction) -> "Truth":
        """The same rows, with a model's answers as their targets."""
        answers = (prediction.labels, prediction.present, prediction.values)
        y = next(own for own in answers if own is not None)
        return attrs.evolve(self, targets=attrs.evolve(self.targets, y=y))
