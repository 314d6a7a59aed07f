"""A data file as features and a target."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..values import Array, EnspruneError, warn
from ..values.encoding import distinct
from ..values.errors import suggest
from .cells import Cells
from .files import StrPath
from .formats import open_source, reading
from .sources import Dialect, Source, tidy
from .targets import may_be_labels, targets_of, warn_of_case

TARGET_NAMES = ("class", "target", "label")


@attrs.frozen(eq=False)
class Table:
    """Features as a frame, with a target and its task."""

    name: str
    X: pd.DataFrame
    y: Array
    target: str
    task: str

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "rows": len(self.y),
            "features": self.X.shape[1],
            "classes": len(distinct(self.y)) if self.task == "classification" else 0,
            "missing": 0 if hasattr(self.X, "tocsr") else int(np.asarray(pd.isna(self.X)).sum()),
            "target": self.target,
            "task": self.task,
        }


def read_table(
    source: StrPath,
    target: str | None = None,
    *,
    drop: Sequence[str] = (),
    task: str | None = None,
    header: bool | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a data file as features and a target.

    Parameters
    ----------
    source : str or path-like
        Delimited text, ARFF, KEEL, LIBSVM, xlsx or Parquet, gzipped or not, or "openml:NAME".
    target : str, default=None
        Name or position of the target column. If None, the one that the file declares, else the
        one called class, target or label, else the last.
    drop : sequence of str, default=()
        Columns to leave out, by name or position.
    task : "classification" or "regression", default=None
        If None, a numeric target with fractions or with over 20 distinct values means
        regression.
    header : bool, default=None
        Whether the first row holds column names. Detected by default.
    sep : str, default=None
        The separator of delimited text: one character, "tab" or "space". Detected by default.
    decimal : "." or ",", default=None
        The decimal mark. Detected by default.
    encoding : str, default=None
        The encoding of text. By default UTF-8, UTF-16 or Windows-1252, as detected.

    Returns
    -------
    Table
        Its `X` is a data frame of floats, booleans, times and text, `y` the targets, `target` the
        name of their column, and `task` "classification" or "regression".

    Examples
    --------
    >>> from pathlib import Path
    >>> from ensprune_core import read_table
    >>> _ = Path("pets.csv").write_text("weight;class\\n4,5;cat\\n30,25;dog\\n")
    >>> table = read_table("pets.csv")
    >>> table.X["weight"].tolist(), table.y.tolist()
    ([4.5, 30.25], ['cat', 'dog'])
    """
    opened = open_source(
        source, Dialect(header=header, sep=sep, decimal=decimal, encoding=encoding)
    )
    return table_of(name_of(source), opened, target, drop, task)


def name_of(source: StrPath) -> str:
    return Path(Path(source).name.removesuffix(".gz")).stem


def table_of(
    name: str,
    source: Source,
    target: str | None = None,
    drop: Sequence[str] = (),
    task: str | None = None,
) -> Table:
    if task not in (None, "classification", "regression"):
        raise EnspruneError(f"The task must be classification or regression, got {task!r}.")
    target, features = target_and_features(source, target, drop)
    cells = Cells.of(source, [*features, target])
    text = [target] * may_be_labels(cells, target, task)
    cells = Cells.of(source, features) if task == "classification" else cells
    with reading(f"the data set {name!r}"):
        frame = labelled_rows(cells, read_whole(cells, text), target)
        # A column without a name or a value is a stray separator.
        features = [n for n in features if n not in source.unnamed or frame[n].notna().any()]
        X = pd.DataFrame({n: _feature(cells, frame.pop(n)) for n in features}, copy=False)
    if not features:
        raise EnspruneError(
            f"{name} needs the target and at least one feature, but has only the column "
            f"{target!r}. Check --sep and --drop."
        )
    y, task = targets_of(cells, frame[target], task)
    _warn_of_ids(X)
    return Table(name, X.set_axis(pd.RangeIndex(len(y))), y, target, task)


def target_and_features(
    source: Source, target: str | None, drop: Sequence[str]
) -> tuple[str, list[str]]:
    names = source.names
    dropped = {
        column_named(names, column) for column in ([drop] if isinstance(drop, str) else drop)
    }
    kept = [name for name in names if name not in dropped]
    if target is not None:
        target = column_named(names, target)
    elif (target := source.target) is None:
        target = _usual_target([name for name in kept if not is_blank(source, name)])
    if target not in kept:
        raise EnspruneError(f"The target must be among the columns {kept[:10]}. Check --drop.")
    return target, [name for name in kept if name != target]


def is_blank(source: Source, name: str) -> bool:
    """Whether a column has neither a heading nor, in the first rows, a value."""
    return name in source.unnamed and bool(source.frame[name].fillna("").eq("").all())


def read_whole(cells: Cells, text: list[str]) -> Any:
    """All the rows. A column that turns to text late in the file is read again, as spelled."""
    frame = cells.source.read(text, cells.decimal)
    objects = [name for name, dtype in frame.dtypes.items() if dtype == np.dtype(object)]
    mixed = [n for n in objects if pd.api.types.infer_dtype(frame[n]).startswith("mixed")]
    return (cells.source.read([*text, *mixed], cells.decimal) if mixed else frame).copy(deep=False)


def labelled_rows(cells: Cells, frame: Any, target: str, labels: Sequence[str] = ()) -> Any:
    """Without the rows that lack a target. `labels` are classes, even if spelled like a gap."""
    missing = cells.is_missing(frame[target], labels)
    if missing.all():
        raise EnspruneError(f"It has no rows with a value for the target {target!r}.")
    if not missing.any():
        return frame
    if len(left_out := frame[missing].dropna(how="all")):
        warn(
            f"{len(left_out)} rows have no {target!r}, the first at "
            f"{cells.source.place(left_out.index[0], target)}. They are left out."
        )
    return frame[~missing]


def bundled() -> Source:
    """The data set for a run without a file: scikit-learn's handwritten digits."""
    from sklearn.datasets import load_digits

    return Source(load_digits(as_frame=True).frame)


def column_named(names: list[str], wanted: object) -> str:
    """The column of that name, else of that name in another case, else at that position."""
    wanted = tidy(str(wanted))
    for matches in (
        [n for n in names if n == wanted],
        [n for n in names if n.lower() == wanted.lower()],
    ):
        if len(matches) == 1:
            return matches[0]
    if wanted.isdecimal() and int(wanted) < len(names):
        return names[int(wanted)]
    raise EnspruneError(f"No column is named '{wanted}'.{suggest(wanted, names)}")


def _feature(cells: Cells, written: Any) -> Any:
    column = cells.inferred(written)
    if column.dtype.kind == "M":
        in_utc = column if column.dt.tz is None else column.dt.tz_convert(None)
        return in_utc.astype("datetime64[us]")
    if column.dtype.kind in "iuf" or (column.dtype.kind == "b" and column.isna().any()):
        return column.astype(float)
    if column.dtype.kind == "b":
        return column.astype(bool)
    warn_of_case(f"In the column {column.name!r},", list(column.dropna().unique()), "categories")
    return column


def _usual_target(names: list[str]) -> str:
    named = [name for name in names if name.lower() in TARGET_NAMES]
    if len(named) > 1:
        raise EnspruneError(f"The target could be any of {named}. Name it with --target.")
    return next(iter(named or names[-1:]), "")


def _warn_of_ids(X: Any) -> None:
    for position, (name, column) in enumerate(X.items()):
        numeric = column.dtype.kind == "f"
        if column.dtype.kind in "bM" or len(column) < 20:
            continue
        if numeric and ((column.to_numpy()[:100] % 1 > 0).any() or (column % 1).any()):
            continue
        called = re.search(r"(?i:(^|[\W_])(id|index))$|[a-z]I[dD]$", name)
        is_suspect = not numeric or called or position == 0 or column.is_monotonic_increasing
        if is_suspect and column.nunique() >= 0.9 * len(column):
            warn(
                f"The column {name!r} looks like an id, which a model can only memorise. Leave it "
                "out with --drop."
            )
