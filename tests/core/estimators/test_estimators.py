import numpy as np
import pytest
from helpers import same, table
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from ensprune_core import (
    Colouring,
    EnspruneError,
    EnspruneWarning,
    PoolOutputs,
    PrunedClassifier,
    PrunedRegressor,
    prune,
    register,
    resolve,
    select,
)

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")

X, Y, X_NEW, Y_NEW = table()


@parametrize_with_checks(
    [
        PrunedClassifier("random-forest(size=6)"),
        PrunedClassifier(RandomForestClassifier(6), "divp(budget=10)"),
        PrunedRegressor("random-forest(size=6)"),
        PrunedRegressor(RandomForestRegressor(6), "omp"),
    ],
    expected_failed_checks=lambda estimator: {
        f"check_sample_weight_equivalence_on_{kind}_data": "the pool draws bootstrap samples"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", ["divp(budget=5)", resolve("divp(budget=5)")])
@pytest.mark.parametrize("wrap", [FrozenEstimator, list, lambda forest: forest])
def test_a_grid_search_really_swaps_the_colouring_and_refits_no_member(method, wrap, monkeypatch):
    used = []

    class Spy(Colouring):
        def colour(self, adjacent, rng):
            used.append(1)
            return np.arange(len(adjacent))

    register("spy", Spy)
    y, y_new = (np.unique(t, return_inverse=True)[1] for t in (Y, Y_NEW))
    forest = RandomForestClassifier(8, random_state=0).fit(X, y)
    monkeypatch.setattr(type(forest[0]), "_fit", None)
    model = PrunedClassifier(wrap(forest), method, random_state=0)
    search = GridSearchCV(
        model,
        {"method__colouring": ["spy"], "method__search__population": [3]},
        cv=2,
        error_score="raise",
    ).fit(X_NEW, y_new)
    assert used and len(search.best_estimator_.selection_) == 1
    assert (
        search.best_estimator_.selection_.details["method"]
        == "divp(colouring=spy, search=genetic(population=3), budget=5)"
    )
    assert str(model.method) == str(method) == "divp(budget=5)"


def test_in_a_pipeline_the_same_seed_gives_the_same_model_with_any_workers():
    def probabilities(jobs):
        pool = RandomForestClassifier(12, n_jobs=jobs)
        model = make_pipeline(StandardScaler(), PrunedClassifier(pool, size=3, random_state=1)).fit(
            X, Y
        )
        assert not hasattr(pool, "estimators_") and pool.random_state is None
        return model.predict_proba(X_NEW)

    same(probabilities(1), probabilities(2), 1e-12)


@pytest.mark.parametrize(
    ("pool", "options", "expected"),
    [
        (RandomForestClassifier(8), {}, "training rows"),
        (RandomForestClassifier(8), {"method": "reduce-error"}, "oob"),
        (RandomForestClassifier(8), {"method": "auto(refit=false)"}, "oob"),
        (RandomForestClassifier(8), {"method": "uwa"}, "hold-out of 25%"),
        (
            RandomForestClassifier(8),
            {"method": "divp(measures=[agreement], budget=5)"},
            "hold-out of 25%",
        ),
        (RandomForestClassifier(8), {"method": "top-k", "fusion": "stacking"}, "hold-out of 25%"),
        (RandomForestClassifier(8), {"method": "top-k", "validation": 0.4}, "hold-out of 40%"),
        (ExtraTreesClassifier(8), {"method": "reduce-error"}, "hold-out of 25%"),
        ([GaussianNB(), KNeighborsClassifier()], {}, "cross-fit"),
    ],
)
def test_auto_validation_takes_the_best_that_is_allowed(pool, options, expected):
    model = PrunedClassifier(pool, random_state=0, **options).fit(X, Y)
    assert model.selection_.details["validation"] == expected and model.score(X_NEW, Y_NEW) > 0.45


def test_out_of_bag_selection_uses_the_forests_own_mask():
    forest = RandomForestClassifier(30, random_state=0, oob_score=True).fit(X, Y)
    unseen = [~np.isin(np.arange(len(Y)), drawn) for drawn in forest.estimators_samples_]
    outputs = PoolOutputs.from_probabilities(
        [tree.predict_proba(X) for tree in forest], Y, unseen=unseen
    )
    same(resolve("average").fuse(outputs), forest.oob_decision_function_)
    same(
        prune(forest, X, Y, "reduce-error", 5, validation="oob").selection_.indices,
        select(outputs, "reduce-error", 5).indices,
    )
    for rows in (slice(None, None, -1), slice(100)):
        with pytest.raises(EnspruneError, match="training rows, in their order"):
            prune(forest, X[rows], Y[rows], "reduce-error", validation="oob")
    with pytest.raises(EnspruneError, match=r"(?s)no member has seen.*reduce-error"):
        prune(forest, X, Y, "uwa", validation="oob")
    with pytest.raises(EnspruneError, match="not bootstrapped"):
        prune(ExtraTreesClassifier(3).fit(X, Y), X, Y, "top-k", validation="oob")


def test_cross_fitting_sees_through_a_member_that_memorises():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(300, 12))
    y = features[:, 0] + rng.normal(size=300) > 0
    model = PrunedClassifier(
        [KNeighborsClassifier(1), GaussianNB()], "top-k", 1, random_state=0
    ).fit(features, y)
    assert model.selection_.indices.tolist() == [1]
    same(model.predict_proba(features), GaussianNB().fit(features, y).predict_proba(features))


class GroupSpy(ClassifierMixin, BaseEstimator):
    """Right only on groups that it has not seen. A row is (group, label)."""

    def __init__(self, seen=False):
        self.seen = seen

    def fit(self, X, y):
        self.classes_, self.groups_ = np.unique(y), set(X[:, 0])
        return self

    def predict(self, X):
        return np.where(np.isin(X[:, 0], list(self.groups_)) == self.seen, X[:, 1], 1 - X[:, 1])


@pytest.mark.parametrize("validation", ["cross-fit", "hold-out"])
def test_groups_stay_on_one_side(validation):
    groups, y = np.arange(120) // 6, np.arange(120) % 2
    model = PrunedClassifier(
        [GroupSpy(True), GroupSpy(False)], "top-k", 1, validation=validation, random_state=0
    )
    features = np.column_stack([groups, y])
    assert model.fit(features, y, groups=groups).selection_.indices.tolist() == [1]
    assert model.fit(features, y).selection_.indices.tolist() == [0]


def test_sample_weights_reach_training_and_selection():
    weights = np.where(Y == "ant", 1.0, 1e-9)
    model = PrunedClassifier(ExtraTreesClassifier(6, max_depth=2), "top-k", 2, random_state=0)
    assert np.mean(model.fit(X, Y, sample_weight=weights).predict(X_NEW) == "ant") > 0.8
    with config_context(enable_metadata_routing=True):
        routed = clone(model).set_fit_request(sample_weight=True)
        found = cross_validate(
            routed,
            X,
            Y,
            params={"sample_weight": weights},
            cv=2,
            return_estimator=True,
            scoring=lambda *_: 0,
        )
    assert np.mean(found["estimator"][0].predict(X_NEW) == "ant") > 0.8
    forest = RandomForestClassifier(9, random_state=0).fit(X, Y)
    weighted = prune(forest, X_NEW, Y_NEW, "reduce-error", 4, sample_weight=Y_NEW != "ant")
    dropped = prune(forest, X_NEW[Y_NEW != "ant"], Y_NEW[Y_NEW != "ant"], "reduce-error", 4)
    same(weighted.selection_.indices, dropped.selection_.indices)


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(
    ("pool", "method"),
    [("random-forest(size=5)", "epic"), ([GaussianNB(), KNeighborsClassifier()], "auto")],
)
def test_a_very_rare_class_is_kept(pool, method, count):
    y = np.where(np.arange(len(Y)) < count, "eel", Y)
    assert "eel" in PrunedClassifier(pool, method, random_state=0).fit(X, y).classes_


def test_a_pool_of_one_and_other_sizes_of_an_ordering():
    one = RandomForestClassifier(1).fit(X, Y)
    same(prune(one, X_NEW, Y_NEW).predict(X), one.predict(X))
    forest = RandomForestClassifier(12, random_state=0).fit(X, Y)
    selection = prune(forest, X_NEW, Y_NEW, "reduce-error", 2).selection_.at(7)
    same(
        prune(forest, X_NEW, Y_NEW, selection=selection).predict_proba(X),
        prune(forest, X_NEW, Y_NEW, "reduce-error", 7).predict_proba(X),
    )


def test_a_mistake_is_refused_before_any_training():
    class Untrainable(RandomForestRegressor):
        fit = None

    for options, message in [
        ({"method": "epic"}, "does not apply"),
        ({"size": 0}, "size must"),
        ({"validation": "all"}, "validation must"),
        ({"tolerance": 0.1, "size": 3}, "Keep one"),
    ]:
        with pytest.raises(EnspruneError, match=message):
            PrunedRegressor(Untrainable(), **options).fit(X, X[:, 0])
    with pytest.raises(EnspruneError, match="Use PrunedClassifier"):
        PrunedRegressor(RandomForestClassifier(2)).fit(X, X[:, 0] > 0)


def test_a_fitted_model_offers_what_its_pool_does():
    boosted = prune(GradientBoostingClassifier(n_estimators=6).fit(X, Y), X, size=2)
    same(boosted.decision_function(X_NEW), boosted.export().decision_function(X_NEW))
    same(boosted.feature_importances_, boosted.export().feature_importances_)
    forest = PrunedClassifier("random-forest(size=6)", "top-k", 2)
    assert not any(hasattr(forest, name) for name in ("estimators_", "decision_function"))
    assert len(forest.fit(X, Y).estimators_) == 2 and not hasattr(forest, "decision_function")
    listed = prune([GaussianNB().fit(X, Y), KNeighborsClassifier().fit(X, Y)], X_NEW, Y_NEW, size=2)
    assert {type(member) for member in listed.estimators_} == {GaussianNB, KNeighborsClassifier}
    assert not hasattr(listed, "feature_importances_")


def test_a_decision_function_is_offered_only_if_it_belongs_to_the_predictions():
    pool = BaggingClassifier(LogisticRegression(), 4)
    for fusion, offered in ((None, True), ("stacking", False)):
        model = PrunedClassifier(pool, "top-k", 2, fusion=fusion)
        assert hasattr(model, "decision_function") == offered
        assert hasattr(model.fit(X, Y), "decision_function") == offered


def test_a_warning_points_at_the_callers_line():
    forest = RandomForestClassifier(3).fit(X, Y)
    for call in (
        lambda: prune(forest, X_NEW, size=9),
        lambda: make_pipeline(PrunedClassifier(forest, size=9)).fit(X_NEW, Y_NEW),
    ):
        with pytest.warns(EnspruneWarning, match="size is 9") as caught:
            call()
        assert (caught[0].filename, caught[0].lineno) == (__file__, call.__code__.co_firstlineno)


def test_missing_values_are_taken_where_the_pool_takes_them():
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    calibrated = CalibratedClassifierCV(RandomForestClassifier(8), cv=2)
    model = PrunedClassifier(calibrated, size=4, random_state=0).fit(gappy, Y)
    assert model.score(gappy, Y) > 0.7
    model = PrunedClassifier(GradientBoostingClassifier(n_estimators=8), size=4, random_state=0)
    for call in (model.fit(X, Y).predict, lambda rows: model.fit(rows, Y)):
        with pytest.raises(ValueError, match="NaN"):
            call(gappy)
