"""One fold of a study: train a pool, predict once, and run every method on the same outputs."""

import json
import math
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np
from threadpoolctl import threadpool_limits

from ..data.preparing import trainer_for
from ..data.training import Trainer
from ..evaluation.policies import TestedPolicy
from ..evaluation.scoring import TrainTestSplit
from ..evaluation.truth import Prediction, Truth
from ..interfaces import DynamicRouter
from ..io.selections import plain
from ..io.tables import Table
from ..models.building import reads_probabilities
from ..models.rows import Dataset, SelectionData
from ..registry import register
from ..routing.fitting import imitates, policy_on
from ..routing.request import Request
from ..selection.costs import Costs
from ..selection.options import Options, n_kept
from ..selection.problem import Problem
from ..selection.solving import solve
from ..values import Array, EnspruneError, EnspruneWarning, Selection
from ..values.encoding import encode
from .design import RETRAINED
from .fingerprints import revisions
from .folds import SIZED_AS_FIRST, Cell, Fold, Result
from .rivals import fit_rival, n_members, predict_rival
from .scores import Predictions


class TrainedFold:
    """A fold's pool, with its rows. The members predict them once, for all methods."""

    def __init__(self, fold: Fold) -> None:
        self.fold, source, rows = fold, fold.data.source, fold.data.rows
        training, selection, self.test_rows = fold.split
        self.training, self.test = rows[training], rows[self.test_rows]
        self.known = rows[np.union1d(training, selection)]
        if isinstance(source, Table):
            self.split = self._trained_on(self.training, rows[selection])
        else:
            saved = SelectionData.from_outputs(attrs.evolve(source, groups=rows.groups))
            test = saved[self.test_rows]
            self.split = TrainTestSplit(saved[selection], test, Truth(test.targets, test.dataset.X))
        self.info = self.split.data.info
        costs = Costs(self.split.data, Options(costs=fold.costs))
        self.cost = costs.by(costs.unit_of_asking)
        #: As an option. Members that are timed are timed once, so that all methods see the same.
        self.costs = self.cost.each if costs.are_given else None

    def _trainer(self, recipe: Any) -> Trainer:
        source, seed = self.fold.data.source, self.fold.seed("pool")
        if isinstance(source, Table):
            return trainer_for(recipe, source.X, source.task, seed)
        return Trainer(recipe, self.fold.data.task, seed)

    def _trained_on(self, training: Dataset, selection: Dataset) -> TrainTestSplit:
        pool = self._trainer(self.fold.recipe).fit(training)
        split = TrainTestSplit.with_test_rows(SelectionData.from_pool(pool, selection), self.test)
        if split.imitates:
            raise EnspruneError("A study needs a pool whose predictions are of the target.")
        return split

    def run(self, cell: Cell, size: int | float | None) -> Result:
        if cell.variant.is_rival:
            return self._rival(cell)
        size = size if cell.variant.takes_size else None
        if cell.variant.is_router:
            return self._routed(cell, size)
        return self._retrained(cell) if cell.label == RETRAINED else self._pruned(cell, size)

    def _pruned(self, cell: Cell, size: int | float | None) -> Result:
        """A method that fits trees gets the training rows, as its baselines did."""
        variant, split = cell.variant, self.split
        options = Options(
            method=variant.method,
            size=size,
            fusion=variant.fusion,
            objective=variant.objective,
            costs=self.costs,
            random_state=self.fold.seed("method"),
            **variant.limits,  # type: ignore[arg-type]
        )
        try:
            problem = Problem.of(options, split.data)
        except EnspruneError as error:
            return failed(error) | self._made_by(cell) | {"declined": True}
        if problem.fits_trees:
            data = SelectionData.from_pool(split.data.pool, self.training)
            problem = Problem.of(options, data := attrs.evolve(data, in_sample=True))
        elif (data := split.data).pool.has_outputs:
            problem.outputs()
            # A copy, so that no method is timed with another's tables.
            problem = attrs.evolve(problem, data=(data := data[:]))
        if data.pool.has_outputs:
            split.test.outputs(reads_probabilities(self.info, problem.fusion))
        start = time.perf_counter()
        selection = solve(problem)
        seconds = time.perf_counter() - start
        prediction = self.predict(attrs.evolve(split, data=data), selection, variant.fusion)
        cost: float | None = len(selection)
        if self.costs is not None:  # What new trees would cost in the user's unit is unknown.
            cost = None if selection.has_new_splits else self.cost.of(selection)
        kept = {"weights": selection.weights, "intercept": selection.intercept}
        return (
            self._result(cell, prediction, len(selection), cost, seconds)
            | self._made_by(cell, *problem)
            | _as_json(selection=selection.indices, **kept, details=selection.details)
        )

    def _routed(self, cell: Cell, size: int | float | None) -> Result:
        """A size is what its pruner keeps, or else its mean cost in average members."""
        router, limits, split = cell.variant.method, dict(cell.variant.limits), self.split
        if size is not None and isinstance(router, DynamicRouter):
            router = attrs.evolve(router, size=n_kept(size, self.info.size))
        elif size is not None:
            limits["max_cost"] = n_kept(size, self.info.size) * self.cost.each.mean()
        own = {"router": router, "costs": self.costs, "random_state": self.fold.seed("method")}
        if not imitates(split.data, request := Request.among(own | limits)):
            request = Request.among(own | limits | {"objective": cell.variant.objective})
        start = time.perf_counter()
        policy = policy_on(split.data[:], request)
        seconds = time.perf_counter() - start
        tested = TestedPolicy.of(policy, split)
        k = tested.first_k(self.info.size)
        prediction = self._in_all_classes(tested.prediction, split)
        return (
            self._result(cell, prediction, len(policy.members), tested.cost, seconds, k)
            | self._made_by(cell)
            | _as_json(selection=policy.members, details=policy.details)
        )

    def _rival(self, cell: Cell) -> Result:
        """It gets all the rows that a pruner did. For saved predictions, those are its features."""
        rows, X = self.known, self.test.X
        if self.fold.data.is_saved:
            known, X = (_features(part) for part in (self.split.data, self.split.test))
            rows = attrs.evolve(rows, X=known)
        start = time.perf_counter()
        model = fit_rival(self._trainer(cell.variant.method), rows)
        seconds = time.perf_counter() - start
        classes = self.fold.data.classes if self.fold.data.task == "classification" else None
        prediction = predict_rival(model, X, classes)
        size = n_members(model)
        cost = size if self.costs is None else None
        if self.fold.data.is_saved:  # It reads every member's prediction.
            cost = self.cost.each.sum()
        return self._result(cell, prediction, size, cost, seconds) | self._made_by(cell)

    def _retrained(self, cell: Cell) -> Result:
        start, fusion = time.perf_counter(), cell.variant.fusion
        split = self._trained_on(self.known, self.known)
        seconds = time.perf_counter() - start
        fusion = None if fusion is None or fusion.learns else fusion  # No unseen rows are left.
        prediction = self.predict(split, split.data.full_pool, fusion)
        size = split.data.info.size
        cost = size if self.costs is None else self.costs.sum()
        return self._result(cell, prediction, size, cost, seconds) | self._made_by(cell)

    def _result(
        self,
        cell: Cell,
        prediction: Prediction,
        size: int,
        cost: float | None,
        seconds: float,
        k: int | None = None,
    ) -> Result:
        """It is set against the first `k` members, by default as many as it has."""
        split, data = self.split, self.fold.data
        first_k = self.predict(split, split.data.first(k or size), cell.variant.fusion)
        predictions = Predictions(self.test_rows, prediction, first_k)
        score, first_k_score = predictions.plain_scores(data)
        return {
            "size": size,
            "k": k or size,
            "cost": None if cost is None else float(cost),
            "score": score,
            "first_k": first_k_score,
            "seconds": seconds,
            "error": None,
            "predictions": predictions,
        }

    def _made_by(self, cell: Cell, *used: Any) -> Result:
        adapter = None if self.fold.data.is_saved else self.split.data.pool.adapter
        return {"code": cell.code, "revisions": revisions(*cell.parts, *used, adapter)}

    def predict(self, split: TrainTestSplit, selection: Selection, fusion: Any) -> Prediction:
        return self._in_all_classes(split.predict(selection, fusion), split)

    def _in_all_classes(self, own: Prediction, split: TrainTestSplit) -> Prediction:
        """Over all of the data set's classes, whichever the pool has seen."""
        if own.labels is None or (classes := split.truth.targets.classes) is None:
            return own
        return own.among(encode(classes, self.fold.data.classes), len(self.fold.data.classes))


def _features(data: SelectionData) -> Array:
    soft = data.outputs(True).soft
    return soft.transpose(1, 0, 2).reshape(soft.shape[1], -1)


def _as_json(**kept: Any) -> Result:
    return dict(json.loads(json.dumps(kept, default=plain)))


def failed(error: BaseException) -> Result:
    cause = f"{type(error).__name__}: {error}".partition("\n")[0]
    return dict.fromkeys(("size", "score", "first_k", "seconds")) | {
        "error": cause,
        "traceback": "".join(traceback.format_exception(error)),
    }


def run_fold(
    fold: Fold, known: dict[str, Result], keep: Callable[[str, Result], None] | None
) -> dict[str, Result]:
    """Run the cells that are not `known`, handing each to `keep` as soon as it is finished."""
    for (_, name), cls in fold.plugins.items():
        register(name, cls)
    results = dict(known)
    # One thread, so that sums come out the same on any machine and with any number of workers.
    with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        # scikit-learn installs every filter anew for each member that it fits, so keep just two.
        warnings.resetwarnings()
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", EnspruneWarning)
        for key, result in _cells(fold, results):
            # They travel with the cell, since a worker's warnings would never reach the user.
            ours = {str(w.message) for w in caught if issubclass(w.category, EnspruneWarning)}
            results[key] = result | {"warnings": sorted(ours)}
            caught.clear()
            if keep is not None:
                keep(key, results[key])
    return {key: result for key, result in results.items() if key not in known}


def _cells(fold: Fold, results: dict[str, Result]) -> Iterator[tuple[str, Result]]:
    pending = {cell.key: cell for cell in fold.cells if cell.key not in results}
    try:
        trained = TrainedFold(fold)
    except Exception as error:
        yield from ((key, failed(error)) for key in pending)
        return
    own_sized = {cell.label: cell.key for cell in fold.cells if cell.size is None}
    for key, cell in pending.items():
        size = 1.0 if cell.label == "full" else cell.size
        if size is None and cell.label in SIZED_AS_FIRST:
            first = results[own_sized[fold.design.first_label]]
            size = first.get("k", first["size"]) or math.ceil(trained.info.size / 5)
            size = min(size, trained.info.size)
        try:
            result = trained.run(cell, size)
        except Exception as error:
            result = failed(error)
        yield key, result
