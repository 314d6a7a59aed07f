"""How many members to keep where the user gave no size, budget or tolerance."""

import functools

import attrs

from ..data.leakage import are_training_rows
from ..values import Array, Selection
from ..values.randomness import stream
from . import tolerance
from .bias import is_biased
from .candidate import Candidate, full_prediction
from .choosing import run_method
from .front import Front, judging_fraction
from .objectives import sized_by_objective
from .paired import FEWEST_UNITS
from .problem import Problem
from .rare_classes import rarest_class
from .safeguards import FOR_HALVING, class_frequencies, safeguards

#: A method's default tolerance applies from this many judging rows. With fewer, over 26 data sets,
#: it keeps 4 ± 2 more of 100 members, in twice the time, and gains 0.04 ± 0.03 points.
ROWS_FOR_DEFAULT = 4000


def by_default(problem: Problem) -> Selection:
    info, data, allowed = problem.info, problem.data, problem.options.method.default_tolerance
    if info.custom_objective and problem.fits_trees and info.size > 1 and not info.multi_label:
        return sized_by_objective(problem)
    if allowed is None or info.custom_objective or info.size == 1:
        return run_method(problem, None)
    if any(own.has_candidates and own.rows_to_imitate is not own.data for own in problem.ensembles):
        return run_method(problem, None)  # Rows that miss much of the model vouch for no size.
    full = None
    if info.classes is not None and len(info.classes) > 1:
        full = full_prediction(problem)
        if rarest_class(class_frequencies(data, full)) is not None:
            return _keeping_rare_class(problem, full)
    enough = len(data.dataset) * judging_fraction(problem) >= ROWS_FOR_DEFAULT
    if not (enough and tolerance.can_test(problem)) or are_training_rows(data):
        return run_method(problem, None)
    # R² would reward a regressor for giving up its own loss, or an offset that it is used with.
    if info.classes is None and (info.loss or is_biased(data.targets, full_prediction(problem))):
        return run_method(problem, None)
    own_size = functools.cache(functools.partial(run_method, problem, None))
    if problem.options.time_limit:  # It runs first, as the tests may leave it no time.
        selection = own_size()
        if problem.is_late:
            return selection
    front, criterion = tolerance.held_to(problem, allowed)
    # Where weak members drag the full pool down, staying close to it would give the gain away.
    if problem.needs_targets and criterion.is_beaten_by(front.own()):
        return own_size()
    passed, record = tolerance.certified(
        front,
        criterion,
        lambda own, is_first: full is None or _is_safe(front, full, own, is_first, True),
    )
    if passed is not None:
        return attrs.evolve(passed.selection, tolerance_met=True).noting(tolerance=record)
    why = tolerance.why_unmet(record)
    why = why or "Half the members change the probabilities too much to be certified."
    return own_size().noting(note=f"{why} The method's own size is used.")


def _keeping_rare_class(problem: Problem, full: Array) -> Selection:
    data, needs_targets = problem.data, problem.needs_targets
    splits = needs_targets and len(data.dataset) >= 4 * FEWEST_UNITS
    # Labels can only vouch for a selection that has not seen them.
    has_labels = data.info.labelled and (problem.needs_unseen_rows or not are_training_rows(data))
    has_labels = has_labels and splits == needs_targets
    front = Front.of(problem, stream(problem.options.random_state, "tolerance") if splits else None)
    if splits and has_labels:
        own = front.own()
        if len(own) < data.info.size and _labels_vouch(front, full, own):
            return front.on_all_rows(own)
    passed = front.cheapest(lambda own, first: _is_safe(front, full, own, first, has_labels))
    kept = "the smallest size that keeps" if passed else "the full pool, as half would not keep"
    return front.on_all_rows(passed).noting(
        note=f"A class is rare, so this is {kept} the model's ranking and probabilities."
    )


def _is_safe(front: Front, full: Array, own: Candidate, is_first: bool, has_labels: bool) -> bool:
    slack = FOR_HALVING if is_first else 1
    if all(one.at_most(own) <= slack * one.allowed for one in safeguards(front, full, False)):
        return True
    return has_labels and _labels_vouch(front, full, own)


def _labels_vouch(front: Front, full: Array, candidate: Candidate) -> bool:
    return all(one.is_met(candidate) for one in safeguards(front, full, by_labels=True))
