"""From a file's columns to numbers, times or text. Only a column's distinct cells are looked at."""

import datetime
import re
from collections.abc import Collection
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..values import EnspruneError
from .sources import Source
from .spellings import BOOLEANS, MISSING, tidy
from .times import are_times, day_comes_first, parsed_times

_TEXT = "string[pyarrow]"
_TRIED_ROWS = 500
_WITH_UNIT = (
    r"^(?:[-(]?([$€£]) ?[-+]?[\d.,]+\)?|[-+]?\d[\d.,]*(?: ?([%$€£])| ([^\W\d]\S*|°\w?))"
    r"|[-+]?\d+[.,]\d+([^\W\d]\S*))$"
)
_CONVERTIBLE = "[0-9\uff10-\uff19]|^(?i:true|false)$"
_SHEET_ERRORS = ("#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!")
NOT_CALCULATED = "a formula that was never calculated"
#: For each decimal mark, a number with that mark and perhaps the other between thousands.
_NUMBER = {
    point: rf"[-+]?(?:[1-9]\d{{0,2}}(?:\{group}\d{{3}})+(?:\{point}\d+)?"
    rf"|(?:\d+\{point}?\d*|\{point}\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity))"
    for point, group in (".,", ",.")
}
#: In a group, as pandas 2 would anchor only the first and the last alternative.
_ANY_NUMBER = f"(?:{'|'.join(_NUMBER.values())})"


@attrs.frozen(eq=False)
class Distinct:
    """A column's distinct cells, tidied, as `text` or as the `typed` values of a sheet or frame."""

    column: Any
    codes: Any
    text: Any
    typed: Any

    @property
    def is_filled(self) -> Any:
        return self.text.notna() | self.typed.notna()

    def spread(self, values: Any) -> Any:
        """A column with one of these values in the place of each cell."""
        return values.take(self.codes).set_axis(self.column.index).rename(self.column.name)


@attrs.frozen(eq=False)
class Cells:
    """Converts the columns of a source's rows, and names the cell where that fails."""

    source: Source
    #: None where the first rows leave it open.
    decimal: str | None
    _day_first: dict[str, bool] = attrs.Factory(dict)
    _first_rows: dict[bool, Any] = attrs.Factory(dict)

    @classmethod
    def of(cls, source: Source, numeric: Collection[str]) -> "Cells":
        """With the decimal mark that the first rows of the columns `numeric` show."""
        if source.reading.decimal or source.is_typed:
            return cls(source, source.reading.decimal or ".")
        cells = source.head[list(numeric)].to_numpy().ravel().tolist()
        marked = [c for c in cells if "," in c] + [c for c in cells if "." in c][:2000]
        first = _plain(pd.Series(marked, dtype=_TEXT))
        point, comma = (first.str.fullmatch(_NUMBER[mark], na=False) for mark in ".,")
        if (comma & ~point).any():
            return cls(source, ",")
        is_settled = (point & ~comma).any() or getattr(source, "sep", None) == ","
        return cls(source, "." if is_settled else None)

    def first_cells(self, name: str, keeps_spelling: bool = False) -> Any:
        """Some of a column's, to try a model on."""
        if keeps_spelling not in self._first_rows:
            text = self.source.names if keeps_spelling else ()
            frame = next(self.source.frames(text, self.decimal or ".", False))
            self._first_rows[keeps_spelling] = frame.head(_TRIED_ROWS).copy()
        return self._first_rows[keeps_spelling][name]

    def inferred(self, column: Any) -> Any:
        """As numbers, booleans or times if it holds those, and else as text."""
        if column.dtype.kind in "biufmM":
            return self.numbers(column) if column.dtype.kind == "f" else column
        cells = self._distinct(column)
        text, known = cells.text, cells.is_filled
        if self.source.is_typed:
            is_text = column.dtype == "category" or text.count()
        else:
            is_text = text.count() == known.sum() > 0 and not text.str.contains(_CONVERTIBLE).any()
        if is_text:
            return self._as_text(cells)
        counts = np.bincount(cells.codes, minlength=len(known))

        def is_mostly(holds: Any) -> bool:
            odd = counts[known & ~holds].sum()
            return bool(not odd or (holds.sum() > 8 and odd < 0.3 * counts[known].sum()))

        is_flag = text.str.lower().isin(BOOLEANS) | cells.typed.map(pd.api.types.is_bool)
        if is_flag[known].all():
            flags = self.numbers(column)
            return flags if flags.hasnans else flags.astype(bool)
        spells_number = _plain(text).str.fullmatch(_ANY_NUMBER, na=False)
        is_number = spells_number | _numbers_among(cells.typed).notna()
        if is_mostly(is_number) or _has_one_mark(cells, is_number):
            return self.numbers(column)
        if is_mostly(are_times(_with_dates(cells))):
            return self.times(column)
        self._refuse_units(column.name, text.dropna())
        return self._as_text(cells)

    def numbers(self, column: Any) -> Any:
        """Finite floats, with 1 and 0 for booleans, and seconds for durations."""
        numbers = self.numbers_or_nan(column)
        odd = np.isinf(numbers.to_numpy())
        if column.dtype.kind not in "biuf" and numbers.hasnans:
            odd |= numbers.isna().to_numpy() & ~self.is_missing(column)
        if not odd.any():
            return numbers
        plain = _plain(column[odd].head(1).astype(_TEXT)).iloc[0]
        fix = "Write a finite number, leave the cell empty, or drop the column."
        if self.decimal is None and "," in plain:
            fix = "The comma may mark decimals or thousands. Name the decimal mark with --decimal."
        elif re.search(r"\d[.,]\d", plain) and re.fullmatch(_ANY_NUMBER, plain):
            fix = f"Use one decimal mark, or pass --decimal. It was taken to be {self.decimal!r}."
        raise self._error(column[odd], "holds numbers", fix)

    def numbers_or_nan(self, column: Any) -> Any:
        if column.dtype.kind in "biuf":
            return column.astype(float)
        cells = self._distinct(column)
        if not cells.text.count():
            return cells.spread(_numbers_among(cells.typed))
        plain, point = _plain(cells.text), self.decimal or "."
        fits = plain.str.fullmatch(_NUMBER[point], na=False)
        fits &= self.decimal is not None or ~plain.str.contains(",", na=False)
        digits = plain.where(fits).str.replace(".,".replace(point, ""), "").str.replace(",", ".")
        flags = plain[~fits].str.lower().map(BOOLEANS).astype(float)
        numbers = digits.astype("double[pyarrow]").astype(float).fillna(flags)
        return cells.spread(numbers.fillna(_numbers_among(cells.typed)))

    def times(self, column: Any) -> Any:
        """In UTC, unless the file gives them a zone by name."""
        if column.dtype.kind == "M":
            return column
        text = _with_dates(cells := self._distinct(column))
        order = self._day_first.get(column.name, self.source.reading.day_first)
        if (order := day_comes_first(text) if order is None else order) is not None:
            self._day_first[column.name] = order
        times = parsed_times(text, bool(order))
        if (odd := cells.spread(cells.is_filled & times.isna())).any():
            fix = "Write it as 2024-01-31, or leave the cell empty."
            raise self._error(column[odd], "holds dates", fix)
        has_both = order is None and text.str.match(r"\d\d?[-/]\d", na=False).any()
        if has_both and not times.equals(parsed_times(text, True)):
            raise EnspruneError(
                f"The dates in the column {column.name!r}, such as {text.dropna().iloc[0]!r}, may "
                "start with the day or the month. Pass --day-first or --month-first."
            )
        return cells.spread(times)

    def text(self, column: Any) -> Any:
        """Objects, with NaN for a missing value."""
        return self._as_text(self._distinct(column))

    def _as_text(self, cells: Distinct) -> Any:
        if (failed := cells.text.isin([*_SHEET_ERRORS, NOT_CALCULATED]).to_numpy()).any():
            fix = "Fix the formula in a spreadsheet program, or leave the cell empty."
            raise self._error(cells.column[failed[cells.codes]], "should hold values", fix)
        values = cells.typed
        if cells.text.notna().any() or not self.source.is_typed:
            values = values.map(str, na_action="ignore").astype(object)
        return cells.spread(values.mask(cells.text.notna(), cells.text.astype(object)))

    def is_missing(self, column: Any, kept: Collection[str] = ()) -> Any:
        """The texts `kept` are values, even if they are spelled like a gap."""
        if column.dtype.kind in "biuf":
            return column.isna().to_numpy()
        cells = self._distinct(column, kept)
        return ~cells.is_filled.to_numpy()[cells.codes]

    def _distinct(self, column: Any, kept: Collection[str] = ()) -> Distinct:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        missing, values = () if self.source.is_typed else MISSING - set(kept), values.tolist()
        text = [tidy(cell) if isinstance(cell, str) else None for cell in values]
        typed = [np.nan if isinstance(cell, str) or pd.isna(cell) else cell for cell in values]
        typed = [c.total_seconds() if isinstance(c, datetime.timedelta) else c for c in typed]
        text = [None if cell in missing else cell for cell in text]
        return Distinct(column, codes, pd.Series(text, dtype=_TEXT), pd.Series(typed, dtype=object))

    def _refuse_units(self, name: str, text: Any) -> None:
        """Numbers with a unit would become so many categories."""
        if len(text) and re.match(_WITH_UNIT, text.iloc[0]):
            units = text.astype(object).str.extract(_WITH_UNIT).fillna("").sum(axis=1)
            if units.nunique() == 1 and (len(text) > 8 or text.str.contains(r"\d[.,]\d").all()):
                raise EnspruneError(
                    f"The column {name!r} holds numbers with the unit {units.iloc[0]!r}, such as "
                    f"{text.iloc[0]!r}. Write plain numbers, or drop the column."
                )

    def _error(self, odd: Any, holds: str, fix: str) -> EnspruneError:
        place, cell = self.source.place(odd.index[0], odd.name), str(odd.iloc[0]).strip()
        return EnspruneError(f"The column {odd.name!r} {holds}, but {place} has {cell!r}. {fix}")


def _has_one_mark(cells: Distinct, is_number: Any) -> bool:
    """Whether many numbers have one mark among them, however often, such as a dash for a gap.

    Beside whole numbers, a word may be one more code.
    """
    others = cells.text[cells.is_filled & ~is_number]
    if len(others) != 1 or is_number.sum() <= 8:
        return False
    numbers = cells.text.astype(object).fillna(cells.typed)[is_number].astype(str)
    is_word = others.str.contains("[A-Za-z]{2}", na=True).iloc[0]
    return bool(not is_word or numbers.str.contains(r"[.,]\d*[1-9]").any())


def _plain(text: Any) -> Any:
    """In ASCII, with a minus for (1.5) and 1.5-, and no spaces or apostrophes between thousands."""
    if not text.str.contains("[^-+0-9.,eE]|-$", na=False).any():
        return text
    if (is_wide := text.str.contains("[\uff0b-\uff19]", na=False)).any():
        text = text.mask(is_wide, text.str.normalize("NFKC"))
    text = text.str.replace(r"^\((\d.*)\)$|^(\d.*)-$|^" + "[\u2212\u2013]", r"-\1\2", regex=True)
    return text.str.replace("[ '\u2019\u00a0\u202f](\\d{3})", r"\1", regex=True)


def _numbers_among(typed: Any) -> Any:
    return pd.to_numeric(typed, errors="coerce").astype(float)


def _with_dates(cells: Distinct) -> Any:
    """The text, and in it the dates that are typed as such."""
    dates = [value for value in cells.typed.dropna().items() if isinstance(value[1], datetime.date)]
    return cells.text.fillna(pd.Series({i: date.isoformat() for i, date in dates}, dtype=_TEXT))
