"""The kept members, ready to predict."""

import contextlib
import copy
import pickle
from typing import Any

import attrs

from ..interfaces import FusionRule
from ..values import Array, NoNativeFormError, PoolOutputs, Selection
from ..values.columns import columns_of
from .pool import FittedPool, predictions_match


@attrs.frozen(eq=False)
class PrunedEnsemble:
    """A pool cut down to a selection: all that a fitted estimator predicts with, and stores.

    Attributes
    ----------
    pool : FittedPool
        The kept members. They carry their weights, unless `no_native_form` is set.
    selection : Selection
        Their positions in the original pool, and their weights.
    columns : tuple of str or None
        The column names to match a data frame with.
    fusion : FusionRule or None
        The rule that merges the members' outputs, or None if `pool` predicts by itself.
    fusion_state : object
        What that rule learned.
    no_native_form : str or None
        Why the pool's library cannot express this model.
    n_features : int or None
        The number of input columns, if known.
    """

    pool: FittedPool
    selection: Selection
    columns: tuple[str, ...] | None = None
    fusion: FusionRule | None = None
    fusion_state: Any = None
    no_native_form: str | None = None
    n_features: int | None = None

    @classmethod
    def of(
        cls,
        pool: FittedPool,
        selection: Selection,
        fusion: FusionRule | None = None,
        fusion_state: Any = None,
    ) -> "PrunedEnsemble":
        """Keep `selection`. `fusion` is None for the pool's own rule."""
        rule, adapter = fusion or pool.fusion, pool.adapter
        try:
            kept = pool.with_model(_fused_by(fusion, pool, adapter.subset(pool.model, selection)))
        except NoNativeFormError as error:
            if selection.trees is not None and fusion is None:
                raise
            unweighted = Selection(selection.indices, trees=selection.trees)
            kept = pool.with_model(adapter.subset(pool.model, unweighted))
            reason = str(error) or f"{type(pool.model).__name__} cannot fuse by '{rule}'."
            return cls(kept, selection, pool.features, rule, fusion_state, reason)
        # A hard vote has no predict_proba of its own, so the votes are counted here.
        hard = rule.averages == "labels" and not hasattr(kept.model, "predict_proba")
        return cls(kept, selection, pool.features, rule if hard and not adapter.refits else None)

    def fitted_on(self, X: Any) -> "PrunedEnsemble":
        """Remember the columns of the user's rows, where the pool does not know its own."""
        columns = self.columns or columns_of(X)
        width = X.shape[1] if getattr(X, "ndim", 0) > 1 else None
        return attrs.evolve(self, columns=columns, n_features=len(columns) if columns else width)

    def predict(self, X: Any) -> Array:
        """Class probabilities or values, for rows that have been through the preprocessing."""
        if self.fusion is None:
            return self.pool.predict(X)
        soft = self.pool.info.probabilities and self.fusion.averages != "labels"
        outputs = self.pool.outputs(X, soft).take(self.selection.renumbered())
        return self.fusion.checked_fuse(outputs, self.fusion_state)

    def check(self, X: Any, outputs: PoolOutputs, fusion: FusionRule) -> None:
        """Refuse a native model that differs on `X` from its members' outputs in the full pool."""
        if self.no_native_form is None and not self.pool.adapter.refits:
            expected = fusion.checked_fuse(outputs.take(self.selection))
            if not predictions_match(self.pool.predict(X), expected, fusion.averages == "labels"):
                raise self.pool.adapter.broke(
                    "subset", "built a model that predicts differently from its members"
                )

    def export(self) -> Any:
        if self.no_native_form is not None:
            raise NoNativeFormError(
                f"This model has no native form: {self.no_native_form} Store it with save(), or "
                "prune with the pool's own fusion rule and a method that keeps the weights."
            )
        return copy.deepcopy(self.pool.wrap(self.pool.adapter.export(self.pool.model)))

    @property
    def n_bytes(self) -> int:
        """The length of the native model's pickle, or of the members' where there is none."""
        with contextlib.suppress(NoNativeFormError):
            return len(pickle.dumps(self.export()))
        return len(pickle.dumps((self.pool.wrap(self.pool.model), self.fusion_state)))


def _fused_by(fusion: FusionRule | None, pool: FittedPool, model: Any) -> Any:
    """`model`, switched to merging its members by `fusion`."""
    own = pool.fusion
    if fusion is None or (str(fusion) == str(own) and not pool.adapter.refits):
        return model
    if fusion.averages is None or own.averages is None or pool.adapter.refits:
        raise NoNativeFormError
    same = fusion.averages == own.averages or pool.info.crisp or not pool.info.probabilities
    return model if same else pool.adapter.averaging(model, fusion.averages)
