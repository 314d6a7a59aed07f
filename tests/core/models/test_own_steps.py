"""Steps as users write them in pandas, which may read the index or the other rows."""

import numpy as np
import pandas as pd
import pytest
from helpers import same, table
from sklearn import ensemble as e
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from ensprune_core import EnspruneError, EnspruneWarning, curve, evaluate, load, prune, route, save

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")


def frames():
    """Training, new and test rows by the hour, each with its targets. `low` is below `high`."""
    X, y, X_new, y_new = table(2, rows=900)
    X = pd.DataFrame(np.r_[X, X_new], pd.date_range("2020", periods=900, freq="h"), list("abcdef"))
    X, y = X.assign(low=X.a, high=X.a + 0.01), np.r_[y, y_new]
    return [(X[start : start + 300], y[start : start + 300]) for start in (0, 300, 600)]


def assigned(rows):
    return rows.assign(square=rows.a**2)


def joined(rows):
    return rows.join(rows.a.pow(2).rename("square"))


def with_hour(rows):
    return rows.assign(hour=rows.index.hour)


def validated(rows):
    assert (rows.low < rows.high).all()
    return rows


def with_lag(rows):
    return rows.assign(a=rows.a.shift(fill_value=0), b=rows.b.shift(fill_value=0))


def with_trend(rows):
    return rows.assign(trend=rows.index.astype("int64").argsort().argsort())


def centred(rows):
    return rows - rows.mean()


def behind(step, model=None):
    model = model or e.RandomForestClassifier(12, max_depth=4, random_state=0)
    return make_pipeline(FunctionTransformer(step), model)


def members(step):
    return [("bayes", behind(step, GaussianNB())), ("linear", behind(step, LogisticRegression()))]


@pytest.mark.parametrize("wrapper", [CalibratedClassifierCV, TunedThresholdClassifierCV])
def test_a_join_inside_a_wrapper_is_like_any_other_new_column(wrapper):
    train, (X, _), (X_test, _) = frames()
    models = [wrapper(behind(step), cv=2).fit(*train) for step in (assigned, joined)]
    small = [prune(model, X, size=3, random_state=0) for model in models]
    same(*(own.predict_proba(X_test) for own in small))
    assert (small[0].predict(X_test) == small[1].predict(X_test)).all()


@pytest.mark.parametrize("step", [with_hour, validated])
def test_calibrators_are_refitted_on_real_rows_if_a_step_takes_no_others(step):
    train, (X, _), (X_test, _) = frames()
    model = CalibratedClassifierCV(behind(step), cv=2).fit(*train)
    small = prune(model, X, size=6, random_state=0)
    assert np.abs(small.predict_proba(X_test) - model.predict_proba(X_test)).mean() < 0.06
    old, new = (own.calibrated_classifiers_[0].calibrators[0] for own in (model, small.export()))
    assert new.a_ != old.a_


@pytest.mark.parametrize("step", [with_lag, centred])
def test_members_that_read_other_rows_can_be_dropped(step):
    train, new, (X_test, _) = frames()
    vote = e.VotingClassifier(members(step), voting="soft").fit(*train)
    best = max(vote.estimators_, key=lambda own: own.score(new[0], vote.le_.transform(new[1])))
    same(prune(vote, *new, "top-k", 1).predict_proba(X_test), best.predict_proba(X_test))


@pytest.mark.parametrize("step", [with_lag, centred])
@pytest.mark.parametrize("router", ["cascade", "ola"])
@pytest.mark.parametrize("kind", [e.VotingClassifier, e.StackingClassifier])
def test_but_not_routed(kind, router, step):
    train, new, _ = frames()
    with pytest.raises(EnspruneError, match="reads more than each row's own cells"):
        route(kind(members(step)).fit(*train), *new, router)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (with_lag, "reads more than each row's own cells"),
        (with_trend, "reads more than each row's own cells"),
        (with_hour, "without an index. A member rejects those .AttributeError"),
        (validated, "mixtures of your rows.* rejects those .AssertionError"),
    ],
)
def test_new_trees_cannot_stand_for_what_the_columns_do_not_hold(step, message):
    (X, y), (X_new, _), _ = frames()
    y = np.arange(len(y)) > 150 if step is with_trend else y
    vote = e.VotingClassifier(members(step), voting="soft").fit(X, y)
    with pytest.raises(EnspruneError, match=message):
        prune(vote, X_new, max_nodes=100)


@pytest.mark.parametrize("step", [with_lag, with_hour, validated, centred])
def test_in_front_of_the_ensemble_such_a_step_is_no_obstacle(step):
    train, (X, _), (X_test, _) = frames()
    model = behind(step, e.VotingClassifier(members(None), voting="soft")).fit(*train)
    for small in (
        prune(model, X, max_nodes=600, random_state=0),
        route(model, X, max_changed=0.05),
    ):
        assert np.mean(small.predict(X_test) == model.predict(X_test)) > 0.85


@pytest.mark.parametrize("step", [with_lag, lambda rows: rows.rolling("3h").mean()])
def test_test_rows_are_not_drawn_from_a_series_with_lags(step):
    train, new, test = frames()
    model = behind(step).fit(*train)
    with pytest.raises(EnspruneError, match="depends on the rows before it"):
        curve(model, *new, sizes=[3])
    assert curve(model, *new, sizes=[3], test=test)["full"][0] == pytest.approx(model.score(*test))
    assert len(curve(behind(centred).fit(*train), *new, sizes=[3])) == 1


@pytest.mark.parametrize("step", [with_lag, centred])
@pytest.mark.parametrize("is_list", [False, True])
def test_a_large_file_reaches_such_a_step_in_one_piece(step, is_list, cli, monkeypatch):
    monkeypatch.setattr("ensprune_core.io.delimited.CHUNK_CELLS", 80)
    train, new, (X_test, _) = frames()
    pool = [m.fit(*train) for _, m in members(step)] if is_list else behind(step).fit(*train)
    save(small := prune(pool, *new, selection=[0, 1]), "small.ens")
    X_test.to_csv("rows.csv", index=False)
    cli("predict", "small.ens", "rows.csv", "--trust", "--probabilities", "--out", "found.csv")
    same(pd.read_csv("found.csv").to_numpy()[:, 1:].astype(float), small.predict_proba(X_test))


TODAY = {"day": 0}


def aged(rows):
    return rows.assign(a=rows.a + TODAY["day"])


def test_a_saved_model_whose_step_reads_the_date_opens_on_another_day(tmp_path, monkeypatch):
    train, new, (X_test, _) = frames()
    small = prune([behind(aged, LogisticRegression()).fit(*train)], *new, selection=[0])
    save(small, tmp_path / "small.ens")
    monkeypatch.setitem(TODAY, "day", 3)
    with pytest.warns(EnspruneWarning, match="aged may have been edited, or read the date"):
        loaded = load(tmp_path / "small.ens", trust=True)
    same(loaded.predict_proba(X_test), small.predict_proba(X_test))


class Chooser(TransformerMixin, BaseEstimator):
    """It keeps its parameter under another name, so `get_params` fails."""

    def __init__(self, names):
        self.columns = list(names)

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X[self.columns]


def test_a_member_need_not_be_clonable():
    train, new, (X_test, _) = frames()
    pool = [make_pipeline(Chooser(names), GaussianNB()).fit(*train) for names in ("ab", "cd", "ef")]
    small = prune(pool, *new, selection=[0, 2])
    wanted = (pool[0].predict_proba(X_test) + pool[2].predict_proba(X_test)) / 2
    same(small.predict_proba(X_test), wanted)
    same(small.export().predict_proba(X_test), wanted)


def test_a_model_that_takes_no_single_row_is_evaluated_without_its_time_for_one():
    train, new, test = frames()
    model = behind(lambda rows: rows.assign(a=pd.qcut(rows.a, 4, labels=False))).fit(*train)
    scores = evaluate(prune(model, *new, size=3), model, *test)
    assert scores.loc["accuracy", "full"] == pytest.approx(model.score(*test))
    assert "ms_per_batch" in scores.index and "ms_per_row" not in scores.index
