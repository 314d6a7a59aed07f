"""Objectives."""

from ensprune_core import Component

from . import losses, scorer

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
    "scorer": scorer.Scorer,
}
