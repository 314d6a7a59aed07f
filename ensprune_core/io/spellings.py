"""Telling which of the known classes or categories a cell spells."""

import collections
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..values import Array, EnspruneError

MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<null>", "<NA>", "NaT"}
)
#: pandas reads `None` as missing, so a model that does not know it as a category was fitted so.
GAPS = MISSING | {"None"}
BOOLEANS = {"true": True, "false": False}


def tidy(text: str) -> str:
    """Without spaces around it, and in one Unicode form."""
    return unicodedata.normalize("NFC", text.strip())


def stripped(column: Any) -> Any:
    """A column of text without the spaces around its cells, and any other as it is."""
    if pd.api.types.infer_dtype(column := pd.Series(column)) != "string":
        return column
    return (text := column.str.strip()).mask(text == "")


def folded(text: str) -> str:
    """Without what a hand varies: case, the width of letters, spacing and a final stop."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".,;:!") or text


def spelled(cell: Any) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else tidy(str(cell))


def value_of(cell: Any) -> Any:
    """The number or boolean that a cell spells, and else the cell."""
    text = folded(cell) if isinstance(cell, str) else ""
    if re.fullmatch(r"[-+]?\d+", text):
        return int(text)
    is_decimal = re.fullmatch(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", text)
    return float(text.replace(",", ".")) if is_decimal else BOOLEANS.get(text, cell)


def matcher(known: Iterable[Any]) -> Callable[[Any], Any]:
    """A function from a cell to the known value that it spells, or to None.

    A file cannot tell 1 from "1", so those match. Between two texts, 1.1 is not 1.10.
    """
    known, alike = list(known), collections.defaultdict(list)
    by_text = {spelled(v): v for v in known} | {v: v for v in known if isinstance(v, str)}
    by_value = {value_of(value): value for value in known}
    for value in known:
        alike[folded(str(value))].append(value)

    def match(cell: Any) -> Any:
        if (same := by_text.get(cell, by_text.get(spelled(cell)))) is not None:
            return same
        same = by_value.get(value_of(cell))
        if same is not None and not (isinstance(same, str) and isinstance(cell, str)):
            return same
        found = [] if spelled(cell) in MISSING else alike.get(folded(str(cell)), [])
        if len(found) > 1:
            raise EnspruneError(f"{cell!r} could be any of {found}. Spell it as one of those.")
        return found[0] if found else None

    return match


def as_labels(cells: Any, known: Array) -> Array:
    """Objects: each cell as the known label that it spells, else as it is, and None for a gap."""
    codes, values = pd.factorize(np.ravel(cells))
    match = matcher(pd.unique(known).tolist())
    own = spelled if known.dtype.kind in "OU" else value_of
    labels = [own(cell) if (label := match(cell)) is None else label for cell in values.tolist()]
    return np.asarray(np.array([*labels, None], dtype=object)[codes.reshape(np.shape(cells))])


def other_spellings(column: Any, match_case: bool | None) -> dict[str, str]:
    """For each text that is a rarer spelling of another in the column, the most common one.

    By default, codes of one letter such as a and A, or Aa and AA, are told apart by their case.
    """
    usual: dict[str, str] = {}
    others = {}
    for text in [] if match_case else column.value_counts().index:
        if isinstance(text, str) and (match_case is False or len(set(folded(text))) > 1):
            others[text] = usual.setdefault(folded(text), text)
    return {text: common for text, common in others.items() if text != common}
