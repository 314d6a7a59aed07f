"""ensprune diversity"""

from . import options as o
from .console import print_json, print_table, progress


def diversity(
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
    seed: o.Seed = 0,
    json: o.Json = False,
) -> None:
    """Print every measure of a pool, and its most redundant pairs."""
    import pandas as pd

    from ..evaluation.diversity import diversity_summary, unseen_outputs
    from .inputs import read_inputs

    inputs = read_inputs(locals())
    with progress():
        found = diversity_summary(unseen_outputs(inputs.pool, inputs.dataset, seed))
    if json:
        print_json({"data": inputs.summary} | found)
        return
    print(f"{found['members']} members on {found['rows']} unseen rows.")
    if "oracle_accuracy" in found:
        print(
            f"Sharkey level {found['sharkey_level']}. Oracle accuracy "
            f"{found['oracle_accuracy']:.4f}."
        )
    print()
    print_table(
        pd.DataFrame([{"measure": name, **entry} for name, entry in found["measures"].items()])
    )
    print("\nThe loss of the members' mean is their mean loss, less their diversity:")
    print_table(pd.DataFrame(found["loss_splits"]))
    print("\nThe most redundant pairs:")
    print_table(pd.DataFrame(found["redundant_pairs"]))
