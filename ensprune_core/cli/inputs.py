"""What `prune` and `diversity` work on: a pool to train, a fitted model or predictions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ..data.rows import Dataset
from ..data.training import Trainer
from ..io.formats import open_source
from ..io.inputs import ModelFile, schema_like, table_for
from ..io.prediction_tables import Roles
from ..io.predictions import read_saved
from ..io.preparing import trainer_for
from ..io.sources import Dialect
from ..io.storage import load
from ..io.tables import Table, bundled, name_of, table_of
from ..models.pool import FittedPool
from ..models.schema import Schema
from ..values import EnspruneError, PoolOutputs, Selection
from .console import library_output_on_stderr, notice


@attrs.frozen(eq=False)
class Inputs:
    """`pool` is saved outputs, a fitted pool or a trainer. The last two come with rows."""

    name: str
    summary: dict[str, Any]
    pool: PoolOutputs | FittedPool | Trainer
    table: Table | None = None
    dialect: Dialect = attrs.Factory(Dialect)
    drop: Sequence[str] = ()
    schema: Schema | None = None
    #: What a selection must remember of the files of saved predictions, as fields of its blend.
    file_form: dict[str, Any] = attrs.Factory(dict)

    @property
    def dataset(self) -> Dataset | None:
        return None if self.table is None else Dataset(self.table.X, self.table.y)

    def with_file_form(self, selection: Selection) -> Selection:
        blend = selection.blend and attrs.evolve(selection.blend, **self.file_form)
        return attrs.evolve(selection, blend=blend)

    def test_rows(self, path: str | None) -> Dataset | None:
        if path is None:
            return None
        if (first := self.table) is None:
            raise EnspruneError("--test needs a model. Saved predictions are split 70 to 30.")
        classes = np.unique(first.y) if first.task == "classification" else None
        classes = self.pool.info.classes if isinstance(self.pool, FittedPool) else classes
        schema = self.schema or schema_like(first)
        drop = self.drop if schema.names is None else ()
        table = table_for(schema, classes, path, self.dialect, first.target, drop)
        return Dataset(table.X, table.y)


def read_inputs(flags: dict[str, Any]) -> Inputs:
    """Read what the flags that `prune` and `diversity` share point to."""
    with library_output_on_stderr():
        inputs = _inputs(flags)
    announce(inputs.name, inputs.summary)
    return inputs


def _inputs(flags: dict[str, Any]) -> Inputs:
    data, target, task = (flags[name] for name in ("data", "target", "task"))
    pool, model, predictions = (flags[name] for name in ("pool", "model", "predictions"))
    dialect = Dialect(**{name: flags[name] for name in attrs.fields_dict(Dialect)})
    drop = flags["drop"] or []
    if sum(source is not None for source in (pool, model, predictions)) > 1:
        raise EnspruneError("Give only one of --pool, --model and --predictions.")
    if predictions is not None:
        roles = Roles(target=target, id=flags["id_column"], drop=drop, task=task, dialect=dialect)
        return _saved(predictions, data, roles, flags["logits"])
    if flags["logits"] or flags["id_column"]:
        raise EnspruneError("--logits and --id describe --predictions. Leave them out.")
    if model is None:
        source = bundled() if data is None else open_source(data, dialect)
        table = table_of("digits" if data is None else name_of(data), source, target, drop, task)
        trainer = trainer_for(pool, table, flags["seed"])
        return Inputs(table.name, table.summary, trainer, table, dialect)
    if data is None:
        raise EnspruneError("--model needs DATA: rows with targets that the model has not seen.")
    opened = ModelFile.of(load(model, trust=flags["trust"]), model)
    if opened.pruned and opened.pruned.no_native_form:
        raise EnspruneError(
            f"{model} has its own fusion rule, so it is not a pool. Pass the original model."
        )
    schema = opened.schema
    table = table_for(schema, opened.pool.info.classes, data, dialect, target, drop)
    return Inputs(table.name, table.summary, opened.pool, table, dialect, drop, schema)


def announce(name: str, summary: dict[str, Any]) -> None:
    classes = f" with {summary['classes']} classes" if summary["classes"] else ""
    target = f" Target: {summary['target']}." if "target" in summary else ""
    notice(f"{name}: {summary['rows']} rows.{target} Task: {summary['task']}{classes}.")


def _saved(path: Path, data: str | None, roles: Roles, logits: bool) -> Inputs:
    pool = read_saved(path, data, roles, logits)
    outputs = pool.outputs
    summary = {
        "rows": outputs.n_rows,
        "features": 0,
        "classes": outputs.n_classes,
        "missing": 0,
        "target": pool.saved.truth_name,
        "task": outputs.info.task,
    }
    notice(pool.saved.roles)
    return Inputs(
        name_of(path), summary, outputs, file_form={"columns": pool.columns, "logits": logits}
    )
