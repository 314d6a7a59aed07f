"""Members' saved predictions, with no model."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..values import Array, EnspruneError, PoolOutputs
from ..values.encoding import as_targets, distinct
from ..values.hints import ArrayLike
from .class_columns import check_order, stacked
from .files import StrPath
from .headers import TRUTH_NAMES
from .ids import id_codes, makes_groups
from .member_files import add_up, has_fractions
from .reading import Reading
from .saved_files import STACKS, are_same, open_saved, with_truth
from .saved_tables import Saved
from .spellings import as_labels, matcher
from .targets import MOST_NUMERIC_CLASSES

_CONFIDENCE = re.compile(r"(?i)[\W_]+conf(idence)?\W?$|^conf(idence)?[\W_]+")
_LABEL = re.compile(r"(?i)[\W_]+(pred(ict(ed|ion))?|label|answer)$|^(pred(iction)?|label)[\W_]+")
_SCORE = re.compile(r"(?i)[\W_]+(prob[a-z]*|score)$|^(prob[a-z]*|score)[\W_]+")
#: How a member did, which gives the truth away.
_OUTCOME = re.compile(r"(?i)[\W_]+((is_)?correct|err(or)?|resid(ual)?)$|^(correct|error)[\W_]+")
_WEIGHTS = re.compile(r"(?i)(sample|row)[\W_]?weights?")
_ANSWERS = re.compile(r"(?i)solution|answer|gold|truth|label|target|^y_(val|test|train|oof)")
#: A column that gives one of the labels less often than this is no member.
_FEW_LABELS = 0.05
_SOME_ROWS = 500


def read_predictions(
    path: StrPath,
    target: str | None = None,
    *,
    y: ArrayLike | StrPath | None = None,
    drop: Sequence[str] = (),
    task: str | None = None,
    id_column: str | None = None,
    logits: bool = False,
    positive_class: Any = None,
) -> PoolOutputs:
    """Read the members' saved labels, probabilities or values.

    Parameters
    ----------
    path : str or path-like
        A table with one column per member, a folder with one file per member, or an `.npz` with
        one array per member or with all in one array called `labels`, `probabilities` or
        `values`. Labels may have confidences: in an array `confidences`, in a column such as
        `svm_confidence`, or in a column `confidence` of a member's file.
    target : str, default=None
        The column, file or array with the true targets. If None, the one called y, truth,
        class, target or label.
    y : array-like of shape (n_samples,) or path-like, default=None
        The true targets, if they are not in `path`. A file of them is joined on the id.
    drop : sequence of str, default=()
        Members, or columns inside the files, to leave out.
    task : "classification" or "regression", default=None
        If None, a numeric target with fractions or with over 20 distinct values means
        regression.
    id_column : str, default=None
        The column on which the files' rows are joined. Detected by default.
    logits : bool, default=False
        Whether the members give logits, which become probabilities.
    positive_class : label, default=None
        The class whose probability a single column holds. By default its heading or the true
        targets show that.

    Returns
    -------
    PoolOutputs
        The predictions, with the names of the members. The related rows of an id that recurs,
        such as a `patient_id`, are its `groups`.

    Examples
    --------
    >>> import numpy as np
    >>> from ensprune_core import read_predictions
    >>> np.savez("saved.npz", svm=[0, 1, 1], knn=[0, 0, 1], y=[0, 1, 1])
    >>> read_predictions("saved.npz").names
    ('svm', 'knn')
    """
    return read_saved(Path(path), y, Reading.among(locals())).outputs


@attrs.frozen(eq=False)
class SavedPool:
    """The outputs, and what was taken as what."""

    outputs: PoolOutputs
    truth_name: str
    roles: str


def read_saved(path: Path, y: Any, reading: Reading) -> SavedPool:
    saved = open_saved(path, reading, needs_truth=y is None)
    if y is not None:
        y = Path(y) if isinstance(y, str | os.PathLike) else y
        saved = with_truth(saved, y, attrs.evolve(reading, drop=()))
    if saved.truth is None:
        raise EnspruneError(
            f"{path} must hold the true targets, under a name such as y or target. It has "
            f"{list(saved.members)[:10]}. Name them with --target, or give a file of them as DATA."
        )
    confidences, weights = confidences_of(saved), _row_weights_of(saved)
    truth, (kind, members) = as_targets(saved.truth, several=True), members_of(saved)
    for score, label in _owners(members, _SCORE, {}).items():
        raise EnspruneError(
            f"{label!r} and {score!r} look like one member. Keep one with --drop or, if the second "
            "is the probability of the predicted label, call it confidence in place of that word."
        )
    others = []
    if kind is None:
        others = _copies_of_truth(members, truth, saved.truth_name) + _remarks(members, truth)
        others += _owners(members, _OUTCOME, {name: name for name in members})
    if not (members := {name: part for name, part in members.items() if name not in others}):
        raise EnspruneError(f"{path} holds no member's predictions.")
    classes = saved.extras.get("classes", np.unique(truth))
    if "classes" in saved.extras and not 1 < len(distinct(classes)) == classes.size == len(classes):
        raise EnspruneError(f"The classes in {path} must list each label once, got {classes}.")
    stack, named, columns = stacked(members, classes, (), reading.logits)
    if columns and not add_up(np.moveaxis(stack, -1, 0)):
        raise EnspruneError(
            f"The members' columns {columns[:10]} do not add up to 1, as those of the classes "
            "would. Name one of them prediction, leave others out with --drop, or pass --logits."
        )
    if stack.shape[1:2] != truth.shape[:1] and kind is None:
        raise EnspruneError(
            f"{next(iter(members))} has shape {stack.shape[1:]}, and the targets have "
            f"{truth.shape}. Every member must predict the same rows."
        )
    if _are_class_columns(stack, len(classes)):
        raise EnspruneError(
            f"The columns of {path} add up to 1 in groups of {len(classes)}, as the probabilities "
            "of the classes do. Save a file for each member, or an .npz with an array for each."
        )
    extras = saved.extras | ({} if named is None else {"classes": named})
    extras |= {} if kind else {"names": list(members)}
    names = list(members)
    roles = {
        "Members": ", ".join(names[:6]) + f" and {len(names) - 6} more" * (len(names) > 6),
        "Confidences": "for " + ", ".join(list(confidences)[:6]) if confidences else "",
        "Row weights": weights,
        "Id": saved.ids is not None and saved.ids.name,
        "Left out": ", ".join(dict.fromkeys(saved.left_out + others)),
    }
    kind = _kind_of(stack, truth, reading.task, "probabilities" if reading.logits else kind)
    has_columns = stack.ndim == 3
    if kind == "labels":
        are_whole = stack.dtype.kind in "biu" and truth.dtype.kind in "biuf"
        stack = stack if are_whole else as_labels(stack, truth)
        _check_all_give_labels(stack, names, truth)
    elif kind == "probabilities" and stack.ndim == 2 and len(classes) == 2:
        positive = _positive_class(stack, truth, classes.tolist(), names, reading.positive_class)
        roles["The probabilities are of"] = repr(positive)
        if positive == classes[0]:
            stack, columns = np.stack([stack, 1 - stack], axis=-1), [str(positive)]
    if confidences and kind == "labels":
        extras["confidences"] = stacked_confidences(confidences, names, len(truth))
    outputs = getattr(PoolOutputs, f"from_{kind}")(stack, truth, **extras)
    if kind == "probabilities" and has_columns:
        _check_unnamed(outputs, members, are_named="classes" in extras)
    if not outputs.has("groups") and (related := _related_ids(saved, outputs)):
        outputs = outputs.adding(groups=id_codes(saved.recurring[related]))
        roles["A split keeps together the rows of each"] = related
    said = " ".join(f"{role}: {own}." for role, own in roles.items() if own)
    headings = {name: None for part in members.values() for name in getattr(part, "columns", ())}
    form = {"columns": columns, "headings": list(headings)}
    return SavedPool(attrs.evolve(outputs, file_form=form), saved.truth_name, said)


def members_of(saved: Saved) -> tuple[str | None, dict[str, Any]]:
    """Each member's predictions. Where one array holds them all, its name says what they are."""
    stacks = [name for name in STACKS if getattr(saved.members.get(name), "ndim", 0) > 1]
    if not stacks or hasattr(saved.members[stacks[0]], "columns"):
        return None, saved.members
    stack = saved.members[kind := "probabilities" if "probabilities" in stacks else stacks[0]]
    names = list(map(str, saved.extras.get("names", range(len(stack)))))
    if len(set(names)) != len(stack):
        raise EnspruneError(f"There are {len(set(names))} distinct names for {len(stack)} members.")
    return kind, dict(zip(names, stack, strict=True))


def confidences_of(saved: Saved) -> dict[str, Any]:
    """Take out of the members what is only their confidence: a stack, or a column named so."""
    stack = saved.members.pop("confidences", None)
    if stack is not None:
        names = list(members_of(saved)[1])
        if np.ndim(stack) != 2 or len(stack) != len(names):
            raise EnspruneError(f"The confidences need a row for each of the {len(names)} members.")
        return dict(zip(names, stack, strict=True))
    owners = _owners(saved.members, _CONFIDENCE, {name: name for name in saved.members})
    return {owner: saved.members.pop(name) for name, owner in owners.items()}


def _owners(names: Collection[str], mark: re.Pattern[str], more: dict[str, str]) -> dict[str, str]:
    """From names with the `mark`, such as `svm_conf`, to `svm_pred` or to a name in `more`."""
    labels = {_LABEL.sub("", name, count=1): name for name in filter(_LABEL.search, names)} | more
    stems = {name: mark.sub("", name, count=1) for name in filter(mark.search, names)}
    return {name: labels[stem] for name, stem in stems.items() if stem in labels}


def _row_weights_of(saved: Saved) -> str | None:
    """Move the rows' weights from the members to the extras. Returns their name."""
    if unclear := [name for name in saved.members if name.lower() in ("weight", "weights")]:
        raise EnspruneError(
            f"{unclear[0]!r} may be a member, or the weights of the rows. Call it sample_weight "
            "if it is those, give a member another name, or leave it out with --drop."
        )
    if name := next(filter(_WEIGHTS.fullmatch, saved.members), None):
        saved.extras["row_weights"] = np.squeeze(np.asarray(saved.members.pop(name)))
    return name


def _related_ids(saved: Saved, outputs: PoolOutputs) -> str | None:
    """The first id whose rows are alike, as a patient's or one row's in repeated folds are."""
    for name, column in saved.recurring.items():
        if column.shape == outputs.y.shape and makes_groups(column, outputs.y, outputs.info.task):
            return name
    return None


def stacked_confidences(confidences: dict[str, Any], names: Sequence[str], n_rows: int) -> Array:
    """A member without any is equally sure of every row."""
    return np.array([np.ravel(confidences.get(name, np.zeros(n_rows))) for name in names])


def _copies_of_truth(members: dict[str, Any], truth: Array, truth_name: str) -> list[str]:
    """What equals the truth, even rounded, is the truth, unless all members give labels."""
    arrays = {name: np.squeeze(np.asarray(part)) for name, part in members.items()}
    are_labels = not any(map(has_fractions, arrays.values()))
    forms = [truth, *map(truth.round, range(6) if has_fractions(truth) else ())]

    def is_copy(array: Array) -> bool:
        if array.shape != truth.shape:
            return False
        likely = (own for own in forms if are_same(array[:_SOME_ROWS], own[:_SOME_ROWS]).all())
        return any(are_same(array, own).all() for own in likely)

    def is_called_so(name: str) -> bool:
        words = [word.lower() for word in (name, *getattr(members[name], "columns", ()))]
        return bool(_ANSWERS.search(name) or {*words} & {*TRUTH_NAMES, truth_name.lower()})

    copies = (name for name, array in arrays.items() if is_copy(array))
    return [name for name in copies if not are_labels or is_called_so(name)]


def _remarks(members: dict[str, Any], truth: Array) -> list[str]:
    """Beside probabilities or values, a column of times or of text that is never a label."""
    columns = {name: part for name, part in members.items() if np.ndim(part) == 1}
    text = [name for name, own in columns.items() if own.dtype.kind in "OUM"]
    if not text or not any(map(has_fractions, columns.values())):
        return []
    match = matcher(np.unique(truth).tolist())
    return [n for n in text if all(match(cell) is None for cell in set(columns[n].astype(str)))]


def _check_all_give_labels(stack: Array, names: list[str], truth: Array) -> None:
    """Probabilities, other spellings or a column such as a topic would be wrong on every row."""
    labels = set(truth.ravel().tolist())
    for name, own in zip(names, stack[:, :: 1 + len(truth) // _SOME_ROWS].tolist(), strict=True):
        answers = [cell for cell in own if cell is not None]
        others = [cell for cell in answers if cell not in labels]
        is_rare = len(others) > (1 - min(_FEW_LABELS, 1 / len(labels))) * len(answers)
        if is_rare and len(set(others)) > 1:  # One that failed may say so on every row.
            raise EnspruneError(
                f"{name} holds {others[0]!r} where y has labels such as {truth.tolist()[0]!r}. "
                "Write both with the same labels or, if it is no member, leave it out with --drop."
            )
    if truth.dtype.kind in "biuf" and stack.dtype == object:
        for name, own in zip(names, stack, strict=True):
            if words := [cell for cell in pd.unique(own) if isinstance(cell, str)]:
                raise EnspruneError(
                    f"The labels are numbers, but {name} holds {words[0]!r}. For no answer, leave "
                    "the cell empty."
                )


def _are_class_columns(stack: Array, n_classes: int) -> bool:
    """Whether what passed for members are a column for each member and class."""
    if stack.ndim != 2 or stack.dtype.kind != "f" or len(stack) % n_classes or n_classes < 3:
        return False
    return bool(np.allclose(stack.mean(axis=0), 1 / n_classes, rtol=0.02))


def _check_unnamed(outputs: PoolOutputs, members: dict[str, Any], are_named: bool) -> None:
    """The order of the pool's columns, and the class of a single one among members with two."""
    assert outputs.classes is not None
    if not are_named:
        check_order(outputs.probabilities.mean(axis=0), outputs.y, outputs.classes, "the members")
    for (name, given), shares in zip(members.items(), outputs.probabilities, strict=True):
        if np.squeeze(np.asarray(given)).ndim == 1:
            check_order(shares, outputs.y, outputs.classes, name)


def _kind_of(stack: Array, y: Array, task: str | None, named: str | None) -> str:
    """Whether the members give "labels", "probabilities" or "values"."""
    fractions = has_fractions(stack)
    if task is None and named not in ("labels", "probabilities") and stack.ndim < 3:
        count = len(np.unique(y)) if y.dtype.kind in "iuf" else 0
        most = 2 if fractions else MOST_NUMERIC_CLASSES
        is_quantity = count and ((y % 1).any() or count > most)
        task = "regression" if is_quantity or named == "values" else "classification"
    if task == "regression":
        return "values"
    are_shares = stack.ndim == 3 or named == "probabilities" or (fractions and named != "labels")
    return "probabilities" if are_shares else "labels"


def _positive_class(
    shares: Array, y: Array, classes: list[Any], names: list[str], given: Any
) -> Any:
    """The class that a single column stands for: the second, unless it is plainly the first."""
    if given is not None:
        if (positive := matcher(classes)(given)) is None:
            raise EnspruneError(f"The positive class must be one of {classes}, got {given!r}.")
        return positive
    if shares.shape[1:] != y.shape or shares.dtype.kind != "f":
        return classes[1]
    with np.errstate(all="ignore"):  # Each member's correlation with the second class.
        own, second = shares - shares.mean(axis=1, keepdims=True), y == classes[1]
        lean = np.nan_to_num(own @ second / (len(y) * own.std(axis=1) * second.std()))
    errors = lean * np.sqrt(len(y) / (1 - lean**2).clip(1e-9))
    first, second = errors < -4, errors > 4
    if first.any() and second.any():
        raise EnspruneError(
            f"The single column of {names[first.argmax()]} looks like the probability of "
            f"{classes[0]!r}, and that of {names[second.argmax()]} like {classes[1]!r}. Name each "
            "column after its class, or pass the class of all with --positive-class."
        )
    return classes[0] if first.any() or np.median(errors) < -2 else classes[1]
