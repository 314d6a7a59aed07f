"""One fold of a study: train a pool, predict once, and run every method on the same outputs."""

import math
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np
from threadpoolctl import threadpool_limits

from ..data.folds import fold_numbers
from ..data.rows import Dataset, SelectionData
from ..evaluation.metrics import as_metric
from ..evaluation.scoring import TrainTestSplit
from ..interfaces import Component, Method
from ..io.preparing import trainer_for
from ..io.tables import Table
from ..registry import register, resolve
from ..selection.applying import reads_probabilities
from ..selection.options import Options
from ..selection.selector import Selector, fits_trees
from ..values import Array, EnspruneWarning, split_rows
from ..values.randomness import stream
from .design import BASELINES, OWN_SIZE, Design
from .fingerprints import digest, is_current, revisions

Result = dict[str, Any]
_BASELINE_METHODS = dict(
    zip(BASELINES, ("early-stopping", "early-stopping", "random", "best-single"), strict=True)
)
_SIZED_AS_FIRST = ("first-k", "random-k")


@attrs.frozen
class Cell:
    """One method at one size, in one fold."""

    key: str
    label: str
    size: int | float | None
    #: The hash of the code of any plugins that decide it.
    code: str = ""


@attrs.frozen(eq=False)
class Fold:
    """A unit of work. It carries all that a worker needs, run-time plugins included."""

    design: Design
    table: Table
    data_hash: str
    pool: str
    repeat: int
    number: int
    plugins: dict[tuple[str, str], type[Component]] = attrs.Factory(dict)
    # Worked out once, here: in a worker, a run-time plugin has another fingerprint.
    cells: list[Cell] = attrs.field(init=False)

    @cells.default
    def _all_cells(self) -> list[Cell]:
        d = self.design
        shared = digest(
            self.data_hash,
            d.pools[self.pool],
            d.folds,
            d.seed,
            d.fusion,
            d.objective,
            d.metric,
            self.repeat,
            self.number,
        )
        # With no size asked for, the baselines take that of the first method.
        first = next(iter(d.methods.values()))
        cells = [
            Cell(
                digest(
                    shared, size, d.methods.get(label) or [label, first if size is None else None]
                ),
                label,
                size,
            )
            for size in d.sizes
            for label in dict.fromkeys([*d.methods, *BASELINES])
        ]
        return [attrs.evolve(cell, code=d.code_of(*self.components(cell))) for cell in cells]

    def is_current(self, cell: Cell, stored: Result) -> bool:
        """Whether today's code would give a stored result. Release 0.1.0 recorded no code."""
        # Refiners once saw more rows than their baselines, and did not say which.
        saw_more = fits_trees(self.method(cell)) and "rows" not in stored
        is_same = stored.get("code", cell.code) == cell.code and not saw_more
        return is_same and is_current(stored.get("revisions", {}), *self.components(cell))

    def method(self, cell: Cell) -> Method:
        return self.design.methods.get(cell.label) or resolve(_BASELINE_METHODS[cell.label], Method)

    def components(self, cell: Cell) -> list[Any]:
        """All that the design names of what decides a cell's result."""
        d, first = self.design, next(iter(self.design.methods.values()))
        sets_size = first if cell.size is None and cell.label in _SIZED_AS_FIRST else None
        return [self.method(cell), sets_size, d.pools[self.pool], d.fusion, d.objective]

    def place(self, cell: Cell) -> Result:
        """The columns that say which cell a result belongs to."""
        return {
            "dataset": self.table.name,
            "pool": self.pool,
            "repeat": self.repeat,
            "fold": self.number,
            "method": cell.label,
            "requested": OWN_SIZE if cell.size is None else str(cell.size),
        }

    def seed(self, stage: str) -> int:
        return int(stream(self.design.seed, stage, self.repeat, self.number).integers(2**31))

    def split(self) -> tuple[Array, Array, Array]:
        """Training, selection and test rows. Of six folds, they get three, two and one."""
        folds, rng = self.design.folds, stream(self.design.seed, "folds", self.repeat)
        strata = Dataset(self.table.X, self.table.y).strata(self.table.task)
        turn = (fold_numbers(strata, folds, rng) - self.number) % folds
        selects = (turn > 0) & (turn <= folds // 3)
        if folds == 2:
            rest = np.flatnonzero(turn)
            selects[rest[split_rows(0.4, strata[rest], rng)[1]]] = True
        trains = (turn > 0) & ~selects
        # A class too rare to reach the training rows is learned from its selection rows.
        moved = selects & ~np.isin(strata, strata[trains])
        return (
            np.flatnonzero(trains | moved),
            np.flatnonzero(selects & ~moved),
            np.flatnonzero(turn == 0),
        )


class TrainedFold:
    """A fold's trained pool, with its rows. The members predict them once, for all methods."""

    def __init__(self, fold: Fold) -> None:
        self.fold, design, table = fold, fold.design, fold.table
        rows, (training, selection, test) = Dataset(table.X, table.y), fold.split()
        trainer = trainer_for(design.pools[fold.pool], table, fold.seed("pool"))
        self.pool = trainer.fit(rows[training])
        self.training, self.test = rows[training], rows[test]
        self.known = rows[np.union1d(training, selection)]
        data = SelectionData.from_pool(self.pool, rows[selection])
        split = TrainTestSplit.with_test_rows(data, self.test)
        self.split = attrs.evolve(split, baseline_fusion=design.fusion)
        self.metric = as_metric(design.metric) if design.metric else None

    def run(self, cell: Cell, size: int | float | None) -> Result:
        """Run one cell. A method that fits trees gets the training rows, as its baselines did."""
        design, info, split, metric = self.fold.design, self.pool.info, self.split, self.metric
        options = Options(
            method=self.fold.method(cell),
            size=size,
            fusion=design.fusion,
            objective=design.objective,
            random_state=self.fold.seed("method"),
        )
        selector = Selector.for_pool(options, info).checked()
        split.test.outputs(reads_probabilities(info, selector.fusion))
        if fits_trees(selector.method):
            data = attrs.evolve(SelectionData.from_pool(self.pool, self.training), in_sample=True)
        else:
            selector.outputs(split.data)
            data = split.data[:]  # A copy, so that no method is timed with another's tables.
        start = time.perf_counter()
        selection = selector.run(data)
        seconds = time.perf_counter() - start
        return {
            "size": len(selection),
            "score": attrs.evolve(split, data=data).score(selection, design.fusion, metric),
            "first_k": split.score(split.first(len(selection)), design.fusion, metric),
            "seconds": seconds,
            "error": None,
            "rows": "training" if selector.fits_trees else "selection",
            "code": cell.code,
            "revisions": revisions(
                *self.fold.components(cell),
                *selector.components,
                self.pool.adapter,
                metric and metric.objective,
            ),
        }


def failed(error: BaseException) -> Result:
    cause = f"{type(error).__name__}: {error}".partition("\n")[0]
    return dict.fromkeys(("size", "score", "first_k", "seconds")) | {
        "error": cause,
        "traceback": "".join(traceback.format_exception(error)),
    }


def run_fold(
    fold: Fold, known: dict[str, Result], keep: Callable[[str, Result], None] | None
) -> dict[str, Result]:
    """Run the cells that are not `known`, handing each to `keep` as soon as it is finished."""
    for (_, name), cls in fold.plugins.items():
        register(name, cls)
    results = dict(known)
    # One thread, so that sums come out the same on any machine and with any number of workers.
    with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        # scikit-learn installs every filter anew for each member that it fits, so keep just two.
        warnings.resetwarnings()
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", EnspruneWarning)
        for key, result in _cells(fold, results):
            # They travel with the cell, since a worker's warnings would never reach the user.
            ours = {str(w.message) for w in caught if issubclass(w.category, EnspruneWarning)}
            results[key] = result | {"warnings": sorted(ours)}
            caught.clear()
            if keep is not None:
                keep(key, results[key])
    return {key: result for key, result in results.items() if key not in known}


def _cells(fold: Fold, results: dict[str, Result]) -> Iterator[tuple[str, Result]]:
    cells = fold.cells
    pending = [cell for cell in cells if cell.key not in results]
    try:
        trained = TrainedFold(fold)
    except Exception as error:
        yield from ((cell.key, failed(error)) for cell in pending)
        return
    n_members = trained.pool.info.size
    for cell in pending:
        size = 1.0 if cell.label == "full" else cell.size
        if size is None and cell.label in _SIZED_AS_FIRST:
            first = next(other for other in cells if other.size is None)
            size = results[first.key]["size"] or math.ceil(n_members / 5)
        try:
            result = trained.run(cell, size)
        except Exception as error:
            result = failed(error)
        yield cell.key, result
