"""ensprune ablate"""

from typing import Annotated, Any

from typer import Option

from . import options as o
from .studies import run_and_print, study_arguments


@o.with_flags(o.study_flags)
def ablate(
    vary: Annotated[
        list[str],
        Option(
            metavar="STAGE",
            help="Such as colouring, measures, fusion or graph.quantile=[0.1,0.5]. Repeatable.",
        ),
    ],
    method: Annotated[str, Option(metavar="S", help="The method to vary.")] = "divp",
    cross: Annotated[
        bool, Option("--cross", help="Try every combination, for main effects and interactions.")
    ] = False,
    **flags: Any,
) -> None:
    """Swap stages of a method, one at a time or crossed."""
    arguments = study_arguments(flags | {"vary": vary, "method": method, "cross": cross})
    from ..study import studies

    run_and_print(lambda: studies.ablate(arguments.pop("data", None), **arguments))
