"""ensprune plugins"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from . import options as o
from .console import notice, print_json

app = typer.Typer(help="List, inspect, start and check components.")
Name = Annotated[str, Argument(help="A name, or KIND:NAME.")]


@app.callback(invoke_without_command=True)
def plugins(context: typer.Context, json: o.Json = False) -> None:
    if context.invoked_subcommand is None:
        list_(json=json)


@app.command("list")
def list_(
    kind: Annotated[str | None, Argument(help="Only this kind.")] = None, json: o.Json = False
) -> None:
    """List the components by kind, with their package."""
    from ..registry import entries
    from ..registry.describing import listing

    if json:
        print_json(
            [
                {key: getattr(e, key) for key in ("kind", "name", "package", "summary")}
                for e in entries(kind)
            ]
        )
    else:
        print(listing(entries(kind)))


@app.command()
def show(name: Name) -> None:
    """Show a component's parameters, defaults, needs and reference."""
    from ..registry.describing import description
    from ..registry.resolving import find

    print(description(find(name)))


@app.command()
def new(
    name: Annotated[str, Argument(help="The name of the component and its package.")],
    kind: Annotated[
        str,
        Option(
            "--kind",
            metavar="KIND",
            help=(
                "measure, combiner, graph, colouring, search, objective, pruner, refiner, "
                "compressor, router, fusion, pool, adapter, wrapper or exporter."
            ),
        ),
    ],
) -> None:
    """Write a plugin package with a working component and its tests."""
    from ..testing.scaffold import write_package

    folder = write_package(name, kind, Path())
    print(f"Wrote {folder}. Next:\n  pip install -e './{folder}[test]'\n  pytest {folder}")


@app.command()
def check(
    name: Annotated[
        str | None, Argument(help="A name, KIND:NAME or a package. By default all.")
    ] = None,
) -> None:
    """Run the contract checks. Exits with 1 if a rule is broken."""
    from ..registry import failures
    from ..testing.running import checked_entries

    broken = name is None and bool(failures())
    for entry, violations in checked_entries(name):
        print(
            f"{'FAIL' if violations else 'ok  '} {entry.kind}:{entry.name}",
            *violations,
            sep="\n     ",
            flush=True,
        )
        broken |= bool(violations)
    if broken:
        notice("Some checks failed.")
        raise typer.Exit(1)
