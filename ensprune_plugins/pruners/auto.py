"""The default method."""

import attrs
import numpy as np

from ensprune_core import Judge, Method, PoolInfo, PoolOutputs, Pruner, Selection, resolve

from ..compressors.regrow import Regrow
from ..refiners.distil import Distil
from .common import ANY_POOL
from .cross_validated import CrossValidated
from .omp import Omp
from .reduce_error import ReduceError
from .smooth import SmoothGreedy
from .sparse_weights import SparseWeights

#: Where `regrow` was measured to beat `distil`: above these rows, and up to this part of the nodes.
REGROW_FROM = 2000, 1 / 32
#: The same for a forest classifier that may become a sum of trees.
REGROW_FOR_A_FORMAT = 1500, 1 / 8
#: And for a forest with a `size`: above these rows, up to this part of the trees, and this many.
REGROW_FOR_A_SIZE = 100, 1 / 8, 16
_CHOICES = (CrossValidated, Distil, Omp, ReduceError, Regrow, SmoothGreedy, SparseWeights)
ROWS_FOR_WEIGHTS = 200
_MEANS = ("average", "majority")


@attrs.define(kw_only=True)
class Auto(Pruner):
    """Takes the method that suits the kind of pool. The selection's details name it.

    Unless `refit` is false, trees go to `distil`, which changes their leaves, or to `regrow`. That
    takes a forest with a `size` of at most 16 and 1/8 of its trees, and any trees with over 2,000
    rows and at most 1/32 of the nodes. For a `format`, a forest classifier becomes a sum of trees,
    from 1,500 rows and 1/8. Other additive pools go to `omp`, and the rest to `smooth-greedy`.
    Those two must hold their place in `cross-validated`: against `sparse-weights` where the model
    can take weights and there are 200 rows, and against `reduce-error` under an objective of the
    user's own.
    """

    tasks = ANY_POOL
    supports_mask = True
    needs_targets = False
    default_tolerance = 0.005
    cost = "that of its choice"
    # Its results change with those of any method that it may choose.
    revision = 5 + sum(c.revision - 1 for c in _CHOICES)

    refit: bool = True

    def choose(self, info: PoolInfo) -> Method:
        if self.refit and info.fusion in ("average", "sum"):
            is_forest = info.any_form and info.classes is not None and not info.additive
            rows, fraction = REGROW_FOR_A_FORMAT if is_forest else REGROW_FROM
            tight = (info.node_fraction or 1) <= fraction
            if tight and (info.n_rows or 0) > rows and (info.trees or info.monotone):
                return resolve("regrow(form=additive)" if is_forest else "regrow", Method)
            if _has_few_trees_left(info):
                return resolve("regrow", Method)
            if info.trees:
                return resolve("distil", Method)
        if info.additive:  # A negative weight would reverse a monotonic constraint.
            names = ["omp(non-negative=true)"] if info.monotone else ["omp"]
        else:
            names = ["reduce-error" if info.fusion == "weighted-median" else "smooth-greedy"]
        can_weigh = info.takes_weights and info.fusion in _MEANS and not info.masked
        has_rows = info.n_rows is None or info.n_rows >= ROWS_FOR_WEIGHTS
        if names == ["smooth-greedy"] and can_weigh and has_rows:
            names.append("sparse-weights")
        if info.custom_objective and names[0] in ("smooth-greedy", "omp"):
            names.append("reduce-error")
        if info.custom_objective or len(names) > 1:
            return resolve(f"cross-validated(pruners=[{', '.join(names)}])", Method)
        return resolve(names[0], Method)

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        chosen = self.choose(outputs.info)
        assert isinstance(chosen, Pruner)
        return chosen.select(outputs, size, judge, rng)


def _has_few_trees_left(info: PoolInfo) -> bool:
    rows, fraction, most = REGROW_FOR_A_SIZE
    is_forest = (info.trees or info.monotone) and not info.additive
    few = (info.size_limit or np.inf) <= min(most, fraction * info.size)
    return is_forest and few and (info.n_rows or 0) > rows
