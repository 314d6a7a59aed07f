"""What makes a loaded model safe to use: sound trees, and the predictions it was saved with."""

import contextlib
import io
import itertools
import json
import sys
import types
import warnings
import zipfile
from typing import Any

import attrs
import numpy as np

from ..models.pool import predictions_match
from ..models.pruned import PrunedEnsemble
from ..registry.matching import instances
from ..trees.structure import check_structure
from ..values import Array, EnspruneError, TreeEnsemble, warn

_STORED_ROWS = 16


def _objects_in(root: Any) -> list[Any]:
    """Every object with attributes that `root` holds, at any depth. Inner ones come first."""
    found, seen, pending = [], set(), [root]
    while pending:
        if id(item := pending.pop()) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, dict | list | tuple):
            pending.extend(item.values() if isinstance(item, dict) else item)
        elif isinstance(item, np.ndarray) and item.dtype == object:
            pending.extend(item.flat)
        elif isinstance(item, PrunedEnsemble):
            pending += [item.pool, item.fusion_state]
        elif isinstance(item, TreeEnsemble):
            found.append(item)
        elif hasattr(item, "__dict__") and not isinstance(item, type | types.ModuleType):
            found.append(item)
            pending.extend(vars(item).values())
    return found[::-1]


def with_checked_trees(content: Any) -> Any:
    """`content`, unless it holds a tree that would crash, hang or misroute a predictor."""
    adapters = instances("adapter")
    for part in _objects_in(content):
        for adapter in adapters:
            if (trees := adapter.stored_trees(part)) is not None:
                check_structure(trees)
                break
    return content


def check_embedded_models(archive: bytes) -> None:
    """Have the adapters read each library's model in a skops file, before skops does."""
    contents: list[bytes] = []

    def collect(node: dict[str, Any]) -> None:
        if node.get("__loader__") == "JsonNode" and "\\n" in node["content"]:
            contents.append(str(json.loads(node["content"])).encode(errors="replace"))

    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        json.loads(files.read("schema.json"), object_hook=collect)
        contents += [files.read(name) for name in files.namelist() if name.endswith(".bin")]
    for content, adapter in itertools.product(contents, instances("adapter")):
        adapter.read(content)


def library_versions(content: Any) -> dict[str, str]:
    """The version of each library whose objects are in `content`."""
    packages = {type(part).__module__.partition(".")[0] for part in _objects_in(content)}
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in packages}
    return {name: str(versions[name]) for name in sorted(packages) if versions[name]}


def version_changes(saved: dict[str, str]) -> str:
    """A sentence on the libraries that have another version now, or nothing if none has."""
    now = {name: getattr(sys.modules.get(name), "__version__", old) for name, old in saved.items()}
    changed = [
        f"{name} {saved[name]} (now {now[name]})" for name in saved if saved[name] != now[name]
    ]
    return f"It was saved with {', '.join(changed)}." if changed else ""


def recorded_predictions(ensemble: PrunedEnsemble) -> dict[str, Any] | None:
    """Made-up rows and the model's predictions for them, in types that skops can store."""
    ensemble = attrs.evolve(ensemble, schema=ensemble.storable_schema)
    # Whatever a step of the user's own makes of such rows, the versions are still checked.
    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
        if (rows := ensemble.made_up_rows(_STORED_ROWS)) is None:
            return None
        record = {"rows": rows, "columns": None}
        if hasattr(rows, "iloc"):
            record = {
                "rows": rows.rename(columns=str).to_parquet(),
                "columns": rows.columns.tolist(),
            }
        predictions = _predicted(ensemble, record)
        return record | {"predictions": predictions} if np.isfinite(predictions).all() else None
    return None


def _predicted(ensemble: PrunedEnsemble, record: dict[str, Any]) -> Array:
    import pandas as pd

    rows = record["rows"]
    if record["columns"] is not None:
        rows = pd.read_parquet(io.BytesIO(rows)).set_axis(record["columns"], axis=1)
    with warnings.catch_warnings(action="ignore"):
        return ensemble.predict(ensemble.pool.transform(rows))


def check_predictions(
    ensemble: PrunedEnsemble, record: dict[str, Any] | None, changes: str, own_code: list[str]
) -> None:
    """Refuse a model that predicts differently from when it was saved, unless it is meant to."""
    if record is None:
        if changes:
            warn(f"This model's predictions may have changed. {changes}")
    elif not predictions_match(_predicted(ensemble, record), record["predictions"]):
        cause = "It no longer predicts what it did when it was saved."
        if changes or not own_code:
            raise EnspruneError(cause)
        warn(f"{cause} {', '.join(own_code)} may have been edited, or read the date or a file.")
