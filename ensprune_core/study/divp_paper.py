"""The experiment of the DivP paper, as far as it is known: bagged perceptrons, five rivals."""

from collections.abc import Sequence
from typing import Any

from .studies import compare

POOL_SIZES = (50, 100, 150, 200)
METHODS = {name: name for name in ("divp", "agob", "pobe", "drep", "gasen", "kappa-pruning")}


def perceptrons(size: int = 100) -> str:
    return f"bagging(size={size}, learner=perceptron)"


def reproduce(data: Any, pool_sizes: Sequence[int] = POOL_SIZES, **options: Any) -> Any:
    pools = {f"{size} perceptrons": perceptrons(size) for size in pool_sizes}
    protocol: dict[str, Any] = {"fusion": "majority", "groups": "none"}  # Copies are split too.
    return compare(data, METHODS, pools=pools, reference="divp", **protocol, **options)
