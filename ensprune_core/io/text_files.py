"""A data file that is read as a stream, as often as needed."""

import codecs
import contextlib
import gzip
import io
import itertools
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from ..values import EnspruneError
from .files import StrPath, read_bytes

FIRST_LINES = 1000
_BLOCK = 1 << 18


@attrs.frozen
class DataFile:
    """A path, unzipped if its name ends in .gz. What a pipe gave is kept, to be read again."""

    path: Path
    piped: bytes | None

    @classmethod
    def at(cls, path: StrPath) -> "DataFile":
        return cls(Path(path), None if Path(path).is_file() else read_bytes(path))

    @contextlib.contextmanager
    def open(self) -> Iterator[Any]:
        try:
            with self.path.open("rb") if self.piped is None else io.BytesIO(self.piped) as raw:
                is_zipped = self.path.suffix.lower() == ".gz" and raw.read(2) == b"\x1f\x8b"
                raw.seek(0)
                yield gzip.GzipFile(fileobj=raw) if is_zipped else raw
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise EnspruneError(f"Cannot read {self.path}: {cause}. Check the file.") from error

    def blocks(self, start: int) -> Iterator[bytes]:
        with self.open() as raw:
            raw.seek(start)
            yield from iter(lambda: raw.read(_BLOCK), b"")


@attrs.frozen
class TextFile:
    file: DataFile
    encoding: str

    @classmethod
    def of(cls, file: DataFile, encoding: str | None) -> "TextFile":
        if encoding is None:
            import charset_normalizer

            candidates = ["utf_8", "utf_16", "cp1252"]
            matches = charset_normalizer.from_bytes(
                _telling_block(file), cp_isolation=candidates, threshold=100
            )
            encoding = next(
                (name for name in candidates if name in [m.encoding for m in matches]), "utf_8"
            )
        return cls(file, encoding)

    @contextlib.contextmanager
    def open(self) -> Iterator[io.TextIOWrapper]:
        encoding = "utf-8-sig" if codecs.lookup(self.encoding).name == "utf-8" else self.encoding
        with self.file.open() as raw:
            try:
                yield io.TextIOWrapper(raw, encoding)
            except UnicodeError as error:
                raise self._not_text() from error

    @contextlib.contextmanager
    def after(self, n_lines: int) -> Iterator[dict[str, Any]]:
        """The arguments with which `pandas.read_csv` reads the rest. It is fastest on a path."""
        with self.open() as stream:
            skipped = "".join(itertools.islice(stream, n_lines))
            is_plain = self.file.piped is None and self.file.path.suffix.lower() != ".gz"
            # pandas would count a quoted line break, or a blank line, in its own way.
            if (
                is_plain
                and n_lines == 1
                and skipped.strip()
                and not skipped.count('"') % 2
                and stream.newlines != "\r"
            ):
                options = {"skiprows": 1, "encoding": stream.encoding, "compression": None}
                # Looking out for spaces slows the parser by a third.
                options["skipinitialspace"] = any(b" " in b for b in self.file.blocks(len(skipped)))
                yield {"filepath_or_buffer": self.file.path.resolve(), **options}
            else:
                yield {"filepath_or_buffer": stream, "skipinitialspace": True}

    def first_lines(self) -> list[str]:
        """Up to a thousand. They end outside quotes, since a cell may hold line breaks."""
        with self.open() as stream:
            lines = list(itertools.islice(stream, FIRST_LINES))
            for line in itertools.islice(stream, FIRST_LINES * ("".join(lines).count('"') % 2)):
                lines.append(line)
                if line.count('"') % 2:
                    break
        if any("\0" in line for line in lines):
            raise self._not_text()
        return lines

    def _not_text(self) -> EnspruneError:
        return EnspruneError(
            f"It holds NUL bytes, or is not text in {self.encoding}. Name its encoding with "
            "--encoding, or save it as CSV, xlsx or Parquet."
        )


def _telling_block(file: DataFile) -> bytes:
    """The first block of bytes that is not plain ASCII, up to the end of a character."""
    with file.open() as raw:
        block = next((b for b in iter(lambda: raw.read(_BLOCK), b"") if not b.isascii()), b"")
        while not block[-1:].isascii() and (more := raw.read(2)):
            block += more
    return bytes(block)
