"""What the adapters for scikit-learn's ensembles share."""

import itertools
from typing import Any

import numpy as np

from ensprune_core import Array, PoolAdapter, TreeEnsemble

from .common import classes_of, features_of, is_a
from .onnx import through_skl2onnx
from .onnx_votes import graph_of_vote
from .sklearn_trees import read_tree
from .training_rows import any_trained_on


class SklearnAdapter(PoolAdapter):
    trusted_types = (
        "collections.OrderedDict",
        "functools.partial",
        "numpy.asarray",
        "numpy.dtype",
        "scipy.sparse._csr.csr_matrix",
        "sklearn.compose._column_transformer.make_column_selector",
        "sklearn.feature_selection._mutual_info.*",
        "sklearn.feature_selection._univariate_selection.*",
        "sklearn.metrics._classification.*",
        "sklearn.metrics._ranking.*",
        "sklearn.metrics._regression.*",
        "sklearn.metrics._scorer.*",
        "sklearn.model_selection._split.*",
        "sklearn.compose._column_transformer._RemainderColsList",
        "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.metrics._dist_metrics.EuclideanDistance64",
        "sklearn.neighbors._ball_tree.BallTree",
        "sklearn.neighbors._kd_tree.KDTree",
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
        "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
        "sklearn.tree._tree.Tree",
        "sklearn.utils._bunch.Bunch",
        "sklearn.utils._metadata_requests.MetadataRequest",
        "sklearn.utils._metadata_requests.MethodMetadataRequest",
        "sklearn.utils.validation.check_array",
        *(
            f"sklearn._loss.link.{name}"
            for name in (
                "HalfLogitLink",
                "IdentityLink",
                "Interval",
                "LogitLink",
                "LogLink",
                "MultinomialLogit",
            )
        ),
        *(
            f"{module}{name}"
            for module in ("sklearn._loss.loss.", "sklearn._loss._loss.Cy", "_loss.Cy")
            for name in (
                "AbsoluteError",
                "ExponentialLoss",
                "HalfBinomialLoss",
                "HalfGammaLoss",
                "HalfMultinomialLoss",
                "HalfPoissonLoss",
                "HalfSquaredError",
                "HuberLoss",
                "PinballLoss",
            )
        ),
        *(
            f"sklearn.linear_model._sgd_fast.{name}"
            for name in ("Hinge", "SquaredHinge", "ModifiedHuber")
        ),
    )

    def nodes(self, model: Any) -> Array | None:
        members = getattr(model, "estimators_", model)
        if all(hasattr(member, "tree_") for member in members):
            return np.array([member.tree_.node_count for member in members])
        return None

    def stored_trees(self, part: Any) -> TreeEnsemble | None:
        if is_a(part, "sklearn", "BaseDecisionTree") and hasattr(part, "tree_"):
            tree, n_features = read_tree(part), min(part.n_features_in_, part.tree_.n_features)
            intercept = np.zeros(tree.values.shape[1])
            return TreeEnsemble(
                members=[[tree]], n_features=n_features, merge="sum", intercept=intercept
            )
        fitted = self.accepts(part) and hasattr(part, "n_features_in_")
        return self.to_trees(part) if fitted else None

    def trained_on(self, model: Any, X: Any, in_order: bool) -> bool | None:
        members = getattr(model, "estimators_", model)
        return None if in_order else any_trained_on(members, itertools.repeat(X))

    def to_onnx(self, model: Any, X: Any) -> Any:
        last = model[-1] if is_a(model, "sklearn", "Pipeline") else model
        is_vote = is_a(last, "sklearn", "VotingClassifier", "VotingRegressor")
        return graph_of_vote(model, X) if is_vote else through_skl2onnx(model, X)


def checked_rows(model: Any, X: Any, dtype: Any = None) -> Any:
    """Rows as the ensemble hands them to its members."""
    from sklearn.utils.validation import validate_data

    is_plain = type(X) is np.ndarray and X.dtype == (dtype or float) and X.size
    if is_plain and X.shape[1:] == (model.n_features_in_,) and features_of(model) is None:
        return X  # The check takes as long as a linear member does.
    return validate_data(
        model, X, reset=False, accept_sparse="csr", dtype=dtype, ensure_all_finite=False
    )


def link_of(booster: Any, width: int) -> str:
    if classes_of(booster) is not None:
        return "softmax" if width > 1 else "logistic"
    return "exp" if booster.loss in ("poisson", "gamma") else "identity"
