"""One table of saved predictions: which column is the id, the fold, the truth or a prediction."""

import re
from collections.abc import Sequence
from typing import Any

import attrs
import pandas as pd

from ..values import Array, EnspruneError
from ..values.limits import check_members
from .cells import Cells
from .headers import TRUTH_NAMES
from .ids import hardly_repeats, holds_names, is_called_id, is_id, is_index
from .reading import column_named
from .rows import all_rows
from .sources import Source
from .spellings import stripped
from .targets import targets_of

is_fold = re.compile(
    r"(?i)(cv[\W_]?|k[\W_]?)?folds?([\W_]?(id|idx|index|no|num|number))?|split|cv"
).fullmatch


@attrs.define(eq=False)
class Saved:
    """Predictions by name: those of each member, or the columns of one member's file.

    `extras` are the arrays of an `.npz` that describe the members, such as their names.
    `is_reordered` says that the files differ in their order of rows. `recurring` are the ids,
    such as a patient's, that several rows share.
    """

    members: dict[str, Any]
    ids: Any = None
    truth: Array | None = None
    truth_name: str = ""
    left_out: list[str] = attrs.Factory(list)
    extras: dict[str, Any] = attrs.Factory(dict)
    recurring: dict[str, Array] = attrs.Factory(dict)
    is_reordered: bool = False


def truth_among(names: Sequence[str], target: str | None) -> str | None:
    """The name that `target` gives, if it is there, and else the one that is usual."""
    named = [name for name in names if name.lower() == str(target).lower()]
    # Beside False, True is the heading of a class.
    usual = set(TRUTH_NAMES) - ({"true"} if "false" in map(str.lower, names) else set())
    if len(named := named or [name for name in names if name.lower() in usual]) > 1:
        raise EnspruneError(f"The true targets could be any of {named}. Name them with --target.")
    return next(iter(named), None)


def saved_table(
    source: Source, holds: str, needs_truth: bool = True, wanted: Sequence[str] = ()
) -> Saved:
    """It `holds` all "members", one "member" or the "truth". The `wanted` members suffice."""
    names, given = source.names, source.reading.id_among(source.names)
    truth, folds, free = _by_heading(source, holds, needs_truth, [*wanted, *(given or ())])
    first = dict(zip(names, source.head[names].head(200).to_numpy(str).T.tolist(), strict=True))
    fractions = {name for name in names if re.search(r"\d[.,]\d*[1-9]", " ".join(first[name]))}
    if holds == "truth" or (wanted and set(wanted) <= set(names)):
        free = [name for name in free if name == names[0] or is_called_id(name)] + free[-1:]
    # These columns can be no ids, so a pool that is too large shows in the first rows.
    check_members(sum(n in fractions or len(set(first[n])) < len(first[n]) for n in free))
    cells = Cells.of(source, names)
    # Ids and labels are read as they are written.
    codes = {name for name in names if re.search(r"(?m)^[0+]\d+$", "\n".join(first[name]))}
    spelled = {names[0], names[-1], truth, *(given or ()), *filter(is_called_id, names)}
    written = all_rows(
        cells, [n for n in names if n in codes or (n in spelled and n not in fractions)]
    )
    if (written := written.dropna(how="all") if len(names) > 1 else written).empty:
        raise EnspruneError("It has no rows.")
    read = {*free, *wanted, truth}
    columns = {
        name: (cells.text if name in codes else cells.inferred)(written[name])
        for name in names
        if name in read
    }
    keys = [n for n in dict.fromkeys(free) if _is_key(source, columns, n, truth, holds)]
    keys.sort(key=lambda n: (n in source.index, not is_called_id(n), not columns[n].is_unique))
    keys = (given or []) + keys
    members = {name: column.to_numpy() for name, column in columns.items() if name not in keys}
    if holds == "truth":
        truth = truth or next(reversed(members), None)
    elif holds == "member" and len(members) == 1:
        truth = None  # A member's one column is its prediction, whatever that is called.
    y = members.pop(truth or "", None)
    if not (truth if holds == "truth" else members):
        raise EnspruneError(f"It holds no {holds}, only the columns {names[:10]}.")
    # A patient's id names no row. One with a few repeats was meant to, and is refused.
    joins = given or [n for n in keys if is_index(source, n) or hardly_repeats(written[n].dropna())]
    ids = _ids(source, written[joins[0]]) if joins and given != [] else None
    keys = [name for name in keys if ids is None or name != ids.name]
    y = _truth(cells, written[truth]) if truth and needs_truth else y if holds == "member" else None
    others = (n for n in names if n in keys or (is_called_id(n) and n not in columns))
    recurring = {name: written[name].to_numpy() for name in others if not written[name].is_unique}
    return Saved(members, ids, y, truth or "", [*folds, *keys, *source.notes], recurring=recurring)


def _by_heading(
    source: Source, holds: str, needs_truth: bool, taken: list[str]
) -> tuple[str | None, list[str], list[str]]:
    """The truth, the folds and the other columns. A folder's files need not have all names."""
    reading, names, target = source.reading, source.names, source.reading.target
    dropped = reading.dropped_among(names) if holds == "members" else reading.drop
    spoken_for = {name.lower() for name in (*dropped, *taken)}
    if target is not None and needs_truth and (holds != "member" or target.isdecimal()):
        target = column_named(names, target)
    truth = truth_among(free := [n for n in names if n.lower() not in spoken_for], target)
    free = [name for name in free if name != truth]
    return truth, list(filter(is_fold, free)), [name for name in free if not is_fold(name)]


def _is_key(source: Source, columns: dict[str, Any], name: str, truth: Any, holds: str) -> bool:
    """A name such as `forest_no_id` is not enough: the column must not hold predictions."""
    if len(source.names) < 2 or not holds_names(column := columns[name]):
        return False
    if is_index(source, name) or is_id(column, name == source.names[0]):
        return True
    if not is_called_id(name) or holds != "members":
        return is_called_id(name) and name != list(columns)[-1]
    if (y := columns.get(truth)) is None:
        return bool(column.nunique() > 0.5 * len(column))
    are_numbers = column.dtype.kind == y.dtype.kind == "f"
    return bool((column.between(y.min(), y.max()) if are_numbers else column.isin(y)).mean() < 0.5)


def _truth(cells: Cells, column: Any) -> Array:
    if (missing := cells.is_missing(column)).any():
        place = cells.source.place(column.index[missing][0], column.name)
        raise EnspruneError(
            f"The true target {column.name!r} is missing at {place}. Fill it in, or drop the row."
        )
    return targets_of(cells, column, cells.source.reading.task)[0]


def _ids(source: Source, column: Any) -> Any:
    """As text, in which the number 7.0 is 7."""
    if (column := stripped(column)).hasnans:
        place = source.place(column.isna().idxmax(), column.name)
        raise EnspruneError(f"The id {column.name!r} is missing at {place}.")
    ids = pd.Index(column.astype(str).str.replace(r"^(\d+)\.0$", r"\1", regex=True))
    if len(repeated := ids[ids.duplicated()].unique()):
        raise EnspruneError(
            f"{len(repeated)} ids in the column {column.name!r} are repeated: "
            f"{list(repeated[:5])}. Keep one row for each, or pass another --id, or --id none."
        )
    return ids
