"""A study's units of work: the folds, their rows, and the cells that each holds."""

import itertools
from typing import Any

import attrs
import numpy as np

from ..data.folds import fold_numbers
from ..interfaces import Component, Compressor, PoolAdapter
from ..migrations.studies import upgraded_cell
from ..registry import entries
from ..registry.catalogue import RUN_TIME
from ..values import Array, EnspruneError, split_rows
from ..values.randomness import stream
from .datasets import StudyData
from .design import BASELINES, OWN_SIZE, RETRAINED, SAVED_POOL, Design, Variant
from .fingerprints import are_current, digest, revisions

#: What a finished cell holds, as plain data.
Result = dict[str, Any]
SIZED_AS_FIRST = ("first-k", "random-k")
_BASELINE_METHODS = {"random-k": "random", "best-single": "best-single"}

#: It is raised when any method's results on saved predictions change, as with the rule for ties.
_SAVED_REVISION = "saved 2"


@attrs.frozen(eq=False)
class Cell:
    """One method at one size, in one fold.

    Attributes
    ----------
    key : str
        A hash of the data and the set-up, which names the cell's files.
    variant : Variant
        With the study's fusion rule and objective filled in.
    parts : list
        All that the design names of what decides the result.
    code : str
        The hash of the user's code behind those parts.
    """

    key: str
    label: str
    size: int | float | None
    variant: Variant
    parts: list[Any]
    code: str

    def is_current(self, stored: Result) -> bool:
        """Whether today's code would give a stored result."""
        refits = isinstance(self.variant.method, Compressor)
        stored = upgraded_cell(stored, self.code, revisions(*self.parts), refits)
        return stored["code"] == self.code and are_current(stored["revisions"])


@attrs.frozen(eq=False)
class Fold:
    """A unit of work. It carries all that a worker needs, run-time plugins included."""

    design: Design
    data: StudyData
    pool: str
    repeat: int
    number: int
    plugins: dict[tuple[str, str], type[Component]] = attrs.Factory(dict)
    # Worked out once, here: in a worker, a run-time plugin has another fingerprint.
    cells: list[Cell] = attrs.field(init=False)

    @cells.default
    def _all_cells(self) -> list[Cell]:
        design = self.design
        retrains = design.rivals and not self.data.is_saved
        baselines = [label for label in BASELINES if retrains or label != RETRAINED]
        labels = dict.fromkeys([*design.methods, *baselines])
        return [self.cell(label, size) for size in design.sizes for label in labels]

    @property
    def recipe(self) -> Any:
        return None if self.data.is_saved else self.design.pools[self.pool]

    def cell(self, label: str, size: int | float | None, metric: str | None = None) -> Cell:
        """With a `metric`, the cell that holds just its scores, and no predictions."""
        design, first = self.design, self.design.methods[self.design.first_label]
        own = design.methods.get(label) or Variant(_BASELINE_METHODS.get(label, "early-stopping"))
        fusion, objective = own.fusion or design.fusion, own.objective or design.objective
        shared = (self.data.hash, self.recipe, design.folds, design.seed, fusion, objective)
        # With no size asked for, the baselines take that of the first method.
        sizer = [first.method, *filter(None, (first.fusion, first.objective))]
        what = (
            own.method if label in design.methods else [label, *(sizer if size is None else [None])]
        )
        has_no_size = own.is_rival or label == RETRAINED
        key = digest(
            digest(*shared, metric, self.repeat, self.number), None if has_no_size else size, what
        )
        given = [own.method] if label in design.methods else []
        given += [self.recipe, fusion, objective]
        given += sizer if size is None and label in SIZED_AS_FIRST else []
        variant = attrs.evolve(own, fusion=fusion, objective=objective)
        code = design.code_of(*given) + (_SAVED_REVISION if self.data.is_saved else "")
        return Cell(key, label, size, variant, [own.method, *given], code)

    def place(self, cell: Cell) -> Result:
        """The columns that say which cell a result belongs to."""
        return {
            "dataset": self.data.name,
            "pool": self.pool,
            "repeat": self.repeat,
            "fold": self.number,
            "method": cell.label,
            "requested": OWN_SIZE if cell.size is None else str(cell.size),
        }

    def seed(self, stage: str) -> int:
        return int(stream(self.design.seed, stage, self.repeat, self.number).integers(2**31))

    def split(self) -> tuple[Array, Array, Array]:
        """Training, selection and test rows. Of six folds, they get three, two and one.

        Saved predictions need no training, so all rows but the test rows select.
        """
        folds, rng = self.design.folds, stream(self.design.seed, "folds", self.repeat)
        strata, groups = self.data.rows.strata(self.data.task), self.data.groups
        if groups is None:
            numbers, units = fold_numbers(strata, folds, rng), np.arange(len(strata))
        else:
            numbers, units = fold_numbers(_commonest(strata, groups), folds, rng)[groups], groups
        turn = (numbers - self.number) % folds
        selects = (turn > 0) & (turn <= (folds if self.data.is_saved else folds // 3))
        if not self.data.is_saved:
            if folds == 2:
                rest = np.flatnonzero(turn)
                own_groups = None if groups is None else groups[rest]
                selects[rest[split_rows(0.4, strata[rest], rng, own_groups)[1]]] = True
            # A class too rare to reach the training rows is learned from its selection rows.
            unlearned = selects & ~np.isin(strata, strata[(turn > 0) & ~selects])
            selects &= ~np.isin(units, units[unlearned])
        trains = (turn > 0) & ~selects
        return np.flatnonzero(trains), np.flatnonzero(selects), np.flatnonzero(turn == 0)


def _commonest(strata: Array, groups: Array) -> Array:
    counts = np.zeros((groups.max() + 1, strata.max() + 1), dtype=int)
    np.add.at(counts, (groups, strata), 1)
    return np.asarray(counts.argmax(axis=1))


def folds_of(design: Design, data_sets: list[StudyData]) -> list[Fold]:
    used = {type(part) for part in design.components}
    plugins = {
        (entry.kind, entry.name): entry.cls
        for entry in entries()
        if entry.package == RUN_TIME and (entry.cls in used or issubclass(entry.cls, PoolAdapter))
    }
    for data in data_sets:
        for unit, least in (("rows", 2 * design.folds), ("groups", max(4, design.folds))):
            if (count := data.summary.get(unit, least)) < least:
                raise EnspruneError(
                    f"{data.name} has {count} {unit}, too few for {design.folds} folds."
                )
    return [
        Fold(design, data, pool, repeat, number, plugins)
        for data in data_sets
        for pool, repeat, number in itertools.product(
            [SAVED_POOL] if data.is_saved else design.pools,
            range(design.repeats),
            range(design.folds),
        )
    ]
