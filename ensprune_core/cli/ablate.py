"""ensprune ablate"""

from typing import Annotated

from typer import Option

from . import options as o
from .studies import run_and_print, study_arguments


def ablate(
    data: o.DataSets,
    vary: Annotated[
        list[str],
        Option(
            metavar="STAGE",
            help="A stage to swap, such as colouring, or budget=[100,1000]. Repeatable.",
        ),
    ],
    out: o.Folder,
    method: Annotated[str, Option(metavar="S", help="The method to vary.")] = "divp",
    pools: o.Pools = None,
    sizes: o.Sizes = None,
    folds: o.Folds = 6,
    repeats: o.Repeats = 1,
    fusion: o.Fusion = None,
    objective: o.Objective = None,
    metric: o.Metric = None,
    target: o.Target = None,
    drop: o.Drop = None,
    task: o.Task = None,
    sep: o.Sep = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    max_rows: o.MaxRows = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
) -> None:
    """Swap one stage of a method at a time."""
    arguments = study_arguments(locals())
    from ..study import studies

    run_and_print(lambda: studies.ablate(**arguments))
