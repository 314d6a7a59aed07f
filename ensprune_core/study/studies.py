"""The public ways to run a study."""

import glob
import inspect
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..io.files import StrPath, read_bytes
from ..values import EnspruneError
from ..values.errors import suggest
from .ablation import variants
from .design import Design, listed, sampled, tables_of
from .findings import write_findings
from .folder import Folder
from .runner import run


def compare(
    data: Any,
    methods: Any,
    *,
    pools: Any = None,
    sizes: Any = None,
    folds: int = 6,
    repeats: int = 1,
    seed: int = 0,
    fusion: Any = None,
    objective: Any = None,
    metric: str | None = None,
    target: str | None = None,
    drop: Sequence[str] = (),
    task: str | None = None,
    max_rows: int | None = None,
    out: StrPath | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    reference: str | None = None,
) -> Any:
    """Run methods side by side on the same folds, pools and outputs. Returns one row a cell.

    Args:
        data: File paths, or a dictionary of names to paths or to `(X, y)`.
        methods: Name strings or components, or a dictionary of labels to those. The baselines
            `full`, `first-k`, `random-k` and `best-single` are added.
        pools: Pool builders, their names or unfitted ensembles. By default a random forest.
        sizes: Counts, shares, or None for each method's own rule.
        folds: One is for testing, the next third of them for selection, the rest for training.
        metric: A scikit-learn scorer's name. By default accuracy, or R squared.
        target, drop, task: As for `read_table`.
        max_rows: A larger data set is cut to a stratified sample.
        out: A folder for results, tables and a report. Running again resumes it.
        jobs: Processes on this machine; -1 for all cores.
        scheduler: The address of a Dask cluster to run on instead.
        reference: The label of the method that the report compares the others with.
    """
    design = Design(
        methods=methods,
        pools=pools,
        sizes=sizes,
        folds=folds,
        repeats=repeats,
        seed=seed,
        fusion=fusion,
        objective=objective,
        metric=metric,
    )
    if max_rows is not None and max_rows < 2 * folds:
        raise EnspruneError(f"max_rows must be at least twice the folds, not {max_rows}.")
    tables = [
        sampled(table, max_rows, design.seed) for table in tables_of(data, target, drop, task)
    ]
    folder = None if out is None else Folder.open(out)
    results = run(design, tables, folder, jobs, scheduler)
    results.attrs = {
        "reference": reference,
        "out": out,
        "data": {t.name: t.summary for t in tables},
    }
    if folder is not None:
        write_findings(results, folder.path, reference)
    return results


def ablate(data: Any, method: Any = "divp", vary: str | Sequence[str] = (), **options: Any) -> Any:
    """Swap one stage of a method at a time. The options and the result are those of `compare`.

    A stage such as `colouring` takes every registered component of its kind. A list such as
    `measures` loses each item in turn, and keeps each alone. `budget=[100, 1000]` lists values.
    """
    methods = variants(method, listed(vary))
    return compare(data, methods, reference=next(iter(methods)), **options)


def run_study(path: StrPath, **overrides: Any) -> Any:
    """Run a TOML file of `compare`'s arguments or, with `vary`, `ablate`'s.

    Its paths are relative to the file, and may hold wildcards. `out` defaults to the file's
    name without `.toml`.
    """
    path = Path(path)
    try:
        options = tomllib.loads(read_bytes(path).decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise EnspruneError(f"Cannot read {path} as TOML in UTF-8: {error}.") from error
    options = {key.replace("-", "_"): value for key, value in options.items()}
    study: Any = ablate if "vary" in options else compare
    known = [*inspect.signature(compare).parameters]
    known[1:2] = ["method", "vary"] if study is ablate else ["methods"]
    for key in options.keys() - set(known):
        raise EnspruneError(f"{path} has the unknown key '{key}'.{suggest(key, known)}")
    for key in {"data", *(["methods"] if study is compare else [])} - options.keys():
        raise EnspruneError(f"{path} needs the key '{key}'.")
    options["data"] = [
        file for pattern in listed(options["data"]) for file in _files(path.parent, str(pattern))
    ]
    options["out"] = path.parent / str(options.get("out", path.stem))
    return study(**options | overrides)


def _files(folder: Path, pattern: str) -> list[Any]:
    if pattern.startswith("openml:"):
        return [pattern]
    matches = sorted(glob.glob(pattern, root_dir=folder))  # noqa: PTH207 (the pattern may be absolute)
    return [folder / match for match in matches or [pattern]]
