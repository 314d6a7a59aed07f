"""ensprune reproduce"""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from . import options as o
from .console import print_json, print_table, progress
from .studies import run_and_print, study_arguments

app = typer.Typer(help="Run the experiments of the two founding papers.", no_args_is_help=True)


@app.command()
def divp(
    data: o.DataSets,
    out: o.Folder = Path("reproduce-divp"),
    pool_sizes: Annotated[
        list[int] | None,
        Option("--pool-size", metavar="L", help="Repeatable. By default 50, 100, 150 and 200."),
    ] = None,
    repeats: o.Repeats = 1,
    target: o.Target = None,
    drop: o.Drop = None,
    max_rows: o.MaxRows = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = 1,
    scheduler: o.Scheduler = None,
) -> None:
    """DivP against AGOB, POBE, DREP, GASEN and kappa pruning, on bagged perceptrons."""
    arguments = study_arguments(locals())
    from ..study.divp_paper import reproduce

    run_and_print(lambda: reproduce(**arguments))


@app.command()
def gatnar(
    data: Annotated[
        list[str] | None,
        Argument(help="Data files, to run the same test on real pools too.", show_default=False),
    ] = None,
    rows: Annotated[
        list[int] | None, Option(metavar="N", help="Repeatable. By default 10 and 100.")
    ] = None,
    accuracy: Annotated[float, Option(metavar="P", help="Of each of the three members.")] = 0.6,
    pools: o.Pools = None,
    target: o.Target = None,
    drop: o.Drop = None,
    max_rows: o.MaxRows = None,
    seed: o.Seed = 0,
    json: o.Json = False,
) -> None:
    """Correlate each measure with the majority vote's error, over all ensembles of three."""
    import pandas as pd

    from ..io.reading import Reading
    from ..study.datasets import data_sets
    from ..study.gatnar import experiment, on_real_pools

    read = data_sets(data, None, Reading(target=target, drop=drop or [])) if data else []
    read = [one.sampled(max_rows, seed) for one in read]
    with progress():
        document: dict[str, Any] = {
            "experiments": [experiment(n, accuracy) for n in rows or (10, 100)]
        }
        real = on_real_pools(read, pools or None, seed) if read else None
    if json:
        records = (
            {}
            if real is None
            else {"real_pools": real.astype(object).where(real.notna(), None).to_dict("records")}
        )
        print_json(document | records)
        return
    for found in document["experiments"]:
        print(f"{found['rows']} rows, {found['ensembles']:,} ensembles: correlation with the error")
        columns = {"ours": found["correlations"], "published": found["published"]}
        table = pd.DataFrame(
            {key: column for key, column in columns.items() if column}, dtype=float
        )
        print_table(table.rename_axis("measure").reset_index())
        print()
    print(
        "The published figures cannot all be right: Hamann is 1 - 2 x disagreement, so the two "
        "must match in magnitude."
    )
    if real is not None:
        print("\nOn real pools: correlation of more diversity with a higher test score")
        print_table(real)
