"""One ONNX graph for a vote or a mean of models, from a graph for each of them."""

from typing import Any

import numpy as np

from ensprune_core import Array, EnspruneError

from ..exporters.onnx_graph import Graph, label_type, onnx_extra
from .common import classes_of, is_a, is_hard_vote
from .onnx import through_skl2onnx
from .voters import unflattened


def graph_of_vote(model: Any, X: Any) -> Any:
    """`model` is a voting ensemble, or a pipeline that ends in one."""
    with onnx_extra():
        import onnx

    steps = model.steps[:-1] if is_a(model, "sklearn", "Pipeline") else []
    vote, graph = model[-1] if steps else model, Graph()
    named = [(name, own) for name, own in vote.named_estimators_.items() if own != "drop"]
    parts = {name: _graph_of_member(name, steps, unflattened(own), X) for name, own in named}
    classes, weights = classes_of(vote), vote._weights_not_none
    weights = np.ones(len(parts)) if weights is None else np.array(weights, float)
    sources, terms = _inputs(graph, parts, X), []
    for (name, part), weight in zip(parts.items(), weights / weights.sum(), strict=True):
        *label, value = graph.include(part.graph, f"{name}/", sources[name])
        if is_hard_vote(vote):
            position = graph.node("Reshape", graph.cast(label[0], "i8"), np.array([-1, 1]))
            value = graph.node("Equal", position, np.arange(len(vote.classes_)))
        value = graph.node("Flatten", graph.cast(value, "f4"))
        terms.append(graph.node("Mul", value, np.float32(weight)))
    _outputs(graph, graph.node("Sum", *terms), classes)
    return onnx.load_from_string(graph.finish("model", {}))


def _graph_of_member(name: str, steps: list[Any], member: Any, X: Any) -> Any:
    from sklearn.pipeline import Pipeline

    from ensprune_core import prune

    is_pipeline = is_a(member, "sklearn", "Pipeline")
    last = member[-1] if is_pipeline else member
    own = [step for _, step in [*steps, *(member.steps if is_pipeline else [(name, member)])]]
    model = Pipeline([(str(i), step) for i, step in enumerate(own)]) if len(own) > 1 else last
    family = type(last).__module__.split(".")
    try:
        if family[0] == "sklearn" and (family[1] != "ensemble" or hasattr(last, "stack_method_")):
            return through_skl2onnx(model, X)
        graph = prune(model, X, method="early-stopping", size=1.0).to_onnx(X)
        if graph.metadata_props:
            raise EnspruneError("It takes codes for categories. Put an encoder in front of it.")
    except EnspruneError as error:
        raise EnspruneError(
            f"The member '{name}', a {type(last).__name__}, has no ONNX form. {error}"
        ) from error
    return graph


def _inputs(graph: Graph, parts: dict[str, Any], X: Any) -> dict[str, list[str]]:
    """What feeds each member: one matrix or, if any member takes them so, the columns."""
    types = {name: list(map(graph.type_of, part.graph.input)) for name, part in parts.items()}
    real = "f8" if any("f8" in own for own in types.values()) else "f4"
    if (by_column := next((name for name in parts if len(types[name]) > 1), None)) is None:
        given = [graph.input("X", real, X.shape[1])]
    else:
        is_text = [
            any(own[j : j + 1] == ["O"] for own in types.values()) for j in range(X.shape[1])
        ]
        pairs = zip(parts[by_column].graph.input, is_text, strict=True)
        given = [graph.input(spec.name, object if text else real, 1) for spec, text in pairs]
    fed = {}
    for name, own in types.items():
        is_joined = len(own) < len(given)
        values = [graph.node("Concat", *given, axis=1)] if is_joined else given
        fed[name] = [graph.cast(value, kind) for value, kind in zip(values, own, strict=True)]
    return fed


def _outputs(graph: Graph, mean: str, classes: Array | None) -> None:
    if classes is None:
        graph.output("variable", mean, "f4", 1)
        return
    labels, position = label_type(classes), graph.node("ArgMax", mean, axis=1, keepdims=0)
    graph.output("label", graph.node("Gather", labels, position), labels.dtype)
    graph.output("probabilities", mean, "f4", len(classes))
