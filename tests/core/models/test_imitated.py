"""New trees in place of any ensemble."""

import pickle
import time
import zipfile

import joblib
import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import xgboost
from compiled import needs_gcc, predicted
from helpers import answer, same, table
from scipy import sparse
from sklearn import ensemble as e
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from ensprune_core import (
    EnspruneError,
    NoNativeFormError,
    PrunedClassifier,
    TreeEnsemble,
    evaluate,
    load,
    prune,
    route,
    save,
)

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")

QUICK = "regrow(rows=4000)"


def members(classifies=True):
    if classifies:
        return [("linear", LogisticRegression()), ("near", KNeighborsClassifier(15))]
    return [("linear", Ridge()), ("near", KNeighborsRegressor(15))]


BLENDS = {
    "soft vote": (3, lambda: e.VotingClassifier(members(), voting="soft", weights=[1, 2])),
    "hard vote": (2, lambda: e.VotingClassifier([*members(), ("bayes", GaussianNB())])),
    "stack": (3, lambda: e.StackingClassifier(members(), cv=2)),
    "bagging": (2, lambda: e.BaggingClassifier(GaussianNB(), 5, random_state=0)),
    "adaboost": (2, lambda: e.AdaBoostClassifier(n_estimators=20, random_state=0)),
    "calibrated": (2, lambda: CalibratedClassifierCV(e.BaggingClassifier(GaussianNB(), 3), cv=2)),
    "pipeline": (2, lambda: make_pipeline(StandardScaler(), e.StackingClassifier(members(), cv=2))),
    "mean": (0, lambda: e.VotingRegressor(members(False))),
    "regression stack": (0, lambda: e.StackingRegressor(members(False), cv=2)),
}


def closeness(small, model, X):
    own, full = small.predict(X), model.predict(X)
    return r2_score(full, own) if full.dtype.kind == "f" else np.mean(own == full)


@pytest.mark.parametrize("name", BLENDS)
def test_any_ensemble_becomes_one_sum_of_trees(name, tmp_path):
    X, y, X_new, y_new = table(BLENDS[name][0], 1200)
    model = BLENDS[name][1]().fit(X, y)
    before = joblib.hash(answer(model, X_new))
    small = prune(model, X, method=QUICK, max_nodes=800, random_state=0)
    assert isinstance(small.trees_, TreeEnsemble) and small.trees_.n_nodes <= 800
    assert closeness(small, model, X_new) > 0.87 and joblib.hash(answer(model, X_new)) == before
    same(answer(small.export(), X_new), answer(small, X_new), 1e-6)
    save(small, tmp_path / "small.ens")
    same(answer(load(tmp_path / "small.ens"), X_new), answer(small, X_new))
    assert b"Neighbors" not in pickle.dumps(small) and b"GaussianNB" not in pickle.dumps(small)
    assert evaluate(small, model, X_new, y_new).loc["members", "pruned"] == len(
        small.trees_.members
    )


def test_the_default_grows_trees_only_where_members_cannot_be_dropped():
    X, y, X_new, y_new = table(2)
    vote = e.VotingClassifier(members(), voting="soft").fit(X, y)

    def is_regrown(*rows, **limit):
        return prune(vote, *rows, random_state=0, **limit).selection_.has_new_splits

    assert is_regrown(X_new, y_new, max_nodes=30) and is_regrown(X_new, max_bytes=12_000)
    assert not is_regrown(X_new, y_new, size=1) and not is_regrown(X_new, y_new, max_bytes=10**5)
    assert is_regrown(X_new, y_new, max_bytes=1000, format="c")
    with pytest.raises(EnspruneError, match="max_nodes or max_bytes as the only limit"):
        prune(vote, X, method="regrow", size=1)


def customers(count, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "email": [f"person{seed}-{i}@example.org" for i in range(count)],
            "town": rng.choice(["Lyon", "Nice", "Metz", None], count),
            "plan": pd.Categorical(rng.choice(["free", "paid"], count)),
            "shop": 1000 + 7 * rng.integers(15, size=count),
            "spent": np.where(rng.random(count) < 0.1, np.nan, rng.normal(size=count)),
            "is_new": rng.random(count) < 0.5,
            "joined": pd.date_range("2020", periods=count),
        }
    )
    score = 2 * (X.town == "Nice") - X.town.isna() + (X.plan == "paid") + X.spent.fillna(2)
    return X, np.where(score + 2 * (X.shop % 2) + rng.normal(size=count) > 1.8, "stays", "goes")


def on_columns(learner, *more):
    """Its encoder raises an error for any category or shop that the training rows lack."""
    steps = (OneHotEncoder(), ["town", "plan", "shop", "is_new"]), (SimpleImputer(), ["spent"])
    return make_pipeline(make_column_transformer(*steps, *more, sparse_threshold=0), learner)


@pytest.fixture(scope="module")
def from_frames():
    X, y = customers(800, 0)
    vote = e.VotingClassifier([(name, on_columns(own)) for name, own in members()], voting="soft")
    small = prune(vote.fit(X, y), X, method=QUICK, max_nodes=600, random_state=0)
    return vote, small, customers(500, 1)[0]


def test_new_trees_read_the_raw_columns_and_keep_no_others(from_frames, tmp_path):
    vote, small, X = from_frames
    assert closeness(small, vote, X) > 0.92
    save(small, path := tmp_path / "small.ens")
    same(load(path).predict_proba(X[X.columns[::-1]]), small.predict_proba(X))
    with zipfile.ZipFile(path) as archive:
        stored = b"".join(map(archive.read, archive.namelist()))
    assert b"example.org" not in stored + pickle.dumps(small)
    assert small.predict(X.assign(town="Paris")).shape == (500,)
    assert closeness(prune(small, X, method="distil(rows=2000)", size=8), vote, X) > 0.85
    with pytest.raises(NoNativeFormError, match="to_onnx"):
        small.export()


@needs_gcc
def test_the_graph_takes_text_and_the_header_its_codes(from_frames, tmp_path):
    _, small, X = from_frames
    X = X.assign(town=X.town.replace("Metz", "Paris"))
    session = onnxruntime.InferenceSession(small.to_onnx(X).SerializeToString())
    feed = {
        given.name: X[[given.name]].astype(object).fillna("").to_numpy()
        if "string" in given.type
        else X[[given.name]].assign(joined=0)[[given.name]].to_numpy(np.float32)
        for given in session.get_inputs()
    }
    same(session.run(None, feed)[1], small.predict_proba(X), 1e-5)
    codes = X.assign(email=np.nan, joined=np.nan)
    for j, known in zip(small.trees_.categorical_features, small.trees_.categories, strict=True):
        codes.isetitem(j, X.iloc[:, j].map(dict(zip(known, range(3), strict=False))).astype(float))
    same(
        predicted(tmp_path, small.to_c(X), codes.to_numpy(np.float32))[1],
        small.predict_proba(X),
        1e-5,
    )


def test_a_column_of_lists_is_no_obstacle_unless_a_member_reads_it():
    X, y = customers(200, 0)
    X = X.assign(tags=[["new"] * (i % 3 + 1) for i in range(200)], flag=y == "goes")
    plain = on_columns(LogisticRegression(), ("passthrough", ["flag"])).fit(X, y)
    small = prune([plain, plain], X, method="regrow(rows=1000)", max_nodes=100, random_state=0)
    assert small.score(X, y) == 1
    reader = on_columns(LogisticRegression(), (CountVectorizer(analyzer=list), "tags")).fit(X, y)
    with pytest.raises(EnspruneError, match="'tags', which holds free text, lists"):
        prune([reader, reader], X, max_nodes=100)


def test_free_text_that_a_member_reads_is_refused():
    X, y = customers(200, 0)
    reader = on_columns(LogisticRegression(), (CountVectorizer(), "email")).fit(X, y)
    with pytest.raises(EnspruneError, match="'email', which holds free text"):
        prune([reader, reader], X, max_nodes=100)


def test_a_decision_threshold_is_kept(tmp_path):
    X, y, X_new, _ = table(2, 1200)
    model = FixedThresholdClassifier(e.VotingClassifier(members(), voting="soft"), threshold=0.2)
    save(prune(model.fit(X, y), X, method=QUICK, max_nodes=500, random_state=0), tmp_path / "m")
    small = load(tmp_path / "m")
    same(small.predict(X_new) == "bee", small.predict_proba(X_new)[:, 1] > 0.2)
    assert closeness(small, model, X_new) > 0.93


def test_sparse_rows_and_a_pruned_blend():
    X, y, X_new, y_new = table(2, 800)
    X, X_new = (sparse.csr_matrix(own.clip(0)) for own in (X, X_new))
    models = [own.fit(X, y) for _, own in members()]
    kept = prune(models, X_new, y_new, selection=[0, 1])
    small = prune(kept, X, method=QUICK, max_nodes=500, random_state=0)
    assert closeness(small, kept, X_new) > 0.88


@pytest.mark.parametrize(
    ("objective", "classes"), [("binary", 2), ("multiclass", 3), ("poisson", 0)]
)
def test_lightgbms_fold_models_come_back_as_one_booster(objective, classes, tmp_path):
    X, y, X_new, y_new = table(classes, 1600)
    y, y_new = (np.unique(y).searchsorted(own) if classes else own.clip(0) for own in (y, y_new))
    settings = {"objective": objective, "num_leaves": 8, "num_class": 1 + 2 * (classes == 3)}
    rows = lightgbm.Dataset(X, y)
    found = lightgbm.cv(
        settings | {"verbose": -1}, rows, 25, nfold=3, stratified=False, return_cvbooster=True
    )
    folds, width = found["cvbooster"], settings["num_class"]
    small = prune(folds, X, method="regrow(rows=8000)", max_nodes=375 * width, random_state=0)
    each = np.array(folds.predict(X_new))
    own, mean = small.export().predict(X_new), each.mean(axis=0)
    assert isinstance(small.export(), lightgbm.Booster)
    assert np.abs(own - mean).mean() < np.abs(each - mean).mean()  # Closer than a fold is.
    assert evaluate(small, folds, X_new, y_new).loc["members", "full"] == 3
    save(prune(folds, X_new, y_new, "top-k", 2), tmp_path / "two")
    assert len(load(tmp_path / "two").selection_) == 2
    if classes:
        labels = mean.argmax(axis=1) if classes > 2 else mean > 0.5
        assert (route(folds, X_new).predict(X_new) == labels).all()


def test_fold_models_stay_stopped_at_their_best_iteration():
    X, y, X_new, y_new = table(0)
    settings, stop = (
        {"learning_rate": 0.8, "verbose": -1},
        lightgbm.early_stopping(5, verbose=False),
    )
    options = {"nfold": 3, "stratified": False, "return_cvbooster": True, "callbacks": [stop]}
    folds = lightgbm.cv(settings, lightgbm.Dataset(X, y), **options)["cvbooster"]
    assert folds.best_iteration < folds.boosters[0].current_iteration()
    small, mean = prune(folds, X_new, y_new, "top-k", 3), np.mean(folds.predict(X_new), axis=0)
    for model in (small, small.export()):
        assert model.predict(X_new) == pytest.approx(mean)


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: e.RandomForestClassifier(10, random_state=0).fit(X, y),
        lambda X, y: xgboost.XGBClassifier(n_estimators=15).fit(X, y),
        lambda X, y: xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(X, y), 15),
    ],
)
def test_a_list_of_fold_models_keeps_its_class(fit):
    X, y, X_new, y_new = table(2, 900)
    folds = [fit(X[part], y[part] == "bee") for part in np.arange(450) % 3 != np.c_[:3]]
    small = prune(folds, X, method=QUICK, max_nodes=300, random_state=0)
    assert type(small.export()) is type(folds[0]) and small.score(X_new, y_new == "bee") > 0.75


class Slow(RegressorMixin, BaseEstimator):
    """On a clock of its own, it takes a millisecond a row."""

    asked = 0

    def fit(self, X, y):
        self.is_fitted_ = True
        return self

    def predict(self, X):
        Slow.asked += len(X)
        return X[:, 0]


def test_the_time_limit_decides_how_many_rows_are_labelled(monkeypatch):
    X, y, X_new, _ = table(0, 20_000)
    monkeypatch.setattr(time, "perf_counter", lambda: Slow.asked / 1000)
    small = prune([Slow().fit(X, y)], X, max_nodes=200, time_limit=12, random_state=0)
    assert 3000 < Slow.asked < 7000 and r2_score(X_new[:, 0], small.predict(X_new)) > 0.99


def test_an_estimator_trains_the_blend_and_the_command_reports_on_it(cli):
    X, y, X_new, y_new = table(2, 800)
    vote = e.VotingClassifier(members(), voting="soft")
    model = PrunedClassifier(vote, QUICK, max_nodes=300, random_state=0).fit(X, y)
    assert closeness(model, vote.fit(X, y), X_new) > 0.9
    joblib.dump(vote, "vote.pkl")
    pd.DataFrame(X_new).add_prefix("x").assign(target=y_new).to_csv("new.csv", index=False)
    flags = ["--method", QUICK, "--max-bytes", 9000, "--out", "model.h", "--report", "page.html"]
    assert "in place of 2" in cli("prune", "new.csv", "--model", "vote.pkl", "--trust", *flags).out


def test_the_order_in_which_threads_add_up_the_members_does_not_change_the_trees():
    X, y, X_new, _ = table(2)
    pool = e.BaggingClassifier(LogisticRegression(), random_state=0).fit(X, y)
    found = []
    for n_jobs in (1, 3):
        with joblib.parallel_config("threading", n_jobs=n_jobs):
            found.append(prune(pool, X_new, max_nodes=200, random_state=0).predict_proba(X))
    same(*found)
