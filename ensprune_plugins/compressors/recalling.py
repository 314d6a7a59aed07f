"""The training targets that a model remembers, and how far to trust them.

A fully grown tree returns the exact target of each row in its bootstrap sample. That is 63% of the
trees for any training row, so their majority knows the target, which their mean blurs.
"""

from collections.abc import Sequence

import numpy as np

from ensprune_core import Array, TreeEnsemble, shares

from ..refiners.leaves import uncertainty

_OUT_OF_BAG = 1 / np.e
_LONGEST_STEP = 0.5
#: Classes are fully trusted up to the first out-of-bag error, and least from the second.
_ERRORS = (0.06, 0.12)
_FEW_DISPUTED = 0.05
#: The power to which the odds of a real row's classes are raised.
_FOREST_POWER, _BOOSTER_POWER = 3, 2


def recalled(trees: TreeEnsemble, reached: Sequence[Array], scores: Array) -> Array:
    """The real rows' scores, moved towards the class or the value that the model gives them."""
    if trees.classes is None:
        return scores + towards_remembered(trees, reached, scores)
    return shares(scores**_FOREST_POWER) if trees.merge == "mean" else _BOOSTER_POWER * scores


def trust_in_classes(probabilities: Array) -> float:
    """From 0 to 1, how cleanly the classes that a forest gives some rows are separated.

    Where a training row wins by less than the 63% of trees that saw it, the other trees get it
    wrong. So the share of such rows is the out-of-bag error. Unseen rows count as less clean.
    """
    doubt = uncertainty(probabilities)
    if np.mean(doubt > 1e-9) < _FEW_DISPUTED:  # Without a bootstrap, noise is unanimous too.
        return 0.5
    return float(np.interp(np.mean(doubt > _OUT_OF_BAG), _ERRORS, (1, 0)))


def towards_remembered(trees: TreeEnsemble, reached: Sequence[Array], scores: Array) -> Array:
    """What to add to the rows' scores, to move them towards the value that most trees give them.

    `reached` has the rows' leaves in the first trees. A row with no such value stays.
    """
    steps = np.zeros_like(scores)
    if trees.merge == "mean" and len(trees.members[0]) == 1:
        for output, own in enumerate(scores.T):
            pairs = zip(trees, reached, strict=False)
            values = np.array([tree.values[leaves, output] for tree, leaves in pairs])
            middle = np.median(values, axis=0)
            has_majority = np.isclose(values, middle, rtol=1e-12, atol=0).mean(axis=0) > 0.5
            gaps = has_majority * (middle + trees.intercept[output] - own)
            steps[:, output] = gaps * _trusted_part(gaps, own + gaps)
    return steps


def _trusted_part(gaps: Array, targets: Array) -> float:
    """Noisy targets are trusted no further than the forest's out-of-bag R².

    On training rows, the gaps up and down cancel. On others, a majority is only a common target,
    such as a count of 0, and would bias the result. So the part that does not cancel is left out.
    """
    if not gaps.any() or not targets.var():
        return 0.0
    explained = 1 - np.mean((gaps / _OUT_OF_BAG) ** 2) / targets.var()
    cancelling = 1 - abs(gaps.sum()) / np.abs(gaps).sum()
    return float(np.clip(explained, 0, _LONGEST_STEP) * cancelling)
