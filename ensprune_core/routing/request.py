"""What the user asked of `route` or `fit_policy`."""

import numbers
from collections.abc import Mapping
from typing import Any

import attrs

from ..interfaces import Objective, Router
from ..registry import components, resolve
from ..registry.catalogue import canonical
from ..registry.parsing import parse
from ..selection.options import Options
from ..values import EnspruneError


@attrs.frozen(eq=False)
class Request:
    """The options that pruning has too, with those that it lacks."""

    options: Options
    router: Router
    max_changed: float | None = None
    #: What a cascade aims at in place of accuracy, so as to keep a bias of the model.
    aim: Objective | None = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Request":
        """From the arguments of a public call."""
        limits = [
            n for n in ("max_changed", "max_cost", "tolerance") if arguments.get(n) is not None
        ]
        if len(limits) > 1:
            raise EnspruneError(
                f"{' and '.join(limits)} each set the thresholds. Keep one of them."
            )
        changed: Any = arguments.get("max_changed")
        if changed is not None and not (
            isinstance(changed, numbers.Real) and 0 <= float(changed) < 1
        ):
            raise EnspruneError(f"max_changed must be a fraction in [0, 1), got {changed!r}.")
        options = Options(**Options.among(arguments))
        return cls(options, resolve(arguments["router"], Router), arguments.get("max_changed"))


def as_router(method: Any) -> Router | None:
    """The router that `method` is or names, where a pruner could stand as well."""
    is_named = isinstance(method, str) and canonical(parse(method).name) in components("router")
    return resolve(method, Router) if is_named or isinstance(method, Router) else None
