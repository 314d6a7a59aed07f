"""Bytes and text from and to files."""

import contextlib
import gzip
import os
import re
import uuid
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..values import EnspruneError, require_memory

StrPath = str | os.PathLike[str]


def read_bytes(path: StrPath) -> bytes:
    """A file's content, unzipped if its name ends in .gz."""
    path = Path(path)
    try:
        require_memory(4 * path.stat().st_size, f"Reading {path}", "Use a sample of its rows.")
        return (
            gzip.decompress(path.read_bytes())
            if path.suffix.lower() == ".gz"
            else path.read_bytes()
        )
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise EnspruneError(f"Cannot read {path}: {cause}. Check the path and the file.") from error


def check_writable(path: StrPath) -> None:
    """Refuse a destination before the work that would be lost on it."""
    path = Path(path)
    if path.is_dir() or not os.access(path.parent, os.W_OK) or not path.parent.is_dir():
        raise EnspruneError(
            f"Cannot write {path}. Name a file in a folder that exists and is writable."
        )


@contextlib.contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """A scratch file that becomes `path` only if the block ends well."""
    check_writable(path)
    scratch = Path(path).with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise EnspruneError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: StrPath, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def as_csv(frame: Any) -> str:
    """CSV in which no text would run as a formula in a spreadsheet."""

    def inert(cell: Any) -> Any:
        risky = isinstance(cell, str) and re.match(r"[=@\t\r]|[+-](?![\d.]*$)", cell)
        return f"'{cell}" if risky else cell

    return str(frame.map(inert).rename(columns=inert).to_csv(index=False, lineterminator="\n"))
