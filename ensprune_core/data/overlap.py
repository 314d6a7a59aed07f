"""Noticing test rows that are among the rows which a model was made with."""

import math
import weakref

import numpy as np

from ..models.pruned import PrunedEnsemble
from ..models.repeats import row_hashes
from ..models.rows import Dataset
from ..values import Array, EnspruneError

#: A smaller share of the test rows raises a score by about a point at most.
_TOO_MANY = 0.05
#: Copies never differ in their target. New outcomes of a rare event differ this often at least.
_FEW_CONFLICTS = 0.001
#: Hashes would tell who was in the data, so they stay out of the model, its file and its pickle.
_MADE_WITH = weakref.WeakKeyDictionary[PrunedEnsemble, Array]()


def made_with(model: PrunedEnsemble, rows: Dataset) -> PrunedEnsemble:
    """The model, which `check_apart` now knows by these rows for as long as it is in memory."""
    _MADE_WITH[model] = row_hashes(rows.X, rows.y)
    return model


def check_apart(used: Dataset | PrunedEnsemble, test: Dataset) -> None:
    """Refuse test rows that equal used ones, targets included, more often than chance has it.

    Where features are discrete, a new row has a twin about as often as a used row has one. Where
    they recur with other targets, they are the same shops or products at another time.
    """
    hashes = row_hashes(used.X, used.y) if isinstance(used, Dataset) else _MADE_WITH.get(used)
    if hashes is None or not hashes.size or not (tested := row_hashes(test.X, test.y)).size:
        return
    (known_features, known), (features, own) = hashes, tested
    counts, is_shared = np.unique(known, return_counts=True)[1], np.isin(own, known)
    if np.isin(features[~is_shared], known_features).sum() > _FEW_CONFLICTS * is_shared.sum():
        return
    chance = counts[counts > 1].sum() / len(known)
    variance = chance * (1 - chance) + 1 / len(known)  # A count of 0 is uncertain too.
    noise = math.sqrt(variance * (1 / len(own) + 2 / len(known)))
    if is_shared.mean() > chance + _TOO_MANY + 3 * noise:
        raise EnspruneError(
            f"{is_shared.sum():,} of the {len(own):,} test rows are among the rows to train or "
            "prune with, so a score on them could be too high. Test on other rows."
        )
