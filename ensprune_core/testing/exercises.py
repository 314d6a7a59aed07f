"""For each kind of component, a function of that name with the calls that test one.

An exercise takes a seed and returns something comparable. It raises if a rule of its
interface is broken. The rules that all kinds share are applied in `running`.
"""

import contextlib
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from ..estimators.classes import ensemble_of
from ..estimators.pruning import prune
from ..estimators.routing import route
from ..exports.exporting import Export
from ..interfaces import (
    Colouring,
    Combiner,
    Component,
    Compressor,
    DiversityMeasure,
    DynamicRouter,
    Exporter,
    FusionRule,
    GraphBuilder,
    Objective,
    PairwiseMeasure,
    PoolAdapter,
    PoolBuilder,
    Pruner,
    Refiner,
    Router,
    SearchStrategy,
    Wrapper,
)
from ..models.pool import FittedPool, predictions_match
from ..models.pruned import PrunedEnsemble
from ..models.rows import SelectionData
from ..models.wrapped import open_pool
from ..registry import resolve
from ..registry.applicable import why_declined
from ..routing.cascades import checked_cascade
from ..routing.request import Request
from ..selection.choosing import run_method
from ..selection.options import Options
from ..selection.problem import Problem
from ..trees.predicting import predict_trees
from ..values import (
    Array,
    Choice,
    NoNativeFormError,
    PluginError,
    Point,
    PoolOutputs,
    Range,
    Selection,
    Space,
)
from . import samples


class BrokenRuleError(Exception):
    """Its arguments are the rule's name and what happened."""


@attrs.frozen
class Exercise:
    """`run(rng, *inputs)`, under a name that says what the inputs are."""

    name: str
    run: Callable[..., Any]
    inputs: tuple[Any, ...] = ()


def require(holds: object, rule: str, otherwise: str) -> None:
    if not holds:
        raise BrokenRuleError(rule, otherwise)


def measure(component: DiversityMeasure) -> Iterator[Exercise]:
    def run(rng: np.random.Generator, outputs: PoolOutputs) -> Any:
        outputs = attrs.evolve(outputs)
        matrix = component.checked_matrix(outputs) if isinstance(component, PairwiseMeasure) else 0
        score = component.score(outputs)
        require(np.ndim(score) == 0, "shape", "score must be one number")
        require(np.isfinite(score), "finite", f"score is {score}")
        return score, matrix

    def direction(rng: np.random.Generator, alike: PoolOutputs, unlike: PoolOutputs) -> None:
        gain = component.score(unlike) - component.score(alike)
        side = "higher" if gain > 0 else "lower"
        require(
            gain == 0 or component.higher_is_diverse in (None, bool(gain > 0)),
            "direction",
            f"members that never share an error score {side} than identical ones, against "
            "higher_is_diverse",
        )

    yield from (Exercise(name, run, (outputs,)) for name, outputs in samples.accepted(component, 2))
    yield from _honours_masks(component, run)
    for task in {"classification", "regression"}.intersection(component.tasks):
        yield Exercise(
            "like and unlike members", direction, samples.alike_and_unlike(task == "regression")
        )


def combiner(component: Combiner) -> Iterator[Exercise]:
    def run(rng: np.random.Generator, matrices: Array) -> Any:
        found = [
            component.checked_combine(matrices, p)
            for p in _points(component.space(len(matrices)), rng)
        ]
        require(
            all(np.array_equal(m, m.T) for m in found), "symmetry", "the matrix is not symmetric"
        )
        return found

    yield Exercise("five matrices", run, (samples.matrices(5, 8),))
    yield Exercise("constant matrices (degenerate)", run, (np.zeros((5, 2, 2)),))


def graph(component: GraphBuilder) -> Iterator[Exercise]:
    def run(rng: np.random.Generator, diversity: Array) -> Any:
        return [
            component.checked_build(diversity, point) for point in _points(component.space(), rng)
        ]

    def direction(rng: np.random.Generator, diversity: Array) -> None:
        joined = np.concatenate(run(rng, diversity)).mean(axis=0)[
            pairs := np.triu_indices(len(diversity), 1)
        ]
        trend = np.cov(joined, diversity[pairs])[0, 1]
        require(
            trend <= 1e-12, "direction", "edges must join similar members, which have low diversity"
        )

    yield Exercise("a matrix", run, (samples.matrices(1, 9)[0],))
    yield Exercise("a matrix", direction, (samples.matrices(1, 12)[0],))
    yield Exercise("two equal members (degenerate)", run, (np.zeros((2, 2)),))


def colouring(component: Colouring) -> Iterator[Exercise]:
    def run(rng: np.random.Generator, graphs: Array) -> Any:
        one_by_one = [component.colour(adjacent, rng) for adjacent in graphs]
        component.check_colours(graphs, one_by_one)
        return one_by_one, component.checked_colours(graphs, rng)

    yield Exercise(
        "random graphs", run, (samples.matrices(6, 12) > np.linspace(0.1, 0.9, 6)[:, None, None],)
    )
    yield Exercise(
        "empty and complete graphs (degenerate)",
        run,
        (np.array([np.zeros((4, 4), bool), ~np.eye(4, dtype=bool)]),),
    )
    yield Exercise("one member (degenerate)", run, (np.zeros((1, 1, 1), dtype=bool),))


def search(component: SearchStrategy) -> Iterator[Exercise]:
    def run(rng: np.random.Generator, space: Space, budget: int) -> Any:
        def objective(points: Sequence[Point]) -> Array:
            for name, range_ in space.ranges.items():
                for value in (point[name] for point in points):
                    require(value in range_, "space", f"{name}={value!r} is outside {range_}")
            return np.array([abs(point["x"] - 0.3) for point in points])

        return component.run(objective, space, budget, rng)[1]

    mixed = Space({"x": Range(-1, 1), "n": Range(1, 4, integer=True), "kind": Choice(["a", "b"])})
    yield from (Exercise(f"a budget of {budget}", run, (mixed, budget)) for budget in (7, 63))
    yield Exercise(
        "one evaluation in one dimension (degenerate)", run, (Space({"x": Range(0, 1)}), 1)
    )


def objective(component: Objective) -> Iterator[Exercise]:
    def run(rng: np.random.Generator, outputs: PoolOutputs) -> Any:
        if count := outputs.n_classes:
            truth = 0.98 * np.eye(count)[outputs.y] + 0.02 / count
        else:  # Positive targets in groups suit a deviance and a ranking too.
            truth, groups = np.exp(outputs.y), np.arange(outputs.n_rows) // 6
            outputs = attrs.evolve(outputs, y=truth, groups=groups)
        predictions = np.array([truth, np.roll(truth, 1, axis=0)])
        losses = component.checked_losses(outputs, predictions)
        require(
            np.allclose(losses, [component.loss(outputs, p) for p in predictions]),
            "shape",
            "loss_many differs from loss",
        )
        require(
            losses[0] <= losses[1], "direction", "the truth must not lose more than a shuffle of it"
        )
        return losses

    yield from (
        Exercise(name, run, (outputs,))
        for name, outputs in samples.accepted(component)
        if name in ("two classes", "six regressors")
    )


def pruner(component: Pruner) -> Iterator[Exercise]:
    def run(rng: np.random.Generator, outputs: PoolOutputs, size: int | None) -> Any:
        data = SelectionData.from_outputs(attrs.evolve(outputs))
        chosen = run_method(
            Problem.for_rows(Options(method=component, random_state=rng), data), size
        )
        return chosen.indices, chosen.weights

    for name, outputs in samples.accepted(component):
        sizes = (None, 1) if "degenerate" in name or outputs.n_members < 7 else (3,)
        yield from (Exercise(name, run, (outputs, size)) for size in sizes)
    yield from _honours_masks(component, lambda rng, outputs: run(rng, outputs, 3))


def fusion(component: FusionRule) -> Iterator[Exercise]:
    def run(rng: np.random.Generator, outputs: PoolOutputs) -> Any:
        outputs = outputs.take(component.reweigh(attrs.evolve(outputs), outputs.whole))
        state = component.fit(outputs)
        with_targets = component.fuse(outputs, state)
        try:
            fused = component.checked_fuse(outputs, state)
        except PluginError:
            raise
        except Exception as error:
            raise BrokenRuleError("no targets", f"fuse fails without them: {error}") from error
        require(
            np.allclose(fused, with_targets),
            "no targets",
            "fuse reads the true targets of the rows that it predicts; learn from them in fit",
        )
        shares = not outputs.n_classes or (fused.min() >= 0 and np.allclose(fused.sum(axis=1), 1))
        require(shares, "shares", "each row's probabilities must be non-negative and sum to 1")
        return fused

    yield from (Exercise(name, run, (outputs,)) for name, outputs in samples.accepted(component))
    if not component.learns:
        yield from _honours_masks(component, run, reads_row_weights=False)


def refiner(component: Refiner | Compressor) -> Iterator[Exercise]:
    def run(rng: np.random.Generator, X: Array, y: Array, model: Any) -> Any:
        small = prune(model, X, y, component, 2, random_state=rng)
        return small.selection_.indices, small._rows_and_prediction(X)[1]

    for task in ("classification", "regression"):
        X, y = samples.table(task)
        for spec, kind in (
            ("random-forest(size=5)", task),
            ("gradient-boosting(size=5)", "additive"),
        ):
            if kind in component.tasks:
                model = resolve(spec, PoolBuilder).fit(
                    X[::-1] + 0.1, y[::-1], task, None, np.random.default_rng(0)
                )
                yield Exercise(f"{spec} for {task}", run, (X, y, model))


compressor = refiner


def router(component: Router) -> Iterator[Exercise]:
    def run(rng: np.random.Generator, outputs: PoolOutputs, max_cost: float) -> Any:
        data = SelectionData.from_outputs(outputs.adding(costs=1 + np.arange(outputs.n_members)))
        request = Request(Options(method="early-stopping", random_state=rng), component)
        policy = checked_cascade(Problem.for_rows(request.options, data), request, max_cost)
        return policy.predict_proba(outputs), policy.cost(outputs)

    def run_dynamic(rng: np.random.Generator, X: Array, y: Array, model: Any) -> Any:
        local = route(model, X, y, component, random_state=rng)
        return local.predict_proba(X + 0.1), local.cost(X + 0.1)

    if isinstance(component, DynamicRouter):
        X, y = samples.table(task := "classification")
        builder = resolve("bagging(size=5)", PoolBuilder)
        model = builder.fit(X[::-1] + 0.1, y[::-1], task, None, np.random.default_rng(0))
        yield Exercise("a bagging", run_dynamic, (X, y, model))
        return
    for name, outputs in samples.accepted(component):
        if outputs.n_classes > 1:
            yield from (Exercise(name, run, (outputs, max_cost)) for max_cost in (1, 2.5, np.inf))


def exporter(component: Exporter) -> Iterator[Exercise]:
    def run(rng: np.random.Generator, X: Array, model: Any) -> Any:
        small = ensemble_of(prune(model, X, selection=[0, 2, 3], format=component))
        assert small is not None
        export = Export.of(small, component, X)
        require(export.n_bytes > 0, "size", "its size must be a number of bytes")
        return export.checked()

    for task in ("classification", "regression"):
        X, y = samples.table(task)
        for spec in ("random-forest(size=5)", "gradient-boosting(size=5)"):
            model = resolve(spec, PoolBuilder).fit(X, y, task, None, np.random.default_rng(0))
            yield Exercise(f"{spec} for {task}", run, (X, model))


def pool(component: PoolBuilder) -> Iterator[Exercise]:
    small = {
        key: 4
        for key, value in component.get_params(deep=False).items()
        if key == "size" and (value or 0) > 4
    }
    builder: Any = attrs.evolve(component, **small) if small else component  # type: ignore[misc]

    def run(rng: np.random.Generator, X: Array, y: Array, task: str) -> Any:
        fitted = open_pool(builder.fit(X, y, task, None, rng))
        fitted.check_reproduces_model(fitted.transform(X))
        return fitted.predict_given(X)

    yield from (
        Exercise(task, run, (*samples.table(task), task))
        for task in component.tasks
        if task != "additive"
    )


def adapter(component: PoolAdapter) -> Iterator[Exercise]:
    def run(rng: np.random.Generator, X: Array, model: Any) -> Any:
        require(component.accepts(model), "accepts", "it must accept its own example")
        opened = FittedPool(model, component)
        opened.check_reproduces_model(X)
        outputs, last = opened.outputs(X, opened.info.probabilities), opened.info.size - 1
        chosen = Selection(
            range(last + 1) if component.refits else sorted({last, 0}, reverse=True)
        ).within(outputs.whole)
        small = PrunedEnsemble.of(opened, chosen, X)
        require(
            small.pool.info.size == len(chosen), "subset", "it must hold just the selected members"
        )
        if (trees := opened.trees) is not None:
            same = predictions_match(opened.predict(X), predict_trees(trees, X))
            require(same, "trees", "to_trees must give trees that predict what the model does")
            with contextlib.suppress(NoNativeFormError):
                written = opened.with_model(component.from_trees(model, trees))
                same = predictions_match(opened.predict(X), written.predict(X))
                require(same, "trees", "from_trees must give a model that predicts as its trees do")
        return opened.predict(X)

    yield _refuses_strangers(component)
    X, y = samples.table("classification")
    if (model := component.example(X, y)) is not None:
        yield Exercise("its example", run, (X, model))


def wrapper(component: Wrapper) -> Iterator[Exercise]:
    from sklearn.ensemble import RandomForestClassifier

    def run(rng: np.random.Generator, X: Array, model: Any) -> Any:
        require(component.accepts(model), "accepts", "it must accept its own example")
        inner = component.unwrap(model)
        same = np.array_equal(component.rewrap(model, inner).predict(X), model.predict(X))
        require(same, "rewrap", "putting back the same models must change no prediction")
        small = component.rewrap(model, [prune(m, X, selection=[0]).export() for m in inner])
        shrinks = len(pickle.dumps(small)) < len(pickle.dumps(model)) / 2
        require(shrinks, "rewrap", "the result must not refer to the old inner models")
        return small.predict(X)

    yield _refuses_strangers(component)
    (X, y), forest = samples.table("classification"), RandomForestClassifier(12, random_state=0)
    if (model := component.example(forest, X, y == "a")) is not None:
        yield Exercise("its example", run, (X, model))


def _honours_masks(
    component: Component, run: Callable[..., Any], reads_row_weights: bool = True
) -> Iterator[Exercise]:
    """Where `supports_mask` is set, predictions that do not count must not change the result."""

    def check(rng: np.random.Generator, what: str, *pools: PoolOutputs) -> None:
        one, other = (run(np.random.default_rng(0), attrs.evolve(outputs)) for outputs in pools)
        require(
            all(
                np.shape(a) == np.shape(b) and np.allclose(a, b)
                for a, b in zip(one, other, strict=True)
            ),
            "mask",
            f"it declares supports_mask, yet its result depends on the predictions for {what}",
        )

    for masks, what in ((True, "rows that a member has seen"), (False, "rows of weight 0")):
        for one, other in samples.differing_where_ignored(masks):
            is_masked = not why_declined(component, attrs.evolve(one.info, masked=True))
            if is_masked and (masks or reads_row_weights):
                yield Exercise(f"a pool for {one.info.task}", check, (what, one, other))


def _refuses_strangers(component: PoolAdapter | Wrapper) -> Exercise:
    def run(rng: np.random.Generator) -> None:
        require(not component.accepts(object()), "accepts", "it must not accept just any object")

    return Exercise("a stranger", run)


def _points(space: Space, rng: np.random.Generator) -> list[Point]:
    """The corners and some inner points."""
    return space.decode(
        np.vstack([np.zeros(len(space)), np.ones(len(space)), rng.random((4, len(space)))])
    )
