"""Training a pool so that rows are left to select on: out of bag, held out or cross-fitted."""

import contextlib
import numbers

import attrs
import numpy as np

from ..data.folds import cross_fitted
from ..data.rows import Dataset, SelectionData
from ..data.training import Trainer
from ..models.pool import FittedPool
from ..registry.applicable import check_applicable, why_declined
from ..values import EnspruneError, PoolInfo
from ..values.randomness import stream
from .options import Options
from .selector import Selector, fits_trees, runs_out_of_bag
from .tolerance import ROWS_FOR_DEFAULT

HOLD_OUT = 0.25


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
        if not Selector.for_pool(options, full.info).needs_unseen_rows and not full.adapter.refits:
            return attrs.evolve(_training_rows(full, dataset), validation="training rows"), full
        if validation == "oob":
            return SelectionData.from_pool(full, dataset, "oob"), full
        usable = dataset.groups is None and runs_out_of_bag(options, full.info)
        if usable and (data := _training_rows(full, dataset)).unseen is not None:
            return data, full
    fraction = float(validation) if is_fraction else HOLD_OUT
    training, held = dataset.split(fraction, trainer.task, stream(trainer.seed, "hold-out"))
    data = SelectionData.from_pool(trainer.fit(training), held)
    return attrs.evolve(data, validation=f"hold-out of {fraction:.0%}"), full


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
    soft = Selector.for_pool(options, data.info).reads_probabilities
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
    return out_of_bag or not method.needs_targets or fits_trees(method)
