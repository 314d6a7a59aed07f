"""From a file's columns to numbers, times or text. Only a column's distinct text is looked at."""

import decimal
import numbers
import re
from collections.abc import Collection
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..values import EnspruneError
from .sources import Source, tidy
from .times import day_comes_first, is_time, parsed_times

MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<null>", "<NA>", "NaT"}
)
BOOLEANS = {"true": True, "false": False}
_NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,' \u00a0\u202f]*|[.,]\d+)([eE][-+]?\d+)?")
#: As accounts write one: (1.5) or 1.5-.
_NEGATIVE = re.compile(r"^(?:\((\d[\d.,'\s]*)\)|(\d[\d.,'\s]*)-)$")
_ASCII_SIGNS = str.maketrans("\u2212\uff0d\uff0b\uff0e", "--+.")
_WITH_UNIT = re.compile(
    r"([$€£]) ?[-+]?[\d.,]+|[-+]?\d[\d.,]*(?: ?([%$€£])| ([^\W\d]\S*|°\w?))"
    r"|[-+]?\d+[.,]\d+([^\W\d]\S*)"
)
_SHEET_ERROR = re.compile(r"#(DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!)")
#: For each decimal mark, a number with that mark and perhaps the other between thousands.
_SPELLED = {
    point: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:\{group}\d{{3}})+(?:\{point}\d+)?"
        rf"|(?:\d+\{point}?\d*|\{point}\d+)(?:[eE][-+]?\d+)?)"
    )
    for point, group in (".,", ",.")
}


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


@attrs.frozen(eq=False)
class Cells:
    """Converts the columns of a source's rows, and names the cell where that fails."""

    source: Source
    decimal: str
    #: Whether the first rows left no doubt about the decimal mark.
    is_settled: bool
    _day_first: dict[str, bool] = attrs.Factory(dict)

    @classmethod
    def of(cls, source: Source, numeric: Collection[str]) -> "Cells":
        """With the decimal mark that the first rows of the columns `numeric` show."""
        if source.dialect.decimal or source.is_typed:
            return cls(source, source.dialect.decimal or ".", True)
        first = source.frame[list(numeric)].to_numpy(object).ravel().tolist()

        def shows(point: str, other: str) -> bool:
            cells = (_plain(cell) for cell in first if isinstance(cell, str) and point in cell)
            return any(
                _SPELLED[point].fullmatch(c) and not _SPELLED[other].fullmatch(c) for c in cells
            )

        if shows(",", "."):
            return cls(source, ",", True)
        return cls(source, ".", not source.comma_may_be_decimal or shows(".", ","))

    def inferred(self, column: Any) -> Any:
        """As numbers, booleans or times if it holds those, and else as text."""
        if column.dtype.kind in "biufM":
            return self._finite(column) if column.dtype.kind == "f" else column
        if column.dtype == "category" and self.source.is_typed:
            return self.text(column)
        codes, values = self._distinct(column)
        counts, known = np.bincount(codes, minlength=len(values)), values.notna()
        if not known.any():
            return pd.Series(np.nan, column.index, name=column.name)
        if all(
            isinstance(v, bool) or (self._may_convert(v) and v.lower() in BOOLEANS)
            for v in values[known]
        ):
            flags = self.numbers(column)
            return flags if flags.isna().any() else flags.astype(bool)

        def is_mostly(holds: Any) -> bool:
            odd = known & ~holds
            return not odd.any() or (
                holds.sum() > 8 and counts[odd].sum() < 0.3 * counts[known].sum()
            )

        if is_mostly(values.map(self._is_numeric)):
            return self.numbers(column)
        if is_mostly(values.map(is_time)):
            return self.times(column)
        self._refuse_units(column, values[known])
        return self.text(column)

    def numbers(self, column: Any) -> Any:
        """Floats, with 1 and 0 for booleans."""
        if column.dtype.kind in "biuf":
            return self._finite(column.astype(float))
        codes, values = self._distinct(column)
        floats = values.map(self._number, na_action="ignore").astype(float)
        if (odd := (values.notna() & floats.isna()).to_numpy()).any():
            self._refuse_number(column, int(odd[codes].argmax()))
        return self._finite(_spread(floats, codes, column))

    def times(self, column: Any) -> Any:
        """In UTC, unless the file gives them a zone by name."""
        if column.dtype.kind == "M":
            return column
        (codes, values), name = self._distinct(column), column.name
        if self._day_first.get(name) is None and (order := day_comes_first(values)) is None:
            raise EnspruneError(
                f"The dates in the column {name!r}, such as {values.dropna().iloc[0]!r}, may start "
                "with the day or the month. Write them as 2024-01-31."
            )
        day_first = (
            self._day_first[name]
            if name in self._day_first
            else self._day_first.setdefault(name, bool(order))
        )
        times = parsed_times(values, day_first)
        if (odd := (values.notna() & times.isna()).to_numpy()).any():
            raise self._error(
                column,
                int(odd[codes].argmax()),
                "holds dates",
                "Write it as 2024-01-31, or leave the cell empty.",
            )
        has_zone = values.map(
            lambda v: bool(re.search(r":\d\d.*(?i:z|utc|[-+]\d\d(:?\d\d)?)$", str(v)))
        ).any()
        return _spread(times if has_zone else times.dt.tz_localize(None), codes, column)

    def text(self, column: Any, kept: Collection[str] = ()) -> Any:
        """Objects, with NaN for a missing value unless it is spelled as one of `kept`."""
        codes, values = self._distinct(column, kept)
        if len(set(map(type, values.dropna()))) > 1 or not self.source.is_typed:
            values = values.map(str, na_action="ignore").astype(object)
        return _spread(values, codes, column)

    def is_missing(self, column: Any, kept: Collection[str] = ()) -> Any:
        """Where `text` would give NaN."""
        if column.dtype.kind in "biuf":
            return column.isna().to_numpy()
        codes, values = self._distinct(column, kept)
        return values.isna().to_numpy()[codes]

    def _distinct(self, column: Any, kept: Collection[str] = ()) -> tuple[Any, Any]:
        """Each row's position among the column's values, which are tidied and NaN where missing."""
        codes, values = pd.factorize(column, use_na_sentinel=False)
        cleaned = [tidy(value) if isinstance(value, str) else value for value in values]
        missing = set() if self.source.is_typed else MISSING - set(kept)
        for position, value in enumerate(cleaned):
            if not isinstance(value, str):
                continue
            if value in missing:
                cleaned[position] = np.nan
            elif value[:1] == "#" and _SHEET_ERROR.fullmatch(value):
                raise self._error(
                    column,
                    int((codes == position).argmax()),
                    "should hold values",
                    "Fix the formula, or leave the cell empty.",
                )
            elif value == column.name and self._is_header(
                column.index[(codes == position).argmax()]
            ):
                place = self.source.place(column.index[(codes == position).argmax()], column.name)
                raise EnspruneError(f"{place.capitalize()} repeats the header. Delete it.")
        return codes, pd.Series(cleaned, dtype=object)

    def _is_header(self, row: int) -> bool:
        names = [name for name in self.source.names if name not in self.source.unnamed]
        if len(names) < 2 or self.source.is_typed:
            return False
        chunks = self.source.chunks(self.source.names)
        found = next(chunk.loc[row, names] for chunk in chunks if row in chunk.index)
        return [tidy(str(cell)) for cell in found] == names

    def _may_convert(self, value: Any) -> bool:
        return isinstance(value, str) and not self.source.is_typed

    def _is_numeric(self, value: Any) -> bool:
        if self._may_convert(value):
            plain = _plain(value)
            return plain.lower().lstrip("-+") in ("inf", "infinity") or any(
                p.fullmatch(plain) for p in _SPELLED.values()
            )
        return isinstance(value, numbers.Real | decimal.Decimal) and value == value

    def _number(self, value: Any) -> float:
        if not isinstance(value, str):
            return (
                float(value)
                if isinstance(value, numbers.Real | decimal.Decimal | np.bool_)
                else np.nan
            )
        if not _SPELLED[self.decimal].fullmatch(plain := _plain(value)) or (
            "," in plain and not self.is_settled
        ):
            return float(BOOLEANS.get(plain.lower(), np.nan))
        return float(plain.replace("," if self.decimal == "." else ".", "").replace(",", "."))

    def _refuse_number(self, column: Any, position: int) -> None:
        plain, fix = (
            _plain(str(column.iloc[position])),
            "Write a finite number, leave the cell empty, or drop the column.",
        )
        if all(pattern.fullmatch(plain) for pattern in _SPELLED.values()):
            fix = "The comma may mark decimals or thousands. Name the decimal mark with --decimal."
        elif any(pattern.fullmatch(plain) for pattern in _SPELLED.values()):
            fix = f"Use one decimal mark, or pass --decimal. It was taken to be {self.decimal!r}."
        raise self._error(column, position, "holds numbers", fix)

    def _refuse_units(self, column: Any, values: Any) -> None:
        """Numbers with a unit would become so many categories."""
        if len(values) > 8 or all(re.search(r"\d[.,]\d", str(value)) for value in values):
            found = [_WITH_UNIT.fullmatch(str(value)) for value in values]
            units = {match and match[match.lastindex or 0] for match in found}
            if None not in units and len(units) == 1:
                raise EnspruneError(
                    f"The column {column.name!r} holds numbers with the unit {units.pop()!r}, "
                    f"such as {values.iloc[0]!r}. Write plain numbers, or drop the column."
                )

    def _finite(self, column: Any) -> Any:
        if (infinite := np.isinf(column.to_numpy(float, na_value=np.nan))).any():
            raise self._error(
                column,
                int(infinite.argmax()),
                "holds numbers",
                "Give a finite number or leave it empty.",
            )
        return column

    def _error(self, column: Any, position: int, holds: str, fix: str) -> EnspruneError:
        place, cell = self.source.place(column.index[position], column.name), column.iloc[position]
        return EnspruneError(
            f"The column {column.name!r} {holds}, but {place} has {str(cell).strip()!r}. {fix}"
        )


def _plain(cell: str) -> str:
    """With an ASCII minus in front, and no spaces or apostrophes between thousands."""
    cell = _NEGATIVE.sub(r"-\1\2", cell.strip().translate(_ASCII_SIGNS))
    return re.sub(r"(?<=\d)[ '\u00a0\u202f](?=\d{3})", "", cell)


def _spread(values: Any, codes: Any, column: Any) -> Any:
    return values.take(codes).set_axis(column.index).rename(column.name)
