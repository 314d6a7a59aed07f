"""Components in words: for the command line and for the catalogue page."""

import inspect
import itertools
import typing

from ..interfaces.component import ALL_TASKS, fields_of, printed_default
from .catalogue import Entry


def parameters(entry: Entry) -> list[str]:
    """Each parameter with its default, and its options where it has a fixed few."""
    found = []
    for field in fields_of(entry.cls):
        name, default = field.name.replace("_", "-"), printed_default(field)
        options = (
            typing.get_args(field.type) if typing.get_origin(field.type) is typing.Literal else ()
        )
        others = "".join(f" or {option}" for option in options if option != default)
        found.append(name if default is None else f"{name}={default}{others}")
    return found


def needs(entry: Entry) -> str:
    """The pools that it handles and what it reads."""
    cls = entry.cls
    words = ["any pool" if set(cls.tasks) == set(ALL_TASKS) else ", ".join(cls.tasks)]
    words += [*cls.needs, *["trees"] * (cls.kind in ("refiner", "compressor"))]
    if cls.kind in ("measure", "pruner", "fusion") and not cls.supports_mask:
        words.append("no out-of-bag rows")
    return "; ".join(words)


def facts(entry: Entry) -> dict[str, str]:
    cls = entry.cls
    directions = {True: "higher", False: "lower", None: "no direction"}
    found = {
        "Parameters": ", ".join(parameters(entry)),
        "Needs": needs(entry),
        "More diverse": directions[cls.higher_is_diverse]
        if hasattr(cls, "higher_is_diverse")
        else "",
        "Cost": cls.cost,
        "Reference": cls.reference,
        "This project's reading": cls.reading,
    }
    return {key: value for key, value in found.items() if value}


def description(entry: Entry) -> str:
    lines = [f"{key}: {value}" for key, value in ({"Parameters": "none"} | facts(entry)).items()]
    title = f"{entry.kind}:{entry.name}, from {entry.package}"
    return "\n\n".join(
        filter(None, [title, inspect.cleandoc(entry.cls.__doc__ or ""), "\n".join(lines)])
    )


def listing(entries: list[Entry]) -> str:
    names, packages = (
        max((len(getattr(e, key)) for e in entries), default=0) for key in ("name", "package")
    )
    return "\n\n".join(
        "\n".join(
            [kind, *(f"  {e.name:{names}}  {e.package:{packages}}  {e.summary}" for e in group)]
        )
        for kind, group in itertools.groupby(entries, lambda entry: entry.kind)
    )
