"""Fitting non-negative weights, and dropping the lightest members until few are left."""

import functools
from collections.abc import Callable, Iterator

import attrs
import numpy as np

from ensprune_core import Array, Judge, PoolInfo, PoolOutputs, Pruner, Selection, shares

from .._kernels.tables import residual_products

#: Members go one at a time from this many, and above it this part of them at once.
_FEW, _DROPPED = 12, 0.3
#: Each step of the ordering takes a fit of its own, so later ones wait until `at` asks for them.
_STEPS_AHEAD = 32
_MOST_CELLS = 4_000_000
_CLOSE_ENOUGH = 0.005
#: From some members and a start for their weights, the fitted weights and their loss.
Fit = Callable[[Array, Array], tuple[Array, float]]


@attrs.define(kw_only=True)
class SparseWeights(Pruner):
    """Fits non-negative weights, drops the lightest members and fits again, down to the size.

    Labels get the weights that make a softmax of the votes most likely. Probabilities and values
    get the weighted mean with the least squared error, or the least log loss if that is the
    objective. With no size, it keeps the fewest members that come within 0.5% of the lowest loss.
    """

    searches_size = True
    cost = "about 20 fits, of LN a step"

    def declines(self, info: PoolInfo) -> str | None:
        if info.fusion == "weighted-median":
            return "fits a weighted mean, which 'weighted-median' is not; pass fusion='average'"
        return super().declines(info)

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        fit, n_members, fits = _fit_for(outputs, judge, rng), outputs.n_members, []
        for members, weights, loss in _falling(fit, np.arange(n_members), np.ones(n_members)):
            fits.append((members, weights, loss))
            if not judge.go_on(n_members - len(members), n_members):
                break
        if size is None:
            lowest = min(loss for _, _, loss in fits)
            size = min(
                len(own) for own, _, loss in fits if loss <= lowest * (1 + _CLOSE_ENOUGH) + 1e-300
            )

        @functools.cache
        def step(count: int) -> Selection:
            members, weights, _ = ([own for own in fits if len(own[0]) >= count] or fits[:1])[-1]
            if len(members) > count:
                members, weights, _ = next(_falling(fit, members[:count], weights[:count]))
            return Selection(members, shares(weights))

        steps, kept = map(step, range(1, n_members + 1)), step(size)
        ordering = Selection.along(steps, min(size, _STEPS_AHEAD), outputs.whole, judge.go_on)
        return attrs.evolve(ordering, indices=kept.indices, weights=kept.weights)


def _falling(fit: Fit, members: Array, weights: Array) -> Iterator[tuple[Array, Array, float]]:
    """Ever fewer members, heaviest first, with their weights and their loss."""
    while len(members):
        weights, loss = fit(members, weights)
        order = np.argsort(-weights.round(12), kind="stable")
        order = order[: max(1, np.count_nonzero(weights > 1e-4 * weights.max()))]
        members, weights = members[order], weights[order]
        yield members, weights, loss
        count = (
            len(members) - 1
            if len(members) <= _FEW
            else max(_FEW, int(len(members) * (1 - _DROPPED)))
        )
        members, weights = members[:count], weights[:count]


def _fit_for(outputs: PoolOutputs, judge: Judge, rng: np.random.Generator) -> Fit:
    votes = outputs.n_classes and (
        judge.fusion.averages == "labels" or not outputs.has("probabilities")
    )
    if not votes and str(judge.objective) != "log-loss":
        return _least_squares(residual_products(outputs))
    if outputs.n_rows > (count := max(2000, _MOST_CELLS // outputs.n_members)):
        outputs = outputs.rows(np.sort(rng.permutation(outputs.n_rows)[:count]))
    return _softmax_of_votes(outputs) if votes else _mixture(outputs)


def _least_squares(products: Array) -> Fit:
    """Minimises w'Rw over weights that sum to 1, as non-negative least squares."""
    from scipy.optimize import nnls

    scale = float(np.diag(products).min()) or float(products.max()) or 1.0

    def fit(members: Array, start: Array) -> tuple[Array, float]:
        own = products[np.ix_(members, members)] / scale
        # The minimum of v'(R + 11')v - 2 * 1'v is a multiple of the wanted weights.
        lower = np.linalg.cholesky(own + 1 + 1e-9 * np.diag(1 + np.diag(own)))
        target = np.linalg.solve(lower, np.ones(len(members)))
        weights = shares(nnls(lower.T, target, maxiter=50 * len(members))[0])
        return weights, max(0.0, float(weights @ own @ weights))

    return fit


def _mixture(outputs: PoolOutputs) -> Fit:
    """Minimises the log loss of the weighted mean."""
    rows = shares(outputs.row_weights)
    right = outputs.probabilities[:, np.arange(outputs.n_rows), outputs.y].astype(float) + 1e-12

    def fit(members: Array, start: Array) -> tuple[Array, float]:
        own = right[members]

        def loss(weights: Array) -> tuple[float, Array]:
            # With the sum of the weights added, the minimum has weights that sum to 1.
            mixed = weights @ own + 1e-15
            return weights.sum() - 1 - rows @ np.log(mixed), 1 - own @ (rows / mixed)

        return _minimised(loss, shares(start))

    return fit


def _softmax_of_votes(outputs: PoolOutputs) -> Fit:
    """Maximises the likelihood of a softmax over the weighted votes."""
    from scipy.sparse import csr_array

    (n_members, n_rows), width = outputs.shape, outputs.n_classes
    rows, answered = shares(outputs.row_weights), outputs.labels < width
    cells = (outputs.labels + np.arange(n_rows) * width)[answered]
    starts = np.append(0, answered.sum(axis=1).cumsum())
    votes = csr_array((np.ones(len(cells)), cells, starts), shape=(n_members, n_rows * width))
    accuracies = outputs.correct @ rows
    penalty = 0.5 / n_rows  # It bounds a perfect member's weight.

    def fit(members: Array, start: Array) -> tuple[Array, float]:
        own, right = votes[members], accuracies[members]

        def loss(weights: Array) -> tuple[float, Array]:
            scores = np.exp((own.T @ weights).reshape(n_rows, width).clip(max=500))
            totals = scores.sum(axis=1)
            value = rows @ np.log(totals) - right @ weights + penalty * weights @ weights
            slope = own @ (scores * (rows / totals)[:, None]).ravel() - right
            return value, slope + 2 * penalty * weights

        return _minimised(loss, start * min(1, 5 / (start.sum() or 1)))

    return fit


def _minimised(loss: Callable[[Array], tuple[float, Array]], start: Array) -> tuple[Array, float]:
    from scipy.optimize import minimize

    found = minimize(
        loss,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None)] * len(start),
        options={"maxiter": 60, "ftol": 1e-7},
    )
    return found.x, max(0.0, float(found.fun))
