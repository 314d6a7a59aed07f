"""Applying a selection to the members' predictions for new rows."""

import os
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..selection.blending import blended
from ..values import Array, EnspruneError, PoolOutputs, Selection, encoding
from ..values.blend import Blend
from .class_columns import as_labels, stacked
from .prediction_files import Saved, open_saved
from .prediction_tables import Roles
from .predictions import members_of


@attrs.frozen(eq=False)
class Blended:
    """Class probabilities or values, with the rows' ids if they have any."""

    prediction: Array
    classes: Array | None
    ids: Any

    @property
    def labels(self) -> Array:
        return (
            self.prediction
            if self.classes is None
            else self.classes[self.prediction.argmax(axis=1)]
        )

    @property
    def probabilities(self) -> Array:
        if self.classes is None:
            raise EnspruneError(
                "A selection of regressors has no probabilities. Ask for its values."
            )
        return self.prediction

    def frame(self, probabilities: bool) -> Any:
        columns = {} if self.ids is None else {self.ids.name: self.ids.to_numpy()}
        columns["prediction"] = self.labels
        if (
            probabilities
            and (shares := self.probabilities) is not None
            and self.classes is not None
        ):
            columns |= {
                f"p({label})": own for label, own in zip(self.classes, shares.T, strict=True)
            }
        return pd.DataFrame(columns)


def apply_selection(
    selection: Selection, predictions: Any, logits: bool, roles: Roles | None = None
) -> Blended:
    if selection.trees is not None or selection.details.get("leaves_changed"):
        raise EnspruneError(
            "This selection changed its trees' leaves, so the members' predictions no longer "
            "apply. Predict with the pruned model."
        )
    blend, names = selection.blend, _kept_names(selection)
    saved = _opened(predictions, attrs.evolve(roles or Roles(), needs_truth=False, wanted=names))
    members = _kept(selection, names, members_of(saved)[1])
    classes = saved.extras.get("classes") if blend is None else blend.classes
    logits = logits or bool(blend and blend.logits and not isinstance(predictions, PoolOutputs))
    stack, named, _ = stacked(members, classes, blend.columns if blend else (), logits)
    blend = blend or _plain_blend(selection, stack, classes)
    if named is not None and blend.classes is not None and len(named) != len(blend.classes):
        raise EnspruneError(
            f"The columns name the classes {named.tolist()}, and the selection has "
            f"{blend.classes.tolist()}."
        )
    prediction = blended(selection, blend, _as_outputs(stack, blend, names))
    return Blended(prediction, blend.classes, saved.ids)


def _kept_names(selection: Selection) -> list[str]:
    if selection.blend is not None:
        return [selection.blend.names[i] for i in selection.indices]
    return list(map(str, selection.details.get("names", selection.indices)))


def _opened(predictions: Any, roles: Roles) -> Saved:
    if isinstance(predictions, str | os.PathLike) or hasattr(predictions, "columns"):
        return open_saved(predictions, roles)
    if isinstance(predictions, Mapping):
        return Saved({str(name): own for name, own in predictions.items()})
    if isinstance(outputs := predictions, PoolOutputs):
        kind = next(filter(outputs.has, ("scores", "values", "probabilities", "labels")))
        stack = getattr(outputs, kind)
        if kind == "labels":
            stack = np.array([*np.asarray(outputs.classes).tolist(), None], dtype=object)[stack]
        return Saved(
            dict(zip(outputs.names, stack, strict=True)), extras={"classes": outputs.classes}
        )
    try:
        stack = np.asarray(predictions)
    except ValueError as error:
        raise EnspruneError(f"Every member's predictions must have one shape: {error}") from error
    if stack.ndim not in (2, 3):
        raise EnspruneError(
            f"Expected predictions of shape (members, rows[, classes]), got {stack.shape}."
        )
    return Saved({"predictions": stack})


def _kept(selection: Selection, names: list[str], members: dict[str, Any]) -> dict[str, Any]:
    """By name. Where either side has no names, by position in the whole pool."""
    given, blend = list(members), selection.blend
    size = (
        len(blend.names)
        if blend
        else selection.details.get("pool_size", max(len(given), selection.indices.max() + 1))
    )
    is_counted = given == list(map(str, range(len(given))))
    if not is_counted and set(names) <= set(given):
        return {name: members[name] for name in names}
    if is_counted or names == list(map(str, selection.indices)):
        if len(given) != size:
            raise EnspruneError(
                f"These are the predictions of {len(given)} members, and the pool had {size}. "
                "Without names to match, all must be there, in order, with members on the first "
                "axis."
            )
        return {name: members[given[i]] for name, i in zip(names, selection.indices, strict=True)}
    missing = [name for name in names if name not in members]
    raise EnspruneError(
        f"The predictions lack the kept members {missing[:10]}. They have {given[:20]}. Name the "
        "files or columns as they were for the selection."
    )


def _plain_blend(selection: Selection, stack: Array, classes: Array | None) -> Blend:
    """For a selection that records no blend, such as one of format 1: a vote or a mean."""
    numbers = stack[np.isfinite(stack)] if stack.dtype.kind == "f" else np.zeros(1)
    if stack.ndim == 3:
        classes = np.arange(stack.shape[2]) if classes is None else classes
        return Blend(kind="probabilities", names=(), classes=classes, fusion="average")
    if (numbers % 1).any() or selection.intercept is not None:
        return Blend(kind="values", names=(), fusion="average")
    classes = (
        np.unique(np.array(pd.Series(stack.ravel()).dropna().tolist()))
        if classes is None
        else classes
    )
    prior = np.full(len(classes), 1 / len(classes))
    return Blend(kind="labels", names=(), classes=classes, fusion="majority", prior=prior)


def _as_outputs(stack: Array, blend: Blend, names: list[str]) -> PoolOutputs:
    classes = blend.classes
    if blend.kind == "labels" and classes is not None:
        if stack.ndim != 2:
            raise EnspruneError("The selection was made on labels. Give one label for each row.")
        labels = encoding.encode_members(as_labels(stack, classes), classes, names)
        return PoolOutputs(
            classes=classes, labels=labels, abstains=encoding.has_gaps(labels, classes)
        )
    stack = encoding.member_numbers(stack, blend.kind, names)
    if blend.kind == "scores":
        return PoolOutputs(
            classes=classes, scores=stack.reshape(*stack.shape[:2], -1), link=blend.link
        )
    if classes is None:
        if stack.ndim != 2:
            raise EnspruneError("The selection was made on values. Give one value for each row.")
        return PoolOutputs(values=stack)
    stack = np.stack([1 - stack, stack], axis=-1) if stack.ndim == 2 else stack
    if stack.shape[2] != len(classes):
        raise EnspruneError(
            f"The selection was made on the probabilities of {len(classes)} classes. Give a column "
            "for each."
        )
    encoding.check_probabilities(stack, names)
    return PoolOutputs(classes=classes, labels=stack.argmax(axis=2), probabilities=stack)
