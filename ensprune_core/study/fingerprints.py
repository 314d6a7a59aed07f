"""Hashes of whatever decides a result, so that a stale one is never reused."""

import contextlib
import hashlib
import inspect
import json
import marshal
import numbers
import pickle
import re
from pathlib import Path
from typing import Any

import attrs
import joblib
import numpy as np
import pandas as pd

from ..interfaces import Component
from ..interfaces.component import NAMES
from ..io.tables import Table
from ..registry import entries
from ..registry.catalogue import is_built_in
from ..values import Array, PoolOutputs


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, default=fingerprint).encode()).hexdigest()[:32]


def data_hash(source: Table | PoolOutputs, groups: Array | None) -> str:
    if isinstance(source, PoolOutputs):
        fields = attrs.asdict(source, recurse=False, filter=lambda field, _: field.init)
        del fields["_confidences"], fields["_groups"], fields["file_form"]  # No pruner reads them.
        content: list[Any] = [joblib.hash(fields)]
    else:
        # The labels 1.0 and 1 give the same results.
        whole = source.task == "classification" and source.y.dtype.kind == "f"
        y = source.y.astype(np.int64) if whole else source.y
        rows = pd.util.hash_pandas_object(source.X.assign(**{"(target)": y}), index=False)
        hashed = hashlib.sha256(np.asarray(rows).tobytes()).hexdigest()
        content = [source.task, list(source.X.columns), hashed]
        content += [] if source.weights is None else [source.weights]
    return digest(*content, *([] if groups is None else [groups]))


def revisions(*used: Any) -> dict[str, int]:
    """The revision of each of these components and those nested in them, by `kind:name`."""
    parts = (part for top in used if isinstance(top, Component) for part in top.parts())
    return {f"{p.kind}:{NAMES[type(p)]}": p.revision for p in parts if type(p) in NAMES}


def are_current(stored: dict[str, int]) -> bool:
    today = {f"{entry.kind}:{entry.name}": entry.cls.revision for entry in entries()}
    return all(today.get(name, revision) == revision for name, revision in stored.items())


def fingerprint(thing: Any) -> Any:
    """What decides a component's behaviour: its fields and, for a plugin's, its code."""
    if isinstance(thing, np.generic):
        return thing.item()
    if not isinstance(thing, Component):
        return _of_object(thing)
    cls = type(thing)
    if is_built_in(cls):
        return [
            without_addresses(str(thing)),
            {k: v for k, v in thing.get_params(deep=False).items() if _holds_objects(v)},
        ]
    try:
        code = Path(inspect.getfile(cls)).read_bytes()
    except (OSError, TypeError):  # Defined in a notebook.
        functions = (f.__code__ for f in vars(cls).values() if inspect.isfunction(f))
        code = marshal.dumps(
            [
                (c.co_code, c.co_names, [k for k in c.co_consts if not inspect.iscode(k)])
                for c in functions
                if not c.co_name.startswith("__")
            ],
            2,
        )
    return [cls.__qualname__, thing.get_params(deep=False), hashlib.sha256(code).hexdigest()]


def _of_object(thing: Any) -> Any:
    with contextlib.suppress(pickle.PicklingError):
        return joblib.hash(thing)
    # It is or holds a lambda or a local class. `code_hash` covers what those refer to.
    if inspect.isfunction(thing):
        return [thing.__qualname__, hashlib.sha256(marshal.dumps(thing.__code__, 2)).hexdigest()]
    state = None if inspect.isclass(thing) else getattr(thing, "__dict__", None)
    return [without_addresses(repr(thing)), state]


def without_addresses(text: str) -> str:
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)


def _holds_objects(value: Any) -> bool:
    """Whether a field says more than its name string does."""
    if isinstance(value, list | tuple):
        return any(map(_holds_objects, value))
    return not isinstance(value, str | numbers.Number | None)
