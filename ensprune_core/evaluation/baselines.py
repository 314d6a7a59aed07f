"""Pruning, and testing the result beside the baselines, as `ensprune prune` does."""

import attrs
import numpy as np

from ..data.rows import Dataset, SelectionData
from ..data.training import Trainer
from ..interfaces import FusionRule
from ..models.pool import FittedPool
from ..models.pruned import PrunedEnsemble
from ..registry.applicable import why_declined
from ..selection.applying import as_decided, build_model, fit_fusion, predict_selection
from ..selection.costs import timed
from ..selection.options import Options
from ..selection.selector import Selector
from ..selection.validation import train_for_selection
from ..trees.selections import NEW_TREES
from ..values import Array, EnspruneError, PoolOutputs, Selection
from ..values.progress import report
from ..values.randomness import stream
from .scoring import TEST_FRACTION, TrainTestSplit


@attrs.frozen(eq=False)
class ModelScore:
    """One model on the test rows. Saved predictions have no model, bytes or time."""

    members: int
    row_scores: Array
    score: float
    ensemble: PrunedEnsemble | None = None
    n_bytes: int | None = None
    seconds: float | None = None


@attrs.frozen(eq=False)
class Evaluation:
    """A selection, and the scores of `pruned`, `full`, `first_k` and `best_single`.

    `baseline` differs from `split` where selection held rows out of the pool's training: the full
    pool and the first k are then trained on those rows as well.
    """

    selector: Selector
    split: TrainTestSplit
    baseline: TrainTestSplit
    selection: Selection
    scores: dict[str, ModelScore]

    @property
    def metric_name(self) -> str:
        if self.split.imitates:
            return "R² to the full pool"
        return "R²" if self.selector.info.classes is None else "accuracy"

    @property
    def verdict(self) -> str:
        """What pruning gained, in words. A gap within two standard errors counts as noise."""
        pruned, full, first = (self.scores[key] for key in ("pruned", "full", "first_k"))
        count, size = pruned.members, self.selector.info.size
        is_new = NEW_TREES in self.selection.details
        done = (
            f"Grew {count} members in place of {size}"
            if is_new
            else f"Kept {count} of {size} members"
        )
        kept = (
            f"{done}: test {self.metric_name} "
            f"{pruned.score:.4f}, against {full.score:.4f} for the full pool and "
            f"{first.score:.4f} for the first {first.members}."
        )
        gain, clear = _difference(pruned, first)
        if gain <= 0:
            versus_first = "That is no better than the first k."
        elif clear:
            versus_first = f"That beats the first k by {gain:.4f}."
        else:
            versus_first = (
                f"As far as {len(pruned.row_scores)} test rows can tell, that is no better than "
                "the first k."
            )
        gain, clear = _difference(pruned, full)
        versus_full = (
            f"It is {abs(gain):.4f} {'above' if gain > 0 else 'below'} the full pool."
            if clear
            else "The gap to the full pool is within noise."
        )
        return f"{kept} {versus_first} {versus_full}"


def _difference(one: ModelScore, other: ModelScore) -> tuple[float, bool]:
    gain, differences = one.score - other.score, one.row_scores - other.row_scores
    return gain, bool(abs(gain) > 2 * differences.std() / np.sqrt(len(differences)))


def prune_and_test(
    pool: PoolOutputs | FittedPool | Trainer,
    dataset: Dataset | None,
    test: Dataset | None,
    options: Options,
    validation: str | float,
) -> Evaluation:
    """Prune saved outputs, a fitted pool or one to be trained. By default 30% of the rows test."""
    if isinstance(pool, PoolOutputs):
        split = baseline = TrainTestSplit.of_outputs(pool, options)
    else:
        assert dataset is not None
        split, baseline = _splits(pool, dataset, test, options, validation)
    data, selector = split.data, Selector.for_data(options, split.data)
    selector.warn_if_training_rows(data)  # Whatever the method, the test is at stake.
    selection = selector.run(data).noting(validation=selector.describe_rows(data))
    if isinstance(pool, PoolOutputs):
        selection = selection.noting(names=[pool.names[i] for i in selection.indices])
    report("Testing")
    best = Selector.for_pool(attrs.evolve(options, method="best-single"), data.info)
    # Where members cannot be judged by targets, the first stands for the best.
    judged = not any(why_declined(best.method, part.info) for part in data.parts or [data])
    fusion = baseline.baseline_fusion
    scores = {
        "pruned": _tested(split, selection, options.fusion),
        "full": _tested(baseline, baseline.data.full_pool, fusion),
        "first_k": _tested(baseline, baseline.first(_equal_size(selection, baseline.data)), fusion),
        "best_single": _tested(split, best.select(data, 1) if judged else split.first(1), fusion),
    }
    kept = scores["pruned"].ensemble
    final = kept.selection if kept else fit_fusion(data, selection, options.fusion)[0]
    return Evaluation(selector, split, baseline, final, scores)


def _equal_size(selection: Selection, data: SelectionData) -> int:
    """The k of the first k. Trees grown afresh are set against the members with as many nodes."""
    if selection.details.get(NEW_TREES, {}).get("from_members", True) or selection.trees is None:
        return len(selection)
    assert data.pool.nodes is not None
    nodes = sum(tree.nodes for member in selection.trees for tree in member)
    return min(1 + int(data.pool.nodes.cumsum().searchsorted(nodes)), data.info.size)


def _splits(
    pool: FittedPool | Trainer,
    dataset: Dataset,
    test: Dataset | None,
    options: Options,
    validation: str | float,
) -> tuple[TrainTestSplit, TrainTestSplit]:
    if test is None:
        if isinstance(pool, FittedPool) and validation == "oob":
            raise EnspruneError(
                "Out-of-bag rows are training rows, so a test needs others. Pass --test."
            )
        dataset, test = dataset.split(
            TEST_FRACTION, pool.task, stream(options.random_state, "test")
        )
    if isinstance(pool, FittedPool):
        if pool.info.n_targets > 1:  # A data file has one target.
            dataset = attrs.evolve(dataset, y=None)
        data = baseline = SelectionData.from_pool(pool, dataset, validation)
    else:
        data, full = train_for_selection(pool, dataset, options, validation)
        baseline = SelectionData.from_pool(full or pool.fit(dataset), dataset)
    return TrainTestSplit.with_test_rows(data, test), TrainTestSplit.with_test_rows(baseline, test)


def _tested(split: TrainTestSplit, selection: Selection, fusion: FusionRule | None) -> ModelScore:
    if split.data.source is None:
        rows = split.row_scores(predict_selection(split.data, selection, fusion, split.test))
        return ModelScore(len(selection), rows, split.mean(rows))
    ensemble = build_model(split.data, selection, fusion)
    prediction, seconds = timed(ensemble, split.test.dataset.X)
    rows = split.row_scores(as_decided(ensemble.pool, split.test.dataset.X, prediction))
    size = len(ensemble.selection)
    return ModelScore(size, rows, split.mean(rows), ensemble, ensemble.n_bytes, seconds)
