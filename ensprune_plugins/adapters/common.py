"""What several adapters share."""

import copy
import inspect
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ensprune_core import (
    Array,
    EnspruneError,
    NoNativeFormError,
    PoolOutputs,
    Selection,
    components,
    copy_rows,
)


def is_a(model: Any, package: str, *names: str) -> bool:
    """`isinstance` without importing the package."""
    return any(
        c.__name__ in names and c.__module__.split(".")[0] == package for c in type(model).__mro__
    )


def accepting(kind: str, model: Any) -> Any:
    """The wrapper or the adapter that knows a model, or None."""
    instances: list[Any] = [cls() for cls in components(kind).values()]
    return next((own for own in instances if own.accepts(model)), None)


def classes_of(model: Any) -> Array | None:
    """None for regression, and for several labels, whose probabilities count as values."""
    classes = getattr(model, "classes_", None)
    if not (isinstance(classes, list) and any(map(np.ndim, classes))):
        # CatBoost's regressors have an empty array.
        return None if classes is None or not len(classes) else np.asarray(classes)
    if any(own.tolist() not in ([0], [0, 1]) for own in classes):
        raise EnspruneError(
            "This classifier predicts several targets, and not all are labels of 0 or 1. Prune one "
            "model for each target."
        )
    return None


def features_of(model: Any) -> tuple[str, ...] | None:
    names = getattr(model, "feature_names_in_", None)
    if is_a(model, "catboost", "CatBoost"):  # It numbers the columns of an array.
        names = model.feature_names_
        names = None if names == list(map(str, range(len(names)))) else names
    return None if names is None else tuple(map(str, names))


def all_give_probabilities(members: Iterable[Any]) -> bool:
    return all(hasattr(member, "predict_proba") for member in members)


def is_hard_vote(model: Any) -> bool:
    return getattr(model, "voting", None) == "hard"


def last_estimator(model: Any) -> Any:
    """The estimator whose predictions pipelines, searches and frozen models hand on."""
    if is_a(model, "sklearn", "FrozenEstimator"):
        return last_estimator(model.estimator)
    if hasattr(model, "steps"):
        return last_estimator(model[-1])
    return last_estimator(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def has_threshold(model: Any) -> bool:
    """Whether a classifier decides by a fixed or a tuned threshold of its own."""
    return is_a(last_estimator(model), "sklearn", "BaseThresholdClassifier")


def pick(items: Sequence[Any] | Array, selection: Selection) -> list[Any]:
    return [items[i] for i in selection.indices]


def copy_with(model: Any, **changes: Any) -> Any:
    """A deep copy with some attributes replaced first, and without what belongs to the original.

    That is its out-of-bag results, any method that scikit-learn left bound to it, and the second
    copy of each member that imbalanced-learn keeps with its sampler.
    """
    shell = copy.copy(model)
    vars(shell).update({name: [] for name in ("samplers_", "pipelines_") if name in vars(shell)})
    vars(shell).update(changes)
    for name, value in list(vars(shell).items()):
        if inspect.ismethod(value) or (name.startswith("oob_") and name.endswith("_")):
            delattr(shell, name)
    return copy.deepcopy(shell)


def is_even(selection: Selection) -> bool:
    """Whether the selection is a plain mean."""
    return is_mean(selection) and np.allclose(
        selection.weights * len(selection), 1, rtol=1e-12, atol=0
    )


def is_mean(selection: Selection) -> bool:
    """Whether the selection is a weighted mean, and no other linear model."""
    return selection.intercept is None or (
        not selection.intercept.any() and abs(selection.weights.sum() - 1) < 1e-9
    )


def require_weighted_mean(selection: Selection, model: Any, signed: bool = False) -> None:
    if not is_mean(selection) or (selection.weights.min() < 0 and not signed):
        raise NoNativeFormError(
            f"{type(model).__name__} takes a weighted mean, and these weights are negative, do "
            "not sum to 1 or come with an intercept."
        )


def rows_for(members: Sequence[Any], X: Any) -> Iterator[Any]:
    """A copy for each, but for those that only read it, and in less time than copying takes."""
    readers = ("LinearModel", "LinearClassifierMixin", "BaseDecisionTree")
    return (X if is_a(member, "sklearn", *readers) else copy_rows(X) for member in members)


def predicts_positions(member: Any, classes: Array) -> bool:
    """One that its ensemble trained does. A frozen one, or one from a list, keeps its labels."""
    own = classes_of(member)
    return own is None or set(own.tolist()) <= set(range(len(classes)))


def _probabilities(member: Any, X: Any) -> Array:
    """A class of the user's own may give just one column, as a network with a sigmoid does."""
    own = np.atleast_2d(given := member.predict_proba(X))
    if own.shape[1] != len(member.classes_):
        raise EnspruneError(
            f"The predict_proba of a {type(member).__name__} gives the shape {np.shape(given)}. "
            f"Give it a column for each of its {len(member.classes_)} classes_, in their order."
        )
    return own


def predict_members(
    members: Sequence[Any],
    inputs: Iterable[Any],
    classes: Array | None,
    probabilities: bool,
    encoded: bool,
    votes: bool = False,
    **extras: Any,
) -> PoolOutputs:
    """Predict with ordinary estimators, aligning members that missed a class.

    An `encoded` ensemble trains its members on positions in `classes` instead of the labels. Where
    it `votes`, each member's own label counts, which need not be its most probable class.
    """
    pairs = zip(members, inputs, strict=False)
    if classes is None:
        values = [np.array(member.predict(X), dtype=float, ndmin=1) for member, X in pairs]
        if any(v.size != len(v) for v in values):
            raise EnspruneError(
                "The members predict several targets, which is supported only for forests and "
                "bagged trees. Prune one model for each target."
            )
        return PoolOutputs(values=np.array([v.ravel() for v in values]), **extras)
    position = {label: i for i, label in enumerate(classes.tolist())}
    dtype = np.min_scalar_type(len(classes) - 1)

    def positions(member: Any, labels: Any) -> Array:
        if encoded and predicts_positions(member, classes):
            return np.ravel(labels).astype(dtype)
        found, inverse = np.unique(np.ravel(labels), return_inverse=True)
        return np.array([position[label] for label in found.tolist()], dtype)[inverse]

    labels, shares = [], []
    for member, X in pairs:
        if probabilities:
            own = _probabilities(member, X)
            shares.append(np.zeros((len(own), len(classes))))
            shares[-1][:, positions(member, member.classes_)] = own
        labels.append(
            shares[-1].argmax(axis=1).astype(dtype)
            if probabilities and not votes
            else positions(member, member.predict(X))
        )
    return PoolOutputs(
        classes=classes,
        labels=np.array(labels),
        probabilities=np.array(shares) if probabilities else None,
        **extras,
    )
