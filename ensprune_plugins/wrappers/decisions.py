"""Wrappers that turn a classifier's scores into other probabilities or labels."""

import contextlib
from fractions import Fraction
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, EnspruneError, Wrapper, copy_rows, mixed_rows, shares, take_rows

from ..adapters.common import is_a
from .common import frozen_like, template, with_attributes

_MIXED_ROWS, _FEWEST_ROWS, _WINDOW = 4000, 20, 10
_MOST_VOTES = 2000


@attrs.define(kw_only=True)
class CalibrationWrapper(Wrapper):
    """CalibratedClassifierCV. The ensemble of each fold is pruned.

    Its calibrators are then refitted to give the full model's probabilities, which needs no labels.
    """

    trusted_types = ("sklearn.calibration.*",)

    def accepts(self, model: Any) -> bool:
        return is_a(model, "sklearn", "CalibratedClassifierCV")

    def unwrap(self, model: Any) -> list[Any]:
        return [fold.estimator for fold in model.calibrated_classifiers_]

    def rewrap(self, model: Any, inner: list[Any]) -> Any:
        folds = [
            with_attributes(fold, estimator=frozen_like(fold.estimator, new))
            for fold, new in zip(model.calibrated_classifiers_, inner, strict=True)
        ]
        estimator = template(model.estimator, inner[0])
        return with_attributes(model, calibrated_classifiers_=folds, estimator=estimator)

    def refit(self, model: Any, original: Any, X: Any, row_weights: Array | None) -> None:
        rows = _fresh_rows(original, X, row_weights)
        folds = zip(model.calibrated_classifiers_, original.calibrated_classifiers_, strict=True)
        for fold, old in folds:
            scores, old_scores = _calibrators_inputs(fold, rows), _calibrators_inputs(old, rows)
            if np.allclose(scores, old_scores, rtol=1e-5, atol=1e-7):
                continue
            _check_enough(X, model)
            for calibrator, own, was in zip(fold.calibrators, scores, old_scores, strict=True):
                wanted = calibrator.predict(was).astype(float)
                wanted = wanted if wanted.ndim == 2 else np.column_stack([1 - wanted, wanted])
                # Each row stands once for each class, with that class's probability as its weight.
                row, label = np.nonzero(wanted > 1e-9)
                calibrator.fit(own[row], label, sample_weight=wanted[row, label])

    def targets(self, model: Any, y: Array) -> list[Array]:
        # Under temperature scaling, the folds learn the positions of text labels.
        return [
            y if set(inner.classes_) <= set(model.classes_) else np.searchsorted(model.classes_, y)
            for inner in self.unwrap(model)
        ]

    def example(self, inner: Any, X: Array, y: Array) -> Any:
        from sklearn.calibration import CalibratedClassifierCV

        return CalibratedClassifierCV(inner, cv=2).fit(X, y)


@attrs.define(kw_only=True)
class ThresholdWrapper(Wrapper):
    """FixedThresholdClassifier and TunedThresholdClassifierCV.

    A fixed threshold is kept. A tuned one moves where that clearly gives more of the full model's
    labels, as it does once fewer rounds have narrowed the scores.
    """

    def accepts(self, model: Any) -> bool:
        return is_a(model, "sklearn", "BaseThresholdClassifier")

    def unwrap(self, model: Any) -> list[Any]:
        # A fixed threshold around a fitted classifier works without a call of fit.
        return [getattr(model, "estimator_", model.estimator)]

    def rewrap(self, model: Any, inner: list[Any]) -> Any:
        new = frozen_like(self.unwrap(model)[0], inner[0])
        if not hasattr(model, "estimator_"):
            return with_attributes(model, estimator=new)
        prefit = getattr(model, "cv", None) == "prefit"
        estimator = new if prefit else template(model.estimator, inner[0])
        return with_attributes(model, estimator_=new, estimator=estimator)

    def refit(self, model: Any, original: Any, X: Any, row_weights: Array | None) -> None:
        if not hasattr(model, "best_threshold_"):
            return
        rows = _fresh_rows(original, X, row_weights)
        wanted = _thresholded(original, rows) >= original.best_threshold_
        scores = _thresholded(model, rows)
        values, rank = np.unique(scores, return_inverse=True)
        best = values[np.bincount(rank, 2 * wanted - 1)[::-1].cumsum()[::-1].argmax()]
        was_right, is_right = ((scores >= cut) == wanted for cut in (model.best_threshold_, best))
        gained, changed = is_right.sum() - was_right.sum(), (is_right != was_right).sum()
        # Two standard errors, for as many independent rows as these were mixed from.
        if gained > 2 * np.sqrt(changed * max(1, len(scores) / _count(X))):
            model.best_threshold_ = float(best + values[max(0, values.searchsorted(best) - 1)]) / 2

    def threshold(self, model: Any) -> float | None:
        (inner,), is_tuned = self.unwrap(model), hasattr(model, "best_threshold_")
        if model.response_method == "decision_function" or not hasattr(inner, "predict_proba"):
            return None
        if not type(model).predict.__module__.startswith("sklearn."):  # It may do more.
            return None
        cut = model.best_threshold_ if is_tuned else model.threshold
        cut = 0.5 if cut == "auto" else float(cut)
        positive = model._curve_scorer._get_pos_label() if is_tuned else model.pos_label
        # The positive class wins from the threshold itself. A tuned one can lie above a share of
        # the votes by its last bits alone, and that share must still lose.
        votes = float(Fraction(cut).limit_denominator(_MOST_VOTES))
        cut += 1e-12 if 0 < cut - votes < 1e-11 else -1e-12
        return cut if positive in (None, inner.classes_[1]) else 1 - cut

    def example(self, inner: Any, X: Array, y: Array) -> Any:
        from sklearn.model_selection import FixedThresholdClassifier

        return FixedThresholdClassifier(inner, threshold=0.8).fit(X, y)


def _count(X: Any) -> int:
    return int(X.shape[0] if hasattr(X, "shape") else len(X))


def _check_enough(X: Any, model: Any) -> None:
    if _count(X) < _FEWEST_ROWS:
        raise EnspruneError(
            f"The calibrators of this {type(model).__name__} are refitted on X, and {_count(X)} "
            f"rows are too few for that. Pass at least {_FEWEST_ROWS}, and hundreds if you can."
        )


def _fresh_rows(classifier: Any, X: Any, row_weights: Array | None) -> Any:
    """Rows that each mix two with similar predictions, if the classifier takes such rows.

    `X` may be the training rows, on which scores are more extreme than they will ever be again.
    """
    if getattr(X, "ndim", 0) != 2:
        return X
    rng = np.random.default_rng(0)
    weights = None if row_weights is None else shares(row_weights)
    window = _WINDOW * max(1, _MIXED_ROWS // _count(X))  # Each row is drawn about so many times.
    # It scores each row once, as a step that joins on the index would multiply repeated ones.
    rows, drawn = np.unique(rng.choice(_count(X), _MIXED_ROWS, p=weights), return_inverse=True)
    score = getattr(classifier, "predict_proba", None) or classifier.decision_function
    scores = score(copy_rows(take_rows(X, rows))).reshape(len(rows), -1)[drawn]
    first = rows[drawn[np.lexsort((scores.max(axis=1), scores.argmax(axis=1)))]]
    steps = rng.integers(-window, window + 1, _MIXED_ROWS)
    second = first.take(np.arange(_MIXED_ROWS) + steps, mode="clip")
    mixed = mixed_rows(X, first, second, rng, noise=0)
    with contextlib.suppress(Exception):  # A step of the user's own may read the index, say.
        score(copy_rows(mixed))
        return mixed
    return X


def _calibrators_inputs(fold: Any, X: Any) -> Array:
    """What each of a fold's calibrators is given, along the first axis."""
    estimator, X = fold.estimator, copy_rows(X)
    has_margins = hasattr(estimator, "decision_function")
    scores = estimator.decision_function(X) if has_margins else estimator.predict_proba(X)
    scores = np.asarray(scores, dtype=float).reshape(len(scores), -1)
    return scores[None] if fold.method == "temperature" else scores.T[-len(fold.calibrators) :]


def _thresholded(model: Any, X: Any) -> Array:
    """The score of the positive class that a tuned threshold is compared with."""
    estimator, positive = model.estimator_, model._curve_scorer._get_pos_label()
    X = copy_rows(X)
    is_second = positive is None or positive == estimator.classes_[1]
    if model.response_method != "decision_function" and hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X)[:, int(is_second)])
    return np.asarray(estimator.decision_function(X) * (1 if is_second else -1))
