"""How far each member's answer can be trusted, and the weighted vote of a few of them."""

import attrs
import numpy as np

from ensprune_core import Array, Objective, PoolOutputs, Stage, shares

from ..objectives.class_weights import weights_under

#: A class needs about this many rows to move halfway from what all classes have in common.
_PRIOR_ROWS = 100
_LEVELS, _MOST_FITTED = 12, 8000
_LIGHTEST = 1e-3


@attrs.frozen(eq=False)
class Trust:
    """The log odds that a member's label is right: by class at some confidences, and by row."""

    confidences: Array
    table: Array
    rows: Array

    @classmethod
    def of(cls, outputs: PoolOutputs, member: int) -> "Trust":
        """One rising curve for all classes, with a shift and a slope for each that are shrunk."""
        from sklearn.isotonic import isotonic_regression

        n_classes = outputs.n_classes
        labels = outputs.labels[member]
        sure = outputs.confidences[member]
        labels, weights = labels.astype(int) % n_classes, outputs.row_weights * (labels < n_classes)
        weights = weights / (outputs.row_weights.mean() or 1)
        right, count = labels == outputs.y, int(np.clip(len(labels) // 50, 2, _LEVELS))
        known = np.unique(np.quantile(sure, np.linspace(0, 1, count), method="nearest")).astype(
            float
        )
        near = np.array([np.interp(sure, known, one) for one in np.eye(len(known))])
        mass = near @ weights + 1
        rates = isotonic_regression((near @ (weights * right) + 0.5) / mass, sample_weight=mass)
        curve = np.log(rates / (1 - rates))
        pooled = curve @ near
        terms = np.column_stack([np.ones(len(labels)), pooled - pooled.mean()])
        fitted, ridge = np.zeros((n_classes, 2)), _PRIOR_ROWS * np.mean(rates * (1 - rates)) + 1
        for _ in range(6):
            for j, term in enumerate(terms.T):
                chance = 1 / (1 + np.exp(-pooled - (fitted[labels] * terms).sum(axis=1)))
                slope = np.bincount(labels, weights * term * (right - chance), n_classes)
                bend = np.bincount(labels, weights * term**2 * chance * (1 - chance), n_classes)
                fitted[:, j] += ((slope - ridge * fitted[:, j]) / (bend + ridge)).clip(-1, 1)
            fitted[:, 1] = fitted[:, 1].clip(-1)
        table = curve + fitted[:, :1] + fitted[:, 1:] * (curve - pooled.mean())
        return cls(known, table, pooled + (fitted[labels] * terms).sum(axis=1))


@attrs.frozen(eq=False)
class Vote:
    """A stage of some members, with each row's leading class, its lead, and what that is worth."""

    stage: Stage
    labels: Array
    leads: Array
    gains: Array


@attrs.frozen(eq=False)
class Votes:
    """`weights` are the rows' under the objective, which may read more than the labels."""

    outputs: PoolOutputs
    weights: Array
    reads_probabilities: bool
    _trusts: dict[int, Trust] = attrs.Factory(dict)
    _votes: dict[tuple[int, ...], Vote] = attrs.Factory(dict)

    @classmethod
    def of(cls, outputs: PoolOutputs, objective: Objective) -> "Votes":
        if (weights := weights_under(objective, outputs)) is None:
            return cls(outputs, outputs.row_weights / outputs.row_weights.mean(), True)
        return cls(outputs, weights, False)

    def of_members(self, members: tuple[int, ...]) -> Vote:
        if (key := tuple(sorted(members))) not in self._votes:
            for member in set(key) - self._trusts.keys():
                self._trusts[member] = Trust.of(self.outputs, member)
            self._votes[key] = self._vote(key)
        return self._votes[key]

    def _vote(self, members: tuple[int, ...]) -> Vote:
        """A vote weighs a constant plus a multiple of its trust, which make the truth likeliest."""
        from scipy.optimize import minimize

        outputs, trusts, count = self.outputs, [self._trusts[m] for m in members], len(members)
        labels, trust = outputs.labels[list(members)].T, np.column_stack([t.rows for t in trusts])
        answers = labels < outputs.n_classes
        # Each distinct label is an option, under the first member that gave it.
        same = (labels[:, :, None] == labels[:, None]) & answers[:, None]
        is_option = answers & ~np.tril(same, -1).any(axis=2)
        is_true = is_option & (labels == outputs.y[:, None])
        others = outputs.n_classes - is_option.sum(axis=1)
        some = slice(None, None, 1 + len(labels) // _MOST_FITTED)
        terms = np.concatenate([same[some], same[some] * trust[some, None]], axis=2)
        weights, options, truth = shares(outputs.row_weights[some]), is_option[some], is_true[some]

        def loss(point: Array) -> tuple[float, Array]:
            scores = (terms.reshape(-1, 2 * count) @ point).reshape(-1, count).clip(max=500)
            odds = np.exp(scores) * options
            total = odds.sum(axis=1) + others[some]
            errors = (odds / total[:, None] - truth) * weights[:, None]
            value = weights @ (np.log(total) - (scores * truth).sum(axis=1))
            slope = errors.ravel() @ terms.reshape(-1, 2 * count)
            return value + point @ point / len(weights) / 20, slope + point / len(weights) / 10

        start = np.repeat([np.log(outputs.n_classes - 1), 1], count) / count
        bounds = [(None, None)] * count + [(0, None)] * count
        point = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-6}).x
        scores = np.einsum(
            "nom,nm->no", same, (point[:count] + point[count:] * trust).clip(_LIGHTEST)
        )
        scores = np.pad(scores * is_option, ((0, 0), (0, 1)))  # No vote is a score of 0.
        top = np.sort(scores, axis=1)[:, -2:]
        # A tie goes to the first class, as it will in the policy.
        leading = np.where(scores[:, :-1] == top[:, 1:], labels.astype(int), outputs.n_classes)
        leading = leading.min(axis=1) % outputs.n_classes
        gains = 1.0 * (leading == outputs.y)
        if self.reads_probabilities:
            total = (np.exp(scores[:, :-1]) * is_option).sum(axis=1) + others
            gains = (scores[:, :-1] * is_true).sum(axis=1) - np.log(total)
        pairs = zip(trusts, point[:count], point[count:], strict=True)
        votes = [(own.confidences, base + slope * own.table) for own, base, slope in pairs]
        stage = Stage(members=members, votes=votes, scale=1.0)
        return Vote(stage, leading, top[:, 1] - top[:, 0], gains * self.weights)
