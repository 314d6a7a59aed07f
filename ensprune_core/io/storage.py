"""Saving and loading. Nothing in a file is run, unless the caller trusts it."""

import io
import json
import zipfile
from importlib import metadata
from typing import Any

import numpy as np

from ..registry import components, resolve
from ..selection.options import Options
from ..values import EnspruneError, Selection
from ..values.hints import Predictor
from .files import StrPath, read_bytes, replacing, write_text
from .selections import plain, selection_from_json, selection_to_json

VERSION = 1
_MANIFEST, _MEMBERS = "ensprune.json", "members.skops"
_PICKLE_STARTS = (b"\x80", b"\x78", b"\x1f\x8b", b"BZ", b"\xfd7zXZ", b"\x5d\x00")


def save(what: Predictor | Selection, path: StrPath) -> None:
    """Save a pruned model with its preprocessing, or a selection as JSON.

    The file is replaced only once it is complete.

    Parameters
    ----------
    what : PrunedClassifier, PrunedRegressor or Selection
        A fitted model or a selection.
    path : str or path-like
        The file to write.

    Examples
    --------
    >>> from ensprune_core import Selection, load, save
    >>> save(Selection([4, 2]), "selection.json")
    >>> load("selection.json")
    Selection(indices=[4, 2], weights=[0.5, 0.5])
    """
    if isinstance(what, Selection):
        document = _stamp("selection") | selection_to_json(what, complete=True)
        write_text(path, json.dumps(document, default=plain) + "\n")
        return
    import skops.io

    from ..estimators.classes import ensemble_of

    if (ensemble := ensemble_of(what)) is None:
        raise EnspruneError(
            f"save takes a fitted, pruned model or a Selection, got a {type(what).__name__} that "
            "is neither. Call fit or prune first."
        )
    pool = ensemble.pool
    manifest = _stamp("model") | {
        "adapter": str(pool.adapter),
        "name": pool.name,
        "fusion": ensemble.fusion and str(ensemble.fusion),
        "no_native_form": ensemble.no_native_form,
        "selection": selection_to_json(ensemble.selection, complete=False),
        "columns": ensemble.columns,
        "n_features": ensemble.n_features,
        "params": _storable(Options.among(vars(what))),
    }
    members = {"model": pool.model, "steps": pool.steps, "state": ensemble.fusion_state}
    try:
        payload = skops.io.dumps(members)
    except Exception as error:
        raise EnspruneError(
            f"This model cannot be stored safely ({error}). Pickle it instead."
        ) from error
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest, default=plain))
        archive.writestr(_MEMBERS, payload)


def load(path: StrPath, *, trust: bool = False) -> Any:
    """Load what `save` wrote, or a model saved by skops, XGBoost, LightGBM or CatBoost.

    Parameters
    ----------
    path : str or path-like
        The file. The format is detected from its content.
    trust : bool, default=False
        Whether to open a pickle, or a file with classes that no adapter vouches for. Either can
        run arbitrary code.

    Returns
    -------
    object
        A `PrunedClassifier`, a `PrunedRegressor`, a `Selection`, or the library's own model.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from ensprune_core import PrunedClassifier, load, save
    >>> model = PrunedClassifier("bagging(size=8)", "top-k", size=2)
    >>> save(model.fit(*load_iris(return_X_y=True)), "model.ens")
    >>> load("model.ens").get_params()["method"]
    'top-k'
    """
    content = read_bytes(path)
    try:
        if content.startswith(b"PK"):
            return _archive(content, trust)
        if content.startswith(_PICKLE_STARTS):
            return _pickle(content, trust)
        for adapter in _adapters():
            if (model := adapter.read(content)) is not None:
                return model
        return selection_from_json(_checked(json.loads(content), "selection"))
    except EnspruneError as error:
        raise EnspruneError(f"Cannot open {path}. {error}") from error
    except ImportError as error:
        raise EnspruneError(f"Cannot open {path} without {error.name}. Install it.") from error
    except Exception as error:  # Each library has its own errors for a damaged file.
        raise EnspruneError(
            f"Cannot open {path}: it is truncated, damaged or not a model "
            f"({type(error).__name__}: {str(error)[:200]}). Copy or save it again."
        ) from error


def _storable(params: dict[str, Any]) -> dict[str, Any]:
    """The parameters that JSON can hold: all but a scorer function and a random generator."""
    generators = (np.random.RandomState, np.random.Generator)
    kept = {k: v for k, v in params.items() if not callable(v) and not isinstance(v, generators)}
    return {k: np.asarray(v) if hasattr(v, "__array__") else v for k, v in kept.items()}


def _stamp(kind: str) -> dict[str, Any]:
    return {
        "format": f"ensprune-{kind}",
        "version": VERSION,
        "written_by": metadata.version("ensprune"),
    }


def _checked(document: dict[str, Any], kind: str) -> dict[str, Any]:
    if document["format"] != f"ensprune-{kind}":
        raise EnspruneError(f"It is not a {kind} file.")
    if document["version"] > VERSION:
        raise EnspruneError(
            f"Its format is version {document['version']}, and this release reads up to "
            f"{VERSION}. Upgrade ensprune."
        )
    return document


def _adapters() -> list[Any]:
    return [cls() for cls in components("adapter").values()]


def _pickle(content: bytes, trust: bool) -> Any:
    if not trust:
        raise EnspruneError(
            "It is a pickle, which can run any code. If you trust its source, pass --trust "
            "(trust=True in Python)."
        )
    import joblib

    return joblib.load(io.BytesIO(content))


def _skops(content: bytes, trust: bool) -> Any:
    import skops.io

    asked = skops.io.get_untrusted_types(data=content)
    known = {name for adapter in _adapters() for name in adapter.trusted_types}
    if (unknown := sorted(set(asked) - known)) and not trust:
        raise EnspruneError(
            f"It holds {', '.join(unknown)}, which could run code. If you trust its source, pass "
            "--trust (trust=True in Python)."
        )
    return skops.io.loads(content, trusted=asked)


def _archive(content: bytes, trust: bool) -> Any:
    from ..estimators.classes import as_estimator
    from ..models.pool import FittedPool
    from ..models.pruned import PrunedEnsemble

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if _MANIFEST not in archive.namelist():
            return _skops(content, trust)
        manifest = _checked(json.loads(archive.read(_MANIFEST)), "model")
        members = _skops(archive.read(_MEMBERS), trust)
    selection = selection_from_json(manifest["selection"])
    adapter = resolve(manifest["adapter"], "adapter")
    ensemble = PrunedEnsemble(
        FittedPool(members["model"], adapter, members["steps"], manifest["name"]),
        selection,
        manifest["columns"] and tuple(manifest["columns"]),
        manifest["fusion"] and resolve(manifest["fusion"], "fusion"),
        members["state"],
        manifest["no_native_form"],
        manifest["n_features"],
    )
    # Release 0.1.0 stored no parameters, but its selection tells these two.
    inferred = {"method": selection.details.get("method", "auto"), "size": len(selection)}
    return as_estimator(ensemble, manifest.get("params", inferred))
