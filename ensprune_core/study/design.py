"""What a study is: pools by methods by sizes, over repeated folds."""

import numbers
import re
from typing import Any

import attrs

from ..data.training import as_recipe
from ..interfaces import Component, FusionRule, Method, Objective, PoolBuilder
from ..registry import resolve
from ..registry.matching import is_fitted
from ..selection.options import Options, as_fusion, as_objective
from ..values import EnspruneError
from ..values.randomness import as_seed
from .datasets import listed, named
from .fingerprints import without_addresses
from .plugin_code import code_hash
from .rivals import PREFIX, as_rival

#: The pool trained on the training and the selection rows, as the rivals are.
RETRAINED = "full-retrained"
BASELINES = ("full", "first-k", "random-k", "best-single", RETRAINED)
OWN_SIZE = "own"
SAVED_POOL = "saved predictions"


def one_line(thing: object) -> str:
    return " ".join(without_addresses(str(thing)).split())


def _as_method(spec: Any) -> Any:
    rival = as_rival(spec)
    return resolve(spec, Method) if rival is None else rival


@attrs.frozen(eq=False)
class Variant:
    """A method, or a rival estimator, with any fusion rule or objective in place of the study's.

    An `optional` one was not asked for by name, and is left out if it suits no pool.
    """

    method: Any = attrs.field(converter=_as_method)
    fusion: FusionRule | None = attrs.field(default=None, converter=as_fusion)
    objective: Objective | None = attrs.field(default=None, converter=as_objective)
    optional: bool = False

    @property
    def is_rival(self) -> bool:
        return not isinstance(self.method, Method)

    @property
    def spec(self) -> str:
        return PREFIX * self.is_rival + one_line(self.method)

    @property
    def overrides(self) -> dict[str, str]:
        own = {"fusion": self.fusion, "objective": self.objective}
        return {name: str(value) for name, value in own.items() if value is not None}


def _methods(given: Any) -> dict[str, Variant]:
    methods = {}
    for label, spec in named(given):
        variant = spec if isinstance(spec, Variant) else Variant(spec)
        methods[one_line(variant.method) if label is None else str(label)] = variant
    has_best = "best-single" in methods and methods["best-single"].spec == "best-single"
    if has_best and len(methods) > 1:
        del methods["best-single"]  # It is always there.
    if not methods or methods.keys() & set(BASELINES) - ({"best-single"} if has_best else set()):
        raise EnspruneError(
            f"A study needs at least one method, and {BASELINES} name its baselines."
        )
    return methods


def _pools(given: Any) -> dict[str, Any]:
    pools = {}
    for name, item in named(given):
        recipe = as_recipe(item)
        if not isinstance(recipe, PoolBuilder) and is_fitted(recipe):
            raise EnspruneError(
                "A study trains its pool in every fold, so the pool must be unfitted."
            )
        pools[str(name or one_line(recipe))] = recipe
    return pools


def _count(least: int) -> Any:
    def check(_: Any, field: "attrs.Attribute[Any]", value: Any) -> None:
        if not isinstance(value, numbers.Integral) or int(value) < least:
            raise EnspruneError(f"{field.name} must be an int >= {least}, got {value!r}.")

    return check


def _sizes(given: Any) -> list[int | float | None]:
    sizes = [Options(size=None if size == OWN_SIZE else size).size for size in listed(given)]
    return sizes or [None]


@attrs.frozen(kw_only=True, eq=False)
class Design:
    """Everything that decides a study's predictions, apart from the data."""

    methods: dict[str, Variant] = attrs.field(converter=_methods)
    pools: dict[str, Any] = attrs.field(default=None, converter=_pools)
    sizes: list[int | float | None] = attrs.field(default=None, converter=_sizes)
    folds: int = attrs.field(default=6, validator=_count(2))
    repeats: int = attrs.field(default=1, validator=_count(1))
    seed: int = attrs.field(default=0, converter=as_seed)
    fusion: Any = attrs.field(default=None, converter=as_fusion)
    objective: Any = attrs.field(default=None, converter=as_objective)
    _codes: dict[tuple[int, ...], str] = attrs.field(factory=dict, init=False)

    def code_of(self, *used: Any) -> str:
        """The hash of the user's code behind these parts of the design, read once for all folds."""
        if (key := tuple(map(id, used))) not in self._codes:
            self._codes[key] = code_hash(*used)
        return self._codes[key]

    @property
    def rivals(self) -> list[str]:
        return [label for label, variant in self.methods.items() if variant.is_rival]

    @property
    def first_label(self) -> str:
        """The method whose size the baselines take, where no size is asked for."""
        return min(self.methods, key=lambda label: self.methods[label].is_rival)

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
