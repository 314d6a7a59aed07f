"""The table of data sets by methods, as papers print it."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ..report.studies import heading, is_just_size
from ..report.tables import Bold
from .statistics import Summary


def printed_table(summaries: list[Summary]) -> Any:
    """Each cell as "mean ± standard deviation (members)". A row's best means are bold."""
    rows = []
    for summary, place in zip(summaries, _places(summaries), strict=True):
        for name, part in summary.by_dataset.groupby("dataset", sort=False):
            rows.append(place | {"Data set": name} | _printed(part, summary.greater_is_better))
        if summary.unit == "data sets":
            means = summary.methods.rename(columns={"score": "mean"}).assign(std=np.nan)
            rows.append(place | {"Data set": "Mean"} | _printed(means, summary.greater_is_better))
            ranks = means.assign(mean=means["rank"], size=np.nan, cost=np.nan)
            rows.append(place | {"Data set": "Mean rank"} | _printed(ranks, False))
    table = pd.DataFrame(rows, dtype=object)
    table.attrs["numbers"] = [name for name in table if name not in ("Pool", "Size", "Data set")]
    return table


def numeric_table(summaries: list[Summary]) -> Any:
    """The same for a spreadsheet: a column for each number, and one that names the best."""
    rows = []
    for summary, place in zip(summaries, _places(summaries), strict=True):
        for name, part in summary.by_dataset.groupby("dataset", sort=False):
            row, headings = place | {"Data set": name}, part["method"].map(heading)
            for method, own in zip(headings, part.to_dict("records"), strict=True):
                row |= {f"{method} mean": own["mean"], f"{method} SD": own["std"]}
                row |= {f"{method} members": own["size"]}
                row |= {f"{method} cost": own["cost"]} if "cost" in summary.shown else {}
            is_best = _is_best(part["mean"], summary.greater_is_better)
            rows.append(row | {"Best": "; ".join(headings[is_best])})
    return pd.DataFrame(rows)


def _places(summaries: list[Summary]) -> list[dict[str, Any]]:
    """The pool and the size, where they vary."""
    places = pd.DataFrame([{"Pool": s.pool, "Size": s.requested} for s in summaries])
    varying = [name for name in places if places[name].nunique() > 1]
    return [{name: place[name] for name in varying} for place in places.to_dict("records")]


def _is_best(means: Any, greater_is_better: bool) -> Any:
    return np.isclose(means, means.max() if greater_is_better else means.min(), 1e-12, 0)


def _printed(part: Any, greater_is_better: bool) -> dict[str, str]:
    """With three significant digits, in the metric's own unit."""
    decimals = max(0, 2 - math.floor(math.log10(min(part["mean"].abs().median() or 0.1, 1e9))))
    decimals += bool(part["mean"].abs().median() == 1)
    cells = {}
    is_best = _is_best(part["mean"], greater_is_better)
    for own, bold in zip(part.to_dict("records"), is_best, strict=True):
        text = f"{own['mean']:.{decimals}f}"
        text += "" if np.isnan(own["std"]) else f" ± {own['std']:.{decimals}f}"
        cost = "" if is_just_size(own["cost"], own["size"]) else f", cost {own['cost']:.3g}"
        text += "" if np.isnan(own["size"]) else f" ({round(own['size'], 1):g}{cost})"
        cells[heading(own["method"])] = Bold(text) if bold else text
    return cells
