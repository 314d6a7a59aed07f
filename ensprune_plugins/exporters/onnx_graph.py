"""Building an ONNX graph node by node."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ensprune_core import Array, EnspruneError

OPSETS = {"": 15, "ai.onnx.ml": 3}
_IR_VERSION = 8


@contextlib.contextmanager
def onnx_extra() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise EnspruneError("ONNX export needs the extra: pip install '.[onnx]'.") from error


def label_type(classes: Array) -> Array:
    """The classes in a type that a graph can give."""
    plain = np.array(classes.tolist())
    return plain if plain.dtype.kind in "bif" else plain.astype(str).astype(object)


class Graph:
    """Each method returns the name of a value. A node takes such names, or arrays as constants."""

    def __init__(self) -> None:
        from onnx import helper

        self._helper = helper
        self._graph = helper.make_graph([], "", [], [])

    def input(self, name: str, dtype: Any, *widths: int) -> str:
        self._graph.input.append(self._tensor(name, dtype, widths))
        return name

    def output(self, name: str, value: str, dtype: Any, *widths: int) -> None:
        if name in (given.name for given in self._graph.input):
            raise EnspruneError(
                f"A column is named '{name}', as an output of the graph is. Rename it."
            )
        self._graph.node.append(self._helper.make_node("Identity", [value], [name]))
        self._graph.output.append(self._tensor(name, dtype, widths))

    def output_as_maps(self, name: str, value: str, keys: list[Any]) -> None:
        """One dictionary of probabilities for each row."""
        helper, is_text = self._helper, isinstance(keys[0], str)
        labels: Any = {"classlabels_strings" if is_text else "classlabels_int64s": keys}
        self._graph.node.append(
            helper.make_node("ZipMap", [value], [name], domain="ai.onnx.ml", **labels)
        )
        number = helper.make_tensor_type_proto(self._type("f4"), [])
        row = helper.make_map_type_proto(self._type(object if is_text else "i8"), number)
        self._graph.output.append(
            helper.make_value_info(name, helper.make_sequence_type_proto(row))
        )

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """An operator of the domain ai.onnx.ml starts with `ml.`."""
        names, result = list(map(self._named, inputs)), f"@{len(self._graph.node)}"
        domain = "ai.onnx.ml" if operator.startswith("ml.") else None
        node = self._helper.make_node(
            operator.removeprefix("ml."), names, [result], domain=domain, **attributes
        )
        self._graph.node.append(node)
        return result

    def cast(self, value: str, dtype: Any) -> str:
        return self.node("Cast", value, to=self._type(dtype))

    def include(self, other: Any, prefix: str, inputs: list[str]) -> list[str]:
        """Add another graph that reads these values. Its maps of probabilities stay matrices."""
        from onnx import compose

        other = compose.add_prefix_graph(other, prefix)
        names = {spec.name: value for spec, value in zip(other.input, inputs, strict=True)}
        for node in other.node:
            node.input[:] = [names.get(name, name) for name in node.input]
            if node.op_type == "ZipMap":
                names[node.output[0]] = node.input[0]
            else:
                self._graph.node.append(node)
        self._graph.initializer.extend(other.initializer)
        return [names.get(spec.name, spec.name) for spec in other.output]

    def type_of(self, spec: Any) -> str:
        """The code of an input's numpy type, such as f4 or O."""
        return str(self._helper.tensor_dtype_to_np_dtype(spec.type.tensor_type.elem_type).str[1:])

    def finish(self, name: str, metadata: dict[str, str]) -> bytes:
        self._graph.name = name
        opsets = [self._helper.make_opsetid(*pair) for pair in OPSETS.items()]
        model = self._helper.make_model(
            self._graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="ensprune"
        )
        self._helper.set_model_props(model, metadata)
        return bytes(model.SerializeToString())

    def _named(self, value: Any) -> str:
        from onnx.numpy_helper import from_array

        if isinstance(value, str):
            return value
        name = f"#{len(self._graph.initializer)}"
        self._graph.initializer.append(from_array(np.asarray(value), name))
        return name

    def _type(self, dtype: Any) -> int:
        return int(self._helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def _tensor(self, name: str, dtype: Any, widths: tuple[int, ...]) -> Any:
        return self._helper.make_tensor_value_info(name, self._type(dtype), [None, *widths])
