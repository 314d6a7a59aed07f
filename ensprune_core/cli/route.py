"""ensprune route"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from . import options as o
from .console import notice, print_json, print_table, progress


@o.with_flags(o.input_flags)
def route(
    router: Annotated[str, Option(metavar="S", help="The router.")] = "cascade",
    max_changed: Annotated[
        float | None, Option(metavar="X", help="Upper limit on the fraction of changed labels.")
    ] = None,
    max_cost: Annotated[
        float | None, Option(metavar="X", help="Upper limit on the mean cost of a row.")
    ] = None,
    costs: o.Costs = None,
    tolerance: Annotated[
        float | None, Option(metavar="X", help="Find the cheapest policy that loses at most this.")
    ] = None,
    reference: o.Reference = "full",
    confidence: o.Confidence = 0.95,
    objective: o.Objective = None,
    metric: o.Reported = None,
    test: o.Test = None,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save it: .h for C, .json for the policy, and else the model."),
    ] = None,
    report: o.Report = None,
    **flags: Any,
) -> None:
    """Ask only as many members as each row needs, and test that beside asking all alike."""
    from ..estimators.routing import as_routed
    from ..evaluation.baselines import route_and_test
    from ..evaluation.metrics import as_metrics
    from ..io.kinds import REPORT
    from ..io.results import Destination, check_destination
    from ..report.pruning import metrics_table
    from ..report.routing import costs_table, routing_document, summary, write_routing_report
    from ..routing.request import Request
    from ..selection.options import Options
    from .inputs import read_inputs

    params = Options.among(locals()) | {"costs": o.costs_of(costs), "random_state": flags["seed"]}
    params |= {"router": router, "max_changed": max_changed}
    request, metrics = Request.among(params), as_metrics(metric)
    sources = [flags["data"], flags["model"], flags["predictions"], test]
    destination = out and Destination(out, None)
    check_destination(out, destination.kinds if destination else None, sources)
    check_destination(report, [REPORT], [*sources, out])
    inputs = read_inputs(flags)
    if destination:
        destination.check(inputs.pool)
    with progress():
        dataset, held = inputs.dataset, inputs.test_rows(test)
        model, result = route_and_test(inputs.pool, dataset, held, request, metrics, objective)
        policy = result.tested["pruned"].policy
        if destination:
            routed = model and as_routed(inputs.remembered_by(model), params)
            destination.write(routed, policy, dataset and dataset.X)
        if report is not None:
            write_routing_report(result, report, inputs.name)
    for written in filter(None, (out, report)):
        notice(f"Wrote {written}.")
    if flags["json"]:
        print_json({"data": inputs.summary} | routing_document(result))
        return
    print(policy, end="\n\n")
    for table in (costs_table(result), metrics_table(result.results)):
        print_table(table)
        print()
    print(*summary(result), sep="\n")
