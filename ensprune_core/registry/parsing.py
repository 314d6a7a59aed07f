"""The grammar of name strings. They are parsed, never evaluated."""

import json
import re
from collections.abc import Callable
from typing import Any

import attrs

from ..interfaces.component import KEYWORDS
from ..values import EnspruneError
from ..values.limits import MAX_NAME_DEPTH, MAX_NAME_LENGTH

_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|inf)(?![\w.-]))
      | (?P<word>[A-Za-z_][\w:.-]*)
      | (?P<text>"(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"|'[^']*')
      | (?P<mark>[()\[\],=])
      | (?P<end>\Z)
    )""",
    re.VERBOSE,
)


@attrs.frozen
class Call:
    """A bare word, or a word with arguments."""

    name: str
    arguments: dict[str, Any] = attrs.Factory(dict)


def parse(text: str) -> Call:
    """Parse `name(key=value, ...)`. Values are numbers, keywords, text, lists and calls."""
    if len(text) > MAX_NAME_LENGTH:
        raise EnspruneError(
            f"A name string has at most {MAX_NAME_LENGTH:,} characters, and this one has "
            f"{len(text):,}. Build the component in Python instead."
        )
    parser = _Parser(text)
    call = parser.call(parser.expect("word", "a name"), 1)
    parser.expect("end", "the end")
    return call


@attrs.define
class _Parser:
    text: str
    at: int = 0

    def take(self, wanted: str) -> str | None:
        """Consume the next token if it is the mark, or of the group, that is wanted."""
        match = _TOKEN.match(self.text, self.at)
        if match is None or wanted not in (match.lastgroup, match["mark"]):
            return None
        self.at = match.end()
        return match[0].strip()

    def expect(self, wanted: str, description: str) -> str:
        if (token := self.take(wanted)) is None:
            raise EnspruneError(
                f"Cannot read {self.text[:200]!r}: expected {description} at character "
                f"{self.at + 1}. The form is name(parameter=value, ...)."
            )
        return token

    def items(self, close: str, item: Callable[[], Any], depth: int) -> list[Any]:
        if depth > MAX_NAME_DEPTH:
            raise EnspruneError(
                f"A name string nests at most {MAX_NAME_DEPTH} deep. Build it in Python instead."
            )
        found = []
        while self.take(close) is None:
            found.append(item())
            if self.take(",") is None:
                self.expect(close, f"',' or '{close}'")
                break
        return found

    def call(self, name: str, depth: int) -> Call:
        arguments: dict[str, Any] = {}

        def argument() -> None:
            key = self.expect("word", "a parameter's name").lower().replace("-", "_")
            self.expect("=", "'='")
            if key in arguments:
                raise EnspruneError(f"'{name}' is given '{key}' twice. Keep one.")
            arguments[key] = self.value(depth + 1)

        if self.take("("):
            self.items(")", argument, depth)
        return Call(name, arguments)

    def value(self, depth: int) -> Any:
        if number := self.take("number"):
            return int(number) if re.fullmatch(r"[-+]?\d{1,18}", number) else float(number)
        if text := self.take("text"):
            return json.loads(text, strict=False) if text[0] == '"' else text[1:-1]
        if self.take("["):
            return self.items("]", lambda: self.value(depth + 1), depth)
        word = self.expect("word", "a value")
        return KEYWORDS[word.lower()] if word.lower() in KEYWORDS else self.call(word, depth)
