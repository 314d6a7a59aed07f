"""Search strategies."""

from ensprune_core import Component

from . import blind, genetic, through_optuna

COMPONENTS: dict[str, type[Component]] = {
    "genetic": genetic.Genetic,
    "optuna": through_optuna.Optuna,
    "random": blind.RandomSearch,
    "grid": blind.Grid,
}
