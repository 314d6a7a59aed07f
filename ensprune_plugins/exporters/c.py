"""One C99 header."""

import hashlib
import re
import textwrap
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, EnspruneError, Exporter, TreeEnsemble

from .c_tables import Tables, summed_scores, tables_of
from .quantising import quantised
from .scores import Scores
from .templates import template

#: The bytes of code and padding, as `gcc -Os` makes them on x86-64, for each part of a header.
_CODE = {"base": 600, "several": 100, "link": 150, "sets": 150, "gaps": 80, "ends": 300}
_TYPES = {
    "float32": "float",
    "float64": "double",
    "int32": "int32_t",
    "uint8": "uint8_t",
    "uint16": "uint16_t",
    "uint32": "uint32_t",
}
#: Names end in a hash of the header, so that a linker never takes one model's for another's.
_NO_DIGEST = "\0"
_TABLE = re.compile(
    r"^\w+_TABLE\([a-z]+\) (\w+) \w+_([a-z]+)_\w{8}\[\d+\] = \{(.*?)\};", re.MULTILINE | re.DOTALL
)


@attrs.define(kw_only=True)
class CHeader(Exporter):
    """A C99 header of constant tables, with no heap, no recursion and no library but `math.h`.

    A split takes 6 to 8 bytes, or 4 more in 64 bits. A leaf takes a float for each value, or a byte
    once it is quantised.
    """

    exits_early = True

    def write(self, trees: TreeEnsemble, name: str) -> bytes:
        scores = Scores.of(trees)
        real = "float" if trees.float32 else "double"
        return header(name, trees, scores, tables_of(trees, scores), real=real, units=None)

    def run(self, content: bytes, trees: TreeEnsemble, X: Array) -> tuple[Array | None, Array]:
        scores = Scores.of(trees)
        total = summed_scores(tables_in(content), scores, X)
        labels = None if trees.classes is None else trees.classes[scores.decide(total)]
        return labels, scores.predict(total)

    def size(self, trees: TreeEnsemble) -> int:
        """The tables, and an allowance for the code."""
        tables = tables_of(trees, scores := Scores.of(trees))
        parts = ["base", *tables.keys() & _CODE.keys()]
        if scores.width > 1:
            has_link = scores.n_classes > 0 or scores.link != "identity"
            parts += ["several", *["link"] * has_link]
        return sum(table.nbytes for table in tables.values()) + sum(_CODE[part] for part in parts)

    def quantised(self, trees: TreeEnsemble) -> TreeEnsemble:
        return quantised(trees)


def header(name: str, trees: TreeEnsemble, scores: Scores, tables: Tables, **more: Any) -> bytes:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise EnspruneError(f"name must be a C identifier, such as 'model', got {name!r}.")
    text: str = template("header.h.jinja", float=_float, numbers=_numbers, strings=_strings).render(
        name=name,
        NAME=name.upper(),
        digest=_NO_DIGEST,
        trees=trees,
        scores=scores,
        tables=tables,
        types=_TYPES,
        leaf_width=scores.trees[0].values.shape[1],
        categories=dict(zip(trees.categorical_features or (), trees.categories, strict=False)),
        **more,
    )
    digest = hashlib.sha256(text.encode()).hexdigest()[:8]
    return text.replace(_NO_DIGEST, digest).encode("ascii")


def tables_in(content: bytes) -> Tables:
    """Those of a header, read back from its text."""
    dtypes, tables = {c: dtype for dtype, c in _TYPES.items()}, {}
    for kind, name, numbers in _TABLE.findall(content.decode()):
        words = numbers.replace("f", "").replace("INFINITY", "inf").split(",")
        tables[name] = np.array(words, dtype=float).astype(dtypes[kind])
    return tables


def _float(value: float) -> str:
    """The shortest literal that gives this 32-bit float."""
    text = str(np.float32(value))
    return text.replace("inf", "INFINITY") if "inf" in text else f"{text}f"


def _numbers(table: Array) -> str:
    words = [str(number).replace("inf", "INFINITY") for number in table.tolist()]
    words = list(map(_float, table)) if table.dtype == np.float32 else words
    return textwrap.fill(
        ", ".join(words),
        100,
        initial_indent="    ",
        subsequent_indent="    ",
        break_on_hyphens=False,
    )


def _strings(values: Iterable[Any]) -> str:
    """UTF-8, with an octal escape for any byte that could end the string or start a trigraph."""

    def quoted(text: str) -> str:
        escaped = re.sub(rb"[^\w .,:+=()-]", lambda found: b"\\%03o" % ord(found[0]), text.encode())
        return f'"{escaped.decode()}"'

    return "{" + ", ".join(quoted("(unused)" if v is None else str(v)) for v in values) + "}"
