"""Selection from predictions alone."""

from ..data.rows import SelectionData
from ..interfaces import FusionRule, Method
from ..selection.applying import fit_fusion
from ..selection.options import ObjectiveLike, Options
from ..selection.selector import Selector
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
    confidence: float = 0.95,
    time_limit: float | None = None,
    random_state: RandomState = None,
) -> Selection:
    """Choose members from what they predicted."""
    options = Options(**Options.among(locals()))
    check_outputs(outputs)
    data = SelectionData.from_outputs(outputs)
    selection = fit_fusion(data, Selector.for_data(options, data).run(data), options.fusion)[0]
    if outputs.has("names"):
        return selection.noting(names=[outputs.names[i] for i in selection.indices])
    return selection
