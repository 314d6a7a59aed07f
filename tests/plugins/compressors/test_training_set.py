import numpy as np
import pytest
from scipy.sparse import csr_matrix
from scipy.special import expit
from sklearn import ensemble as e

from ensprune_core import RunContext, prune
from ensprune_core.registry.matching import adapter_for
from ensprune_plugins.compressors.training_set import TrainingSet

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(50, 3)), RNG.integers(2, size=50)


def made(model, rows, count, **options):
    trees = adapter_for(model).to_trees(model)
    context = RunContext(rng=np.random.default_rng(0), objective=None)
    return TrainingSet.make(trees, rows, np.ones(rows.shape[0]), count, context, **options)


@pytest.mark.parametrize("container", [np.asarray, csr_matrix])
def test_groups_of_trees_take_turns_to_label_the_rows(container):
    forest = e.RandomForestClassifier(130, random_state=0).fit(X, Y)
    votes = np.array([tree.predict_proba(X) for tree in forest])
    expected = [votes[row % 2 :: 2, row].mean(axis=0) for row in range(50)]
    data = made(forest, container(X), 100, takes_turns=True)
    assert data.scores[:50] == pytest.approx(np.array(expected))


def test_a_real_rows_label_is_mixed_with_its_target():
    booster = e.GradientBoostingClassifier(n_estimators=5).fit(X, Y)
    data = made(booster, X, 60, targets=(Y, 0.25))
    assert expit(data.scores[:50, 0]) == pytest.approx(
        0.75 * booster.predict_proba(X)[:, 1] + Y / 4
    )
    booster = e.GradientBoostingRegressor(n_estimators=5).fit(X, Y)
    data = made(booster, X, 60, targets=(Y, 0.25))
    assert data.scores[:50, 0] == pytest.approx(0.75 * booster.predict(X) + Y / 4)
    assert len(data.scores) == 60


def test_sharpened_labels_leave_the_model_no_surer_than_it_was():
    rows, noise = RNG.normal(size=(2, 2000, 3)), RNG.random(2000) < 0.25
    forest = e.RandomForestClassifier(64, min_samples_leaf=30, random_state=0)
    forest.fit(rows[0], (rows[0, :, 0] > 0) ^ noise)
    method = "regrow(rows=6000, form=additive)"
    small = prune(forest, rows[0], method=method, max_nodes=150, random_state=0)
    sure, full = (m.predict_proba(rows[1]).max(axis=1).mean() for m in (small, forest))
    assert sure == pytest.approx(full, abs=0.02)


def test_unseen_targets_let_retraining_win_where_the_model_is_out_of_date():
    rows = RNG.normal(size=(3, 3000, 3))
    booster = e.HistGradientBoostingRegressor(max_iter=40).fit(
        rows[0], rows[0, :, 0] + rows[0, :, 1] / 9
    )
    small = prune(booster, rows[1], rows[1, :, :2].sum(axis=1), max_nodes=250, random_state=0)
    scores = small.selection_.details["candidates"]
    assert sorted(scores, key=scores.get) == ["retrain", "regrow", "early-stopping"]
