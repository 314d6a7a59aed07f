"""What `prune` and `diversity` work on: a pool to train, a fitted model or predictions."""

from pathlib import Path
from typing import Any

import attrs

from ..data.rows import Dataset
from ..data.training import Trainer
from ..io.formats import read_source
from ..io.inputs import load_pool, table_for, table_like
from ..io.predictions import read_saved
from ..io.preparing import trainer_for
from ..io.tables import Table, bundled, name_of, read_table, table_of
from ..models.pool import FittedPool
from ..values import EnspruneError, PoolOutputs
from .console import notice


@attrs.frozen(eq=False)
class Inputs:
    """`pool` is saved outputs, a fitted pool or a trainer. The last two come with rows."""

    name: str
    summary: dict[str, Any]
    pool: PoolOutputs | FittedPool | Trainer
    table: Table | None = None

    @property
    def dataset(self) -> Dataset | None:
        return None if self.table is None else Dataset(self.table.X, self.table.y)

    def test_rows(self, path: str | None, header: bool | None) -> Dataset | None:
        if path is None:
            return None
        if self.table is None:
            raise EnspruneError("--test needs a model. Saved predictions are split 70 to 30.")
        table = table_like(self.table, name_of(path), read_source(path, header))
        return Dataset(table.X, table.y)


def read_inputs(flags: dict[str, Any]) -> Inputs:
    """Read what the flags that `prune` and `diversity` share point to."""
    data, target, task, header = (flags[name] for name in ("data", "target", "task", "header"))
    pool, model, predictions = (flags[name] for name in ("pool", "model", "predictions"))
    drop = flags["drop"] or []
    if sum(source is not None for source in (pool, model, predictions)) > 1:
        raise EnspruneError("Give only one of --pool, --model and --predictions.")
    if predictions is not None:
        inputs = _saved(predictions, data, target, drop, task)
    elif model is not None:
        if data is None:
            raise EnspruneError(
                "--model needs DATA: rows with targets that the model has not seen."
            )
        fitted = load_pool(model, flags["trust"])
        table = table_for(fitted, name_of(data), read_source(data, header), target, drop)
        inputs = Inputs(table.name, table.summary, fitted, table)
    else:
        name, source = (
            ("digits", bundled()) if data is None else (name_of(data), read_source(data, header))
        )
        table = table_of(name, source, target, drop, task)
        inputs = Inputs(name, table.summary, trainer_for(pool, table, flags["seed"]), table)
    announce(inputs.name, inputs.summary)
    return inputs


def announce(name: str, summary: dict[str, Any]) -> None:
    classes = f" with {summary['classes']} classes" if summary["classes"] else ""
    notice(
        f"{name}: {summary['rows']} rows. Target: {summary['target']}. Task: "
        f"{summary['task']}{classes}."
    )


def _saved(
    path: Path, data: str | None, target: str | None, drop: list[str], task: str | None
) -> Inputs:
    if data is None:
        outputs, target = read_saved(path, target, None, drop, task)
    else:
        table = read_table(data, target, drop=drop, task=task)
        outputs, target = read_saved(path, None, table.y, (), table.task)[0], table.target
    summary = {
        "rows": outputs.n_rows,
        "features": 0,
        "classes": outputs.n_classes,
        "missing": 0,
        "target": target,
        "task": outputs.info.task,
    }
    return Inputs(name_of(path), summary, outputs)
