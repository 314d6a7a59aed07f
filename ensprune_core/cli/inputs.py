"""What `prune` and `diversity` work on: a pool to train, a fitted model or predictions."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ..data.preparing import trainer_for
from ..data.training import Trainer
from ..io.formats import open_source
from ..io.model_columns import table_for
from ..io.predicting import ModelFile
from ..io.predictions import read_saved
from ..io.reading import Reading
from ..io.sources import Source
from ..io.storage import load
from ..io.tables import Table, name_of, table_of, with_repeats_noted
from ..models.pool import FittedPool
from ..models.pruned import PrunedEnsemble
from ..models.rows import Dataset
from ..models.schema import Schema
from ..values import EnspruneError, PoolOutputs
from .console import library_output_on_stderr, notice


@attrs.frozen(eq=False)
class Inputs:
    """`pool` is saved outputs, a fitted pool or a trainer. The last two come with rows."""

    name: str
    summary: dict[str, Any]
    pool: PoolOutputs | FittedPool | Trainer
    reading: Reading
    table: Table | None = None
    schema: Schema | None = None

    @property
    def dataset(self) -> Dataset | None:
        return None if self.table is None else self.table.rows

    def remembered_by(self, model: PrunedEnsemble) -> PrunedEnsemble:
        """The model with what it needs to read other files like this one."""
        assert self.table is not None
        return attrs.evolve(model.fitted_on(self.table.X), headings=self.table.headings)

    def test_rows(self, path: str | None) -> Dataset | None:
        if path is None:
            return None
        if (first := self.table) is None:
            raise EnspruneError("--test needs a model. Saved predictions are split 70 to 30.")
        classes = np.unique(first.y) if first.task == "classification" else None
        classes = self.pool.info.classes if isinstance(self.pool, FittedPool) else classes
        schema = attrs.evolve(self.schema or Schema.like(first.X), headings=first.headings)
        reading = attrs.evolve(self.reading, target=first.target)
        if schema.names is not None:  # The file may lack what the model does not take.
            no_ids = "none" if reading.id_column == "none" else None
            reading = attrs.evolve(reading, drop=(), id_column=no_ids)
        return table_for(schema, classes, path, reading).rows


def read_inputs(flags: dict[str, Any]) -> Inputs:
    """Read what the flags that `prune` and `diversity` share point to."""
    with library_output_on_stderr():
        inputs = _inputs(flags)
    announce(inputs.name, inputs.summary)
    return inputs


def _inputs(flags: dict[str, Any]) -> Inputs:
    data, pool, model, predictions = (flags[n] for n in ("data", "pool", "model", "predictions"))
    reading = Reading.among(flags)
    if sum(source is not None for source in (pool, model, predictions)) > 1:
        raise EnspruneError("Give only one of --pool, --model and --predictions.")
    if predictions is not None:
        if reading.segments:
            raise EnspruneError(
                "--segments names a column of DATA. Leave it out with --predictions."
            )
        return _saved(predictions, data, reading)
    if reading.logits or reading.positive_class:
        raise EnspruneError("--logits and --positive-class describe --predictions. Leave them out.")
    if model is None:
        source = _digits(reading) if data is None else open_source(data, reading)
        table = with_repeats_noted(table_of(name_of(data or "digits"), source))
        trainer = trainer_for(pool, table.X, table.task, flags["seed"])
        return Inputs(table.name, table.summary, trainer, reading, table)
    if data is None:
        raise EnspruneError("--model needs DATA: rows with targets that the model has not seen.")
    opened = ModelFile.of(load(model, trust=flags["trust"]), model)
    if opened.pruned and opened.pruned.no_native_form:
        raise EnspruneError(
            f"{model} has its own fusion rule, so it is not a pool. Pass the original model."
        )
    table = table_for(opened.schema, opened.pool.info.classes, data, reading)
    table = with_repeats_noted(table)
    return Inputs(table.name, table.summary, opened.pool, reading, table, opened.schema)


def _digits(reading: Reading) -> Source:
    from sklearn.datasets import load_digits

    return Source(head=load_digits(as_frame=True).frame, reading=reading)


def announce(name: str, summary: dict[str, Any]) -> None:
    """Say what was taken as what."""
    classes = f" with {summary['classes']} classes" if summary["classes"] else ""
    target = f" Target: {summary['target']}." if "target" in summary else ""
    said = f"{name}: {summary['rows']} rows.{target} Task: {summary['task']}{classes}."
    notice(" ".join([said, *summary.get("notes", ())]))


def _saved(path: Path, data: str | None, reading: Reading) -> Inputs:
    pool = read_saved(path, data, reading)
    form = {**pool.outputs.file_form, "logits": reading.logits}
    outputs = attrs.evolve(pool.outputs, file_form=form)
    summary = {
        "rows": outputs.n_rows,
        "features": 0,
        "classes": outputs.n_classes,
        "missing": 0,
        "target": pool.truth_name,
        "task": outputs.info.task,
        "notes": [pool.roles],
    }
    return Inputs(name_of(path), summary, outputs, reading)
