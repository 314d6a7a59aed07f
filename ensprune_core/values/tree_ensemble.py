"""A whole tree model, in one form for every library."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from .arrays import Array
from .policy import Policy
from .stored import Stored
from .trees import Tree


@attrs.frozen(kw_only=True, eq=False, repr=False, getstate_setstate=False)
class TreeEnsemble(Stored):
    """The trees of a forest or a booster, with all that `predict_trees` needs to run them.

    The differences between libraries, such as `<` or `<=` and 32 or 64 bits, are settled when a
    model is read. The prediction is `link` of the intercept plus the merged members.

    Parameters
    ----------
    members : list of list of Tree
        The trees of each member, with their splits. A boosting round may have one per class.
    n_features : int
        Number of input columns.
    merge : "mean" or "sum"
        How the members' outputs are merged.
    intercept : ndarray of shape (n_outputs,)
        Added to the merged outputs.
    link : str, default="identity"
        "identity", "exp", "logistic", "softmax", "softplus", "signed-square", "step" or
        "mean-variance".
    classes : ndarray of shape (n_classes,), default=None
        The class labels, or None if the prediction is a value.
    feature_names : tuple of str, default=None
        The column names, if the model kept them.
    categories : list of list, default=()
        For each categorical column, its values in the order of their codes. A value that is not
        listed counts as missing. Where an entry is None or absent, pandas' codes are used.
    categorical_features : list of int, default=None
        The columns that `categories` describes. If None, it describes the columns of a data frame
        that have the dtype "category", and arrays hold codes. Other columns are read by value.
    missing_values : dict of int to (float, float), default={}
        For a feature, the closed interval of numbers that count as missing, besides NaN.
    sparse_missing : bool, default=False
        Whether the absent entries of a sparse matrix are missing, and not zero.
    float32 : bool, default=False
        Whether the library rounds its input to 32 bits. The thresholds allow for that, and a new
        one must lie between two values that 32 bits can tell apart.
    float32_integers : bool, default=False
        Whether it rounds an array of integers to 32-bit floats, although it keeps 64-bit ones.
    monotone : dict of int to int, default={}
        For a feature, 1 if the prediction may only rise with it, or -1 if it may only fall.
    interactions : list of list of int, default=()
        If there are any, the features on each path from a root to a leaf must all be in one of
        these groups, or be a single one.
    symmetric : bool, default=False
        Whether each level of a tree has one split, which new trees should keep to.
    threshold : float, default=None
        For an exporter: the probability above which the second of two classes is predicted, if that
        is not 0.5.
    exits : Policy, default=None
        For a model that `route` made: after which members a row may stop. Each stage adds up the
        first members.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from ensprune_core import predict_trees, prune
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = RandomForestClassifier(20, max_depth=1, random_state=0).fit(X, y)
    >>> trees = prune(forest, X, method="early-stopping", size=4).trees_
    >>> trees.n_trees, trees.n_nodes, predict_trees(trees, X).shape
    (4, 12, (150, 3))
    """

    members: Sequence[Sequence[Tree]]
    n_features: int
    merge: str
    intercept: Array
    link: str = "identity"
    classes: Array | None = None
    feature_names: tuple[str, ...] | None = None
    categories: Sequence[Sequence[Any] | None] = ()
    categorical_features: Sequence[int] | None = None
    missing_values: dict[int, tuple[float, float]] = attrs.Factory(dict)
    sparse_missing: bool = False
    float32: bool = False
    float32_integers: bool = False
    monotone: dict[int, int] = attrs.Factory(dict)
    interactions: Sequence[Sequence[int]] = ()
    symmetric: bool = False
    threshold: float | None = None
    exits: Policy | None = None

    @property
    def n_trees(self) -> int:
        """The number of trees, over all members."""
        return sum(map(len, self.members))

    @property
    def n_nodes(self) -> int:
        """The number of splits and leaves, over all trees."""
        return sum(tree.nodes for tree in self)

    def __iter__(self) -> Iterator[Tree]:
        return (tree for member in self.members for tree in member)

    def __repr__(self) -> str:
        return (
            f"TreeEnsemble({self.n_trees} trees, {self.n_nodes} nodes, {self.merge}, {self.link})"
        )
