"""Plain lists of fitted models."""

import copy
from typing import Any, cast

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
)

from ..fusion.means import weighted_mean
from .bare_boosters import BareBooster, as_given, as_member
from .committees import voting_of
from .common import (
    all_give_probabilities,
    classes_of,
    has_threshold,
    is_a,
    is_even,
    last_estimator,
    pick,
    predict_members,
    require_weighted_mean,
    rows_for,
)
from .member_columns import check_columns, columns_of_members, shared_features
from .sklearn_base import SklearnAdapter
from .voters import by_position, flat, on_a_copy


@attrs.define(slots=False, eq=False)
class Committee:
    """Members of a list, with what they need to remember of it. Saved models name this class."""

    members: list[Any]
    names: list[str]
    classes: Array | None
    soft: bool
    weights: Array | None = None

    @property
    def bare(self) -> list[BareBooster]:
        return [member for member in self.members if isinstance(member, BareBooster)]

    @property
    def fits_a_vote(self) -> bool:
        """Whether scikit-learn's voting ensembles could ask its members."""
        takes_no_array = any(is_a(member.booster, "xgboost", "Booster") for member in self.bare)
        return not self.bare or (self.classes is None and not takes_no_array)


def _committee(model: Any) -> Committee:
    if isinstance(model, Committee):
        return model
    if not model:
        raise EnspruneError("The list of models is empty.")
    pairs = [item if _is_pair(item) else (f"m{i}", item) for i, item in enumerate(model)]
    names, members = [str(name) for name, _ in pairs], [as_member(member) for _, member in pairs]
    for name, member in pairs:
        if not hasattr(member, "predict"):
            raise EnspruneError(
                f"Member {name} is a {type(member).__name__}, which cannot predict."
            )
    known = [classes for member in members if (classes := classes_of(member)) is not None]
    if len({len(known), len(members), 0}) > 2 or len({c.dtype.kind in "OUS" for c in known}) > 1:
        raise EnspruneError(
            "The list mixes classifiers with regressors, or text labels with numbers. Every "
            "classifier needs a classes_ attribute, with labels of one type."
        )
    if len(set(names)) < len(names):
        raise EnspruneError("Two members of the list have the same name. Rename one.")
    classes = np.unique(np.concatenate(known)) if known else None
    if classes is not None and (most := max(map(len, known))) < len(classes):
        for name, member, own in zip(names, members, known, strict=True):
            if len(own) == most and _takes_encoded_labels(member):
                raise EnspruneError(
                    f"The member {name} has the classes {own.tolist()[:10]}, and others have "
                    "other labels. Fit all members on the same labels."
                )
    # A mean of the probabilities would drop the members' own thresholds.
    soft = bool(known) and all_give_probabilities(members) and not all(map(has_threshold, members))
    return Committee(members, names, classes, soft)


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple) and len(item) == 2


def _takes_encoded_labels(member: Any) -> bool:
    return isinstance(member, BareBooster) or is_a(last_estimator(member), "xgboost", "XGBModel")


@attrs.define(kw_only=True)
class ListAdapter(SklearnAdapter):
    """A list of fitted models, or of (name, model) pairs. It exports as a voting ensemble.

    Bare boosters that such an ensemble could not ask export as a list, whose mean is the model.
    """

    trusted_types = (f"{__name__}.Committee", f"{BareBooster.__module__}.BareBooster")

    def accepts(self, model: Any) -> bool:
        return isinstance(model, list | tuple | Committee)

    def describe(self, model: Any) -> PoolInfo:
        committee = _committee(model)
        classes = committee.classes
        return PoolInfo(
            size=len(committee.members),
            classes=classes,
            fusion="average" if committee.soft or classes is None else "majority",
            probabilities=classes is not None and all_give_probabilities(committee.members),
            features=shared_features(committee.members),
            takes_weights=committee.fits_a_vote,
            predicts_targets=all(member.predicts_targets for member in committee.bare),
        )

    def columns(self, model: Any) -> dict[int, Column]:
        return columns_of_members(as_given(_committee(model).members))

    def outputs(self, model: Any, X: Any, probabilities: bool) -> PoolOutputs:
        c = _committee(model)
        check_columns(c.members, c.names, X)
        return predict_members(
            c.members,
            rows_for(c.members, X),
            c.classes,
            probabilities,
            False,
            votes=not c.soft,
            names=c.names,
            member_weights=c.weights,
        )

    def predict(self, model: Any, X: Any) -> Array:
        committee = _committee(model)
        votes = committee.classes is not None and not committee.soft
        return weighted_mean(self.outputs(committee, X, committee.soft), votes)

    def subset(self, model: Any, selection: Selection) -> Committee:
        committee = _committee(model)
        require_weighted_mean(selection, model, signed=committee.classes is None)
        return attrs.evolve(
            committee,
            members=_copied(pick(committee.members, selection)),
            names=pick(committee.names, selection),
            weights=None if is_even(selection) else selection.weights,
        )

    def averaging(self, model: Any, what: str) -> Committee:
        return cast("Committee", attrs.evolve(model, soft=what == "soft"))

    def averaged_models(self, model: Any) -> list[Any]:
        committee = _committee(model)
        return as_given(committee.members) if committee.weights is None else []

    def nodes(self, model: Any) -> Array | None:
        return super().nodes(_committee(model).members)

    def trained_on(self, model: Any, X: Any, in_order: bool) -> bool | None:
        return super().trained_on(as_given(_committee(model).members), X, in_order)

    def to_onnx(self, model: Any, X: Any) -> Any:
        is_list = self.accepts(model)
        return super().to_onnx(voting_of(model, _committee(model).classes) if is_list else model, X)

    def export(self, model: Any) -> Any:
        model = _committee(model)
        members, classes = as_given(model.members), model.classes
        if not model.fits_a_vote:
            if model.weights is not None or (classes is not None and not model.soft):
                raise NoNativeFormError(
                    "This model has no native form: a list of bare boosters cannot hold weights "
                    "or a vote. Keep it with save()."
                )
            return members
        if classes is None:
            members = list(map(flat, members))
        elif model.soft:
            if any(not np.array_equal(member.classes_, classes) for member in members):
                raise NoNativeFormError(
                    "This model has no native form: VotingClassifier cannot average members that "
                    "missed a class. Keep it with save(), or prune with fusion='majority'."
                )
        else:
            members = [by_position(member, classes) for member in members]
        members = [*map(on_a_copy, members[:-1]), members[-1]]
        return voting_of(members, classes, model.soft, model.names, model.weights)


def _copied(members: list[Any]) -> list[Any]:
    parts: dict[int, Any] = {}
    try:
        copies = copy.deepcopy(members, parts)
    except TypeError as error:
        raise EnspruneError(
            f"A member of the list cannot be copied ({error}). Give it a __deepcopy__ that "
            "returns it as it is, or pass the members' predictions to select or fit_policy."
        ) from error
    # In the voting ensemble that they export as, all members get the very same rows.
    for part in parts.values():
        if is_a(part, "sklearn", "BaseEstimator") and vars(part).get("copy") is False:
            part.copy = True
    return copies
