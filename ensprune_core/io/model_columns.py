"""Which of a file's columns a model takes, and in which types."""

from collections.abc import Collection, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..models.schema import Schema
from ..values import Array, Column, EnspruneError
from ..values.columns import folded_name, match_columns
from .cells import Cells
from .features import FeatureReader
from .files import StrPath
from .formats import open_source
from .headers import TARGET_NAMES
from .ids import is_called_id, is_id, is_index
from .libsvm import Sparse
from .reading import Reading, naming
from .rows import all_rows, labelled_rows
from .sources import Source
from .spellings import as_labels
from .tables import Table, groups_of, name_of, segments_of, target_and_features, weights_of
from .targets import targets_of
from .trials import as_encoded_if_passed_on, is_taken, with_text_where_better


def table_for(schema: Schema, classes: Array | None, path: StrPath, reading: Reading) -> Table:
    """A table with the features and the labels as a model knows them."""
    source = open_source(path, reading, schema.names or ())
    labels = [] if classes is None else list(map(str, classes.tolist()))
    with naming(path):
        target, features = target_and_features(source, schema.names or ())
        reader = reader_for(schema, source, features, [target] * (classes is None))
        if target in reader.columns:
            raise EnspruneError(
                f"The target {target!r} is a feature of the model. Name the true one with --target."
            )
        frame = all_rows(reader.cells, reader.text + [target] * bool(labels))
        frame = labelled_rows(reader.cells, frame, target, labels)
        X, segments = reader.features(frame), segments_of(source, frame)
        if classes is None:
            y, task = targets_of(reader.cells, frame[target], "regression")
        else:
            y, task = as_labels(frame[target], classes).tolist(), "classification"
            if classes.dtype.kind not in "OU" and (odd := [v for v in y if isinstance(v, str)]):
                raise EnspruneError(
                    f"The target {target!r} holds {odd[0]!r}, and the model's classes are "
                    f"{classes.tolist()[:10]}. Write the labels as it does, or check --target."
                )
    reader.warn_of_unknown()
    weights, y = weights_of(source, frame), np.array(y)
    groups = groups_of(source, frame, y, task, (), [target, *reader.columns])
    table = Table(name_of(path), X, y, target, task, weights, source.notes, segments, groups)
    has_headings = schema.names is None and not all(map(str.isdecimal, reader.columns))
    return attrs.evolve(table, headings=tuple(reader.columns)) if has_headings else table


def reader_for(
    schema: Schema, source: Source, offered: Sequence[str], values: Collection[str] = ()
) -> FeatureReader:
    """A model without names takes the columns `offered`. The `values` are numbers too."""
    if isinstance(source, Sparse):
        return FeatureReader(schema, Cells.of(source, ()), {}, source.matrix(schema))
    if schema.names is None:
        names = _by_position(source, offered, schema)
    else:
        names = match_columns(schema.names, source.names)
        _check_not_shifted(source, names, schema.pool and schema.pool.info.classes)
    encoded = schema.encoded_later

    def of_types(types: Sequence[Column] | None) -> FeatureReader:
        columns = dict(zip(names, types or [Column()] * len(names), strict=True))
        numeric = [name for name, column in columns.items() if not column.is_categorical]
        reader = FeatureReader(schema, Cells.of(source, [*numeric, *values]), columns)
        for feature, name in zip(schema.names or names, names, strict=True):
            if feature in encoded and columns[name].dtype in (None, "object"):
                reader = as_encoded_if_passed_on(reader, name, encoded[feature])
        return reader if source.is_typed or not schema.pool else with_text_where_better(reader)

    # A guess that the model can do without is more likely wrong than right.
    plain = None if schema.unguessed in (None, schema.columns) else of_types(schema.unguessed)
    return plain if plain and is_taken(plain) else of_types(schema.columns)


def _check_not_shifted(source: Source, taken: Collection[str], classes: Any) -> None:
    """Without a header, names are positions, which an added or a missing column moves."""
    names, reading = source.names, source.reading
    if source.has_header or len(taken) == len(names):
        return
    if (ids := reading.id_among(names)) is None:
        first = pd.to_numeric(source.head[names[0]], errors="coerce")
        ids = names[:1] if is_id(first, is_first=True) else []
    for name in set(taken) & (others := {*ids, *reading.dropped_among(names)}):
        raise EnspruneError(
            f"It has no header, so its column {name} would be the model's feature {name}, and is "
            f"{'an id' if name in ids else 'to be dropped'}. Remove it from the file or, if it is "
            "that feature, pass --id none and no --drop."
        )
    if classes is None or names[0] in (*taken, *others) or names[-1] not in taken:
        return
    ends = (as_labels(source.head[name], classes) for name in (names[0], names[-1]))
    if [set(own) <= set(classes.tolist()) for own in ends] == [False, True]:
        raise EnspruneError(
            f"It has no header, so its column {names[0]} would be left out and its last, which "
            "looks like the target, be a feature. Give it the columns of the training file or, if "
            f"it has those, pass --drop {names[0]}."
        )


def _by_position(source: Source, offered: Sequence[str], schema: Schema) -> list[str]:
    """Unless the file has the headings of an earlier one, or has moved some of them."""
    count, known = len(schema.columns or ()), list(map(folded_name, schema.headings))
    names = [n for n in offered if n != source.target and n.lower() not in TARGET_NAMES]
    if source.reading.id_column != "none":
        names = [name for name in names if not is_index(source, name)]
    if source.reading.id_column is None and count and len(names) > count:
        names = [name for name in names if not is_called_id(name)]
    while count and len(names) > count and source.is_blank(names[-1]):
        names.pop()
    moved = (n for j, n in enumerate(map(folded_name, names)) if n not in known[j : j + 1])
    if known and (set(known) <= set(map(folded_name, offered)) or set(known) & set(moved)):
        return match_columns(schema.headings, source.names)
    if count and len(names) != count:
        raise EnspruneError(
            f"The model takes {count} features by position, and the file has {len(names)}: "
            f"{names[:10]}. Leave other columns out with --drop, or take ids too with --id none."
        )
    return names
