"""One table of saved predictions: which column is the id, the fold, the truth or a prediction."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..values import Array, EnspruneError
from .cells import Cells
from .formats import open_source, reading
from .sources import Dialect, Source, tidy
from .tables import TARGET_NAMES, column_named, is_blank, read_whole
from .targets import targets_of

TRUTH_NAMES = (
    "y",
    "y_true",
    "truth",
    "true",
    "actual",
    "true_label",
    "ground_truth",
    *TARGET_NAMES,
)
_ID = re.compile(r"(?i:(.*[\W_])?(id|ids|uid|uuid|key))|.*[a-z]I[dD]")
_ROW_NUMBER = re.compile(r"(?i)unnamed: \d+|(row[\W_]?)?(index|idx)|row")
_FOLD = re.compile(r"(?i)(cv[\W_]?|k[\W_]?)?fold([\W_]?(id|idx|index|no|num|number))?|split|cv")


@attrs.frozen(kw_only=True)
class Roles:
    """What the user said of the columns.

    Attributes
    ----------
    usual_id : str or None
        The id of other files, which counts where a file has such a column.
    needs_truth : bool
        False for test predictions, or where the truth comes from elsewhere.
    wanted : sequence of str
        The members that are needed, if not all are.
    """

    target: str | None = None
    id: str | None = None
    drop: Sequence[str] = ()
    task: str | None = None
    dialect: Dialect = attrs.Factory(Dialect)
    usual_id: str | None = None
    needs_truth: bool = True
    wanted: Sequence[str] = ()


@attrs.frozen(eq=False)
class Rows:
    """One file. `columns` are its predictions: a frame, or the array of a numpy file."""

    source: str
    columns: Any
    ids: Any = None
    truth: Array | None = None
    truth_name: str = ""
    left_out: list[str] = attrs.Factory(list)
    names: Sequence[str] = ()

    def predictions(self, order: Any) -> Any:
        """Those of a file that holds one member."""
        if not hasattr(self.columns, "iloc"):
            return self.columns
        frame = self.columns.iloc[order]
        return frame.iloc[:, 0].to_numpy() if frame.shape[1] == 1 else frame


def rows_of_file(path: Path, roles: Roles, is_wide: bool = False, is_truth: bool = False) -> Rows:
    source = open_source(path, roles.dialect, roles.wanted if is_wide else ())
    with reading(path):
        return _rows(source, path.name, roles, is_wide, is_truth)


def rows_of_frame(frame: Any, roles: Roles) -> Rows:
    source = Source(frame.rename(columns=str).reset_index(drop=True))
    return _rows(source, "The data frame", roles, is_wide=True, is_truth=False)


def _rows(source: Source, title: str, roles: Roles, is_wide: bool, is_truth: bool) -> Rows:
    dropped = {tidy(name).lower() for name in roles.drop}
    names = [name for name in source.names if not is_blank(source, name)]
    if is_wide:
        dropped |= {column_named(source.names, name).lower() for name in roles.drop}
    # Whole numbers are read as they are written, since they may be ids or labels.
    first = source.frame.head(200)
    spelled = [n for n in names if not first[n].astype(str).str.contains(r"\d[.,]\d*[1-9]").any()]
    cells = Cells.of(source, names)
    written = read_whole(cells, spelled)
    if len(names) > 1:
        written = written.dropna(how="all")
    if written.empty:
        raise EnspruneError("It has no rows.")
    given = roles.id and column_named(names, roles.id)
    free = [n for n in names if n not in roles.wanted or not is_wide]
    folds = [name for name in free if _FOLD.fullmatch(name)]
    keys = [
        n
        for n in free
        if n == given
        or (n not in folds and n != roles.target and _is_id(source, written[n], len(names)))
    ]
    ranked = sorted(
        keys,
        key=lambda n: (n != given, n != roles.usual_id, not _ID.fullmatch(n), n in source.unnamed),
    )
    rest = [n for n in names if n not in (*folds, *keys) and n.lower() not in dropped]
    truth = _truth_name(rest, roles, is_wide, is_truth)
    rest = [] if is_truth else [name for name in rest if name != truth]
    if is_wide and roles.wanted and set(roles.wanted) <= set(rest):
        rest = list(roles.wanted)
    columns = pd.DataFrame({name: _predictions(cells, written[name]) for name in rest})
    left_out = [*folds, *ranked[1:]]
    if not is_wide and len(rest) > 1:  # A predicted label may stand beside the probabilities.
        labels = [
            n
            for n in rest
            if re.fullmatch(r"(?i)(y_?)?(pred|predicted|prediction|hat)(_?(label|class))?", n)
        ]
        columns, left_out = columns.drop(columns=labels[:1]), left_out + labels[:1]
    if columns.empty and not is_truth:
        raise EnspruneError(f"It holds no predictions, only the columns {names[:10]}.")
    y = (
        None
        if truth is None or not (roles.needs_truth or is_truth)
        else _truth(cells, written[truth], roles.task)
    )
    ids = _ids(cells, written[ranked[0]]) if ranked else None
    return Rows(title, columns, ids, y, truth or "", left_out, source.names)


def _is_id(source: Source, column: Any, n_columns: int) -> bool:
    """By its name, or as text or a first column of whole numbers in which nothing repeats."""
    name, text = str(column.name), column.head(1000).astype(str).str.strip()
    if n_columns < 2 or text.str.fullmatch(r"[-+]?\d*[.,]\d*[1-9]\d*(e.*)?").any():
        return False
    if _ID.fullmatch(name) or _ROW_NUMBER.fullmatch(name):
        return True
    if len(text) < 3 or not text.is_unique or name.lower() in TRUTH_NAMES:
        return False
    if not text.str.fullmatch(r"\d{1,18}").all():
        return len(text) > 20 and pd.to_numeric(text, errors="coerce").isna().any()
    numbers = np.sort(text.astype(np.int64).to_numpy())
    has_others = len(source.unnamed) < len(source.names)
    is_index = (name in source.unnamed and has_others) or bool((np.diff(numbers) == 1).all())
    return name == source.names[0] and is_index


def _truth_name(names: list[str], roles: Roles, is_wide: bool, is_truth: bool) -> str | None:
    """In a member's file with one column, that is the prediction, whatever it is called."""
    if len(names) < 2 and not (is_wide or is_truth):
        return None
    if roles.target is not None:
        is_there = roles.target.lower() in map(str.lower, names) or roles.target.isdecimal()
        if is_there or is_truth or (is_wide and roles.needs_truth):
            return column_named(names, roles.target)
    named = [n for n in names if n.lower() in (*TRUTH_NAMES, "labels") and n not in roles.wanted]
    if len(named) > 1:
        raise EnspruneError(f"The true targets could be any of {named}. Name them with --target.")
    return named[0] if named else names[-1] if is_truth and names else None


def _truth(cells: Cells, column: Any, task: str | None) -> Array:
    if (missing := (column if column.dtype.kind in "biuf" else cells.text(column)).isna()).any():
        place = cells.source.place(missing.idxmax(), column.name)
        raise EnspruneError(
            f"The true target {column.name!r} is missing at {place}. Fill it in, or drop the row."
        )
    return targets_of(cells, column, task)[0]


def _predictions(cells: Cells, column: Any) -> Any:
    is_text = column.dtype.kind == "O" and not cells.source.is_typed
    has_codes = is_text and any(re.fullmatch(r"0\d+|\+\d+", str(cell)) for cell in column.unique())
    return cells.text(column) if has_codes else cells.inferred(column)


def _ids(cells: Cells, column: Any) -> Any:
    """As text, in which the number 7.0 is 7."""
    if (missing := column.isna()).any():
        raise EnspruneError(
            f"The id {column.name!r} is missing at "
            f"{cells.source.place(missing.idxmax(), column.name)}."
        )
    ids = pd.Index(column.astype(str).str.strip().str.replace(r"^(\d+)\.0$", r"\1", regex=True))
    if ids.has_duplicates:
        repeated = ids[ids.duplicated()].unique()
        raise EnspruneError(
            f"{len(repeated)} ids in the column {column.name!r} are repeated: "
            f"{list(repeated[:5])}. Keep one row for each, or name another id with --id."
        )
    return ids
