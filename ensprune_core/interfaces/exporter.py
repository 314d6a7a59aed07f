"""From trees to a file that runs without Python."""

import abc
from typing import ClassVar

from ..values import Array, TreeEnsemble
from .component import Component


class Exporter(Component):
    """Writes trees in a format for deployment, and runs the result so that it can be checked.

    The trees that it gets take 32-bit floats, and their thresholds are such floats. Where those
    cannot tell the user's values apart, `trees.float32` is false and both have 64 bits. Any
    preprocessing is folded into the trees. A feature in `categorical_features` holds a position in
    its list of `categories`, which has None for those that no split tells from an unknown one.

    Attributes
    ----------
    exits_early : bool
        Whether it honours `trees.exits`. If not, it gets no model that `route` made.
    rounds_input : bool
        Whether it rounds rows to a parameter `decimals`. Unless that is given, it is set to the
        number of decimals in each column of the user's rows, as far as 32-bit integers hold them.
    """

    kind = "exporter"
    exits_early: ClassVar[bool] = False
    rounds_input: ClassVar[bool] = False

    @abc.abstractmethod
    def write(self, trees: TreeEnsemble, name: str) -> bytes:
        """Write the file.

        Parameters
        ----------
        trees : TreeEnsemble
            The model.
        name : str
            What to call it inside the file.

        Returns
        -------
        bytes
            The file's content.
        """

    @abc.abstractmethod
    def run(self, content: bytes, trees: TreeEnsemble, X: Array) -> tuple[Array | None, Array]:
        """Predict with what `write` returned.

        Parameters
        ----------
        content : bytes
            The file's content.
        trees : TreeEnsemble
            The model, for its classes, link and the like. The splits and the leaves must come from
            `content`, or nothing is checked.
        X : ndarray of shape (n_samples, n_features)
            The input samples, as floats of the trees' width, with NaN for missing values.

        Returns
        -------
        labels : ndarray of shape (n_samples,) or None
            The predicted classes, or None for regression.
        prediction : ndarray of shape (n_samples, n_outputs)
            Class probabilities or values.
        """

    def size(self, trees: TreeEnsemble) -> int:
        """Count the bytes that the model takes when deployed, for `max_bytes`.

        Parameters
        ----------
        trees : TreeEnsemble
            The model.

        Returns
        -------
        int
            By default, the length of the file.
        """
        return len(self.write(trees, "model"))

    def quantised(self, trees: TreeEnsemble) -> TreeEnsemble:
        """Round the leaves to values that the format stores in fewer bytes.

        A forest's class leaves must stay probabilities, and the order of a tree's leaves must hold.

        Parameters
        ----------
        trees : TreeEnsemble
            The model.

        Returns
        -------
        TreeEnsemble
            The same trees with other `values`. By default, `trees` itself.
        """
        return trees
