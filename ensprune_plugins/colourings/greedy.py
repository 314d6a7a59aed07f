"""The two fast colourings. Both give exactly networkx's colours."""

from typing import ClassVar

import attrs
import numpy as np

from ensprune_core import Array, Colouring

from .._kernels.colouring import greedy_colours


class _Greedy(Colouring):
    _by_saturation: ClassVar[bool]
    cost = "L²"

    def colour(self, adjacent: Array, rng: np.random.Generator) -> Array:
        return np.asarray(self.colour_many(adjacent[None], rng)[0])

    def colour_many(self, graphs: Array, rng: np.random.Generator) -> Array:
        return greedy_colours(np.asarray(graphs), self._by_saturation)


@attrs.define(kw_only=True)
class Dsatur(_Greedy):
    """Colours next the member whose neighbours have the most colours."""

    _by_saturation = True
    reference = "Brélaz 1979"


@attrs.define(kw_only=True)
class WelshPowell(_Greedy):
    """Colours the members in order of falling degree."""

    _by_saturation = False
    reference = "Welsh and Powell 1967"
