"""One C99 header."""

import hashlib
import re
import textwrap
from collections.abc import Iterable
from importlib import resources
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, EnspruneError, Exporter, TreeEnsemble

from .c_tables import summed_scores, tables_of
from .quantising import quantised
from .scores import Scores

#: The bytes of code and padding, as `gcc -Os` makes them on x86-64, for each part of a header.
_CODE = {"base": 600, "several": 100, "link": 150, "sets": 150, "gaps": 80, "ends": 300}
_TYPES = {
    "float32": "float",
    "float64": "double",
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
        import jinja2

        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            raise EnspruneError(f"name must be a C identifier, such as 'model', got {name!r}.")
        scores = Scores.of(trees)
        source = resources.files(__package__).joinpath("header.h.jinja").read_text(encoding="utf-8")
        environment = jinja2.Environment(
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            undefined=jinja2.StrictUndefined,
        )
        environment.filters |= {"float": _float, "numbers": _numbers, "strings": _strings}
        text = environment.from_string(source).render(
            name=name,
            NAME=name.upper(),
            digest=_NO_DIGEST,
            real="float" if trees.float32 else "double",
            trees=trees,
            scores=scores,
            tables=tables_of(trees, scores),
            types=_TYPES,
            leaf_width=scores.trees[0].values.shape[1],
            categories=dict(zip(trees.categorical_features or (), trees.categories, strict=False)),
        )
        digest = hashlib.sha256(text.encode()).hexdigest()[:8]
        return text.replace(_NO_DIGEST, digest).encode("ascii")

    def run(self, content: bytes, trees: TreeEnsemble, X: Array) -> tuple[Array | None, Array]:
        dtypes, scores, tables = {c: dtype for dtype, c in _TYPES.items()}, Scores.of(trees), {}
        for kind, name, numbers in _TABLE.findall(content.decode()):
            words = numbers.replace("f", "").replace("INFINITY", "inf").split(",")
            tables[name] = np.array(words, dtype=float).astype(dtypes[kind])
        total = summed_scores(tables, scores, X)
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
