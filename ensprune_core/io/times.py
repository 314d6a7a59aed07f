"""Dates and times, as people spell them."""

import datetime
import re
from typing import Any

import pandas as pd

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"(?:,?[ T]\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m|z|utc|[-+]\d\d(?::?\d\d)?)?)?"
#: A day and a month in either order, then a year. With two digits, points would be a version.
_DAY_AND_MONTH = r"(\d\d?)[-/.](\d\d?)(?:[-/.]\d{4}|/\d\d)"
_SPELLINGS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    _DAY_AND_MONTH,
    rf"\d\d?[-. ]+{_MONTH}[-, ]+\d\d(?:\d\d)?",
    rf"{_MONTH} \d\d?,? \d{{4}}",
)
_TIME = re.compile(f"(?:{'|'.join(_SPELLINGS)}){_CLOCK}", re.IGNORECASE)


def is_time(value: object) -> bool:
    return isinstance(value, datetime.date) or (
        isinstance(value, str) and bool(_TIME.fullmatch(value))
    )


def day_comes_first(values: Any) -> bool | None:
    """The order of dates such as 3/4/2020, or None if it matters and they do not show it."""
    found = [
        m for value in values if isinstance(value, str) and (m := re.match(_DAY_AND_MONTH, value))
    ]
    if any(int(m[1]) > 12 or "." in m[0] for m in found):
        return True
    if any(int(m[2]) > 12 for m in found) or all(int(m[1]) == int(m[2]) for m in found):
        return False
    return None


def parsed_times(values: Any, day_first: bool) -> Any:
    """Times in UTC, and NaT for what is none. A time without a zone is taken to be in UTC."""

    def in_order(match: re.Match[str]) -> str:
        day, month = (match[1], match[2]) if day_first else (match[2], match[1])
        if int(month) > 12:  # The parser would swap the two.
            return "invalid"
        return f"{month}/{day}/{match[0][match.end(2) + 1 :]}"

    times = pd.to_datetime(
        values.where(values.map(is_time)), format="ISO8601", errors="coerce", utc=True
    )
    if len(others := values[times.isna() & values.map(is_time)]):
        spelled = others.map(lambda value: re.sub(f"^{_DAY_AND_MONTH}", in_order, str(value)))
        rest = pd.to_datetime(spelled, format="mixed", errors="coerce", utc=True)
        times = times.dt.as_unit("us").fillna(rest.dt.as_unit("us"))
    return times
