"""A program written against a release keeps working: its calls bind, and its names exist."""

import ast
import functools
import inspect
import re

import pytest
from generated import MODULES, commands, surface
from helpers import ROOT

from ensprune_core import components
from ensprune_core.interfaces.component import fields_of, printed_default

PINNED = (ROOT / "tests" / "surface.txt").read_text(encoding="utf-8").splitlines()
POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def broken_calls(released, function):
    """The ways in which a call written for the signature `released` fails on `function`."""
    old = ast.parse(f"def f{released}: pass").body[0].args
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    now = inspect.Signature(parameters)
    positional, keywords = ([a.arg for a in group] for group in (old.args, old.kwonlyargs))
    defaults = dict(zip(positional[::-1], old.defaults[::-1], strict=False))
    defaults |= {k: d for k, d in zip(keywords, old.kw_defaults, strict=True) if d is not None}
    problems = []
    if [p.name for p in parameters if p.kind in POSITIONAL][: len(positional)] != positional:
        problems.append("the positional arguments moved")
    every = [*positional, *keywords, *["any_other_keyword"] * bool(old.kwarg)]
    for names in (every, [name for name in positional + keywords if name not in defaults]):
        try:
            now.bind(**dict.fromkeys(names))
        except TypeError as error:
            problems.append(str(error))
    for name, default in defaults.items():
        value = ast.literal_eval(default)  # `...` stands for a default that cannot be printed.
        if value is not ... and name in now.parameters and now.parameters[name].default != value:
            problems.append(f"the default of {name} changed")
    return problems


def python_problems(line):
    path, bracket, signature = line.partition("(")
    module, *names = path.split(".")
    if names[0] not in MODULES[module].__all__:
        return ["no longer public"]
    try:
        thing = functools.reduce(getattr, names, MODULES[module])
    except AttributeError as error:
        return [str(error)]
    return broken_calls(bracket + signature, thing) if bracket else []


def component_problems(line):
    kind, name, parameter, values = re.fullmatch(
        r"(\w+):([\w-]+)(?:\(([\w-]+)(?:=(.*))?\))?", line
    ).groups()
    if (cls := components(kind).get(name)) is None:
        return ["no such component"]
    if parameter is None:
        return []
    field = {f.name: f for f in fields_of(cls)}.get(parameter.replace("-", "_"))
    if field is None:
        return ["no such parameter"]
    default, *others = (values or "").split(" or ")
    problems = [f"{value} is gone" for value in others if value not in field.type.__args__]
    return problems + ["the default changed"] * (default != (printed_default(field) or ""))


def command_problems(line):
    known = {path for path, _ in commands()} | {
        f"{path} {flag}"
        for path, command in commands()
        for parameter in command.params
        for flag in (*parameter.opts, *parameter.secondary_opts)
    }
    return [] if line in known else ["no such command or flag"]


def problems_of(line):
    if line.startswith("ensprune "):
        return command_problems(line)
    return component_problems(line) if re.match(r"\w+:", line) else python_problems(line)


def test_everything_released_still_works():
    assert {line: found for line in PINNED if (found := problems_of(line))} == {}


def test_nothing_becomes_public_by_accident():
    assert not set(surface()) - set(PINNED), "if these are meant to be public, run generated.py"


@pytest.mark.parametrize(
    ("function", "breaks"),
    [
        (lambda a, b=1, *, c=None: 0, False),
        (lambda a, b=1, new=2, *, c=None, newer=3: 0, False),
        (lambda a, b=1, c=None: 0, False),
        (lambda a, new=0, b=1, *, c=None: 0, True),
        (lambda a, b=1: 0, True),
        (lambda a, b=2, *, c=None: 0, True),
        (lambda a, b, *, c=None: 0, True),
        (lambda a, b=1, *, c=None, required: 0, True),
        (lambda a, /, b=1, *, c=None: 0, True),
    ],
)
def test_only_a_change_that_breaks_a_call_counts(function, breaks):
    assert bool(broken_calls("(a, b=1, *, c=None)", function)) == breaks


@pytest.mark.parametrize(
    "line",
    [
        "ensprune prune --absent",
        "pruner:absent",
        "pruner:top-k(absent=1)",
        "pruner:top-k(keep=best-prefix)",
        "pruner:top-k(keep=fifth or absent)",
        "ensprune_core.absent",
        "ensprune_core.Selection.absent()",
        "ensprune_core.ablate(data, absent, **options)",
    ],
)
def test_a_name_that_is_gone_is_noticed(line):
    assert problems_of(line)
