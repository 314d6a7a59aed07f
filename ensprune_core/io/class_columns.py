"""Stacking members' predictions, with each class in the same place for all of them."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..values import Array, EnspruneError
from ..values.links import LINKS
from .spellings import as_labels, matcher

#: A class of this many rows is misplaced if it goes against its own column, and with another by so
#: many standard errors more than that column's class does.
_FEWEST_ROWS, _PLAINLY = 20, 8


def stacked(
    members: dict[str, Any], classes: Array | None, order: Sequence[str], logits: bool
) -> tuple[Array, Array | None, list[str]]:
    """One array of all members, the classes if the headings name them, and else the headings.

    `classes` are those that are known, and `order` any headings that were seen before.
    """
    frames = {name: part for name, part in members.items() if hasattr(part, "columns")}
    labels = {name: _classes_in(part, classes) for name, part in frames.items()}
    named, order, arrays = None, list(order), {}
    if classes is not None and (found := {label for own in labels.values() for label in own}):
        # A heading may name a class that no row has.
        named = classes if found <= set(classes) else np.array(sorted({*classes.tolist(), *found}))
    for name, part in members.items():
        if name in frames and part.shape[1] > 1 and not labels[name]:
            *_, keys = _shortened(list(part.columns))
            order = order or (sorted(keys, key=int) if "".join(keys).isdecimal() else keys)
            if set(keys) != set(order):
                raise EnspruneError(
                    f"{name} has the columns {list(part.columns)[:10]}, which name neither the "
                    "classes nor those of the other members. Leave any others out with --drop."
                )
            part = part.set_axis(keys, axis=1)[order]
        array = np.atleast_1d(part.iloc[:, 0] if name in frames and part.shape[1] == 1 else part)
        array = _from_logits(name, array) if logits else array
        arrays[name] = _by_class(name, array, labels[name], named) if labels.get(name) else array
    is_text = any(array.dtype.kind in "OU" for array in arrays.values())
    if {array.shape[1:] for array in arrays.values()} == {(), (2,)} and not is_text:
        arrays = {n: np.column_stack([1 - a, a]) if a.ndim == 1 else a for n, a in arrays.items()}
    first = next(iter(arrays))
    for name, array in arrays.items():
        if array.shape != arrays[first].shape:
            raise EnspruneError(
                f"{name} has shape {array.shape}, and {first} has {arrays[first].shape}. Every "
                "member must predict the same rows, in the same form."
            )
    return np.array(list(arrays.values()), dtype=object if is_text else None), named, order


def check_order(shares: Array, y: Array, classes: Array, whose: str) -> None:
    """Refuse probabilities if the targets `y` plainly show a column to be another class's."""
    counts, sums = np.bincount(y, minlength=len(classes)), np.zeros((len(classes), len(classes)))
    np.add.at(sums, y, (shares - shares.mean(axis=0)) / (shares.std(axis=0) + 1e-9))
    lean = sums / np.sqrt(1 + counts * (1 - counts / len(y)))[:, None]  # By class and column.
    own = lean.diagonal()
    gain = (lean - np.maximum.outer(own, own)) * ((counts >= _FEWEST_ROWS) & (own < 0))[:, None]
    if gain.max() > _PLAINLY:
        found, taken = classes[list(np.unravel_index(gain.argmax(), gain.shape))].tolist()
        raise EnspruneError(
            f"Columns of probabilities follow the sorted classes, but what {whose} would then "
            f"give {taken!r} looks like the probability of {found!r}. Name each column after its "
            "class, or list the classes in their order in an array or a file classes.npy."
        )


def _classes_in(frame: Any, classes: Array | None) -> list[Any]:
    """The class that each heading names, or none if they are not about the classes."""
    if classes is None or any(dtype.kind not in "iuf" for dtype in frame.dtypes):
        return []
    headings, match = list(map(str, frame.columns)), matcher(classes.tolist())
    if len(headings) == 1:  # In `pred_1` the number may be that of a fold, so only a word counts.
        label = match(re.sub(r"(?i)^p(rob[a-z]*|red)?[\W_]+|\)$|[\W_]prob[a-z]*$", "", headings[0]))
        return [label] if isinstance(label, str) and len(classes) == 2 else []
    for keys in _shortened(headings):
        labels = list(dict.fromkeys(as_labels(np.array(keys), classes)))
        n_known = len(set(labels) & set(classes.tolist()))
        is_alike = {isinstance(label, str) for label in labels} == {classes.dtype.kind in "OU"}
        if is_alike and len(labels) == len(keys) and n_known in (len(keys), len(classes)):
            return labels
    return []


def _by_class(member: str, shares: Array, labels: list[Any], classes: Any) -> Array:
    """A class without a column has the probability that the others leave."""
    position = {label: i for i, label in enumerate(classes.tolist())}
    spread = np.zeros((len(shares), len(classes)))
    spread[:, [position.pop(label) for label in labels]] = shares.reshape(len(shares), -1)
    rest = (1 - spread.sum(axis=1)).clip(0)
    if len(position) > 1 and (rest > 0.02).any():
        raise EnspruneError(f"{member} has no columns for the classes {list(position)}. Add them.")
    if len(position) == 1 and (len(labels) == 1 or (rest > 0.02).any()):
        spread[:, position.popitem()[1]] = rest
    return spread


def _shortened(names: list[str]) -> Iterator[list[str]]:
    """Headings without ever more of the words that they share, such as `prob_` or `p(` and `)`.

    The classes may share some of those too, as `type_a` and `type_b` do.
    """
    words = [re.findall(r"(?<![^\W_])-\d+|\d+|[^\W\d_]+|.", name) for name in names]
    spare, start, end = min(map(len, words)) - 1, 0, 0
    while start < spare and len({own[start] for own in words}) == 1:
        start += 1
    while start + end < spare and len({own[-1 - end] for own in words}) == 1:
        end += 1
    for left, right in itertools.product(range(start + 1), range(end + 1)):
        yield ["".join(own[left : len(own) - right]) for own in words]


def _from_logits(member: str, logits: Array) -> Array:
    if logits.dtype.kind not in "iuf":
        raise EnspruneError(f"{member} holds text, not logits. Leave out --logits.")
    with np.errstate(invalid="ignore"):
        shares = LINKS["logistic" if logits.ndim == 1 else "softmax"](logits.astype(float))
    return np.where(np.isnan(logits) | np.isposinf(logits), np.nan, shares)
