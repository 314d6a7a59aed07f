"""Which columns of one member's file are its prediction."""

import re
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from ..values import Array

Columns = dict[str, Array]
_PREDICTED = re.compile(r"(?i)(y_?|\.)?(pred|predict(ed|ion)?|hat|response)(_?(label|class))?")
_SURE = re.compile(r"(?i)conf(idence)?|prediction_score")
_SCORE = re.compile(r"(?i)prob|score|logit|^p[\W_]?\d?$")
#: A label follows from a score that ranks this fraction of the pairs of rows as the label does.
_FOLLOWS = 0.9


def prediction_among(
    columns: Columns, logits: bool, known: Collection[str]
) -> tuple[list[str], str | None]:
    """The headings of the prediction, and that of a label's confidence.

    `known` are the headings of the predictions that were selected on, which settle it.
    """
    if len(columns) < 2 or (not known and add_up(columns.values())):
        return list(columns), None
    names = [name for name in columns if name in known]
    names = names or [name for name in columns if not _SURE.fullmatch(name)]
    named = list(filter(_PREDICTED.fullmatch, names))
    labels = [name for name in named if not has_fractions(columns[name])]
    values = [name for name in named if name not in labels]
    if labels and all(_is_within(columns[name], 0, 1) for name in values):
        others = {name: columns[name] for name in names if name not in labels}
        names = _scores_of(columns[labels[0]], others, logits) or labels
    else:
        names = values or names
    rest = [name for name in columns if name not in names and columns[name].dtype.kind == "f"]
    sure = [*filter(_SURE.fullmatch, columns), *filter(_SCORE.search, rest), None][0]
    return names, sure if len(names) == 1 and sure not in names else None


def has_fractions(array: Array) -> bool:
    return array.dtype.kind == "f" and bool((array[np.isfinite(array)] % 1 > 0).any())


def add_up(columns: Iterable[Array]) -> bool:
    """Whether they are numbers that add up to 1, in the rows that have no gap."""
    arrays = list(columns)
    are_numbers = all(own.dtype.kind in "iuf" for own in arrays)
    return are_numbers and not (np.abs(sum(arrays) - 1) > 0.02).any()


def _scores_of(labels: Array, others: Columns, logits: bool) -> list[str]:
    """The columns beside labels that tell more, as the classes' probabilities or logits."""
    fractions = {name: own for name, own in others.items() if has_fractions(own)}
    scores = {name: own for name, own in others.items() if _SCORE.search(name)}
    for group in (others, scores, fractions):
        if len(group) > 1 and (add_up(group.values()) or (logits and group is not others)):
            return list(group)
    single = [name for name, own in fractions.items() if _decides(name, own, labels)]
    return single if len(single) == 1 else []


def _decides(name: str, scores: Array, labels: Array) -> bool:
    """Whether a column is the score of one of two classes. A confidence is never under 0.5."""
    ranks = pd.Series(scores).rank(pct=True).groupby(labels).mean()
    if len(ranks) < 2:
        return bool(_SCORE.search(name))
    return len(ranks) == 2 and np.ptp(ranks) > _FOLLOWS - 0.5 and not _is_within(scores, 0.5, 1)


def _is_within(numbers: Array, low: float, high: float) -> bool:
    return not ((numbers < low) | (numbers > high)).any()
