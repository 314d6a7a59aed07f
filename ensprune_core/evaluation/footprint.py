"""What a model takes to store and to run."""

import contextlib
from typing import Any

import attrs

from ..models.pruned import PrunedEnsemble
from ..selection.costs import fastest
from ..values import take_rows

_BATCH_ROWS = 10_000


@attrs.frozen
class Footprint:
    """Saved predictions have only members. Times include the preprocessing.

    `seconds` is for a batch: the test rows, or the first 10,000.
    """

    members: int
    nodes: int | None = None
    n_bytes: int | None = None
    row_seconds: float | None = None
    seconds: float | None = None

    @classmethod
    def of(cls, ensemble: PrunedEnsemble, X: Any) -> "Footprint":
        pool, ensemble = ensemble.pool, ensemble.fitted_on(X)

        def seconds(n_rows: int) -> float:
            rows = take_rows(X, slice(n_rows))
            return fastest(lambda: ensemble.quickest_prediction(rows, ensemble.transform))

        nodes, one_row = None if pool.nodes is None else int(pool.nodes.sum()), None
        with contextlib.suppress(Exception):  # A step such as `pandas.get_dummies` needs more rows.
            one_row = seconds(1)
        return cls(len(ensemble.selection), nodes, ensemble.n_bytes, one_row, seconds(_BATCH_ROWS))
