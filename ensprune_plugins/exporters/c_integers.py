"""A C header for a chip with no floating-point unit."""

import math

import attrs
import numpy as np

from ensprune_core import Array, EnspruneError, TreeEnsemble

from .c import CHeader, header, tables_in
from .c_tables import CATEGORICAL, Tables, summed_scores, tables_of
from .scores import Scores

_LARGEST, _HIGHEST_SUM = 2**31 - 1, 2**30


@attrs.frozen(eq=False)
class Units:
    """An input is its value times its entry of `scales`, and a sum is its score times `score`."""

    scales: Array
    score: float
    cut: int


@attrs.define(kw_only=True)
class IntegerHeader(CHeader):
    """The C header with 32-bit integers for inputs and sums, and no `math.h`.

    Each feature is given times a power of ten, which keeps its `decimals`. The header gives the
    label of a classifier, or a regressor's value times a scale.
    """

    exits_early = False
    rounds_input = True

    decimals: tuple[int, ...] = attrs.field(default=(), converter=tuple)

    def write(self, trees: TreeEnsemble, name: str) -> bytes:
        scores = Scores.of(trees)
        if trees.classes is None and trees.link != "identity":
            raise EnspruneError(
                f"This model's values pass through the function '{trees.link}', which needs "
                "floating point. Export it without integers."
            )
        units = self._units(trees, scores)
        tables = _in_units(tables_of(trees, scores), trees, scores, units)
        return header(name, trees, scores, tables, real="int32_t", units=units)

    def run(self, content: bytes, trees: TreeEnsemble, X: Array) -> tuple[Array | None, Array]:
        units = self._units(trees, scores := Scores.of(trees))
        X = (X * units.scales).round().clip(-_LARGEST, _LARGEST)
        total = summed_scores(tables_in(content), scores, X) / units.score
        labels = None if trees.classes is None else trees.classes[scores.decide(total)]
        return labels, scores.predict(total)

    def size(self, trees: TreeEnsemble) -> int:
        return super().size(attrs.evolve(trees, float32=True)) + 8 * len(trees.missing_values)

    def _units(self, trees: TreeEnsemble, scores: Scores) -> Units:
        powers = np.array(self.decimals or [0] * trees.n_features)
        powers[[tree.feature[node] for tree in scores.trees for node in tree.categories]] = 0
        # Four times, as quantised leaves are stored above their lowest, and two classes subtract.
        bound = sum(np.abs(tree.values[tree.is_leaf]).max() for tree in scores.trees)
        bound += scores.divisor * (np.abs(scores.intercept).max() + abs(scores.cut))
        score = scores.divisor * 2.0 ** math.floor(math.log2(_HIGHEST_SUM / (4 * bound + 1e-20)))
        return Units(10.0**powers, score, math.floor(scores.cut * score))


def _in_units(tables: Tables, trees: TreeEnsemble, scores: Scores, units: Units) -> Tables:
    """A mean is not divided: the scale of its sum is that many times as large."""

    def integers(values: Array) -> Array:
        return np.asarray(values.clip(-_LARGEST, _LARGEST).astype(np.int32))

    tests, limits = tables["test"].astype(int), tables["threshold"].astype(float)
    is_set = (tests & CATEGORICAL > 0) & ("sets" in tables)
    scales = units.scales[tests >> (2 if "sets" in tables else 1)]
    own = "step" if "step" in tables else "leaf"
    tables = tables | {
        "threshold": integers(np.where(is_set, limits, np.floor(limits * scales))),
        own: integers((tables[own].astype(float) * units.score / scores.divisor).round()),
        "intercept": integers((tables["intercept"].astype(float) * units.score).round()),
    }
    if "gaps" in tables:
        gaps = np.resize(tables["gaps"], (trees.n_features, 2)) * units.scales[:, None]
        tables["gaps"] = integers(gaps.round().ravel())
    return tables
