"""The public ways to run a study."""

import glob
import inspect
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import attrs
import pandas as pd

from ..interfaces import FusionRule, Method, PoolBuilder
from ..io.files import StrPath, read_bytes
from ..io.tables import Table
from ..selection.options import ObjectiveLike
from ..values import EnspruneError
from ..values.errors import suggest
from ..values.hints import ArrayLike, Features, Model
from ..values.randomness import RandomState
from .ablation import variants
from .design import BASELINES, Design, listed, sampled, tables_of
from .findings import write_findings
from .folder import Folder
from .runner import run, set_up, with_earlier_methods

T = TypeVar("T")
OneOrMany: TypeAlias = T | Sequence[T]
DataSets: TypeAlias = (
    OneOrMany[StrPath | Table] | Mapping[str, StrPath | Table | tuple[Features, ArrayLike]]
)
PoolLike: TypeAlias = str | PoolBuilder | Model
_TWINS = {"seed": "random_state", "jobs": "n_jobs"}


def compare(
    data: DataSets,
    methods: OneOrMany[str | Method] | Mapping[str, str | Method],
    *,
    pools: OneOrMany[PoolLike] | Mapping[str, PoolLike] | None = None,
    sizes: OneOrMany[int | float | None] = None,
    folds: int = 6,
    repeats: int = 1,
    seed: int = 0,
    fusion: str | FusionRule | None = None,
    objective: ObjectiveLike = None,
    metric: str | None = None,
    target: str | None = None,
    drop: Sequence[str] = (),
    task: str | None = None,
    max_rows: int | None = None,
    out: StrPath | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    reference: str | None = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Compare methods on the same folds, pools and member predictions.

    Parameters
    ----------
    data : path, list of paths or dict
        The data sets: files, or a dictionary of names to files or to `(X, y)`.
    methods : str, Method, list or dict
        The methods, or a dictionary of labels to methods. The baselines `full`, `first-k`,
        `random-k` and `best-single` are added.
    pools : str, PoolBuilder, estimator, list or dict, default=None
        The unfitted ensembles to train in each fold. If None, a random forest.
    sizes : int, float or list, default=None
        Numbers or fractions of members. None lets each method decide.
    folds : int, default=6
        Number of stratified folds. In turn, one is for testing, the next third of them for
        selection and the rest for training.
    repeats : int, default=1
        Number of times to repeat the folds, with other splits.
    seed : int, default=0
        Seed for the folds, pools and methods.
    fusion : str or FusionRule, default=None
        How the kept members' predictions are merged. If None, as the pool merges them.
    objective : str, Objective or callable, default=None
        The loss to select by: an objective, a scikit-learn scorer, or the name of either. If
        None, the error rate or the squared error.
    metric : str, default=None
        Name of the scikit-learn scorer to report. If None, accuracy or R².
    target : str, default=None
        Name or position of the target column. If None, the one that the file declares, else the
        one called class, target or label, else the last.
    drop : sequence of str, default=()
        Columns to leave out, by name or position.
    task : "classification" or "regression", default=None
        If None, a numeric target with fractions or with over 20 distinct values means
        regression.
    max_rows : int, default=None
        Cut a larger data set to a stratified sample of this many rows.
    out : str or path-like, default=None
        A folder for the results, tables and report. Running again resumes it.
    jobs : int, default=1
        Number of processes; -1 for all cores. The results do not depend on it.
    scheduler : str, default=None
        Address of a Dask cluster to run on instead.
    reference : str, default=None
        Label of the method that the report compares the others with.
    random_state : int, RandomState or Generator, default=None
        Another name for `seed`.
    n_jobs : int, default=None
        Another name for `jobs`.

    Returns
    -------
    pandas.DataFrame
        One row per data set, pool, fold, method and size, with its `score`, its `size`, the
        `first_k` score at that size, its `seconds` and any `error`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from ensprune_core import compare
    >>> data = {"iris": load_iris(return_X_y=True)}
    >>> results = compare(data, "top-k", pools="bagging(size=8)", sizes=3, folds=3)
    >>> results["method"].unique().tolist()
    ['top-k', 'full', 'first-k', 'random-k', 'best-single']
    """
    seed, jobs = _either("seed", seed, random_state), _either("jobs", jobs, n_jobs)
    arguments = locals()
    design = Design(**{f.name: arguments[f.name] for f in attrs.fields(Design) if f.init})
    if max_rows is not None and max_rows < 2 * folds:
        raise EnspruneError(f"max_rows must be at least twice the folds, got {max_rows}.")
    tables = [
        sampled(table, max_rows, design.seed) for table in tables_of(data, target, drop, task)
    ]
    if out is None:
        results = run(design, tables, None, jobs, scheduler)
    else:
        given = data.values() if isinstance(data, Mapping) else listed(data)
        with Folder.open(out, [item for item in given if isinstance(item, str | Path)]) as folder:
            whole = with_earlier_methods(design, tables, folder)
            results = run(whole, tables, folder, jobs, scheduler)
            write_findings(results, folder.path, reference)
            folder.record(set_up(whole, tables))
        results = results[results["method"].isin([*design.methods, *BASELINES])].reset_index(
            drop=True
        )
    results.attrs = {
        "reference": reference,
        "out": out,
        "data": {t.name: t.summary for t in tables},
    }
    return results


def _either(name: str, value: int, twin: Any) -> Any:
    """The value of an argument that also goes by scikit-learn's name for it."""
    if twin is not None and value not in (
        twin,
        inspect.signature(compare).parameters[name].default,
    ):
        raise EnspruneError(f"{name} and {_TWINS[name]} are the same argument. Pass only one.")
    return value if twin is None else twin


def ablate(
    data: DataSets, method: str | Method = "divp", vary: OneOrMany[str] = (), **options: Any
) -> pd.DataFrame:
    """Compare a method with its variants that differ in one stage.

    Parameters
    ----------
    data : path, list of paths or dict
        The data sets: files, or a dictionary of names to files or to `(X, y)`.
    method : str or Method, default="divp"
        The method to vary.
    vary : str or list of str, default=()
        A stage such as "colouring" takes every registered component of its kind. A list such as
        "measures" loses each item in turn, and keeps each alone. "budget=[100, 1000]" tries the
        values listed.
    **options : dict
        The keyword arguments of `compare`.

    Returns
    -------
    pandas.DataFrame
        One row per data set, pool, fold, method and size, with its `score`, its `size`, the
        `first_k` score at that size, its `seconds` and any `error`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from ensprune_core import ablate
    >>> data = {"iris": load_iris(return_X_y=True)}
    >>> results = ablate(data, "divp(budget=5)", "budget=[10]", pools="bagging(size=8)", folds=3)
    >>> results["method"].unique().tolist()[:2]
    ['divp(budget=5)', 'divp(budget=10)']
    """
    methods = variants(method, listed(vary))
    return compare(data, methods, reference=next(iter(methods)), **options)


def run_study(path: StrPath, **overrides: Any) -> pd.DataFrame:
    """Run a comparison or an ablation from a TOML file.

    Parameters
    ----------
    path : str or path-like
        A file with the arguments of `compare` or, if it has `vary`, of `ablate`. Its paths are
        relative to the file and may hold wildcards. `out` defaults to the file's name without
        `.toml`.
    **overrides : dict
        Arguments that replace the file's.

    Returns
    -------
    pandas.DataFrame
        One row per data set, pool, fold, method and size, with its `score`, its `size`, the
        `first_k` score at that size, its `seconds` and any `error`.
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
    for twins in _TWINS.items():
        if overrides.keys() & twins:
            options = {key: value for key, value in options.items() if key not in twins}
    return study(**options | overrides)


def _files(folder: Path, pattern: str) -> list[Any]:
    if pattern.startswith("openml:"):
        return [pattern]
    matches = sorted(glob.glob(pattern, root_dir=folder))  # noqa: PTH207 (the pattern may be absolute)
    return [folder / match for match in matches or [pattern]]
