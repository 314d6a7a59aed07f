"""Every measure of a pool at once."""

import contextlib
from typing import Any

import numpy as np

from ..interfaces import DiversityMeasure
from ..registry import components, resolve
from ..values import EnspruneError, PoolOutputs
from .measuring import diversity_matrix
from .pool import Pool
from .request import Request, report, stream, why_not
from .rows import Rows
from .training import Trainer
from .trial import TEST_SHARE
from .unseen import job_on, warn_if_seen

_DIRECTIONS = {True: "higher", False: "lower", None: None}


def unseen_outputs(
    subject: PoolOutputs | Pool | Trainer, rows: Rows | None, seed: int
) -> PoolOutputs:
    """Saved outputs, a fitted pool's on all rows, or a new pool's on 30% held out of training."""
    if isinstance(subject, PoolOutputs):
        return subject
    assert rows is not None
    if isinstance(subject, Trainer):
        training, rows = rows.split(TEST_SHARE, subject.task, stream(seed, "test"))
        report("Training the pool")
        return job_on(
            Pool.open(subject.fit(training.X, training.y, None)), rows, Request(method="random")
        ).outputs
    job = job_on(subject, rows, Request(method="random"))
    warn_if_seen(job)
    return job.outputs


def usable_measures(outputs: PoolOutputs) -> dict[str, DiversityMeasure]:
    """Each registered measure that has a default form and applies to these outputs."""
    found = {}
    for name in components("measure"):
        with contextlib.suppress(EnspruneError):
            found[name] = resolve(name, DiversityMeasure)
    return {name: measure for name, measure in found.items() if not why_not(measure, outputs.info)}


def survey(outputs: PoolOutputs, n_pairs: int = 5) -> dict[str, Any]:
    """The measures with their directions, the oracle accuracy and the most redundant pairs."""
    if outputs.info.additive:
        raise EnspruneError(
            "Members that add up, as boosting rounds do, make no predictions of their own to "
            "compare."
        )
    likeness = "agreement" if outputs.n_classes else "residual-correlation"
    i, j = np.triu_indices(outputs.n_members, 1)
    alike = diversity_matrix(outputs, likeness)[i, j]
    measures = usable_measures(outputs)
    if outputs.n_classes:
        measures |= {
            name: resolve(name, DiversityMeasure)
            for name in ("majority-limits(bound=lower)", "majority-limits(bound=upper)")
        }
    values = {name: float(measure.score(outputs)) for name, measure in measures.items()}
    document: dict[str, Any] = {
        "members": outputs.n_members,
        "rows": outputs.n_rows,
        "measures": {
            name: {
                "value": values[name],
                "more_diverse": _DIRECTIONS[measures[name].higher_is_diverse],
            }
            for name in sorted(values)
        },
    }
    if outputs.n_classes:
        document["sharkey_level"] = int(values["sharkey-level"])
        document["oracle_accuracy"] = float(
            np.average(outputs.correct.any(axis=0), weights=outputs.row_weights)
        )
    document["redundant_pairs"] = [
        {
            "first": outputs.names[i[pair]],
            "second": outputs.names[j[pair]],
            likeness: float(alike[pair]),
        }
        for pair in np.argsort(-alike, kind="stable")[:n_pairs]
    ]
    return document
