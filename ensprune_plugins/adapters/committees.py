"""Voting and stacking: ensembles of named members of any type."""

import copy
import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import attrs
import numpy as np

from ensprune_core import (
    Array,
    Column,
    EnspruneError,
    NoNativeFormError,
    PoolInfo,
    PoolOutputs,
    Selection,
    copy_rows,
)

from .common import (
    all_give_probabilities,
    classes_of,
    copy_with,
    features_of,
    has_threshold,
    is_a,
    is_even,
    is_hard_vote,
    pick,
    predict_members,
    predicts_positions,
    require_weighted_mean,
    rows_for,
)
from .member_columns import columns_of_members
from .sklearn_base import SklearnAdapter
from .voters import is_countable

_MOST_VOTES = 10_000
_PER_STACKED_MEMBER, _STAND_INS = ("stack_method_", "_n_feature_outs"), "stand-ins"


def _named(model: Any) -> list[tuple[str, Any]]:
    """An entry of `estimators` for each of `estimators_`, unless either was changed by hand."""
    named = [(name, spec) for name, spec in model.estimators or () if not isinstance(spec, str)]
    numbered = [(f"m{i}", member) for i, member in enumerate(model.estimators_)]
    return named if len(named) == len(numbered) else numbered


def _kept(model: Any, selection: Selection) -> dict[str, Any]:
    from sklearn.utils import Bunch

    named, members = pick(_named(model), selection), pick(model.estimators_, selection)
    by_name = Bunch(**{name: member for (name, _), member in zip(named, members, strict=True)})
    return {"estimators": named, "estimators_": members, "named_estimators_": by_name}


def _describe(model: Any, votes: bool) -> PoolInfo:
    classes = classes_of(model)
    soft = classes is not None and all_give_probabilities(model.estimators_)
    return PoolInfo(
        size=len(model.estimators_),
        classes=classes,
        fusion="average" if classes is None or (soft and not votes) else "majority",
        probabilities=soft,
        features=features_of(model),
    )


def voting_of(
    members: Sequence[Any],
    classes: Array | None,
    soft: bool = True,
    names: Sequence[str] | None = None,
    weights: Array | None = None,
) -> Any:
    """A fitted voting ensemble. For a hard vote, the members predict positions in `classes`."""
    from sklearn.ensemble import VotingClassifier, VotingRegressor
    from sklearn.preprocessing import LabelEncoder
    from sklearn.utils import Bunch

    named = list(zip(names or [f"m{i}" for i in range(len(members))], members, strict=True))
    shares = None if weights is None else weights.copy()  # skl2onnx takes no list.
    if classes is None:
        model = VotingRegressor(named, weights=shares)
    else:
        model = VotingClassifier(named, voting="soft" if soft else "hard", weights=shares)
        model.flatten_transform = False  # skl2onnx converts no other.
        model.le_ = LabelEncoder().fit(classes)
        model.classes_ = model.le_.classes_
    model.estimators_, model.named_estimators_ = list(members), Bunch(**dict(named))
    if (features := features_of(members[0])) is not None:
        model.feature_names_in_ = np.array(features, dtype=object)
    return _with_exact_ties(model)


def _with_exact_ties(vote: Any) -> Any:
    """A hard vote gets whole numbers as weights if it can, since 0.1 + 0.2 would beat 0.3."""
    if not is_hard_vote(vote) or vote.weights is None:
        return vote
    weights = np.array(vote.weights, dtype=float)
    scale = math.lcm(*(Fraction(own).limit_denominator(_MOST_VOTES).denominator for own in weights))
    if scale > _MOST_VOTES or not np.allclose(weights * scale, (weights * scale).round(), 0, 1e-9):
        return vote
    return copy.copy(vote).set_params(weights=(weights * scale).round())


@attrs.define(kw_only=True)
class VotingAdapter(SklearnAdapter):
    """scikit-learn's voting ensembles, hard or soft."""

    def accepts(self, model: Any) -> bool:
        return is_a(model, "sklearn", "VotingClassifier", "VotingRegressor")

    def describe(self, model: Any) -> PoolInfo:
        info = _describe(model, votes=is_hard_vote(model))
        return attrs.evolve(info, takes_weights=True, boosted=hasattr(model, "boosted_"))

    def columns(self, model: Any) -> dict[int, Column]:
        return columns_of_members(model.estimators_)

    def outputs(self, model: Any, X: Any, probabilities: bool) -> PoolOutputs:
        weights = model._weights_not_none
        return predict_members(
            model.estimators_,
            rows_for(model.estimators_, X),
            classes_of(model),
            probabilities,
            encoded=True,
            votes=is_hard_vote(model),
            names=[name for name, _ in _named(model)],
            member_weights=None if weights is None else np.array(weights, dtype=float),
        )

    def subset(self, model: Any, selection: Selection) -> Any:
        require_weighted_mean(selection, model, signed=classes_of(model) is None)
        weights = None if is_even(selection) else selection.weights.copy()
        return copy_with(model, weights=weights, **_kept(model, selection))

    def export(self, model: Any) -> Any:
        return _with_exact_ties(model)

    def averaging(self, model: Any, what: str) -> Any:
        members, classes = model.estimators_, model.classes_
        can_vote = (predicts_positions(own, classes) and is_countable(own) for own in members)
        if what == "labels" and not all(can_vote):
            raise NoNativeFormError("A hard vote needs flat arrays of the integers 0, 1, 2, ...")
        return copy.copy(model).set_params(voting="hard" if what == "labels" else "soft")


def _with_stand_ins(stack: Any, selection: Selection) -> Any:
    """Its final estimator until that is refitted: the kept members also answer for the others."""
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import Pipeline

    widths, final, kept = stack._n_feature_outs, stack.final_estimator_, selection.indices.tolist()
    if kept == list(range(len(widths))):
        return final
    ends = np.cumsum(pick(widths, selection))
    given = dict(zip(kept, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
    others = itertools.cycle(given.values())
    columns = [np.resize(given.get(i, next(others)), width) for i, width in enumerate(widths)]
    n_columns = ends[-1] + (final.n_features_in_ - sum(widths) if stack.passthrough else 0)
    columns.append(np.arange(ends[-1], n_columns))
    spread = make_column_transformer(*(("passthrough", own) for own in columns))
    spread.set_output(transform="default").fit(np.zeros((1, n_columns)))
    return Pipeline([(_STAND_INS, spread), ("final", final)])


@attrs.define(kw_only=True)
class StackingAdapter(SklearnAdapter):
    """scikit-learn's stacking. The final estimator is refitted on the selection rows."""

    refits = True

    def accepts(self, model: Any) -> bool:
        return is_a(model, "sklearn", "StackingClassifier", "StackingRegressor")

    def describe(self, model: Any) -> PoolInfo:
        return _describe(model, votes=False)

    def columns(self, model: Any) -> dict[int, Column]:
        return columns_of_members(model.estimators_)

    def outputs(self, model: Any, X: Any, probabilities: bool) -> PoolOutputs:
        names, encoded = [name for name, _ in _named(model)], model.cv != "prefit"
        return predict_members(
            model.estimators_,
            rows_for(model.estimators_, X),
            classes_of(model),
            probabilities,
            encoded,
            names=names,
        )

    def subset(self, model: Any, selection: Selection) -> Any:
        if has_threshold(model.final_estimator_):
            raise EnspruneError(
                "The final estimator of this stack has a decision threshold, which pruning would "
                "lose. Put the threshold around the whole stack instead."
            )
        kept = {name: pick(getattr(model, name), selection) for name in _PER_STACKED_MEMBER}
        final = _with_stand_ins(model, selection)
        return copy_with(model, final_estimator_=final, **kept, **_kept(model, selection))

    def refit(self, model: Any, X: Any, y: Array, row_weights: Array | None) -> None:
        from sklearn.base import clone

        if (classes := classes_of(model)) is not None:
            y = np.searchsorted(classes, y)
            if len(np.unique(y)) < len(classes):
                raise EnspruneError(
                    "The final estimator of a stack is refitted on the selection rows, so they "
                    "must hold every class. Add rows, or pass fusion='average'."
                )
        final = model.final_estimator_
        final = clone(final[-1] if _STAND_INS in getattr(final, "named_steps", ()) else final)
        unset = (name for name, value in final.get_params().items() if value is None)
        final.set_params(**{name: 0 for name in unset if name.endswith("random_state")})
        weights = {} if row_weights is None else {"sample_weight": row_weights}
        try:
            model.final_estimator_ = final.fit(model.transform(copy_rows(X)), y, **weights)
        except (TypeError, ValueError) as error:
            if "sample_weight" not in str(error):
                raise
            raise EnspruneError(
                f"The final estimator of a stack is refitted, and this {type(final).__name__} "
                "takes no sample_weight. Leave that out, or pass fusion='average'."
            ) from error
