"""The table and the page for one pruning."""

import functools
from typing import Any

import pandas as pd

from ..evaluation.baselines import Evaluation
from ..evaluation.curves import scores_by_size
from ..io.files import StrPath
from ..models.pruned import parts_of
from ..trees.selections import NEW_TREES
from ..values import Selection
from ..values.progress import report
from .divp import plot_graph, plot_search, plot_weights
from .page import Section, write_page
from .pools import plot_curve, plot_diversity, plot_kappa_error

_LABELS = {
    "pruned": "pruned",
    "full": "full pool",
    "first_k": "first k",
    "best_single": "best single",
}
_MOST_PICTURED = 2000


def scores_table(evaluation: Evaluation) -> Any:
    rows = [
        {
            "model": _LABELS[key],
            "members": model.members,
            f"test {evaluation.metric_name}": model.score,
            "bytes": model.n_bytes,
            "predict ms": model.seconds and 1000 * model.seconds,
        }
        for key, model in evaluation.scores.items()
    ]
    return pd.DataFrame(rows).dropna(axis=1)


def notes(evaluation: Evaluation) -> list[str]:
    """What a user should know of how the model came about."""
    details = evaluation.selection.details
    found = [f"Method: {details['method']}. Selection rows: {details['validation']}."]
    if NEW_TREES in details:
        found.append("The trees are new, and imitate the full pool.")
    elif details.get("leaves_changed"):
        found.append(
            "The kept trees' leaves were changed. For selection only, use the method "
            "'auto(refit=false)'."
        )
    if (record := details.get("tolerance")) and record["met"]:
        found.append(
            f"With {record['confidence']:.0%} confidence, on {record['rows']} held-out "
            f"rows, it loses at most {record['tolerance']:g} against the full pool."
        )
    return found + ([details["note"]] if "note" in details else [])


def _per_ensemble(selection: Selection, name: str) -> Any:
    """An array, or a list of them where a meta-estimator holds several ensembles."""
    arrays = [getattr(part, name) for part in parts_of(selection)]
    return arrays if len(arrays) > 1 else arrays[0]


def result_document(evaluation: Evaluation) -> dict[str, Any]:
    """The result as plain data."""
    selection, scores = evaluation.selection, evaluation.scores.items()
    details = {
        key: value for key, value in selection.details.items() if key not in ("graph", "history")
    }
    return {
        "method": str(evaluation.selector.options.method),
        "chosen": details.pop("method"),
        "pool_size": details.pop("pool_size"),
        "size": len(selection),
        "indices": _per_ensemble(selection, "indices"),
        "weights": _per_ensemble(selection, "weights"),
        "leaves_changed": details.pop("leaves_changed", False),
        "score": evaluation.metric_name.replace("²", "2").lower(),
        "test": {key: model.score for key, model in scores},
        "bytes": {key: model.n_bytes for key, model in scores},
        "seconds": {key: model.seconds for key, model in scores},
        "verdict": evaluation.verdict,
        "details": details,
    }


def write_report(evaluation: Evaluation, path: StrPath, name: str) -> None:
    selector, split, selection = evaluation.selector, evaluation.split, evaluation.selection
    k = evaluation.scores["first_k"].members if NEW_TREES in selection.details else len(selection)
    sizes = [max(1, round(k * factor)) for factor in (0.125, 0.25, 0.5, 1, 2)]
    sizes = [min(size, selector.info.size) for size in sizes]
    known = selection if k == len(selection) else None
    by_size = scores_by_size(selector, split, evaluation.baseline, sizes, known)
    curve = functools.partial(plot_curve, by_size)
    report("Drawing")
    sections = [
        Section("On the test rows", " ".join(notes(evaluation)), scores_table(evaluation), [curve])
    ]
    plain = not (selector.info.additive or split.data.parts or selector.info.n_targets > 1)
    if plain and 1 < selector.info.size <= _MOST_PICTURED:
        outputs = split.labelled_outputs(probabilities=False)
        figures: list[Any] = [functools.partial(plot_diversity, outputs)]
        figures += [functools.partial(plot_kappa_error, outputs, selection)] * bool(
            outputs.n_classes
        )
        sections.append(
            Section("The pool", "The members as they came, on the test rows.", figures=figures)
        )
    plots = {"graph": plot_graph, "weights": plot_weights, "history": plot_search}
    if figures := [
        functools.partial(plot, selection)
        for key, plot in plots.items()
        if key in selection.details
    ]:
        sections.append(Section("The search", figures=figures))
    for number, part in enumerate(parts := parts_of(selection), start=1):
        kept = {"member": part.details.get("names", part.indices), "weight": part.weights}
        title = f"Kept members of ensemble {number}" if len(parts) > 1 else "Kept members"
        sections.append(Section(title, table=pd.DataFrame(kept)))
    write_page(path, f"Pruning {name}", [evaluation.verdict], sections)
