"""What the user asked for, checked once."""

import contextlib
import contextvars
import math
import numbers
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from ..interfaces import Component, FusionRule, Method, Objective
from ..registry import entries, resolve
from ..values import EnspruneError, PoolInfo, PoolOutputs, warn

Watcher = Callable[[str, int, int], None]
_watcher: contextvars.ContextVar[Watcher | None] = contextvars.ContextVar("watcher", default=None)


@contextlib.contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Within this block, `watcher` hears of each stage, its steps done and its steps planned."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def report(stage: str, done: int = 0, total: int = 0) -> None:
    if (watcher := _watcher.get()) is not None:
        watcher(stage, done, total)


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    if not isinstance(random_state, numbers.Integral) or int(random_state) < 0:
        raise EnspruneError(f"The seed must be a whole number from 0 up, not {random_state!r}.")
    return int(random_state)


def stream(seed: int, *stage: object) -> np.random.Generator:
    """A random stream for one stage, which draws at no other stage can shift."""
    return np.random.default_rng([seed, *(zlib.crc32(str(part).encode()) for part in stage)])


def _number(rule: str, holds: Callable[[Any], bool]) -> Any:
    def check(_: Any, field: "attrs.Attribute[Any]", value: Any) -> None:
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if value is not None and not (is_number and holds(value)):
            raise EnspruneError(f"{field.name} must be {rule}, not {value!r}.")

    return check


_POSITIVE = _number("a number above 0", lambda value: 0 < value < math.inf)
_SIZE = _number(
    "a count from 1 up, a share of the pool above 0.0 and up to 1.0, or None",
    lambda value: int(value) >= 1 if isinstance(value, numbers.Integral) else 0 < value <= 1,
)


def _method(spec: Any) -> Method:
    return resolve(spec, Method)


def as_fusion(spec: Any) -> FusionRule | None:
    return None if spec is None else resolve(spec, FusionRule)


def as_objective(spec: Any) -> Objective | None:
    """A registered objective, else a scikit-learn scorer or its name."""
    if spec is None:
        return None
    if isinstance(spec, str):
        name = spec.strip().lower()
        if name.replace("_", "-") not in [entry.name for entry in entries("objective")]:
            from sklearn.metrics import get_scorer_names

            if name.replace("-", "_") in get_scorer_names():
                spec = f"scorer(name={name.replace('-', '_')})"
    elif callable(spec) and not isinstance(spec, type):
        return resolve("scorer", Objective).set_params(name=spec)
    return resolve(spec, Objective)


@attrs.frozen(kw_only=True, eq=False)
class Request:
    """The options that `select`, `prune` and the estimators share."""

    method: Method = attrs.field(factory=lambda: _method("auto"), converter=_method)
    size: int | float | None = attrs.field(default=None, validator=_SIZE)
    fusion: FusionRule | None = attrs.field(default=None, converter=as_fusion)
    objective: Objective | None = attrs.field(default=None, converter=as_objective)
    max_nodes: int | None = attrs.field(default=None, validator=_POSITIVE)
    max_bytes: int | None = attrs.field(default=None, validator=_POSITIVE)
    max_cost: float | None = attrs.field(default=None, validator=_POSITIVE)
    costs: Any = None
    tolerance: float | None = attrs.field(
        default=None, validator=_number("from 0 to below 1", lambda value: 0 <= value < 1)
    )
    confidence: float = attrs.field(
        default=0.95, validator=_number("from 0.5 to below 1", lambda value: 0.5 <= value < 1)
    )
    time_limit: float | None = attrs.field(default=None, validator=_POSITIVE)
    random_state: int = attrs.field(default=None, converter=seed_of)

    def __attrs_post_init__(self) -> None:
        if self.tolerance is not None and self.limited:
            raise EnspruneError(
                "tolerance finds the size itself, so it cannot go with size, max_nodes, "
                "max_bytes or max_cost. Keep one of them."
            )
        if self.costs is not None and self.max_cost is None:
            raise EnspruneError("costs count only under a budget. Pass max_cost as well.")

    @property
    def budgeted(self) -> bool:
        return any(limit is not None for limit in (self.max_nodes, self.max_bytes, self.max_cost))

    @property
    def limited(self) -> bool:
        return self.size is not None or self.budgeted

    def count(self, n_members: int) -> int | None:
        """`size` as a number of members."""
        if self.size is None:
            return None
        if not isinstance(self.size, numbers.Integral):
            return max(1, math.ceil(round(self.size * n_members, 9)))
        if self.size > n_members:
            warn(f"size is {self.size} but the pool has {n_members} members, so that is the cap.")
        return min(int(self.size), n_members)

    def plan(self, info: PoolInfo) -> "Plan":
        """The components that would run on such a pool."""
        default = resolve("squared-error" if info.classes is None else "error", Objective)
        objective = self.objective or default
        info = attrs.evolve(info, custom_objective=str(objective) != str(default))
        fusion = judging = self.fusion or resolve(info.fusion, FusionRule)
        info = attrs.evolve(info, fusion=str(fusion))
        if fusion.learns:
            votes = info.classes is not None and (
                fusion.averages == "labels" or not info.probabilities
            )
            judging = resolve("majority" if votes else "average", FusionRule)
        return Plan(info, self.method.choose(info), fusion, judging, objective)


@attrs.frozen(eq=False)
class Plan:
    """A method, its fusion rule, the rule that stands in during selection, and its objective."""

    info: PoolInfo
    method: Method
    fusion: FusionRule
    judging: FusionRule
    objective: Objective

    @property
    def parts(self) -> list[Component]:
        return [self.method, self.fusion, self.objective]

    @property
    def declined(self) -> bool:
        return any(why_not(part, self.info) for part in self.parts)

    def check(self) -> "Plan":
        for part in self.parts:
            refuse_if_declined(part, self.info)
        return self

    def needs(self, what: str) -> bool:
        return any(what in nested.needs for part in self.parts for nested in part.parts())

    @property
    def needs_unseen(self) -> bool:
        """Whether members are judged on the rows. A refiner only trains on them."""
        return (self.method.needs_targets and self.method.kind != "refiner") or self.fusion.learns

    @property
    def reads_probabilities(self) -> bool:
        """Whether collecting probabilities would change anything."""
        soft = self.judging.averages != "labels" and not self.info.crisp
        return self.info.probabilities and (soft or self.needs("probabilities"))


def why_not(component: Component, info: PoolInfo) -> str | None:
    """Why a component, or one nested in it, cannot run on such a pool."""
    chosen = component.choose(info) if isinstance(component, Method) else component
    for part in chosen.parts():
        if reason := part.declines(info):
            return f"The {part.kind} '{part}' {reason}."
    return None


def refuse_if_declined(component: Component, info: PoolInfo) -> None:
    if (reason := why_not(component, info)) is None:
        return
    kinds = ("pruner", "refiner") if isinstance(component, Method) else (component.kind,)
    able = []
    for entry in (entry for kind in kinds for entry in entries(kind)):
        with contextlib.suppress(TypeError):  # It has no default form.
            if why_not(entry.cls(), info) is None:
                able.append(entry.name)
    raise EnspruneError(f"{reason}\nThese can run here: {', '.join(able) or 'none'}.")


def check_outputs(outputs: Any) -> None:
    if not isinstance(outputs, PoolOutputs):
        raise EnspruneError(
            f"A PoolOutputs is needed, not {type(outputs).__name__}. Build one with "
            "PoolOutputs.from_labels, from_probabilities or from_values, or give a model to prune."
        )
