"""The converters to ONNX."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ensprune_core import Array, EnspruneError

from .common import is_a

_OPSETS = {"": 15, "ai.onnx.ml": 3}


@contextlib.contextmanager
def _converting() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise EnspruneError("ONNX export needs the extra: pip install '.[onnx]'.") from error
    except (RuntimeError, ValueError, TypeError, NotImplementedError) as error:
        cause = str(error).partition("\n")[0][:300]
        raise EnspruneError(
            f"The ONNX converter cannot handle this model: {cause}\nUse export() or save()."
        ) from error


def through_skl2onnx(model: Any, X: Any) -> Any:
    """A bare model takes one matrix, `X`. A pipeline fitted on a frame takes its columns."""
    with _converting():
        from skl2onnx import convert_sklearn
        from skl2onnx.common.data_types import FloatTensorType, StringTensorType

        inputs = [("X", FloatTensorType([None, X.shape[1]]))]
        if (
            is_a(model, "sklearn", "Pipeline")
            and is_a(model[0], "sklearn", "ColumnTransformer")
            and hasattr(X, "columns")
        ):
            inputs = [
                (
                    str(name),
                    (FloatTensorType if dtype.kind in "biuf" else StringTensorType)([None, 1]),
                )
                for name, dtype in X.dtypes.items()
            ]
        last = model[-1] if is_a(model, "sklearn", "Pipeline") else model
        if is_a(last, "sklearn", "VotingClassifier"):
            last.flatten_transform = False  # The converter insists, and predictions do not change.
        options = {id(last): {"zipmap": False}} if hasattr(last, "classes_") else None
        return convert_sklearn(model, initial_types=inputs, options=options, target_opset=_OPSETS)


def through_onnxmltools(model: Any, X: Any, library: str) -> Any:
    with _converting():
        import onnxmltools
        from onnxmltools.convert.common.data_types import FloatTensorType

        piped = is_a(model, "sklearn", "Pipeline")
        last = model[-1] if piped else model
        if library == "xgboost":  # Its converter knows features by number only.
            (last.get_booster() if hasattr(last, "get_booster") else last).feature_names = None
        if piped:
            _register(last, library)
            return through_skl2onnx(model, X)
        inputs = [("X", FloatTensorType([None, X.shape[1]]))]
        options = {"zipmap": False} if library == "lightgbm" else {}
        convert = getattr(onnxmltools, f"convert_{library}")
        return convert(model, initial_types=inputs, target_opset=_OPSETS[""], **options)


def _register(model: Any, library: str) -> None:
    """Teach skl2onnx, which converts the pipeline, about its last step."""
    from onnxmltools.convert.lightgbm.operator_converters.LightGbm import convert_lightgbm
    from onnxmltools.convert.xgboost.operator_converters.XGBoost import convert_xgboost
    from skl2onnx import update_registered_converter
    from skl2onnx.common import shape_calculator as shapes

    classifies = hasattr(model, "classes_")
    update_registered_converter(
        type(model),
        f"{library}{type(model).__name__}",
        shapes.calculate_linear_classifier_output_shapes
        if classifies
        else shapes.calculate_linear_regressor_output_shapes,
        convert_lightgbm if library == "lightgbm" else convert_xgboost,
        options={"nocl": [True, False], "zipmap": [True, False]} if classifies else None,
    )


def restore_weights(graph: Any, weights: Array) -> None:
    """skl2onnx renormalises a classifier's leaves, which drops the weights folded into them."""
    first = 0
    for node in graph.graph.node:
        if node.op_type == "TreeEnsembleClassifier":
            fields = {field.name: field for field in node.attribute}
            trees, leaves = np.array(fields["class_treeids"].ints), fields["class_weights"].floats
            leaves[:] = (np.array(leaves) * weights[first + trees]).tolist()
            first += trees.max() + 1
