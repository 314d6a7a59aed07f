"""Least squares over members, from their inner products alone."""

import attrs
import numpy as np

from ensprune_core import Array, PoolOutputs, Selection, blocks, shares


@attrs.frozen(eq=False)
class Projection:
    """The problem of fitting a target with a weighted sum of some members.

    The target is y, one-hot for classes. For additive members it is the full pool's raw score,
    which has no label noise, and an intercept is fitted too.

    Attributes
    ----------
    gram
        (L, L) inner products of the members.
    products
        (L,) their inner products with the target.
    means
        (L, K) what was taken off each member for the intercept.
    centre
        (K,) the intercept of the empty selection, or None if there is none.
    """

    gram: Array
    products: Array
    means: Array
    centre: Array | None

    @classmethod
    def of(cls, outputs: PoolOutputs) -> "Projection":
        soft, weights = outputs.soft, outputs.row_weights
        n_members, n_rows, width = soft.shape
        means, centre = np.zeros((n_members, width)), None
        if outputs.intercept is None:
            target = np.eye(width)[outputs.y] if outputs.n_classes else outputs.y[:, None]
            centre = None if outputs.n_classes else _far_part_of_mean(target)
            if centre is not None:
                means, target = means + centre, target - centre
        else:
            target = np.einsum("l,lnk->nk", outputs.member_weights, soft) + outputs.intercept
            if outputs.n_classes:  # A score matters where it can change the answer.
                doubt = (1 - (outputs.predict(target) ** 2).sum(axis=1)).clip(0)
                weights = weights * (doubt + 0.2 * doubt.mean() + 1e-9)
            means = np.einsum("n,lnk->lk", shares(weights), soft)
            centre = shares(weights) @ target
            target = target - centre
        gram, products = np.zeros((n_members, n_members)), np.zeros(n_members)
        for rows in blocks(n_rows, n_members * width):
            root = np.sqrt(weights[rows])[:, None]
            vectors = soft[:, rows] - means[:, None]
            if outputs.link == "softmax":  # It ignores a shift common to all classes.
                vectors -= vectors.mean(axis=2, keepdims=True)
            vectors = (vectors * root).reshape(n_members, -1)
            gram += vectors @ vectors.T
            products += vectors @ (target[rows] * root).ravel()
        return cls(gram, products, means, centre)

    def solve(self, members: list[int], non_negative: bool = False) -> Array:
        """The least-squares weights of some members."""
        gram, products = self.gram[np.ix_(members, members)], self.products[members]
        lengths = np.sqrt(np.diag(gram)) + 1e-300
        gram = gram / lengths / lengths[:, None] + 1e-12 * np.eye(len(members))
        if not non_negative:
            return np.asarray(np.linalg.solve(gram, products / lengths) / lengths)
        from scipy.optimize import nnls

        lower = np.linalg.cholesky(gram)
        return np.asarray(nnls(lower.T, np.linalg.solve(lower, products / lengths))[0] / lengths)

    def selection(self, members: list[int], weights: Array) -> Selection:
        intercept = None if self.centre is None else self.centre - weights @ self.means[members]
        return Selection(members, weights, intercept=intercept)


def _far_part_of_mean(target: Array) -> Array:
    """Beside a mean far above their spread, the members' differences would be lost to rounding."""
    mean, most = target.mean(axis=0), 100 * target.std()
    return np.asarray(mean - mean.clip(-most, most))
