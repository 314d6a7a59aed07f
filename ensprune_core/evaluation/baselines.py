"""Pruning or routing, and testing the result beside the baselines, as the commands do."""

import attrs

from ..data.leakage import check_unseen, was_trained_on
from ..data.overlap import check_apart
from ..data.training import Trainer
from ..interfaces import FusionRule
from ..models.building import build_model, with_blend
from ..models.pool import FittedPool
from ..models.pruned import PrunedEnsemble
from ..models.rows import Dataset, SelectionData
from ..routing.fitting import policy_for, routed_model
from ..routing.request import Request
from ..selection.options import ObjectiveLike, Options
from ..selection.problem import Problem
from ..selection.solving import solve
from ..selection.tolerance import best_member
from ..selection.validation import (
    as_method_takes,
    asks_for_new_trees,
    problem_for_fitted,
    train_for_selection,
)
from ..values import EnspruneError, PoolOutputs, Selection
from ..values.progress import report_progress
from ..values.randomness import stream
from .comparison import equal_size, scored
from .footprint import Footprint
from .intervals import MetricResult, Segments, by_segment
from .metrics import Metric, as_metrics
from .policies import PolicyEvaluation, TestedPolicy
from .rival import trained_rival
from .scoring import TrainTestSplit, without_test_rows
from .truth import Prediction


@attrs.frozen(eq=False)
class TestedModel:
    """One model on the test rows. Saved predictions have no `ensemble`."""

    prediction: Prediction
    footprint: Footprint
    ensemble: PrunedEnsemble | None = None

    @classmethod
    def of(cls, ensemble: PrunedEnsemble, split: TrainTestSplit) -> "TestedModel":
        return cls(split.predict_with(ensemble), Footprint.of(ensemble, split.truth.X), ensemble)


@attrs.frozen(eq=False)
class Evaluation:
    """A selection, tested as `pruned` beside `full`, `first_k`, `best_single` and perhaps `rival`.

    `baseline` differs from `split` where selection held rows out of the pool's training: the full
    pool and the first k are then trained on those rows as well. The first of `results` is the
    metric that matters most. There are none if the only rows are the pool's training rows.
    """

    problem: Problem
    split: TrainTestSplit
    baseline: TrainTestSplit
    selection: Selection
    models: dict[str, TestedModel]
    results: list[MetricResult]
    #: In the tolerance's units or else the first metric.
    segments: Segments

    def segments_beyond(self, tolerance: float) -> list[str]:
        """Those that lose more, or whose loss is undefined."""
        return [name for name, (_, own) in self.segments.items() if not own.lost <= tolerance]


def prune_and_test(
    pool: PoolOutputs | FittedPool | Trainer,
    dataset: Dataset | None,
    test: Dataset | None,
    options: Options,
    validation: str | float,
    metrics: list[Metric],
    objective: ObjectiveLike,
) -> Evaluation:
    """Prune saved outputs, a fitted pool or one to be trained. By default 30% of the rows test.

    `objective` is that of the options, as the user spelled it.
    """
    has_test_rows = True
    if isinstance(pool, PoolOutputs):
        split = baseline = TrainTestSplit.of_outputs(pool, options)
    else:
        assert dataset is not None
        if test is not None:
            check_apart(dataset, test)
        elif isinstance(pool, FittedPool) and was_trained_on(pool, dataset):
            has_test_rows, test = False, dataset  # They still serve to time the models.
        split, baseline = _splits(pool, dataset, test, options, validation)
    data, problem = split.data, Problem.of(options, as_method_takes(split.data, options))
    metrics = split.metrics(metrics, objective)
    selection = solve(problem)
    report_progress("Testing")
    pruned = _tested(attrs.evolve(split, data=problem.data), selection, options.fusion)
    kept, fusion = pruned.ensemble, baseline.baseline_fusion
    k = equal_size(kept, baseline.data.pool) if kept else len(selection)
    models = {
        "pruned": pruned,
        "full": _tested(baseline, baseline.data.full_pool, fusion),
        "first_k": _tested(baseline, baseline.data.first(k), fusion),
    }
    if has_test_rows:
        # Where members cannot be judged by targets, the first stands for the best.
        best = best_member(problem) or split.data.first(1)
        models["best_single"] = _tested(split, best, fusion)
    nodes = pruned.footprint.nodes if isinstance(pool, Trainer) else None
    if nodes and (rival := trained_rival(baseline.data, nodes, options.random_state)):
        models["rival"] = TestedModel.of(rival, baseline)
    predictions = {key: model.prediction for key, model in models.items()}
    results = scored(metrics, split, predictions) if has_test_rows else []
    measures = metrics if options.tolerance is None else as_metrics(objective)
    segments = (
        by_segment((measures or [split.plain_score])[0], split.truth, predictions)
        if has_test_rows
        else {}
    )
    final = kept.selection if kept else with_blend(data, selection, options.fusion)
    return Evaluation(problem, split, baseline, final, models, results, segments)


def _splits(
    pool: FittedPool | Trainer,
    dataset: Dataset,
    test: Dataset | None,
    options: Options,
    validation: str | float,
) -> tuple[TrainTestSplit, TrainTestSplit]:
    is_given = test is not None and test is not dataset
    if test is None:
        if isinstance(pool, FittedPool) and validation == "oob":
            raise EnspruneError(
                "Out-of-bag rows are training rows, so a test needs others. Pass --test."
            )
        dataset, test = without_test_rows(dataset, pool, options.random_state)
    if isinstance(pool, FittedPool):
        if pool.info.n_targets > 1:  # A data file has one target.
            dataset = attrs.evolve(dataset, y=None)
        if asks_for_new_trees(pool, dataset, options):
            data = baseline = SelectionData.from_pool(pool, dataset)
        else:
            data = baseline = problem_for_fitted(pool, dataset, options, validation).data
    else:
        data, full = train_for_selection(pool, dataset, options, validation)
        baseline = SelectionData.from_pool(full or pool.fit(dataset), dataset)
    if is_given:
        check_unseen(baseline.pool, test, " with --test")
    return TrainTestSplit.with_test_rows(data, test), TrainTestSplit.with_test_rows(baseline, test)


def _tested(split: TrainTestSplit, selection: Selection, fusion: FusionRule | None) -> TestedModel:
    if split.data.pool.is_saved:
        return TestedModel(split.predict(selection, fusion), Footprint(len(selection)))
    return TestedModel.of(build_model(split.data, selection, fusion), split)


def route_and_test(
    pool: PoolOutputs | FittedPool | Trainer,
    dataset: Dataset | None,
    test: Dataset | None,
    request: Request,
    metrics: list[Metric],
    objective: ObjectiveLike,
) -> tuple[PrunedEnsemble | None, PolicyEvaluation]:
    """As `prune_and_test`. A pool to be trained leaves a third of its rows to the policy."""
    options, model = request.options, None
    if isinstance(pool, PoolOutputs):
        split = TrainTestSplit.of_outputs(pool, options)
        policy = policy_for(split.data, request)
    else:
        assert dataset is not None
        if test is None:
            dataset, test = without_test_rows(dataset, pool, options.random_state)
        else:
            check_apart(dataset, test)
        if isinstance(pool, Trainer):
            training, dataset = dataset.split(
                1 / 3, pool.task, stream(options.random_state, "hold-out")
            )
            pool = pool.fit(training)
        check_unseen(pool, test, " as DATA or with --test")
        model = routed_model(pool, dataset, request)
        assert model.policy is not None
        policy = model.policy
        split = TrainTestSplit.with_test_rows(SelectionData.from_pool(pool, dataset), test)
    tested = TestedPolicy.of(policy, split)
    return model, PolicyEvaluation.of(tested, split, split.metrics(metrics, objective))
