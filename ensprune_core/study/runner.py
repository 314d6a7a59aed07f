"""Running a study's folds, resuming where it stopped, and gathering the results."""

import collections
import functools
import json
from typing import Any

import attrs
import pandas as pd

from ..evaluation.metrics import plain_score
from ..io.selections import plain
from ..migrations.studies import cell_of_one_metric
from ..values import EnspruneError, warn
from ..values.progress import steps
from .datasets import StudyData
from .design import BASELINES, Design, Variant
from .fingerprints import digest
from .folder import Folder
from .folds import Cell, Fold, Result, folds_of
from .scores import COLUMNS, Scoring, first_k_column
from .splits import describe_test_sets
from .workers import run_here, run_on_cluster


@attrs.frozen(eq=False, slots=False)
class Study:
    """A design on some data sets, with what to score it by."""

    design: Design
    data_sets: list[StudyData]
    scoring: Scoring

    @functools.cached_property
    def folds(self) -> list[Fold]:
        return folds_of(self.design, self.data_sets)

    @property
    def test_sets(self) -> dict[str, dict[str, Any]]:
        """What the t-test allows for, by data set."""
        return {
            data.name: describe_test_sets(
                {(own.repeat, own.number): own.split for own in self.folds if own.data is data}
            )
            for data in self.data_sets
        }

    @property
    def set_up(self) -> dict[str, Any]:
        """What a folder records of it, as plain data."""
        design = self.design
        record = {
            "data": {data.name: data.summary | {"hash": data.hash} for data in self.data_sets},
            "methods": {label: variant.spec for label, variant in design.methods.items()},
            "overrides": {k: v.overrides for k, v in design.methods.items() if v.overrides},
            "pools": list(design.pools),
            **{
                name: getattr(design, name)
                for name in ("sizes", "repeats", "seed", "fusion", "objective", "costs")
            },
            "folds": design.folds if isinstance(design.folds, int) else digest(design.folds),
            "metrics": self.scoring.names,
        }
        return dict(json.loads(json.dumps(record, default=plain)))

    def with_earlier_methods(self, earlier: dict[str, Any]) -> "Study":
        """With the methods that a folder's tables already hold, if the protocol is the same."""
        now, methods = self.set_up, dict(self.design.methods)
        protocol = now.keys() - {"data", "methods", "overrides", "metrics"}
        hashes = {name: data.get("hash") for name, data in earlier.get("data", {}).items()}
        if (
            any(earlier.get(key) != now[key] for key in protocol)
            or hashes != {data.name: data.hash for data in self.data_sets}
            or self.design.first_label in BASELINES
        ):
            return self
        present = [(variant.spec, variant.overrides) for variant in methods.values()]
        for label, spec in earlier.get("methods", {}).items():
            overrides = earlier.get("overrides", {}).get(label, {})
            if label in methods or label in BASELINES or (spec, overrides) in present:
                continue
            try:
                methods[label] = attrs.evolve(
                    Variant.of({"method": spec, **overrides}), optional=True
                )
            except EnspruneError:
                warn(
                    f"The earlier method '{label}' cannot be built from its name, so the tables "
                    "leave it out. Pass it again to keep it."
                )
        # The earlier ones stay first, since the baselines take the size of the first method.
        order = [label for label in earlier.get("methods", ()) if label in methods]
        methods = {label: methods[label] for label in [*order, *methods]}
        return attrs.evolve(self, design=attrs.evolve(self.design, methods=methods))

    def run(self, folder: Folder | None, jobs: int, scheduler: str | None) -> Any:
        """The results in the design's order, with the key of each `cell`."""
        if not isinstance(jobs, int) or jobs == 0:
            raise EnspruneError(
                f"n_jobs must be a number of processes, or -1 for all, got {jobs!r}."
            )
        folds = self.folds
        known = self._stored(folds, folder) if folder else [{} for _ in folds]
        work = {
            position: (fold, known[position])
            for position, fold in enumerate(folds)
            if any(cell.key not in known[position] for cell in fold.cells)
        }
        finished = (
            run_on_cluster(work, folder, scheduler) if scheduler else run_here(work, folder, jobs)
        )
        rows: dict[int, list[Result]] = {}
        with steps("Running folds", len(work)) as advance:
            for position, new in finished:  # Scored now, so that no predictions pile up.
                rows[position] = self._rows(folds[position], known[position] | new, folder)
                advance()
        for position in set(range(len(folds))) - rows.keys():
            rows[position] = self._rows(folds[position], known[position], folder)
        return self._frame([row for position in sorted(rows) for row in rows[position]], folder)

    def _stored(self, folds: list[Fold], folder: Folder) -> list[dict[str, Result]]:
        if not folder.earlier:  # Else the old record stands for as long as the old tables do.
            folder.record(self.set_up)
        found = [
            {cell.key: stored for cell in fold.cells if (stored := self._find(fold, cell, folder))}
            for fold in folds
        ]
        if older := sum(result["other_versions"] for cells in found for result in cells.values()):
            warn(
                f"{older} cells were made with other package versions. To redo them, delete "
                f"{folder.path / 'cells'}."
            )
        return found

    def _find(self, fold: Fold, cell: Cell, folder: Folder) -> Result | None:
        """A stored cell that is up to date and can give the scores. A failed one runs again."""
        names, plain_name = self.scoring.names, plain_score(fold.data.task != "regression").name

        def current(key: str) -> Result | None:
            return result if (result := folder.find(key)) and cell.is_current(result) else None

        if result := current(cell.key):
            if result["error"]:
                return result if result.get("declined") and cell.variant.optional else None
            if names in ([], [plain_name]) or folder.predictions(cell.key):
                return result
        return cell_of_one_metric(lambda m: current(fold.cell(cell.label, cell.size, m).key), names)

    def _rows(self, fold: Fold, results: dict[str, Result], folder: Folder | None) -> list[Result]:
        if folder and self.scoring.metrics:
            results = {
                key: {"predictions": None if result["error"] else folder.predictions(key)} | result
                for key, result in results.items()
            }
        full = next(results[cell.key] for cell in fold.cells if cell.label == "full")
        rows = []
        for cell in fold.cells:
            if cell.label == "full" and "full" not in self.design.baselines:
                continue
            result = results[cell.key]
            scores = self.scoring.columns(fold.data, result, full.get("predictions"))
            kept = result.get("selection")
            extras = {"cell": cell.key, "selection": kept and tuple(kept), "predictions": None}
            defaults = {"details": None, "cost": result["size"]}
            rows.append(defaults | fold.place(cell) | result | scores | extras)
        return rows

    def _frame(self, rows: list[Result], folder: Folder | None) -> Any:
        suited = {row["method"] for row in rows if not row.get("declined")}
        optional = {label for label, variant in self.design.methods.items() if variant.optional}
        rows = [row for row in rows if row["method"] not in optional - suited]
        for message in dict.fromkeys(text for row in rows for text in row.get("warnings", ())):
            warn(message)
        _warn_of_failures(rows, folder)
        scores = [column for name in self.scoring.names for column in (name, first_k_column(name))]
        frame = pd.DataFrame(rows, columns=list(dict.fromkeys([*COLUMNS, *scores, "cell"])))
        return frame.astype(
            {"size": "Int64"}
            | dict.fromkeys(["cost", "score", "first_k", "seconds", *scores], float)
        )


def _warn_of_failures(rows: list[Result], folder: Folder | None) -> None:
    causes = collections.defaultdict(list)
    for row in rows:
        if row["error"]:
            causes[row["method"], row["error"]].append(row["dataset"])
    where = "" if folder is None else f" The tracebacks are in {folder.path / 'cells'}."
    for (method, error), names in causes.items():
        warn(
            f"{len(names)} cells of {method} failed, on {', '.join(dict.fromkeys(names))}. "
            f"Summaries leave out a fold in which one of their methods failed.{where} {error}"
        )
