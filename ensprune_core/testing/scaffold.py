"""Writing a new plugin package."""

import importlib.util
import keyword
import re
from importlib import resources
from pathlib import Path

import jinja2

from ..io.files import check_writable
from ..registry import entries
from ..registry.catalogue import canonical
from ..values import EnspruneError


def write_package(name: str, kind: str, parent: Path) -> Path:
    """Write `parent/name`: a package that registers a working component of that name."""
    folder, taken = parent / name, [entry.name for entry in entries(kind)]
    name, kind = canonical(name), canonical(kind)
    module = name.replace("-", "_")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name):
        raise EnspruneError(
            f"The name {name!r} must be a letter, then letters, digits or single hyphens."
        )
    if folder.exists():
        raise EnspruneError(f"{folder} exists. Move it, or choose another name.")
    if (
        name in taken
        or keyword.iskeyword(module)
        or importlib.util.find_spec(module)
        or name == "ensprune"
    ):
        raise EnspruneError(
            f"A {kind} or a Python module is already named '{name}'. Choose another name."
        )
    check_writable(folder)
    words = {
        "name": name,
        "kind": kind,
        "module": module,
        "cls": name.title().replace("-", "") + kind.title(),
    }
    templates = resources.files(__package__) / "templates"
    loader = jinja2.FunctionLoader(lambda file: (templates / file).read_text(encoding="utf-8"))
    environment = jinja2.Environment(loader=loader, keep_trailing_newline=True)
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"src/{module}/__init__.py": f"{kind}.py",
        f"tests/test_{module}.py": "test.py",
    }
    for path, template in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(
            environment.get_template(f"{template}.jinja").render(words), encoding="utf-8"
        )
    return folder
