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
