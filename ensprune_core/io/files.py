"""Bytes and text from and to files."""

import contextlib
import gzip
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..values import EnspruneError, require_memory
from .kinds import check_replaceable, kind_of

StrPath = str | os.PathLike[str]


def read_bytes(path: StrPath) -> bytes:
    """A file's content, unzipped if it is gzipped."""
    path = Path(path)
    try:
        require_memory(4 * path.stat().st_size, f"Reading {path}", "Use a sample of its rows.")
        content = path.read_bytes()
        return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise EnspruneError(f"Cannot read {path}: {cause}. Check the path and the file.") from error


def check_writable(path: StrPath) -> None:
    """Refuse a destination before the work that would be lost on it."""
    target = Path(path).resolve()
    writable = target.parent.is_dir() and os.access(target.parent, os.W_OK)
    if not writable or (target.exists() and not target.is_file()):
        raise EnspruneError(
            f"Cannot write {path}. Name a file in a folder that exists and is writable."
        )


@contextlib.contextmanager
def replacing(path: StrPath, *, is_own: bool = False) -> Iterator[Path]:
    """A scratch file that becomes `path` only if the block ends well, gzipped if `path` says so.

    It replaces only a file of the same kind, unless the caller knows that file as its own. That
    keeps its permissions, and a link keeps pointing at it.
    """
    check_writable(path)
    target = Path(path).resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        scratch.touch(0o600 if target.exists() else 0o666)
        yield scratch
        if not is_own:
            check_replaceable(Path(path), [kind_of(scratch)])
        if Path(path).suffix.lower() == ".gz":
            scratch.write_bytes(gzip.compress(scratch.read_bytes(), mtime=0))
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        raise EnspruneError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: StrPath, text: str, *, is_own: bool = False) -> None:
    with replacing(path, is_own=is_own) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def as_csv(frame: Any, header: bool = True) -> str:
    """CSV in which no text would run as a formula in a spreadsheet."""

    def inert(cell: Any) -> Any:
        risky = isinstance(cell, str) and re.match(r"[=@\t\r]|[+-](?![\d.]*$)", cell)
        return f"'{cell}" if risky else cell

    frame = frame.copy(deep=False)
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype.kind not in "biufM":
            frame.isetitem(position, column.astype(object).map(inert))
    return str(frame.rename(columns=inert).to_csv(index=False, header=header, lineterminator="\n"))
