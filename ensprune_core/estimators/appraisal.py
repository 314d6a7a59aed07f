"""Pruning and then telling candidly what it gained, as the command line does."""

import time
from typing import Any

import attrs
import numpy as np

from ..values import Array, PoolOutputs, Selection
from .costs import within_budget
from .models import finish
from .pool import Pool
from .pool_job import PoolJob
from .request import Request, report, stream
from .rows import Rows
from .selecting import choose
from .training import Trainer
from .trial import TEST_SHARE, Trial
from .unseen import fitted_job, job_on
from .validation import trained_job


@attrs.frozen(eq=False)
class Contender:
    """A model on the test rows. Saved predictions have no bytes or time."""

    members: int
    merits: Array
    score: float
    n_bytes: int | None = None
    seconds: float | None = None


@attrs.frozen(eq=False)
class Appraisal:
    """A selection, with the contenders `pruned`, `full`, `first_k` and `best_single`."""

    trial: Trial
    baseline: Trial
    selection: Selection
    contenders: dict[str, Contender]
    model: Any = None

    @property
    def measure(self) -> str:
        return "R²" if self.trial.job.plan.info.classes is None else "accuracy"

    @property
    def verdict(self) -> str:
        """What pruning gained, in words. A gap within two standard errors counts as noise."""
        pruned, full, first = (self.contenders[key] for key in ("pruned", "full", "first_k"))
        kept = (
            f"Kept {pruned.members} of {self.trial.size} members: test {self.measure} "
            f"{pruned.score:.4f}, against {full.score:.4f} for the full pool and "
            f"{first.score:.4f} for the first {first.members}."
        )
        gain, clear = _gap(pruned, first)
        if gain <= 0:
            versus_first = "That is no better than the first k."
        elif clear:
            versus_first = f"That beats the first k by {gain:.4f}."
        else:
            versus_first = f"As far as {len(pruned.merits)} test rows can tell, that is no better than the first k."
        gain, clear = _gap(pruned, full)
        versus_full = f"It is {abs(gain):.4f} {'above' if gain > 0 else 'below'} the full pool." if clear else "The gap to the full pool is within noise."
        return f"{kept} {versus_first} {versus_full}"


def _gap(one: Contender, other: Contender) -> tuple[float, bool]:
    gain, differences = one.score - other.score, one.merits - other.merits
    return gain, bool(abs(gain) > 2 * differences.std() / np.sqrt(len(differences)))


def appraise_outputs(outputs: PoolOutputs, request: Request) -> Appraisal:
    trial = Trial.on_outputs(outputs, request)
    selection = trial.job.learn(choose(trial.job))[0].noting(validation="unseen rows")
    selection = selection.noting(names=[outputs.names[i] for i in selection.indices])
    return _appraised(trial, trial, selection, None)


def appraise_fitted(pool: Pool, rows: Rows, request: Request, validation: Any, test: Rows | None = None) -> Appraisal:
    if test is None:
        task = "regression" if pool.info.classes is None else "classification"
        rows, test = rows.split(TEST_SHARE, task, stream(request.random_state, "test"))
    job, used = fitted_job(pool, rows, request, validation)
    return _pruned(job, used, job, rows, test)


def appraise_training(trainer: Trainer, rows: Rows, request: Request, validation: Any, test: Rows | None = None) -> Appraisal:
    """The full pool and the first k are trained on all training rows, whatever selection held out."""
    if test is None:
        rows, test = rows.split(TEST_SHARE, trainer.task, stream(request.random_state, "test"))
    job, used, whole = trained_job(trainer, rows, request, validation)
    report("Training the full pool")
    whole = whole or Pool.open(trainer.fit(rows.X, rows.y, rows.weights))
    return _pruned(job, used, job_on(whole, rows, Request(method="early-stopping")), rows, test)


def _pruned(job: PoolJob, validation: str, baseline: PoolJob, rows: Rows, test: Rows) -> Appraisal:
    model = finish(job, choose(job, within_budget).noting(validation=validation), rows.X)
    return _appraised(Trial.on_rows(job, test), Trial.on_rows(baseline, test), model.selection_, model)


def _appraised(trial: Trial, baseline: Trial, selection: Selection, model: Any) -> Appraisal:
    report("Testing")
    plain = Request(method="early-stopping")
    baseline = baseline.using(plain)
    contenders = {
        "pruned": _contender(trial, selection),
        "full": _contender(baseline, baseline.first(baseline.size)),
        "first_k": _contender(baseline, baseline.first(min(len(selection), baseline.size))),
        "best_single": _contender(trial.using(plain), trial.best_single()),
    }
    return Appraisal(trial, baseline, selection, contenders, model)


def _contender(trial: Trial, selection: Selection) -> Contender:
    job, test, n_bytes, seconds = trial.job, trial.test, None, None
    if isinstance(job, PoolJob) and isinstance(test, PoolJob):
        small, times = job.keep(selection)[1], []
        for _ in range(3):
            start = time.perf_counter()
            prediction = small.predict(test.X)
            times.append(time.perf_counter() - start)
        n_bytes, seconds = small.n_bytes, min(times)
    else:
        prediction = job.predict(selection, test)
    merits = trial.merits(prediction)
    return Contender(len(selection), merits, float(np.average(merits, weights=trial.weights)), n_bytes, seconds)
