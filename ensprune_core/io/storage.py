"""Saving and loading. Nothing in a file is run, unless the caller trusts it."""

import fnmatch
import importlib
import io
import json
import zipfile
from importlib import metadata
from typing import Any

import attrs
import numpy as np

from ..estimators.classes import as_estimator, ensemble_of
from ..estimators.routing import as_routed
from ..migrations import VERSIONS
from ..migrations.models import upgraded_file
from ..models.neighbourhoods import Neighbourhoods
from ..models.pool import FittedPool
from ..models.pruned import PrunedEnsemble
from ..models.wrapped import open_pool
from ..registry import resolve
from ..registry.matching import instances
from ..selection.options import Options
from ..values import Column, EnspruneError, Policy, Selection
from ..values.hints import Predictor
from ..values.policy import check_stands_alone
from .files import StrPath, read_bytes, replacing, write_text
from .model_checks import (
    check_embedded_models,
    check_predictions,
    library_versions,
    recorded_predictions,
    version_changes,
    with_checked_trees,
)
from .policies import policy_from_json, policy_to_json
from .selections import plain, selection_from_json, selection_to_json

_MANIFEST, _MEMBERS = "ensprune.json", "members.skops"
_PICKLE_STARTS = (b"\x80", b"\x78", b"BZ", b"\xfd7zXZ", b"\x5d\x00")


def save(what: Predictor | Selection | list[Selection] | Policy, path: StrPath) -> None:
    """Save a pruned model with its preprocessing, or a selection or a policy as JSON.

    An existing file is replaced only if it is of the same kind, and once the new one is complete.

    Parameters
    ----------
    what : PrunedClassifier, PrunedRegressor, Selection, list of Selection or Policy
        A fitted or routed model, or its `selection_` or `policy_`.
    path : str or path-like
        The file to write. It is gzipped if its name ends in `.gz`.

    Examples
    --------
    >>> from ensprune_core import Selection, load, save
    >>> save(Selection([4, 2]), "selection.json")
    >>> load("selection.json")
    Selection(indices=[4, 2], weights=[0.5, 0.5])
    """
    if is_selection(what):
        document = _stamp("selection") | _selections_to_json(what, complete=True)
        write_text(path, json.dumps(document, default=plain) + "\n")
        return
    if isinstance(what, Policy):
        check_stands_alone(what)
        write_text(path, json.dumps(_stamp("policy") | policy_to_json(what), default=plain) + "\n")
        return
    content = model_file(what)
    try:  # skops writes some objects that it cannot read, such as pandas.NA.
        _archive(content, trust=True)
    except Exception as error:
        raise _unstorable(error) from error
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def model_file(what: Any) -> bytes:
    import skops.io

    if (ensemble := ensemble_of(what)) is None:
        raise EnspruneError(
            f"save takes a fitted, pruned model or a Selection, got a {type(what).__name__} that "
            "is neither. Call fit or prune first."
        )
    pool = ensemble.pool
    members = {"model": pool.model, "shells": pool.shells, "state": ensemble.fusion_state}
    if dynamic := ensemble.policy and ensemble.policy.dynamic:
        members["dynamic"] = attrs.asdict(dynamic, recurse=False) | {"router": str(dynamic.router)}
    routing = {key: own for key, own in vars(what).items() if key in ("router", "max_changed")}
    manifest = _stamp("model") | {
        "libraries": library_versions(members),
        "adapter": pool.adapter_name,
        "fusion": ensemble.fusion and str(ensemble.fusion),
        "no_native_form": ensemble.no_native_form,
        "selection": _selections_to_json(ensemble.selections, complete=False),
        "columns": ensemble.columns,
        "headings": ensemble.headings,
        "gets_sparse_rows": ensemble.gets_sparse_rows,
        "n_features": ensemble.n_features,
        "schema": [attrs.asdict(column) for column in ensemble.storable_schema or ()],
        "policy": ensemble.policy and policy_to_json(ensemble.policy),
        "params": _storable(Options.among(vars(what)) | routing),
    }
    members["probes"] = recorded_predictions(ensemble)
    try:
        payload = skops.io.dumps(members)
    except Exception as error:
        raise _unstorable(error) from error
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest, default=plain))
        archive.writestr(_MEMBERS, payload)
    return content.getvalue()


def load(path: StrPath, *, trust: bool = False) -> Any:
    """Load what `save` wrote, or a model saved by skops, XGBoost, LightGBM or CatBoost.

    Every tree is checked before anything predicts with it. A saved model must also still give the
    predictions that were stored with it, which another version of a library could change.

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
        A `PrunedClassifier`, a `PrunedRegressor`, a `RoutedClassifier`, a `Selection`, a `Policy`,
        or the library's own model.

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
        for adapter in instances("adapter"):
            if (model := adapter.read(content)) is not None:
                return with_checked_trees(model)
        if {"result", "versions"} <= set(document := json.loads(content)):
            raise EnspruneError(
                "It is a cell of a study. Its members are in the column 'selection' of the results."
            )
        if document["format"] == "ensprune-policy":
            return policy_from_json(_checked(document, "policy"))
        return _selections_from_json(_checked(document, "selection"))
    except EnspruneError as error:
        raise EnspruneError(f"Cannot open {path}. {error}") from error
    except ImportError as error:
        raise EnspruneError(
            f"Cannot open {path} without {error.name}. Install it or, if it is a module of your "
            "own, add its folder to PYTHONPATH."
        ) from error
    except Exception as error:  # Each library has its own errors for a damaged file.
        raise EnspruneError(
            f"Cannot open {path}: it is truncated, damaged or not a model "
            f"({type(error).__name__}: {str(error)[:200]}). Copy or save it again."
        ) from error


def _unstorable(error: Exception) -> EnspruneError:
    return EnspruneError(
        f"This model cannot be stored safely ({error}). Pickle it instead or, if it holds a lambda "
        "or a local class, define that at the top of a module."
    )


def _storable(params: dict[str, Any]) -> dict[str, Any]:
    """The parameters that JSON can hold: all but a scorer function and a random generator."""
    generators = (np.random.RandomState, np.random.Generator)
    kept = {k: v for k, v in params.items() if not callable(v) and not isinstance(v, generators)}
    return {k: np.asarray(v) if hasattr(v, "__array__") else v for k, v in kept.items()}


def _stamp(kind: str) -> dict[str, Any]:
    release = metadata.version("ensprune")
    return {"format": f"ensprune-{kind}", "version": VERSIONS[kind], "written_by": release}


def _checked(document: dict[str, Any], kind: str) -> dict[str, Any]:
    if document["format"] != f"ensprune-{kind}":
        raise EnspruneError(f"It is not a {kind} file.")
    if document["version"] > VERSIONS[kind]:
        raise EnspruneError(
            f"Its format is version {document['version']}, and this release reads up to "
            f"{VERSIONS[kind]}. Upgrade ensprune."
        )
    return document


def is_selection(what: object) -> bool:
    """Whether it is a selection, or a list with one for each ensemble of a meta-estimator."""
    return all(
        isinstance(one, Selection) for one in (what if isinstance(what, list) and what else [what])
    )


def _selections_to_json(selection: Any, complete: bool) -> dict[str, Any]:
    if isinstance(selection, Selection):
        return selection_to_json(selection, complete)
    return {"parts": [selection_to_json(part, complete) for part in selection]}


def _selections_from_json(document: dict[str, Any]) -> Any:
    if "parts" in document:
        return list(map(selection_from_json, document["parts"]))
    return selection_from_json(document)


def _pickle(content: bytes, trust: bool) -> Any:
    if not trust:
        raise EnspruneError(
            "It is a pickle, which can run any code. If you trust its source, pass --trust "
            "(trust=True in Python)."
        )
    import joblib

    try:
        model = joblib.load(io.BytesIO(content))
    except AttributeError as error:
        if "__main__" not in str(error):
            raise
        raise EnspruneError(
            f"It needs code from the script or notebook that saved it ({error}). Move that code "
            "to a module and save the model again, or save it with cloudpickle."
        ) from error
    return with_checked_trees(model)


def _skops(content: bytes, trust: bool) -> tuple[Any, list[str]]:
    """What it holds, and the types in that for which nobody vouches."""
    import skops.io

    needed = skops.io.get_untrusted_types(data=content)
    vouching = instances("adapter") + instances("wrapper")
    known = [name for component in vouching for name in component.trusted_types]
    unknown = sorted(name for name in needed if not _is_among(name, known))
    if unknown and not trust:
        raise EnspruneError(
            f"It holds {', '.join(unknown)}, which could run code. If you trust its source, pass "
            "--trust (trust=True in Python)."
        )
    check_embedded_models(content)
    return with_checked_trees(skops.io.loads(content, trusted=needed)), unknown


def _is_among(name: str, trusted: list[str]) -> bool:
    """A pattern covers what a module defines, and not what it merely imports."""
    if name in trusted or not any(fnmatch.fnmatchcase(name, pattern) for pattern in trusted):
        return name in trusted
    module, _, attribute = name.rpartition(".")
    return (
        getattr(getattr(importlib.import_module(module), attribute), "__module__", None) == module
    )


def _archive(content: bytes, trust: bool) -> Any:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if _MANIFEST not in archive.namelist():
            return _skops(content, trust)[0]
        manifest = _checked(json.loads(archive.read(_MANIFEST)), "model")
        payload = archive.read(_MEMBERS)
    try:
        members, own_code = _skops(payload, trust)
        return _saved_model(*upgraded_file(manifest, members), own_code)
    except Exception as error:
        if not (changes := version_changes(manifest.get("libraries", {}))):
            raise
        cause = error if isinstance(error, EnspruneError) else f"{type(error).__name__}: {error}."
        raise EnspruneError(
            f"{cause} {changes} Load it with the versions that saved it."
        ) from error


def _saved_model(manifest: dict[str, Any], members: dict[str, Any], own_code: list[str]) -> Any:
    selection = _selections_from_json(manifest["selection"])
    if manifest["adapter"] is None:
        pool = attrs.evolve(open_pool(members["model"]), shells=members["shells"])
    else:
        adapter = resolve(manifest["adapter"], "adapter")
        pool = FittedPool(members["model"], adapter, members["shells"])
    selection = pool.joined(selection if isinstance(selection, list) else [selection])
    fusion = manifest["fusion"] and resolve(manifest["fusion"], "fusion")
    if selection.blend is not None and members["state"] is not None:
        blend = attrs.evolve(selection.blend, fusion=fusion, state=members["state"])
        selection = attrs.evolve(selection, blend=blend)
    pool = pool.with_model(pool.model)  # A sampler's rows are dropped.
    if dynamic := members.get("dynamic"):
        dynamic = Neighbourhoods(**dynamic | {"router": resolve(dynamic["router"], "router")})
    ensemble = PrunedEnsemble(
        pool,
        selection,
        manifest["columns"] and tuple(manifest["columns"]),
        fusion,
        members["state"],
        manifest["no_native_form"],
        manifest["n_features"],
        schema=tuple(Column(**column) for column in manifest["schema"]) or None,
        policy=policy_from_json(manifest["policy"], dynamic) if manifest.get("policy") else None,
        headings=tuple(map(str, manifest.get("headings", ()))),
        gets_sparse_rows=bool(manifest.get("gets_sparse_rows")),
    )
    check_predictions(ensemble, members["probes"], version_changes(manifest["libraries"]), own_code)
    return (as_routed if ensemble.policy else as_estimator)(ensemble, manifest["params"])
