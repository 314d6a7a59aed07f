"""How many members to keep where no size is given: by a tolerance, an objective or the default."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import attrs
import numpy as np

from ..data.leakage import are_training_rows
from ..data.rows import SelectionData
from ..values import Array, EnspruneError, Selection
from ..values.progress import steps
from ..values.randomness import stream
from . import tolerance
from .applying import as_decided, decides_otherwise, predict_labels, predict_selection
from .contest import Contest
from .paired import FEWEST_UNITS
from .safeguards import Safeguard

if TYPE_CHECKING:
    from .selector import Selector


@attrs.frozen(eq=False)
class _Trial:
    """Selections of falling sizes, made on the rows `fitting` and predicted for all of `data`."""

    selector: "Selector"
    data: SelectionData
    fitting: SelectionData
    test_rows: Array
    rng: np.random.Generator

    @classmethod
    def of(cls, selector: "Selector", data: SelectionData, splits: bool) -> "_Trial":
        rng = stream(selector.options.random_state, "tolerance")
        if not splits:
            return cls(selector, data, data, np.arange(len(data.dataset)), rng)
        fitting, testing = data.split_rows(_test_fraction(selector), rng)
        return cls(selector, data, data[fitting], testing, rng)

    def full(self) -> Array:
        data = self.data
        if data.source and not (data.in_sample and self.selector.needs_unseen_rows):
            return data.pool.predict(data.dataset.X)
        return self.predict(data.full_pool)

    def predict(self, selection: Selection, labels: bool = False) -> Array:
        predict = predict_labels if labels else predict_selection
        return predict(self.fitting, selection, self.selector.options.fusion, self.data)

    def is_no_worse(self, guard: Safeguard, prediction: Array) -> bool:
        rows, groups = self.test_rows, self.data.dataset.groups
        return guard.is_no_worse(prediction, rows, None if groups is None else groups[rows])

    def smallest(self, passes: Callable[[Selection, bool], bool]) -> Selection | None:
        """The last selection before the first that fails. `passes` is told which is the largest.

        In such a fixed sequence only the first size that truly loses too much can pass wrongly, so
        the confidence of one test is that of the whole rule.
        """
        selector, passed = self.selector, None
        sizes = tolerance.falling_sizes(selector.info.size, coarse=selector.fits_trees)
        with steps("Testing sizes", len(sizes)) as advance:
            for selection in map(selector.by_size(self.fitting), sizes):
                if not passes(selection, passed is None):
                    break
                passed = selection
                advance()
        return passed

    def on_all_rows(self, passed: Selection | None) -> Selection:
        if passed is None:
            return self.data.full_pool
        return passed if self.fitting is self.data else self.selector.select(self.data, len(passed))


def _test_fraction(selector: "Selector") -> float:
    return 0.5 if selector.method.needs_targets else 0.75


def within_tolerance(selector: "Selector", data: SelectionData, allowed_loss: float) -> Selection:
    if not _can_test(data):
        raise EnspruneError("tolerance needs rows with targets that no member has seen.")
    trial = _Trial.of(selector, data, splits=True)
    test, passes = _loss_test(trial, allowed_loss)
    test.warn_if_trivial()
    passed = trial.smallest(lambda selection, _: passes(selection))
    if passed is None and test.tested:
        test.warn_unmet()
    return (passed or data.full_pool).noting(tolerance=test.record(passed is not None))


def by_default(selector: "Selector", data: SelectionData) -> Selection:
    """The size where the user gave none, nor a budget or a tolerance."""
    info, allowed_loss = selector.info, selector.options.method.default_tolerance
    if info.custom_objective and selector.fits_trees and info.size > 1:
        return _by_objective(selector, data)
    if allowed_loss is None or info.custom_objective or info.size == 1:
        return selector.select(data, None)
    guard = None
    if info.classes is not None and len(info.classes) > 1:
        guard = Safeguard(
            _Trial.of(selector, data, splits=False).full(), data.targets, data.source is None
        )
        if guard.has_rare_class:
            return _keeping_rare_class(selector, data, guard)
    enough = len(data.dataset) * _test_fraction(selector) >= tolerance.ROWS_FOR_DEFAULT
    if not (enough and _can_test(data)) or are_training_rows(data):
        return selector.select(data, None)
    trial = _Trial.of(selector, data, splits=True)
    test, passes = _loss_test(trial, allowed_loss)
    # Where weak members drag the full pool down, staying close to it would give the gain away.
    if selector.method.needs_targets and test.is_better(
        trial.predict(selector.select(trial.fitting, None))
    ):
        return selector.select(data, None)
    passed = trial.smallest(
        lambda selection, is_first: (
            passes(selection)
            and (guard is None or _is_safe(guard, trial, selection, is_first, has_labels=True))
        )
    )
    if passed is not None:
        return passed.noting(tolerance=test.record(met=True))
    why = test.why_unmet() or "Half the members change the probabilities too much to be certified."
    return selector.select(data, None).noting(note=f"{why} The method's own size is used.")


def _keeping_rare_class(selector: "Selector", data: SelectionData, guard: Safeguard) -> Selection:
    # Labels can only vouch for a selection that has not seen them.
    has_labels = data.info.labelled and (selector.needs_unseen_rows or not are_training_rows(data))
    splits = selector.method.needs_targets and len(data.dataset) >= 4 * FEWEST_UNITS
    has_labels = has_labels and splits == selector.method.needs_targets
    trial = _Trial.of(selector, data, splits)
    if splits and has_labels:
        own = selector.select(trial.fitting, None)
        if len(own) < selector.info.size and trial.is_no_worse(guard, trial.predict(own)):
            return trial.on_all_rows(own)
    passed = trial.smallest(
        lambda selection, is_first: _is_safe(guard, trial, selection, is_first, has_labels)
    )
    kept = "the smallest size that keeps" if passed else "the full pool, as half would not keep"
    return trial.on_all_rows(passed).noting(
        note=f"A class is rare, so this is {kept} the model's ranking and probabilities."
    )


def _is_safe(
    guard: Safeguard, trial: _Trial, selection: Selection, is_first: bool, has_labels: bool
) -> bool:
    if guard.has_few_rare_rows and len(selection) < trial.selector.info.size / 4:
        return False
    small = trial.predict(selection)
    return guard.stays_close(small, is_first) or (has_labels and trial.is_no_worse(guard, small))


def _by_objective(selector: "Selector", data: SelectionData) -> Selection:
    trial = _Trial.of(selector, data, splits=selector.method.needs_targets)
    contest = Contest.of(selector, data, trial.test_rows)
    passed = trial.smallest(
        lambda selection, is_first: contest.keeps_up(
            trial.predict(selection, contest.reads_labels), is_first
        )
    )
    # Too few rows stop that sequence early, where the method's own size may be the better one.
    if not contest.has_rare_class:
        own = selector.select(trial.fitting, None)
        if len(own) < len(passed or data.full_pool):
            is_best = contest.lost(trial.predict(own, contest.reads_labels), contest.best)[0] <= 0
            passed = own if is_best else passed
    return trial.on_all_rows(passed).noting(
        note=f"The objective '{selector.objective}' set the size, by {contest.judged_by}."
    )


def _loss_test(
    trial: _Trial, allowed_loss: float
) -> tuple[tolerance.LossTest, Callable[[Selection], bool]]:
    data, objective, options = trial.data, trial.selector.objective, trial.selector.options
    full = trial.full()
    labels = decides_otherwise(data) and tolerance.reads_only_labels(objective, data.targets, full)
    full = as_decided(data.pool, data.dataset.X, full) if labels else full
    test = tolerance.LossTest(
        data, trial.test_rows, full, objective, allowed_loss, options.confidence, trial.rng
    )
    return test, lambda selection: test.passes(len(selection), trial.predict(selection, labels))


def _can_test(data: SelectionData) -> bool:
    return data.info.labelled and not data.in_sample and not data.info.masked
