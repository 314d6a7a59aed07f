"""What the adapters for scikit-learn's ensembles share."""

from typing import Any

import numpy as np

from ensprune_core import Array, PoolAdapter

from .onnx import through_skl2onnx


class SklearnAdapter(PoolAdapter):
    trusted_types = (
        "collections.OrderedDict",
        "functools.partial",
        "numpy.dtype",
        "scipy.sparse._csr.csr_matrix",
        "sklearn.calibration._CalibratedClassifier",
        "sklearn.calibration._SigmoidCalibration",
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

    def to_onnx(self, model: Any, X: Any) -> Any:
        return through_skl2onnx(model, X)


def checked_rows(model: Any, X: Any, dtype: Any = None) -> Any:
    """Rows as the ensemble hands them to its members."""
    from sklearn.utils.validation import validate_data

    return validate_data(
        model, X, reset=False, accept_sparse="csr", dtype=dtype, ensure_all_finite=False
    )
