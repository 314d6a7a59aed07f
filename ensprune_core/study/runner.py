"""Running a study's folds, here or on a cluster, and resuming where it stopped."""

import itertools
from collections.abc import Iterator
from typing import Any

import joblib
import pandas as pd

from ..interfaces import PoolAdapter
from ..io.tables import Table
from ..registry import entries
from ..registry.catalogue import RUN_TIME
from ..values import EnspruneError, warn
from ..values.progress import steps
from .design import Design
from .fingerprints import data_hash, is_current
from .folder import Folder
from .protocol import Fold, Result, failed, run_fold

Work = list[tuple[Fold, dict[str, Result]]]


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
        folder.record(_set_up(design, folds))
        found = {
            cell.key: stored
            for fold in folds
            for cell in fold.cells
            if (stored := folder.find(cell.key))
            and is_current(stored[0].get("revisions", {}), *fold.components(cell))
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
    frame = pd.DataFrame(rows).drop(columns=["revisions", "warnings"], errors="ignore")
    return frame.astype({"size": "Int64", "score": float, "first_k": float, "seconds": float})


def _here(work: Work, folder: Folder | None, jobs: int) -> Iterator[dict[str, Result]]:
    parallel = joblib.Parallel(n_jobs=jobs, return_as="generator_unordered", batch_size=1)
    yield from parallel(joblib.delayed(run_fold)(*item, folder and folder.keep) for item in work)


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


def _set_up(design: Design, folds: list[Fold]) -> dict[str, Any]:
    return {
        "data": {
            fold.table.name: fold.table.summary | {"hash": fold.data_hash}
            for fold in folds
            if not fold.number
        },
        "methods": {label: str(method) for label, method in design.methods.items()},
        "pools": list(design.pools),
        **{
            name: getattr(design, name)
            for name in ("sizes", "folds", "repeats", "seed", "fusion", "objective", "metric")
        },
    }
