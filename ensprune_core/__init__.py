"""Ensemble pruning: find the handful of models that does the job of hundreds.

The names below, `ensprune_core.report` and `ensprune_core.testing` are the public surface.
Each is imported when first used, so that importing the package costs next to nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .estimators.classes import PrunedClassifier, PrunedRegressor
    from .estimators.measuring import diversity, diversity_matrix
    from .estimators.pruning import prune
    from .estimators.selecting import select
    from .evaluation.curves import curve
    from .interfaces import (
        Colouring,
        Combiner,
        Component,
        DiversityMeasure,
        FusionRule,
        GraphBuilder,
        Judge,
        Method,
        Objective,
        OrderingPruner,
        PairwiseMeasure,
        PoolAdapter,
        PoolBuilder,
        Pruner,
        Refiner,
        SearchStrategy,
        Tally,
    )
    from .io.predictions import read_predictions
    from .io.storage import load, save
    from .io.tables import read_table
    from .registry import components, hookimpl, register, resolve, stage, to_string
    from .study.statistics import summarise
    from .study.studies import ablate, compare, run_study
    from .values import (
        Array,
        Budget,
        Choice,
        EnspruneError,
        EnspruneWarning,
        NoNativeFormError,
        PluginError,
        Point,
        PoolInfo,
        PoolOutputs,
        Range,
        Selection,
        Space,
        Tree,
        TreePool,
        blocks,
        require_memory,
        shares,
        split_rows,
        take_rows,
        warn,
    )

__all__ = [
    "Array",
    "Budget",
    "Choice",
    "Colouring",
    "Combiner",
    "Component",
    "DiversityMeasure",
    "EnspruneError",
    "EnspruneWarning",
    "FusionRule",
    "GraphBuilder",
    "Judge",
    "Method",
    "NoNativeFormError",
    "Objective",
    "OrderingPruner",
    "PairwiseMeasure",
    "PluginError",
    "Point",
    "PoolAdapter",
    "PoolBuilder",
    "PoolInfo",
    "PoolOutputs",
    "PrunedClassifier",
    "PrunedRegressor",
    "Pruner",
    "Range",
    "Refiner",
    "SearchStrategy",
    "Selection",
    "Space",
    "Tally",
    "Tree",
    "TreePool",
    "ablate",
    "blocks",
    "compare",
    "components",
    "curve",
    "diversity",
    "diversity_matrix",
    "hookimpl",
    "load",
    "prune",
    "read_predictions",
    "read_table",
    "register",
    "require_memory",
    "resolve",
    "run_study",
    "save",
    "select",
    "shares",
    "split_rows",
    "stage",
    "summarise",
    "take_rows",
    "to_string",
    "warn",
]

# The module of each name that the first three layers do not hold.
_HOMES = {
    "diversity": "estimators.measuring",
    "diversity_matrix": "estimators.measuring",
    "select": "estimators.selecting",
    "PrunedClassifier": "estimators.classes",
    "PrunedRegressor": "estimators.classes",
    "prune": "estimators.pruning",
    "curve": "evaluation.curves",
    "load": "io.storage",
    "save": "io.storage",
    "read_predictions": "io.predictions",
    "read_table": "io.tables",
    "summarise": "study.statistics",
    "ablate": "study.studies",
    "compare": "study.studies",
    "run_study": "study.studies",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("ensprune")
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    homes = [_HOMES[name]] if name in _HOMES else ["values", "interfaces", "registry"]
    modules = (importlib.import_module(f".{home}", __name__) for home in homes)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__
