"""The training targets that a regression forest remembers.

A fully grown tree returns the exact target of each row in its bootstrap sample. That is 63% of the
trees for any training row, so their majority knows the target, which their mean blurs.
"""

from collections.abc import Sequence

import numpy as np

from ensprune_core import Array, TreeEnsemble

_OUT_OF_BAG = 1 / np.e
_LONGEST_STEP = 0.5


def towards_remembered(trees: TreeEnsemble, reached: Sequence[Array], scores: Array) -> Array:
    """What to add to the rows' scores, to move them towards the value that most trees give them.

    `reached` has the rows' leaves in the first trees. A row with no such value stays.
    """
    steps = np.zeros_like(scores)
    if trees.merge == "mean" and len(trees.members[0]) == 1:
        for output, own in enumerate(scores.T):
            pairs = zip(trees, reached, strict=False)
            values = np.array([tree.values[leaves.astype(int), output] for tree, leaves in pairs])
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
