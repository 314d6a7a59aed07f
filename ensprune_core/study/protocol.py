"""One fold of a study: train a pool, ask it once, and run every method on the same outputs."""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np
from threadpoolctl import threadpool_limits

from ..estimators.costs import within_budget
from ..estimators.pool import Pool
from ..estimators.request import Request, stream
from ..estimators.rows import Rows, fold_numbers
from ..estimators.selecting import choose
from ..estimators.trial import Trial
from ..estimators.unseen import job_on
from ..interfaces import Component, Method, Objective, Refiner
from ..io.preparing import trainer_for
from ..io.tables import Table
from ..registry import register, resolve
from ..values import Array, split_rows
from .design import BASELINES, OWN_SIZE, Design
from .fingerprints import digest

Result = dict[str, Any]
_BASELINE_METHODS = dict(
    zip(BASELINES, ("early-stopping", "early-stopping", "random", "best-single"), strict=True)
)


@attrs.frozen
class Cell:
    """One method at one size, in one fold."""

    key: str
    label: str
    size: int | float | None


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
        return [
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
        strata = Rows(self.table.X, self.table.y).strata(self.table.task)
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


class Bench:
    """A fold's pool, trained when first needed, and its outputs."""

    def __init__(self, fold: Fold) -> None:
        self.fold, self.design, table = fold, fold.design, fold.table
        rows, (training, selection, test) = Rows(table.X, table.y), fold.split()
        self.selection, self.test, self.known = (
            rows[selection],
            rows[test],
            rows[np.union1d(training, selection)],
        )
        trainer = trainer_for(self.design.pools[fold.pool], table, fold.seed("pool"))
        self.pool = Pool.open(trainer.fit(rows[training].X, rows[training].y, None))
        self._trials: dict[tuple[bool, bool], Trial] = {}

    def request(self, method: Any, size: int | float | None) -> Request:
        d = self.design
        return Request(
            method=method,
            size=size,
            fusion=d.fusion,
            objective=d.objective,
            random_state=self.fold.seed("method"),
        )

    def trial(self, request: Request) -> Trial:
        """Refiners get the training rows too, as leaves need many; pruners get shared outputs."""
        plan = request.plan(self.pool.info).check()
        metric = self.design.metric and resolve(f"scorer(name={self.design.metric})", Objective)
        if isinstance(plan.method, Refiner):
            refining = attrs.evolve(job_on(self.pool, self.known, request), in_sample=True)
            return attrs.evolve(Trial.on_rows(refining, self.test), metric=metric or None)
        if (key := (plan.reads_probabilities, plan.needs("samples"))) not in self._trials:
            trial = Trial.on_rows(job_on(self.pool, self.selection, request), self.test)
            job, test = (attrs.evolve(part, given=part.outputs) for part in (trial.job, trial.test))
            self._trials[key] = attrs.evolve(trial, job=job, test=test, metric=metric or None)
        trial = self._trials[key].using(request)
        # A fresh copy, so that no method is timed with tables that another has paid for.
        return attrs.evolve(
            trial, job=attrs.evolve(trial.job, given=attrs.evolve(trial.job.outputs))
        )

    def run(self, method: Method | str, size: int | float | None) -> Result:
        trial = self.trial(self.request(method, size))
        start = time.perf_counter()
        selection = choose(trial.job, within_budget)
        seconds = time.perf_counter() - start
        plain = self.trial(self.request("early-stopping", None))
        first_k = plain.score(plain.first(len(selection)))
        return {
            "size": len(selection),
            "score": trial.score(selection),
            "first_k": first_k,
            "seconds": seconds,
            "error": None,
        }


def failed(error: BaseException) -> Result:
    cause = f"{type(error).__name__}: {error}".partition("\n")[0]
    return dict.fromkeys(("size", "score", "first_k", "seconds")) | {"error": cause}


def run_fold(
    fold: Fold, known: dict[str, Result], keep: Callable[[str, Result], None] | None
) -> dict[str, Result]:
    """Run the cells that are not `known`, handing each to `keep` as soon as it is finished."""
    for (_, name), cls in fold.plugins.items():
        register(name, cls)
    results = dict(known)
    # One thread, so that sums come out the same on any machine and with any number of workers.
    with threadpool_limits(1), warnings.catch_warnings():
        # scikit-learn installs every filter anew for each member that it fits, so keep just one.
        warnings.resetwarnings()
        warnings.simplefilter("ignore")
        for key, result in _cells(fold, results):
            results[key] = result
            if keep is not None:
                keep(key, result)
    return {key: result for key, result in results.items() if key not in known}


def _cells(fold: Fold, results: dict[str, Result]) -> Iterator[tuple[str, Result]]:
    cells = fold.cells
    pending = [cell for cell in cells if cell.key not in results]
    try:
        bench = Bench(fold)
    except Exception as error:
        yield from ((cell.key, failed(error)) for cell in pending)
        return
    n_members = bench.pool.info.size
    for cell in pending:
        size = 1.0 if cell.label == "full" else cell.size
        if size is None and cell.label in ("first-k", "random-k"):
            first = next(other for other in cells if other.size is None)
            size = results[first.key]["size"] or math.ceil(n_members / 5)
        try:
            result = bench.run(
                fold.design.methods.get(cell.label) or _BASELINE_METHODS[cell.label], size
            )
        except Exception as error:
            result = failed(error)
        yield cell.key, result
