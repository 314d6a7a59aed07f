"""The default method."""

import attrs
import numpy as np

from ensprune_core import Judge, Method, PoolInfo, PoolOutputs, Pruner, Selection, resolve

from ..compressors.regrow import Regrow, Retrain
from ..refiners.distil import Distil
from .common import ANY_POOL
from .cross_validated import CrossValidated
from .omp import Omp
from .reduce_error import ReduceError
from .smooth import SmoothGreedy
from .sparse_weights import SparseWeights

#: Up to this part of the model, trees are grown anew. Above it, that takes several times as long as
#: training did, and `distil` loses next to nothing.
REGROW_UP_TO = 1 / 8
_CHOICES = (CrossValidated, Distil, Omp, ReduceError, Regrow, Retrain, SmoothGreedy, SparseWeights)
ROWS_FOR_WEIGHTS = 200
_MEANS = ("average", "majority")


@attrs.define(kw_only=True)
class Auto(Pruner):
    """Takes the method that suits the kind of pool. The selection's details name it.

    Unless `refit` is false, trees go to `distil` or, within an eighth of the model, to `regrow`,
    in its additive form for a `format`. The result is scored beside the first k on rows that
    neither was fitted to, and the best stays. For a booster with unseen targets, so is `retrain`.
    Any other ensemble goes to `regrow` where a budget cannot be met by choosing members.
    Other additive pools go to `omp`, also scored beside the first k, and the rest to
    `smooth-greedy`. Those two must hold their place in `cross-validated`: against `sparse-weights`
    where the model can take weights and there are 200 rows, and against `reduce-error` under an
    objective of the user's own. For AdaBoost's vote, `sparse-weights` leads. The first k compete
    there, and for AdaBoost's median. With no objective, members are chosen to keep a bias that a
    fitted model has from class weights or a quantile loss.
    """

    tasks = ANY_POOL
    supports_mask = True
    needs_targets = False
    default_tolerance = 0.005
    cost = "that of its choice"
    # Its results change with those of any method that it may choose.
    revision = 12 + sum(c.revision - 1 for c in _CHOICES)

    refit: bool = True

    def choose(self, info: PoolInfo) -> Method:
        if self.refit and info.sketched:
            return resolve("regrow", Method)
        if self.refit and info.fusion in ("average", "sum"):
            part = info.node_fraction or (info.size_limit or np.inf) / info.size
            if part <= REGROW_UP_TO and (info.trees or info.monotone):
                converts = info.any_form and info.classes is not None and not info.additive
                return resolve("regrow(form=additive)" if converts else "regrow", Method)
            if info.trees:
                return resolve("distil", Method)
        names = _pruners_for(info)
        if info.custom_objective:
            names.append("reduce-error")
        if len(names) > 1:
            return resolve(f"cross-validated(pruners=[{', '.join(names)}])", Method)
        return resolve(names[0], Method)

    def rivals(self, info: PoolInfo) -> list[Method]:
        retrain, regrows = resolve("retrain", Method), isinstance(self.choose(info), Regrow)
        return [retrain] if regrows and info.additive and not retrain.declines(info) else []

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        chosen = self.choose(outputs.info)
        assert isinstance(chosen, Pruner)
        return chosen.select(outputs, size, judge, rng)


def _pruners_for(info: PoolInfo) -> list[str]:
    """The usual one for a kind of pool, and any that may challenge it."""
    if info.additive:  # A negative weight would reverse a monotonic constraint.
        return ["omp(non-negative=true)" if info.monotone else "omp"]
    if info.fusion == "weighted-median" and not info.masked:
        # `smooth-greedy` builds a mean, and a median needs more members: cross-validating the size
        # gains 3.8 ± 1.0 points of R², on five data sets.
        return ["smooth-greedy", "early-stopping"]
    can_weigh = info.takes_weights and info.fusion in _MEANS and not info.masked
    if can_weigh and info.boosted:
        # Weak members win by narrow margins, which the Brier score of their votes takes for errors:
        # with no size, `smooth-greedy` loses 4.3 ± 1.2 points more on 26 data sets.
        return ["sparse-weights", "smooth-greedy", "early-stopping"]
    has_rows = info.n_rows is None or info.n_rows >= ROWS_FOR_WEIGHTS
    return ["smooth-greedy", "sparse-weights"] if can_weigh and has_rows else ["smooth-greedy"]
