"""ensprune prune"""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from . import options as o
from .console import notice, print_json, print_table, progress

TOLERANCE_NOT_MET = 3
#: The method and the nodes for the bundled data set, where no option says what to do with it.
_EXAMPLE = "regrow(form=additive, rows=20000)", 1000


def prune(
    data: o.Data = None,
    target: o.Target = None,
    drop: o.Drop = None,
    task: o.Task = None,
    header: o.Header = None,
    sep: o.Sep = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    day_first: o.DayFirst = None,
    match_case: o.MatchCase = None,
    zero_based: o.ZeroBased = None,
    codes: o.Codes = False,
    pool: o.Pool = None,
    model: o.Model = None,
    predictions: o.Predictions = None,
    id_column: o.IdColumn = None,
    logits: o.Logits = False,
    positive_class: o.PositiveClass = None,
    trust: o.Trust = False,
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
        Option(metavar="NAME", help="c or onnx, whose bytes --max-bytes then counts; or native."),
    ] = None,
    max_cost: Annotated[
        float | None, Option(metavar="X", help="Upper limit on the members' summed costs.")
    ] = None,
    costs: Annotated[
        str | None, Option(metavar="LIST", help="One cost per member, with commas, or 'latency'.")
    ] = None,
    tolerance: Annotated[
        float | None, Option(metavar="X", help="Find the smallest model that loses at most this.")
    ] = None,
    reference: Annotated[
        str,
        Option(metavar="NAME", help="What --tolerance is measured from: full, best or a member."),
    ] = "full",
    confidence: Annotated[
        float, Option(metavar="X", help="Confidence level of the tolerance test.")
    ] = 0.95,
    validation: Annotated[
        str, Option(metavar="HOW", help="auto, oob, hold-out, or a fraction to hold out.")
    ] = "auto",
    fusion: o.Fusion = None,
    objective: o.Objective = None,
    metric: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="An objective or a scikit-learn scorer to report. Repeatable."),
    ] = None,
    check: Annotated[
        bool, Option("--check", help="Exit with 3 if --tolerance is not met, or in any segment.")
    ] = False,
    segments: Annotated[
        str | None, Option(metavar="COL", help="Also show the score for each value of this column.")
    ] = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop a search with its best so far.")
    ] = None,
    test: Annotated[
        str | None, Option(metavar="DATA", help="Test on this file, not on 30% of the rows.")
    ] = None,
    seed: o.Seed = 0,
    jobs: Annotated[int, Option(metavar="N", help="Threads for growing trees, or -1 for all.")] = 1,
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help=(
                "Save the model. The suffix decides: .h for C, .onnx, .pkl, a booster's own .txt, "
                ".ubj or .cbm, .json for the selection, and else ensprune's own file."
            ),
        ),
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")] = None,
    json: o.Json = False,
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

    inputs_given, limits = (data, pool, model, predictions), (size, max_nodes, max_bytes, max_cost)
    others = (method, tolerance, fusion, objective, format, out, task)
    if all(flag is None for flag in (*inputs_given, *limits, *others)):
        method, max_nodes = _EXAMPLE
        notice(f"With no DATA, this is an example: --method '{method}' --max-nodes {max_nodes}")
    method = "auto" if method is None else method
    parsed = {"size": o.size_of(size), "costs": o.costs_of(costs), "random_state": seed}
    params = Options.among(locals() | parsed | {"n_jobs": jobs, "format": format_for(out, format)})
    options, metrics = Options(**params), as_metrics(metric)
    if check and tolerance is None:
        raise EnspruneError("--check tests a tolerance. Pass --tolerance as well.")
    sources, destination = [data, model, predictions, test], out and Destination(out, format)
    check_destination(out, destination.kinds if destination else None, sources)
    check_destination(report, [REPORT], [*sources, out])
    inputs = read_inputs(locals())
    if destination:
        destination.check(inputs.pool)
    with progress():
        dataset, held = inputs.dataset, inputs.test_rows(test)
        result = prune_and_test(
            inputs.pool, dataset, held, options, o.validation_of(validation), metrics, objective
        )
        if destination:
            X, ensemble = dataset and dataset.X, result.models["pruned"].ensemble
            pruned = ensemble and as_estimator(ensemble.fitted_on(X), params)
            destination.write(
                pruned,
                ensemble.selections if ensemble else inputs.with_file_form(result.selection),
                X,
            )
        if report is not None:
            write_report(result, report, inputs.name)
    for written in filter(None, (out, report)):
        notice(f"Wrote {written}.")
    if json:
        print_json({"data": inputs.summary} | result_document(result))
    else:
        for table in (models_table(result), *[metrics_table(result)] * bool(result.results)):
            print_table(table)
            print()
        print(verdict(result), *notes(result), sep="\n")
    if check and not result.selection.tolerance_met:
        notice("The check failed: no smaller model was shown to meet the tolerance.")
        raise Exit(TOLERANCE_NOT_MET)
    if check and (failed := result.segments_beyond(tolerance or 0)):
        notice(f"The check failed: the tolerance is not met on the test rows of {failed}.")
        raise Exit(TOLERANCE_NOT_MET)
