import numpy as np
import pytest
from helpers import answer, same, table
from sklearn.linear_model import LinearRegression

from ensprune_core import (
    EnspruneError,
    NoNativeFormError,
    PrunedClassifier,
    PrunedRegressor,
    components,
    load,
    prune,
    resolve,
    save,
)
from ensprune_plugins._kernels.fronts import front_numbers

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")


def built(name, classes, X=None, y=None):
    X, y = table(classes)[:2] if X is None else (X, y)
    return resolve(name, "pool").fit(
        X, y, "classification" if classes else "regression", None, np.random.default_rng(0)
    )


@pytest.mark.parametrize(
    ("name", "task"),
    [(name, task) for name, cls in components("pool").items() for task in cls.tasks],
)
def test_every_pool_fits_is_pruned_and_saves(name, task, tmp_path):
    X, y, X_new, y_new = table(4 if task == "classification" else 0)
    builder = resolve(name, "pool")
    smaller = {"size": 7, "generations": 2, "offspring": 10, "passes": 1}
    builder.set_params(
        **{key: value for key, value in smaller.items() if key in builder.get_params()}
    )
    model = (PrunedClassifier if task == "classification" else PrunedRegressor)(
        builder, size=0.7, random_state=0
    ).fit(X, y)
    assert model.score(X_new, y_new) > 0.33  # Chance is 0.25, or 0.
    save(model, tmp_path / "model")
    same(answer(load(tmp_path / "model"), X_new), answer(model, X_new))


def test_ecoc_predicts_the_nearest_codeword_of_a_sound_code():
    X = table(4)[2]
    pool = built("ecoc", 4)
    code = np.sign(pool.codes)
    assert (
        len({tuple(bit * bit[0]) for bit in code}) == len(code) == 7 and np.ptp(code, axis=1).all()
    )
    bits = np.array([member.predict(X) for member in pool.members])
    for kept, model in ((7, pool), (5, prune(pool, X, method="early-stopping", size=5))):
        distances = (bits[:kept, :, None] != code[:kept, None]).sum(axis=0)
        same(model.predict(X), pool.classes[distances.argmin(axis=1)])
    with pytest.raises(NoNativeFormError):
        model.export()
    with pytest.raises(EnspruneError, match=r"(?s)add up.*omp"):
        prune(pool, X, table(4)[3], "kappa-pruning")


def test_adaptive_bagging_sums_stages_and_so_removes_bias():
    _, _, X, y = table(0)
    staged, single = (
        built(f"adaptive-bagging(size=10, learner=stump, stages={n})", 0) for n in (10, 1)
    )
    stages = np.reshape([member.predict(X) for member in staged.members], (-1, 10, len(y)))
    trained_on = table(0)[1]
    same(staged.predict(X), trained_on.mean() + trained_on.std() * stages.mean(axis=1).sum(axis=0))
    assert np.mean((staged.predict(X) - y) ** 2) < 0.6 * np.mean((single.predict(X) - y) ** 2)


def test_decorrelated_members_fit_the_shifted_target():
    X, y, _, _ = table(0)
    first, second = built("decorrelated(size=2, learner=stump)", 0).estimators_
    same(
        second.predict(X),
        type(second)(max_depth=1).fit(X, y + (y - first.predict(X)) / 4).predict(X),
    )


def test_optimal_linear_weights_are_least_squares():
    X, y, _, _ = table(0)
    pool = built("optimal-linear(size=5)", 0)
    F = pool.transform(X)
    gaps = F[:, 1:] - F[:, :1]
    same(
        pool.predict(X),
        F[:, 0] + LinearRegression(fit_intercept=False).fit(gaps, y - F[:, 0]).predict(gaps),
        1e-5,
    )


def test_arcing_lets_stumps_learn_what_bagged_stumps_cannot():
    X = np.random.default_rng(0).random((400, 2))
    y = X.sum(axis=1) > 1
    arced, bagged = (
        built(f"{name}(size=41, learner=stump)", 2, X, y).score(X, y)
        for name in ("arc-x4", "bagging")
    )
    assert arced > 0.93 and arced > bagged + 0.05


def test_decorate_never_raises_the_training_error_and_its_members_differ():
    X, y, X_new, _ = table(3)
    pool = built("decorate(learner=shallow-tree)", 3)
    running = np.cumsum([member.predict_proba(X) for member in pool.estimators_], axis=0)
    errors = (pool.classes_[running.argmax(axis=2)] != y).sum(axis=1)
    assert 1 < len(errors) <= 15 and (np.diff(errors) <= 0).all()
    assert len({member.predict(X_new).tobytes() for member in pool.estimators_}) == len(errors)


def columns(pool):
    return [member[0].transformers[0][2] for member in pool.estimators_]


def test_input_decimation_takes_each_classs_most_correlated_half():
    X, y, _, _ = table(3)
    expected = [
        sorted(np.argsort([-abs(np.corrcoef(x, y == c)[0, 1]) for x in X.T])[:3])
        for c in np.unique(y)
    ]
    assert columns(built("input-decimation", 3)) == expected
    assert {
        len(f) for f in built("random-subspace(size=4)", 3, X[:, :5], y).estimators_features_
    } == {3}


@pytest.mark.parametrize(
    "name",
    [
        "genetic-features(size=8, offspring=30, alpha=0)",
        "multiobjective-features(generations=3)",
        "hill-climbing-features(size=9)",
    ],
)
def test_feature_searches_find_the_one_useful_feature(name):
    X = np.random.default_rng(0).normal(size=(400, 5))
    pool = built(name, 2, X[:200], X[:200, 3] > 0)
    assert pool.score(X[200:], X[200:, 3] > 0) > 0.9


def test_non_dominated_sorting():
    assert front_numbers(np.array([[1, 4], [2, 2], [2, 4], [3, 3], [4, 4], [2, 2]])).tolist() == [
        0,
        0,
        1,
        1,
        2,
        0,
    ]


def test_a_pool_for_another_task_says_so():
    X, y, _, _ = table(0)
    with pytest.raises(EnspruneError, match="not for regression"):
        PrunedRegressor("samme").fit(X, y)
    with pytest.raises(EnspruneError, match=r"(?s)No learner for regression.*linear"):
        PrunedRegressor("bagging(learner=perceptron)").fit(X, y)


def test_a_vote_whose_first_member_missed_a_class_keeps_its_labels():
    X, y = table()[:2]
    y = np.where(np.arange(len(y)) == 0, 1, 2 * np.unique(y, return_inverse=True)[1] + 2)
    vote = next(
        vote
        for seed in range(20)
        if len((vote := _arc_x4(X, y, seed)).estimators_[0].classes_) == 3
    )
    kept = prune(vote, X, method="early-stopping", size=1.0)
    assert np.array_equal(kept.predict(X), vote.predict(X))


def _arc_x4(X, y, seed):
    pool = resolve("arc-x4(size=3)", "pool")
    return pool.fit(X, y, "classification", None, np.random.default_rng(seed))
