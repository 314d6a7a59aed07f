"""A model's predictions for a data file, computed and written some rows at a time."""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs
import pandas as pd

from ..estimators.classes import ensemble_of
from ..models.fidelity import check_stands_for_given
from ..models.pool import FittedPool
from ..models.pruned import PrunedEnsemble
from ..models.schema import Schema
from ..models.wrapped import open_pool
from ..values import EnspruneError, Policy, blocks, warn
from .blending import probability_columns
from .files import StrPath, as_csv
from .model_columns import reader_for
from .reading import naming
from .results import suffix_of
from .rows import all_rows, data_rows
from .sources import CHUNK_CELLS, Source
from .storage import is_selection

_FORMATS = {".csv": "csv", ".parquet": "parquet", ".pq": "parquet", ".json": "json"}


@attrs.frozen(eq=False)
class ModelFile:
    """The ensemble in a file. `pruned` is set where ensprune wrote that."""

    pool: FittedPool
    pruned: PrunedEnsemble | None
    schema: Schema

    @classmethod
    def of(cls, model: Any, path: StrPath) -> "ModelFile":
        if is_selection(model) or isinstance(model, Policy):
            raise EnspruneError(
                f"{path} holds a selection or a policy, not members. Name a model file."
            )
        if pruned := ensemble_of(model):
            schema = Schema.of(pruned.pool, pruned.columns, pruned.schema)
            return cls(pruned.pool, pruned, attrs.evolve(schema, headings=pruned.headings))
        return cls(pool := open_pool(model), None, Schema.of(pool))


def predictions_of(
    model: ModelFile, source: Source, path: StrPath, probabilities: bool
) -> Iterator[Any]:
    """Frames that hold one row for each row of the file, in its order."""
    if probabilities and model.pool.task == "regression":
        raise EnspruneError("A regression model has no probabilities. Leave that option out.")
    for X, ids in _inputs(model.schema, source, path):
        frame = _predicted(model, X, probabilities)
        if len(taken := ids.columns.intersection(frame.columns)):
            raise EnspruneError(f"The column {taken[0]!r} cannot be the id. Rename it.")
        yield pd.concat([ids.reset_index(drop=True), frame], axis=1)


def _inputs(schema: Schema, source: Source, path: StrPath) -> Iterator[tuple[Any, Any]]:
    """The model's input, beside any id of the same rows."""
    at_once = schema.has_own_steps  # A lag or a count looks across the rows.
    n_rows = n_empty = 0
    with naming(path):
        carried = source.reading.id_among(source.names) or []
        dropped = () if schema.names else source.reading.dropped_among(source.names)
        offered = [name for name in source.names if name not in (*carried, *dropped)]
        reader = reader_for(schema, source, offered)
        width = 1 if schema.takes_sparse else len(schema.columns or source.names)
        cells, text = reader.cells, reader.text + carried
        for chunk in [all_rows(cells, text)] if at_once else data_rows(cells, text):
            for rows in blocks(len(chunk), width, sys.maxsize if at_once else 2 * CHUNK_CELLS):
                yield reader.features(chunk[rows]), chunk[rows][carried]
            n_rows += len(chunk)
            n_empty += int(chunk[chunk.iloc[:, 0].isna()].isna().all(axis=1).sum())
    if not n_rows:
        raise EnspruneError(f"{path} has no rows to predict.")
    reader.warn_of_unknown()
    if n_empty:
        warn(f"{n_empty} rows of {path} are empty. Each got the prediction for missing values.")


def _predicted(model: ModelFile, X: Any, probabilities: bool) -> Any:
    pool, classes = model.pool, model.pool.info.classes
    check_stands_for_given(pool, X)
    X = pool.transform(X)
    prediction = (own := model.pruned or pool).predict(X)
    if pool.info.n_targets > 1:
        if pool.task == "classification" and not probabilities:
            prediction = pool.labels(X, prediction)
        return pd.DataFrame(prediction).add_prefix("prediction_")
    if classes is None:
        return pd.DataFrame({"prediction": prediction})
    columns = probability_columns(prediction, classes) if probabilities else {}
    return pd.DataFrame({"prediction": own.labels(X, prediction)} | columns)


def format_of(path: Path) -> str:
    if (suffix := suffix_of(path)) not in _FORMATS:
        raise EnspruneError(f"Cannot write {path}. End its name in .csv, .parquet or .json.")
    return _FORMATS[suffix]


def write_frames(frames: Iterable[Any], path: Path, form: str) -> None:
    """As "csv", "parquet", or "json", which is a list of one object per row."""
    if form == "parquet":
        _write_parquet(iter(frames), path)
        return
    with path.open("w", encoding="utf-8", newline="") as file:
        for number, frame in enumerate(frames):
            if form == "csv":
                file.write(as_csv(frame, header=not number))
            else:
                records = frame.astype(object).where(frame.notna(), None).to_dict("records")
                lines = (json.dumps(record, default=str) for record in records)
                file.write((",\n" if number else "[\n") + ",\n".join(lines))
        file.write("\n]\n" * (form == "json"))


def _write_parquet(frames: Iterator[Any], path: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    first = pyarrow.Table.from_pandas(next(frames), preserve_index=False)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        writer.write(first)
        for frame in frames:
            writer.write(pyarrow.Table.from_pandas(frame, first.schema, preserve_index=False))
