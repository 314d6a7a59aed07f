"""What is known about a pool before any member predicts."""

import attrs

from .arrays import Array


@attrs.frozen(kw_only=True, eq=False)
class PoolInfo:
    """A pool's traits. Adapters report them, and components accept or decline by them.

    Parameters
    ----------
    size : int
        Number of members.
    classes : ndarray of shape (n_classes,) or None
        The class labels in column order, or None for regression.
    fusion : str
        Name string of the rule by which the pool merges its members.
    additive : bool, default=False
        Whether members add up, as boosting rounds do, instead of voting.
    probabilities : bool, default=False
        Whether every member gives class probabilities.
    crisp : bool, default=False
        Whether those probabilities are all 0 or 1.
    trees : bool, default=False
        Whether the members are trees whose leaves a refiner can rewrite.
    bootstrapped : bool, default=False
        Whether each member's training sample is known.
    features : tuple of str, default=None
        The column names that the pool was fitted on, if it kept them.
    masked : bool, default=False
        Whether some members have seen some of the selection rows.
    labelled : bool, default=True
        Whether the selection rows come with targets.
    custom_objective : bool, default=False
        Whether the user chose an objective other than the default.
    n_targets : int, default=1
        Number of values that the pool predicts for a row, where it has no `classes`.
    predicts_targets : bool, default=True
        False if its output cannot be compared with a target, as a ranking score cannot.
    threshold : float, default=None
        The probability above which the second of two classes is predicted, if not 0.5. With
        several targets, it makes each a label that is present or absent.
    monotone : bool, default=False
        Whether the model has monotonic constraints.
    takes_weights : bool, default=False
        Whether a model of this family can give its members unequal weights.
    n_rows : int, default=None
        Number of selection rows, where they are known.
    node_fraction : float, default=None
        The part of the model's nodes that `max_nodes` or `max_bytes` leaves. Only where that is the
        tightest limit.
    size_limit : int, default=None
        The number of members that `size` allows, where that is the tightest limit. Both are left
        out if they would lead to a compressor whose trees cannot be written back.
    any_form : bool, default=False
        Whether the result goes into a `format`, and so need not be of the pool's own class.
    boosted : bool, default=False
        Whether each classifier was trained with more weight on the rows that earlier ones missed.
    loss : str, default=None
        Name string of the objective that a booster was trained on, if that is not the squared error
        or the log loss.
    outliers : bool, default=False
        Whether its first class are outliers, whose share new leaves must keep.
    sketched : bool, default=False
        Whether the trees only stand in for another ensemble, which `RunContext.teacher` asks.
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
    n_targets: int = 1
    predicts_targets: bool = True
    threshold: float | None = None
    monotone: bool = False
    n_rows: int | None = None
    node_fraction: float | None = None
    any_form: bool = False
    takes_weights: bool = False
    boosted: bool = False
    size_limit: int | None = None
    loss: str | None = None
    outliers: bool = False
    sketched: bool = False

    @property
    def multi_label(self) -> bool:
        """Whether each target is a label that is present or absent."""
        return self.classes is None and self.threshold is not None

    @property
    def task(self) -> str:
        """`additive`, else `classification` or `regression`."""
        if self.additive:
            return "additive"
        return "regression" if self.classes is None else "classification"
