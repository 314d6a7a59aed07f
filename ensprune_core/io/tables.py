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
from .files import StrPath
from .formats import Source, read_source

TARGET_NAMES = ("class", "target", "label")
MOST_NUMERIC_CLASSES = 20


@attrs.frozen(eq=False)
class Table:
    """Features as a frame of floats and text, with a target and its task."""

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
            "missing": int(np.sum(np.asarray(pd.isna(self.X)))),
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

    Returns
    -------
    Table
        Its `X` is a data frame of floats and text, `y` the targets, `target` the name of their
        column, and `task` "classification" or "regression".

    Examples
    --------
    >>> from pathlib import Path
    >>> from ensprune_core import read_table
    >>> _ = Path("pets.csv").write_text("weight;class\\n4,5;cat\\n30,25;dog\\n")
    >>> table = read_table("pets.csv")
    >>> table.X["weight"].tolist(), table.y.tolist()
    ([4.5, 30.25], ['cat', 'dog'])
    """
    return table_of(name_of(source), read_source(source, header), target, drop, task)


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
    names = list(source.frame.columns)
    dropped = {
        column_named(names, column) for column in ([drop] if isinstance(drop, str) else drop)
    }
    kept = [column for column in names if column not in dropped]
    target = (
        column_named(names, target) if target is not None else source.target or _usual_target(kept)
    )
    if target not in kept or len(kept) < 2:
        raise EnspruneError(
            f"{name} needs the target and at least one feature, but has only the columns "
            f"{kept[:10]}. Check the separator and --drop."
        )
    frame = source.columns(kept)
    if (missing := frame[target].isna()).any() and not missing.all():
        warn(
            f"{missing.sum()} rows have no {target!r}, the first at line {missing.idxmax()}. "
            "They are left out."
        )
    frame = frame[~missing].reset_index(drop=True)
    if frame.empty:
        raise EnspruneError(f"{name} has no rows with a value for the target {target!r}.")
    y, task = _targets(frame.pop(target), task)
    X = features_of(frame)
    _warn_of_ids(X)
    return Table(name, X, y, target, task)


def bundled() -> Source:
    """The data set for a run without a file: scikit-learn's handwritten digits."""
    from sklearn.datasets import load_digits

    return Source(load_digits(as_frame=True).frame)


def column_named(names: list[str], wanted: object) -> str:
    """The column of that name, else of that name in another case, else at that position."""
    wanted = str(wanted).strip()
    for matches in (
        [n for n in names if n == wanted],
        [n for n in names if n.lower() == wanted.lower()],
    ):
        if len(matches) == 1:
            return matches[0]
    if wanted.isdecimal() and int(wanted) < len(names):
        return names[int(wanted)]
    raise EnspruneError(f"No column is named '{wanted}'.{suggest(wanted, names)}")


def features_of(frame: Any) -> Any:
    """Numbers as floats and everything else as text, with NaN for missing values."""

    def plain(column: Any) -> Any:
        if column.dtype.kind in "iuf":
            return column.astype(float)
        return (
            column.astype(object)
            .map(str, na_action="ignore")
            .astype(object)
            .where(column.notna(), np.nan)
        )

    return pd.DataFrame({name: plain(column) for name, column in frame.items()})


def _usual_target(names: list[str]) -> str:
    named = [name for name in names if name.lower() in TARGET_NAMES]
    if len(named) > 1:
        raise EnspruneError(f"The target could be any of {named}. Name it with --target.")
    return next(iter(named or names[-1:]), "")


def _targets(column: Any, task: str | None) -> tuple[Array, str]:
    numeric = column.dtype.kind in "iuf"
    whole = numeric and not (column % 1).any()
    if task is None:
        quantity = numeric and (not whole or column.nunique() > MOST_NUMERIC_CLASSES)
        task = "regression" if quantity else "classification"
    if task == "regression":
        if (numbers := pd.to_numeric(column.astype(object), errors="coerce")).isna().any():
            raise EnspruneError(
                f"Regression needs numbers, but {column.name!r} holds "
                f"{column[numbers.isna()].iloc[0]!r}. Check --target and --task."
            )
        return numbers.to_numpy(float), task
    if column.dtype.kind == "b" or whole:
        y = column.to_numpy(np.int64 if whole else bool)
    else:
        y = column.astype(str).to_numpy(str)
    classes = distinct(y).tolist()
    if len(classes) < 2 or len(classes) > max(MOST_NUMERIC_CLASSES, len(y) / 2):
        raise EnspruneError(
            f"The target {column.name!r} has {len(classes)} distinct values in {len(y)} rows, "
            "which are no classes to learn. Name the right column with --target."
        )
    folded = [str(label).casefold() for label in classes]
    if alike := [
        label for label, key in zip(classes, folded, strict=True) if folded.count(key) > 1
    ]:
        warn(f"The labels {alike[:6]} differ only by case. They stay distinct classes.")
    return y, task


def _warn_of_ids(X: Any) -> None:
    for position, (name, column) in enumerate(X.items()):
        numeric = column.dtype.kind == "f"
        if (
            len(column) < 20
            or column.nunique() < 0.9 * len(column)
            or (numeric and (column % 1).any())
        ):
            continue
        called = re.search(r"(?i:(^|[\W_])(id|index))$|[a-z]I[dD]$", name)
        if not numeric or called or position == 0 or column.is_monotonic_increasing:
            warn(
                f"The column {name!r} looks like an id, which a model can only memorise. Leave it "
                "out with --drop."
            )
