"""What a study compares, and its verdict. A sweep over sizes is one comparison."""

from collections.abc import Sequence
from typing import Any

import attrs

from ..report.studies import is_just_size
from .design import BASELINES, OWN_SIZE
from .paired_tests import ALPHA
from .statistics import Summary, summarise

#: The probability from which two methods are called practically the same.
_SURE = 0.95


@attrs.frozen(eq=False)
class Comparison:
    """The results for one kind of pool, and their summary over all of its sizes."""

    title: str
    results: Any
    summary: Summary

    @property
    def sweeps_pools(self) -> bool:
        return bool(self.results["pool"].nunique() > 1)

    @property
    def sweeps_sizes(self) -> bool:
        return bool(self.results["requested"].nunique() > 1)

    @property
    def verdict(self) -> str:
        notes = self.results.attrs
        return verdict(self.summary, notes["reference"], notes["rivals"])

    @property
    def by_size(self) -> Any:
        """For a sweep, each method's mean score in a column for each step. Else None."""
        if not (self.sweeps_pools or self.sweeps_sizes):
            return None
        table = self.summary.methods[["method"]]
        for step in summarise(self.results):
            parts = [step.pool] * self.sweeps_pools + [
                _size_name(step.requested)
            ] * self.sweeps_sizes
            scores = step.methods.set_index("method")["score"].rename(", ".join(parts))
            table = table.join(scores, on="method")
        return table


def comparisons(results: Any) -> list[Comparison]:
    families, found = results.attrs.get("pool_families", {}), []
    for family, part in results.groupby(results["pool"].replace(families), sort=False):
        part.attrs = results.attrs
        pools, sizes = list(part["pool"].unique()), list(part["requested"].unique())
        pool = pools[0] if len(pools) == 1 else f"{family}, averaged over {len(pools)} pool sizes"
        size = (
            _size_name(sizes[0]) if len(sizes) == 1 else f"averaged over sizes {', '.join(sizes)}"
        )
        for summary in summarise(part.assign(pool=pool, requested=size)):
            found.append(Comparison(f"{pool}, {size}", part, summary))
    return found


def _size_name(requested: str) -> str:
    return "each method's own size" if requested == OWN_SIZE else f"size {requested}"


def verdict(summary: Summary, reference: str | None = None, rivals: Sequence[str] = ()) -> str:
    """What the summary shows of the best method that prunes, or of the `reference`."""
    table = summary.methods.set_index("method")
    own = [label for label in table.index if label not in BASELINES]
    if not own:
        return "No method could be compared with the baselines."
    label = str(reference if reference in own else min(own, key=lambda name: name in rivals))
    best = table.loc[label]
    ranks_best = label != reference and len(own) > 1 and best["rank"] == table["rank"].min()
    metric = summary.metric + ("" if summary.greater_is_better else ", lower is better")
    is_size = is_just_size(best["cost"], best["size"])
    cost = "" if is_size else f" at a cost of {best['cost']:.3g} a row"
    full = (
        f"{table.loc['full', 'score']:.4g} for the full pool and " if "full" in table.index else ""
    )
    units = f"{summary.count} {summary.unit}" if summary.count > 1 else "one set of test rows"
    scores = (
        f"Over {units}, {label} "
        f"{'ranks best and ' * bool(ranks_best)}scores {best['score']:.4g} ({metric}) with "
        f"{best['size']:.1f} members{cost}, against {full}{best['first_k']:.4g} for the first k."
    )
    others = [name for name in own if name in rivals and name != label]
    rival = [
        f"The best rival, {name}, scores {table.loc[name, 'score']:.4g}." for name in others[:1]
    ]
    gain = (best["score"] - best["first_k"]) * (1 if summary.greater_is_better else -1)
    return " ".join(
        [
            scores,
            _against_first_k(summary, label, gain),
            *_against_others(summary, label),
            *rival,
            *_of_effects(summary),
        ]
    )


def _against_first_k(summary: Summary, label: str, gain: float) -> str:
    test = summary.against_first_k[label]
    if gain <= 0 or not test.differences.any():
        return "That is no better than the first k."
    if test.p < ALPHA and (test.estimate > 0) == summary.greater_is_better:
        return f"It beats the first k at its own size, in a single test (p = {test.p:.2g})."
    if needed := summary.needed_for(1):
        return (
            f"There are too few {summary.unit} to tell whether that beats the first k; "
            f"{needed} would do."
        )
    return (
        f"These {summary.unit} do not show that to be better than the first k (p = {test.p:.2g})."
    )


def _against_others(summary: Summary, label: str) -> list[str]:
    pairs, words = summary.versus(label), []
    others = pairs[~pairs["method"].isin(BASELINES)]
    differ = others[others["p_holm"] < ALPHA]
    is_better = (differ["estimate"] > 0) == summary.greater_is_better
    for side, chosen in (("better", differ[is_better]), ("worse", differ[~is_better])):
        if len(chosen):
            words.append(f"Significantly {side} than it: {'; '.join(chosen['method'])}.")
    if len(others) and (needed := summary.needed_for(len(summary.pairs))):
        words.append(
            f"There are too few {summary.unit} to tell the methods apart; {needed} would do."
        )
    elif len(others) and differ.empty:
        words.append("No other method differs from it significantly.")
    same = pairs[
        pairs["method"].isin([*others["method"], "full"]) & (pairs["p_equivalent"] >= _SURE)
    ]
    if len(same) and not summary.needed_for(1):
        words.append(
            f"Practically the same as it, within {summary.rope:.2g} with a probability of "
            f"{_SURE:.0%} or more: {'; '.join(same['method'])}."
        )
    return words


def _of_effects(summary: Summary) -> list[str]:
    if (effects := summary.effects).empty:
        return []
    clear = effects[effects["p_holm"] < ALPHA]
    named = [f"{own['method']} ({own['estimate']:+.2g})" for own in clear.to_dict("records")]
    return [f"Significant main effects and interactions: {'; '.join(named) or 'none'}."]
