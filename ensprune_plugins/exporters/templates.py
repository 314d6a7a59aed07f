"""Filling the templates of source files."""

import functools
from collections.abc import Callable
from typing import Any


@functools.cache
def template(file: str, **filters: Callable[..., Any]) -> Any:
    """Compiled once, as that takes longer than filling it for a small model."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= filters
    return environment.get_template(file)
