"""A study's results as files: tables, figures and a page."""

import functools
import json
import re
from collections.abc import Callable
from typing import Any

import attrs
import pandas as pd

from ..io.files import as_csv
from ..report import (
    plot_ablation,
    plot_critical_difference,
    plot_search,
    plot_study_sizes,
    plot_weights,
)
from ..report.divp import recorded
from ..report.page import Section, as_page, rendered
from ..report.studies import plot_pool_sizes
from ..report.tables import as_latex, as_markdown
from .comparisons import Comparison, comparisons
from .datasets import StudyData
from .design import BASELINES, RETRAINED, one_line
from .paper_table import numeric_table, printed_table
from .runner import Study
from .splits import SELECTING
from .statistics import Summary, scored_by, summarise

_HEADINGS = {
    "dataset": "Data set",
    "requested": "Size asked",
    "size": "Members",
    "rank": "Mean rank",
    "difference": "Mean difference",
    "low": "From",
    "high": "To",
    "p": "p",
    "p_holm": "Holm's p",
    "p_better": "P(better)",
    "p_equivalent": "P(same)",
    "p_worse": "P(worse)",
}
_PAIR_ORDER = [
    *("method", "difference", "estimate", "low", "high", "p_holm"),
    *("wins", "ties", "losses", "p_better", "p_equivalent", "p_worse"),
]
_EFFECTS = (
    "A main effect is what one change adds to the score. An interaction, A with B, is what two add "
    "beyond their own effects. Both are averaged over the settings of the other stages."
)
#: Longer details, such as a search's history, stay in the cell's own file.
_LONGEST_DETAIL = 500


@attrs.define(eq=False)
class Findings:
    """Gathers the files of a folder, by name."""

    study: Study
    results: Any
    command: str
    _files: dict[str, str | bytes] = attrs.Factory(dict)

    def files(self) -> dict[str, bytes]:
        results, others = self.results, self.study.scoring.names[1:]
        by_metric = {"": results}
        for position, metric in enumerate(others, 2):
            slug = re.sub(r"[^a-z0-9_]+", "-", metric.lower()).strip("-")[:60]
            slug = (
                slug if slug[:1].isalpha() and f"-{slug}" not in by_metric else f"metric{position}"
            )
            by_metric[f"-{slug}"] = scored_by(results, metric)
        summaries = {suffix: summarise(scored) for suffix, scored in by_metric.items()}
        self._files["results.csv"] = as_csv(_as_text(results))
        self._add_tables([summary for own in summaries.values() for summary in own])
        verdicts, sections = [], self._set_up_sections()
        for suffix, scored in by_metric.items():
            found = comparisons(scored)
            for number, comparison in enumerate(found, 1):
                words = comparison.verdict
                is_sweep = comparison.sweeps_pools or comparison.sweeps_sizes
                titled = f"{comparison.title}: {words}" if len(found) > 1 or is_sweep else words
                verdicts += [] if suffix else [titled]
                own_suffix = suffix + f"-{number}" * (len(found) > 1)
                sections += self._sections(comparison, own_suffix, words if suffix else "")
                sections += [] if suffix else self._divp_sections(comparison.results, own_suffix)
            sections += self._add_paper_table(summaries[suffix], suffix)
        if len(failures := results[results["error"].notna()]):
            causes = failures.groupby(["dataset", "method", "error"], sort=False).size()
            causes = _readable(causes.reset_index(name="cells"))
            sections.append(Section("Failed cells", "They run again when it is resumed.", causes))
            verdicts.append(f"{len(failures)} of {len(results)} cells failed.")
        sections.append(Section("To repeat this study", code=self.command))
        self._files["report.html"] = as_page("Study", verdicts, sections)
        return {k: v.encode() if isinstance(v, str) else v for k, v in self._files.items()}

    def _add_tables(self, summaries: list[Summary]) -> None:
        tables = {"summary": "methods", "pairs": "pairs"}
        if any(len(summary.effects) for summary in summaries):
            tables["effects"] = "effects"
        for name, attribute in tables.items():
            parts = [
                getattr(s, attribute).assign(pool=s.pool, requested=s.requested, metric=s.metric)
                for s in summaries
            ]
            table = pd.concat(parts) if parts else pd.DataFrame()
            self._files[f"{name}.csv"] = as_csv(table)
            constant = [c for c in ("pool", "requested") if c in table and table[c].nunique() == 1]
            self._add_printed(name, _readable(table.drop(columns=constant)))

    def _add_printed(self, name: str, table: Any) -> None:
        self._files |= {f"{name}.md": as_markdown(table), f"{name}.tex": as_latex(table)}

    def _add_paper_table(self, summaries: list[Summary], suffix: str) -> list[Section]:
        if not summaries:
            return []
        self._files[f"table{suffix}.csv"] = as_csv(numeric_table(summaries))
        self._add_printed(f"table{suffix}", table := printed_table(summaries))
        text = "Mean ± standard deviation over folds, and the members kept. The best is in bold."
        title = f"Data sets by methods: {summaries[0].metric}"
        return [Section(title, text, table, folded=len(summaries) > 1)]

    def _figure(self, name: str, plot: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
        self._files[f"figures/{name}.pdf"] = rendered(
            draw := functools.partial(plot, *arguments), "pdf"
        )[1]
        return draw

    def _sections(self, comparison: Comparison, suffix: str, words: str) -> list[Section]:
        summary, reference = comparison.summary, self.results.attrs["reference"]
        notes = [words, f"Means over {summary.count} {summary.unit}."]
        notes.append("The column First k scores the first members at each method's own size.")
        if summary.friedman is not None:
            notes.append(f"Friedman's test gives p = {summary.friedman:.3g}.")
        if summary.left_out:
            notes.append(f"{summary.left_out} folds in which a method failed are left out for all.")
        ranks, figures = summary.methods.set_index("method")["rank"], []
        if critical := summary.critical_difference:
            figures.append(
                self._figure(f"ranks{suffix}", plot_critical_difference, ranks, critical)
            )
        scored = comparison.results[comparison.results["score"].notna()]
        if comparison.sweeps_pools and "full" in ranks.index:
            figures.append(self._figure(f"pool-sizes{suffix}", plot_pool_sizes, scored))
        if comparison.sweeps_sizes or not comparison.sweeps_pools:
            figures.append(self._figure(f"sizes{suffix}", plot_study_sizes, scored))
        title = f"{comparison.title}: {summary.metric}"
        sections = [Section(title, " ".join(notes).strip(), _readable(summary.shown), figures)]
        if (by_size := comparison.by_size) is not None:
            sections.append(
                Section("At each size", "", by_size.rename(columns={"method": "Method"}))
            )
        if (against := reference or "full") in ranks.index and len(ranks) > 1:
            effects = summary.versus(against)
            shown = effects[~effects["method"].isin(BASELINES)] if reference else effects
            figures = [self._figure(f"effects{suffix}", plot_ablation, shown)] if len(shown) else []
            text, table = _how_tested(summary, len(summary.pairs), "pairs"), effects[_PAIR_ORDER]
            sections.append(Section(f"Against {against}", text, _readable(table), figures))
        if len(effects := summary.effects):
            figures = [self._figure(f"interactions{suffix}", plot_ablation, effects)]
            text = f"{_EFFECTS} {_how_tested(summary, len(effects), 'effects')}"
            table = _readable(effects[_PAIR_ORDER].rename(columns={"method": "effect"}))
            sections.append(Section("Main effects and interactions", text, table, figures))
        return sections

    def _divp_sections(self, results: Any, suffix: str) -> list[Section]:
        """What the methods that record a search found, in all folds and repeats."""
        figures, weights = [], recorded(results, "weights")
        if recorded(results, "history"):
            figures.append(self._figure(f"search{suffix}", plot_search, results))
        if weights:
            figures.append(self._figure(f"weights{suffix}", plot_weights, results))
        frames = {
            label: pd.DataFrame(own).agg(["mean", "std", "min", "max"]).T
            for label, own in weights.items()
        }
        table = (
            _readable(pd.concat(frames, names=["method", "measure"]).reset_index())
            if frames
            else None
        )
        text = "Over all data sets, folds and repeats. The losses are on the selection rows."
        return [Section("What DivP learned", text, table, figures)] * bool(figures)

    def _set_up_sections(self) -> list[Section]:
        data = pd.DataFrame([{"dataset": d.name} | d.summary for d in self.study.data_sets])
        if "notes" in data:
            data["notes"] = data["notes"].map(" ".join, na_action="ignore")
        return [
            Section(
                "Data sets and protocol",
                _protocol(self.study, self.results),
                _readable(data.convert_dtypes()),
            )
        ]


def _protocol(study: Study, results: Any) -> str:
    design, labels = study.design, set(results["method"])
    metrics = study.scoring.names or [" or ".join(results["metric"].unique())]
    splits = (_how_split(design.folds_for(data), data) for data in study.data_sets)
    words = [f"Metric: {', '.join(metrics)}, on test rows.", *dict.fromkeys(splits)]
    words.append(
        f"The seed is {design.seed}"
        + f", with {design.repeats} repeats" * (design.repeats > 1)
        + "."
    )
    if not all(data.is_saved for data in study.data_sets):
        words.append(
            f"The pool ({'; '.join(design.pools)}) is trained on the rows that neither select nor "
            "test. Methods that refit trees get only those training rows."
        )
    if RETRAINED in labels:
        words.append(f"Rivals and {RETRAINED} are trained on the training and the selection rows.")
    fusion, objective = design.fusion or "the pool's own", design.objective or "the error"
    words.append(f"Fusion: {fusion}. Objective: {objective}.")
    if unsuited := [label for label in design.methods if label not in labels]:
        words.append(f"Left out, since they do not apply to these pools: {'; '.join(unsuited)}.")
    return " ".join(words)


def _how_split(folds: Any, data: StudyData) -> str:
    selecting = f"the validation rows, or else {SELECTING:.0%} of the other rows"
    if isinstance(folds, int):
        kind = "stratified" if data.groups is None else "grouped"
        split = f"Rows are split into {folds} {kind} folds. Each fold is the test set in turn."
        selecting = f"{folds // 3} fold(s)" if folds > 2 else f"{SELECTING:.0%} of the other rows"
    elif isinstance(folds, str | list):
        split = "The test rows are fixed, so the tests say nothing of other splits."
    else:
        split = f"Rows are split by {one_line(folds)[:200]}."
    if data.is_saved:
        return f"{split} On saved predictions, methods select on all the other rows."
    return f"{split} Methods select on {selecting}."


def _how_tested(summary: Summary, count: int, what: str) -> str:
    test, bayesian = (
        ("Wilcoxon's signed-rank test", "the Bayesian signed-rank test")
        if summary.unit == "data sets"
        else ("a t-test corrected for overlapping folds", "the Bayesian correlated t-test")
    )
    return (
        f"The estimate, its interval and p come from {test}, at 5% over all "
        f"{count} {what} by Holm's correction. The probabilities come from {bayesian}, "
        f"in which a difference within {summary.rope:.2g} is the same."
    )


def _readable(table: Any) -> Any:
    table.attrs["headings"] = {
        name: _HEADINGS.get(name, name.replace("_", " ").capitalize()) for name in table
    }
    return table


def _as_text(results: Any) -> Any:
    def short(details: dict[str, Any]) -> str:
        kept = {k: v for k, v in details.items() if len(json.dumps(v)) <= _LONGEST_DETAIL}
        return json.dumps(kept)

    return results.assign(
        selection=results["selection"].map(json.dumps, na_action="ignore"),
        details=results["details"].map(short, na_action="ignore"),
    )
