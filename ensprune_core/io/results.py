"""Writing what `ensprune prune --out` asks for, by the file's suffix."""

import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..values import EnspruneError, Selection
from .files import StrPath, check_writable, replacing
from .storage import save


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_destinations(paths: Sequence[Path | None], sources: Sequence[StrPath | None]) -> None:
    """Refuse, before any work, a destination that cannot be written or is otherwise in use."""
    taken = {Path(source).resolve() for source in sources if source is not None}
    for path in filter(None, paths):
        check_writable(path)
        if path.resolve() in taken:
            raise EnspruneError(
                f"{path} is already an input or an output of this run. Name another file."
            )
        taken.add(path.resolve())


def check_result_format(out: Path | None, has_model: bool) -> None:
    if out is not None and not has_model and suffix_of(out) != ".json":
        raise EnspruneError("Saved predictions give a selection, not a model. End --out in .json.")


def write_result(model: Any, selection: Selection | list[Selection], X: Any, path: Path) -> None:
    suffix = suffix_of(path)
    if suffix not in (".onnx", ".pkl", ".pickle", ".joblib"):
        save(selection if suffix == ".json" else model, path)
        return
    content = (
        model.to_onnx(X).SerializeToString() if suffix == ".onnx" else pickle.dumps(model.export())
    )
    with replacing(path) as scratch:
        scratch.write_bytes(content)
