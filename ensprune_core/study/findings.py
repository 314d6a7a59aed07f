"""A study's results in words, tables and a page."""

import functools
from pathlib import Path
from typing import Any

import pandas as pd

from ..io.files import as_csv, write_text
from ..report import plot_ablation, plot_critical_difference, plot_study_sizes
from ..report.page import Section, write_page
from ..report.tables import as_latex, as_markdown
from .design import BASELINES, OWN_SIZE
from .statistics import ALPHA, Summary, summarise

#: With fewer, even a win on every data set has a p-value above 0.05.
_FEWEST_DATA_SETS = 6


def title_of(summary: Summary) -> str:
    size = (
        "each method's own size" if summary.requested == OWN_SIZE else f"size {summary.requested}"
    )
    return f"{summary.pool}, {size}"


def verdict(summary: Summary, reference: str | None = None) -> str:
    """What the summary shows. `reference` is the method that an ablation varies."""
    table = summary.methods.set_index("method")
    own = [label for label in table.index if label not in BASELINES]
    if not own or not {"full", "first-k"} <= set(table.index):
        return "No method could be compared with the baselines."
    label = str(reference if reference in own else own[0])
    best = table.loc[label]
    ranks_best = label != reference and len(own) > 1 and best["rank"] == table["rank"].min()
    lead = "ranks best and scores" if ranks_best else "scores"
    words = [
        f"Over {summary.count} {summary.unit}, {label} {lead} {best['score']:.4f} with "
        f"{best['size']:.1f} members, "
        f"against {table.loc['full', 'score']:.4f} for the full pool and {best['first_k']:.4f} "
        "for the first k."
    ]
    p = summary.p_first_k[label]
    if best["score"] <= best["first_k"] + 1e-12:
        words.append("That is no better than the first k.")
    elif p < ALPHA:
        words.append(f"It beats the first k at its own size (p = {p:.2g}).")
    elif summary.unit == "data sets" and summary.count < _FEWEST_DATA_SETS:
        words.append(
            "There are too few data sets to tell whether that beats the first k; "
            f"{_FEWEST_DATA_SETS} would do."
        )
    else:
        words.append(
            f"As far as these {summary.unit} can tell, that is no better than the first k (p = "
            f"{p:.2g})."
        )
    rivals = summary.versus(label)
    rivals = rivals[rivals["method"].isin(own)]
    for side, chosen in (("better", rivals["difference"] > 0), ("worse", rivals["difference"] < 0)):
        if names := list(rivals[chosen & (rivals["p_holm"] < ALPHA)]["method"]):
            words.append(f"Significantly {side} than it: {'; '.join(names)}.")
    if len(rivals) and summary.n_needed:
        words.append(
            f"There are too few data sets to tell the methods apart; {summary.n_needed} would do."
        )
    elif len(rivals) and not (rivals["p_holm"] < ALPHA).any():
        words.append("No other method differs from it significantly.")
    return " ".join(words)


def write_findings(results: Any, folder: Path, reference: str | None) -> None:
    write_text(folder / "results.csv", as_csv(results))
    summaries = summarise(results)
    for name, attribute in (("summary", "methods"), ("pairs", "pairs")):
        parts = [
            getattr(s, attribute).assign(pool=s.pool, requested=s.requested) for s in summaries
        ]
        table = pd.concat(parts) if parts else pd.DataFrame()
        for suffix, render in (("csv", as_csv), ("md", as_markdown), ("tex", as_latex)):
            write_text(folder / f"{name}.{suffix}", render(table))
    sections = [section for summary in summaries for section in _sections(summary, reference)]
    for pool, part in results[results["score"].notna()].groupby("pool", sort=False):
        sections.append(
            Section(
                f"Size against score: {pool}", figures=[functools.partial(plot_study_sizes, part)]
            )
        )
    failures = results[results["error"].notna()]
    if len(failures):
        causes = (
            failures.groupby(["dataset", "method", "error"], sort=False)
            .size()
            .reset_index(name="cells")
        )
        sections.append(
            Section("Failed cells", "They run again when the study is resumed.", causes)
        )
    verdicts = [
        verdict(s, reference) if len(summaries) == 1 else f"{title_of(s)}: {verdict(s, reference)}"
        for s in summaries
    ]
    verdicts += [f"{len(failures)} of {len(results)} cells failed."] * bool(len(failures))
    write_page(folder / "report.html", "Study", verdicts, sections)


def _sections(summary: Summary, reference: str | None) -> list[Section]:
    notes = [
        f"Means over {summary.count} {summary.unit}. first_k is the first members, at each "
        "method's own size."
    ]
    if summary.friedman is not None:
        notes.append(f"Friedman's test gives p = {summary.friedman:.3g}.")
    if summary.left_out:
        notes.append(f"{summary.left_out} folds in which a method failed are left out for all.")
    ranks = summary.methods.set_index("method")["rank"]
    critical = summary.critical_difference
    diagram = [functools.partial(plot_critical_difference, ranks, critical)] if critical else []
    sections = [
        Section(
            title_of(summary),
            " ".join(notes),
            summary.methods,
            diagram,
        )
    ]
    if (against := reference or "full") in ranks.index and len(ranks) > 1:
        effects = summary.versus(against)
        test = (
            "Wilcoxon's signed ranks"
            if summary.unit == "data sets"
            else "a t-test corrected for overlapping folds"
        )
        shown = effects[~effects["method"].isin(BASELINES)] if reference else effects
        text = (
            f"Paired differences with 95% intervals; p is from {test}, and p_holm allows for all "
            "pairs of the study."
        )
        sections.append(
            Section(
                f"Against {against}",
                text,
                effects.drop(columns="against"),
                [functools.partial(plot_ablation, shown)] * bool(len(shown)),
            )
        )
    return sections
