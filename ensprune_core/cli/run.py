"""ensprune run"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options as o
from .studies import run_and_print


def run(
    study: Annotated[Path, Argument(help="A TOML file with the arguments of compare or ablate.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="In place of the file's.")] = None,
    jobs: Annotated[int | None, Option(metavar="N", help="In place of the file's.")] = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Run a comparison or an ablation from a file."""
    from ..study.studies import run_study

    given = {"out": out, "jobs": jobs, "scheduler": scheduler}
    run_and_print(
        lambda: run_study(
            study, **{key: value for key, value in given.items() if value is not None}
        )
    )
