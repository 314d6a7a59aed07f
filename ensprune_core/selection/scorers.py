"""The user's own functions, as objectives and as metrics."""

import inspect
from collections.abc import Callable

Function = Callable[..., float]


def function_name(function: Function) -> str:
    named = getattr(function, "_score_func", getattr(function, "func", function))
    return str(getattr(named, "__name__", type(named).__name__)).strip("<>")


def as_scorer(function: Function) -> Function:
    """A scorer of (estimator, X, y) as it is, or one made from a function of (y_true, y_pred)."""
    from sklearn.metrics import make_scorer

    name, parameters = function_name(function), inspect.signature(function).parameters.values()
    required = [p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
    second = "".join([p.name for p in parameters][1:2])
    if len(required) not in (1, 2) or second == "X" or hasattr(function, "_score_func"):
        return function
    soft = name == "log_loss" or any(word in second for word in ("score", "prob"))
    greater = not name.endswith(("loss", "error", "deviance", "cost"))
    method = "predict_proba" if soft else "predict"
    scorer: Function = make_scorer(function, response_method=method, greater_is_better=greater)
    return scorer
