"""Merging predictions."""

import abc
from typing import Any, ClassVar

import numpy as np

from ..values import Array, EnspruneError, PoolInfo, PoolOutputs, Selection
from ..values.outputs import without_targets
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
            What the members predicted, without the rows' targets and weights.
        state : object, default=None
            What `fit` returned.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            Class probabilities or values.
        """

    def declines(self, info: PoolInfo) -> str | None:
        """Tell whether this rule cannot merge a pool's members.

        Parameters
        ----------
        info : PoolInfo
            The traits of the pool and of the selection rows.

        Returns
        -------
        str or None
            The reason, as the end of a sentence about the rule, or None if it can.
        """
        if info.n_targets > 1 and not info.additive and (self.learns or self.averages is None):
            return "merges one target at a time, and this pool has several"
        return super().declines(info)

    def fit(self, outputs: PoolOutputs) -> Any:
        """Where `learns` is set, learn how to merge the kept members.

        Parameters
        ----------
        outputs : PoolOutputs
            The outputs of just the kept members, with the targets.

        Returns
        -------
        object
            The `state` for `fuse`, which the pruned model keeps.
        """
        return None

    def state_to_json(self, state: Any) -> Any:
        """Write what `fit` returned as plain data. Without this, such a selection cannot be saved.

        Parameters
        ----------
        state : object
            What `fit` returned.

        Returns
        -------
        object
            Lists, dictionaries, numbers and text.
        """
        raise EnspruneError(
            f"The fusion rule '{self}' cannot write what it learned, so a file could not repeat "
            "this selection's predictions. Give it state_to_json and state_from_json, or pickle "
            "the selection."
        )

    def state_from_json(self, document: Any) -> Any:
        """Read what `state_to_json` wrote.

        Parameters
        ----------
        document : object
            Plain data.

        Returns
        -------
        object
            The `state` for `fuse`. By default, `document` itself.
        """
        return document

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
        """Call `fuse` without the targets, and check that its result keeps the contract.

        Parameters
        ----------
        outputs : PoolOutputs
            What the members predicted.
        state : object, default=None
            What `fit` returned.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            Class probabilities or values.
        """
        fused = np.asarray(self.fuse(without_targets(outputs), state), dtype=float)
        width = outputs.n_classes or outputs.n_targets
        shape = (outputs.n_rows, width) if outputs.n_classes or width > 1 else (outputs.n_rows,)
        if fused.shape != shape:
            raise self.broke("shape", f"returned shape {fused.shape} where {shape} is due")
        if not np.isfinite(fused).all():
            raise self.broke("finite", "returned values that are not finite")
        return fused
