"""The folds within the selection rows."""

import attrs
import numpy as np
import pytest

from ensprune_core import PoolOutputs, Pruner, Selection, resolve, select


@pytest.mark.parametrize("classifies", [True, False])
def test_a_group_is_on_one_side_of_each_fold(classifies):
    seen = []

    @attrs.define(kw_only=True)
    class Watching(Pruner):
        def select(self, outputs, size, judge, rng):
            seen.append(outputs.groups)
            return Selection([0])

    rng = np.random.default_rng(0)
    groups, y = rng.permutation(np.arange(600) // 10), rng.integers(2, size=600)
    build = PoolOutputs.from_labels if classifies else PoolOutputs.from_values
    outputs = build(rng.integers(2, size=(5, 600)), y, groups=groups)
    pruner = resolve("cross-validated", Pruner).set_params(pruners=["top-k", Watching()])
    select(outputs, pruner, 2, random_state=0)
    assert [np.unique(own, return_counts=True)[1].tolist() for own in seen[:5]] == [[10] * 48] * 5


def test_rows_without_weight_are_as_good_as_absent():
    """With them, a block would have no rare row that counts, and so no ROC curve."""
    rng, y = np.random.default_rng(0), np.arange(400) % 10 == 0
    chances, counts = 0.6 * rng.random((6, 400)) + 0.3 * y, rng.random(400) < 0.6
    weighted = PoolOutputs.from_probabilities(chances, y, row_weights=counts)
    found, expected = (
        select(own, "cross-validated", objective="roc-auc", random_state=0)
        for own in (weighted, weighted.rows(counts))
    )
    assert found.indices.tolist() == expected.indices.tolist()
