"""The two built-in pools whose members do not predict the target alone."""

import copy
from typing import Any, cast

import attrs
import numpy as np

from ensprune_core import Array, NoNativeFormError, PoolAdapter, PoolInfo, PoolOutputs, Selection

from ..fusion.means import Sum
from .common import features_of, pick


@attrs.define(slots=False, eq=False)
class DecodedPool:
    """Members whose outputs, each times its (K,) code, add up to the scores. Saved models name it.

    A member of an output code predicts -1 or +1, so the class whose codeword is nearest scores
    highest. For a sum of regressors, K is 1, and the members of each of the `stages` form a mean.
    """

    members: list[Any]
    codes: Array
    intercept: Array
    classes: Array | None = None
    stages: Array | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"stages": None} | state)  # Release 0.1.0 kept no stages.

    def outputs(self, X: Any) -> PoolOutputs:
        said = np.array([member.predict(X) for member in self.members], dtype=float)
        return PoolOutputs(
            classes=self.classes,
            scores=said[:, :, None] * self.codes[:, None],
            intercept=self.intercept,
            stages=self.stages,
            link="identity" if self.classes is None else "softmax",
        )

    def predict(self, X: Any) -> Array:
        fused = Sum().fuse(self.outputs(X))
        return fused if self.classes is None else self.classes[fused.argmax(axis=1)]


@attrs.define(kw_only=True)
class DecodedAdapter(PoolAdapter):
    """The pools that `ecoc` and `adaptive-bagging` fit. Their members add up."""

    trusted_types = (f"{__name__}.DecodedPool",)

    def accepts(self, model: Any) -> bool:
        return isinstance(model, DecodedPool)

    def describe(self, model: Any) -> PoolInfo:
        features = features_of(model.members[0])
        return PoolInfo(
            size=len(model.members),
            classes=model.classes,
            fusion="sum",
            additive=True,
            features=features,
        )

    def outputs(self, model: Any, X: Any, probabilities: bool) -> PoolOutputs:
        return cast("PoolOutputs", model.outputs(X))

    def predict(self, model: Any, X: Any) -> Array:
        return Sum().fuse(model.outputs(X))

    def subset(self, model: Any, selection: Selection) -> DecodedPool:
        members = copy.deepcopy(pick(model.members, selection))
        codes = model.codes[selection.indices]
        stages = None if model.stages is None else model.stages[selection.indices]
        if selection.intercept is None:
            return DecodedPool(members, codes, model.intercept, model.classes, stages)
        codes = codes * selection.weights[:, None]
        return DecodedPool(members, codes, selection.intercept, model.classes, stages)

    def export(self, model: Any) -> Any:
        raise NoNativeFormError("No other library has a class for this pool. Keep it with save().")
