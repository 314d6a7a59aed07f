"""What the commands that run a study share."""

from collections.abc import Callable
from typing import Any

import typer

from .console import notice, print_table, progress
from .options import size_of


def study_arguments(flags: dict[str, Any]) -> dict[str, Any]:
    """A command's flags as the arguments of the same names. Flags not given keep their defaults."""
    given = {name: value for name, value in flags.items() if value not in (None, [])}
    return given | ({"sizes": list(map(size_of, given["sizes"]))} if "sizes" in given else {})


def run_and_print(study: Callable[[], Any]) -> None:
    """Exits with 1 if no method produced a result."""
    from ..study.comparisons import comparisons
    from ..study.design import BASELINES
    from ..study.statistics import scored_by
    from .inputs import announce

    with progress():
        results = study()
    for name, summary in results.attrs["data"].items():
        announce(name, summary)
    others = [
        other
        for name in list(results.attrs["greater_is_better"])[1:]
        for other in comparisons(scored_by(results, name))
    ]
    for comparison in comparisons(results):
        table = comparison.summary.shown
        for summary in (other.summary for other in others if other.title == comparison.title):
            means = summary.methods.set_index("method")["score"]
            table = table.join(means.rename(summary.metric), on="method")
        print(comparison.title)
        print_table(table)
        if len(effects := comparison.summary.effects):
            shown = effects[["method", "estimate", "low", "high", "p_holm"]]
            print_table(shown.rename(columns={"method": "effect"}))
        if (by_size := comparison.by_size) is not None:
            print_table(by_size)
        print(comparison.verdict, end="\n\n")
    notice(f"Wrote report.html, tables and figures in {results.attrs['out']}.")
    own = results[~results["method"].isin(BASELINES)]
    if (own if len(own) else results)["score"].isna().all():
        raise typer.Exit(1)
