"""Merging predictions."""

import abc
from typing import Any, ClassVar

import numpy as np

from ..values import Array, PoolOutputs, Selection
from .component import Component


class FusionRule(Component):
    """Merges the members' predictions into one.

    Attributes
    ----------
    averages : "labels" or "soft" or None
        Set if the rule is the weighted mean of the one-hot labels or of `outputs.soft`.
        Selection can then keep running sums.
    learns : bool
        Whether the rule is fitted after selection, during which `average` or `majority` stands
        in for it.
    """

    kind = "fusion"
    tasks: ClassVar[tuple[str, ...]] = ("classification",)
    supports_mask: ClassVar[bool] = False
    averages: ClassVar[str | None] = None
    learns: ClassVar[bool] = False

    @abc.abstractmethod
    def fuse(self, outputs: PoolOutputs, state: Any = None) -> Array:
        """Merge all members, weighted by `outputs.member_weights`.

        Parameters
        ----------
        outputs : PoolOutputs
            What the members predicted, with the targets.
        state : object, default=None
            What `fit` returned.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            Class probabilities or values.
        """

    def fit(self, outputs: PoolOutputs) -> Any:
        """Where `learns` is set, learn how to merge the kept members.

        Parameters
        ----------
        outputs : PoolOutputs
            The outputs of just the kept members.

        Returns
        -------
        object
            The `state` for `fuse`, which the pruned model keeps.
        """
        return None

    def reweigh(self, outputs: PoolOutputs, selection: Selection) -> Selection:
        """Where `learns` is set, learn weights for the kept members.

        Parameters
        ----------
        outputs : PoolOutputs
            The outputs of just the kept members.
        selection : Selection
            The members to keep.

        Returns
        -------
        Selection
            The same members, with new weights.
        """
        return selection

    def checked_fuse(self, outputs: PoolOutputs, state: Any = None) -> Array:
        """Call `fuse`, and check that its result keeps the contract.

        Parameters
        ----------
        outputs : PoolOutputs
            What the members predicted, with the targets.
        state : object, default=None
            What `fit` returned.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            Class probabilities or values.
        """
        fused = np.asarray(self.fuse(outputs, state), dtype=float)
        shape = (outputs.n_rows, outputs.n_classes) if outputs.n_classes else (outputs.n_rows,)
        if fused.shape != shape:
            raise self.broke("shape", f"returned shape {fused.shape} where {shape} is due")
        if not np.isfinite(fused).all():
            raise self.broke("finite", "returned values that are not finite")
        return fused
