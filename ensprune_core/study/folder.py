"""A study's folder: its finished cells, its findings, and a record of the set-up."""

import contextlib
import json
import platform
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import attrs

from ..io.files import StrPath, replacing, write_text
from ..io.selections import plain
from ..migrations import VERSIONS
from ..migrations.studies import upgraded_record
from ..registry import entries
from ..values import EnspruneError
from .folds import Result
from .scores import Predictions

FORMAT, VERSION = "ensprune-study", VERSIONS["study"]
#: The findings that every study writes.
_ALWAYS_WRITTEN = ["results.csv", "report.html"] + [
    f"{name}.{form}" for name in ("summary", "pairs", "table") for form in ("csv", "md", "tex")
]
_FINDING = re.compile(r"(figures/)?[\w-]+\.(csv|md|tex|html|pdf)")
_DAMAGE = (OSError, ValueError, KeyError, TypeError, AttributeError, EOFError)


def versions() -> dict[str, str]:
    """Of Python, the libraries that decide results, and every installed plugin package."""
    packages = {"numpy", "scikit-learn", "scipy", "networkx", "optuna", "pandas"}
    packages |= {entry.package for entry in entries()}
    found = {
        name: dist.version
        for name in sorted(packages)
        for dist in metadata.distributions(name=name)
    }
    return {"python": platform.python_version(), **found}


@attrs.frozen
class Folder:
    """`earlier` is the record of the last run, and `inputs` are the files that this one reads."""

    path: Path
    versions: dict[str, str]
    earlier: dict[str, Any] = attrs.Factory(dict)
    inputs: frozenset[Path] = frozenset()

    @classmethod
    @contextlib.contextmanager
    def open(cls, given: StrPath, inputs: Sequence[StrPath]) -> Iterator["Folder"]:
        """Lock the folder. It is refused if the study would replace a file that is not its own."""
        from filelock import FileLock, Timeout

        path = Path(given).expanduser().absolute()
        record = path / "study.json"
        try:
            old = upgraded_record(json.loads(record.read_bytes())) if record.exists() else {}
            if record.exists() and (old["format"] != FORMAT or old["version"] > VERSION):
                raise ValueError("its study.json is another program's, or a later release's")
            folder = cls(path, versions(), old, frozenset(Path(file).resolve() for file in inputs))
            folder._check_free(_ALWAYS_WRITTEN)
            for name in ("cells", "predictions"):
                (path / name).mkdir(parents=True, exist_ok=True)
            lock = FileLock(path / ".lock").acquire(blocking=False)
        except Timeout:
            raise EnspruneError(
                f"Another study is running in {given}. Wait for it, or name another folder."
            ) from None
        except EnspruneError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise EnspruneError(
                f"Cannot keep a study in {given}: {error}. Name another folder."
            ) from error
        with lock:
            yield folder

    @property
    def _own_files(self) -> set[str]:
        own = filter(_FINDING.fullmatch, self.earlier.get("files", ()))
        return {name for name in own if (self.path / name).resolve() not in self.inputs}

    def _check_free(self, names: Iterable[str]) -> None:
        for name in sorted(set(names) - self._own_files):
            if (self.path / name).exists():
                raise EnspruneError(
                    f"Cannot keep a study in {self.path}: its {name} is not a study's result, and "
                    "would be replaced. Move that file, or name another folder."
                )

    def record(self, set_up: dict[str, Any], files: Iterable[str] = ()) -> None:
        document = {"format": FORMAT, "version": VERSION, "versions": self.versions, **set_up}
        text = json.dumps(document | {"files": sorted(files)}, indent=2, default=plain)
        write_text(self.path / "study.json", text + "\n", is_own=True)

    def publish(self, findings: dict[str, bytes], set_up: dict[str, Any]) -> None:
        """Write the findings, and delete those of an earlier run that they do not replace."""
        self._check_free(findings)
        self.record(set_up, self._own_files | findings.keys())
        for name, content in findings.items():
            (self.path / name).parent.mkdir(exist_ok=True)
            with replacing(self.path / name, is_own=True) as scratch:
                scratch.write_bytes(content)
        for name in self._own_files - findings.keys():
            (self.path / name).unlink(missing_ok=True)
        self.record(set_up, findings)

    def keep(self, key: str, result: Result) -> None:
        cell = self.path / "cells" / f"{key}.json"
        cell.unlink(missing_ok=True)  # So that it never stands beside another run's predictions.
        rest = {name: value for name, value in result.items() if name != "predictions"}
        if "predictions" in result:
            with replacing(self._predictions(key), is_own=True) as scratch:
                scratch.write_bytes(result["predictions"].to_bytes())
        write_text(cell, json.dumps({"result": rest, "versions": self.versions}), is_own=True)

    def find(self, key: str) -> Result | None:
        """A stored cell, with whether `other_versions` made it. None if absent or damaged."""
        try:
            stored = json.loads((self.path / "cells" / f"{key}.json").read_bytes())
            result, made_with = stored["result"], stored["versions"].items()
            if not {"size", "score", "first_k", "seconds", "error"} <= result.keys():
                return None
        except _DAMAGE:
            return None
        differs = any(self.versions.get(name, own) != own for name, own in made_with)
        return dict(result, other_versions=differs)

    def predictions(self, key: str) -> Predictions | None:
        try:
            return Predictions.from_bytes(self._predictions(key).read_bytes())
        except (*_DAMAGE, zipfile.BadZipFile, zlib.error):
            return None

    def _predictions(self, key: str) -> Path:
        return self.path / "predictions" / f"{key}.npz"
