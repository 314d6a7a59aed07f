"""Size against quality."""

from collections.abc import Sequence
from typing import Any

from ..values import EnspruneError, PoolOutputs
from .pool import Pool
from .request import Request, stream
from .rows import Rows
from .trial import TEST_SHARE, Trial
from .unseen import fitted_job


def curve(
    pool: Any,
    X: Any = None,
    y: Any = None,
    method: Any = "auto",
    sizes: Sequence[int] | None = None,
    *,
    test: tuple[Any, Any] | None = None,
    validation: str | None = None,
    fusion: Any = None,
    objective: Any = None,
    random_state: Any = None,
) -> Any:
    """The test score at several sizes, as a frame with `size`, `pruned`, `first_k` and `full`.

    The score is accuracy or R squared. `pool` is a fitted model with rows as for `prune`, or a
    `PoolOutputs`. Without `test=(X, y)`, 30% of the rows are set aside. By default the sizes
    halve from the pool's down to 1.
    """
    request = Request(method=method, fusion=fusion, objective=objective, random_state=random_state)
    if sizes is not None and any(
        Request(size=size).size != int(size) or isinstance(size, float) for size in sizes
    ):
        raise EnspruneError(f"sizes must be whole numbers of members, not {sizes}.")
    if isinstance(pool, PoolOutputs):
        if X is not None or test is not None:
            raise EnspruneError(
                "Outputs bring their own rows. Leave out X, y and test, and name the method by "
                "keyword."
            )
        return Trial.on_outputs(pool, request).curve(sizes)
    opened, rows = Pool.open(pool), Rows.checked(X, y)
    if test is not None:
        held = Rows.checked(*test)
    elif validation == "oob" or y is None:
        raise EnspruneError(
            "The curve needs unseen rows with targets to score on. Pass test=(X, y)."
        )
    else:
        rows, held = rows.split(TEST_SHARE, opened.task, stream(request.random_state, "test"))
    return Trial.on_rows(fitted_job(opened, rows, request, validation)[0], held).curve(sizes)
