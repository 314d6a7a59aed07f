"""Checks on users' arrays, and class labels as column indices."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .arrays import Array, as_dense
from .errors import EnspruneError, warn
from .limits import check_classes, check_members, require_memory


def smallest_type(n_classes: int) -> np.dtype[Any]:
    return np.min_scalar_type(max(0, n_classes - 1))


def as_targets(y: Any, several: bool = False) -> Array:
    """One target per row, or a row of them if there may be `several`. None is missing."""
    targets = as_dense(y)
    if targets.ndim == 2 and targets.shape[1] == 1:
        targets = targets[:, 0]
    if not 1 <= targets.ndim <= 1 + several or not targets.size:
        raise EnspruneError(
            f"y must hold one target per row, but its shape is {targets.shape}. "
            "Pass a flat array; for several targets, prune once for each."
        )
    if targets.dtype == object:
        missing = _is_missing(targets.ravel())
    else:
        missing = (
            ~np.isfinite(targets) if targets.dtype.kind == "f" else np.zeros(targets.shape, bool)
        )
    missing = np.asarray(missing.reshape(len(targets), -1).any(axis=1))
    if missing.any():
        raise EnspruneError(
            f"y contains NaN, infinity or None in {missing.sum()} rows, first in row "
            f"{missing.argmax()}. Drop those rows or fill in their targets."
        )
    return targets


def as_numbers(given: Any, what: str) -> Array:
    """Finite floats. Float arrays, memory-mapped ones too, are not copied."""
    array = np.asarray(given)
    try:
        array = array if array.dtype.kind == "f" else array.astype(float)
    except (TypeError, ValueError) as error:
        raise EnspruneError(f"The {what} must be numbers: {error}.") from error
    if array.size and not np.isfinite([array.min(), array.max()]).all():
        row = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0, 0]
        raise EnspruneError(
            f"The {what} hold NaN or infinity, first at position {row}. Drop or fill those entries."
        )
    return array


def member_numbers(given: Array, what: str, names: Sequence[str] | None) -> Array:
    """`as_numbers` for an array whose first axis is members, with the one at fault named."""
    try:
        return as_numbers(given, what)
    except EnspruneError:
        for position, member in enumerate(given):
            as_numbers(member, f"{what} of {_member(position, names)}")
        raise


def as_weights(given: Any, count: int, what: str) -> Array | None:
    """`count` numbers, none negative and not all zero."""
    if given is None:
        return None
    weights = as_numbers(given, what).astype(float)
    if weights.shape != (count,):
        raise EnspruneError(f"The {what} must have shape ({count},), got {weights.shape}.")
    if weights.min() < 0 or not weights.any():
        raise EnspruneError(f"The {what} must not be negative, nor all zero.")
    return weights


def as_member_weights(given: Any, names: Sequence[str], what: str) -> Array | None:
    """One for each member. A series or a dict that names any member is read by those names."""
    named = set(names) & set(given.keys()) if hasattr(given, "keys") else set()
    if named and (missing := [name for name in names if name not in named]):
        raise EnspruneError(f"The {what} name some members, but not {missing[:5]}. Add those.")
    return as_weights([given[name] for name in names] if named else given, len(names), what)


def as_groups(given: Any, n_rows: int) -> Array | None:
    """A group for each row. One without could belong to any other, and would leak."""
    if given is None:
        return None
    groups = np.asarray(given)
    if groups.shape != (n_rows,) or _is_missing(groups).any():
        raise EnspruneError(
            f"groups must give a group for each of the {n_rows} rows, with none missing."
        )
    return np.array(list(map(str, groups))) if groups.dtype == object else groups


def by_member(given: Any, n_rows: int | None, what: str, ndims: tuple[int, ...] = (2,)) -> Array:
    """An array whose first two axes are members and rows."""
    for axis in ("index", "columns") if isinstance(given, list | tuple) else ():
        check_one_order(given, axis)
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise EnspruneError(f"Every member's {what} must have the same shape: {error}") from error
    n_rows = [*array.shape, 0, 0][1] if n_rows is None else n_rows
    if array.ndim not in ndims or not len(array) or array.shape[1] != n_rows:
        swapped = array.ndim > 1 and len(array) == n_rows
        fix = (
            "They look transposed: swap the first two axes." if swapped else "Stack one per member."
        )
        raise EnspruneError(
            f"The {what} have shape {array.shape}, but must start (members, {n_rows} rows) "
            f"and have {' or '.join(map(str, ndims))} axes. {fix}"
        )
    check_members(len(array))
    require_memory(len(array) * n_rows, f"One byte for each of the {what}", "Select on fewer rows.")
    return array


def check_one_order(members: Iterable[Any], axis: str) -> None:
    """Series and data frames would be stacked by position, whatever their "index" or "columns"."""
    axes = [getattr(own, axis) for own in members if hasattr(own, "iloc") and hasattr(own, axis)]
    if any(not own.equals(axes[0]) and set(own) == set(axes[0]) for own in axes):
        raise EnspruneError(
            f"The members' predictions have the same {axis} in different orders. Line them up "
            "with reindex."
        )


def distinct(labels: Array) -> Array:
    """The sorted classes of one vector of labels."""
    try:
        classes = np.unique(labels)
    except TypeError as error:
        raise EnspruneError("The labels mix text and numbers. Convert them to one type.") from error
    check_classes(len(classes))
    return classes


def encode(labels: Array, classes: Array, what: str = "y") -> Array:
    """Replace a vector of labels by their positions in `classes`."""
    position = {label: i for i, label in enumerate(classes.tolist())}
    found = distinct(labels)
    if unknown := [label for label in found.tolist() if label not in position]:
        raise EnspruneError(
            f"{what} holds {unknown[:5]}, but the pool's classes are {classes.tolist()[:30]}. "
            "Spell the labels as the pool does, or drop the rows of classes it never learned."
        )
    codes = np.array([position[label] for label in found.tolist()], smallest_type(len(classes)))
    return codes[np.searchsorted(found, labels)]


def classes_of(labels: Array, y: Array | None, names: Sequence[str] | None = None) -> Array:
    """Every class in the targets or in the members' (L, N) labels."""
    if y is None:
        return distinct(labels[~_is_missing(labels.ravel()).reshape(labels.shape)])
    classes = distinct(y)
    if _are_positions(labels, classes):
        return classes
    predicted: set[Any] = set()
    for position, member in enumerate(labels):
        if member.dtype.kind == "f":
            as_numbers(member, f"labels of {_member(position, names)}, where None is no answer,")
        predicted.update(distinct(member[~_is_missing(member)]).tolist())
        check_classes(len(predicted))
    strange = predicted - set(classes.tolist())
    fractions = [label for label in strange if isinstance(label, float) and label % 1]
    if fractions and len(strange) > len(classes):
        raise EnspruneError(
            "The labels hold many fractions that y lacks. For probabilities or regression "
            "outputs, use from_probabilities or from_values."
        )
    other_type = any(isinstance(v, str) != isinstance(classes.tolist()[0], str) for v in strange)
    # Two rare classes may each miss one side. Labels that count from 1 against 0 do so often.
    unpredicted = set(classes.tolist()) - predicted
    some = labels[:, :: 1 + labels.size // 100_000].ravel().tolist() if strange else [None]
    share = np.mean([label in strange for label in some])
    is_renamed = share > (0.05 if np.isin(y, list(unpredicted)).mean() > 0.05 else 0.9)
    if other_type or (is_renamed and len(classes) > 1):
        raise EnspruneError(
            f"The members predict {list(strange)[:5]} but y holds {classes.tolist()[:5]}. "
            "Write both with the same labels."
        )
    # A gap makes floats of whole labels, which must not change their type.
    strange = set(map(int, strange)) if classes.dtype.kind in "iu" and not fractions else strange
    return np.array(sorted([*classes.tolist(), *strange])) if strange else classes


def named_classes(members: Any, y: Array | None, classes: Any) -> Any:
    """Those that the headings of a data frame for each member name, and else `classes`."""
    first = members[0] if isinstance(members, list | tuple) and members else None
    headings = list(getattr(first, "columns", ()))
    if len(headings) < 2 or headings == list(range(len(headings))):
        return classes
    if classes is None and (y is None or set(y.tolist()) <= set(headings)):
        return headings
    known = np.asarray(distinct(y) if classes is None and y is not None else classes).tolist()
    by_text = {str(label): label for label in known}
    last_words = {name: re.split(r"[\W_]+", str(name).rstrip(")"))[-1] for name in headings}
    found = [by_text.get(str(name), by_text.get(last_words[name])) for name in headings]
    if len(found) != len(known) or set(found) != set(known):
        return classes
    if classes is not None and found != known:
        raise EnspruneError(f"The columns are {headings[:10]}, unlike `classes`. Order them alike.")
    return found


def encode_members(labels: Array, classes: Array, names: Sequence[str] | None = None) -> Array:
    """Encode (L, N) labels. No answer becomes the position after the last class.

    Labels that already are one-byte positions are not copied.
    """
    ready = _are_positions(labels, classes)
    dtype = smallest_type(len(classes) + (not ready))
    if ready and labels.itemsize == dtype.itemsize:
        return labels.view(dtype)
    codes, silent = np.full(labels.shape, len(classes) * (not ready), dtype), {}
    for i, member in enumerate(labels):
        answered = slice(None) if ready else ~_is_missing(member)
        own = member[answered]
        codes[i, answered] = own if ready else encode(own, classes, f"The {_member(i, names)}")
        if len(own) < len(member):
            silent[_member(i, names)] = len(member) - len(own)
    if silent:
        counts = ", ".join(f"{name} on {count}" for name, count in list(silent.items())[:5])
        warn(
            f"{len(silent)} members give no answer on some rows, and cast no vote there: {counts}."
        )
    return codes


def has_gaps(codes: Array, classes: Array) -> bool:
    return bool(codes.max(initial=0) == len(classes))


def check_probabilities(probabilities: Array, names: Sequence[str] | None = None) -> None:
    for position, member in enumerate(probabilities):
        totals = member.sum(axis=-1, dtype=float)
        if member.min() < 0 or np.abs(totals - 1).max() > 0.02:
            raise EnspruneError(
                "Probabilities must be from 0 to 1 and sum to 1 over the last axis, but those of "
                f"{_member(position, names)} run from {member.min():.3g} and sum to "
                f"{totals.min():.3g}..{totals.max():.3g}. For logits, apply a softmax first, or "
                "pass --logits."
            )


def _member(position: int, names: Sequence[str] | None) -> str:
    if names is None or position >= len(names):
        return f"member {position}"
    return f"member {str(names[position])!r}"


def _is_missing(labels: Array) -> Array:
    if labels.dtype != object:
        return np.isnan(labels) if labels.dtype.kind in "fM" else np.zeros(len(labels), bool)
    return np.array([v is None or str(v) in ("nan", "<NA>", "NaT") for v in labels], dtype=bool)


def _are_positions(labels: Array, classes: Array) -> bool:
    return (
        labels.dtype.kind in "iu"
        and classes.tolist() == list(range(len(classes)))
        and (labels.dtype.kind == "u" or labels.min() >= 0)
        and labels.max() < len(classes)
    )
