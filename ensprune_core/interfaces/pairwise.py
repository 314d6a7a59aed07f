"""How much each two members differ."""

import abc

import numpy as np

from ..values import Array, PoolOutputs
from .measure import DiversityMeasure


class PairwiseMeasure(DiversityMeasure):
    """Scores each pair of members. DivP takes any such measure."""

    @abc.abstractmethod
    def matrix(self, outputs: PoolOutputs) -> Array:
        """Measure each pair.

        Parameters
        ----------
        outputs : PoolOutputs
            What the members predicted, with the targets.

        Returns
        -------
        ndarray of shape (n_members, n_members)
            Symmetric, unscaled values.
        """

    def score(self, outputs: PoolOutputs) -> float:
        """Measure the whole pool.

        Parameters
        ----------
        outputs : PoolOutputs
            What the members predicted, with the targets.

        Returns
        -------
        float
            The mean over unordered pairs.
        """
        return float(self.checked_matrix(outputs)[np.triu_indices(outputs.n_members, 1)].mean())

    def checked_matrix(self, outputs: PoolOutputs) -> Array:
        """Call `matrix`, and check that its result keeps the contract.

        Parameters
        ----------
        outputs : PoolOutputs
            What the members predicted, with the targets.

        Returns
        -------
        ndarray of shape (n_members, n_members)
            Symmetric, unscaled values.
        """
        matrix = np.asarray(self.matrix(outputs), dtype=float)
        if matrix.shape != (shape := (outputs.n_members,) * 2):
            raise self.broke("shape", f"returned shape {matrix.shape} where {shape} is due")
        if not np.isfinite(matrix).all():
            raise self.broke("finite", "returned values that are not finite")
        if not np.array_equal(matrix, matrix.T) and not np.allclose(matrix, matrix.T, atol=1e-6):
            raise self.broke("symmetry", "returned a matrix that is not symmetric")
        return matrix
