"""What a study is: pools by methods by sizes, over repeated folds."""

import contextlib
import numbers
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import attrs
import numpy as np

from ..data.training import as_recipe
from ..interfaces import (
    Component,
    DynamicRouter,
    FusionRule,
    Method,
    Objective,
    PoolBuilder,
    Router,
)
from ..registry import resolve
from ..registry.matching import is_fitted
from ..routing.request import Request, as_router
from ..selection.options import Options, as_fusion, as_objective
from ..values import EnspruneError
from ..values.encoding import as_weights
from ..values.errors import suggest
from ..values.randomness import as_seed
from .datasets import StudyData, for_data_set, listed, named
from .fingerprints import without_addresses
from .plugin_code import code_hash
from .rivals import PREFIX, as_rival
from .splits import as_folds

T = TypeVar("T")
#: The pool trained on the training and the selection rows, as the rivals are.
RETRAINED = "full-retrained"
BASELINES = ("full", "first-k", "random-k", "best-single", RETRAINED)
OWN_SIZE = "own"
SAVED_POOL = "saved predictions"
DEFAULT_FOLDS = 6
_OF_A_METHOD = ("fusion", "objective", "tolerance", "max_cost", "max_nodes", "max_bytes")
_OF_A_ROUTER = ("objective", "tolerance", "max_cost", "max_changed")


def one_line(thing: object) -> str:
    return " ".join(without_addresses(str(thing)).split())


def _as_method(spec: Any) -> Any:
    rival = as_rival(spec)
    return (as_router(spec) or resolve(spec, Method)) if rival is None else rival


@attrs.frozen(eq=False)
class Variant:
    """A method, a router or a rival estimator, with what it has in place of the study's settings.

    Attributes
    ----------
    limits : dict
        Options such as `tolerance` or `max_cost`, which it keeps to in place of a size.
    optional : bool
        Whether it was not asked for by name, and is left out if it suits no pool.
    changes : tuple of str
        In an ablation, what it changes in each stage that is varied, or "".
    """

    method: Any = attrs.field(converter=_as_method)
    fusion: FusionRule | None = attrs.field(default=None, converter=as_fusion)
    objective: Objective | None = attrs.field(default=None, converter=as_objective)
    limits: dict[str, float] = attrs.Factory(dict)
    optional: bool = False
    changes: tuple[str, ...] = ()

    @classmethod
    def of(cls, given: Any) -> "Variant":
        """From a method, or from a dictionary of a `method` and its options."""
        if not isinstance(given, Mapping):
            return given if isinstance(given, Variant) else cls(given)
        own = {str(key).replace("-", "_"): value for key, value in given.items()}
        if "method" not in own:
            raise EnspruneError(f"A method's dictionary needs the key 'method', got {list(own)}.")
        plain = cls(own.pop("method"))
        known = () if plain.is_rival else _OF_A_ROUTER if plain.is_router else _OF_A_METHOD
        for key in own.keys() - known:
            raise EnspruneError(f"'{plain.spec}' takes no option '{key}'.{suggest(key, known)}")
        if plain.is_router:  # Both refuse a wrong value now, not in every fold.
            Request.among(own | {"router": plain.method})
        else:
            Options(**own)
        return cls(plain.method, own.pop("fusion", None), own.pop("objective", None), own)

    @property
    def is_rival(self) -> bool:
        return not isinstance(self.method, Component)

    @property
    def is_router(self) -> bool:
        return isinstance(self.method, Router)

    @property
    def takes_size(self) -> bool:
        """Dynamic selection has a size only where it prunes first."""
        if isinstance(router := self.method, DynamicRouter):
            return router.pruner is not None and router.size is None
        return not (self.is_rival or self.limits)

    @property
    def spec(self) -> str:
        return PREFIX * self.is_rival + one_line(self.method)

    @property
    def overrides(self) -> dict[str, Any]:
        own = {"fusion": self.fusion, "objective": self.objective}
        return {name: str(value) for name, value in own.items() if value is not None} | self.limits

    @property
    def label(self) -> str:
        own = (f"{name}={value}" for name, value in self.overrides.items())
        return ", ".join([one_line(self.method), *own])


def _by_label(
    what: str, given: Any, build: Callable[[Any], T], label_of: Callable[[T], str]
) -> dict[str, T]:
    """A name string that is given twice runs once. Objects may only read alike, as lambdas do."""
    found, specs = {}, dict[str, Any]()
    for name, spec in named(given):
        built = build(spec)
        label = label_of(built) if name is None else str(name)
        if label in specs and not (isinstance(spec, str) and isinstance(specs[label], str)):
            raise EnspruneError(
                f"Two {what} are shown as '{label}'. Pass a dictionary that gives each a name."
            )
        found[label], specs[label] = built, spec
    return found


def _methods(given: Any) -> dict[str, Variant]:
    methods = _by_label("methods", given, Variant.of, lambda variant: variant.label)
    best = methods.get("best-single")
    is_baseline = best is not None and best.label == "best-single"
    if not methods or methods.keys() & set(BASELINES) - ({"best-single"} if is_baseline else set()):
        raise EnspruneError(
            f"A study needs at least one method, and {BASELINES} name its baselines."
        )
    # Beside other methods it stands last, and never sets the size of the baselines.
    return dict(sorted(methods.items(), key=lambda item: item[0] in BASELINES))


def _baselines(given: Any) -> list[str]:
    names = BASELINES if given is None else [n for n in listed(given) if n not in (False, "none")]
    for name in set(names) - set(BASELINES):
        raise EnspruneError(f"No baseline is named '{name}'.{suggest(str(name), BASELINES)}")
    return [name for name in BASELINES if name in names]


def _costs(given: Any) -> Any:
    if isinstance(given, Mapping):
        return {name: _costs(own) for name, own in given.items()}
    if given is None or isinstance(given, str):
        return given if given in (None, "latency") else _costs(given.split(","))
    if any(isinstance(name, str) for name in getattr(given, "axes", [()])[0]):
        raise EnspruneError(
            "A study reads costs in the members' order, not by their names. Pass them as a list."
        )
    return np.asarray(as_weights(np.atleast_1d(given), np.size(given), "costs")).tolist()


def _pools(given: Any) -> dict[str, Any]:
    pools = _by_label("pools", given, as_recipe, one_line)
    if any(not isinstance(own, PoolBuilder) and is_fitted(own) for own in pools.values()):
        raise EnspruneError("A study trains its pool in every fold, so the pool must be unfitted.")
    return pools


def _check_repeats(_: Any, field: Any, value: Any) -> None:
    if not isinstance(value, numbers.Integral) or int(value) < 1:
        raise EnspruneError(f"repeats must be an int >= 1, got {value!r}.")


def _sizes(given: Any) -> list[int | float | None]:
    sizes = [Options(size=None if size == OWN_SIZE else size).size for size in listed(given)]
    return list({str(size): size for size in sizes}.values()) or [None]  # 1 is not 1.0.


@attrs.frozen(kw_only=True, eq=False)
class Design:
    """Everything that decides a study's predictions, apart from the data."""

    methods: dict[str, Variant] = attrs.field(converter=_methods)
    pools: dict[str, Any] = attrs.field(default=None, converter=_pools)
    sizes: list[int | float | None] = attrs.field(default=None, converter=_sizes)
    folds: Any = attrs.field(default=DEFAULT_FOLDS, converter=as_folds)
    repeats: int = attrs.field(default=1, validator=_check_repeats)
    seed: int = attrs.field(default=0, converter=as_seed)
    fusion: Any = attrs.field(default=None, converter=as_fusion)
    objective: Any = attrs.field(default=None, converter=as_objective)
    costs: Any = attrs.field(default=None, converter=_costs)
    baselines: list[str] = attrs.field(default=None, converter=_baselines)
    _codes: dict[tuple[int, ...], str] = attrs.field(factory=dict, init=False)

    def code_of(self, *used: Any) -> str:
        """The hash of the user's code behind these parts of the design, read once for all folds."""
        if (key := tuple(map(id, used))) not in self._codes:
            self._codes[key] = code_hash(*used)
        return self._codes[key]

    @property
    def rivals(self) -> list[str]:
        return [label for label, variant in self.methods.items() if variant.is_rival]

    def label_of(self, reference: str | None) -> str | None:
        """A reference may be spelled as its method was, such as by an alias."""
        if reference in (None, *(labels := [*self.methods, *self.baselines])):
            return reference
        with contextlib.suppress(EnspruneError):
            if (label := Variant.of(reference).label) in labels:
                return label
        hint = suggest(str(reference), labels)
        raise EnspruneError(f"reference names no method '{reference}'.{hint}")

    def folds_for(self, data: StudyData) -> Any:
        return for_data_set(self.folds, data.name, DEFAULT_FOLDS)

    @property
    def first_label(self) -> str:
        """The method whose size the baselines take, where no size is asked for."""
        return min(self.methods, key=lambda label: label in (*self.rivals, *BASELINES))

    @property
    def components(self) -> list[Component]:
        tops = [*self.pools.values(), self.fusion, self.objective]
        tops += [top for v in self.methods.values() for top in (v.method, v.fusion, v.objective)]
        return [part for top in tops if isinstance(top, Component) for part in top.parts()]

    @property
    def pool_families(self) -> dict[str, str]:
        """For each pool's label, its recipe without the size. A sweep's pools share that."""
        return {label: _without_size(recipe) for label, recipe in self.pools.items()}


def _without_size(recipe: Any) -> str:
    text = re.sub(r"\b(size|n_estimators)=\d+(, )?", "", one_line(recipe)).replace(", )", ")")
    return text.removesuffix("()")
