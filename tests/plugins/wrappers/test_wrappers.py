"""Meta-estimators, against the same meta-estimator with its ensembles pruned by hand."""

import copy
import json
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from catboost import CatBoostClassifier
from helpers import answer, is_before, same, table
from sklearn import ensemble as e
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import StackingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from ensprune_core import EnspruneError, PrunedClassifier, curve, load, prune, save

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")


def forest():
    return e.RandomForestClassifier(12, random_state=0)


def booster():
    return e.GradientBoostingClassifier(n_estimators=12, random_state=0)


def regressor():
    return e.RandomForestRegressor(12, random_state=0)


def logged(inner):
    return TransformedTargetRegressor(inner, func=np.log1p, inverse_func=np.expm1)


def frozen(X, y):
    return FrozenEstimator(booster().fit(X[::-1] + 0.1, y[::-1]))


#: The kind of target, the number of ensembles inside, and the model for some rows.
MODELS = {
    "calibrated": (3, 2, lambda *_: CalibratedClassifierCV(forest(), cv=2)),
    "calibrated once": (
        2,
        1,
        lambda *_: CalibratedClassifierCV(booster(), method="isotonic", cv=2, ensemble=False),
    ),
    "calibrated, frozen": (2, 1, lambda *rows: CalibratedClassifierCV(frozen(*rows))),
    "fixed threshold": (2, 1, lambda *_: FixedThresholdClassifier(forest(), threshold=0.8)),
    "tuned threshold": (2, 1, lambda *_: TunedThresholdClassifierCV(booster(), cv=2)),
    "tuned, prefit": (
        2,
        1,
        lambda *rows: TunedThresholdClassifierCV(frozen(*rows).estimator, cv="prefit", refit=False),
    ),
    "transformed target": (0, 1, lambda *_: logged(regressor())),
    "one against the rest": (3, 3, lambda *_: OneVsRestClassifier(booster())),
    "one against one other": (2, 1, lambda *_: OneVsRestClassifier(forest())),
    "several labels": ("labels", 2, lambda *_: OneVsRestClassifier(forest())),
    "several targets": ("values", 2, lambda *_: MultiOutputRegressor(logged(regressor()))),
    "nested": (
        2,
        2,
        lambda *_: make_pipeline(
            StandardScaler(),
            FixedThresholdClassifier(
                CalibratedClassifierCV(
                    make_pipeline(
                        StandardScaler(), GridSearchCV(forest(), {"max_depth": [4]}, cv=2)
                    ),
                    cv=2,
                ),
                threshold=0.3,
            ),
        ),
    ),
}


def fitted(name):
    kind, _, make = MODELS[name]
    X, y, X_new, y_new = table(kind if isinstance(kind, int) else 0, 500)
    if kind == "values":
        y, y_new = (np.column_stack([t, 100 * (t - 14) ** 2]) for t in (y, y_new))
    if kind == "labels":  # The last label never occurs.
        y, y_new = (np.column_stack([t > 12, t > 16, t > 99]).astype(int) for t in (y, y_new))
    return make(X, y).fit(X, y), X_new, y_new


def ensembles_in(model):
    """Every fitted ensemble that the model's pickle would hold."""
    found = []

    class Walker(pickle.Pickler):
        def persistent_id(self, item):
            if isinstance(item, e.BaseEnsemble) and hasattr(item, "estimators_"):
                found.extend([item] * all(item is not other for other in found))
                return 0
            return None

    Walker(type("Sink", (), {"write": len})()).dump(model)
    return found


def folds_in(model):
    calibrated = model[-1].estimator_ if hasattr(model, "steps") else model
    return getattr(calibrated, "calibrated_classifiers_", [])


@pytest.mark.parametrize("name", MODELS)
def test_the_first_k_are_the_same_wrapper_around_the_first_k(name):
    model, X, y = fitted(name)
    by_hand = copy.deepcopy(model)
    for ensemble in ensembles_in(by_hand):
        ensemble.estimators_, ensemble.n_estimators = ensemble.estimators_[:3], 3
    small = prune(model, X, y, "early-stopping", 3)
    for own, refitted in zip(folds_in(by_hand), folds_in(small.export()), strict=True):
        own.calibrators = refitted.calibrators
    for ours in (small, small.export()):
        same(answer(ours, X), answer(by_hand, X))
        same(ours.predict(X), by_hand.predict(X))


@pytest.mark.grid
@pytest.mark.filterwarnings("ignore:Label 2 is present in all|Label not 2")
@pytest.mark.parametrize("method", ["distil(rows=2000)", "reduce-error"])
@pytest.mark.parametrize("name", MODELS)
def test_a_wrapped_model_shrinks_exports_and_saves(name, method, tmp_path):
    model, X, y = fitted(name)
    before, count = joblib.hash(answer(model, X)), MODELS[name][1]
    small = prune(model, X, y, method, 3, random_state=0)
    native = small.export()
    assert type(native) is type(model) and b"ensprune" not in pickle.dumps(native)
    assert [len(ensemble.estimators_) for ensemble in ensembles_in(native)] == [3] * count
    selections, trees = (part if count > 1 else [part] for part in (small.selection_, small.trees_))
    assert list(map(len, selections)) == [len(one.members) for one in trees] == [3] * count
    assert joblib.hash(answer(model, X)) == before
    save(small, tmp_path / "model")
    save(small.selection_, tmp_path / "selection")
    again = prune(model, X, selection=load(tmp_path / "selection"))
    for twin in (native, load(tmp_path / "model"), pickle.loads(pickle.dumps(small)), again):
        same(answer(twin, X), answer(small, X))
        same(twin.predict(X), small.predict(X))


@pytest.mark.parametrize("method", ["distil(rows=2000)", "top-k"])
def test_budgets_count_for_all_ensembles_together(method):
    model, X, y = fitted("calibrated")
    small = prune(model, X, y, method, max_nodes=400, random_state=0)
    assert 250 < sum(t.tree_.node_count for f in ensembles_in(small.export()) for t in f) <= 400
    limit = len(pickle.dumps(model)) // 3
    small = prune(model, X, y, method, max_bytes=limit, random_state=0)
    assert limit / 2 < len(pickle.dumps(small.export())) <= limit
    small = prune(model, X, y, method, max_cost=6, costs=np.ones(12), random_state=0)
    assert list(map(len, small.selection_)) == [3, 3]


def test_a_tolerance_and_a_curve_count_the_wrappers_own_labels():
    X, y, X_new, y_new = table(2, 2400)
    model = FixedThresholdClassifier(forest(), threshold=0.95).fit(X, y)
    scores = curve(model, X, y, "early-stopping", [1], test=(X_new, y_new)).iloc[0]
    assert scores["full"] == model.score(X_new, y_new) < model.estimator_.score(X_new, y_new) - 0.05
    # One tree is worse than the forest, but better than the forest held to near unanimity.
    small = prune(model, X_new, y_new, "early-stopping", tolerance=0.02, random_state=0)
    assert len(small.selection_) == 1 and small.selection_.details["tolerance"]["met"]


def test_a_fixed_threshold_around_a_fitted_model_needs_no_fit(tmp_path):
    X, y, X_new, _ = table(2)
    model = FixedThresholdClassifier(forest().fit(X, y), threshold=0.8)
    if not hasattr(model, "classes_"):
        pytest.skip("In this scikit-learn, it cannot predict before its own fit.")
    for method in ("auto", "early-stopping"):
        save(prune(model, X, y, method, 4, random_state=0), tmp_path / "small.ens")
        small = load(tmp_path / "small.ens")
        is_second = small.export().estimator.predict_proba(X_new)[:, 1] >= 0.8
        same(small.predict(X_new), model.classes_[is_second.astype(int)])
    with pytest.raises(EnspruneError, match="not fitted"):
        prune(FixedThresholdClassifier(forest(), threshold=0.8), X, y)


def test_an_unfitted_wrapper_is_trained_and_pruned():
    X, y, X_new, y_new = table()
    for method in ("auto", "reduce-error"):
        model = PrunedClassifier(CalibratedClassifierCV(forest(), cv=2), method, 4, random_state=0)
        assert model.fit(X, y).score(X_new, y_new) > 0.5 and len(model.selection_) == 2


def test_samplers_act_only_in_training(tmp_path):
    imblearn = pytest.importorskip("imblearn")
    X, y, X_new, y_new = table(2)
    steps = (StandardScaler(), imblearn.over_sampling.SMOTE(random_state=0), forest())
    model = imblearn.pipeline.make_pipeline(*steps).fit(X[:120], y[:120])
    small = prune(model, X_new, y_new, "early-stopping", 12)
    save(small, tmp_path / "model")
    assert type(small.export()) is type(model) and len(small.export()) == 3
    for twin in (small, small.export(), load(tmp_path / "model")):
        same(twin.predict_proba(X_new), model.predict_proba(X_new))
    assert PrunedClassifier(model.__sklearn_clone__(), size=3).fit(X, y).score(X_new, y_new) > 0.6


def test_what_cannot_be_done_inside_a_wrapper_is_explained():
    model, X, y = fitted("calibrated")
    with pytest.raises(EnspruneError, match="Leave out fusion"):
        prune(model, X, y, size=2, fusion="majority")
    with pytest.raises(EnspruneError, match="no out-of-bag rows"):
        prune(model, X, y, "top-k", validation="oob")
    with pytest.raises(EnspruneError, match="Unsupported model type LogisticRegression"):
        prune(CalibratedClassifierCV(LogisticRegression()).fit(X, y), X)


@pytest.mark.parametrize("name", ["nested", "one against the rest", "transformed target"])
def test_the_command_line_prunes_and_predicts(name, cli, tmp_path):
    model, X, y = fitted(name)
    (tmp_path / "big.pkl").write_bytes(pickle.dumps(model))
    pd.DataFrame(X[::2]).assign(target=y[::2]).to_csv("select.csv", index=False)
    X, y = X[1::2], y[1::2]
    pd.DataFrame(X).assign(target=y).to_csv("data.csv", index=False)
    flags = ("--model", "big.pkl", "--trust", "--test", "data.csv", "--size", 3, "--json")
    result = json.loads(
        cli("prune", "select.csv", *flags, "--out", "m.ens", "--report", "r.html").out
    )
    small = load("m.ens")
    assert result["test"]["full"] == pytest.approx(model.score(X, y))
    assert result["test"]["pruned"] == pytest.approx(small.score(X, y))
    printed = np.array(cli("predict", "m.ens", "data.csv").out.split()[1:])
    same(printed.astype(small.predict(X).dtype), small.predict(X))


def three_parts(classes):
    X, y, X_test, y_test = table(classes, 6000)
    return (X[:1500], y[:1500]), (X[1500:], y[1500:]), (X_test, y_test)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "ensemble",
    [e.AdaBoostClassifier(), e.HistGradientBoostingClassifier(max_iter=60)],
    ids=["adaboost", "histogram"],
)
@pytest.mark.long
def test_a_calibrated_model_stays_as_calibrated_as_new_labels_would_make_it(
    ensemble, classes, method
):
    if method == "temperature" and is_before(sklearn, "1.8"):
        pytest.skip("this scikit-learn has no temperature scaling")
    train, new, test = three_parts(classes)
    train, new, test = ((X, np.unique_inverse(y)[1]) for X, y in (train, new, test))

    def calibrated(model):
        return CalibratedClassifierCV(FrozenEstimator(model), method=method).fit(*new)

    def brier(model):
        return np.mean((model.predict_proba(test[0]) - np.eye(classes)[test[1]]) ** 2)

    model = calibrated(ensemble.fit(*train))
    before = brier(model)
    small = prune(model, train[0], method="early-stopping", size=6)
    by_labels = calibrated(small.export().calibrated_classifiers_[0].estimator.estimator)
    assert brier(small) < brier(by_labels) + 0.003 and brier(model) == before
    with pytest.raises(EnspruneError, match="5 rows are too few"):
        prune(model, train[0][:5], method="early-stopping", size=6)


@pytest.mark.parametrize("positive", ["ant", "bee"])
def test_a_tuned_threshold_follows_scores_that_fewer_rounds_have_narrowed(positive):
    train, new, test = three_parts(2)
    booster = FrozenEstimator(e.HistGradientBoostingClassifier(max_iter=60).fit(*train))
    scoring = make_scorer(fbeta_score, beta=4, pos_label=positive)
    model = TunedThresholdClassifierCV(booster, scoring=scoring, cv="prefit", refit=False).fit(*new)
    small = prune(model, new[0], method="early-stopping", size=5)
    assert np.mean(small.predict(test[0]) == model.predict(test[0])) > 0.85


def test_a_threshold_tuned_on_a_model_without_probabilities():
    X, y, X_new, y_new = table(2, 1000)
    trees = [(f"d{d}", DecisionTreeClassifier(max_depth=d, random_state=0)) for d in (3, 4, 5)]
    model = TunedThresholdClassifierCV(StackingClassifier(trees, RidgeClassifier()), cv=2).fit(X, y)
    small = prune(model, X_new, y_new, size=2, random_state=0)
    assert small.predict(X).tolist() == small.export().predict(X).tolist()
    assert np.mean(small.predict(X_new) == model.predict(X_new)) > 0.85


def test_a_multi_label_booster_that_was_given_one_label_is_refused():
    X = np.random.default_rng(0).normal(size=(200, 3))
    booster = CatBoostClassifier(
        5, loss_function="MultiLogloss", verbose=0, allow_writing_files=False
    )
    with pytest.raises(EnspruneError, match="cannot prune it safely"):
        prune(MultiOutputClassifier(booster).fit(X, 1 * (X[:, :2] > 0)), X, size=2)
