"""The public ways to run a study."""

import glob
import inspect
import os
import shlex
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import attrs
import pandas as pd

from ..evaluation.metrics import MetricsLike
from ..interfaces import FusionRule, Method, PoolBuilder, Router
from ..io.files import StrPath, read_bytes
from ..io.reading import Reading
from ..io.tables import Table
from ..selection.options import ObjectiveLike
from ..values import EnspruneError, PoolOutputs
from ..values.errors import suggest
from ..values.hints import ArrayLike, Features, Model
from ..values.randomness import RandomState
from .ablation import variants
from .datasets import data_sets, listed, named
from .design import BASELINES, DEFAULT_FOLDS, Design
from .findings import Findings
from .folder import Folder
from .repeating import command_for
from .runner import Study
from .scores import Scoring
from .statistics import check_rope

T = TypeVar("T")
OneOrMany: TypeAlias = T | Sequence[T]
DataSet: TypeAlias = StrPath | Table | PoolOutputs
DataSets: TypeAlias = OneOrMany[DataSet] | Mapping[str, DataSet | tuple[Features, ArrayLike]] | None
MethodLike: TypeAlias = str | Method | Router | Model | Mapping[str, Any]
PoolLike: TypeAlias = str | PoolBuilder | Model
_TWINS = {"seed": "random_state", "jobs": "n_jobs", "folds": "cv"}
#: The arguments that say where a study runs, and change no result.
_ELSEWHERE = ("out", "jobs", "n_jobs", "scheduler")


def compare(
    data: DataSets,
    methods: OneOrMany[MethodLike] | Mapping[str, MethodLike],
    *,
    pools: OneOrMany[PoolLike] | Mapping[str, PoolLike] | None = None,
    sizes: OneOrMany[int | float | None] = None,
    folds: Any = DEFAULT_FOLDS,
    repeats: int = 1,
    seed: int = 0,
    fusion: str | FusionRule | None = None,
    objective: ObjectiveLike = None,
    metric: MetricsLike = None,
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
    predictions: OneOrMany[StrPath] | Mapping[str, StrPath] | None = None,
    groups: str | ArrayLike | Mapping[str, str | ArrayLike] | None = None,
    rope: float | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    id_column: str | None = None,
    logits: bool = False,
    day_first: bool | None = None,
    match_case: bool | None = None,
    positive_class: Any = None,
    costs: ArrayLike | str | Mapping[str, ArrayLike | str] | None = None,
    baselines: OneOrMany[str] | None = None,
    correction: str = "all",
    cv: Any = None,
) -> pd.DataFrame:
    """Compare methods on the same folds, pools and member predictions.

    Parameters
    ----------
    data : path, PoolOutputs, list, dict or None
        The data sets: files or saved predictions, or a dictionary of names to those or to
        `(X, y)`. A folder or an `.npz` holds saved predictions.
    methods : str, Method, Router, estimator, list or dict
        The methods, or a dictionary of labels to methods. A scikit-learn estimator, or a name such
        as "sklearn:SVC(C=10)", enters as a rival. Each may be a dictionary such as
        `{"method": "divp", "fusion": "stacking"}`, with its own `fusion` or `objective`, or with
        `tolerance`, `max_cost`, `max_nodes`, `max_bytes` or `max_changed` in place of `sizes`.
    pools : str, PoolBuilder, estimator, list or dict, default=None
        The unfitted ensembles to train in each fold. If None, a random forest.
    sizes : int, float or list, default=None
        Numbers or fractions of members. None lets each method decide. A cascade may cost as much
        a row as that many average members, and dynamic selection gives the size to its pruner.
    folds : int, splitter, str, list or dict, default=6
        With a number of stratified folds, one tests in turn, the next third of them select and
        the rest train. It may also be a scikit-learn splitter, a list of `(train, test)` or
        `(train, validation, test)` row positions, a column that says train, validation or test, or
        a dictionary of those by data set. Without validation rows, 40% of the training rows select.
    repeats : int, default=1
        Number of times to repeat the folds, with other splits.
    seed : int, default=0
        Seed for the folds, pools and methods.
    fusion : str or FusionRule, default=None
        How the kept members' predictions are merged. If None, as the pool merges them.
    objective : str, Objective or callable, default=None
        The loss to select by: an objective, a scikit-learn scorer, or the name of either. If
        None, the error rate or the squared error.
    metric : str, Objective, callable, list or dict, default=None
        What to report: scorers, objectives or functions, as in `evaluate`. The first is `score`.
        If None, accuracy or R².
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
        The label or the name string of the method that the report compares the others with.
    random_state : int, RandomState or Generator, default=None
        Another name for `seed`.
    n_jobs : int, default=None
        Another name for `jobs`.
    predictions : path, list of paths or dict, default=None
        More data sets, all read as saved predictions. That is how to pass a table of them.
    groups : str, array-like of shape (n_samples,) or dict, default=None
        The column with each row's group, or the groups, or a dictionary of either by data set.
        A group is never split between training, selection and test rows. If None, a
        `PoolOutputs`' own, or for a number of folds or a group splitter, an id's related rows or a
        row and its copies. With "none", every row stands alone.
    rope : float, default=None
        The largest difference in the first metric that does not matter. See `summarise`.
    sep : str, default=None
        The separator of delimited text. Detected by default.
    decimal : "." or ",", default=None
        The decimal mark. Detected by default.
    encoding : str, default=None
        The encoding of text files. By default UTF-8, UTF-16 or cp1252.
    id_column : str, default=None
        The column that identifies a row, and is no feature, or "none". Detected by default.
    logits : bool, default=False
        Whether the files of saved predictions hold logits.
    day_first : bool, default=None
        Whether 3/4/2024 is in April. By default, other dates in the column must show that.
    match_case : bool, default=None
        Whether Yes and yes are two values. By default only codes of one letter go by their case.
    positive_class : label, default=None
        The class whose probability a single column of saved predictions holds.
    costs : array-like of shape (n_members,), "latency" or dict, default=None
        The cost of each member, or a dictionary of those by data set or by pool. If None, a
        `PoolOutputs`' own, or else 1 each.
    baselines : str or list of str, default=None
        Those to show, of "full", "first-k", "random-k", "best-single" and "full-retrained", which
        needs a rival. If None, all. The column `first_k` stays in any case.
    correction : "all" or "reference", default="all"
        Whether all pairs of methods are tested, or only those with `reference`. Holm's correction
        allows for the pairs that are tested.
    cv : int, splitter, str, list or dict, default=None
        Another name for `folds`.

    Returns
    -------
    pandas.DataFrame
        One row per data set, pool, fold, method and size, with its `score`, its `size`, its
        mean `cost` a row, the `first_k` score at that size, its `seconds`, any `error`, the
        members in its `selection` and the method's `details`. Each metric also has the columns
        NAME and `first_k_`NAME.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from ensprune_core import compare
    >>> data = {"iris": load_iris(return_X_y=True)}
    >>> results = compare(data, "top-k", pools="bagging(size=8)", sizes=3, folds=3)
    >>> results["method"].unique().tolist()
    ['top-k', 'full', 'first-k', 'random-k', 'best-single']
    """
    return _run("compare", dict(locals()))


def _run(function: str, given: dict[str, Any], command: str | None = None) -> Any:
    """`given` are the arguments of `compare` or of `ablate`."""
    signature, own = inspect.signature(compare), dict(given)
    if cross := own.pop("cross", False):  # All pairs of so many variants would tell nothing.
        own.setdefault("correction", "reference")
    if function == "ablate":
        own["methods"] = variants(own.pop("method", "divp"), listed(own.pop("vary")), cross)
        own["reference"] = own.get("reference") or next(iter(own["methods"]))
    bound = signature.bind(**own)
    bound.apply_defaults()
    arguments = dict(bound.arguments)
    for name, twin in _TWINS.items():
        arguments[name] = _either(name, arguments[name], arguments.pop(twin))
    study, out = _study(arguments), arguments["out"]
    where = arguments["jobs"], arguments["scheduler"]
    notes = {
        "out": out,
        "data": {data.name: data.summary for data in study.data_sets},
        "greater_is_better": {m.name: m.greater_is_better for m in study.scoring.metrics},
        "rope": arguments["rope"],
        "pool_families": study.design.pool_families,
        "rivals": study.design.rivals,
        "test_sets": study.test_sets,
        "tested_against": _tested_against(arguments, study.design),
        "changes": {label: own.changes for label, own in study.design.methods.items() if cross},
    }
    if out is None:
        notes["reference"] = study.design.label_of(arguments["reference"])
        results = study.run(None, *where)
    else:
        sources = [*named(arguments["data"]), *named(arguments["predictions"])]
        inputs = [item for _, item in sources if isinstance(item, str | os.PathLike)]
        if "random_state" in given:  # A generator's seed is known only now.
            given = given | {"seed": study.design.seed, "random_state": None}
        command = command or command_for(function, _without_defaults(given))
        with Folder.open(out, inputs) as folder:
            whole = study.with_earlier_methods(folder.earlier)
            notes["reference"] = whole.design.label_of(arguments["reference"])
            (results := whole.run(folder, *where)).attrs = notes | {"rivals": whole.design.rivals}
            folder.publish(Findings(whole, results, command).files(), whole.set_up)
        results = results[results["method"].isin([*study.design.methods, *BASELINES])]
    results = results.drop(columns="cell").reset_index(drop=True)
    results.attrs = notes
    return results


def _study(arguments: dict[str, Any]) -> Study:
    def fields_of(cls: type) -> dict[str, Any]:
        return {field.name: arguments[field.name] for field in attrs.fields(cls) if field.init}

    design, scoring = Design(**fields_of(Design)), Scoring.of(arguments["metric"])
    check_rope(arguments["rope"])
    if "cost" in scoring.names and (
        design.costs or any(v.is_router for v in design.methods.values())
    ):
        raise EnspruneError("This study needs its column 'cost'. Give that metric another name.")
    max_rows, folds = arguments["max_rows"], design.folds
    fewest = 2 * (folds if isinstance(folds, int) else 2)
    if max_rows is not None and (isinstance(max_rows, str) or max_rows < fewest):
        raise EnspruneError(f"max_rows must be a number from {fewest}, got {max_rows!r}.")
    if max_rows is not None and any(
        isinstance(own, list) for _, own in named(folds if isinstance(folds, dict) else [folds])
    ):
        raise EnspruneError("max_rows would move the rows that folds lists. Leave one of them out.")
    reading, groups = Reading.among(arguments), arguments["groups"]
    read = data_sets(arguments["data"], arguments["predictions"], reading, groups, folds)
    read = [data.sampled(max_rows, design.seed) for data in read]
    # An estimator may take whole numbers as values, whatever they look like.
    if all(isinstance(recipe, PoolBuilder) for recipe in design.pools.values()):
        scoring.check(read)
    return Study(design, read, scoring)


def _tested_against(arguments: dict[str, Any], design: Design) -> str | None:
    if (correction := arguments["correction"]) not in ("all", "reference"):
        raise EnspruneError(f"correction must be 'all' or 'reference', got {correction!r}.")
    if correction == "all":
        return None
    return design.label_of(arguments["reference"] or "full")


def _without_defaults(given: dict[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(compare).parameters

    def is_default(name: str, value: Any) -> bool:
        default = parameters[name].default if name in parameters else None
        return value is None or (isinstance(value, int | str | tuple) and value == default)

    return {name: value for name, value in given.items() if not is_default(name, value)}


def _either(name: str, value: Any, twin: Any) -> Any:
    """The value of an argument that also goes by scikit-learn's name for it."""
    if twin is not None and value not in (
        twin,
        inspect.signature(compare).parameters[name].default,
    ):
        raise EnspruneError(f"{name} and {_TWINS[name]} are the same argument. Pass only one.")
    return value if twin is None else twin


def ablate(
    data: DataSets,
    method: str | Method | Router = "divp",
    vary: OneOrMany[str] = (),
    *,
    cross: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Compare a method with its variants, each labelled by what changed.

    Parameters
    ----------
    data : path, PoolOutputs, list, dict or None
        The data sets: files or saved predictions, or a dictionary of names to those or to
        `(X, y)`. A folder or an `.npz` holds saved predictions.
    method : str, Method or Router, default="divp"
        The method to vary.
    vary : str or list of str, default=()
        A stage such as "colouring", or "fusion" or "objective", takes every registered component
        of its kind. A list such as "measures" loses each item, gains each other one, and keeps
        each alone. "budget=[100, 1000]" and "graph.quantile=[0.1, 0.5]" try the values listed.
    cross : bool, default=False
        Whether to try every combination of the changes, and not one at a time. `summarise` then
        gives main effects and interactions, and `correction` is "reference" by default.
    **options : dict
        The keyword arguments of `compare`.

    Returns
    -------
    pandas.DataFrame
        As from `compare`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from ensprune_core import ablate
    >>> data = {"iris": load_iris(return_X_y=True)}
    >>> results = ablate(data, "divp(budget=5)", "budget=[10]", pools="bagging(size=8)", folds=3)
    >>> results["method"].unique().tolist()[:2]
    ['divp(budget=5)', 'budget=10']
    """
    given = {"data": data, "method": method, "vary": vary, "cross": cross or None}
    return _run("ablate", given | options)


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
        As from `compare`.
    """
    path = Path(path)
    try:
        options = tomllib.loads(read_bytes(path).decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise EnspruneError(f"Cannot read {path} as TOML in UTF-8: {error}.") from error
    options = {key.replace("-", "_"): value for key, value in options.items()}
    function = "ablate" if "vary" in options else "compare"
    known = [*inspect.signature(compare).parameters]
    known[1:2] = ["method", "vary", "cross"] if function == "ablate" else ["methods"]
    for key in options.keys() - set(known):
        raise EnspruneError(f"{path} has the unknown key '{key}'.{suggest(key, known)}")
    needed = ["data"] * ("predictions" not in options) + ["methods"] * (function == "compare")
    for key in set(needed) - options.keys():
        raise EnspruneError(f"{path} needs the key '{key}'.")
    for key in options.keys() & {"data", "predictions"}:
        options[key] = _located(path.parent, options[key])
    options["out"] = path.parent / Path(str(options.get("out", path.stem))).expanduser()
    for twins in _TWINS.items():
        if overrides.keys() & twins:
            options = {key: value for key, value in options.items() if key not in twins}
    changes = {key: value for key, value in overrides.items() if key not in _ELSEWHERE}
    command = None if changes else shlex.join(["ensprune", "run", str(path)])
    return _run(function, {"data": None} | options | overrides, command)


def _located(folder: Path, given: Any) -> Any:
    if isinstance(given, Mapping):
        return {name: _files(folder, str(file), wildcards=False)[0] for name, file in given.items()}
    return [file for pattern in listed(given) for file in _files(folder, str(pattern))]


def _files(folder: Path, pattern: str, wildcards: bool = True) -> list[Any]:
    if pattern.startswith("openml:"):
        return [pattern]
    if (file := folder / Path(pattern).expanduser()).exists() or not wildcards:
        return [file]
    # Path.glob takes no absolute pattern.
    matches = glob.glob(Path(pattern).expanduser().as_posix(), root_dir=folder)  # noqa: PTH207
    return [folder / match for match in sorted(matches)] or [file]
