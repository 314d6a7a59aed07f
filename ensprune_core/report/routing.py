"""The table, the words and the page for one policy."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..evaluation.policies import PolicyEvaluation
from ..io.files import StrPath, write_text
from .page import Section, as_page
from .pruning import as_json, metrics_table, of_numbers
from .style import ACCENT, DARK, MUTED, axes, text
from .verdicts import number, with_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LABELS = {
    "pruned": "routed",
    "full": "full pool",
    "first_k": "first k",
    "best_single": "best single",
    "fixed": "best fixed subset",
    "neighbours": "neighbours alone",
}


def costs_table(evaluation: PolicyEvaluation) -> Any:
    result = evaluation.results[0]
    rows = [
        {
            "model": _LABELS.get(key, key),
            f"test {result.metric.label}": number(result.scores[key]),
            "mean cost": f"{mean:.4g}",
            "worst cost": f"{worst:.4g}",
        }
        for key, (mean, worst) in evaluation.costs.items()
    ]
    return of_numbers(pd.DataFrame(rows))


def summary(evaluation: PolicyEvaluation) -> list[str]:
    result, details = evaluation.results[0], evaluation.tested["pruned"].policy.details
    (mean, worst), full = evaluation.costs["pruned"], evaluation.costs["full"][0]
    found = [
        f"A test row costs {mean:.4g} on average and {worst:.4g} at worst, against {full:.4g} for "
        f"the full pool. Its {result.metric.label} is {number(result.scores['pruned'])}, which "
        f"differs from the full pool's by {with_interval(result.full)}."
    ]
    if details.get("max_changed") == 0:
        found.append("No label can differ from the full model's.")
    elif "max_changed" in details:
        found.append(
            f"With {details['confidence']:.0%} confidence, at most {details['max_changed']:g} of "
            "the labels of new rows differ from the full model's."
        )
    return found + [details[key] for key in ("bias", "note") if key in details]


def routing_document(evaluation: PolicyEvaluation) -> dict[str, Any]:
    """The result as plain data."""
    tested = evaluation.tested["pruned"]
    return {
        "members": [tested.policy.names[member] for member in tested.policy.members],
        "rules": str(tested.policy).splitlines(),
        "stopped": tested.stopped,
        "metrics": {result.metric.name: as_json(result) for result in evaluation.results},
        "cost": {key: mean for key, (mean, _) in evaluation.costs.items()},
        "worst_cost": {key: worst for key, (_, worst) in evaluation.costs.items()},
        "verdict": " ".join(summary(evaluation)),
        "details": tested.policy.details,
    }


def write_routing_report(evaluation: PolicyEvaluation, path: StrPath, name: str) -> None:
    tested, draw = evaluation.tested["pruned"], functools.partial(_plot_costs, evaluation)
    stages = {
        "stage": range(1, len(tested.stopped) + 1),
        "cost": tested.policy.stage_costs,
        "fraction of test rows that stop": tested.stopped,
    }
    sections = [
        Section("Score against cost", table=costs_table(evaluation), figures=[draw]),
        Section("The policy", table=pd.DataFrame(stages), code=str(tested.policy)),
        Section("Against the baselines", table=metrics_table(evaluation.results)),
    ]
    write_text(path, as_page(f"Routing {name}", summary(evaluation), sections))


def _plot_costs(evaluation: PolicyEvaluation, ax: Axes) -> Axes:
    result = evaluation.results[0]
    ax = axes(
        ax, "Score against mean cost", "mean cost of a row", text(f"test {result.metric.label}")
    )
    for key, (cost, _) in evaluation.costs.items():
        colour = ACCENT if key == "pruned" else DARK if key in _LABELS else MUTED
        ax.plot(cost, result.scores[key], "o", color=colour)
        side = (4, 4) if key in _LABELS else (4, -10)
        label = text(_LABELS.get(key, key.removeprefix("only ")))
        ax.annotate(
            label, (cost, result.scores[key]), side, textcoords="offset points", color=colour
        )
    return ax
