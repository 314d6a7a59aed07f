"""ensprune diversity"""

from typing import Any

from . import options as o
from .console import print_json, print_table, progress


@o.with_flags(o.input_flags)
def diversity(**flags: Any) -> None:
    """Print every measure of a pool, and its most redundant pairs."""
    import pandas as pd

    from ..evaluation.diversity import diversity_summary, unseen_outputs
    from .inputs import read_inputs

    inputs = read_inputs(flags)
    with progress():
        found = diversity_summary(unseen_outputs(inputs.pool, inputs.dataset, flags["seed"]))
    if flags["json"]:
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
