"""Applying a selection to the members' predictions for new rows."""

import os
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..models.blending import blended
from ..values import Array, EnspruneError, Policy, PoolOutputs, Selection, encoding
from ..values.blend import Blend
from .class_columns import stacked
from .predictions import confidences_of, members_of, stacked_confidences
from .reading import Reading
from .saved_files import open_saved
from .saved_tables import Saved
from .spellings import as_labels

_CLASSES = "classes=[...] (--classes)"


@attrs.frozen(eq=False)
class Blended:
    """Class probabilities or values, with the rows' ids if they have any.

    `needs_classes` names what cannot be given because the classes are only a stand-in.
    """

    prediction: Array
    classes: Array | None
    ids: Any
    needs_classes: str | None = None

    @property
    def labels(self) -> Array:
        if self.needs_classes == "labels":
            raise _unrecorded("classes", "which class each column of probabilities is", _CLASSES)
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
        if self.needs_classes == "probabilities":
            raise _unrecorded("classes", "which classes no member predicts here", _CLASSES)
        return self.prediction

    def frame(self, probabilities: bool) -> Any:
        columns = {} if self.ids is None else {self.ids.name: self.ids.to_numpy()}
        columns["prediction"] = self.labels
        if probabilities:
            columns |= probability_columns(self.probabilities, self.classes)
        return pd.DataFrame(columns)


def probability_columns(probabilities: Array, classes: Any) -> dict[str, Array]:
    return {f"p({label})": own for label, own in zip(classes, probabilities.T, strict=True)}


def apply_selection(
    selection: Selection,
    predictions: Any,
    logits: bool,
    reading: Reading | None = None,
    *,
    task: str | None = None,
    classes: Any = None,
    fusion: Any = None,
) -> Blended:
    if selection.trees is not None or selection.refit:
        raise EnspruneError(
            "This selection changed its trees' leaves, so the members' predictions no longer "
            "apply. Predict with the pruned model."
        )
    blend = selection.blend if selection.blend and selection.blend.kind else None
    names, needs_classes = _kept_names(selection), None
    if blend is not None and blend.fusion is None:
        raise EnspruneError(
            "This selection's model does more than merge its members' predictions, as a stack, a "
            "calibrator or a threshold does. Predict with the pruned model."
        )
    if blend is not None and any(given is not None for given in (task, classes, fusion)):
        raise EnspruneError("This selection records its task, classes and rule. Leave those out.")
    reading = attrs.evolve(reading or Reading(), headings=blend.headings if blend else ())
    saved = _opened(predictions, reading, names)
    confidences_of(saved)
    members = _kept(selection, names, members_of(saved)[1])
    are_outputs = isinstance(predictions, PoolOutputs)
    if blend is not None:
        stack = _stacked_as(blend, saved, members, logits or (blend.logits and not are_outputs))
    else:
        classes = saved.extras.get("classes") if classes is None else np.asarray(classes)
        stack = _stacked_as(
            Blend(kind=None, names=(), classes=classes, fusion=None), saved, members, logits
        )
        if are_outputs and predictions.classes is None:
            task = "regression"
        task = "classification" if logits or classes is not None else task
        blend = _unrecorded_blend(selection, stack, task, classes, fusion)
        if classes is None and blend.classes is not None:
            needs_classes = "probabilities" if blend.kind == "labels" else "labels"
    prediction = blended(selection, blend, _as_outputs(stack, blend, names))
    return Blended(prediction, blend.classes, saved.ids, needs_classes)


def apply_policy(policy: Policy, predictions: Any, reading: Reading) -> Blended:
    """The members that it asks are found as those of a selection are."""
    selection = Selection(policy.members, pool_size=len(policy.names))
    names = [policy.names[member] for member in policy.members]
    kind = "probabilities" if policy.reads == "probabilities" else "labels"
    form = Blend(kind=kind, names=names, classes=policy.classes, fusion=None, **policy.file_form)
    saved = _opened(predictions, attrs.evolve(reading, headings=form.headings), [])
    confidences = confidences_of(saved)
    members = _kept(selection, names, everyone := members_of(saved)[1])
    outputs = _as_outputs(
        _stacked_as(form, saved, members, reading.logits or form.logits), form, names
    )
    if confidences:
        given = (
            names if set(names) <= set(everyone) else [list(everyone)[m] for m in policy.members]
        )
        outputs = outputs.adding(
            confidences=stacked_confidences(confidences, given, outputs.n_rows)
        )
    prediction = policy.predict_proba(attrs.evolve(outputs, names=names))
    return Blended(prediction, policy.classes, saved.ids)


def _stacked_as(blend: Blend, saved: Saved, members: dict[str, Any], logits: bool) -> Array:
    """The `members` among `saved` in one array, with each class where the blend has it."""
    order = blend.columns if len(blend.columns) > 1 else ()
    stack, named, _ = stacked(members, blend.classes, order, logits)
    known = [] if blend.classes is None else blend.classes.tolist()
    listed = np.ravel(saved.extras.get("classes", known)).tolist()
    if named is not None and len(named) != len(known):
        raise EnspruneError(
            f"The columns name the classes {named.tolist()}, and those selected on were {known}."
        )
    if named is not None or listed == known or set(listed) != set(known):
        return stack
    if stack.shape[2:] == (len(known),):
        return stack[..., list(map(listed.index, known))]
    is_one_column = blend.kind == "probabilities" and stack.ndim == 2 and stack.dtype.kind == "f"
    return np.asarray(1 - stack) if is_one_column else stack


def _kept_names(selection: Selection) -> list[str]:
    if selection.blend is not None and selection.blend.names:
        return [selection.blend.names[i] for i in selection.indices]
    return list(map(str, selection.indices))


def _opened(predictions: Any, reading: Reading, wanted: list[str]) -> Saved:
    if isinstance(predictions, str | os.PathLike) or hasattr(predictions, "columns"):
        return open_saved(predictions, reading, False, wanted)
    if isinstance(predictions, list | tuple) and any(hasattr(p, "iloc") for p in predictions):
        # A series may have its member's name, and a frame's headings may name the classes.
        named = {own.name: own for own in predictions if np.ndim(own) == 1 and hasattr(own, "name")}
        predictions = named if set(wanted) <= set(named) else dict(enumerate(predictions))
    if isinstance(predictions, Mapping):
        encoding.check_one_order(predictions.values(), "index")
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
    size = len(blend.names if blend else ()) or selection.pool_size
    size = size or max(len(given), selection.indices.max() + 1)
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


def _unrecorded(what: str, open_question: str, argument: str) -> EnspruneError:
    return EnspruneError(
        f"This selection does not record its {what}, and the predictions do not show "
        f"{open_question}. Pass {argument}, or select again."
    )


def _unrecorded_blend(
    selection: Selection, stack: Array, task: str | None, classes: Array | None, fusion: Any
) -> Blend:
    """For a selection that was written by hand or records only names, from what is certain."""
    if task not in (None, "classification", "regression"):
        raise EnspruneError(f"The task must be classification or regression, got {task!r}.")
    values = pd.Series(stack.ravel()).dropna().infer_objects()
    is_number = values.dtype.kind in "iuf"
    are_labels = stack.ndim == 2 and not (is_number and (values % 1).any())
    are_shares = is_number and values.between(0, 1).all()
    if stack.ndim == 3:
        are_shares = are_shares and np.allclose(stack.sum(axis=2), 1, atol=0.02)
    if task is None and (not is_number or (are_shares and stack.ndim == 3)):
        task = "classification"
    elif task is None and (are_shares or are_labels):
        if not are_labels or (stack != stack[0]).any() or selection.intercept is not None:
            other = "labels to vote on" if are_labels else "probabilities of a class"
            question = f"whether they are {other} or values to average"
            raise _unrecorded("task", question, "task='classification' or 'regression' (--task)")
        task = "classification"  # The members agree, so a vote and a mean do too.
    if task != "classification":
        prior = np.zeros(stack.shape[2:] or 1)
        return Blend(kind="values", names=(), fusion=fusion or "average", prior=prior)
    if selection.intercept is not None:
        raise EnspruneError("This selection does not record how its scores add up. Select again.")
    are_labels = are_labels and (classes is None or not are_shares or values.isin(classes).all())
    if classes is None:
        width = stack.shape[2] if stack.ndim == 3 else 2
        classes = np.unique(np.array(values.tolist())) if are_labels else np.arange(width)
    return Blend(
        kind="labels" if are_labels else "probabilities",
        names=(),
        classes=classes,
        fusion=fusion or ("majority" if are_labels else "average"),
        prior=np.full(len(classes), 1 / len(classes)),
    )


def _as_outputs(stack: Array, blend: Blend, names: list[str]) -> PoolOutputs:
    classes = blend.classes
    if classes is not None and blend.kind == "labels":
        if stack.shape[2:] == classes.shape:
            stack = classes[encoding.member_numbers(stack, "probabilities", names).argmax(axis=2)]
        if stack.ndim != 2:
            raise EnspruneError("The selection was made on labels. Give one label for each row.")
        labels = encoding.encode_members(as_labels(stack, classes), classes, names)
        return PoolOutputs(
            classes=classes, labels=labels, abstains=encoding.has_gaps(labels, classes)
        )
    if blend.kind == "probabilities" and classes is not None and _are_labels(stack, classes):
        raise EnspruneError("The selection merges probabilities. Give those, and not labels.")
    stack = encoding.member_numbers(stack, str(blend.kind), names)
    if blend.kind == "scores":
        return PoolOutputs(
            classes=classes, scores=stack.reshape(*stack.shape[:2], -1), link=blend.link
        )
    if classes is None:
        width = 1 if blend.prior is None else len(blend.prior)
        if np.prod(stack.shape[2:]) != width:
            raise EnspruneError(f"The selection was made on values. Give {width} for each row.")
        return PoolOutputs(values=stack if width > 1 else stack.reshape(stack.shape[:2]))
    if stack.ndim == 2:
        is_first = list(blend.columns) == [str(classes[0])]
        stack = np.stack([stack, 1 - stack] if is_first else [1 - stack, stack], axis=-1)
    if stack.shape[2] != len(classes):
        raise EnspruneError(
            f"The selection was made on the probabilities of {len(classes)} classes. Give a column "
            "for each."
        )
    encoding.check_probabilities(stack, names)
    return PoolOutputs(classes=classes, labels=stack.argmax(axis=2), probabilities=stack)


def _are_labels(stack: Array, classes: Array) -> bool:
    """The labels 0 and 1 are also the probabilities of the second class. No others are."""
    is_whole = stack.dtype.kind in "iu" and classes.tolist() != [0, 1]
    return stack.dtype.kind in "OU" or (is_whole and set(np.unique(stack)) <= set(classes))
