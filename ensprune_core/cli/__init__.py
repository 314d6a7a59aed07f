"""The `ensprune` command. A command imports its work only when it runs, so help is instant."""

import gc
import io
import sys

import typer

from . import ablate, compare, diversity, plugins, predict, prune, reproduce, route, run
from .console import errors_reported

app = typer.Typer(
    help="Find the handful of models that does the job of hundreds.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(prune.prune)
app.command()(route.route)
app.command()(predict.predict)
app.command()(diversity.diversity)
app.command()(compare.compare)
app.command()(ablate.ablate)
app.command()(run.run)
app.add_typer(reproduce.app, name="reproduce")
app.add_typer(plugins.app, name="plugins")


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Labels must survive any locale.
        sys.stdout.reconfigure(encoding="utf-8")
    gc.set_threshold(100_000)  # Imports and the compiler make millions of objects that all stay.
    with errors_reported():
        app(arguments, prog_name="ensprune")
