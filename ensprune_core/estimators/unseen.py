"""Setting a method to work on a fitted pool, with rows that are unseen or out of bag."""

from typing import Any

import attrs
import numpy as np

from ..values import Array, EnspruneError, PoolInfo, warn
from ..values.arrays import count_rows
from ..values.encoding import as_numbers, encode
from . import tolerance
from .pool import Pool
from .pool_job import PoolJob
from .request import Request
from .rows import Rows


def job_on(pool: Pool, rows: Rows, request: Request, out_of_bag: bool = False) -> PoolJob:
    """A job on rows that the pool has not seen or, `out_of_bag`, on its training rows."""
    plan = request.plan(info_on(pool, rows, False))
    masked = out_of_bag and (pool.info.bootstrapped or plan.needs_unseen)
    if masked and plan.needs_unseen:
        plan = request.plan(info_on(pool, rows, True))
    plan.check()
    X, y, classes = pool.transform(rows.X), rows.y, pool.info.classes
    if y is not None:
        y = as_numbers(y, "targets").astype(float) if classes is None else encode(y, classes)
    return PoolJob(
        request=request,
        plan=plan,
        pool=pool,
        X=X,
        y=y,
        row_weights=rows.weights,
        groups=rows.groups,
        unseen=_out_of_bag(pool, X) if masked else None,
        in_sample=out_of_bag,
    )


def info_on(pool: Pool, rows: Rows, masked: bool) -> PoolInfo:
    return attrs.evolve(pool.info, masked=masked, labelled=rows.y is not None)


def _out_of_bag(pool: Pool, X: Any) -> Array:
    if not pool.info.bootstrapped:
        raise EnspruneError(
            f"This {type(pool.model).__name__} was not bootstrapped, so it has no out-of-bag "
            "rows. Prune on rows that it has not seen."
        )
    unseen = pool.adapter.samples(pool.model) == 0
    if unseen.shape[1] != count_rows(X) or pool.adapter.trained_on(pool.model, X, True) is False:
        raise EnspruneError(
            f"validation='oob' needs the pool's {unseen.shape[1]} training rows, in their order, "
            f"and these {count_rows(X)} are others. For unseen rows, leave validation out."
        )
    return np.asarray(unseen)


def warn_if_seen(job: PoolJob) -> None:
    """Warn when rows passed as unseen look like the pool's training rows."""
    pool, outputs = job.pool, job.outputs
    if outputs.has("values"):
        exact = np.mean(outputs.values[:8] == outputs.y)
        seen = exact > 0.3 and len(np.unique(outputs.y)) > max(20, outputs.n_rows / 4)
    elif outputs.n_classes:
        # On unseen rows a pool that is often in doubt is sometimes wrong.
        some = outputs.rows(slice(None, None, max(1, outputs.n_rows // 400)))
        shares = job.plan.judging.checked_fuse(some)
        perfect = (shares.argmax(axis=1) == some.y).all()
        seen = perfect and ((1 - shares.max(axis=1)).sum() >= 8 or some.n_rows >= 400)
    else:
        seen = False
    if seen or pool.adapter.trained_on(pool.model, job.X, False):
        fix = "pass validation='oob'" if pool.info.bootstrapped else "hold rows out before training"
        warn(
            "These rows look like the pool's training rows, on which members seem better than "
            f"they are. Select on unseen rows, or {fix}."
        )


def fitted_job(pool: Pool, rows: Rows, request: Request, validation: Any) -> tuple[PoolJob, str]:
    """The job for a pool that came fitted, and the validation used."""
    if validation not in (None, "auto", "oob"):
        raise EnspruneError(
            f"A fitted pool takes validation='oob' or none, not {validation!r}: it is too late to "
            "hold rows out of its training."
        )
    job = job_on(pool, rows, request, out_of_bag=validation == "oob")
    if validation == "oob":
        return job, "oob"
    if job.y is not None and (job.plan.needs_unseen or tolerance.wanted(job) is not None):
        warn_if_seen(job)
    return job, "unseen rows" if job.plan.needs_unseen else "the rows given"
