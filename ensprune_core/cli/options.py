"""The options that several commands share."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[
    str | None,
    Argument(
        help="A data file or openml:NAME. By default scikit-learn's digits.", show_default=False
    ),
]
DataSets = Annotated[list[str], Argument(help="Data files or openml:NAME.", show_default=False)]
StudyData = Annotated[
    list[str] | None, Argument(help="Data files or openml:NAME.", show_default=False)
]
SavedSets = Annotated[
    list[str] | None,
    Option(metavar="PATH", help="Saved predictions: .npz, a table or a folder. Repeatable."),
]
Target = Annotated[str | None, Option(metavar="COL", help="The target's name or position.")]
Drop = Annotated[list[str] | None, Option(metavar="COL", help="A column to leave out. Repeatable.")]
Task = Annotated[
    str | None,
    Option(metavar="TASK", help="classification or regression. Detected by default."),
]
Header = Annotated[
    bool | None,
    Option(help="Whether the first row holds names. Detected by default.", show_default=False),
]
Sep = Annotated[
    str | None, Option(metavar="CHAR", help="The separator, 'tab' or 'space'. Detected by default.")
]
Decimal = Annotated[
    str | None, Option(metavar="CHAR", help="The decimal mark, '.' or ','. Detected by default.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Such as cp1250. By default UTF-8, UTF-16 or cp1252.")
]
DayFirst = Annotated[
    bool | None,
    Option(
        "--day-first/--month-first",
        help="The order in a date such as 3/4/2024.",
        show_default=False,
    ),
]
MatchCase = Annotated[
    bool | None,
    Option(
        "--match-case/--ignore-case", help="Whether Yes and yes are two values.", show_default=False
    ),
]
ZeroBased = Annotated[
    bool | None,
    Option("--zero-based/--one-based", help="How a LIBSVM file counts.", show_default=False),
]
Codes = Annotated[
    bool, Option("--codes", help="Categories that the model's file omits are given as codes.")
]
PositiveClass = Annotated[
    str | None, Option(metavar="LABEL", help="The class of a single column of probabilities.")
]
Pool = Annotated[
    str | None, Option(metavar="S", help="The pool to train. By default random-forest.")
]
Pools = Annotated[
    list[str] | None,
    Option("--pool", metavar="S", help="A pool to train. Repeatable. By default random-forest."),
]
Model = Annotated[
    Path | None, Option(metavar="FILE", help="A fitted pool, in place of training one.")
]
Predictions = Annotated[
    Path | None,
    Option(
        metavar="PATH", help="Saved predictions, in place of a model: .npz, a table or a folder."
    ),
]
IdColumn = Annotated[
    str | None,
    Option("--id", metavar="COL", help="The column that names a row and is no feature, or 'none'."),
]
Logits = Annotated[bool, Option("--logits", help="The saved predictions are logits.")]
Trust = Annotated[bool, Option("--trust", help="Open a pickle, which can run any code.")]
Fusion = Annotated[
    str | None, Option(metavar="S", help="How members are merged. By default as the pool does it.")
]
Objective = Annotated[
    str | None, Option(metavar="S", help="The loss to select by, or a scikit-learn scorer's name.")
]
Seed = Annotated[
    int, Option("--seed", "--random-state", metavar="N", help="Seed for all random choices.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Sizes = Annotated[
    list[str] | None,
    Option("--size", metavar="K", help="A count, a fraction such as 0.1, or 'own'. Repeatable."),
]
Folds = Annotated[
    int, Option(metavar="N", help="Number of folds. Of 6, 3 train, 2 select, 1 tests.")
]
Splits = Annotated[
    str | None,
    Option(
        "--folds",
        "--cv",
        metavar="N",
        help="A number of folds, by default 6, a splitter such as sklearn:TimeSeriesSplit, or a "
        "column that says train, validation or test.",
    ),
]
Baselines = Annotated[
    list[str] | None,
    Option("--baseline", metavar="NAME", help="A baseline to show, or 'none'. By default all."),
]
Compared = Annotated[
    str | None, Option(metavar="LABEL", help="The method that the others are compared with.")
]
Correction = Annotated[
    str | None, Option(metavar="PAIRS", help="Test 'all' pairs, or those with the 'reference'.")
]
Repeats = Annotated[int, Option(metavar="N", help="Number of repeats, each with new folds.")]
Metrics = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="A scorer or an objective to report. Repeatable; the first ranks."),
]
Rope = Annotated[
    float | None,
    Option(
        metavar="X", help="The largest difference that does not matter. By default 0.01, or 1%."
    ),
]
Groups = Annotated[
    str | None, Option(metavar="COL", help="The column whose groups stay in one fold, or 'none'.")
]
MaxRows = Annotated[
    int | None, Option(metavar="N", help="Cut larger data sets to a stratified sample.")
]
Folder = Annotated[
    Path, Option(metavar="DIR", help="The study's folder. Running again resumes it.")
]
Jobs = Annotated[
    int, Option("--jobs", "--n-jobs", metavar="N", help="Number of processes; -1 for all cores.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Costs = Annotated[
    str | None, Option(metavar="LIST", help="One cost per member, with commas, or 'latency'.")
]
Reference = Annotated[
    str, Option(metavar="NAME", help="What --tolerance is measured from: full, best or a member.")
]
Confidence = Annotated[float, Option(metavar="X", help="Confidence level of the guarantee.")]
Reported = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="An objective or a scikit-learn scorer to report. Repeatable."),
]
Test = Annotated[
    str | None, Option(metavar="DATA", help="Test on this file, not on 30% of the rows.")
]
Report = Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")]
Command = Callable[..., None]


def input_flags(
    data: Data = None,
    target: Target = None,
    drop: Drop = None,
    task: Task = None,
    header: Header = None,
    sep: Sep = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    day_first: DayFirst = None,
    match_case: MatchCase = None,
    zero_based: ZeroBased = None,
    codes: Codes = False,
    pool: Pool = None,
    model: Model = None,
    predictions: Predictions = None,
    id_column: IdColumn = None,
    logits: Logits = False,
    positive_class: PositiveClass = None,
    trust: Trust = False,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Those of each command that reads one pool."""


def study_flags(
    out: Folder,
    data: StudyData = None,
    predictions: SavedSets = None,
    pools: Pools = None,
    sizes: Sizes = None,
    folds: Splits = None,
    repeats: Repeats = 1,
    fusion: Fusion = None,
    objective: Objective = None,
    costs: Costs = None,
    baselines: Baselines = None,
    reference: Compared = None,
    correction: Correction = None,
    metric: Metrics = None,
    rope: Rope = None,
    target: Target = None,
    groups: Groups = None,
    drop: Drop = None,
    task: Task = None,
    sep: Sep = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    day_first: DayFirst = None,
    match_case: MatchCase = None,
    id_column: IdColumn = None,
    logits: Logits = False,
    positive_class: PositiveClass = None,
    max_rows: MaxRows = None,
    seed: Seed = 0,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
) -> None:
    """Those of each command that runs a study."""


def with_flags(shared: Command) -> Callable[[Command], Command]:
    """Give a command the parameters of `shared` too, which it receives in its `**flags`."""

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        every = [*own, *inspect.signature(shared).parameters.values()]
        vars(command)["__signature__"] = inspect.Signature(
            [p.replace(kind=p.KEYWORD_ONLY) for p in every]
        )
        command.__annotations__ = shared.__annotations__ | command.__annotations__
        return command

    return decorate


def size_of(text: str | None) -> int | float | None:
    if text is None or text.lower() in ("own", "none"):
        return None
    try:
        return int(text) if re.fullmatch(r"[-+]?\d+", text) else float(text)
    except ValueError:
        from ..values import EnspruneError

        message = f"--size takes a count such as 16 or a fraction such as 0.1, got {text!r}."
        raise EnspruneError(message) from None


def costs_of(text: str | None) -> str | list[str] | None:
    return text if text is None or text == "latency" else text.split(",")


def validation_of(text: str) -> str | float:
    return float(text) if text.replace(".", "", 1).isdecimal() else text
