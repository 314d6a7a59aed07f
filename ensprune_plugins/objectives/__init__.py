"""Objectives."""

from ensprune_core import Component

from . import losses, ranking, scorer

COMPONENTS: dict[str, type[Component]] = {
    "error": losses.Error,
    "accuracy": losses.Error,
    "balanced-error": losses.BalancedError,
    "balanced-accuracy": losses.BalancedError,
    "brier": losses.Brier,
    "log-loss": losses.LogLoss,
    "neg-log-loss": losses.LogLoss,
    "squared-error": losses.SquaredError,
    "neg-mean-squared-error": losses.SquaredError,
    "rmse": losses.RootMeanSquaredError,
    "neg-root-mean-squared-error": losses.RootMeanSquaredError,
    "mae": losses.MeanAbsoluteError,
    "neg-mean-absolute-error": losses.MeanAbsoluteError,
    "pinball": losses.Pinball,
    "poisson-deviance": losses.PoissonDeviance,
    "gamma-deviance": losses.GammaDeviance,
    "tweedie-deviance": losses.TweedieDeviance,
    "ndcg": ranking.Ndcg,
    "roc-auc": ranking.RocAuc,
    "average-precision": ranking.AveragePrecision,
    "ece": losses.CalibrationError,
    "scorer": scorer.Scorer,
}
