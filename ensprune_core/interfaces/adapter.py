"""Between another library's models and arrays."""

import abc
from typing import Any, ClassVar

import numpy as np

from ..values import (
    Array,
    Column,
    EnspruneError,
    NoNativeFormError,
    PoolInfo,
    PoolOutputs,
    Selection,
    TreeEnsemble,
    TreePool,
    copy_rows,
)
from ..values.hints import Features
from .component import Component


class PoolAdapter(Component):
    """Base class for reading and rebuilding one family of models.

    It is the only code that knows their internals. Fusing all members by `info.fusion` must
    give the model's own predictions, which is checked on a few rows at every use.

    Attributes
    ----------
    trusted_types : tuple of str
        Full names of the classes that `load` may rebuild for these models. A `*` stands for
        anything that is defined in the modules that match.
    refits : bool
        Whether the model learns how to merge its members, so that `refit` must follow `subset`.
    reads_libsvm : bool
        Whether the library reads LIBSVM files itself, so that their rows reach it sparse.
    suffixes : tuple of str
        The endings of the library's own files, which `write` makes. The first is its default.
    onnx_exporter : str
        The name string of the exporter that gives a graph the library's names and types.
    """

    kind = "adapter"
    trusted_types: ClassVar[tuple[str, ...]] = ()
    refits: ClassVar[bool] = False
    reads_libsvm: ClassVar[bool] = False
    suffixes: ClassVar[tuple[str, ...]] = ()
    onnx_exporter: ClassVar[str] = "onnx"

    @abc.abstractmethod
    def accepts(self, model: Any) -> bool:
        """Tell whether a model is of this family, without importing the family's library.

        Parameters
        ----------
        model : object
            Anything.

        Returns
        -------
        bool
            Whether this adapter handles it.
        """

    @abc.abstractmethod
    def describe(self, model: Any) -> PoolInfo:
        """Report the traits of a model.

        Parameters
        ----------
        model : object
            A fitted model that this adapter accepts.

        Returns
        -------
        PoolInfo
            Its size, classes, fusion rule and so on.
        """

    @abc.abstractmethod
    def outputs(self, model: Any, X: Features, probabilities: bool) -> PoolOutputs:
        """Predict with each member.

        Parameters
        ----------
        model : object
            A fitted model that this adapter accepts.
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The input samples.
        probabilities : bool
            Whether to include class probabilities.

        Returns
        -------
        PoolOutputs
            Without targets.
        """

    @abc.abstractmethod
    def subset(self, model: Any, selection: Selection) -> Any:
        """Build a new model from copies of the selected members.

        Parameters
        ----------
        model : object
            A fitted model that this adapter accepts.
        selection : Selection
            The members to keep.

        Returns
        -------
        object
            A model of this family, with the members in order and weighted as selected.

        Raises
        ------
        NoNativeFormError
            If the family cannot express those weights.
        """

    def columns(self, model: Any) -> dict[int, Column]:
        """Tell which features are not plain numbers, so that files are read as the model expects.

        Parameters
        ----------
        model : object
            A fitted model that this adapter accepts.

        Returns
        -------
        dict of int to Column
            By the position of the feature.
        """
        return {}

    def averaging(self, model: Any, what: str) -> Any:
        """Switch a model between hard and soft voting, if its family has both.

        Parameters
        ----------
        model : object
            A fitted model that this adapter accepts.
        what : "labels" or "soft"
            What to average.

        Returns
        -------
        object
            The switched model.
        """
        raise NoNativeFormError

    def averaged_models(self, model: Any) -> list[Any]:
        """List the members, where they are whole models and the prediction is their plain mean.

        New trees for fold models of one library then come back as a model of that library.

        Parameters
        ----------
        model : object
            A fitted model that this adapter accepts.

        Returns
        -------
        list of objects
            By default none.
        """
        return []

    def export(self, model: Any) -> Any:
        """Convert what `subset` returned to a model that loads without ensprune.

        Parameters
        ----------
        model : object
            A fitted model that this adapter accepts.

        Returns
        -------
        object
            By default, `model` itself.
        """
        return model

    def predict(self, model: Any, X: Features) -> Array:
        """Predict with the whole model, as its own library does.

        Parameters
        ----------
        model : object
            A fitted model that this adapter accepts.
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The input samples.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            Class probabilities if it has them, else labels or values.
        """
        X = copy_rows(X)
        own = model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)
        if isinstance(getattr(model, "classes_", None), list):  # One array for each label.
            own = 1 - np.column_stack([part[:, 0] for part in own])
        return np.asarray(own)

    def read(self, content: bytes) -> Any:
        """Load a model from the library's own file format.

        Parameters
        ----------
        content : bytes
            The whole file.

        Returns
        -------
        object or None
            The model, or None if the format is not this one.
        """
        return None

    def write(self, model: Any, suffix: str) -> bytes:
        """Save a model in the library's own file format, so that `read` opens it.

        Parameters
        ----------
        model : object
            A fitted model that this adapter accepts.
        suffix : str
            One of `suffixes`.

        Returns
        -------
        bytes
            The whole file.
        """
        raise NotImplementedError

    def refit(self, model: Any, X: Features, y: Array, row_weights: Array | None) -> None:
        """Where `refits` is set, fit how a result of `subset` merges its members, in place.

        Parameters
        ----------
        model : object
            A fitted model that this adapter accepts.
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The input samples.
        y : ndarray of shape (n_samples,)
            Labels or values.
        row_weights : ndarray of shape (n_samples,) or None
            Sample weights. Those above 0 average 1.
        """

    def samples(self, model: Any) -> Array:
        """Where `info.bootstrapped`, count how often each member drew each training row.

        Parameters
        ----------
        model : object
            A fitted model that this adapter accepts.

        Returns
        -------
        ndarray of shape (n_members, n_training_samples)
            The counts.
        """
        raise NotImplementedError

    def trees(self, model: Any) -> TreePool:
        """Where `info.trees`, read the members as trees.

        Parameters
        ----------
        model : object
            A fitted model that this adapter accepts.

        Returns
        -------
        TreePool
            Their leaves, and a way to route rows to them.
        """
        raise NotImplementedError

    def to_trees(self, model: Any) -> TreeEnsemble | None:
        """Read a model as trees with their splits, if it is made of such.

        Parameters
        ----------
        model : object
            A fitted model that this adapter accepts.

        Returns
        -------
        TreeEnsemble or None
            Trees that predict what the model does, or None if they cannot.
        """
        return None

    def from_trees(self, model: Any, trees: TreeEnsemble) -> Any:
        """Where `to_trees` works, build a native model from other trees.

        Parameters
        ----------
        model : object
            A fitted model that this adapter accepts.
        trees : TreeEnsemble
            What `to_trees` gave, with other members or another intercept.

        Returns
        -------
        object
            A new model of the same class, with the settings of `model`.

        Raises
        ------
        NoNativeFormError
            If the library cannot express these trees.
        """
        raise NoNativeFormError(f"The adapter '{self}' cannot write trees with new splits.")

    def stored_trees(self, part: Any) -> TreeEnsemble | None:
        """Read the trees in one object from a file, for `load` to check before anything walks them.

        Parameters
        ----------
        part : object
            A model or any object inside one. It may be unfitted, or damaged.

        Returns
        -------
        TreeEnsemble or None
            Only their structure counts. None if the object is not of this family.
        """
        return None

    def nodes(self, model: Any) -> Array | None:
        """Count each member's tree nodes.

        Parameters
        ----------
        model : object
            A fitted model that this adapter accepts.

        Returns
        -------
        ndarray of shape (n_members,) or None
            None if the members are not trees.
        """
        return self.trees(model).nodes if self.describe(model).trees else None

    def trained_on(self, model: Any, X: Features, in_order: bool) -> bool | None:
        """Tell whether some rows are the model's training rows, include them or are among them.

        Parameters
        ----------
        model : object
            A fitted model that this adapter accepts.
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The input samples.
        in_order : bool
            Whether they must be just those rows, in the training order.

        Returns
        -------
        bool or None
            None if the model cannot tell.
        """
        return None

    def example(self, X: Array, y: Array) -> Any:
        """Fit a small classifier of this family, for the contract checks.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)
            Training rows.
        y : ndarray of shape (n_samples,)
            Their labels.

        Returns
        -------
        object or None
            The model, or None to skip those checks.
        """
        return None

    def to_onnx(self, model: Any, X: Features) -> Any:
        """Convert a model, or a pipeline that ends in it, to ONNX.

        It is not called where `to_trees` works and any preprocessing can be folded into the trees.

        Parameters
        ----------
        model : object
            A fitted model that this adapter accepts.
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The input samples.

        Returns
        -------
        onnx.ModelProto
            A graph that takes rows like `X`.
        """
        raise EnspruneError(f"The adapter '{self}' has no ONNX form. Use export() or save().")
