"""Size against quality."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..data.rows import Dataset, SelectionData
from ..interfaces import FusionRule, Method
from ..models.pool import FittedPool
from ..selection.options import ObjectiveLike, Options
from ..selection.selector import Selector
from ..selection.tolerance import falling_sizes
from ..values import EnspruneError, PoolOutputs, Selection
from ..values.hints import ArrayLike, Features, Model
from ..values.progress import steps
from ..values.randomness import RandomState, stream
from .scoring import TEST_FRACTION, TrainTestSplit


def curve(
    pool: Model | PoolOutputs,
    X: Features | None = None,
    y: ArrayLike | None = None,
    method: str | Method = "auto",
    sizes: Sequence[int] | None = None,
    *,
    test: tuple[Features, ArrayLike] | None = None,
    validation: str | None = None,
    fusion: str | FusionRule | None = None,
    objective: ObjectiveLike = None,
    random_state: RandomState = None,
) -> pd.DataFrame:
    """Test score against size."""
    options = Options(**Options.among(locals()))
    if sizes is not None:
        if any(isinstance(Options(size=size).size, float | None) for size in sizes):
            raise EnspruneError(f"sizes must be numbers of members, got {sizes}.")
        sizes = list(map(int, sizes))
    if isinstance(pool, PoolOutputs):
        if X is not None or test is not None:
            raise EnspruneError(
                "A PoolOutputs has its own rows. Leave out X, y and test, and pass the method by "
                "keyword."
            )
        split = TrainTestSplit.of_outputs(pool, options)
    else:
        opened, dataset = FittedPool.open(pool), Dataset.checked(X, y)
        if test is not None:
            held = Dataset.checked(*test)
        elif validation == "oob" or y is None:
            raise EnspruneError(
                "curve needs unseen rows with targets to score on. Pass test=(X, y)."
            )
        else:
            rng = stream(options.random_state, "test")
            dataset, held = dataset.split(TEST_FRACTION, opened.task, rng)
        data = SelectionData.from_pool(opened, dataset, validation)
        split = TrainTestSplit.with_test_rows(data, held)
    return scores_by_size(Selector.for_data(options, split.data), split, split, sizes)


def scores_by_size(
    selector: Selector,
    split: TrainTestSplit,
    baseline: TrainTestSplit,
    sizes: Sequence[int] | None,
    known: Selection | None = None,
) -> Any:
    """The frame that `curve` returns. A `known` selection stands for its own size."""
    n_members, fusion, scores = selector.info.size, selector.options.fusion, {}
    wanted = sorted(set(sizes or falling_sizes(n_members, coarse=True) or [1]), reverse=True)
    select = selector.by_size(split.data)
    with steps("Computing the curve", len(wanted)) as advance:
        for size in wanted:
            selection = select(min(size, n_members))
            scores[len(selection)] = split.score(selection, fusion)
            advance()
    if known is not None:
        scores[len(known)] = split.score(known, fusion)
    frame = pd.DataFrame(sorted(scores.items()), columns=["size", "pruned"])
    first_k = list(map(baseline.score_first, frame["size"]))
    return frame.assign(first_k=first_k, full=baseline.score_first(baseline.data.info.size))
