"""The rows to select on: unseen, out of bag, held out or cross-fitted."""

import contextlib
import numbers
from typing import Any

import attrs
import numpy as np

from ..data.folds import cross_fitted
from ..data.leakage import are_training_rows, trained_on_them
from ..data.training import Trainer
from ..exports.exporting import writes_onnx
from ..interfaces import Compressor
from ..models.building import needs
from ..models.imitated import imitated
from ..models.pool import FittedPool
from ..models.rows import Dataset, SelectionData
from ..registry.applicable import check_applicable, why_declined
from ..values import EnspruneError, PoolInfo
from ..values.randomness import stream
from .components import Components
from .options import LIMITS, Options
from .problem import Problem
from .sizing import ROWS_FOR_DEFAULT

HOLD_OUT = 0.25


def problem_for_fitted(
    pool: FittedPool, dataset: Dataset, options: Options, validation: Any
) -> Problem:
    """For a pool that the user fitted.

    On its training rows, a member that memorised them would win. So those are used out of bag
    where that is possible, and refused where it is not.
    """
    data = SelectionData.from_pool(pool, dataset, validation)
    problem = Problem.of(options, as_method_takes(data, options))
    if problem.needs_targets and problem.data.info.labelled:
        _check_several_classes(data)
    judges = problem.needs_unseen_rows or options.tolerance is not None
    # A method that compares the members' training samples has to be given those.
    judges = judges and not (pool.info.boosted and needs("samples", problem.method))
    if data.validation is not None or not (judges or problem.data.pool.adapter.refits):
        return problem
    if problem.needs_unseen_rows and data.info.labelled and pool.has_outputs:
        problem.outputs()  # They are needed anyway, and the next check can share them.
    if not are_training_rows(data):
        return problem
    can_mask = options.tolerance is None and dataset.groups is None
    can_mask = can_mask and _runs_out_of_bag(options, pool.info)
    if can_mask and pool.adapter.trained_on(pool.model, data.dataset.X, True):
        return Problem.of(options, SelectionData.from_pool(pool, dataset, "oob"))
    raise trained_on_them(data)


def _check_several_classes(data: SelectionData) -> None:
    if data.targets.n_classes > 1 and not np.ptp(data.targets.y):
        raise EnspruneError(
            "All rows have one class, so a member that always predicts it would seem the best. "
            "Pass rows of each class, such as a random sample."
        )


def as_method_takes(data: SelectionData, options: Options) -> SelectionData:
    """The rows with their pool or, for new trees in place of any ensemble, with a stand-in."""
    if not asks_for_new_trees(data.pool, data.dataset, options):
        return data
    return imitated(data, options.time_limit, options.random_state)


def asks_for_new_trees(pool: FittedPool, rows: Dataset, options: Options) -> bool:
    """For a pool that is no forest or booster: by name, or where members cannot be dropped."""
    limits = {unit for unit, name in LIMITS.items() if getattr(options, name) is not None}
    info = attrs.evolve(pool.info, labelled=rows.y is not None and pool.info.predicts_targets)
    if info.trees or info.monotone or not limits or limits - {"nodes", "bytes"}:
        return False
    chosen = options.method.choose(attrs.evolve(info, sketched=True))
    if not (isinstance(chosen, Compressor) and chosen.asks_teacher):
        return False
    can_drop = info.labelled and ("nodes" not in limits or pool.nodes is not None)
    can_export = options.format is None or writes_onnx(options.format)
    return chosen is options.method or not (can_drop and can_export)


def train_for_selection(
    trainer: Trainer, dataset: Dataset, options: Options, validation: str | float
) -> tuple[SelectionData, FittedPool | None]:
    """Train a pool. Returns its selection data, and the pool trained on every row if one was."""
    is_fraction = isinstance(validation, numbers.Real) and 0 < float(validation) < 1
    if not is_fraction and validation not in ("auto", "oob", "cross-fit", "hold-out"):
        raise EnspruneError(
            "validation must be 'auto', 'oob', 'cross-fit', 'hold-out' or a float in (0, 1), got "
            f"{validation!r}."
        )
    _check_method_suits_task(trainer, options)
    may_choose = validation == "auto" and not _tests_tolerance(options, dataset)
    if validation == "cross-fit" or (may_choose and trainer.is_list):
        data = _cross_fitted(trainer, dataset, options)
        return data, data.pool
    full = None
    if validation == "oob" or (may_choose and _may_use_all_rows(trainer, options)):
        full = trainer.fit(dataset)
        if (
            not Components.for_pool(options, full.info).needs_unseen_rows
            and not full.adapter.refits
        ):
            return attrs.evolve(_training_rows(full, dataset), validation="training rows"), full
        if validation == "oob":
            return SelectionData.from_pool(full, dataset, "oob"), full
        usable = dataset.groups is None and _runs_out_of_bag(options, full.info)
        if usable and (data := _training_rows(full, dataset)).unseen is not None:
            return data, full
    fraction = float(validation) if is_fraction else HOLD_OUT
    training, held = dataset.split(fraction, trainer.task, stream(trainer.seed, "hold-out"))
    data = SelectionData.from_pool(trainer.fit(training), held)
    return attrs.evolve(data, validation=f"hold-out of {fraction:.0%}"), full


def _runs_out_of_bag(options: Options, info: PoolInfo) -> bool:
    masked = Components.for_pool(options, attrs.evolve(info, masked=True))
    if masked.method.searches_size and not options.limits_size:
        return False
    return info.bootstrapped and not any(why_declined(part, masked.info) for part in masked)


def _training_rows(pool: FittedPool, dataset: Dataset) -> SelectionData:
    """With their out-of-bag mask, unless a sampler in the pipeline gave the pool other rows."""
    with contextlib.suppress(EnspruneError):
        return SelectionData.from_pool(pool, dataset, "oob")
    return attrs.evolve(SelectionData.from_pool(pool, dataset), in_sample=True)


def _cross_fitted(trainer: Trainer, dataset: Dataset, options: Options) -> SelectionData:
    if not trainer.is_list:
        raise EnspruneError(
            "validation='cross-fit' needs a list of unfitted models or a voting ensemble, whose "
            "members are the same in every fold. Use 'auto'."
        )
    data = SelectionData.from_pool(trainer.fit(dataset), dataset)
    soft = Components.for_pool(options, data.info).reads_probabilities
    return cross_fitted(trainer, data, dataset, soft)


def _check_method_suits_task(trainer: Trainer, options: Options) -> None:
    """Before any training, refuse a method that no pool for this task could suit."""
    classes = np.arange(2) if trainer.task == "classification" else None
    ideal = PoolInfo(
        size=2, classes=classes, fusion="average", probabilities=True, trees=True, bootstrapped=True
    )
    if why_declined(options.method, attrs.evolve(ideal, additive=True)):
        check_applicable(options.method, ideal)


def _tests_tolerance(options: Options, dataset: Dataset) -> bool:
    """Whether a tolerance will be tested, which needs held-out rows."""
    by_default = options.method.default_tolerance is not None and not options.limits_size
    enough = len(dataset) * HOLD_OUT / 2 >= ROWS_FOR_DEFAULT
    return options.tolerance is not None or (by_default and enough)


def _may_use_all_rows(trainer: Trainer, options: Options) -> bool:
    """False where it is clear before training that a hold-out will be needed."""
    method = options.method
    out_of_bag = trainer.may_bootstrap and all(part.supports_mask for part in method.parts())
    out_of_bag = out_of_bag and (options.limits_size or not method.searches_size)
    return out_of_bag or not method.needs_targets or isinstance(method, Compressor)
