"""The table and the page for one pruning."""

import contextlib
import functools
import math
from typing import Any

import pandas as pd

from ..estimators.classes import as_estimator
from ..evaluation.baselines import Evaluation
from ..evaluation.curves import scores_by_size
from ..evaluation.intervals import MetricResult, Segments
from ..io.files import StrPath, write_text
from ..io.storage import model_file
from ..models.pruned import parts_of
from ..values import EnspruneError, Selection, TreeEnsemble
from ..values.progress import report_progress
from .divp import plot_graph, plot_search, plot_weights
from .page import Section, as_page
from .pools import plot_curve, plot_diversity, plot_kappa_error
from .verdicts import notes, number, verdict, with_interval

_LABELS = {
    "pruned": "pruned",
    "full": "full pool",
    "first_k": "first k",
    "best_single": "best single",
    "rival": "retrained",
}
_FOOTPRINT_KEYS = {
    "nodes": "nodes",
    "n_bytes": "bytes",
    "seconds": "seconds",
    "row_seconds": "row_seconds",
}
_MOST_PICTURED = 2000


def models_table(evaluation: Evaluation) -> Any:
    """Each model's first score and footprint, then the pruned model's ratio to the full pool."""
    models = evaluation.models
    formats: dict[str, tuple[str, Any]] = {
        "members": ("members", "{:,}".format),
        "nodes": ("nodes", "{:,}".format),
        "bytes": ("n_bytes", _readable_bytes),
        "one row": ("row_seconds", _readable_seconds),
        "batch": ("seconds", _readable_seconds),
    }
    columns: dict[str, list[Any]] = {"model": [*map(_LABELS.get, models), "pruned / full"]}
    for title, (field, shown) in formats.items():
        values = {key: getattr(model.footprint, field) for key, model in models.items()}
        if None not in values.values():
            columns[title] = [
                *map(shown, values.values()),
                f"{values['pruned'] / values['full']:.2g}x",
            ]
    if "bytes" in columns and (count := _file_bytes(evaluation)):
        columns["bytes"][0] += f" (.ens {_readable_bytes(count)})"
    frame = pd.DataFrame(columns)
    for result in evaluation.results[:1]:
        frame.insert(2, f"test {result.metric.label}", [*map(number, result.scores.values()), ""])
    return of_numbers(frame)


def metrics_table(results: list[MetricResult], segments: Segments | None = None) -> Any:
    """Every metric, then each segment, with the pruned model's difference from the baselines."""
    named = [("", result) for result in results]
    named += [(f" [{label}, {n:,} rows]", own) for label, (n, own) in (segments or {}).items()]
    rows = [
        {
            "metric": own.metric.name + ("" if own.metric.greater_is_better else " (loss)") + part,
            **{_LABELS[key]: number(own.scores[key]) for key in ("pruned", "full", "first_k")},
            "pruned - full (95% interval)": with_interval(own.full),
            "pruned - first k (95% interval)": with_interval(own.first_k),
        }
        for part, own in named
    ]
    return of_numbers(pd.DataFrame(rows))


def of_numbers(frame: Any) -> Any:
    frame.attrs["numbers"] = list(frame.columns[1:])
    return frame


def _file_bytes(evaluation: Evaluation) -> int | None:
    """Only for a sum of trees, whose export repeats each tree for each class."""
    kept = evaluation.models["pruned"].ensemble
    if kept is None or not isinstance(kept.pool.model, TreeEnsemble):
        return None
    with contextlib.suppress(EnspruneError):  # Its preprocessing may be impossible to store.
        return len(model_file(as_estimator(kept.fitted_on(evaluation.split.truth.X), {})))
    return None


def _readable_bytes(count: int) -> str:
    power = min(3, (len(str(count)) - 1) // 3)
    return f"{count / 1000**power:.{1 if power else 0}f} {('B', 'kB', 'MB', 'GB')[power]}"


def _readable_seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.2f} ms"


def _per_ensemble(selection: Selection, name: str) -> Any:
    """An array, or a list of them where a meta-estimator holds several ensembles."""
    arrays = [getattr(part, name) for part in parts_of(selection)]
    return arrays if len(arrays) > 1 else arrays[0]


def as_json(result: MetricResult) -> dict[str, Any]:
    return {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in result.record.items()
    }


def result_document(evaluation: Evaluation) -> dict[str, Any]:
    """The result as plain data."""
    selection, split, plain = evaluation.selection, evaluation.split, evaluation.split.plain_score
    models = {key: model for key, model in evaluation.models.items() if key != "rival"}
    rival = evaluation.models.get("rival")
    details = {
        key: value for key, value in selection.details.items() if key not in ("graph", "history")
    }
    scores = {key: plain.score(split.truth, model.prediction) for key, model in models.items()}
    return {
        "method": str(evaluation.problem.options.method),
        "chosen": details.pop("method"),
        "pool_size": details.pop("pool_size"),
        "size": len(selection),
        "indices": _per_ensemble(selection, "indices"),
        "weights": _per_ensemble(selection, "weights"),
        "leaves_changed": details.pop("leaves_changed", False),
        "score": plain.label.replace("²", "2").lower(),
        "test": scores if evaluation.results else None,
        "metrics": {result.metric.name: as_json(result) for result in evaluation.results},
        "segments": {
            label: {"rows": count, "metric": own.metric.name, **as_json(own)}
            for label, (count, own) in evaluation.segments.items()
        },
        **{
            key: {name: getattr(model.footprint, field) for name, model in models.items()}
            for field, key in _FOOTPRINT_KEYS.items()
        },
        "file_bytes": _file_bytes(evaluation),
        "rival": rival
        and {key: getattr(rival.footprint, field) for field, key in _FOOTPRINT_KEYS.items()},
        "verdict": verdict(evaluation),
        "details": details,
    }


def _test_sections(evaluation: Evaluation) -> list[Section]:
    problem, split, selection = evaluation.problem, evaluation.split, evaluation.selection
    k = evaluation.models["first_k"].footprint.members
    sizes = [max(1, round(k * factor)) for factor in (0.125, 0.25, 0.5, 1, 2)]
    sizes = [min(size, problem.info.size) for size in sizes]
    known = selection if k == len(selection) else None
    metric = evaluation.results[0].metric
    curves: list[Any] = []
    if not problem.info.sketched:
        by_size = scores_by_size(problem, split, evaluation.baseline, metric, sizes, known=known)
        curves.append(functools.partial(plot_curve, by_size))
    sections = [
        Section(
            "Against the baselines",
            "",
            metrics_table(evaluation.results, evaluation.segments),
            curves,
        )
    ]
    plain = (
        split.data.pool.has_outputs and not problem.info.additive and problem.info.n_targets == 1
    )
    if plain and 1 < problem.info.size <= _MOST_PICTURED:
        outputs = split.labelled_outputs(probabilities=False)
        figures: list[Any] = [functools.partial(plot_diversity, outputs)]
        figures += [functools.partial(plot_kappa_error, outputs, selection)] * bool(
            outputs.n_classes
        )
        sections.append(
            Section("The pool", "The members as they came, on the test rows.", figures=figures)
        )
    return sections


def write_report(evaluation: Evaluation, path: StrPath, name: str) -> None:
    selection, title = evaluation.selection, "On the test rows" if evaluation.results else "Sizes"
    sections = [Section(title, " ".join(notes(evaluation)), models_table(evaluation))]
    sections += _test_sections(evaluation) if evaluation.results else []
    report_progress("Drawing")
    plots = {"graph": plot_graph, "weights": plot_weights, "history": plot_search}
    if figures := [
        functools.partial(plot, selection)
        for key, plot in plots.items()
        if key in selection.details
    ]:
        sections.append(Section("The search", figures=figures))
    for place, part in enumerate(parts := parts_of(selection), start=1):
        kept = {"member": part.details.get("names", part.indices), "weight": part.weights}
        if evaluation.problem.costs.are_given and not part.has_new_splits:
            kept["cost"] = evaluation.problem.costs.by("cost").each[part.indices]
        title = f"Kept members of ensemble {place}" if len(parts) > 1 else "Kept members"
        sections.append(Section(title, table=pd.DataFrame(kept), folded=True))
    write_text(path, as_page(f"Pruning {name}", [verdict(evaluation)], sections))
