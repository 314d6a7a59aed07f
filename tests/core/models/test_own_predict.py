"""The truth is the user's own model, asked through its own `predict`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import same, table
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from ensprune_core import EnspruneError, prune, route
from ensprune_core.cli import main


class Doubling:
    def predict(self, X):
        return 2 * super().predict(X)


class Wary:
    def predict(self, X):
        return self.classes_[1 * (self.predict_proba(X)[:, 1] > 0.3)]


class DoublingBooster(Doubling, LGBMRegressor): ...


class DoublingPipeline(Doubling, Pipeline): ...


class DoublingSearch(Doubling, GridSearchCV): ...


class WaryForest(Wary, RandomForestClassifier): ...


class WaryPipeline(Wary, Pipeline): ...


class LoggingPipeline(Pipeline):
    def predict(self, X):
        return super().predict(X)


def steps(forest):
    return [("scale", StandardScaler()), ("forest", forest(8, random_state=0))]


HASTY = {"pred_early_stop": True, "pred_early_stop_freq": 1, "pred_early_stop_margin": 0.1}
REGRESSORS = [
    DoublingBooster(n_estimators=8, verbose=-1),
    DoublingPipeline(steps(RandomForestRegressor)),
    DoublingSearch(RandomForestRegressor(8), {}, cv=2),
]
CLASSIFIERS = [
    WaryForest(8),
    WaryPipeline(steps(RandomForestClassifier)),
    LGBMClassifier(n_estimators=8, verbose=-1, **HASTY),
]


@pytest.mark.parametrize("model", REGRESSORS)
def test_a_regressor_that_does_more_than_its_members_is_refused(model, tmp_path, capsys):
    X, y, X_new, _ = table(0)
    with pytest.raises(EnspruneError, match="do not follow from its members"):
        prune(model.fit(X, y), X_new, size=2)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    pd.DataFrame(X_new).add_prefix("x").to_csv(tmp_path / "rows.csv", index=False)
    with pytest.raises(SystemExit, match="2"):
        main(["predict", str(tmp_path / "model.pkl"), str(tmp_path / "rows.csv"), "--trust"])
    assert "override predict" in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize("shrink", [prune, route])
@pytest.mark.parametrize("model", CLASSIFIERS)
def test_so_is_a_classifier(model, shrink):
    X, y, X_new, _ = table(2)
    with pytest.raises(EnspruneError, match="do not follow from its members"):
        shrink(model.fit(X, y), X_new)


def test_an_override_that_changes_nothing_is_taken():
    X, y, X_new, _ = table(0)
    model = LoggingPipeline(steps(RandomForestRegressor)).fit(X, y)
    same(prune(model, X_new, selection=range(8)).predict(X_new), model.predict(X_new), 1e-6)


def test_such_members_of_a_list_are_imitated_as_they_predict():
    X, y, X_new, _ = table(0)
    folds = [DoublingBooster(n_estimators=8, verbose=-1).fit(X[i::2], y[i::2]) for i in range(2)]
    small = prune(folds, X, method="regrow(rows=1000)", max_nodes=100, random_state=0)
    wanted = np.mean([fold.predict(X_new) for fold in folds])
    assert small.predict(X_new).mean() == pytest.approx(wanted, rel=0.02)


def test_a_step_that_drops_rows_is_refused():
    X, y, X_new, y_new = table(0)
    trim = FunctionTransformer(lambda rows: rows[rows[:, 0] < 2])
    model, X_new[0, 0] = make_pipeline(trim, RandomForestRegressor(8)).fit(X, y), 3
    with pytest.raises(EnspruneError, match="turns 180 rows into 179"):
        prune(model, X_new, y_new, size=2)


def test_a_threshold_that_does_more_is_not_routed_as_a_plain_one():
    class Overruled(FixedThresholdClassifier):
        def predict(self, X):
            return np.where(X[:, 0] > 0, self.classes_[1], super().predict(X))

    X, y, X_new, _ = table(2)
    model = Overruled(RandomForestClassifier(8, random_state=0), threshold=0.7).fit(X, y)
    with pytest.raises(EnspruneError, match="do not follow from its probabilities"):
        route(model, X_new, max_changed=0.1)
