"""Trying a model on several readings of a column, where it does not record what it takes."""

import contextlib
import enum
import warnings
from collections.abc import Sequence
from typing import Any

import attrs
import pandas as pd

from ..models.pool import predictions_match
from ..values import Array, Column, EnspruneError
from .cells import Cells
from .features import FROM_PYTHON, FeatureReader
from .spellings import matcher, tidy, value_of

_CODE_OR_DATE = r"0\d+$|\d+[-/.]\d+[-/.]\d"
_TEXT = Column("object")
#: Each column of whole numbers takes a trial, and a table with more is hardly one of codes.
_MOST_CODES = 40


class _Fit(enum.IntEnum):
    """What a model does with a column in one reading. The right reading fits best."""

    FAILS = 0
    IGNORES = 1
    REACTS = 2


def as_encoded_if_passed_on(reader: FeatureReader, name: str, encoded: Column) -> FeatureReader:
    """A step of the user's own may leave a column as it is for an encoder, which knows its text."""
    known = [value for value in encoded.categories or () if isinstance(value, str)]
    cells, match = reader.cells.source.head[name].dropna().unique().tolist(), matcher(known)
    if all(match(cell) is None for cell in cells):
        return reader
    retyped = _retyped(reader, [name], encoded)
    same = set(cells) & {*known, *map(tidy, known)}
    if any(isinstance(value_of(cell), str) for cell in same):
        return retyped
    if same:  # Digits, which the step may take as numbers.
        return _better(retyped, reader, name)
    # Another case may be of the step's making.
    return max(reader, retyped, key=lambda own: _tried(own, name)[0])


def with_text_where_better(reader: FeatureReader) -> FeatureReader:
    """For the columns of unknown type. The model may take `007`, `3 kg` or a date as text."""
    cells = reader.cells
    untyped = [name for name, column in reader.columns.items() if column.dtype is None]
    doubtful = [name for name in untyped if cells.source.head[name].str.match(_CODE_OR_DATE).any()]
    others = [name for name in untyped if name not in doubtful and reader.schema.has_own_steps]
    parsed = {name: cells.first_cells(name) for name in others}
    for name, column in parsed.items():
        is_text = pd.api.types.infer_dtype(column) == "string"
        if is_text and _is_plain_text(cells, column):
            reader = _retyped(reader, [name], _TEXT)
        elif is_text or (cells.source.head[name] == "?").any():  # pandas reads that as text too.
            doubtful.append(name)
    # Where the model fails on two columns, mending one alone shows nothing.
    if len(doubtful) > 1 and not is_taken(reader) and is_taken(_retyped(reader, doubtful, _TEXT)):
        reader = _retyped(reader, doubtful, _TEXT)
    for name in doubtful:
        reader = _better(_retyped(reader, [name], Column()), _retyped(reader, [name], _TEXT), name)
    whole = [name for name, own in parsed.items() if own.dtype.kind in "if" and not (own % 1).any()]
    return _with_digits_as_text(reader, whole) if 0 < len(whole) <= _MOST_CODES else reader


def is_taken(reader: FeatureReader) -> bool:
    """Whether the model predicts for the first rows in this reading."""
    return _answers(reader) is not None


def _with_digits_as_text(reader: FeatureReader, names: Sequence[str]) -> FeatureReader:
    """Whole numbers stay so if the model reacts to them. Else it may have learned them as text."""
    own, other = _answers(reader), _answers(_retyped(reader, names, _TEXT))
    if own is not None and other is not None and predictions_match(own, other):
        return reader
    for name in names:
        as_text, fit = _retyped(reader, [name], _TEXT), _tried(reader, name)[0]
        if fit < _Fit.REACTS and _tried(as_text, name)[0] > fit:
            reader = as_text
    return reader


def _is_plain_text(cells: Cells, column: Any) -> bool:
    with contextlib.suppress(EnspruneError):  # The step may know what to make of a unit.
        return bool(cells.inferred(column).dtype.kind == "O")
    return False


def _retyped(reader: FeatureReader, names: Sequence[str], column: Column) -> FeatureReader:
    return attrs.evolve(reader, columns=reader.columns | dict.fromkeys(names, column))


def _better(first: FeatureReader, second: FeatureReader, name: str) -> FeatureReader:
    """Of two that differ in whether a column is text. The first, if it makes no difference."""
    (fit, answers), (second_fit, others) = _tried(first, name), _tried(second, name)
    if fit == second_fit > _Fit.FAILS and not predictions_match(answers, others):
        raise EnspruneError(
            f"The model does not record whether the column {name!r} holds text, and predicts "
            f"differently if it does. Use a Parquet file, which has types, or {FROM_PYTHON}."
        )
    return second if second_fit > fit else first


def _tried(reader: FeatureReader, name: str) -> tuple[_Fit, Any]:
    """How the model takes a column of the first rows, and its answers for them."""
    if (own := _answers(reader)) is None or (other := _answers(reader, name)) is None:
        return _Fit.FAILS, None
    return _Fit.IGNORES if predictions_match(own, other) else _Fit.REACTS, own


def _answers(reader: FeatureReader, moved: str | None = None) -> Array | None:
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
        return reader.first_answers(moved)
    return None
