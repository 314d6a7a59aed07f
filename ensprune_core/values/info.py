"""What is known about a pool before any member predicts."""

import attrs

from .arrays import Array


@attrs.frozen(kw_only=True, eq=False)
class PoolInfo:
    """A pool's traits. Adapters report them, and components accept or decline by them.

    Attributes:
        size: The number of members.
        classes: The class labels in column order, or None for regression.
        fusion: The name string of the rule by which the pool merges its members.
        additive: Members add up, as boosting rounds do, instead of voting.
        probabilities: Every member gives class probabilities.
        crisp: Those probabilities are all 0 or 1, so the labels say everything.
        trees: The members are trees whose leaves a refiner can rewrite.
        bootstrapped: Each member's training sample is known.
        features: The column names that the pool was fitted on, if it kept them.
        masked: Some members have seen some of the selection rows.
        labelled: The selection rows come with targets.
        custom_objective: The user chose an objective other than the default.
    """

    size: int
    classes: Array | None
    fusion: str
    additive: bool = False
    probabilities: bool = False
    crisp: bool = False
    trees: bool = False
    bootstrapped: bool = False
    features: tuple[str, ...] | None = None
    masked: bool = False
    labelled: bool = True
    custom_objective: bool = False

    @property
    def task(self) -> str:
        """`additive`, else `classification` or `regression`."""
        if self.additive:
            return "additive"
        return "regression" if self.classes is None else "classification"
