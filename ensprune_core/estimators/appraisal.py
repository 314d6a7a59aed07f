"""Pruning and then telling candidly what it gained, as the command line does."""

import time
from typing import Any

import attrs
import numpy as np

from ..values import Array, EnspruneError, PoolOutputs, Selection
from .costs import within_budget
from .models import finish
from .pool import Pool
from .pool_job import PoolJob
from .request import Request, report, stream
from .rows import Rows
from .selecting import choose
from .training import Trainer
from .trial import TEST_SHARE, Trial
from .unseen import fitted_job, job_on, warn_if_seen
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
            versus_first = (
                f"As far as {len(pruned.merits)} test rows can tell, that is no better than the "
                "first k."
            )
        gain, clear = _gap(pruned, full)
        versus_full = (
            f"It is {abs(gain):.4f} {'above' if gain > 0 else 'below'} the full pool."
            if clear
            else "The gap to the full pool is within noise."
        )
        return f"{kept} {versus_first} {versus_full}"


def _gap(one: Contender, other: Contender) -> tuple[float, bool]:
    gain, differences = one.score - other.score, one.merits - other.merits
    return gain, bool(abs(gain) > 2 * differences.std() / np.sqrt(len(differences)))


def appraise(
    subject: PoolOutputs | Pool | Trainer,
    rows: Rows | None,
    test: Rows | None,
    request: Request,
    validation: Any,
) -> Appraisal:
    """Prune saved outputs, a fitted pool or one to be trained. By default 30% of the rows test.

    Where the pool is trained here, the full pool and the first k are trained on all training
    rows, whatever selection held out.
    """
    if isinstance(subject, PoolOutputs):
        if request.costs is not None:
            subject = subject.adding(costs=request.costs)
        trial = Trial.on_outputs(subject, request)
        selection = trial.job.learn(choose(trial.job))[0]
        names = [subject.names[i] for i in selection.indices]
        return _appraised(
            trial, trial, selection.noting(validation="unseen rows", names=names), None
        )
    assert rows is not None
    if test is None:
        if isinstance(subject, Pool) and validation == "oob":
            raise EnspruneError(
                "Out-of-bag rows are training rows, so a test needs others. Pass --test."
            )
        rows, test = rows.split(TEST_SHARE, subject.task, stream(request.random_state, "test"))
    if isinstance(subject, Pool):
        job, used = fitted_job(subject, rows, request, validation)
        baseline = job
        if (
            used != "oob" and not job.plan.needs_unseen
        ):  # Else it has warned. Here the test is at stake.
            warn_if_seen(job)
    else:
        job, used, whole = trained_job(subject, rows, request, validation)
        whole = whole or Pool.open(subject.fit(rows.X, rows.y, rows.weights))
        baseline = job_on(whole, rows, Request(method="early-stopping"))
    model = finish(job, choose(job, within_budget).noting(validation=used), rows.X)
    return _appraised(
        Trial.on_rows(job, test), Trial.on_rows(baseline, test), model.selection_, model
    )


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
    return Contender(
        len(selection), merits, float(np.average(merits, weights=trial.weights)), n_bytes, seconds
    )
