"""Exporters."""

from ensprune_core import Component

from . import c, onnx

COMPONENTS: dict[str, type[Component]] = {"c": c.CHeader, "onnx": onnx.Onnx}
