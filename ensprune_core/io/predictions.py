"""Members' saved predictions, with no model."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ..values import Array, EnspruneError, PoolOutputs, warn
from ..values.hints import ArrayLike
from .class_columns import as_labels, stacked
from .files import StrPath
from .prediction_files import STACKS, Saved, open_saved, with_truth_file
from .prediction_tables import Roles
from .targets import MOST_NUMERIC_CLASSES


def read_predictions(
    path: StrPath,
    target: str | None = None,
    *,
    y: ArrayLike | StrPath | None = None,
    drop: Sequence[str] = (),
    task: str | None = None,
    id_column: str | None = None,
    logits: bool = False,
) -> PoolOutputs:
    """Read the members' saved labels, probabilities or values.

    Parameters
    ----------
    path : str or path-like
        A table with one column per member, a folder with one file per member, or an `.npz` with
        one array per member or with all in one array called `labels`, `probabilities` or
        `values`.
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

    Returns
    -------
    PoolOutputs
        The predictions, with the names of the members.

    Examples
    --------
    >>> import numpy as np
    >>> from ensprune_core import read_predictions
    >>> np.savez("saved.npz", svm=[0, 1, 1], knn=[0, 0, 1], y=[0, 1, 1])
    >>> read_predictions("saved.npz").names
    ('svm', 'knn')
    """
    roles = Roles(
        target=target, id=id_column, drop=[drop] if isinstance(drop, str) else drop, task=task
    )
    return read_saved(Path(path), y, roles, logits).outputs


@attrs.frozen(eq=False)
class SavedPool:
    """The outputs, what they were read from, and any headings that stand for the classes."""

    outputs: PoolOutputs
    saved: Saved
    columns: Sequence[str]


def read_saved(path: Path, y: Any, roles: Roles, logits: bool) -> SavedPool:
    if roles.task not in (None, "classification", "regression"):
        raise EnspruneError(f"The task must be classification or regression, got {roles.task!r}.")
    saved = open_saved(path, attrs.evolve(roles, needs_truth=y is None))
    if isinstance(y, str | os.PathLike):
        saved = with_truth_file(saved, Path(y), attrs.evolve(roles, drop=()))
    elif y is not None:
        saved.check_has_one_order("y")
        saved = attrs.evolve(saved, truth=np.asarray(y).squeeze())
    if (truth := saved.truth) is None:
        raise EnspruneError(
            f"{path} must hold the true targets, under a name such as y or target. It has "
            f"{list(saved.members)[:10]}. Name them with --target, or give a file of them as DATA."
        )
    if not saved.members:
        raise EnspruneError(f"{path} holds no member's predictions.")
    kind, members = members_of(saved)
    classes = saved.extras.get("classes", np.unique(truth))
    stack, named, columns = stacked(members, classes, (), logits)
    if stack.shape[1:2] != truth.shape[:1] and kind is None:
        raise EnspruneError(
            f"{next(iter(members))} has shape {stack.shape[1:]}, and the targets have "
            f"{truth.shape}. Every member must predict the same rows."
        )
    extras = (
        {} if kind and "names" not in saved.extras else {"names": list(members)}
    ) | saved.extras
    extras |= {} if named is None else {"classes": named}
    outputs = _outputs(stack, truth, roles.task, "probabilities" if logits else kind, extras)
    return SavedPool(outputs, saved, columns)


def members_of(saved: Saved) -> tuple[str | None, dict[str, Any]]:
    """Each member's predictions. Where one array holds them all, its name says what they are."""
    stacks = [name for name in STACKS if np.ndim(saved.members.get(name, 0)) > 1]
    if not stacks:
        return None, saved.members
    kind = "probabilities" if "probabilities" in stacks else stacks[0]
    stack = saved.members[kind]
    names = list(map(str, saved.extras.get("names", range(len(stack)))))
    if len(set(names)) != len(stack):
        raise EnspruneError(f"There are {len(set(names))} distinct names for {len(stack)} members.")
    return kind, dict(zip(names, stack, strict=True))


def _outputs(
    stack: Array, y: Array, task: str | None, kind: str | None, extras: dict[str, Any]
) -> PoolOutputs:
    numeric, numbers = y.dtype.kind in "iuf", stack.dtype.kind == "f"
    fractions = numbers and bool((stack[np.isfinite(stack)] % 1 > 0).any())
    if task is None and kind not in ("labels", "probabilities") and stack.ndim < 3:
        values = len(np.unique(y)) if numeric else 0
        quantity = numeric and (
            (y % 1).any() or values > MOST_NUMERIC_CLASSES or (fractions and values > 2)
        )
        task = "regression" if quantity or kind == "values" else "classification"
    if task == "regression":
        return PoolOutputs.from_values(stack, y, **extras)
    if not (stack.ndim == 3 or kind == "probabilities" or (fractions and kind != "labels")):
        return PoolOutputs.from_labels(as_labels(stack, y), y, **extras)
    outputs = PoolOutputs.from_probabilities(stack, y, **extras)
    if stack.ndim == 2 and np.ptp(outputs.y):
        first, second = (stack[:, outputs.y == c].mean(axis=1) for c in (0, 1))
        if (first > second + 0.05).all() and outputs.classes is not None:
            other, taken = outputs.classes.tolist()
            warn(
                f"One column is taken as the probability of {taken!r}, the second class in sorted "
                f"order, but these look like that of {other!r}. Save a column for each class."
            )
    return outputs
