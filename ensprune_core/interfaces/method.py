"""What `method=` accepts."""

from typing import ClassVar

from ..values import PoolInfo
from .component import Component


class Method(Component):
    """Base class of what `method=` accepts: a `Pruner`, a `Refiner` or a `Compressor`.

    Attributes
    ----------
    needs_targets : bool
        Whether it needs `y`. Where that depends on the pool, `reads_targets` says.
    default_tolerance : float or None
        With no size or budget, the tolerance to use where there are enough unseen rows. A
        method that has one also leaves it to ensprune to protect a rare class.
    reads_objective : bool
        Whether the objective reaches it. If not, the user is told so.
    finds_front : bool
        Whether one run fills the `front` of its selection, so that `curve` needs no other.
    """

    kind = "method"
    needs_targets: ClassVar[bool] = True
    default_tolerance: ClassVar[float | None] = None
    reads_objective: ClassVar[bool] = True
    finds_front: ClassVar[bool] = False

    @property
    def searches_size(self) -> bool:
        """Whether, given no size, it compares subsets of different sizes by their loss.

        Out of bag, a small subset leaves rows with few voters or none, and so looks worse than it
        is. Such a method therefore gets a hold-out by default.
        """
        return False

    def reads_targets(self, info: PoolInfo) -> bool:
        """Tell whether this method needs `y` for a pool.

        Parameters
        ----------
        info : PoolInfo
            The traits of the pool and of the selection rows.

        Returns
        -------
        bool
            By default `needs_targets`.
        """
        return self.needs_targets

    def choose(self, info: PoolInfo) -> "Method":
        """Pick the method to run on a pool.

        Parameters
        ----------
        info : PoolInfo
            The traits of the pool and of the selection rows.

        Returns
        -------
        Method
            This one, unless it delegates.
        """
        return self

    def rivals(self, info: PoolInfo) -> list["Method"]:
        """Name other methods to try, where `choose` delegates to one that fits trees.

        ensprune scores them and the first k on rows that none was fitted to, and keeps the best.

        Parameters
        ----------
        info : PoolInfo
            The traits of the pool and of the selection rows.

        Returns
        -------
        list of Method
            By default none.
        """
        return []

    def declines(self, info: PoolInfo) -> str | None:
        """Tell whether this method cannot run on a pool.

        Parameters
        ----------
        info : PoolInfo
            The traits of the pool and of the selection rows.

        Returns
        -------
        str or None
            The reason, as the end of a sentence about the component, or None if it can run.
        """
        if (needs_targets := self.reads_targets(info)) and not info.predicts_targets:
            return "compares predictions with targets, and this model's are on another scale"
        if needs_targets and info.additive and info.n_targets > 1:
            return "cannot judge boosting rounds on several targets at once"
        if needs_targets and not info.labelled:
            return "needs the rows' targets, and y is missing"
        return super().declines(info)
