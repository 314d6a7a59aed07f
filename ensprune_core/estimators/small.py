"""The kept members, ready to predict."""

import contextlib
import copy
import pickle
from typing import Any

import attrs

from ..interfaces import FusionRule
from ..registry import resolve
from ..values import Array, NoNativeFormError, PoolOutputs, Selection, take_rows
from .pool import PROBE_ROWS, Pool, agree


@attrs.frozen(eq=False)
class Small:
    """A pool cut down to a selection.

    Attributes:
        pool: The kept members. Unless `no_native_form` says why not, with their weights.
        fusion: The rule to merge their outputs by, or None where `pool` predicts by itself.
        merged: The selection renumbered from 0, which lends that rule its weights.
    """

    pool: Pool
    fusion: FusionRule | None = None
    merged: Selection | None = None
    state: Any = None
    no_native_form: str | None = None

    @classmethod
    def of(
        cls, pool: Pool, selection: Selection, fusion: FusionRule | None, state: Any = None
    ) -> "Small":
        """Keep `selection`. `fusion` is None for the pool's own rule."""
        rule = fusion or resolve(pool.info.fusion, FusionRule)
        merged = selection.renumbered()
        try:
            kept = pool.holding(_fusing(pool, pool.adapter.subset(pool.model, selection), fusion))
        except NoNativeFormError as error:
            if selection.trees is not None and fusion is None:
                raise
            plain = Selection(selection.indices, trees=selection.trees)
            kept = pool.holding(pool.adapter.subset(pool.model, plain))
            why = str(error) or f"{type(pool.model).__name__} cannot fuse by '{rule}'."
            return cls(kept, rule, merged, state, why)
        # A model that only names the winner still owes its callers the shares of the vote.
        mute = rule.averages == "labels" and not hasattr(kept.model, "predict_proba")
        return cls(kept, rule, merged) if mute and not pool.adapter.refits else cls(kept)

    def predict(self, X: Any) -> Array:
        """(N, C) class shares or (N,) values, for rows that the preprocessing has been through."""
        if self.fusion is None or self.merged is None:
            return self.pool.own_prediction(X)
        soft = self.pool.info.probabilities and self.fusion.averages != "labels"
        return self.fusion.checked_fuse(self.pool.outputs(X, soft).take(self.merged), self.state)

    def check(self, X: Any, kept: PoolOutputs, fusion: FusionRule) -> None:
        """Refuse a native model that does not predict what its members' outputs say it should."""
        if self.no_native_form is None and not self.pool.adapter.refits:
            own = self.pool.own_prediction(take_rows(X, slice(PROBE_ROWS)))
            if not agree(own, fusion.checked_fuse(kept), only_labels=fusion.averages == "labels"):
                raise self.pool.adapter.broke(
                    "subset", "built a model that predicts unlike its members"
                )

    def export(self) -> Any:
        if self.no_native_form is not None:
            raise NoNativeFormError(
                f"This model has no native form: {self.no_native_form} Keep it with save(), or "
                "prune with the pool's own fusion rule and a method that leaves weights alone."
            )
        return copy.deepcopy(self.pool.wrap(self.pool.adapter.export(self.pool.model)))

    @property
    def n_bytes(self) -> int:
        """The length of the native model's pickle, or of the members' where there is none."""
        with contextlib.suppress(NoNativeFormError):
            return len(pickle.dumps(self.export()))
        return len(pickle.dumps((self.pool.wrap(self.pool.model), self.state)))


def _fusing(pool: Pool, model: Any, fusion: FusionRule | None) -> Any:
    """`model`, made to merge its members by `fusion`."""
    own = resolve(pool.info.fusion, FusionRule)
    if fusion is None or (str(fusion) == str(own) and not pool.adapter.refits):
        return model
    if fusion.averages is None or own.averages is None or pool.adapter.refits:
        raise NoNativeFormError
    same = fusion.averages == own.averages or pool.info.crisp or not pool.info.probabilities
    return model if same else pool.adapter.averaging(model, fusion.averages)
