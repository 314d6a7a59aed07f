"""Every measure of a pool at once."""

from typing import Any

import numpy as np

from ..data.leakage import check_unseen
from ..data.training import Trainer
from ..estimators.measuring import diversity_matrix
from ..interfaces import DiversityMeasure, Objective
from ..models.building import reads_probabilities
from ..models.pool import FittedPool
from ..models.rows import Dataset, SelectionData
from ..registry import components, resolve
from ..registry.applicable import why_declined
from ..values import EnspruneError, PoolOutputs, shares, warn
from .scoring import without_test_rows

_DIRECTIONS = {True: "higher", False: "lower", None: None}


def unseen_outputs(
    pool: PoolOutputs | FittedPool | Trainer, dataset: Dataset | None, seed: int
) -> PoolOutputs:
    """Saved outputs, a fitted pool's on all rows, or a new pool's on 30% held out of training."""
    if isinstance(pool, PoolOutputs):
        return pool
    assert dataset is not None
    if isinstance(fitted := pool, Trainer):
        training, dataset = without_test_rows(dataset, pool, seed)
        fitted = fitted.fit(training)
    else:
        check_unseen(fitted, dataset)
    data = SelectionData.from_pool(fitted, dataset)
    return data.outputs(reads_probabilities(fitted.info, fitted.fusion))


def usable_measures(outputs: PoolOutputs) -> dict[str, DiversityMeasure]:
    """The registered measures for this task. One that cannot run is named in a warning."""
    usable = {}
    for name, cls in components("measure").items():
        has_input = "probabilities" not in cls.needs or outputs.has("probabilities")
        if outputs.info.task in cls.tasks and has_input:
            try:
                reason = why_declined(measure := resolve(name, DiversityMeasure), outputs.info)
            except EnspruneError as error:
                reason = str(error)
            if reason is None:
                usable[name] = measure
            else:
                warn(f"Skipped the measure '{name}'. {reason}")
    return usable


def loss_splits(outputs: PoolOutputs) -> list[dict[str, Any]]:
    """The loss of the members' mean, as their mean loss less their diversity."""
    names = {"squared error": "brier" if outputs.n_classes else "squared-error"}
    names |= {"cross-entropy": "log-loss"} if outputs.has("probabilities") else {}
    weights = shares(outputs.member_weights)
    soft = outputs.soft if outputs.n_classes else outputs.values
    splits = []
    for name, spec in names.items():
        objective = resolve(spec, Objective)
        members = float(weights @ [objective.loss(outputs, member) for member in soft])
        ensemble = objective.loss(outputs, np.tensordot(weights, soft, 1))
        splits.append(
            {
                "loss": name,
                "ensemble": ensemble,
                "members": members,
                "diversity": members - ensemble,
            }
        )
    return splits


def diversity_summary(outputs: PoolOutputs, n_pairs: int = 5) -> dict[str, Any]:
    """The measures with their directions, the oracle accuracy and the most redundant pairs."""
    if outputs.n_targets > 1:
        raise EnspruneError("Diversity is measured on one target, and this pool has several.")
    if outputs.info.additive:
        raise EnspruneError(
            "Members that add up, as boosting rounds do, make no predictions of their own to "
            "compare."
        )
    similarity = "agreement" if outputs.n_classes else "residual-correlation"
    i, j = np.triu_indices(outputs.n_members, 1)
    similar = diversity_matrix(outputs, similarity)[i, j]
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
    document["loss_splits"] = loss_splits(outputs)
    document["redundant_pairs"] = [
        {
            "first": outputs.names[i[pair]],
            "second": outputs.names[j[pair]],
            similarity: float(similar[pair]),
        }
        for pair in np.argsort(-similar, kind="stable")[:n_pairs]
    ]
    return document
