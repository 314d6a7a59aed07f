"""Study folders of version 1."""

from collections.abc import Callable, Iterable
from typing import Any

Fields = dict[str, Any]


def upgraded_record(record: Fields) -> Fields:
    """It did not list its findings."""
    tables = [f"{name}.{form}" for name in ("summary", "pairs") for form in ("csv", "md", "tex")]
    return {"files": ["results.csv", "report.html", *tables]} | record


def upgraded_cell(result: Fields, code: str, components: Iterable[str], refits: bool) -> Fields:
    """It recorded no code, and no revisions while all were 1.

    A method that refits trees then saw more rows than its baselines, so that cell has to run again.
    """
    code = "stale" if refits and "revisions" not in result else result.get("code", code)
    revisions = dict.fromkeys(components, 1) | result.get("revisions", {})
    return result | {"code": code, "revisions": revisions}


def cell_of_one_metric(find: Callable[[str], Fields | None], metrics: list[str]) -> Fields | None:
    """It kept no predictions, and so had the scores of each metric in a cell of its own."""
    result = find(metrics[0]) if len(metrics) == 1 else None
    return None if result is None or result["error"] else result
