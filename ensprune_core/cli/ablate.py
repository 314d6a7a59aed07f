"""ensprune ablate"""

from typing import Annotated

from typer import Option

from . import options as o
from .studies import run_and_print, study_arguments


def ablate(
    vary: Annotated[
        list[str],
        Option(
            metavar="STAGE",
            help="Such as colouring, measures, fusion or graph.quantile=[0.1,0.5]. Repeatable.",
        ),
    ],
    out: o.Folder,
    data: o.StudyData = None,
    predictions: o.SavedSets = None,
    method: Annotated[str, Option(metavar="S", help="The method to vary.")] = "divp",
    pools: o.Pools = None,
    sizes: o.Sizes = None,
    folds: o.Folds = 6,
    repeats: o.Repeats = 1,
    fusion: o.Fusion = None,
    objective: o.Objective = None,
    metric: o.Metrics = None,
    rope: o.Rope = None,
    target: o.Target = None,
    groups: o.Groups = None,
    drop: o.Drop = None,
    task: o.Task = None,
    sep: o.Sep = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    day_first: o.DayFirst = None,
    match_case: o.MatchCase = None,
    id_column: o.IdColumn = None,
    logits: o.Logits = False,
    positive_class: o.PositiveClass = None,
    max_rows: o.MaxRows = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
) -> None:
    """Swap one stage of a method at a time."""
    arguments = study_arguments(locals())
    from ..study import studies

    run_and_print(lambda: studies.ablate(arguments.pop("data", None), **arguments))
