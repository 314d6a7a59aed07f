"""Dates and times, as people spell them. Each function takes a column of text."""

import warnings
from typing import Any

import pandas as pd

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_ZONE = r"z|utc|[-+]\d\d(?::?\d\d)?"
_CLOCK = rf"(?:,?[ T]\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m|{_ZONE})?)?"
#: A day and a month in either order, then a year. With two digits, points would be a version.
_DAY_AND_MONTH = r"^(\d\d?)[-/.](\d\d?)(?:[-/.](\d{4})|/(\d\d))"
_SPELLINGS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    _DAY_AND_MONTH,
    rf"\d\d?[-. ]+{_MONTH}[-, ]+\d\d(?:\d\d)?",
    rf"{_MONTH} \d\d?,? \d{{4}}",
)
_OVER_TWELVE = r"(?:1[3-9]|[2-9]\d)"


def are_times(text: Any) -> Any:
    return text.str.fullmatch(f"(?:{'|'.join(_SPELLINGS)}){_CLOCK}", case=False, na=False)


def day_comes_first(text: Any) -> bool | None:
    """The order in dates such as 3/4/2024, or None if they do not show it."""
    if text.str.match(rf"(?:{_OVER_TWELVE}[-/]|\d\d?\.)\d", na=False).any():
        return True
    return False if text.str.match(rf"\d\d?[-/]{_OVER_TWELVE}", na=False).any() else None


def parsed_times(text: Any, day_first: bool) -> Any:
    """NaT for what is no time. If any has a zone, all are in UTC."""
    month_first = r"\2/\1/\3\4" if day_first else r"\1/\2/\3\4"
    text = text.str.replace(_DAY_AND_MONTH, month_first, regex=True)
    # The parser would swap a month over 12 with the day.
    text = text.where(are_times(text) & ~text.str.match(rf"{_OVER_TWELVE}/", na=False))
    with warnings.catch_warnings(action="ignore"):  # It says so where it finds no format.
        times = pd.to_datetime(text, errors="coerce", utc=True).dt.as_unit("us")
    rest = pd.to_datetime(text[times.isna()], format="mixed", errors="coerce", utc=True)
    times = times.fillna(rest.dt.as_unit("us"))
    has_zone = text.str.contains(rf":\d\d.*(?:{_ZONE})$", case=False, na=False).any()
    return times if has_zone else times.dt.tz_localize(None)
