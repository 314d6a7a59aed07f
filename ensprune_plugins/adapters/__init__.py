"""Pool adapters."""

from ensprune_core import Component

from . import (
    adaboost,
    catb,
    committees,
    decoded,
    forests,
    gradient_boosting,
    histogram_boosting,
    isolation,
    lgbm,
    lists,
    multi_label,
    tree_sums,
    xgb,
)

COMPONENTS: dict[str, type[Component]] = {
    "sklearn-multi-label-forest": multi_label.MultiLabelForestAdapter,
    "sklearn-forest": forests.ForestAdapter,
    "sklearn-bagging": forests.BaggingAdapter,
    "sklearn-isolation-forest": isolation.IsolationForestAdapter,
    "sklearn-adaboost": adaboost.AdaBoostAdapter,
    "sklearn-voting": committees.VotingAdapter,
    "sklearn-stacking": committees.StackingAdapter,
    "list": lists.ListAdapter,
    "sklearn-gradient-boosting": gradient_boosting.GradientBoostingAdapter,
    "sklearn-histogram-boosting": histogram_boosting.HistogramBoostingAdapter,
    "xgboost": xgb.XGBoostAdapter,
    "lightgbm": lgbm.LightGBMAdapter,
    "catboost": catb.CatBoostAdapter,
    "tree-sum": tree_sums.TreeSumAdapter,
    "decoded": decoded.DecodedAdapter,
}
