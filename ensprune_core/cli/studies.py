"""What the commands that run a study share."""

from collections.abc import Callable
from typing import Any

import typer

from .console import notice, print_table, progress
from .options import size_of


def study_arguments(flags: dict[str, Any]) -> dict[str, Any]:
    """A command's flags as the arguments of the same names. Flags not given keep their defaults."""
    given = {name: value for name, value in flags.items() if value not in (None, [])}
    if dialect := {key: given.pop(key) for key in ("sep", "decimal", "encoding") if key in given}:
        from ..io.tables import read_table

        columns = {key: given[key] for key in ("target", "drop", "task") if key in given}
        given["data"] = [read_table(path, **columns, **dialect) for path in given["data"]]
    return given | ({"sizes": list(map(size_of, given["sizes"]))} if "sizes" in given else {})


def run_and_print(study: Callable[[], Any]) -> None:
    """Exits with 1 if no method produced a result."""
    from ..study.design import BASELINES
    from ..study.findings import title_of, verdict
    from ..study.statistics import summarise
    from .inputs import announce

    with progress():
        results = study()
    for name, summary in results.attrs["data"].items():
        announce(name, summary)
    for summary in summarise(results):
        print(title_of(summary))
        print_table(summary.methods)
        print(verdict(summary, results.attrs["reference"]), end="\n\n")
    notice(f"Wrote results.csv and report.html in {results.attrs['out']}.")
    if (
        results["score"].isna().all()
        or results[~results["method"].isin(BASELINES)]["score"].isna().mean() == 1
    ):
        raise typer.Exit(1)
