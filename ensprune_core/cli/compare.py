"""ensprune compare"""

from typing import Annotated, Any

from typer import Option

from . import options as o
from .studies import run_and_print, study_arguments


@o.with_flags(o.study_flags)
def compare(
    methods: Annotated[
        list[str],
        Option(
            "--method",
            metavar="S",
            help="A method, a router, or a rival such as sklearn:SVC. Repeatable.",
        ),
    ],
    **flags: Any,
) -> None:
    """Compare methods on the same folds, pools and outputs."""
    arguments = study_arguments(flags | {"methods": methods})
    from ..study import studies

    run_and_print(lambda: studies.compare(arguments.pop("data", None), **arguments))
