"""ensprune prune"""

from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from . import options as o
from .console import notice, print_json, print_table, progress

TOLERANCE_NOT_MET = 3
#: The method and the nodes for the bundled data set, where no option says what to do with it.
_EXAMPLE = "regrow(form=additive, rows=20000)", 1000


@o.with_flags(o.input_flags)
def prune(
    method: Annotated[
        str | None, Option(metavar="S", help="A pruner, a refiner or a compressor. Default: auto.")
    ] = None,
    size: Annotated[
        str | None,
        Option(
            metavar="K", help="A count, or a fraction such as 0.1. By default the method decides."
        ),
    ] = None,
    max_nodes: Annotated[int | None, Option(metavar="N", help="Upper limit on tree nodes.")] = None,
    max_bytes: Annotated[
        int | None, Option(metavar="N", help="Upper limit on the exported model's bytes.")
    ] = None,
    format: Annotated[
        str | None,
        Option(metavar="NAME", help="An exporter, whose bytes --max-bytes counts; or native."),
    ] = None,
    max_cost: Annotated[
        float | None, Option(metavar="X", help="Upper limit on the members' summed costs.")
    ] = None,
    costs: o.Costs = None,
    tolerance: Annotated[
        float | None, Option(metavar="X", help="Find the smallest model that loses at most this.")
    ] = None,
    reference: o.Reference = "full",
    confidence: o.Confidence = 0.95,
    validation: Annotated[
        str, Option(metavar="HOW", help="auto, oob, hold-out, or a fraction to hold out.")
    ] = "auto",
    fusion: o.Fusion = None,
    objective: o.Objective = None,
    metric: o.Reported = None,
    check: Annotated[
        bool, Option("--check", help="Exit with 3 if --tolerance is not met, or in any segment.")
    ] = False,
    segments: Annotated[
        str | None, Option(metavar="COL", help="Also show the score for each value of this column.")
    ] = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop a search with its best so far.")
    ] = None,
    test: o.Test = None,
    jobs: Annotated[int, Option(metavar="N", help="Threads for growing trees, or -1 for all.")] = 1,
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help=(
                "Save the model. The suffix decides: .h for C, .onnx, .py, .pkl, a booster's own "
                ".txt, .ubj or .cbm, .json for the selection, and else ensprune's own file."
            ),
        ),
    ] = None,
    report: o.Report = None,
    **flags: Any,
) -> None:
    """Prune a pool, and test it beside the full pool and the first k."""
    from ..estimators.classes import as_estimator
    from ..evaluation.baselines import prune_and_test
    from ..evaluation.metrics import as_metrics
    from ..io.kinds import REPORT
    from ..io.results import Destination, check_destination, format_for
    from ..report.pruning import metrics_table, models_table, result_document, write_report
    from ..report.verdicts import notes, verdict
    from ..selection.options import Options
    from ..values import EnspruneError
    from .inputs import read_inputs

    sources = [flags["data"], flags["model"], flags["predictions"]]
    limits = (size, max_nodes, max_bytes, max_cost, tolerance)
    others = (method, fusion, objective, format, out, flags["pool"], flags["task"])
    if all(flag is None for flag in (*sources, *limits, *others)):
        method, max_nodes = _EXAMPLE
        notice(f"With no DATA, this is an example: --method '{method}' --max-nodes {max_nodes}")
    method = "auto" if method is None else method
    parsed = {"size": o.size_of(size), "costs": o.costs_of(costs), "random_state": flags["seed"]}
    params = Options.among(locals() | parsed | {"n_jobs": jobs, "format": format_for(out, format)})
    options, metrics = Options(**params), as_metrics(metric)
    if check and tolerance is None:
        raise EnspruneError("--check tests a tolerance. Pass --tolerance as well.")
    sources, destination = [*sources, test], out and Destination(out, format)
    check_destination(out, destination.kinds if destination else None, sources)
    check_destination(report, [REPORT], [*sources, out])
    inputs = read_inputs(flags | {"segments": segments})
    if destination:
        destination.check(inputs.pool)
    with progress():
        dataset, held = inputs.dataset, inputs.test_rows(test)
        result = prune_and_test(
            inputs.pool, dataset, held, options, o.validation_of(validation), metrics, objective
        )
        if destination:
            X, ensemble = dataset and dataset.X, result.models["pruned"].ensemble
            pruned = ensemble and as_estimator(inputs.remembered_by(ensemble), params)
            destination.write(pruned, ensemble.selections if ensemble else result.selection, X)
        if report is not None:
            write_report(result, report, inputs.name)
    for written in filter(None, (out, report)):
        notice(f"Wrote {written}.")
    if flags["json"]:
        print_json({"data": inputs.summary} | result_document(result))
    else:
        scores = [metrics_table(result.results, result.segments)] if result.results else []
        for table in (models_table(result), *scores):
            print_table(table)
            print()
        print(verdict(result), *notes(result), sep="\n")
    if check and not result.selection.tolerance_met:
        notice("The check failed: no smaller model was shown to meet the tolerance.")
        raise Exit(TOLERANCE_NOT_MET)
    if check and (failed := result.segments_beyond(tolerance or 0)):
        notice(f"The check failed: the tolerance is not met on the test rows of {failed}.")
        raise Exit(TOLERANCE_NOT_MET)
