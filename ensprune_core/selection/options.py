"""The options that `prune`, `select`, the estimators and the command line share, checked once."""

import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import attrs

from ..interfaces import Exporter, FusionRule, Method, Objective
from ..registry import entries, resolve
from ..values import EnspruneError
from ..values.randomness import as_seed
from .scorers import as_scorer

#: An objective, a scikit-learn scorer, or the name of either.
ObjectiveLike: TypeAlias = str | Objective | Callable[..., float] | None
#: Each unit in which a selection has a cost, and the option that limits it.
LIMITS = {"size": "size", "nodes": "max_nodes", "bytes": "max_bytes", "cost": "max_cost"}
FULL, BEST = "full", "best"


def _number(expected: str, holds: Callable[[Any], bool], default: float | None = None) -> Any:
    def check(_: Any, field: "attrs.Attribute[Any]", value: Any) -> None:
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if value is not default and not (is_number and holds(value)):
            raise EnspruneError(f"{field.name} must be {expected}, got {value!r}.")

    return attrs.field(default=default, validator=check)


def _positive() -> Any:
    return _number("a number above 0", lambda value: 0 < value < math.inf)


def _is_size(value: Any) -> bool:
    return bool(int(value) >= 1 if isinstance(value, numbers.Integral) else 0 < value <= 1)


def _is_n_jobs(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and value != 0


def _as_method(spec: Any) -> Method:
    return resolve(spec, Method)


def as_fusion(spec: Any) -> FusionRule | None:
    return None if spec is None else resolve(spec, FusionRule)


def _as_exporter(spec: Any) -> Exporter | None:
    return None if spec is None else resolve(spec, Exporter)


def as_objective(spec: Any) -> Objective | None:
    """A registered objective, else a scikit-learn scorer, its name or a metric function."""
    if spec is None:
        return None
    if isinstance(spec, str):
        name = spec.strip().lower()
        if name.replace("_", "-") not in [entry.name for entry in entries("objective")]:
            from sklearn.metrics import get_scorer_names

            if name.replace("-", "_") in get_scorer_names():
                spec = f"scorer(name={name.replace('-', '_')})"
    elif callable(spec) and not isinstance(spec, type):
        return resolve("scorer", Objective).set_params(name=as_scorer(spec))
    return resolve(spec, Objective)


@attrs.frozen(kw_only=True, eq=False)
class Options:
    """What the user asked for. `prune` documents each option."""

    method: Method = attrs.field(factory=lambda: _as_method("auto"), converter=_as_method)
    size: int | float | None = _number("an int >= 1, a float in (0, 1] or None", _is_size)
    fusion: FusionRule | None = attrs.field(default=None, converter=as_fusion)
    objective: Objective | None = attrs.field(default=None, converter=as_objective)
    max_nodes: int | None = _positive()
    max_bytes: int | None = _positive()
    format: Exporter | None = attrs.field(default=None, converter=_as_exporter)
    max_cost: float | None = _positive()
    costs: Any = None
    tolerance: float | None = _number("a float >= 0", lambda value: 0 <= value < math.inf)
    reference: str = FULL
    confidence: float = _number("a float in [0.5, 1)", lambda value: 0.5 <= value < 1, 0.95)
    time_limit: float | None = _positive()
    random_state: int = attrs.field(default=None, converter=as_seed)
    n_jobs: int | None = _number("an int other than 0, or None", _is_n_jobs)

    def __attrs_post_init__(self) -> None:
        if self.tolerance is not None and self.limits_size:
            raise EnspruneError(
                "tolerance finds the size itself, so it cannot be combined with size, max_nodes, "
                "max_bytes or max_cost. Keep one of them."
            )
        if (self.tolerance or 0) >= 1 and self.objective is None:
            raise EnspruneError(
                f"tolerance is in accuracy or R², so it must be under 1, got {self.tolerance!r}. "
                "For other units, pass an objective such as 'neg_mean_absolute_error'."
            )
        if self.reference != FULL and self.tolerance is None:
            raise EnspruneError("reference is what a tolerance is measured from. Pass one as well.")

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments of a public call that are options, as they were passed."""
        return {name: arguments[name] for name in attrs.fields_dict(cls) if name in arguments}

    @property
    def limits_size(self) -> bool:
        return any(getattr(self, name) is not None for name in LIMITS.values())


def n_kept(size: float, n_members: int) -> int:
    """A count or a fraction as a number of members."""
    if isinstance(size, numbers.Integral):
        return min(int(size), n_members)
    return max(1, math.ceil(round(size * n_members, 9)))
