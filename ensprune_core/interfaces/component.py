"""What all components share: parameters, declared needs and a printed form."""

import abc
import copy
import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Self

import attrs
import numpy as np

from ..values import EnspruneError, PluginError, PoolInfo
from ..values.errors import suggest

#: The name under which each class was first registered. The registry fills it in.
NAMES: dict[type, str] = {}
KEYWORDS = {"true": True, "false": False, "none": None}
ALL_TASKS = ("classification", "regression", "additive")
_POOLS = {
    "classification": "a pool of classifiers",
    "regression": "a pool of regressors",
    "additive": "a pool whose members add up, as boosting rounds do",
}


class Component(abc.ABC):
    """Base class of all plugins: a few attrs fields and one or two methods.

    A component holds no data and no random state.

    Attributes
    ----------
    tasks : tuple of str
        The pools that it handles: "classification", "regression", "additive".
    needs : tuple of str
        What it reads beyond labels or values: "probabilities", "samples".
    supports_mask : bool
        Whether it honours `outputs.unseen`. If not, it never gets masked outputs.
    reference : str
        The paper that it follows.
    reading : str
        Which details are this project's reading of that paper, unconfirmed by a source.
    cost : str
        The order of its running time, for L members, N rows, C classes and size k.
    revision : int
        Raised whenever its results change, so that a study reruns the cells that it made.
    """

    kind: ClassVar[str]
    tasks: ClassVar[tuple[str, ...]] = ALL_TASKS
    needs: ClassVar[tuple[str, ...]] = ()
    supports_mask: ClassVar[bool] = True
    reference: ClassVar[str] = ""
    reading: ClassVar[str] = ""
    cost: ClassVar[str] = ""
    revision: ClassVar[int] = 1

    def declines(self, info: PoolInfo) -> str | None:
        """Tell whether this component cannot run on a pool.

        Parameters
        ----------
        info : PoolInfo
            The traits of the pool and of the selection rows.

        Returns
        -------
        str or None
            The reason, as the end of a sentence about the component, or None if it can run.
        """
        if info.task not in self.tasks:
            return f"does not apply to {_POOLS[info.task]}"
        if "probabilities" in self.needs and info.classes is not None and not info.probabilities:
            return "needs class probabilities, which these members do not all give"
        if "samples" in self.needs and not info.bootstrapped:
            return "needs each member's training sample, which this pool does not record"
        if info.masked and not self.supports_mask:
            return "needs rows that no member has seen, not out-of-bag rows"
        return None

    def parts(self) -> Iterator["Component"]:
        """Iterate over this component and those nested in its fields.

        Yields
        ------
        Component
            This one first.
        """
        yield self
        for value in self.get_params(deep=False).values():
            for item in value if isinstance(value, list | tuple) else [value]:
                if isinstance(item, Component):
                    yield from item.parts()

    def broke(self, rule: str, how: str) -> PluginError:
        """Make the error for a result that breaks this component's contract.

        Parameters
        ----------
        rule : str
            The name of the rule.
        how : str
            What happened, as the end of a sentence about the component.

        Returns
        -------
        PluginError
            The error, to be raised.
        """
        error = PluginError(f"The {self.kind} '{self}' {how}. Fix it, or use another {self.kind}.")
        error.rule = rule
        return error

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters, as scikit-learn does for an estimator.

        Parameters
        ----------
        deep : bool, default=True
            Whether to include those of nested components.

        Returns
        -------
        dict
            Parameter names mapped to their values.
        """
        params = {field.name: getattr(self, field.name) for field in fields_of(type(self))}
        for name, value in list(params.items()):
            if deep and isinstance(value, Component):
                params |= {f"{name}__{key}": item for key, item in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters in place.

        Parameters
        ----------
        **params : dict
            New values. `search__population` reaches into a nested component.

        Returns
        -------
        self
            The component.
        """
        known = self.get_params(deep=False)
        for key in sorted(params, key=lambda key: "__" in key):
            name, _, nested = key.partition("__")
            if name not in known:
                raise EnspruneError(f"'{self}' has no parameter '{name}'.{suggest(name, known)}")
            value = params[key]
            if nested:
                value = copy.deepcopy(getattr(self, name)).set_params(**{nested: value})
            setattr(self, name, value)
        return self

    if not TYPE_CHECKING:  # Else mypy would accept any attribute.

        def __getattr__(self, name: str) -> Any:
            """A pickle lacks the parameters that were added since. Those have their defaults."""
            fields = fields_of(type(self))
            required = [field for field in fields if field.default is attrs.NOTHING]
            if any(field.name == name for field in fields if field not in required):
                fresh = type(self)(**{field.alias: getattr(self, field.name) for field in required})
                object.__setattr__(self, name, getattr(fresh, name))
            return object.__getattribute__(self, name)

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self)

    def __str__(self) -> str:
        """The name string that rebuilds this component. Defaults are left out."""
        changed = [
            f"{field.name.replace('_', '-')}={printed(value)}"
            for field in fields_of(type(self))
            if printed(value := getattr(self, field.name)) != printed_default(field)
        ]
        name = NAMES.get(type(self), type(self).__name__)
        return f"{name}({', '.join(changed)})" if changed else name


def fields_of(cls: type) -> list["attrs.Attribute[Any]"]:
    """The parameters of a component class."""
    return [field for field in attrs.fields(cls) if field.init] if attrs.has(cls) else []


def printed_default(field: "attrs.Attribute[Any]") -> str | None:
    """A field's default as a name string writes it, or None if it has no fixed one."""
    default: Any = field.default
    if hasattr(default, "factory"):
        return None if default.takes_self else printed(default.factory())
    return None if default is attrs.NOTHING else printed(default)


def printed(value: Any) -> str:
    """A value as a name string writes it."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(printed, value))}]"
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Component | int | float):
        return str(value)
    text = value if isinstance(value, str) else repr(value)
    bare = re.fullmatch(r"[A-Za-z][\w-]*", text) and text.lower() not in KEYWORDS
    return text if bare else json.dumps(text)
