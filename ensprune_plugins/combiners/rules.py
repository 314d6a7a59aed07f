"""Ways to merge diversity matrices."""

import attrs
import numpy as np

from ensprune_core import Array, Combiner, EnspruneError, Point, Range, Space


@attrs.define(kw_only=True)
class WeightedSum(Combiner):
    """A weighted mean. The weights, each in 0..1, are searched unless given."""

    reference = "Cavalcanti et al. 2016"
    cost = "L²"

    weights: tuple[float, ...] | None = None

    def space(self, n_matrices: int) -> Space:
        if self.weights is not None and (len(self.weights) != n_matrices or min(self.weights) < 0):
            raise EnspruneError(
                f"weighted-sum needs {n_matrices} weights that are not negative, one per measure."
            )
        free = self.weights is None and n_matrices > 1
        return Space({f"w{i}": Range(0, 1) for i in range(n_matrices if free else 0)})

    def combine(self, matrices: Array, point: Point) -> Array:
        given = self.weights or [point.get(f"w{i}", 1) for i in range(len(matrices))]
        total = sum(given)
        weights = [weight / total if total else 1 / len(given) for weight in given]
        # einsum, unlike BLAS, treats every cell alike, so the result is exactly symmetric.
        return np.asarray(np.einsum("m,mij->ij", np.array(weights, matrices.dtype), matrices))


@attrs.define(kw_only=True)
class Mean(Combiner):
    """The plain mean: equal weights."""

    cost = "L²"

    def combine(self, matrices: Array, point: Point) -> Array:
        return np.asarray(matrices.mean(axis=0))


@attrs.define(kw_only=True)
class RankSum(Combiner):
    """The mean rank of each pair, which ignores the shape of each measure's scale."""

    cost = "L² log L"

    def combine(self, matrices: Array, point: Point) -> Array:
        from scipy.stats import rankdata

        i, j = np.triu_indices(matrices.shape[1], 1)
        combined = np.zeros(matrices.shape[1:])
        combined[i, j] = combined[j, i] = rankdata(matrices[:, i, j], axis=1).mean(axis=0) / max(
            1, len(i)
        )
        return combined


@attrs.define(kw_only=True)
class Minimum(Combiner):
    """A pair is as diverse as its lowest measure says."""

    cost = "L²"

    def combine(self, matrices: Array, point: Point) -> Array:
        return np.asarray(matrices.min(axis=0))


@attrs.define(kw_only=True)
class Maximum(Combiner):
    """A pair is as diverse as its highest measure says."""

    cost = "L²"

    def combine(self, matrices: Array, point: Point) -> Array:
        return np.asarray(matrices.max(axis=0))
