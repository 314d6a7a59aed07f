"""ensprune run"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options as o
from .studies import run_and_print, study_arguments


def run(
    study: Annotated[Path, Argument(help="A TOML file with the arguments of compare or ablate.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Overrides the file's.")] = None,
    jobs: Annotated[
        int | None, Option("--jobs", "--n-jobs", metavar="N", help="Overrides the file's.")
    ] = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Run a comparison or an ablation from a file."""
    arguments = study_arguments(locals())
    from ..study.studies import run_study

    run_and_print(lambda: run_study(arguments.pop("study"), **arguments))
