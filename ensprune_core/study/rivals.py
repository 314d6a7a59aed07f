"""scikit-learn estimators that enter a study beside the methods, and prune nothing."""

import contextlib
import numbers
from typing import Any

import attrs
import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import all_estimators

from ..data.training import Trainer
from ..evaluation.truth import Prediction, ranks_of
from ..interfaces import Component
from ..models.rows import Dataset
from ..models.wrapped import open_pool
from ..registry.parsing import Call, parse
from ..values import Array, EnspruneError, copy_rows
from ..values.encoding import encode
from ..values.errors import suggest

PREFIX = "sklearn:"


def as_rival(spec: Any) -> Any:
    """An unfitted copy of an estimator, or the one that `sklearn:Name(...)` names. Else None."""
    if isinstance(spec, str) and spec.startswith(PREFIX):
        return _built(parse(spec.removeprefix(PREFIX)))
    is_estimator = hasattr(spec, "fit") and not isinstance(spec, Component | type)
    return clone(spec) if is_estimator else None


def _built(call: Call) -> Any:
    known = dict(all_estimators(["classifier", "regressor"]))
    if call.name not in known:
        raise EnspruneError(f"scikit-learn has no '{call.name}'.{suggest(call.name, known)}")
    try:
        estimator = known[call.name]()
    except TypeError:
        raise EnspruneError(f"{call.name} wraps other estimators. Pass it from Python.") from None
    names = {name.lower(): name for name in estimator.get_params()}
    for key, value in call.arguments.items():
        if key not in names:
            raise EnspruneError(f"{call.name} has no parameter '{key}'.{suggest(key, names)}")
        if isinstance(value, Call):
            value = _built(value) if value.name in known else value.name
        estimator.set_params(**{names[key]: value})
    return estimator


def fit_rival(trainer: Trainer, rows: Dataset) -> Any:
    """A search keeps the groups whole in its own folds, too."""
    rival, classifies = clone(trainer.recipe), trainer.task == "classification"
    if is_classifier(rival) != classifies:
        raise EnspruneError(f"The rival {type(rival).__name__} is not for {trainer.task}.")
    search = rival[-1] if type(rival) is Pipeline else rival  # A subclass may resample the rows.
    if rows.groups is not None and hasattr(search, "refit") and hasattr(search, "cv"):
        if (folds := search.cv) is None or isinstance(folds, numbers.Integral):
            folds = (StratifiedGroupKFold if classifies else GroupKFold)(folds or 5)
        search.set_params(cv=list(check_cv(folds).split(rows.X, rows.y, rows.groups)))
    return attrs.evolve(trainer, recipe=rival).fit_model(rows)


def predict_rival(model: Any, X: Any, classes: Array | None) -> Prediction:
    own = np.ravel(model.predict(copy_rows(X)))
    if classes is None:
        return Prediction(own.astype(float), None)
    known = np.asarray(getattr(model, "classes_", classes))
    labels, is_soft = encode(own, known, "The prediction"), hasattr(model, "predict_proba")
    values = model.predict_proba(copy_rows(X)) if is_soft else np.eye(len(known))[labels]
    prediction = Prediction(np.asarray(values, float), labels, ranks=ranks_of(model, X))
    return prediction.among(encode(known, classes, "The prediction"), len(classes))


def n_members(model: Any) -> int:
    """A rival that is no ensemble counts as one member."""
    with contextlib.suppress(EnspruneError):
        return open_pool(model).info.size
    return 1
