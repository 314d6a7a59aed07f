"""ONNX for what the exporter does not write: other preprocessing, and other members."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ensprune_core import EnspruneError, PoolAdapter, TreeEnsemble, copy_rows

from ..exporters.onnx_graph import OPSETS, onnx_extra
from .common import is_a


@contextlib.contextmanager
def _converting() -> Iterator[None]:
    try:
        with onnx_extra():
            yield
    except EnspruneError:
        raise
    except Exception as error:  # skl2onnx fails with errors of any kind.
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
        is_pipeline = is_a(model, "sklearn", "Pipeline")
        if is_pipeline and is_a(model[0], "sklearn", "ColumnTransformer") and hasattr(X, "columns"):
            inputs = [
                (
                    str(name),
                    (FloatTensorType if dtype.kind in "biuf" else StringTensorType)([None, 1]),
                )
                for name, dtype in X.dtypes.items()
            ]
        last = model[-1] if is_pipeline else model
        _check_members(last)
        options = {id(last): {"zipmap": False}} if hasattr(last, "classes_") else None
        # Without a name, the graph would get a random one.
        return convert_sklearn(model, "model", inputs, options=options, target_opset=OPSETS)


def _check_members(model: Any) -> None:
    for member in getattr(model, "named_estimators_", {}).values():
        last = member[-1] if is_a(member, "sklearn", "Pipeline") else member
        if last != "drop" and not type(last).__module__.startswith("sklearn."):
            raise EnspruneError(
                f"The member {type(last).__name__} has an ONNX form only in a vote or a mean. For "
                "one model in place of all, prune with max_nodes."
            )


def through_trees(adapter: PoolAdapter, model: Any, X: Any) -> Any:
    """The exporter's graph of a tree model, behind skl2onnx's graph of any preprocessing."""
    from ensprune_core import prune

    is_pipeline = is_a(model, "sklearn", "Pipeline")
    steps = (
        [pair for pair in model.steps[:-1] if hasattr(pair[1], "transform")] if is_pipeline else []
    )
    last = model[-1] if is_pipeline else model
    if (trees := adapter.to_trees(last)) is None:
        raise EnspruneError(
            f"The splits of this {type(last).__name__} cannot be read, as with CatBoost's "
            "categories, so it has no ONNX form. Use export() or save()."
        )
    rows = copy_rows(X)
    for _, step in steps:
        rows = step.transform(rows)
    with _converting():  # skl2onnx passes on 32-bit floats, and so no categories.
        rows = rows.astype(np.float32) if steps else rows
    graph = prune(last, rows, selection=range(adapter.describe(last).size)).to_onnx(rows)
    if not steps:
        return graph
    from onnx import compose
    from sklearn.pipeline import Pipeline

    front = through_skl2onnx(Pipeline(steps), X)
    _forget_untested_texts(front, Pipeline(steps), trees)
    front = compose.add_prefix(front, "before_", rename_inputs=False)
    joint = (front.graph.output[0].name, "@rows")
    graph.graph.input[0].name, old = joint[1], graph.graph.input[0].name
    for node in graph.graph.node:
        node.input[:] = [joint[1] if name == old else name for name in node.input]
    graph.graph.CopyFrom(compose.merge_graphs(front.graph, graph.graph, [joint]))
    return graph


def _forget_untested_texts(front: Any, preprocessing: Any, trees: TreeEnsemble) -> None:
    """Rename the one-hot categories whose columns reach the trees, and go unused there."""
    try:
        names = preprocessing.get_feature_names_out().tolist()
    except (AttributeError, ValueError):  # Some step does not say what became of its columns.
        return
    used = {int(j) for tree in trees for j in tree.feature[~tree.is_leaf]}
    tested = " ".join(f"{names[j]} " for j in used).replace("^", " ")  # Also in a product or power.
    # A column's name ends in an underscore and its category, which may have underscores too.
    endings = {name[i + 1 :] for name in names for i, letter in enumerate(name) if letter == "_"}
    for node in front.graph.node:
        for texts in (field.strings for field in node.attribute if field.name == "cats_strings"):
            for i, text in enumerate(map(bytes.decode, list(texts))):
                if text in endings and f"_{text} " not in tested:
                    texts[i] = b"\0%d" % i
        for field in node.attribute:
            if field.name == "zeros":  # What is no longer named must be unknown, not an error.
                field.i = 1
