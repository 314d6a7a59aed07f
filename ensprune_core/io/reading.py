"""What the user said of a file. Whatever is left out, the file must settle."""

import codecs
import contextlib
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from ..values import EnspruneError
from ..values.errors import suggest
from .spellings import tidy


def _as_names(names: Any) -> list[str]:
    return [str(names)] if isinstance(names, str | int) else list(map(str, names))


def _as_character(sep: str | None) -> str | None:
    return sep and {"tab": "\t", "\\t": "\t", "space": " "}.get(sep, str(sep))


@attrs.frozen(kw_only=True)
class Reading:
    """The options of `read_table`, `read_predictions` and the commands, which document them."""

    target: str | None = attrs.field(default=None, converter=attrs.converters.optional(str))
    id_column: str | None = None
    drop: Sequence[str] = attrs.field(default=(), converter=_as_names)
    task: str | None = None
    header: bool | None = None
    sep: str | None = attrs.field(default=None, converter=_as_character)
    decimal: str | None = None
    encoding: str | None = None
    day_first: bool | None = None
    match_case: bool | None = None
    zero_based: bool | None = None
    codes: bool = False
    logits: bool = False
    positive_class: Any = None
    segments: str | None = None
    #: Those of the columns that held predictions in the members' files that were selected on.
    headings: Sequence[str] = ()

    def __attrs_post_init__(self) -> None:
        if self.task not in (None, "classification", "regression"):
            raise EnspruneError(
                f"The task must be classification or regression, got {self.task!r}."
            )
        for name in ("header", "day_first", "match_case", "zero_based", "codes", "logits"):
            if not isinstance(given := getattr(self, name), bool | np.bool_ | None):
                raise EnspruneError(f"{name} must be True or False, got {given!r}.")
        if self.sep is not None and (len(self.sep) != 1 or self.sep in '"\r\n'):
            raise EnspruneError(f"sep must be one character, 'tab' or 'space', got {self.sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise EnspruneError(f"decimal must be '.' or ',', got {self.decimal!r}.")
        try:
            codecs.encode("", self.encoding or "utf-8")
        except (LookupError, TypeError):
            raise EnspruneError(
                f"No encoding is named {self.encoding!r}. Give one such as utf-8 or cp1250."
            ) from None

    @classmethod
    def among(cls, given: Mapping[str, Any]) -> Self:
        """From those of a function's arguments that are about reading."""
        return cls(**{n: given[n] for n in attrs.fields_dict(cls) if given.get(n) is not None})

    def id_among(self, names: Sequence[str]) -> list[str] | None:
        """The id that the user named, none for the word "none", or None to look for one."""
        if self.id_column is None:
            return None
        return [] if self.id_column == "none" else [column_named(names, self.id_column)]

    def dropped_among(self, names: Sequence[str]) -> set[str]:
        return {column_named(names, name) for name in self.drop}


def column_named(names: Sequence[str], wanted: object) -> str:
    """The column of that name, else of that name in another case, else at that position."""
    if (wanted := tidy(str(wanted))) in names:
        return wanted
    if len(alike := [name for name in names if name.lower() == wanted.lower()]) == 1:
        return alike[0]
    if wanted.isdecimal() and int(wanted) < len(names):
        return names[int(wanted)]
    raise EnspruneError(f"No column is named '{wanted}'.{suggest(wanted, names)}")


@contextlib.contextmanager
def naming(file: object) -> Iterator[None]:
    """Name the file in whatever a reader refuses."""
    try:
        yield
    except UnicodeError as error:
        raise EnspruneError(
            f"Cannot read {file}. It is not text in the encoding that it was read in. Name the "
            "right one with --encoding, or save it as CSV, xlsx or Parquet."
        ) from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise EnspruneError(f"Cannot read {file}: {cause}. Check the path and the file.") from error
    except (ValueError, KeyError, OverflowError) as error:
        if str(error).startswith("Cannot read"):
            raise
        raise EnspruneError(f"Cannot read {file}. {error}") from error
