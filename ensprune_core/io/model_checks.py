"""What makes a loaded model safe to use: sound trees, and the predictions it was saved with."""

import io
import itertools
import json
import sys
import types
import zipfile
from typing import Any

import numpy as np

from ..models.pool import predictions_match
from ..models.pruned import PrunedEnsemble
from ..registry.matching import instances
from ..trees.structure import check_structure
from ..values import EnspruneError, TreeEnsemble, warn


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
    """Have the adapters read each model that a skops file holds as text, before skops does."""
    texts: list[str] = []

    def collect(node: dict[str, Any]) -> None:
        if node.get("__loader__") == "JsonNode" and "\\n" in node["content"]:
            texts.append(str(json.loads(node["content"])))

    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        json.loads(files.read("schema.json"), object_hook=collect)
    for text, adapter in itertools.product(texts, instances("adapter")):
        adapter.read(text.encode(errors="replace"))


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
    """The model's sample rows and its predictions for them, in types that skops can store."""
    if (rows := ensemble.sample_rows) is None:
        return None
    try:
        record = {"rows": rows, "columns": None}
        if hasattr(rows, "iloc"):
            record = {
                "rows": rows.rename(columns=str).to_parquet(),
                "columns": rows.columns.tolist(),
            }
        return record | {"predictions": ensemble.predict(ensemble.pool.transform(_rows_of(record)))}
    except (ValueError, TypeError, NotImplementedError):
        return None  # Parquet or the model rejects them. The versions are still checked.


def _rows_of(record: dict[str, Any]) -> Any:
    import pandas as pd

    if record["columns"] is None:
        return record["rows"]
    return pd.read_parquet(io.BytesIO(record["rows"])).set_axis(record["columns"], axis=1)


def check_predictions(ensemble: PrunedEnsemble, record: dict[str, Any] | None, changes: str) -> Any:
    """Refuse a model that predicts differently from when it was saved. Returns its sample rows."""
    if record is None:
        if changes:
            warn(f"This model's predictions may have changed. {changes}")
        return None
    rows = _rows_of(record)
    if not predictions_match(
        ensemble.predict(ensemble.pool.transform(rows)), record["predictions"]
    ):
        raise EnspruneError("It no longer predicts what it did when it was saved.")
    return rows
