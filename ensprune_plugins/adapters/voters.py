"""A list's members, made fit for the voting ensemble that it is exported as."""

import contextlib
import copy
import warnings
from typing import Any

import numpy as np

from ensprune_core import Array, NoNativeFormError

from .common import is_a, last_estimator


def flat(regressor: Any) -> Any:
    """One that was fitted on a y of shape (n, 1) may predict that shape, which a vote misreads."""
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.preprocessing import FunctionTransformer

    last = last_estimator(regressor)
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
        if np.ndim(last.predict(np.zeros((2, last.n_features_in_)))) == 1:
            return regressor
    outer = TransformedTargetRegressor(regressor if hasattr(regressor, "get_params") else None)
    outer.regressor_, outer.transformer_, outer._training_dim = regressor, FunctionTransformer(), 1
    return _with_columns_of(regressor, outer, "feature_names_in_")


def unflattened(member: Any) -> Any:
    """The inverse of `flat`."""
    is_outer = is_a(member, "sklearn", "TransformedTargetRegressor")
    return member.regressor_ if is_outer and not (member.func or member.transformer) else member


def on_a_copy(member: Any) -> Any:
    """A step of the user's own may write into its input, as one that adds a column often does."""
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import FunctionTransformer

    with contextlib.suppress(AttributeError):  # Such a step may not keep its parameters.
        parts = member.get_params().values() if is_a(member, "sklearn", "BaseEstimator") else ()
        steps = (part for part in parts if hasattr(type(part), "transform"))
        if all(s.__module__.startswith("sklearn.") and not vars(s).get("func") for s in steps):
            return member
    copier = FunctionTransformer(copy.deepcopy).set_output(transform="default")
    copier = _with_columns_of(member, copier, "feature_names_in_", "n_features_in_")
    return Pipeline([("copy", copier), ("member", member)])


def _with_columns_of(member: Any, outer: Any, *attributes: str) -> Any:
    vars(outer).update({key: getattr(member, key) for key in attributes if hasattr(member, key)})
    return outer


def is_countable(member: Any) -> bool:
    """Whether it predicts a flat array of integers, which CatBoost does for two classes only."""
    classes = np.asarray(getattr(member, "classes_", 0))
    gives_column = is_a(last_estimator(member), "catboost", "CatBoost") and classes.size > 2
    return classes.dtype.kind in "biu" and not gives_column


def by_position(member: Any, classes: Array) -> Any:
    """It or a copy that predicts positions in `classes`, which is what a hard vote counts."""
    if is_countable(member) and classes.tolist() == list(range(len(classes))):
        return member
    member = copy.deepcopy(member)
    last = last_estimator(member)
    families = (
        "linear_model",
        "tree",
        "svm",
        "naive_bayes",
        "neighbors",
        "discriminant_analysis",
        "dummy",
    )
    known = type(last).__module__.split(".")[:2] in [["sklearn", family] for family in families]
    if not known and not is_a(
        last,
        "sklearn",
        "ForestClassifier",
        "BaggingClassifier",
        "GradientBoostingClassifier",
        "HistGradientBoostingClassifier",
    ):
        raise NoNativeFormError(
            "This model has no native form: a hard VotingClassifier needs members that predict "
            f"a flat array of the integers 0, 1, 2, ..., and a {type(last).__name__} cannot be "
            "made to. Keep it with save()."
        )
    last.classes_ = np.searchsorted(classes, last.classes_)
    return member
