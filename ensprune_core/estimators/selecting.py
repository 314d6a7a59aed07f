"""Selection from predictions alone."""

from ..interfaces import FusionRule, Method
from ..models.building import with_blend
from ..models.rows import SelectionData
from ..selection.options import ObjectiveLike, Options
from ..selection.problem import Problem
from ..selection.solving import solve
from ..values import PoolOutputs, Selection
from ..values.outputs import check_outputs
from ..values.randomness import RandomState


def select(
    outputs: PoolOutputs,
    method: str | Method = "auto",
    size: int | float | None = None,
    *,
    fusion: str | FusionRule | None = None,
    objective: ObjectiveLike = None,
    max_cost: float | None = None,
    tolerance: float | None = None,
    reference: str = "full",
    confidence: float = 0.95,
    time_limit: float | None = None,
    random_state: RandomState = None,
) -> Selection:
    """Choose members from their saved predictions.

    Parameters
    ----------
    outputs : PoolOutputs
        What the members predicted on rows that they have not seen.
    method : str or Method, default="auto"
        A pruner or its name string. "auto" picks one that suits the outputs.
    size : int or float, default=None
        If int, the number of members to keep. If float, their fraction. If None, the method
        decides.
    fusion : str or FusionRule, default=None
        How the kept members' predictions are merged. If None, labels are voted on, and
        probabilities and values are averaged.
    objective : str, Objective or callable, default=None
        The loss to select by: an objective, a scikit-learn scorer, or the name of either. If
        None, the error rate or the squared error.
    max_cost : float, default=None
        Upper limit on the sum of the kept members' `outputs.costs`.
    tolerance : float, default=None
        Find the smallest model that loses at most this much against `reference`: in accuracy,
        R² or the units of `objective`. It needs unseen rows with targets, and cannot be
        combined with `size` or a budget.
    reference : str, default="full"
        What `tolerance` is measured from: the "full" pool, the "best" member, or a member's name.
        Against a member, the result is the cheapest selection that matches it.
    confidence : float, default=0.95
        Confidence level of the `tolerance` test.
    time_limit : float, default=None
        Seconds after which a search returns its best result so far.
    random_state : int, RandomState or Generator, default=None
        Controls all randomness. Pass an int for reproducible results.

    Returns
    -------
    Selection
        The kept members and their weights. Its `predict` merges their predictions for new rows.

    Examples
    --------
    >>> from ensprune_core import PoolOutputs, select
    >>> y = [0, 1, 1, 0]
    >>> outputs = PoolOutputs.from_labels([[0, 1, 0, 1], [0, 1, 1, 0], [1, 1, 1, 0]], y)
    >>> select(outputs, size=1)
    Selection(indices=[1], weights=[1.0])
    """
    options = Options(**Options.among(locals()))
    check_outputs(outputs)
    data = SelectionData.from_outputs(outputs)
    return with_blend(data, solve(Problem.of(options, data)), options.fusion)
