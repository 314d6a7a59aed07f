"""Filling the templates of source files."""

from collections.abc import Callable
from importlib import resources
from typing import Any


def rendered(file: str, filters: dict[str, Callable[..., Any]], /, **values: Any) -> str:
    import jinja2

    environment = jinja2.Environment(
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= filters
    source = resources.files(__package__).joinpath(file).read_text(encoding="utf-8")
    return environment.from_string(source).render(**values)
