"""Running a study's folds, here or on a cluster, and resuming where it stopped."""

import collections
import functools
import itertools
import json
import os
import threading
import time
from collections.abc import Iterator
from typing import Any

import attrs
import joblib
import pandas as pd

from ..interfaces import Method, PoolAdapter
from ..io.selections import plain
from ..io.tables import Table
from ..registry import entries, resolve
from ..registry.catalogue import RUN_TIME
from ..values import EnspruneError, warn
from ..values.progress import steps
from .design import BASELINES, Design
from .fingerprints import data_hash
from .folder import Folder
from .protocol import Fold, Result, failed, run_fold

Work = list[tuple[Fold, dict[str, Result]]]
_ONLY_IN_CELLS = ("revisions", "warnings", "code", "rows", "traceback")


def folds_of(design: Design, tables: list[Table]) -> list[Fold]:
    used = {type(part) for part in design.components}
    plugins = {
        (entry.kind, entry.name): entry.cls
        for entry in entries()
        if entry.package == RUN_TIME and (entry.cls in used or issubclass(entry.cls, PoolAdapter))
    }
    for table in tables:
        if len(table.y) < 2 * design.folds:
            raise EnspruneError(
                f"{table.name} has {len(table.y)} rows, too few for {design.folds} folds."
            )
    return [
        Fold(design, table, hashed, pool, repeat, number, plugins)
        for table, hashed in zip(tables, map(data_hash, tables), strict=True)
        for pool, repeat, number in itertools.product(
            design.pools, range(design.repeats), range(design.folds)
        )
    ]


def run(
    design: Design, tables: list[Table], folder: Folder | None, jobs: int, scheduler: str | None
) -> Any:
    """The results, in the design's order whatever the order of their arrival."""
    if not isinstance(jobs, int) or jobs == 0:
        raise EnspruneError(f"n_jobs must be a number of processes, or -1 for all, got {jobs!r}.")
    folds = folds_of(design, tables)
    results: dict[str, Result] = {}
    if folder is not None:
        if not folder.earlier:  # Else the old record stands for as long as the old tables do.
            folder.record(set_up(design, tables))
        found = {
            cell.key: stored
            for fold in folds
            for cell in fold.cells
            if (stored := folder.find(cell.key)) and fold.is_current(cell, stored[0])
        }
        results = {key: result for key, (result, _) in found.items()}
        if older := sum(differs for _, differs in found.values()):
            warn(
                f"{older} cells were made with other package versions. To redo them, delete "
                f"{folder.path / 'cells'}."
            )
    work = [
        (fold, {cell.key: results[cell.key] for cell in fold.cells if cell.key in results})
        for fold in folds
        if any(cell.key not in results for cell in fold.cells)
    ]
    finished = _on_cluster(work, folder, scheduler) if scheduler else _here(work, folder, jobs)
    with steps("Running folds", len(work)) as advance:
        for new in finished:
            results |= new
            advance()
    rows = [fold.place(cell) | results[cell.key] for fold in folds for cell in fold.cells]
    for message in dict.fromkeys(text for row in rows for text in row.get("warnings", ())):
        warn(message)
    _warn_of_failures(rows, folder)
    frame = pd.DataFrame(rows).drop(columns=list(_ONLY_IN_CELLS), errors="ignore")
    return frame.astype({"size": "Int64", "score": float, "first_k": float, "seconds": float})


def _here(work: Work, folder: Folder | None, jobs: int) -> Iterator[dict[str, Result]]:
    parallel = joblib.Parallel(n_jobs=jobs, return_as="generator_unordered", batch_size=1)
    yield from parallel(
        joblib.delayed(_run_for)(os.getpid(), *item, folder and folder.keep) for item in work
    )


def _run_for(parent: int, *arguments: Any) -> dict[str, Result]:
    if os.getppid() == parent:
        _exit_after(parent)
    return run_fold(*arguments)


@functools.cache
def _exit_after(parent: int) -> None:
    """A worker would outlive a study that was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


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


def _on_cluster(work: Work, folder: Folder | None, address: str) -> Iterator[dict[str, Result]]:
    """Workers may not share this disk, so a fold's cells are stored when they come back."""
    try:
        import distributed

        client = distributed.Client(address, set_as_default=False, timeout=10)
    except ImportError as error:
        raise EnspruneError("A scheduler needs the extra: pip install '.[dask]'.") from error
    except (OSError, ValueError) as error:
        raise EnspruneError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        items = {client.submit(_Task(*item), pure=False): item for item in work}
        for future in distributed.as_completed(items, loop=client.loop):
            fold, known = items[future]
            try:
                new = future.result()
            except Exception as error:  # The fold killed every worker that tried it.
                new = {cell.key: failed(error) for cell in fold.cells if cell.key not in known}
            if folder is not None:
                for key, result in new.items():
                    folder.keep(key, result)
            yield new


class _Task:
    """A fold as one opaque callable, which Dask does not look into."""

    def __init__(self, fold: Fold, known: dict[str, Result]) -> None:
        self.fold, self.known = fold, known

    def __call__(self) -> dict[str, Result]:
        return run_fold(self.fold, self.known, None)


def with_earlier_methods(design: Design, tables: list[Table], folder: Folder) -> Design:
    """With the methods that the folder's tables already hold, if all else is as it was."""
    now = json.loads(json.dumps(set_up(design, tables), default=plain))
    if any(folder.earlier.get(key) != value for key, value in now.items() if key != "methods"):
        return design
    methods = dict(design.methods)
    for label, spec in folder.earlier.get("methods", {}).items():
        try:
            if label not in methods and label not in BASELINES:
                methods[label] = resolve(spec, Method)
        except EnspruneError:
            warn(f"The earlier method '{label}' is not registered, so the tables leave it out.")
    return design if methods.keys() & BASELINES else attrs.evolve(design, methods=methods)


def set_up(design: Design, tables: list[Table]) -> dict[str, Any]:
    return {
        "data": {table.name: table.summary | {"hash": data_hash(table)} for table in tables},
        "methods": {label: str(method) for label, method in design.methods.items()},
        "pools": list(design.pools),
        **{
            name: getattr(design, name)
            for name in ("sizes", "folds", "repeats", "seed", "fusion", "objective", "metric")
        },
    }
