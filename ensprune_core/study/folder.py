"""A study's folder: one file for each finished cell, and a record of the set-up."""

import json
import platform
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

    @classmethod
    def open(cls, path: StrPath) -> "Folder":
        folder = cls(Path(path).absolute(), versions())
        record = folder.path / "study.json"
        try:
            old = json.loads(record.read_bytes()) if record.exists() else None
            if old is None and any(
                (folder.path / name).exists() for name in ("results.csv", "report.html")
            ):
                raise ValueError("it holds results that are not a study's, which would be replaced")
            if old is not None and (old["format"] != FORMAT or old["version"] > VERSION):
                raise ValueError("its study.json is another program's, or a later release's")
            (folder.path / "cells").mkdir(parents=True, exist_ok=True)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise EnspruneError(
                f"Cannot keep a study in {path}: {error}. Name another folder."
            ) from error
        return folder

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
            result, made_with = stored["result"], stored["versions"]
        except (OSError, ValueError, KeyError):
            return None
        differs = any(
            self.versions.get(name, version) != version for name, version in made_with.items()
        )
        return None if result["error"] else (result, differs)
