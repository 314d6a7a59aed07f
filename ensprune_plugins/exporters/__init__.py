"""Exporters."""

from ensprune_core import Component

from . import c, c_integers, onnx, python

COMPONENTS: dict[str, type[Component]] = {
    "c": c.CHeader,
    "c-integers": c_integers.IntegerHeader,
    "onnx": onnx.Onnx,
    "python": python.PythonModule,
}
