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

#: Where `regrow` was measured to beat `distil`: above these rows, and up to this part of the nodes.
REGROW_ROWS, REGROW_FRACTION = 2000, 1 / 32
_CHOICES = (CrossValidated, Distil, Omp, ReduceError, Regrow, SmoothGreedy)


@attrs.define(kw_only=True)
class Auto(Pruner):
    """Takes the method that suits the kind of pool. The selection's details name it.

    Unless `refit` is false, trees go to `distil`, which changes their leaves, or to `regrow` if
    there are over 2,000 rows and the budget leaves at most 1/32 of the nodes. For a `format`, a
    forest then becomes a sum of trees. Other additive pools go to `omp`, and the rest to
    `smooth-greedy`. Given an objective of the user's own, those two must hold their place against
    `reduce-error` in `cross-validated`.
    """

    tasks = ANY_POOL
    supports_mask = True
    needs_targets = False
    default_tolerance = 0.005
    cost = "that of its choice"
    # Its results change with those of any method that it may choose.
    revision = 3 + sum(c.revision - 1 for c in _CHOICES)

    refit: bool = True

    def choose(self, info: PoolInfo) -> Method:
        if self.refit and info.fusion in ("average", "sum"):
            tight = (info.node_fraction or 1) <= REGROW_FRACTION
            if tight and (info.n_rows or 0) > REGROW_ROWS and (info.trees or info.monotone):
                return resolve("regrow(form=additive)" if info.any_form else "regrow", Method)
            if info.trees:
                return resolve("distil", Method)
        if info.additive and info.monotone:  # A negative weight would reverse a constraint.
            names = ["omp(non-negative=true)"]
        elif info.fusion == "weighted-median":
            names = ["reduce-error"]
        else:
            names = ["omp" if info.additive else "smooth-greedy", "reduce-error"]
        if info.custom_objective:
            return resolve(f"cross-validated(pruners=[{', '.join(names)}])", Method)
        return resolve(names[0], Method)

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        chosen = self.choose(outputs.info)
        assert isinstance(chosen, Pruner)
        return chosen.select(outputs, size, judge, rng)
