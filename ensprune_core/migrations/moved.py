"""Classes that have moved since a pickle named them."""

import functools
import pkgutil
import sys
import types

#: By the module and the name that a pickle has: where the class is now.
_MOVED = {
    "estimators.models": {
        "PrunedClassifier": "estimators.classes:PrunedClassifier",
        "PrunedRegressor": "estimators.classes:PrunedRegressor",
    },
    "estimators.pool": {"Pool": "models.pool:FittedPool"},
    "estimators.small": {"Small": "models.pruned:PrunedEnsemble"},
}


def alias_moved_modules(package: str) -> None:
    """Python imports a package before its modules, so these are there when `pickle` asks."""
    for module, classes in _MOVED.items():
        alias = sys.modules[f"{package}.{module}"] = types.ModuleType(f"{package}.{module}")
        vars(alias)["__getattr__"] = functools.partial(_moved_class, package, classes)


def _moved_class(package: str, classes: dict[str, str], name: str) -> object:
    if name not in classes:
        raise AttributeError(name)
    return pkgutil.resolve_name(f"{package}.{classes[name]}")
