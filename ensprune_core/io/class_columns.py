"""Stacking members' predictions, with each class in the same place for all of them."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..values import Array, EnspruneError
from ..values.links import LINKS
from .categories import value_of
from .sources import tidy


def stacked(
    members: dict[str, Any], classes: Array | None, order: Sequence[str], logits: bool
) -> tuple[Array, Array | None, list[str]]:
    """One array of all members, the classes if the headings name them, and else the headings.

    `classes` are those that are known, and `order` any headings that were seen before.
    """
    arrays, named, order = {}, None, list(order)
    for member, part in members.items():
        if hasattr(part, "columns"):
            if (found := _by_class(part, classes)) is not None:
                part, named = found
            else:
                keys = dict(zip(_keys(list(part.columns)), part.columns, strict=True))
                order = order or (
                    sorted(keys, key=int) if "".join(keys).isdecimal() else list(keys)
                )
                if set(keys) != set(order):
                    raise EnspruneError(
                        f"{member} has the columns {list(part.columns)[:10]}, which name neither "
                        "the classes nor those of the other members. Leave any others out with "
                        "--drop."
                    )
                part = part[[keys[key] for key in order]]
        arrays[member] = _from_logits(member, np.asarray(part)) if logits else np.asarray(part)
    if {array.shape[1:] for array in arrays.values()} == {(), (2,)}:
        arrays = {n: np.column_stack([1 - a, a]) if a.ndim == 1 else a for n, a in arrays.items()}
    first = next(iter(arrays))
    for member, array in arrays.items():
        if array.shape != arrays[first].shape:
            raise EnspruneError(
                f"{member} has shape {array.shape}, and {first} has {arrays[first].shape}. Every "
                "member must predict the same rows, in the same form."
            )
    is_text = any(array.dtype.kind in "OU" for array in arrays.values())
    return np.array(list(arrays.values()), dtype=object if is_text else None), named, order


def as_labels(stack: Array, like: Array) -> Array:
    """Labels in the type of `like`, since a file cannot tell 1 from "1". A gap becomes None."""
    import pandas as pd

    has_gaps = stack.dtype.kind == "f" and np.isnan(stack).any()
    if like.dtype.kind not in "OU" and stack.dtype.kind not in "OU" and not has_gaps:
        return stack
    codes, values = pd.factorize(stack.ravel())
    by_text = {tidy(str(label)): label for label in np.unique(like).tolist()}
    by_value = {value_of(label): label for label in by_text.values()}
    labels = [
        by_text.get(
            tidy(str(value)),
            value
            if isinstance(value, str) and like.dtype.kind in "OU"
            else by_value.get(value_of(value), value),
        )
        for value in values.tolist()
    ]
    return np.asarray(np.array([*labels, None], dtype=object)[codes.reshape(stack.shape)])


def _by_class(frame: Any, classes: Array | None) -> tuple[Any, Array] | None:
    """The columns in the order of the classes, if their headings name those."""
    if classes is None:
        return None
    known = {tidy(str(label)): label for label in classes.tolist()}
    for keys in (list(frame.columns), _keys(list(frame.columns))):
        columns = dict(zip(keys, frame.columns, strict=True))
        if not known.keys() <= columns.keys():
            continue
        # A heading may name a class that no row has.
        more = [
            key if classes.dtype.kind in "OU" else value_of(key)
            for key in columns
            if key not in known
        ]
        if len({isinstance(label, str) for label in [*more, *known.values()]}) == 1:
            labels = dict(
                zip(
                    [*known.values(), *more],
                    [*known, *(k for k in columns if k not in known)],
                    strict=True,
                )
            )
            order = sorted(labels) if more else list(labels)
            return frame[[columns[labels[label]] for label in order]], np.array(order)
    return None


def _keys(names: list[str]) -> list[str]:
    """Headings without the words that they share, such as `prob_` or the brackets of `p(cat)`."""
    words = [re.findall(r"(?<![^\W_])-\d+|\d+|[^\W\d_]+|.", name) for name in names]
    for end in (0, -1):
        while min(map(len, words)) > 1 and len({own[end] for own in words}) == 1:
            for own in words:
                del own[end]
    return list(map("".join, words))


def _from_logits(member: str, logits: Array) -> Array:
    if logits.dtype.kind not in "iuf":
        raise EnspruneError(f"{member} holds text, not logits. Leave out --logits.")
    with np.errstate(invalid="ignore"):
        shares = LINKS["logistic" if logits.ndim == 1 else "softmax"](logits.astype(float))
    return np.where(np.isnan(logits) | np.isposinf(logits), np.nan, shares)
