"""Any scikit-learn scorer as a loss."""

from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, EnspruneError, Objective, PoolOutputs, shares


@attrs.define(kw_only=True)
class Scorer(Objective):
    """Minus a scikit-learn scorer, given by name or as made by `make_scorer`.

    The default is accuracy or R squared. Where a named scorer needs one of two classes, that is
    `positive`. By default it is the class 1, else a class that is rare, else the second.
    """

    cost = "one call of the scorer"
    negates_score = True

    name: Any = None
    positive: Any = None

    def loss(self, outputs: PoolOutputs, prediction: Array) -> float:
        from sklearn import config_context
        from sklearn.metrics import get_scorer

        from .replay import Replay

        name = self.name or ("accuracy" if outputs.n_classes else "r2")
        named, classes, y = isinstance(name, str), outputs.classes, outputs.y
        if classes is not None:
            if named and len(classes) == 2:
                classes = (np.arange(2) == positive_column(outputs, self.positive)).astype(int)
            elif named and classes.dtype.kind not in "iu":  # Grades keep their values.
                classes = np.arange(len(classes))
            y, prediction = classes[y], prediction.astype(float)
            if np.abs(prediction.sum(axis=1) - 1).max() > 1e-12:  # Else dividing would break ties.
                prediction = shares(prediction)
        weights = {"sample_weight": outputs.row_weights} if outputs.has("row_weights") else {}
        try:
            with config_context(skip_parameter_validation=True, enable_metadata_routing=False):
                scorer = get_scorer(name.replace("-", "_") if named else name)
                return -float(scorer(Replay(prediction, classes), np.arange(len(y)), y, **weights))
        except IndexError as error:
            raise EnspruneError(
                f"The scorer {name!r} seems to read columns of X ({error}), and an objective sees "
                "only predictions and targets. Pass what each row is worth as sample_weight."
            ) from error
        except (ValueError, AttributeError, TypeError) as error:
            raise EnspruneError(f"The scorer {name!r} cannot judge these rows: {error}") from error


def positive_column(outputs: PoolOutputs, positive: Any) -> int:
    """The position of the class `positive`, else of the class 1, else the last."""
    assert outputs.classes is not None
    labels = outputs.classes.tolist()
    if positive is None:
        return int(labels.index(1) if 1 in labels else len(labels) - 1)
    if positive not in labels:
        raise EnspruneError(f"There is no class {positive!r}. Choose one of {labels[:20]}.")
    return int(labels.index(positive))
