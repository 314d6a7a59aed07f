"""The table and the page for one pruning."""

import functools
from typing import Any

import pandas as pd

from ..estimators.appraisal import Appraisal
from ..estimators.request import report
from ..io.files import StrPath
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


def contenders_table(appraisal: Appraisal) -> Any:
    rows = [
        {
            "model": _LABELS[key],
            "members": contender.members,
            f"test {appraisal.measure}": contender.score,
            "bytes": contender.n_bytes,
            "predict ms": contender.seconds and 1000 * contender.seconds,
        }
        for key, contender in appraisal.contenders.items()
    ]
    return pd.DataFrame(rows).dropna(axis=1)


def notes(appraisal: Appraisal) -> list[str]:
    """What a user should know of how the model came about."""
    details = appraisal.selection.details
    found = [f"Method: {details['method']}. Selection rows: {details['validation']}."]
    if details.get("leaves_changed"):
        found.append(
            "The kept trees' leaves were changed. For selection only, use the method "
            "'auto(refit=false)'."
        )
    if (record := details.get("tolerance")) and record["met"]:
        found.append(
            f"With {record['confidence']:.0%} confidence, on {record['rows']} rows that chose "
            f"nothing, it loses at most {record['tolerance']:g} against the pool it came from."
        )
    return found + ([details["note"]] if "note" in details else [])


def result_document(appraisal: Appraisal) -> dict[str, Any]:
    """The result as plain data."""
    selection, contenders = appraisal.selection, appraisal.contenders.items()
    details = {
        key: value for key, value in selection.details.items() if key not in ("graph", "history")
    }
    return {
        "method": str(appraisal.trial.job.request.method),
        "chosen": details.pop("method"),
        "pool_size": details.pop("pool_size"),
        "size": len(selection),
        "indices": selection.indices,
        "weights": selection.weights,
        "leaves_changed": details.pop("leaves_changed", False),
        "score": appraisal.measure.replace("²", "2").lower(),
        "test": {key: contender.score for key, contender in contenders},
        "bytes": {key: contender.n_bytes for key, contender in contenders},
        "seconds": {key: contender.seconds for key, contender in contenders},
        "verdict": appraisal.verdict,
        "details": details,
    }


def write_report(appraisal: Appraisal, path: StrPath, name: str) -> None:
    trial, selection = appraisal.trial, appraisal.selection
    size = len(selection)
    sizes = sorted(
        {min(trial.size, max(1, round(size * factor))) for factor in (0.125, 0.25, 0.5, 1, 2)}
    )
    curve = functools.partial(plot_curve, trial.curve(sizes, appraisal.baseline, selection))
    report("Drawing")
    sections = [
        Section(
            "On the test rows", " ".join(notes(appraisal)), contenders_table(appraisal), [curve]
        )
    ]
    if not trial.job.plan.info.additive and 1 < trial.size <= _MOST_PICTURED:
        outputs = trial.labelled_test()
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
    kept = {
        "member": selection.details.get("names", selection.indices),
        "weight": selection.weights,
    }
    sections.append(Section("Kept members", table=pd.DataFrame(kept)))
    write_page(path, f"Pruning {name}", [appraisal.verdict], sections)
