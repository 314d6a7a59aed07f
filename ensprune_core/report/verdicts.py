"""What one pruning gained and lost, in words."""

import math

from ..evaluation.baselines import Evaluation
from ..evaluation.intervals import BETTER, NO_BETTER, TOO_FEW, WORSE, Difference
from ..selection.options import FULL


def number(value: float, sign: str = "") -> str:
    """Four decimals, or four digits for a very large or small value."""
    plain = value == 0 or 1e-3 <= abs(value) < 1e4
    return f"{value + 0:{sign}.4f}" if plain else f"{value:{sign}.4g}"


def with_interval(difference: Difference) -> str:
    value, low, high = difference.value, difference.low, difference.high
    if math.isnan(low):
        return f"{number(value, '+')} (no interval)"
    widest = max(abs(low), abs(high))
    form = "+.4f" if widest == 0 or 5e-4 <= widest < 1e4 else "+.2e"
    return f"{value + 0:{form}} ({low + 0:{form}} to {high + 0:{form}})"


def verdict(evaluation: Evaluation) -> str:
    """On the metric that matters most."""
    models = evaluation.models
    count, size = models["pruned"].footprint.members, evaluation.split.data.info.size
    is_new = evaluation.selection.has_new_splits
    done = (
        f"Grew {count} members in place of {size}" if is_new else f"Kept {count} of {size} members"
    )
    if not evaluation.results:
        return (
            f"{done}, with no test: the pool was trained on these rows. For scores, pass rows that "
            "it has not seen with --test."
        )
    result = evaluation.results[0]
    scores = {key: number(score) for key, score in result.scores.items()}
    rows = f"{len(evaluation.split.truth):,} test rows"
    first, full = number(abs(result.first_k.value)), number(abs(result.full.value))
    versus_first = {
        BETTER: f"That beats the first k by {first}.",
        WORSE: f"That is worse than the first k by {first}.",
        NO_BETTER: "That is no better than the first k.",
        TOO_FEW: "There are too few test rows to tell whether that beats the first k.",
    }[result.first_k.verdict]
    loses = -result.full.low if result.metric.greater_is_better else result.full.high
    if result.full.verdict in (BETTER, WORSE):
        versus_full = f"It is {full} {result.full.verdict} than the full pool."
    elif math.isnan(loses):
        versus_full = f"The gap to the full pool cannot be bounded on {rows}."
    else:
        versus_full = (
            f"The gap to the full pool is within noise: {rows} allow a loss of up to "
            f"{number(loses)}."
        )
    rival = (
        f" Boosting trained from scratch within as many nodes scores {scores['rival']}."
        if "rival" in scores
        else ""
    )
    return (
        f"{done}: test {result.metric.label} {scores['pruned']}, against {scores['full']} for the "
        f"full pool and {scores['first_k']} for the first {models['first_k'].footprint.members}. "
        f"{versus_first} {versus_full}{rival}"
    )


def notes(evaluation: Evaluation) -> list[str]:
    """What a user should know of how the model came about."""
    details = (selection := evaluation.selection).details
    found = [f"Method: {details['method']}. Selection rows: {details['validation']}."]
    if selection.has_new_splits:
        found.append("The trees are new, and imitate the full pool.")
    elif selection.refit:
        found.append(
            "The kept trees' leaves were changed. For selection only, use the method "
            "'auto(refit=false)'."
        )
    if len(scores := details.get("candidates", {})) > 1:
        shown = ", ".join(f"{name} {number(score)}" for name, score in scores.items())
        found.append(f"Candidates, by {details['judged_by']}: {shown}.")
    if "cost" in details:
        found.append(
            f"Kept: {', '.join(details['names'])}. Together they cost {details['cost']:.6g}, and "
            f"the full pool {details['pool_cost']:.6g}."
        )
    if "format" in details:
        found.append(f"In the format '{details['format']}', it takes {details['bytes']:,} bytes.")
    if selection.tolerance_met:
        record = details["tolerance"]
        reference = "the full pool" if record["reference"] == FULL else record["reference"]
        found.append(
            f"With {record['confidence']:.0%} confidence, on {record['rows']} held-out rows, it "
            f"loses at most {record['tolerance']:g} in {record['measure']} against {reference}."
        )
        found += [f"That assumes {record['assumes']}."] if "assumes" in record else []
    return found + [details[key] for key in ("bias", "note") if key in details]
