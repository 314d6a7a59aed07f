"""The base learners that pool builders take by name, and fitting one member."""

import warnings
from typing import Any

import numpy as np

from ensprune_core import Array, EnspruneError

#: By name: the classifier, the regressor and their settings.
_LEARNERS: dict[str, tuple[str, str | None, dict[str, Any]]] = {
    "tree": ("tree.DecisionTreeClassifier", "tree.DecisionTreeRegressor", {}),
    "shallow-tree": ("tree.DecisionTreeClassifier", "tree.DecisionTreeRegressor", {"max_depth": 3}),
    "stump": ("tree.DecisionTreeClassifier", "tree.DecisionTreeRegressor", {"max_depth": 1}),
    "perceptron": ("linear_model.Perceptron", None, {}),
    "linear": ("linear_model.LogisticRegression", "linear_model.Ridge", {"max_iter": 1000}),
    "naive-bayes": ("naive_bayes.GaussianNB", None, {}),
    "knn": ("neighbors.KNeighborsClassifier", "neighbors.KNeighborsRegressor", {}),
    "mlp": (
        "neural_network.MLPClassifier",
        "neural_network.MLPRegressor",
        {"hidden_layer_sizes": (5,), "solver": "lbfgs", "alpha": 0.1, "max_iter": 100},
    ),
}


def learner_for(spec: Any, task: str) -> Any:
    """A fresh estimator, from a name or from one that the user gave."""
    import importlib

    from sklearn.base import clone

    if not isinstance(spec, str):
        return clone(spec)
    known = {
        name: (paths[task == "regression"], settings)
        for name, (*paths, settings) in _LEARNERS.items()
    }
    path, settings = known.get(spec.lower().replace("_", "-"), (None, {}))
    if path is None:
        names = ", ".join(name for name, (path, _) in known.items() if path)
        raise EnspruneError(f"No learner for {task} is named '{spec}'.\nAvailable: {names}.")
    module, name = path.split(".")
    model = getattr(importlib.import_module(f"sklearn.{module}"), name)(**settings)
    return _standardised(model, task) if module == "neural_network" else model


def _standardised(network: Any, task: str) -> Any:
    """A network learns well only from features and targets of about unit size."""
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    if task == "regression":
        network = TransformedTargetRegressor(network, transformer=StandardScaler())
    return make_pipeline(StandardScaler(), network)


def fitted(model: Any, X: Any, y: Array, weights: Array | None) -> Any:
    """Members need not converge, and a pool would warn once for each."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(X, y, **({} if weights is None else {"sample_weight": weights}))


def seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def fit_member(
    spec: Any, task: str, X: Any, y: Array, weights: Array | None, rng: np.random.Generator
) -> Any:
    """Fit one seeded member. One that takes no weights gets a weighted resample instead."""
    from sklearn.dummy import DummyClassifier
    from sklearn.utils.validation import has_fit_parameter

    model = learner_for(spec, task)
    model.set_params(
        **{key: seed(rng) for key in model.get_params() if key.endswith("random_state")}
    )
    if weights is not None and not has_fit_parameter(model, "sample_weight"):
        drawn = rng.choice(len(y), len(y), p=weights / weights.sum())
        X, y, weights = X[drawn], y[drawn], None
    if task == "classification" and len(np.unique(y)) == 1:
        model = DummyClassifier()
    return fitted(model, X, y, weights)


def matrix(X: Any) -> Array:
    """Dense numbers, for builders that pick rows and columns themselves."""
    try:
        return np.asarray(X.toarray() if hasattr(X, "toarray") else X, dtype=float)
    except (TypeError, ValueError) as error:
        raise EnspruneError(
            f"This pool needs numeric features ({error}). Encode them first."
        ) from error
