"""Training a pool so that rows are left to select on: out of bag, held out or cross-fitted."""

import numbers
from typing import Any

import attrs
import numpy as np

from ..values import EnspruneError, PoolInfo
from .pool import Pool
from .pool_job import PoolJob
from .request import Request, refuse_if_declined, report, stream, why_not
from .rows import Rows, fold_numbers
from .tolerance import ROWS_FOR_DEFAULT
from .training import Trainer
from .unseen import info_on, job_on

HOLD_OUT = 0.25
FOLDS = 5


def trained_job(
    trainer: Trainer, rows: Rows, request: Request, validation: Any
) -> tuple[PoolJob, str, Pool | None]:
    """Train a pool and set up its job.

    Also returns the validation used, and the pool trained on every row, if one was.
    """
    is_share = isinstance(validation, numbers.Real) and 0 < float(validation) < 1
    if not is_share and validation not in ("auto", "oob", "cross-fit", "hold-out"):
        raise EnspruneError(
            "validation must be 'auto', 'oob', 'cross-fit', 'hold-out' or a share between 0 and "
            f"1, not {validation!r}."
        )
    _refuse_early(trainer, request)
    auto, whole = validation == "auto", None
    if validation == "cross-fit" or (auto and trainer.is_list and not _tolerates(request, rows)):
        job = _cross_fitted(trainer, rows, request)
        return job, "cross-fit", job.pool
    if validation == "oob" or (
        auto and not _tolerates(request, rows) and _may_use_all(trainer, request)
    ):
        whole = _trained(trainer, rows)
        if not request.plan(info_on(whole, rows, False)).needs_unseen and not whole.adapter.refits:
            return job_on(whole, rows, request, out_of_bag=True), "training rows", whole
        usable = whole.info.bootstrapped and rows.groups is None
        if not auto or (usable and not request.plan(info_on(whole, rows, True)).declined):
            return job_on(whole, rows, request, out_of_bag=True), "oob", whole
    share = float(validation) if is_share else HOLD_OUT
    training, held = rows.split(share, trainer.task, stream(request.random_state, "hold-out"))
    return job_on(_trained(trainer, training), held, request), f"hold-out of {share:.0%}", whole


def _trained(trainer: Trainer, rows: Rows) -> Pool:
    report("Training the pool")
    return Pool.open(trainer.fit(rows.X, rows.y, rows.weights))


def _refuse_early(trainer: Trainer, request: Request) -> None:
    """Before any training, refuse a method that no pool for this task could suit."""
    classes = np.arange(2) if trainer.task == "classification" else None
    best = PoolInfo(
        size=2, classes=classes, fusion="average", probabilities=True, trees=True, bootstrapped=True
    )
    if why_not(request.method, attrs.evolve(best, additive=True)):
        refuse_if_declined(request.method, best)


def _tolerates(request: Request, rows: Rows) -> bool:
    """Whether a tolerance rule will run, which needs held-out rows."""
    by_default = request.method.default_tolerance is not None and not request.limited
    enough = rows.count * HOLD_OUT / 2 >= ROWS_FOR_DEFAULT
    return request.tolerance is not None or (by_default and enough)


def _may_use_all(trainer: Trainer, request: Request) -> bool:
    """False where it is plain, before training, that a hold-out will be needed."""
    masks = all(part.supports_mask for part in request.method.parts())
    return (
        not request.method.needs_targets
        or request.method.kind == "refiner"
        or (masks and trainer.may_bootstrap)
    )


def _cross_fitted(trainer: Trainer, rows: Rows, request: Request) -> PoolJob:
    """Select on out-of-fold outputs, and keep members that were trained on every row."""
    if not trainer.is_list:
        raise EnspruneError(
            "validation='cross-fit' needs a list of unfitted models or a voting ensemble, whose "
            "members are the same in every fold. Use 'auto'."
        )
    job = job_on(_trained(trainer, rows), rows, request)
    rng, strata = stream(request.random_state, "folds"), rows.strata(trainer.task)
    if rows.groups is None:
        folds = fold_numbers(strata, FOLDS, rng)
        # A class's only row stays in every training set, so that each fold knows all classes.
        folds[np.bincount(strata)[strata] == 1] = -1
    else:
        codes = np.unique(rows.groups, return_inverse=True)[1]
        folds = fold_numbers(np.zeros(codes.max() + 1), FOLDS, rng)[codes]
    template = job.outputs
    names = [name for name in ("labels", "probabilities", "values") if template.has(name)]
    arrays: dict[str, Any] = {name: getattr(template, name).copy() for name in names}
    for fold in np.unique(folds[folds >= 0]):
        held = np.flatnonzero(folds == fold)
        pool = _trained(trainer, rows[np.flatnonzero(folds != fold)])
        if pool.info.classes is not None and len(pool.info.classes) < template.n_classes:
            raise EnspruneError("One fold holds all rows of a class. Use validation='hold-out'.")
        part = pool.outputs(pool.transform(rows[held].X), template.has("probabilities"))
        for name in names:
            arrays[name][:, held] = getattr(part, name)
    return attrs.evolve(job, given=attrs.evolve(template, **arrays), in_sample=True)
