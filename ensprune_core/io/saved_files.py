"""Finding the members, the ids and the truth among saved predictions, and lining up their rows."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..values import Array, EnspruneError
from .files import read_bytes
from .formats import open_source
from .headers import TRUTH_NAMES
from .member_files import prediction_among
from .reading import Reading, naming
from .saved_tables import Saved, is_fold, saved_table, truth_among
from .sources import Source
from .tables import name_of

STACKS = ("labels", "probabilities", "values", "predictions")
_EXTRAS = ("classes", "names", "row_weights", "member_weights", "costs", "groups")
#: What people and their systems keep in a folder beside its data.
_NO_DATA = re.compile(r"(?i)readme(\..*)?|.*\.(md|py|ipynb|log)|thumbs\.db|desktop\.ini")


def open_saved(
    given: Any, reading: Reading, needs_truth: bool = True, wanted: Sequence[str] = ()
) -> Saved:
    """From a frame, a table, a folder or an `.npz`. Only the `wanted` members need be there."""
    if hasattr(given, "columns"):
        source = Source(head=given.rename(columns=str).reset_index(drop=True), reading=reading)
        return saved_table(source, "members", needs_truth, wanted)
    if (path := Path(given)).suffix in (".npz", ".npy"):
        return _of_parts(_arrays(path), reading, needs_truth, wanted)
    if not path.is_dir():
        with naming(path):
            return saved_table(open_source(path, reading, wanted), "members", needs_truth, wanted)
    files: dict[str, Path] = {}
    for file in sorted(path.glob("[!.]*"), key=lambda file: _natural(file.name)):
        is_data = file.is_file() and not _NO_DATA.fullmatch(file.name)
        if is_data and files.setdefault(name_of(file), file) != file:
            raise EnspruneError(f"Two files in {path} are named {name_of(file)}. Keep one.")
    return _of_parts(files, reading, needs_truth, wanted)


def with_truth(saved: Saved, truth: Any, reading: Reading) -> Saved:
    """From an array, or from a file of its own, which may have more rows."""
    if not _is_table(truth):
        _check_one_order(saved, "y")
        y = _only_array(truth).squeeze()
        return _with_true_targets(saved, y, "y", saved.truth_name)
    with naming(truth):
        source = open_source(truth, reading)
        if saved.ids is not None and saved.ids.name in source.names:
            source = attrs.evolve(source, reading=attrs.evolve(reading, id_column=saved.ids.name))
        own = saved_table(source, "truth")
    rows = _rows_for(saved, own, truth.name, True)
    _add_recurring(saved, own, rows)
    return _with_true_targets(saved, np.asarray(own.truth)[rows], truth.name, own.truth_name)


def _of_parts(
    parts: dict[str, Any], reading: Reading, needs_truth: bool, wanted: Sequence[str]
) -> Saved:
    """From the arrays of an `.npz`, or the files of a folder."""
    dropped, seen = {name.lower() for name in reading.drop}, list(parts)
    arrays = [name for name, part in parts.items() if not _is_table(part)]
    described = [n for n in _EXTRAS if n in arrays and n not in (*dropped, reading.target)]
    extras = {name: _only_array(parts.pop(name)) for name in described}
    key = reading.id_column or next((n for n in arrays if n.lower() in ("id", "ids")), "")
    ids = pd.Index(_only_array(parts.pop(key)).astype(str), name=key) if key in arrays else None
    saved = Saved({}, ids, left_out=list(filter(is_fold, arrays)), extras=extras)
    saved.recurring = {} if ids is None or ids.is_unique else {key: ids.to_numpy()}
    names = [name for name in parts if name.lower() not in dropped and name not in saved.left_out]
    free = [n for n in names if n not in wanted and (n != "labels" or np.ndim(parts[n]) < 2)]
    truth = truth_among(free, reading.target) if needs_truth else None
    truths = {truth, reading.target} | {name for name in free if name.lower() in TRUTH_NAMES}
    names = [name for name in names if name not in truths]
    tables = {}
    for name in list(wanted) if wanted and set(wanted) <= set(names) else names:
        if not _is_table(parts[name]):
            tables[name] = Saved({"": _only_array(parts[name])})
            continue
        with naming(parts[name]):
            source = open_source(parts[name], reading)
            tables[name] = saved_table(source, "member", needs_truth and not truth)
        seen += source.names
    reading.dropped_among(list(dict.fromkeys(seen)))
    files = {name: getattr(parts[name], "name", name) for name in tables}
    saved = _joined(saved, tables, files, reading)
    if truth is None:
        return saved
    own = attrs.evolve(reading, target=None if reading.target == truth else reading.target)
    return with_truth(attrs.evolve(saved, truth_name=truth), parts[truth], own)


def _joined(
    saved: Saved, tables: dict[str, Saved], files: dict[str, str], reading: Reading
) -> Saved:
    """In the files' order of rows if they share one, and else in the order of the ids."""
    keyed = {files[name]: own.ids for name, own in tables.items() if own.ids is not None}
    first, saved.ids = next(iter(keyed.items()), ("", saved.ids))
    if not all(ids.equals(saved.ids) for ids in keyed.values()):
        saved.ids = pd.Index(sorted(saved.ids, key=_natural), name=saved.ids.name)
        saved.is_reordered = True
    others: dict[str, Any] = {}
    for name, own in tables.items():
        rows = _rows_for(saved, own, files[name], False, first)
        headings, sure = prediction_among(own.members, reading.logits, reading.headings)
        columns = {heading: own.members.pop(heading)[rows] for heading in headings}
        saved.members[name] = columns[""] if "" in columns else pd.DataFrame(columns)
        if sure is not None:
            saved.members[f"{name}_confidence"] = own.members.pop(sure)[rows]
        saved.left_out += [*own.left_out, *own.members]
        _add_recurring(saved, own, rows)
        for heading, column in own.members.items():
            if pd.Index(column).is_unique:  # It may be an id that nothing else gave away.
                _check_lined_up(heading, column[rows], others.setdefault(heading, column[rows]))
        if own.truth is not None:
            _check_same_truth(saved, own.truth[rows], files[name])
            saved.truth, saved.truth_name = own.truth[rows], own.truth_name
    return saved


def _rows_for(
    saved: Saved, own: Saved, file: str, may_have_more: bool, other: str = "a member's file"
) -> Any:
    """Where a file has each row of the predictions."""
    if saved.ids is None or own.ids is None:
        _check_one_order(saved, file)
        return ...
    found, fix = own.ids.get_indexer(saved.ids), "Give all files the same rows, or pass --id none."
    if len(missing := saved.ids[found < 0]):
        raise EnspruneError(
            f"{file} lacks {len(missing)} of the ids that {other} has: {list(missing[:5])}. {fix}"
        )
    if len(more := own.ids.difference(saved.ids)) and not may_have_more:
        raise EnspruneError(
            f"{file} has {len(more)} ids that {other} lacks: {list(more[:5])}. {fix}"
        )
    return found


def _add_recurring(saved: Saved, own: Saved, rows: Any) -> None:
    for heading, column in own.recurring.items():
        known = saved.recurring.setdefault(heading, column[rows])
        if rows is ... and heading in own.left_out:  # One that was dropped is not in there.
            _check_lined_up(heading, column, known)


def _check_lined_up(heading: str, one: Array, other: Array) -> None:
    """Refuse a column that two files have with the same cells, in other rows."""
    if not pd.Index(one).equals(pd.Index(other)) and Counter(one) == Counter(other):
        raise EnspruneError(
            f"The files list {heading!r} in different orders. Sort them alike, pass a column that "
            "names each row as --id, or --drop it."
        )


def _check_one_order(saved: Saved, without_ids: str) -> None:
    if saved.is_reordered:
        raise EnspruneError(
            f"The files list their rows in different orders, and {without_ids} has no ids to line "
            "its own up by. Add an id column."
        )


def _with_true_targets(saved: Saved, y: Array, file: str, name: str) -> Saved:
    """Any in the members' files must follow from them, though they may be encoded."""
    is_comparable = saved.truth is not None and saved.truth.shape == y.shape
    if is_comparable and pd.Series(saved.truth).groupby(y).nunique().max() > 1:
        _check_same_truth(saved, y, file)
    return attrs.evolve(saved, truth=y, truth_name=name)


def _check_same_truth(saved: Saved, truth: Array, file: str) -> None:
    known = np.asarray(saved.truth)
    # Another length is named later, with the member.
    if not (same := are_same(known if known.shape == truth.shape else truth, truth)).all():
        row = int(same.argmin())
        where = f"row {row + 1}" if saved.ids is None else f"the id {saved.ids[row]!r}"
        raise EnspruneError(
            f"The true targets in {file} differ from those in the other files on {(~same).sum()} "
            f"rows, first at {where}: {truth[row]} against {known[row]}. "
            + ("Sort the rows alike, or add ids" if saved.ids is None else "Check the ids")
            + f". If the column {saved.truth_name!r} is a member's prediction, name it prediction."
        )


def are_same(one: Array, other: Array) -> Any:
    if one.dtype.kind in "biuf" and other.dtype.kind in "biuf":
        return np.isclose(one, other, 1e-6, 0, equal_nan=True)
    return np.char.lower(one.astype(str)) == np.char.lower(other.astype(str))


def _natural(name: str) -> list[Any]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]


def _is_table(part: Any) -> bool:
    return isinstance(part, Path) and part.suffix not in (".npy", ".npz")


def _arrays(path: Path) -> dict[str, Any]:
    content = io.BytesIO(read_bytes(path))
    try:
        loaded = np.load(content, allow_pickle=False)
        return {"predictions": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except Exception as error:  # A zip, and numpy's header in it, fail in many ways.
        raise EnspruneError(f"Cannot read {path}: {error}. Save plain numpy arrays.") from error


def _only_array(part: Any) -> Array:
    if len(arrays := list(_arrays(part).values()) if isinstance(part, Path) else [part]) != 1:
        raise EnspruneError(f"{part} holds {len(arrays)} arrays. A member's file holds one.")
    array = np.atleast_1d(arrays[0])
    array = np.char.decode(array, errors="replace") if array.dtype.kind == "S" else array
    return np.asarray(array[:, 0] if array.shape[1:] == (1,) else array)
