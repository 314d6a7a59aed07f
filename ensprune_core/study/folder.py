"""A study's folder: one file for each finished cell, and a record of the set-up."""

import contextlib
import json
import platform
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import attrs

from ..io.files import StrPath, write_text
from ..io.selections import plain
from ..registry import entries
from ..values import EnspruneError
from .protocol import Result

FORMAT, VERSION = "ensprune-study", 1
#: The files that a finished study writes, besides its record and its cells.
WRITTEN = (
    "results.csv",
    "report.html",
    *(f"{name}.{form}" for name in ("summary", "pairs") for form in ("csv", "md", "tex")),
)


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
    path: Path
    versions: dict[str, str]

    #: The set-up of the last run, if there was one.
    earlier: dict[str, Any] = attrs.Factory(dict)

    @classmethod
    @contextlib.contextmanager
    def open(cls, given: StrPath, inputs: Sequence[StrPath]) -> Iterator["Folder"]:
        """Lock the folder. It is refused if the study would replace a file that is not its own."""
        from filelock import FileLock, Timeout

        path = Path(given).absolute()
        record, taken = path / "study.json", {Path(file).resolve() for file in inputs}
        try:
            old = json.loads(record.read_bytes()) if record.exists() else {}
            if record.exists() and (old["format"] != FORMAT or old["version"] > VERSION):
                raise ValueError("its study.json is another program's, or a later release's")
            for file in (path / name for name in WRITTEN):
                if file.exists() and (not old or file.resolve() in taken):
                    raise ValueError(
                        f"its {file.name} is not a study's result, and would be replaced"
                    )
            (path / "cells").mkdir(parents=True, exist_ok=True)
            lock = FileLock(path / ".lock").acquire(blocking=False)
        except Timeout:
            raise EnspruneError(
                f"Another study is running in {given}. Wait for it, or name another folder."
            ) from None
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise EnspruneError(
                f"Cannot keep a study in {given}: {error}. Name another folder."
            ) from error
        with lock:
            yield cls(path, versions(), old)

    def record(self, set_up: dict[str, Any]) -> None:
        document = {"format": FORMAT, "version": VERSION, "versions": self.versions, **set_up}
        write_text(self.path / "study.json", json.dumps(document, indent=2, default=plain) + "\n")

    def keep(self, key: str, result: Result) -> None:
        write_text(
            self.path / "cells" / f"{key}.json",
            json.dumps({"result": result, "versions": self.versions}),
        )

    def find(self, key: str) -> tuple[Result, bool] | None:
        """A finished cell, and whether other versions made it. A failed one runs again."""
        try:
            stored = json.loads((self.path / "cells" / f"{key}.json").read_bytes())
            result, made_with = stored["result"], stored["versions"].items()
            if result["error"] or not {"size", "score", "first_k", "seconds"} <= result.keys():
                return None
        except (OSError, ValueError, KeyError, TypeError, AttributeError):  # It is damaged.
            return None
        return result, any(self.versions.get(name, own) != own for name, own in made_with)
