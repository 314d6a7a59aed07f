"""Isolation forests, and forests of several labels."""

import numpy as np
import onnxruntime
import pytest
from compiled import needs_gcc, predicted
from helpers import same
from scipy import sparse
from scipy.stats import spearmanr
from sklearn.ensemble import ExtraTreesClassifier, IsolationForest, RandomForestClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier

from ensprune_core import EnspruneError, curve, evaluate, load, prune, save

rng = np.random.default_rng(0)
X = rng.normal(size=(5000, 4)) * np.where(rng.random((5000, 1)) < 0.05, 3, 1)
Y = (X[:, :3] + 0.3 * X[:, 3:] + rng.normal(0, 0.3, (5000, 3)) > 0).astype(int)
X, NEW, Y, Y_NEW = X[:1500], X[1500:], Y[:1500], Y[1500:]


@pytest.mark.parametrize("options", [{"contamination": 0.05}, {"max_features": 3}])
def test_fewer_trees_keep_the_scores_and_the_share_of_outliers(options, tmp_path):
    forest = IsolationForest(random_state=0, **options).fit(X)
    small = prune(forest, X, size=12, random_state=0)
    native, first = small.export(), prune(forest, X, selection=range(12)).export()
    assert type(native) is IsolationForest and len(native.estimators_) == 12
    for rows in (NEW, rng.uniform(-8, 8, (500, 4))):  # Also far from any row that it was given.
        own, other = (
            spearmanr(model.score_samples(rows), forest.score_samples(rows))[0]
            for model in (native, first)
        )
        assert own > max(other, 0.85)
    assert np.mean(native.predict(X) < 0) == pytest.approx(np.mean(forest.predict(X) < 0), rel=0.1)
    save(small, tmp_path / "small")
    same(load(tmp_path / "small").predict(NEW), native.predict(NEW))
    same(small.decision_function(NEW), native.decision_function(NEW))
    assert evaluate(small, forest, NEW, forest.predict(NEW)).loc["accuracy", "pruned"] > 0.98


def test_all_trees_give_the_forests_own_scores():
    forest = IsolationForest(n_estimators=10, max_features=0.5, random_state=0).fit(X)
    same(
        prune(forest, X, selection=range(10)).export().score_samples(NEW), forest.score_samples(NEW)
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("seed", range(4))
def test_rows_on_the_threshold_stay_inliers(seed, form):
    rows = form(X[:300, :2].round().clip(-1, 1))
    forest = IsolationForest(n_estimators=9, contamination=0.2, random_state=seed).fit(rows)
    assert np.mean(forest.decision_function(rows) == 0) > 0.02
    small = prune(forest, rows, selection=range(9))
    exec(small.to_python(rows), module := {})
    for predict in (small.predict, small.export().predict, module["predict"]):
        assert predict(rows).tolist() == forest.predict(rows).tolist()


def test_a_curve_asks_for_the_targets_of_its_test_rows():
    with pytest.raises(EnspruneError, match="needs the test rows' targets"):
        curve(IsolationForest(n_estimators=4).fit(X), X, test=(NEW, None))


@needs_gcc
def test_an_isolation_forest_exports_like_the_others(tmp_path):
    forest = IsolationForest(n_estimators=30, random_state=0).fit(X)
    small = prune(forest, X, max_bytes=5000, format="c", random_state=0)
    rows, native = NEW.astype(np.float32), small.export()
    labels, shares = onnxruntime.InferenceSession(small.to_onnx(X).SerializeToString()).run(
        None, {"X": rows}
    )
    same(labels, native.predict(rows))
    same(native.offset_ * shares[:, 0] / shares[:, 1], native.score_samples(rows), 1e-5)
    same(predicted(tmp_path, small.to_c(X), rows)[1], shares, 1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"size": 8},
        {"size": 3, "method": "regrow(rows=4000)"},
        {"max_nodes": 400, "method": "regrow(rows=4000)"},
        {"y": Y_NEW, "size": 8, "method": "reduce-error"},
    ],
)
@pytest.mark.parametrize("wrap", [lambda forest: forest, MultiOutputClassifier])
def test_a_forest_of_several_labels_keeps_them(wrap, options, tmp_path):
    model = wrap(ExtraTreesClassifier(24, max_depth=7, random_state=0)).fit(X, Y)
    small = prune(model, NEW, random_state=0, **options)
    native = small.export()
    assert type(native) is type(model) and np.mean(small.predict(NEW) == model.predict(NEW)) > 0.94
    shares = np.array(native.predict_proba(NEW))
    assert shares.min() >= 0 and np.allclose(shares.sum(axis=2), 1)
    save(small, tmp_path / "small")
    same(load(tmp_path / "small").predict_proba(NEW), shares[:, :, 1].T)
    same(small.predict(NEW), native.predict(NEW))


def test_its_python_module_gives_labels_as_the_model_does():
    forest = RandomForestClassifier(5, random_state=0).fit(X, Y)
    exec(prune(forest, X, selection=range(5)).to_python(X), module := {})
    assert module["predict"](NEW).tolist() == forest.predict(NEW).tolist()
    same(module["predict_proba"](NEW), np.array(forest.predict_proba(NEW))[:, :, 1].T)


def test_its_graph_gives_each_labels_probability():
    small = prune(RandomForestClassifier(6, random_state=0).fit(X, Y), X, selection=[0, 2])
    session = onnxruntime.InferenceSession(small.to_onnx(X).SerializeToString())
    same(session.run(None, {"X": NEW.astype(np.float32)})[0], small.predict_proba(NEW), 1e-6)


@pytest.mark.parametrize("wrap", [lambda forest: forest, MultiOutputClassifier])
def test_several_targets_with_more_classes_are_refused(wrap):
    with pytest.raises(EnspruneError, match="not all are labels of 0 or 1"):
        prune(wrap(RandomForestClassifier(3)).fit(X, Y + Y[:, :1]), X, size=1)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda forest: forest,
        lambda forest: OneVsRestClassifier(FixedThresholdClassifier(forest, threshold=0.3)),
    ],
)
def test_several_labels_are_scored_as_scikit_learn_does(wrap, monkeypatch):
    monkeypatch.setattr("ensprune_core.selection.paired._PARTS", 5)  # It reads no interval.
    model = wrap(RandomForestClassifier(8, max_depth=4, random_state=0)).fit(X, Y)
    small, weights = prune(model, NEW, selection=[1, 2]), 1 + np.arange(len(NEW)) % 2
    names = ["accuracy", "f1_micro", "f1_macro", "average_precision"]
    scores = evaluate(small, model, NEW, Y_NEW, [*names, "agreement"], sample_weight=weights)
    for name in names:
        expected = get_scorer(name)(small.export(), NEW, Y_NEW, sample_weight=weights)
        assert scores.loc[name, "pruned"] == pytest.approx(expected, abs=1e-3)
    agrees = (small.predict(NEW) == model.predict(NEW)).all(axis=1)
    assert scores.loc["agreement", "pruned"] == pytest.approx(np.average(agrees, weights=weights))
    assert evaluate(small, model, NEW, Y_NEW).index[:2].tolist() == ["f1_micro", "accuracy"]


@pytest.mark.parametrize("objective", ["accuracy", "f1_micro", "neg_log_loss"])
def test_an_objective_judges_each_labels_own_ensemble_and_never_all_labels(objective):
    forest = RandomForestClassifier(8, max_depth=4, random_state=0)
    each, joint = OneVsRestClassifier(forest).fit(X, Y), forest.fit(X, Y)
    rows = NEW[:300], Y_NEW[:300]
    assert len(prune(each, *rows, objective=objective, random_state=0).selection_) == 3
    for model, limit in ((each, {"tolerance": 0.05}), (joint, {"size": 2})):
        with pytest.raises(EnspruneError, match="several labels is judged by the squared error"):
            prune(model, *rows, objective=objective, **limit)


def test_labels_in_a_sparse_matrix_are_like_those_in_an_array(monkeypatch):
    monkeypatch.setattr("ensprune_core.selection.paired._PARTS", 5)
    found = []
    for form in (np.asarray, sparse.csr_matrix):
        model = OneVsRestClassifier(RandomForestClassifier(8, random_state=0)).fit(X, form(Y))
        small = prune(model, NEW[:500], form(Y_NEW[:500]), "top-k", 3)
        scores = evaluate(small, model, NEW[500:], form(Y_NEW[500:]))
        found.append(np.append(small.predict(NEW), scores.iloc[0][["pruned", "full"]].tolist()))
    same(*found)
