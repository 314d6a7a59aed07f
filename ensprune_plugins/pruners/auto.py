"""The default method."""

import attrs
import numpy as np

from ensprune_core import Judge, Method, PoolInfo, PoolOutputs, Pruner, Selection, resolve

from ..compressors.regrow import Regrow
from ..refiners.distil import Distil
from .common import ANY_POOL
from .omp import Omp
from .reduce_error import ReduceError
from .smooth import SmoothGreedy

#: Where `regrow` was measured to beat `distil`: above these rows, and up to this part of the nodes.
REGROW_ROWS, REGROW_FRACTION = 2000, 1 / 32


@attrs.define(kw_only=True)
class Auto(Pruner):
    """Takes the method that suits the kind of pool. The selection's details name it.

    Unless `refit` is false, trees go to `distil`, which changes their leaves, or to `regrow` if
    there are over 2,000 rows and `max_nodes` leaves at most 1/32 of the nodes. Other additive
    pools go to `omp`, and the rest to `smooth-greedy`. Only `reduce-error` follows an objective
    of the user's own, so such an objective leads there.
    """

    tasks = ANY_POOL
    supports_mask = True
    needs_targets = False
    default_tolerance = 0.005
    cost = "that of its choice"
    # Its results change with those of any method that it may choose.
    revision = 2 + sum(c.revision - 1 for c in (Distil, Omp, ReduceError, Regrow, SmoothGreedy))

    refit: bool = True

    def choose(self, info: PoolInfo) -> Method:
        if info.custom_objective:
            return resolve("reduce-error", Method)
        if self.refit and info.fusion in ("average", "sum"):
            tight = (info.node_fraction or 1) <= REGROW_FRACTION
            if tight and (info.n_rows or 0) > REGROW_ROWS and (info.trees or info.monotone):
                return resolve("regrow", Method)
            if info.trees:
                return resolve("distil", Method)
        if info.additive:  # A negative weight would reverse a round's monotonic constraints.
            return resolve("omp(non-negative=true)" if info.monotone else "omp", Method)
        return resolve(
            "reduce-error" if info.fusion == "weighted-median" else "smooth-greedy", Method
        )

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        chosen = self.choose(outputs.info)
        assert isinstance(chosen, Pruner)
        return chosen.select(outputs, size, judge, rng)
