"""Graph builders."""

from ensprune_core import Component

from . import builders

COMPONENTS: dict[str, type[Component]] = {
    "threshold": builders.Threshold,
    "multi-threshold": builders.MultiThreshold,
    "nearest": builders.Nearest,
}
