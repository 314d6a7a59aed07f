"""What a study is: data sets by pools by methods by sizes, over repeated folds."""

import numbers
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import pandas as pd
from sklearn.metrics import get_scorer_names

from ..data.rows import Dataset
from ..data.training import as_recipe
from ..interfaces import Component, Method, PoolBuilder
from ..io.sources import Source
from ..io.tables import Table, read_table, table_of
from ..registry import resolve
from ..registry.matching import is_fitted
from ..selection.options import Options, as_fusion, as_objective
from ..values import EnspruneError
from ..values.errors import suggest
from ..values.randomness import as_seed, stream
from .plugin_code import code_hash

BASELINES = ("full", "first-k", "random-k", "best-single")
OWN_SIZE = "own"


def listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple | range) else [given]


def tables_of(data: Any, target: str | None, drop: Sequence[str], task: str | None) -> list[Table]:
    """From paths and tables, or from a mapping of names to those or to (X, y)."""
    named = data.items() if isinstance(data, Mapping) else [(None, item) for item in listed(data)]
    tables = []
    for name, item in named:
        if isinstance(item, tuple) and name is not None:
            rows = Dataset.checked(*item)
            frame = pd.DataFrame(rows.X).rename(columns=str).reset_index(drop=True)
            item = table_of(
                name, Source(frame.assign(**{"(target)": rows.y})), "(target)", drop, task
            )
        elif isinstance(item, str | Path):
            item = read_table(item, target, drop=drop, task=task)
        elif not isinstance(item, Table):
            raise EnspruneError("data must be file paths, or a dictionary of names to (X, y).")
        tables.append(attrs.evolve(item, name=str(name or item.name)))
    names = [table.name for table in tables]
    if not names or len(set(names)) < len(names):
        raise EnspruneError(
            f"A study needs data sets with distinct names, got {names}. Rename one."
        )
    return tables


def sampled(table: Table, max_rows: int | None, seed: int) -> Table:
    if max_rows is None or len(table.y) <= max_rows:
        return table
    rows = Dataset(table.X, table.y).split(
        1 - max_rows / len(table.y), table.task, stream(seed, "sample")
    )[0]
    assert rows.y is not None
    return attrs.evolve(table, X=rows.X.reset_index(drop=True), y=rows.y)


def _methods(given: Any) -> dict[str, Method]:
    if isinstance(given, Mapping):
        methods = {str(label): resolve(spec, Method) for label, spec in given.items()}
    else:
        methods = {
            str(method): method for method in (resolve(spec, Method) for spec in listed(given))
        }
    if str(methods.get("best-single")) == "best-single" and len(methods) > 1:
        del methods["best-single"]  # It is always there.
    if not methods or (
        methods.keys() & set(BASELINES) and list(map(str, methods.values())) != ["best-single"]
    ):
        raise EnspruneError(
            f"A study needs at least one method, and {BASELINES} name its baselines."
        )
    return methods


def _pools(given: Any) -> dict[str, Any]:
    named = (
        given.items() if isinstance(given, Mapping) else [(None, item) for item in listed(given)]
    )
    pools = {}
    for name, item in named:
        recipe = as_recipe(item)
        if not isinstance(recipe, PoolBuilder) and is_fitted(recipe):
            raise EnspruneError(
                "A study trains its pool in every fold, so the pool must be unfitted."
            )
        pools[str(name or " ".join(str(recipe).split()))] = recipe
    return pools


def _count(least: int) -> Any:
    def check(_: Any, field: "attrs.Attribute[Any]", value: Any) -> None:
        if not isinstance(value, numbers.Integral) or int(value) < least:
            raise EnspruneError(f"{field.name} must be an int >= {least}, got {value!r}.")

    return check


def _sizes(given: Any) -> list[int | float | None]:
    return [Options(size=None if size == OWN_SIZE else size).size for size in listed(given)] or [
        None
    ]


@attrs.frozen(kw_only=True, eq=False)
class Design:
    """Everything that decides a study's results, apart from the data."""

    methods: dict[str, Method] = attrs.field(converter=_methods)
    pools: dict[str, Any] = attrs.field(default=None, converter=_pools)
    sizes: list[int | float | None] = attrs.field(default=None, converter=_sizes)
    folds: int = attrs.field(default=6, validator=_count(2))
    repeats: int = attrs.field(default=1, validator=_count(1))
    seed: int = attrs.field(default=0, converter=as_seed)
    fusion: Any = attrs.field(default=None, converter=as_fusion)
    objective: Any = attrs.field(default=None, converter=as_objective)
    metric: str | None = None
    _codes: dict[tuple[int, ...], str] = attrs.field(factory=dict, init=False)

    def __attrs_post_init__(self) -> None:
        if self.metric is not None and self.metric not in get_scorer_names():
            raise EnspruneError(
                f"No scorer is named '{self.metric}'.{suggest(self.metric, get_scorer_names())}"
            )

    def code_of(self, *used: Any) -> str:
        """The hash of the plugins' code among these components, read once for all folds."""
        types = tuple(
            id(type(part)) for top in used if isinstance(top, Component) for part in top.parts()
        )
        if types not in self._codes:
            self._codes[types] = code_hash(*used)
        return self._codes[types]

    @property
    def components(self) -> list[Component]:
        tops = [*self.methods.values(), *self.pools.values(), self.fusion, self.objective]
        return [part for top in tops if isinstance(top, Component) for part in top.parts()]
