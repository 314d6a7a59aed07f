"""A sum of trees with several values in each leaf, which no library has a class for."""

from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, Column, NoNativeFormError, PoolInfo, TreeEnsemble, predict_trees

from .additive import BoostingAdapter, Rounds, boosting_info
from .histogram_boosting import HistogramBoostingAdapter


@attrs.define(kw_only=True)
class TreeSumAdapter(BoostingAdapter):
    """A `TreeEnsemble` whose trees add up. It exports as histogram gradient boosting."""

    trusted_types = (
        "ensprune_core.values.tree_ensemble.TreeEnsemble",
        "ensprune_core.values.trees.Tree",
    )

    def accepts(self, model: Any) -> bool:
        return isinstance(model, TreeEnsemble) and model.merge == "sum"

    def describe(self, model: Any) -> PoolInfo:
        n_targets = len(model.intercept) if model.classes is None else 1
        size, monotone = len(model.members), bool(model.monotone)
        traits = {"n_targets": n_targets, "threshold": model.threshold}
        return boosting_info(size, model.classes, model.feature_names, monotone, **traits)

    def columns(self, model: Any) -> dict[int, Column]:
        pairs = zip(model.categorical_features or (), model.categories, strict=False)
        return {position: Column("object", values) for position, values in pairs}

    def stored_trees(self, part: Any) -> TreeEnsemble | None:
        return part if isinstance(part, TreeEnsemble) else None

    def read_trees(self, model: Any) -> TreeEnsemble:
        assert isinstance(model, TreeEnsemble)
        return model

    def apply(self, model: Any, trees: TreeEnsemble, X: Any) -> list[Array]:
        return list(predict_trees(trees, X, leaves=True).T)

    def write_trees(self, model: Any, rounds: Rounds, indices: Array | None) -> Any:
        return attrs.evolve(model, members=rounds)

    def predict(self, model: Any, X: Any) -> Array:
        return predict_trees(model, X)

    def export(self, model: Any) -> Any:
        """Each tree is repeated for each of its outputs."""
        adapter = HistogramBoostingAdapter()
        blank = _blank_booster(model)
        own = adapter.read_trees(blank)
        columns = {
            tuple(c for tree in member for c in range(tree.column, tree.columns.stop))
            for member in model.members
        }
        has_layout = model.link == own.link and columns == {tuple(range(len(own.intercept)))}
        if not has_layout or model.threshold is not None:
            raise NoNativeFormError(
                "Histogram gradient boosting cannot have this model's link, outputs or decision "
                "threshold. Use save(), to_onnx() or to_c()."
            )
        return adapter.from_trees(blank, model)


def _blank_booster(trees: TreeEnsemble) -> Any:
    """A booster that knows the features and the classes, and has learned nothing."""
    import pandas as pd
    from sklearn import ensemble

    if trees.categories or trees.missing_values or any(tree.categories for tree in trees):
        raise NoNativeFormError(
            "A sum of trees with categories has no native form. Use save(), to_onnx() or to_c()."
        )
    family, y = ensemble.HistGradientBoostingClassifier, trees.classes
    if y is None:
        family, y = ensemble.HistGradientBoostingRegressor, np.arange(2.0)
    y = np.repeat(y, 2)  # With one row per class, scikit-learn warns of a regression target.
    X = np.zeros((len(y), trees.n_features))
    X = pd.DataFrame(X, columns=trees.feature_names) if trees.feature_names else X
    return family(max_iter=1, early_stopping=False, random_state=0).fit(X, y)
