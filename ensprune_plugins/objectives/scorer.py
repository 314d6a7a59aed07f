"""Any scikit-learn scorer as a loss."""

from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, EnspruneError, Objective, PoolOutputs, shares


@attrs.define(kw_only=True)
class Scorer(Objective):
    """Minus a scikit-learn scorer, given by name or as made by `make_scorer`.

    The default is accuracy or R squared. Where a named scorer needs a positive class and
    none is called 1, it is the last class.
    """

    cost = "one call of the scorer"

    name: Any = None

    def loss(self, outputs: PoolOutputs, prediction: Array) -> float:
        from sklearn import config_context
        from sklearn.metrics import get_scorer

        from .replay import Replay

        name = self.name or ("accuracy" if outputs.n_classes else "r2")
        named, classes, y = isinstance(name, str), outputs.classes, outputs.y
        if classes is not None:
            classes = np.arange(len(classes)) if named and 1 not in classes.tolist() else classes
            y, prediction = classes[y], shares(prediction.astype(float))
        weights = {"sample_weight": outputs.row_weights} if outputs.has("row_weights") else {}
        try:
            with config_context(skip_parameter_validation=True, enable_metadata_routing=False):
                scorer = get_scorer(name.replace("-", "_") if named else name)
                return -float(scorer(Replay(classes), prediction, y, **weights))
        except (ValueError, AttributeError, TypeError) as error:
            raise EnspruneError(f"The scorer {name!r} cannot judge these rows: {error}") from error
