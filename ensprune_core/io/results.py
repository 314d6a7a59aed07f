"""Writing what `ensprune prune --out` asks for, by the file's suffix."""

import pickle
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ..data.training import Trainer
from ..estimators.classes import ensemble_of
from ..exports.exporting import Export
from ..interfaces import Exporter
from ..models.pool import FittedPool, predictions_match
from ..models.pruned import PrunedEnsemble
from ..models.wrapped import open_pool
from ..registry import resolve
from ..registry.matching import instances
from ..values import Array, EnspruneError, Policy, PoolOutputs, Selection, take_rows, warn
from .files import StrPath, check_writable, replacing
from .kinds import PREDICTIONS, RESULTS, check_replaceable
from .storage import save

NATIVE = "native"
_PICKLES = (".pkl", ".pickle", ".joblib")
_EXPORTERS = {".h": "c", ".onnx": "onnx", ".py": "python"}


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_destination(
    path: Path | None, kinds: Collection[str] | None, in_use: Sequence[StrPath | None]
) -> None:
    """Refuse, before any work, a file that cannot be written, is in use, or is of other `kinds`.

    `in_use` are the run's other files and folders. None for `kinds` means that they are not known.
    """
    if path is None:
        return
    check_writable(path)
    for other in map(Path, filter(None, in_use)):
        # Every table in a folder of predictions is a member's.
        files = other.iterdir() if other.is_dir() and PREDICTIONS in (kinds or ()) else [other]
        if any(_is_same(path, file) for file in files):
            raise EnspruneError(
                f"{path} is already an input or an output of this run. Name another file."
            )
    if kinds is not None:
        check_replaceable(path, kinds)


def _is_same(one: Path, other: Path) -> bool:
    both_exist = one.exists() and other.exists()
    return one.samefile(other) if both_exist else one.resolve() == other.resolve()


def format_for(out: Path | None, given: str | None) -> str | None:
    """The exporter that `--format` names, or that a header's name implies."""
    if given is None and out is not None and suffix_of(out) == ".h":
        return "c"
    return None if given == NATIVE else given


@attrs.frozen
class Destination:
    """The file of `--out`, with the `--format` that the user gave."""

    path: Path
    format: str | None

    @property
    def suffix(self) -> str:
        return suffix_of(self.path)

    @property
    def kinds(self) -> Collection[str] | None:
        """What the file may be already. A plugin's format is known only once it is written."""
        return None if self._takes_format and self.format != NATIVE else RESULTS

    def check(self, pool: FittedPool | Trainer | PoolOutputs) -> None:
        """Refuse, before the work, a file that plainly cannot hold the result."""
        if isinstance(pool, PoolOutputs) and (self.suffix != ".json" or self.format):
            raise EnspruneError(
                "Saved predictions give no model. End --out in .json, and leave out --format."
            )
        if self.format == NATIVE and self.suffix in (*_EXPORTERS, ".ens"):
            raise EnspruneError(
                f"A native model is no {self.suffix} file. Change --out or --format."
            )
        if isinstance(pool, FittedPool):
            self._native_suffix(pool)

    def write(self, model: Any, selection: Selection | list[Selection] | Policy, X: Any) -> None:
        ensemble = ensemble_of(model)
        content = None if ensemble is None else self._content(model, ensemble, X)
        if content is None:
            save(selection if self.suffix == ".json" else model, self.path)
            return
        with replacing(self.path) as scratch:
            scratch.write_bytes(content)

    def _content(self, model: Any, ensemble: PrunedEnsemble, X: Any) -> bytes | None:
        """The file, unless it is one of ensprune's own."""
        pool, suffix = ensemble.pool, self.suffix
        if native := self._native_suffix(pool):
            return _native_file(ensemble, native, X)
        if suffix in _PICKLES or self.format == NATIVE:
            return pickle.dumps(model.export())
        if name := self.format if self._takes_format else _EXPORTERS.get(suffix):
            return Export.of(ensemble, resolve(name, Exporter), X).checked()
        return None

    @property
    def _takes_format(self) -> bool:
        """A plugin's format has no suffix of its own, so it takes any that is not spoken for."""
        is_built_in = self.format in (None, *_EXPORTERS.values())
        return not is_built_in and self.suffix not in (".ens", ".json")

    def _native_suffix(self, pool: FittedPool) -> str | None:
        own, asked = pool.ensembles[0].adapter.suffixes, self.format == NATIVE
        # A .json file is the selection, unless the native format is asked for.
        named = any(self.suffix in adapter.suffixes for adapter in instances("adapter"))
        named = named and (asked or (self.suffix != ".json" and not self._takes_format))
        if named and self.suffix not in own:
            raise EnspruneError(
                f"This {type(pool.model).__name__} has no {self.suffix} file. End --out in .ens."
            )
        if not named and not (asked and own and self.suffix not in _PICKLES):
            return None
        if pool.around:
            around = type(pool.around[0]).__name__
            raise EnspruneError(
                f"A library's own file cannot hold the {around}. End --out in .ens or .pkl."
            )
        return self.suffix if named else own[0]


def _native_file(ensemble: PrunedEnsemble, suffix: str, X: Any) -> bytes:
    """The library's own file, which is read back and compared with the model."""
    adapter, rows = ensemble.pool.adapter, take_rows(X, slice(2000))
    content = adapter.write(ensemble.export(), suffix)
    reopened = open_pool(adapter.read(content))
    if not predictions_match(_before_link(ensemble.pool, rows), _before_link(reopened, rows)):
        raise adapter.broke("write", "wrote a file that predicts differently from the model")
    classes, stored = ensemble.pool.info.classes, reopened.info.classes
    if classes is not None and stored is not None and classes.tolist() != stored.tolist():
        warn(f"A {suffix} file numbers the classes from 0. They are {classes.tolist()[:20]}.")
    return content


def _before_link(pool: FittedPool, X: Any) -> Array:
    """A booster's file omits the class that decides on which scale `predict` answers."""
    if not pool.info.additive:
        return pool.predict(X)
    outputs = pool.outputs(X, False)
    return np.asarray(outputs.scores.sum(axis=0, dtype=float) + outputs.intercept)
