"""Finding the members, the ids and the truth among saved predictions, and lining up their rows."""

import io
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..values import Array, EnspruneError
from .files import read_bytes
from .prediction_tables import TRUTH_NAMES, Roles, Rows, rows_of_file, rows_of_frame
from .tables import column_named

STACKS = ("labels", "probabilities", "values", "predictions")
_EXTRAS = ("classes", "names", "row_weights", "member_weights", "costs")


@attrs.define(eq=False)
class Saved:
    """Each member's predictions, as an array or as a frame with a column per class.

    `extras` are the arrays of an `.npz` that describe the members, such as their names.
    `is_reordered` says that the files differ in their order of rows.
    """

    members: dict[str, Any]
    ids: Any = None
    truth: Array | None = None
    truth_name: str = ""
    left_out: list[str] = attrs.Factory(list)
    extras: dict[str, Any] = attrs.Factory(dict)
    is_reordered: bool = False

    def check_has_one_order(self, without_ids: str) -> None:
        if self.is_reordered:
            raise EnspruneError(
                f"The files list their rows in different orders, and {without_ids} has no ids to "
                "line its own up by. Add an id column."
            )

    @property
    def roles(self) -> str:
        """What was taken as what, for the user to check."""
        names = list(map(str, self.extras.get("names", self.members)))
        parts = {
            "Members": ", ".join(names[:6]) + f" and {len(names) - 6} more" * (len(names) > 6),
            "Id": self.ids is not None and self.ids.name,
            "Left out": ", ".join(dict.fromkeys(self.left_out)),
        }
        return " ".join(f"{role}: {names}." for role, names in parts.items() if names)


def open_saved(given: Any, roles: Roles) -> Saved:
    """From a frame, a table, a folder or an `.npz`."""
    if hasattr(given, "columns"):
        return _of_wide_table(rows_of_frame(given, roles), roles)
    if (path := Path(given)).is_dir():
        return _of_folder(path, roles)
    if path.suffix in (".npz", ".npy"):
        return _of_arrays(_arrays(path), roles)
    return _of_wide_table(rows_of_file(path, roles, is_wide=True), roles)


def with_truth_file(saved: Saved, path: Path, roles: Roles) -> Saved:
    """With the truth from a file of its own, which may have more rows."""
    own_id = None if saved.ids is None else saved.ids.name
    truth = rows_of_file(path, attrs.evolve(roles, usual_id=own_id), is_truth=True)
    rows: Any = slice(None)
    if saved.ids is not None and truth.ids is not None:
        rows = _positions(truth, saved.ids, "the predictions have", may_have_more=True)
    else:
        saved.check_has_one_order(path.name)
    assert truth.truth is not None
    _check_agrees(saved.truth, truth.truth[rows], path.name, "the predictions", saved.ids)
    return attrs.evolve(saved, truth=truth.truth[rows], truth_name=truth.truth_name)


def _of_wide_table(rows: Rows, roles: Roles) -> Saved:
    _check_dropped(roles, rows.names)
    members = {name: column.to_numpy() for name, column in rows.columns.items()}
    return Saved(members, rows.ids, rows.truth, rows.truth_name, rows.left_out)


def _of_arrays(arrays: dict[str, Any], roles: Roles) -> Saved:
    extras = {key: arrays.pop(key) for key in _EXTRAS if key in arrays}
    named = [
        n for n in arrays if n.lower() in TRUTH_NAMES or (n == "labels" and arrays[n].ndim == 1)
    ]
    if roles.target is not None and roles.needs_truth:
        named = [column_named(list(arrays), roles.target)]
    if len(named) > 1 and roles.needs_truth:
        raise EnspruneError(f"The true targets could be any of {named}. Name them with --target.")
    truths = [arrays.pop(name).squeeze() for name in named]
    key = roles.id or next((name for name in arrays if name.lower() in ("id", "ids")), None)
    ids = (
        pd.Index(arrays.pop(column_named(list(arrays), key)).astype(str), name=key) if key else None
    )
    folds = [name for name in arrays if name.lower() in ("fold", "folds")]
    for name in [*folds, *(column_named(list(arrays), name) for name in roles.drop)]:
        arrays.pop(name, None)
    return Saved(arrays, ids, next(iter(truths), None), "".join(named[:1]), folds, extras)


def _of_folder(path: Path, roles: Roles) -> Saved:
    files: dict[str, Path] = {}
    for file in sorted(
        (f for f in path.iterdir() if f.is_file() and f.name[0] != "."),
        key=lambda f: _natural(f.name),
    ):
        if files.setdefault(name := Path(file.name.removesuffix(".gz")).stem, file) != file:
            raise EnspruneError(f"Two files in {path} are named {name}. Keep one.")
    dropped = {name.lower() for name in roles.drop}
    seen, files = list(files), {n: f for n, f in files.items() if n.lower() not in dropped}
    truths = [n for n in files if n.lower() in (*TRUTH_NAMES, "labels") or n == roles.target]
    truths = [roles.target] if roles.target in truths else truths
    if len(truths) > 1 and roles.needs_truth:
        raise EnspruneError(f"The true targets could be any of {truths}. Name them with --target.")
    extras = {
        n: _only_array(files.pop(n)) for n in _EXTRAS if n in files and files[n].suffix == ".npy"
    }
    names = [name for name in files if name not in truths]
    if roles.wanted and set(roles.wanted) <= set(names):
        names = list(roles.wanted)
    if not names:
        raise EnspruneError(f"{path} holds no member's predictions.")
    inner = attrs.evolve(roles, needs_truth=roles.needs_truth and not truths)
    tables = {name: _member_file(files[name], inner) for name in names}
    _check_dropped(roles, [*seen, *(column for rows in tables.values() for column in rows.names)])
    saved = attrs.evolve(_joined(tables), extras=extras)
    if not (truths and roles.needs_truth):
        return saved
    if files[truths[0]].suffix in (".npy", ".npz"):
        saved.check_has_one_order(truths[0])
        return attrs.evolve(saved, truth=_only_array(files[truths[0]]), truth_name=truths[0])
    own = attrs.evolve(roles, target=None if roles.target == truths[0] else roles.target)
    return with_truth_file(saved, files[truths[0]], own)


def _member_file(file: Path, roles: Roles) -> Rows:
    if file.suffix in (".npy", ".npz"):
        return Rows(file.name, _only_array(file))
    return rows_of_file(file, roles)


def _joined(tables: dict[str, Rows]) -> Saved:
    """In the files' order of rows if they share one, and else in the order of the ids."""
    keyed = [rows for rows in tables.values() if rows.ids is not None]
    ids = keyed[0].ids if keyed else None
    if ids is not None and not all(rows.ids.equals(ids) for rows in keyed):
        ids = pd.Index(sorted(ids, key=_natural), name=ids.name)
    saved, first = Saved({}, ids, is_reordered=not all(rows.ids.equals(ids) for rows in keyed)), ""
    for name, rows in tables.items():
        if rows.ids is None:
            saved.check_has_one_order(rows.source)
        order = slice(None) if rows.ids is None else _positions(rows, ids, f"{keyed[0].source} has")
        saved.members[name] = rows.predictions(order)
        saved.left_out += rows.left_out
        if rows.truth is not None:
            _check_agrees(saved.truth, rows.truth[order], rows.source, first, ids)
            saved.truth, saved.truth_name, first = rows.truth[order], rows.truth_name, rows.source
    return saved


def _positions(rows: Rows, ids: Any, others_have: str, may_have_more: bool = False) -> Any:
    """Where a file has each of these ids."""
    found = rows.ids.get_indexer(ids)
    if len(missing := ids[found < 0]):
        raise EnspruneError(
            f"{rows.source} lacks {len(missing)} of the ids that {others_have}: "
            f"{list(missing[:5])}. Every file must have the same rows."
        )
    if len(more := rows.ids.difference(ids)) and not may_have_more:
        raise EnspruneError(
            f"{rows.source} has {len(more)} ids beyond those that {others_have}: {list(more[:5])}. "
            "Every file must have the same rows."
        )
    return found


def _check_agrees(known: Array | None, truth: Array, source: str, other: str, ids: Any) -> None:
    if known is None or len(known) != len(truth):  # Another length is named with the member.
        return
    are_numbers = known.dtype.kind in "biuf" and truth.dtype.kind in "biuf"
    same = (
        np.isclose(known, truth, 1e-6, 0) if are_numbers else known.astype(str) == truth.astype(str)
    )
    if not same.all():
        row = int(same.argmin())
        where = f"row {row + 1}" if ids is None else f"the id {ids[row]!r}"
        raise EnspruneError(
            f"The true targets in {source} differ from those in {other} on {(~same).sum()} rows, "
            f"first at {where}: {truth[row]} against {known[row]}. "
            + ("Sort the rows alike, or add an id column." if ids is None else "Check the ids.")
        )


def _check_dropped(roles: Roles, names: Sequence[str]) -> None:
    for name in roles.drop:
        column_named(list(dict.fromkeys(names)), name)


def _natural(name: str) -> list[Any]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]


def _arrays(path: Path) -> dict[str, Any]:
    try:
        loaded = np.load(io.BytesIO(read_bytes(path)), allow_pickle=False)
        return {"predictions": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise EnspruneError(
            f"Cannot read {path}: {error}. Save plain arrays with numpy."
        ) from error


def _only_array(file: Path) -> Array:
    if len(arrays := list(_arrays(file).values())) != 1:
        raise EnspruneError(f"{file} holds {len(arrays)} arrays. A member's file holds one.")
    return np.asarray(arrays[0][:, 0] if arrays[0].shape[1:] == (1,) else arrays[0])
