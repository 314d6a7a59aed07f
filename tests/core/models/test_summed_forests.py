"""XGBoost's and LightGBM's regression forests keep their range, although they are sums."""

import attrs
import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.metrics import r2_score

from ensprune_core import Compressor, EnspruneError, load, prune, save

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(3000, 4))
COUNTS = RNG.poisson(np.exp(1 + ROWS[:, 0] / 2 + ROWS[:, 1] / 2) * (ROWS[:, 2] > 0))
X, X_NEW, X_TEST = np.split(ROWS, 3)
Y, Y_NEW, _ = np.split(COUNTS, 3)
FORESTS = {
    "xgboost": xgboost.XGBRFRegressor(n_estimators=40),
    "lightgbm": lightgbm.LGBMRegressor(
        boosting_type="rf", n_estimators=40, subsample=0.6, subsample_freq=1, verbose=-1
    ),
}


@pytest.fixture(scope="module", params=FORESTS)
def forest(request):
    return FORESTS[request.param].fit(X, Y)


@pytest.mark.parametrize(
    "options", [{}, {"size": 4}, {"max_nodes": 200}, {"y": Y_NEW, "tolerance": 0.2}]
)
def test_a_count_is_never_negative(forest, options, tmp_path):
    small = prune(forest, X_NEW, random_state=0, **options)
    counts = small.predict(X_TEST)
    assert len(small.selection_) < 40 and counts.min() > -1e-5
    assert r2_score(forest.predict(X_TEST), counts) > 0.9
    save(small.selection_, tmp_path / "kept.json")
    again = prune(forest, X_NEW, selection=load(tmp_path / "kept.json"))
    for model in (small.export(), again):
        np.testing.assert_allclose(model.predict(X_TEST), counts, atol=1e-4)


@pytest.mark.parametrize("method", ["distil", "regrow"])
def test_with_room_for_every_tree_it_stays_as_it_is(forest, method):
    whole = prune(forest, X_NEW, method=method, size=40)
    np.testing.assert_allclose(whole.predict(X_TEST), forest.predict(X_TEST), atol=1e-4)


def test_a_compressor_cannot_change_the_link(forest):
    @attrs.define
    class Relinked(Compressor):
        needs_targets, imitates = False, True

        def compress(self, trees, X, y, row_weights, budget, context):
            return attrs.evolve(trees, members=trees.members[:2], merge="sum", link="exp")

    with pytest.raises(EnspruneError, match="another link"):
        prune(forest, X_NEW, method=Relinked(), size=2)
