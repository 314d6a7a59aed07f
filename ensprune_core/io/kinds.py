"""What kind of file a path holds, so that an output only ever replaces an earlier one like it."""

import gzip
import re
import zlib
from collections.abc import Collection
from pathlib import Path

from ..values import EnspruneError

REPORT, PREDICTIONS = "an ensprune report", "a table of predictions"
_PACKAGES = rb"(sklearn|imblearn|xgboost|lightgbm|catboost)\."
#: How each kind of result that `ensprune prune` writes begins.
RESULTS = {
    "an ensprune model": rb"PK.{28}ensprune\.json",
    "an ensprune selection": rb'\{\s*"format":\s*"ensprune-selection"',
    "an ensprune policy": rb'\{\s*"format":\s*"ensprune-policy"',
    "a C header from ensprune": rb"/\* [^\n]*written by ensprune",
    "a Python module from ensprune": rb'"""[^\n]*written by ensprune',
    "an ONNX model": rb"\x08.\x12",
    "a LightGBM model": rb"tree\r?\nversion=",
    "an XGBoost model": rb"\{.{0,12}learner",
    "a CatBoost model": rb"CBM1",
    "a pickled model": rb"\x80.{1,12}" + _PACKAGES,
}
_KINDS = RESULTS | {
    REPORT: rb"<!doctype html>.*?default-src 'none'; img-src data:",
    "a GraphML file": rb"<\?xml[^>]*>\s*<graphml",
    # In CSV, JSON and Parquet. The column comes first, or after an id.
    PREDICTIONS: (
        rb"([^\n]*,)?prediction(_0)?[,\n]|\[\n\{[^\n]*\"prediction(_0)?\":"
        rb"|PAR1.*prediction(_0)?[\x00-\x2f]"
    ),
}
_LOOKED_AT = 1 << 20


def kind_of(path: Path) -> str | bytes:
    """One of the kinds above. Any other, such as a plugin's format, goes by its first bytes."""
    with path.open("rb") as raw:
        is_zipped = raw.read(2) == b"\x1f\x8b"
    try:
        with gzip.open(path) if is_zipped else path.open("rb") as file:
            content = file.read(_LOOKED_AT)
            if content.startswith(b"PAR1"):  # Parquet names its columns at the end.
                file.seek(max(4, file.seek(0, 2) - _LOOKED_AT))
                content = b"PAR1" + file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return b"\x1f\x8b"
    known = (kind for kind, start in _KINDS.items() if re.match(start, content, re.DOTALL))
    return next(known, content[:8])


def check_replaceable(path: Path, kinds: Collection[str | bytes]) -> None:
    """Refuse to replace a file that holds something, unless that is one of these kinds."""
    if not path.is_file() or not path.stat().st_size or (kind := kind_of(path)) in kinds:
        return
    held = kind if isinstance(kind, str) else "something else"
    raise EnspruneError(
        f"{path} holds {held}, which writing this result there would destroy. Name another file, "
        "or delete that one first."
    )
