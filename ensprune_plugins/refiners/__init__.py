"""Refiners."""

from ensprune_core import Component

from . import distil, leaf_refinement

COMPONENTS: dict[str, type[Component]] = {
    "distil": distil.Distil,
    "leaf-refinement": leaf_refinement.LeafRefinement,
}
