"""A model's predictions for a data file, computed and written some rows at a time."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..values import EnspruneError, warn
from .features import FeatureReader
from .files import StrPath, as_csv
from .formats import open_source
from .inputs import ModelFile
from .results import suffix_of
from .sources import Dialect
from .tables import column_named

_FORMATS = {".csv": "csv", ".parquet": "parquet", ".pq": "parquet", ".json": "json"}


def predictions_of(
    model: ModelFile,
    path: StrPath,
    dialect: Dialect,
    drop: Sequence[str],
    id_column: str | None,
    probabilities: bool,
) -> Iterator[Any]:
    """Frames that hold one row for each row of the file, in its order."""
    if probabilities and model.pool.task == "regression":
        raise EnspruneError("A regression model has no probabilities. Leave that option out.")
    schema = model.schema
    source = open_source(path, dialect, schema.names or ())
    carried = [] if id_column is None else [column_named(source.names, id_column)]
    dropped = [column_named(source.names, name) for name in drop] if schema.names is None else []
    reader = FeatureReader.of(schema, source, dropped + carried)
    n_rows = n_empty = 0
    for X, written in reader.chunks(carried):
        frame = _predicted(model, X, probabilities)
        for name in carried:
            if name in frame or name not in written:
                raise EnspruneError(f"The column {name!r} cannot be the id. Choose another.")
            frame.insert(0, name, written[name].set_axis(frame.index))
        n_rows += len(frame)
        n_empty += int(written[written.iloc[:, 0].isna()].isna().all(axis=1).sum())
        yield frame
    if not n_rows:
        raise EnspruneError(f"{path} has no rows to predict.")
    if n_empty:
        warn(f"{n_empty} rows of {path} are empty. Each got the prediction for missing values.")


def _predicted(model: ModelFile, X: Any, probabilities: bool) -> Any:
    pool, classes = model.pool, model.pool.info.classes
    X = pool.transform(X)
    prediction = (model.pruned or pool).predict(X)
    if pool.info.n_targets > 1:
        if pool.task == "classification" and not probabilities:
            prediction = pool.labels(X, prediction)
        return pd.DataFrame(prediction).add_prefix("prediction_")
    if classes is None:
        return pd.DataFrame({"prediction": prediction})
    columns = {f"p({label})": column for label, column in zip(classes, prediction.T, strict=True)}
    return pd.DataFrame(
        {"prediction": pool.labels(X, prediction)} | (columns if probabilities else {})
    )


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
