"""Members' saved predictions, with no model."""

import io
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..values import Array, EnspruneError, PoolOutputs
from ..values.hints import ArrayLike
from .cells import Cells
from .files import StrPath, read_bytes
from .formats import open_source, reading
from .sources import Dialect
from .tables import TARGET_NAMES, column_named, is_blank, read_whole
from .targets import MOST_NUMERIC_CLASSES

_TRUTH = ("y", "y_true", "truth", *TARGET_NAMES)
_STACKS = ("labels", "probabilities", "values", "predictions")
_EXTRAS = ("classes", "names", "row_weights", "member_weights", "costs")


def read_predictions(
    path: StrPath,
    target: str | None = None,
    *,
    y: ArrayLike | None = None,
    drop: Sequence[str] = (),
    task: str | None = None,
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
    y : array-like of shape (n_samples,), default=None
        The true targets, if they are not in `path`.
    drop : sequence of str, default=()
        Members to leave out.
    task : "classification" or "regression", default=None
        If None, a numeric target with fractions or with over 20 distinct values means
        regression.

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
    return read_saved(Path(path), target, y, drop, task, Dialect())[0]


def read_saved(
    path: Path, target: str | None, y: Any, drop: Sequence[str], task: str | None, dialect: Dialect
) -> tuple[PoolOutputs, str]:
    """The outputs, and the name under which the truth was found."""
    parts = (
        _folder(path, dialect)
        if path.is_dir()
        else _arrays(path)
        if path.suffix == ".npz"
        else _columns(path, dialect)
    )
    for name in drop:
        del parts[column_named(list(parts), name)]
    extras = {key: parts.pop(key) for key in _EXTRAS if key in parts}
    named = [
        name
        for name in parts
        if name.lower() in _TRUTH or (name == "labels" and np.ndim(parts[name]) == 1)
    ]
    if target is not None and y is None:
        named = [column_named(list(parts), target)]
    if y is None and len(named) != 1:
        raise EnspruneError(
            f"{path} must hold the true targets once, under a name such as y or target. It has "
            f"{list(parts)[:10]}. Name them with --target."
        )
    truths = [parts.pop(name) for name in named]
    y = np.asarray(truths[0] if y is None else y).squeeze()
    if not parts:
        raise EnspruneError(f"{path} holds no member's predictions.")
    stacks = [name for name in _STACKS if name in parts]
    if stacks and np.ndim(parts[stacks[-1]]) > 1:
        kind = "probabilities" if "probabilities" in stacks else stacks[0]
        return _outputs(parts[kind], y, task, kind, extras), "".join(named)
    shapes = {name: np.shape(part) for name, part in parts.items()}
    first = next(iter(shapes))
    for name, shape in shapes.items():
        if shape != shapes[first] or shape[:1] != y.shape[:1]:
            raise EnspruneError(
                f"{name} has shape {shape}, {first} has {shapes[first]} and the targets have "
                f"{y.shape}. Every member must predict the same rows, in the same form."
            )
    if hasattr(parts[first], "columns"):
        parts, classes = _by_class(parts, y)
        extras = {"classes": classes} | extras
    return _outputs(
        np.array(list(parts.values())), y, task, None, {"names": list(parts)} | extras
    ), "".join(named)


def _outputs(
    stack: Array, y: Array, task: str | None, kind: str | None, extras: dict[str, Any]
) -> PoolOutputs:
    numeric, numbers = y.dtype.kind in "iuf", stack.dtype.kind == "f"
    fractions = numbers and bool((stack % 1 > 0).any())
    if task is None and kind not in ("labels", "probabilities") and stack.ndim < 3:
        values = len(np.unique(y)) if numeric else 0
        quantity = numeric and (
            (y % 1).any() or values > MOST_NUMERIC_CLASSES or (fractions and values > 2)
        )
        task = "regression" if quantity or kind == "values" else "classification"
    if task == "regression":
        return PoolOutputs.from_values(stack, y, **extras)
    if stack.ndim == 3 or kind == "probabilities" or (fractions and kind != "labels"):
        return PoolOutputs.from_probabilities(stack, y, **extras)
    return PoolOutputs.from_labels(stack, y, **extras)


def _arrays(path: Path) -> dict[str, Any]:
    try:
        loaded = np.load(io.BytesIO(read_bytes(path)), allow_pickle=False)
        return {path.stem: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise EnspruneError(
            f"Cannot read {path}: {error}. Save plain arrays with numpy."
        ) from error


def _frame(path: Path, dialect: Dialect) -> Any:
    source = open_source(path, dialect)
    names = [name for name in source.names if not is_blank(source, name)]
    cells = Cells.of(source, names)
    with reading(path):
        written = read_whole(cells, []).dropna(how="all")
        frame = pd.DataFrame({name: cells.inferred(written[name]) for name in names})
    if frame.isna().to_numpy().any():
        row, name = frame.isna().stack().idxmax()
        raise EnspruneError(
            f"{path} has a missing value at {source.place(row, name)} in {name!r}. Fill it, or "
            "drop the row."
        )
    # A first column that merely counts the rows is an index.
    first = frame.iloc[:, 0]
    counts = first.dtype.kind == "i" and len(first) > 2 and (first.diff().iloc[1:] == 1).all()
    return frame.iloc[:, 1:] if counts and frame.shape[1] > 1 else frame


def _plain(column: Any) -> Array:
    return np.asarray(column.to_numpy() if column.dtype.kind in "biuf" else column.to_numpy(str))


def _columns(path: Path, dialect: Dialect) -> dict[str, Any]:
    return {name: _plain(column) for name, column in _frame(path, dialect).items()}


def _folder(path: Path, dialect: Dialect) -> dict[str, Any]:
    def natural(file: Path) -> list[Any]:
        return [
            int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", file.name))
        ]

    parts: dict[str, Any] = {}
    for file in sorted(
        (f for f in path.iterdir() if f.is_file() and f.name[0] != "."), key=natural
    ):
        if (name := Path(file.name.removesuffix(".gz")).stem) in parts:
            raise EnspruneError(f"Two files in {path} are named {name}. Keep one.")
        if file.suffix in (".npy", ".npz"):
            arrays = list(_arrays(file).values())
            if len(arrays) != 1:
                raise EnspruneError(
                    f"{file} holds {len(arrays)} arrays. A member's file holds one."
                )
            parts[name] = arrays[0][:, 0] if arrays[0].shape[1:] == (1,) else arrays[0]
        else:
            frame = _frame(file, dialect)
            parts[name] = _plain(frame.iloc[:, 0]) if frame.shape[1] == 1 else frame
    return parts


def _by_class(frames: dict[str, Any], y: Array) -> tuple[dict[str, Any], Array | None]:
    """Line up tables of probabilities by their headers, which name the classes if they can."""
    names = list(next(iter(frames.values())).columns)
    for member, frame in frames.items():
        if not hasattr(frame, "columns") or set(frame.columns) != set(names):
            raise EnspruneError(f"{member} does not have the columns {names} of the other members.")
    truth = {str(label): label for label in np.unique(y).tolist()}
    classes = None
    if truth.keys() == set(names):
        names, classes = list(truth), np.array(list(truth.values()))
    elif truth.keys() < set(names) and y.dtype.kind in "OU":
        names = sorted(names)
        classes = np.array(names)
    return {member: frame[names].to_numpy() for member, frame in frames.items()}, classes
