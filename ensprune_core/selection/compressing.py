"""Running a compressor, and recording the trees that it returns as a selection."""

import attrs
import numpy as np

from ..data.rows import SelectionData
from ..interfaces import Compressor, PoolAdapter
from ..models.pool import FittedPool
from ..trees import selections
from ..trees.encoding import as_matrix, checked_rows
from ..values import Budget, EnspruneError, RunContext, Selection
from .applying import FINGERPRINT


def takes_new_trees(pool: FittedPool) -> bool:
    """Whether the model's splits can be read, and others written back."""
    writes = type(pool.adapter).from_trees is not PoolAdapter.from_trees
    return writes and not pool.parts and pool.trees is not None


def compressed(
    method: Compressor, data: SelectionData, budget: Budget, context: RunContext
) -> Selection:
    pool, rows = data.pool, data.dataset
    if not takes_new_trees(pool) or (trees := pool.trees) is None:
        raise EnspruneError(
            f"The compressor '{method}' needs splits that can be read and written back, which this "
            f"{type(pool.model).__name__} lacks. Use 'auto'."
        )
    if budget.max_cost is not None:
        raise EnspruneError(
            f"The compressor '{method}' makes new trees, whose costs are unknown. Use max_nodes or "
            "max_bytes instead of max_cost."
        )
    pool.check_reproduces_model(rows.X)
    X = checked_rows(trees, rows.X)
    X = X if hasattr(X, "tocsr") else as_matrix(trees, X, np.arange(trees.n_features))
    plain = attrs.evolve(trees, feature_names=None, categories=(), categorical_features=None)
    small = method.compress(plain, X, rows.y, data.targets.row_weights, budget, context)
    if small is plain:
        small, selection = trees, data.full_pool
    elif why := selections.why_not_a_replacement(small, trees):
        raise method.broke("shape", why)
    else:
        small = small if small.merge == trees.merge else selections.with_bins(small, X)
        selection = selections.of_new_trees(small, method.starting_members(plain, budget))
        selection = selection.noting(**{FINGERPRINT: selections.fingerprint(trees)})
    if len(selection) > (budget.size or np.inf) or small.n_nodes > (budget.max_nodes or np.inf):
        raise method.broke("budget", "went over its budget")
    return selection
