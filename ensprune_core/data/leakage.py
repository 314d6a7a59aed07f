"""Noticing training rows that were passed as unseen."""

import contextlib
import itertools
import weakref
from typing import Any

import attrs
import numpy as np

from ..models.pool import FittedPool
from ..models.rows import Dataset, SelectionData
from ..models.wrapped import open_pool
from ..values import Array, EnspruneError, Selection, shares, take_rows, warn
from ..values.errors import as_input_error
from .encoded_targets import were_encoded

_SAMPLE_ROWS = 2000
#: A cross-validation's models each learned other folds, and one alone often shows too little.
_TELLING_MEMBERS = 5
#: A forest gives a training row's class the 63% of its trees that saw the row, or more.
_DISPUTED = 0.75
#: On unseen rows, a forest that is often so divided is often wrong too, unless the problem is easy.
_FEWEST_DISPUTED, _DISPUTED_PER_ERROR = 10, 5
_LAST_ROUNDS, _TELLING_LEAVES, _TELLING_ROWS = 30, 20, 300
#: Residuals are too well explained this many standard deviations below so many random ones. In
#: 4,400 random problems, unseen rows got there only where they were fewer than `_TELLING_ROWS`.
_TOO_CLOSE, _RANDOM_RESIDUALS = 3, 32
#: The check takes longer than a prediction of the rows, and each size that is tried asks for it.
_VERDICTS = weakref.WeakKeyDictionary[SelectionData, bool]()


def was_trained_on(pool: FittedPool, rows: Dataset) -> bool:
    data = SelectionData.from_pool(pool, attrs.evolve(rows, y=None))
    with contextlib.suppress(EnspruneError):  # Test rows may have classes that the pool lacks.
        data = SelectionData.from_pool(pool, rows)
    return are_training_rows(data)


def check_unseen(pool: FittedPool, rows: Dataset, where: str = "") -> None:
    """Refuse to report a score on rows that the pool was trained on."""
    if was_trained_on(pool, rows):
        raise EnspruneError(
            "The pool was trained on these rows, so a score on them would be too high. Pass rows "
            f"that it has not seen{where}."
        )


def trained_on_them(data: SelectionData) -> EnspruneError:
    other = ", or pass all of them in their order with validation='oob'" * data.info.bootstrapped
    return EnspruneError(
        "The pool was trained on these rows, so a member that memorised them would seem the best. "
        f"Pass rows that it has not seen{other}."
    )


def warn_if_fitted_on(data: SelectionData) -> None:
    """For an estimator's `fit`, whose caller may go on to score it on more of the same rows."""
    if data.validation is None and are_training_rows(data):
        warn(
            "These rows look like the fitted pool's training rows, so a cross-validated "
            "score on them is too high. Pass an unfitted pool, or rows it has not seen."
        )


def are_training_rows(data: SelectionData) -> bool:
    """Whether the pool was trained on these rows, where chance would hardly make it seem so."""
    if data.validation is not None:
        return data.in_sample
    if (data := data.whole or data) not in _VERDICTS:
        labelled = (own for own in {data, *data.ensembles} if own.info.labelled)
        is_encoded = any(map(were_encoded, labelled))
        _VERDICTS[data] = is_encoded or any(map(_trained_ensemble, data.ensembles))
    return _VERDICTS[data]


def _trained_ensemble(data: SelectionData) -> bool:
    pool = data.pool
    with as_input_error(pool.model):
        if pool.adapter.trained_on(pool.model, data.dataset.X, False):
            return True
    if not data.info.labelled:
        return False
    members = filter(None, map(_opened, pool.member_models))
    first = itertools.islice(members, _TELLING_MEMBERS)
    return _knows_targets(data) or any(_member_knows_targets(own, data) for own in first)


def _opened(member: Any) -> FittedPool | None:
    """A member that is an ensemble itself."""
    try:
        return open_pool(member)
    except EnspruneError:
        return None


def _member_knows_targets(member: FittedPool, data: SelectionData) -> bool:
    y, classes = data.targets.y, member.info.classes
    # A vote gives its members the positions of the classes, so the names need not agree.
    if classes is not None and len(classes) == data.targets.n_classes:
        y = classes[y]
    try:
        rows = SelectionData.from_pool(member, attrs.evolve(data.dataset, y=y))
        return any(map(_knows_targets, rows.ensembles))
    except EnspruneError:  # It can be a member, although it cannot be pruned.
        return False


def _knows_targets(data: SelectionData) -> bool:
    if not data.info.labelled:
        return False
    sample = data[:: 1 + len(data.dataset) // _SAMPLE_ROWS]
    return _leaves_fit_residuals(data) if data.info.additive else _remembers_targets(sample)


def _remembers_targets(data: SelectionData) -> bool:
    """Whether the members know the targets better than they could without having seen them."""
    X, y, pool = data.dataset.X, data.targets.y, data.pool
    if data.info.classes is None:
        exact = ((data.known_outputs or data.outputs(False)).values[:8] == y).mean(axis=0)
        return any(map(_hits_many_values, np.atleast_2d(exact.T), np.atleast_2d(y.T)))
    if not (data.info.trees or data.info.monotone):
        return False
    right = (outputs := data.known_outputs or data.outputs(False)).correct
    votes = right.mean(axis=0)
    if len(unsure := np.flatnonzero(votes < _DISPUTED)) < _FEWEST_DISPUTED:
        return False
    errors = (pool.fusion.checked_fuse(outputs.rows(unsure)).argmax(axis=1) != y[unsure]).sum()
    disputed = unsure[votes[unsure] > 0.5]
    # Rows of discrete features repeat, and then the same votes are evidence only once.
    disputed = np.array([*{right[:, row].tobytes(): row for row in disputed}.values()], int)
    if len(disputed) < _FEWEST_DISPUTED + _DISPUTED_PER_ERROR * errors:
        return False
    # Often divided and hardly ever wrong: so is a forest on an easy problem. But there the right
    # votes come from large leaves, and here from small ones that were grown around the row.
    trees, right = pool.tree_pool, right[:, disputed]
    # More rows than were trained on would not be right so often.
    if not all(len(tree.count) and tree.count[0] > len(y) / 2 for (tree,) in trees.members):
        return False
    pairs = zip(trees.members, trees.apply(take_rows(X, disputed)), strict=True)
    sizes = np.log([tree.count[at] for (tree,), (at,) in pairs])
    gaps = np.average(sizes, 0, weights=~right) - np.average(sizes, 0, weights=right)
    return bool(gaps.mean() > 2 * gaps.std(ddof=1) / np.sqrt(len(gaps)))


def _hits_many_values(exact: Array, y: Array) -> bool:
    """Each distinct target counts once, since a common one, such as 0, is hit on any rows."""
    value, counts = np.unique(y, return_inverse=True, return_counts=True)[1:]
    return len(counts) > max(20, len(y) / 4) and (np.bincount(value, exact) / counts).mean() > 0.3


def _leaves_fit_residuals(data: SelectionData) -> bool:
    """Whether a booster's last leaves were computed from these rows.

    A leaf's value is `rate * sum(residuals) / (sum(curvatures) + penalty)`. On training rows, one
    rate and one penalty therefore explain each leaf's residuals far better than chance allows.
    Neighbouring rounds have much the same leaves, so chance is measured: with random signs.
    """
    if data.info.n_targets > 1 or data.info.size < 2 or len(data.dataset) < _TELLING_ROWS:
        return False
    terms, sums = np.split(_leaf_residuals(data), [2], axis=1)
    if len(sums) < _TELLING_LEAVES:
        return False
    unexplained = sums - terms @ np.linalg.lstsq(terms, sums, rcond=None)[0]
    own, *chance = np.log(np.median(unexplained**2, axis=0) + 1e-12)
    return bool(own < np.mean(chance) - _TOO_CLOSE * np.std(chance))


def _leaf_residuals(data: SelectionData) -> Array:
    """A row for each late leaf with mixed residuals, in units of their standard error.

    It holds the two terms, the sum of the residuals, and the sums of their noise with random signs.
    """
    from scipy.sparse import csc_array

    pool, X, y, size = data.pool, data.dataset.X, data.targets.y, data.info.size
    last = Selection(range(max(1, size - _LAST_ROUNDS), size)).within(data.full_pool)
    rounds, prediction = pool.subset(last).outputs(X, True).scores, data.prediction
    classifies, found = data.info.classes is not None, []
    signs = np.random.default_rng(0).choice(np.array([-1, 1], "f4"), (len(y), _RANDOM_RESIDUALS))
    prediction = prediction.reshape(len(y), -1).astype(float)
    truth = np.eye(prediction.shape[1])[y] if classifies else y[:, None]
    for scores in rounds[::-1]:
        width = scores.shape[1]  # Two classes have one score, which is the second one's.
        if classifies:
            prediction[:, -width:] *= np.exp(-scores.clip(-30, 30))
        prediction = shares(prediction) if classifies else prediction - scores
        for column in range(-min(width, 3), 0):
            own, residuals = prediction[:, column], truth[:, column] - prediction[:, column]
            values, leaf = np.unique(scores[:, column], return_inverse=True)
            curvature = np.bincount(leaf, own * (1 - own) if classifies else None)
            sums = np.bincount(leaf, residuals)
            noise = residuals - (sums / np.bincount(leaf))[leaf]
            chance = csc_array((noise.astype("f4"), leaf, np.arange(len(y) + 1))) @ signs
            mixed = np.minimum(*(np.bincount(leaf, sign * residuals > 0) for sign in (1, -1))) > 1
            errors = np.sqrt(np.bincount(leaf, noise**2))[mixed, None] + 1e-300
            found.append(
                np.column_stack([values * curvature, values, sums, chance])[mixed] / errors
            )
    return np.concatenate(found)
