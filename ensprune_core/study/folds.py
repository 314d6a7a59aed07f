"""A study's units of work: the folds, their rows, and the cells that each holds."""

from typing import Any

import attrs

from ..evaluation.truth import has_only_margins
from ..interfaces import Component, Compressor, PoolAdapter
from ..migrations.studies import upgraded_cell
from ..registry import entries
from ..registry.catalogue import RUN_TIME
from ..selection.choosing import FIRST_K
from ..values.randomness import stream
from .datasets import StudyData, check_names, for_data_set
from .design import BASELINES, OWN_SIZE, RETRAINED, SAVED_POOL, Design, Variant
from .fingerprints import are_current, digest, revisions
from .splits import Split, splits_of

#: What a finished cell holds, as plain data.
Result = dict[str, Any]
SIZED_AS_FIRST = ("first-k", "random-k")
_BASELINE_METHODS = {"random-k": "random", "best-single": "best-single"}

#: It is raised when any method's results on saved predictions change, as with the rule for ties.
_SAVED_REVISION = "saved 2"
#: The same for what is stored of a rival without probabilities.
_RANKS_REVISION = "ranks 1"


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
    split: Split
    plugins: dict[tuple[str, str], type[Component]] = attrs.Factory(dict)
    # Worked out once, here: in a worker, a run-time plugin has another fingerprint.
    cells: list[Cell] = attrs.field(init=False)

    @cells.default
    def _all_cells(self) -> list[Cell]:
        design = self.design
        retrains = design.rivals and not self.data.is_saved
        baselines = [label for label in design.baselines if retrains or label != RETRAINED]
        # A metric may be of the agreement with the full pool, so that runs even if not shown.
        labels = dict.fromkeys([*design.methods, "full", *baselines])
        return [self.cell(label, size) for size in design.sizes for label in labels]

    @property
    def recipe(self) -> Any:
        return None if self.data.is_saved else self.design.pools[self.pool]

    @property
    def costs(self) -> Any:
        given = self.design.costs
        return for_data_set(given, self.data.name, for_data_set(given, self.pool))

    def cell(self, label: str, size: int | float | None, metric: str | None = None) -> Cell:
        """With a `metric`, the cell that holds just its scores, and no predictions."""
        design, first = self.design, self.design.methods[self.design.first_label]
        is_method = label not in BASELINES or list(design.methods) == [label]
        own = design.methods[label] if is_method else Variant(_BASELINE_METHODS.get(label, FIRST_K))
        fusion, objective = own.fusion or design.fusion, own.objective or design.objective
        folds = design.folds_for(self.data)
        folds = folds if isinstance(folds, int) else self.split
        shared = (self.data.hash, self.recipe, folds, design.seed, fusion, objective)
        # With no size asked for, the baselines take that of the first method.
        sizer = [first.method, *filter(None, (first.fusion, first.objective, first.limits))]
        what = own.method if is_method else [label, *(sizer if size is None else [None])]
        has_size = own.takes_size and label != RETRAINED
        routes = own.is_router or (first.is_router and label in SIZED_AS_FIRST)
        others = filter(None, (own.limits, self.costs, routes and self.data.confidences_hash))
        place = digest(*shared, metric, self.repeat, self.number)
        key = digest(place, size if has_size else None, what, *others)
        given = [own.method] if is_method else []
        given += [self.recipe, fusion, objective]
        given += sizer if size is None and label in SIZED_AS_FIRST else []
        variant = attrs.evolve(own, fusion=fusion, objective=objective)
        code = design.code_of(*given) + (_SAVED_REVISION if self.data.is_saved else "")
        code += _RANKS_REVISION if has_only_margins(own.method) else ""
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


def folds_of(design: Design, data_sets: list[StudyData]) -> list[Fold]:
    used = {type(part) for part in design.components}
    plugins = {
        (entry.kind, entry.name): entry.cls
        for entry in entries()
        if entry.package == RUN_TIME and (entry.cls in used or issubclass(entry.cls, PoolAdapter))
    }
    check_names("costs", design.costs, [*(data.name for data in data_sets), *design.pools])
    found = []
    for data in data_sets:
        folds = design.folds_for(data)
        repeats = [splits_of(data, folds, design.seed, repeat) for repeat in range(design.repeats)]
        found += [
            Fold(design, data, pool, repeat, number, split, plugins)
            for pool in ([SAVED_POOL] if data.is_saved else design.pools)
            for repeat, splits in enumerate(repeats)
            for number, split in enumerate(splits)
        ]
    return found
