import numpy as np
import pytest
from scipy.sparse import csr_matrix
from sklearn.ensemble import RandomForestClassifier

from ensprune_core import RunContext, resolve
from ensprune_plugins.compressors.mixes import Mix
from ensprune_plugins.compressors.training_set import TrainingSet


def made(forest, X, count, mix):
    trees = resolve("sklearn-forest", "adapter").to_trees(forest)
    context = RunContext(rng=np.random.default_rng(0), objective=None)
    return TrainingSet.make(trees, X, np.ones(X.shape[0]), count, mix, context)


@pytest.mark.parametrize("container", [np.asarray, csr_matrix])
def test_groups_of_trees_take_turns_to_label_the_rows(container):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 3))
    forest = RandomForestClassifier(13, random_state=0).fit(X, rng.integers(3, size=50))
    votes = np.array([tree.predict_proba(X) for tree in forest])
    expected = [votes[row % 3 :: 3, row].mean(axis=0) for row in range(50)]
    data = made(forest, container(X), 100, Mix(0.3, 0.15, labelling_trees=4))
    assert data.scores[:50] == pytest.approx(np.array(expected))


def test_a_synthetic_row_inherits_a_fifth_of_its_label():
    """Both real rows are of class 0. Of their mixtures, only (1, 1) is of class 1."""
    corners = np.tile([[0.0, 0], [0, 1], [1, 0], [1, 1]], (10, 1))
    forest = RandomForestClassifier(4, bootstrap=False).fit(corners, corners.min(axis=1))
    data = made(forest, corners[1:3], 200, Mix(0.3, 0.15, inherited=0.2))
    is_class_1 = data.rows.min(axis=1) == 1
    assert is_class_1.any()
    assert data.scores[:, 1] == pytest.approx(0.8 * is_class_1)
    assert data.model_scores[:, 1] == pytest.approx(1.0 * is_class_1)
