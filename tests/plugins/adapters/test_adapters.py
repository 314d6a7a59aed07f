"""One law for every adapter: keeping all members reproduces the original."""

import gc
import pickle
import subprocess
import sys
import threading
import weakref

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import answer, same, table
from scipy import sparse
from sklearn import ensemble as e
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Perceptron, Ridge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ensprune_core import (
    EnspruneError,
    NoNativeFormError,
    Selection,
    evaluate,
    load,
    prune,
    route,
    save,
)

CLASSIFIERS = [
    ("a", GaussianNB()),
    ("gone", "drop"),
    ("b", LogisticRegression()),
    ("c", KNeighborsClassifier()),
    ("d", DecisionTreeClassifier(max_depth=3)),
]
REGRESSORS = [
    ("a", Ridge()),
    ("b", KNeighborsRegressor()),
    ("c", DecisionTreeRegressor(max_depth=3)),
    ("d", Ridge(50)),
]
MODELS = {
    "forest": (3, e.RandomForestClassifier(10, oob_score=False)),
    "shallow extra trees": (2, e.ExtraTreesClassifier(10, max_depth=3)),
    "bagged subspaces": (
        3,
        e.BaggingClassifier(n_estimators=10, max_features=0.6, bootstrap_features=True),
    ),
    "bagged perceptrons": (3, e.BaggingClassifier(Perceptron(), 10, max_features=0.8)),
    "members that miss classes": (
        4,
        e.BaggingClassifier(KNeighborsClassifier(1), 10, max_samples=4),
    ),
    "adaboost": (3, e.AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=10)),
    "soft vote": (3, e.VotingClassifier(CLASSIFIERS, voting="soft", weights=[1, 9, 2, 3, 1])),
    "hard vote": (3, e.VotingClassifier(CLASSIFIERS, weights=[1, 9, 2, 3, 1])),
    "stack": (3, e.StackingClassifier(CLASSIFIERS, cv=2, passthrough=True)),
    "boosting": (3, e.GradientBoostingClassifier(n_estimators=8, subsample=0.7)),
    "exponential boosting": (2, e.GradientBoostingClassifier(n_estimators=8, loss="exponential")),
    "histogram": (3, e.HistGradientBoostingClassifier(max_iter=8)),
    "binary histogram": (2, e.HistGradientBoostingClassifier(max_iter=8, early_stopping=True)),
    "pipeline": (
        3,
        make_pipeline(
            StandardScaler(), make_pipeline(StandardScaler(), e.RandomForestClassifier(10))
        ),
    ),
    "forest regressor": (0, e.RandomForestRegressor(10)),
    "bagging regressor": (0, e.BaggingRegressor(Ridge(), 10, max_features=0.7)),
    "adaboost regressor": (0, e.AdaBoostRegressor(n_estimators=10)),
    "vote regressor": (0, e.VotingRegressor(REGRESSORS, weights=[1, 2, 3, 4])),
    "stack regressor": (0, e.StackingRegressor(REGRESSORS, cv=2)),
    "boosting regressor": (0, e.GradientBoostingRegressor(n_estimators=8, loss="huber")),
    "poisson histogram": (0, e.HistGradientBoostingRegressor(max_iter=8, loss="poisson")),
}


def fitted(name):
    classes, model = MODELS[name]
    X, y, X_new, y_new = table(classes)
    model = clone(model)
    model.set_params(**{key: 0 for key in model.get_params() if key.endswith("random_state")})
    return model.fit(X, y), X_new, y_new


@pytest.mark.parametrize("name", MODELS)
def test_keeping_all_members_reproduces_the_original(name):
    model, X, y = fitted(name)
    small = prune(model, X, y, "early-stopping", 1.0)
    same(small.predict(X), model.predict(X))
    same(answer(small.export(), X), answer(model, X))


@pytest.mark.grid
@pytest.mark.parametrize("method", ["auto", "reduce-error"])
@pytest.mark.parametrize("name", MODELS)
def test_a_pruned_model_exports_saves_and_leaves_the_original_alone(name, method, tmp_path):
    model, X, y = fitted(name)
    before = joblib.hash((answer(model, X), X, y))
    small = prune(model, X, y, method, 3, random_state=0)
    native = small.export()
    save(small, tmp_path / "small")
    assert type(native) is type(model) and len(small.selection_) == 3
    assert joblib.hash((answer(model, X), X, y)) == before
    same(native.predict(X), small.predict(X))
    same(answer(load(tmp_path / "small"), X), answer(small, X))
    assert b"ensprune" not in pickle.dumps(native)
    last = native[-1] if hasattr(native, "steps") else native
    assert len(last.estimators_ if hasattr(last, "estimators_") else last._predictors) == 3
    assert getattr(last, "n_estimators", 3) == getattr(last, "max_iter", 3) == 3


def test_a_subset_is_what_its_members_say():
    chosen = Selection([7, 2, 5], [0.5, 0.3, 0.2])
    bagging, X, y = fitted("bagged subspaces")
    own = [bagging[i].predict_proba(X[:, bagging.estimators_features_[i]]) for i in chosen.indices]
    weighted = prune(bagging, X, selection=chosen).export()
    same(weighted.predict_proba(X), np.average(own, axis=0, weights=chosen.weights))
    same(
        prune(bagging, X, selection=[0, 2]).export().estimators_samples_[1],
        bagging.estimators_samples_[2],
    )
    again = prune(weighted, X, y, "early-stopping", 2)
    same(again.predict_proba(X), np.average(own[:2], axis=0, weights=[5, 3]))

    boosted, X, y = fitted("adaboost")
    same(prune(boosted, X, y, "early-stopping", 4).predict(X), list(boosted.staged_predict(X))[3])
    same(
        prune(boosted, X, selection=[7, 2]).export().estimator_weights_,
        boosted.estimator_weights_[[7, 2]],
    )

    boosted, X, y = fitted("histogram")
    steps = np.diff(list(boosted.staged_decision_function(X)), axis=0)
    additive = Selection([6, 2], [2.0, -0.5], intercept=[1, 2, 3])
    same(
        prune(boosted, X, selection=additive).export().decision_function(X),
        2 * steps[5] - steps[1] / 2 + [1, 2, 3],
    )


def test_the_native_model_works_in_a_process_without_ensprune(tmp_path):
    natives = [
        (prune(model, X, y, size=3).export(), X)
        for model, X, y in map(fitted, ("pipeline", "histogram", "soft vote"))
    ]
    (tmp_path / "models").write_bytes(pickle.dumps(natives))
    code = (
        "import pickle, sys; sys.modules['ensprune_core'] = sys.modules['ensprune_plugins'] = None;"
        "print([m.predict(X).tolist() for m, X in pickle.load(open('models', 'rb'))])"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.strip() == str([model.predict(X).tolist() for model, X in natives])


@pytest.mark.parametrize("method", ["auto", "reduce-error", "omp", "divp(budget=20)"])
def test_no_member_of_the_original_is_kept_alive(method):
    forest, X, y = fitted("forest")
    members = [weakref.ref(tree) for tree in forest]
    small = prune(forest, X, y, method, 3)
    del forest
    gc.collect()
    assert not any(member() for member in members) and small.score(X, y) > 0.4


def test_stale_out_of_bag_results_go():
    X, y, X_new, y_new = table()
    native = prune(
        e.RandomForestClassifier(40, oob_score=True).fit(X, y), X_new, y_new, "top-k", 3
    ).export()
    assert not hasattr(native, "oob_score_") and not hasattr(native, "oob_decision_function_")


def test_a_pruned_model_can_be_pruned_further():
    forest, X, y = fitted("forest")
    twice = prune(prune(forest, X, y, "top-k", 5), X, y, "top-k", 2)
    same(twice.predict_proba(X), prune(forest, X, y, "top-k", 2).predict_proba(X))


def test_searches_and_frozen_models_are_unwrapped():
    X, y, X_new, y_new = table()
    search = GridSearchCV(
        make_pipeline(StandardScaler(), e.RandomForestClassifier(5)),
        {"standardscaler__with_mean": [True, False]},
        cv=2,
    ).fit(X, y)
    same(
        prune(FrozenEstimator(search), X_new, y_new, size=5).predict_proba(X_new),
        search.predict_proba(X_new),
    )


def test_a_list_averages_or_votes_and_exports_as_a_voting_ensemble():
    X, y, X_new, y_new = table()
    soft = [clone(model).fit(X, y) for _, model in CLASSIFIERS if model != "drop"]
    small = prune(soft, X_new, y_new, "reduce-error", 2)
    expected = np.mean([soft[i].predict_proba(X_new) for i in small.selection_.indices], axis=0)
    same(small.predict_proba(X_new), expected)
    same(small.export().predict_proba(X_new), expected)
    hard = [*soft, make_pipeline(StandardScaler(), SVC()).fit(X, y)]
    votes = pd.DataFrame([model.predict(X_new) for model in hard]).mode().iloc[0].to_numpy(str)
    small = prune(hard, X_new, y_new, "top-k", 5)
    same(small.predict(X_new), votes)
    same(small.export().predict(X_new), votes)
    assert prune(soft, X_new, y_new, size=3, fusion="majority").export().voting == "hard"


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_pool_can_be_evaluated(name):
    model, X, y = fitted(name)
    small, X, y = prune(model, X[:90], y[:90], "early-stopping", 2), X[90:], y[90:]
    metric = "accuracy" if MODELS[name][0] else "r2"
    scores = evaluate(small, model, X, y, metric).loc[metric, ["pruned", "full"]].tolist()
    assert scores == pytest.approx([small.score(X, y), model.score(X, y)])


def test_a_list_can_be_evaluated():
    forest, X, y = fitted("forest regressor")
    small, X, y = prune(forest.estimators_, X[:90], y[:90], "top-k", 2), X[90:], y[90:]
    scores = evaluate(small, forest.estimators_, X, y).iloc[0][["pruned", "full"]].tolist()
    assert scores == pytest.approx([small.score(X, y), forest.score(X, y)])


@pytest.mark.parametrize("labels", [["ant", "bee", "cat"], [1, 2, 3]])
def test_the_soft_vote_that_a_list_exports_can_be_pruned_further(labels):
    X, y, X_new, y_new = table()
    y, y_new = (np.array(labels)[np.unique_inverse(own)[1]] for own in (y, y_new))
    models = [clone(own).fit(X, y) for _, own in CLASSIFIERS if own != "drop"]
    vote = prune(models, X_new, selection=[1, 2, 3]).export()
    mean = (models[1].predict_proba(X_new) + models[3].predict_proba(X_new)) / 2
    same(prune(vote, X_new, y_new, selection=[0, 2]).predict_proba(X_new), mean)
    hard = prune(vote, X_new, y_new, selection=[1], fusion="majority")
    same(hard.predict(X_new), models[2].predict(X_new))


def test_models_without_a_native_form_can_be_members_of_a_list():
    forest, X, y = fitted("forest")
    members = [route(forest, X), prune(forest, X, y, selection=[0, 1, 2], fusion="median")]
    both = prune(members, X, y, "top-k", 2)
    same(both.predict_proba(X), np.mean([own.predict_proba(X) for own in members], axis=0))


def test_members_that_each_missed_a_class_are_aligned():
    X, y, X_new, y_new = table()
    members = [GaussianNB().fit(X[y != label], y[y != label]) for label in np.unique(y)]
    expected = (
        sum(
            pd.DataFrame(m.predict_proba(X_new), columns=m.classes_).reindex(
                columns=np.unique(y), fill_value=0
            )
            for m in members
        )
        / 3
    )
    same(prune(members, X_new, y_new, size=3).predict_proba(X_new), expected.to_numpy(float))
    one = prune(members, X_new, y_new, size=1)
    assert one.predict_proba(X_new).shape == (180, 3)
    with pytest.raises(NoNativeFormError, match="missed a class"):
        one.export()


def test_weights_that_a_library_cannot_hold_still_predict():
    bagging, X, y = fitted("bagging regressor")
    small = prune(bagging, X, y, "omp", 3)
    own = [
        bagging[i].predict(X[:, bagging.estimators_features_[i]]) for i in small.selection_.indices
    ]
    same(small.predict(X), small.selection_.weights @ own)
    with pytest.raises(NoNativeFormError, match="cannot weigh"):
        small.export()


@pytest.mark.parametrize("labels", [[False, True], [-1, 1], [10, 20], [0.0, 1.0], ["no", "yes"]])
def test_renaming_classes_changes_nothing_else(labels):
    X, y, X_new, y_new = table(2)

    def pruned(names):
        forest = e.RandomForestClassifier(12, random_state=0).fit(X, np.take(names, y == "bee"))
        return prune(forest, X_new, np.take(names, y_new == "bee"), "reduce-error", 4)

    renamed, plain = pruned(labels), pruned([0, 1])
    same(renamed.selection_.indices, plain.selection_.indices)
    same(renamed.predict(X), np.take(labels, plain.predict(X)))


@pytest.mark.parametrize("method", ["auto", "reduce-error"])
def test_gaps_sparse_rows_and_frames(method):
    X, y, X_new, y_new = table()
    for dress in (lambda a: np.where(a > 1.5, np.nan, a), lambda a: sparse.coo_matrix(a * (a > 0))):
        forest = e.RandomForestClassifier(12, random_state=0).fit(dress(X), y)
        assert (
            prune(forest, dress(X_new), y_new, method, 4, random_state=0).score(dress(X), y) > 0.75
        )
    frame = pd.DataFrame(X_new, columns=list("abcdef"))
    forest = e.RandomForestClassifier(12, random_state=0).fit(
        pd.DataFrame(X, columns=frame.columns), y
    )
    small = prune(forest, frame[list("fedcba")], pd.Series(y_new), method, 4, random_state=0)
    same(small.predict(frame[list("cabfed")]), small.export().predict(frame))
    with pytest.raises(EnspruneError, match=r"\['a'\]"):
        small.predict(frame.drop(columns="a"))


def test_selection_rows_may_lack_a_class_but_not_bring_one():
    forest, X, y = fitted("forest")
    assert prune(forest, X[y != "bee"], y[y != "bee"], "reduce-error", 3).predict_proba(
        X
    ).shape == (180, 3)
    with pytest.raises(EnspruneError, match="'eel'"):
        prune(forest, X, np.where(y == "bee", "eel", y))


def test_a_model_that_breaks_the_law_is_refused():
    class Tilted(e.RandomForestRegressor):
        def predict(self, X):
            return super().predict(X) + 1

    X, y, X_new, y_new = table(0)
    for method in ("distil", "top-k"):
        with pytest.raises(EnspruneError, match="do not add up"):
            prune(Tilted(5).fit(X, y), X_new, y_new, method, 2)


def test_so_would_scikit_learns_own_forest_be_although_few_of_its_trees_are_asked(monkeypatch):
    X, y, X_new, y_new = table(0)
    forest, own = e.RandomForestRegressor(9).fit(X, y), e.RandomForestRegressor.predict
    monkeypatch.setattr(e.RandomForestRegressor, "predict", lambda *arguments: own(*arguments) + 1)
    with pytest.raises(EnspruneError, match="do not add up"):
        prune(forest, X_new, y_new, "top-k", 2)


def test_what_is_no_fitted_pool_is_explained():
    X, y, _, _ = table()
    tree = DecisionTreeClassifier().fit(X, y)
    for pool, message in [
        (e.RandomForestClassifier(), "not fitted"),
        ([tree, GaussianNB()], "Fit all or none"),
        ([tree, Ridge().fit(X, X[:, 0])], "mixes"),
        ([], "empty"),
        (tree, "Unsupported model type"),
        (e.RandomForestClassifier(2).fit(X, X[:, :2].round()), "several targets"),
    ]:
        with pytest.raises(EnspruneError, match=message):
            prune(pool, X, y)
    with pytest.raises(EnspruneError, match="y is missing"):
        prune([tree], X)
    with pytest.raises(EnspruneError, match="not made for this pool"):
        prune([tree], X, y, selection=[3])


@pytest.mark.parametrize("name", ["forest", "forest regressor", "exponential boosting"])
def test_training_rows_passed_as_unseen_are_refused(name):
    X, y, _, _ = table(MODELS[name][0])
    with pytest.raises(EnspruneError, match="trained on these rows"):
        prune(fitted(name)[0], X[::-1], y[::-1], "reduce-error", 3)


def test_outputs_collected_in_chunks_select_the_same(monkeypatch):
    forest, X, y = fitted("shallow extra trees")
    expected = prune(forest, X, y, size=4, method="smooth-greedy").selection_.indices
    monkeypatch.setattr("ensprune_core.models.pool._CHUNK_CELLS", 500)
    same(prune(forest, X, y, size=4, method="smooth-greedy").selection_.indices, expected)


def test_a_stack_says_that_it_needs_targets_to_merge_fewer_members():
    stack, X, _ = fitted("stack regressor")
    with pytest.raises(EnspruneError, match="Pass y, or fusion='average'"):
        prune(stack, X, selection=[0, 2])
    small = prune(stack, X, selection=[0, 2], fusion="average")
    same(small.predict(X), (stack.estimators_[0].predict(X) + stack.estimators_[2].predict(X)) / 2)


def test_a_member_that_cannot_be_copied_is_refused_with_the_fix():
    X, y, X_new, y_new = table()
    service = GaussianNB().fit(X, y)
    service.connection = threading.Lock()
    with pytest.raises(EnspruneError, match="__deepcopy__"):
        prune([service, service], X_new, y_new, size=1)


def test_frozen_members_of_a_stack_keep_their_own_labels():
    X, y, X_new, y_new = table()
    members = [("a", GaussianNB()), ("b", KNeighborsClassifier()), ("c", LogisticRegression())]
    mixed = [*((name, FrozenEstimator(clone(m).fit(X, y))) for name, m in members[:2]), members[2]]
    plain, frozen = (
        prune(e.StackingClassifier(own).fit(X, y), X_new, y_new, "top-k", 2)
        for own in (members, mixed)
    )
    same(frozen.predict_proba(X), plain.predict_proba(X))


def test_members_with_a_threshold_vote_by_it():
    X, y, X_new, y_new = table(2)
    members = [
        (f"c{C}", FixedThresholdClassifier(LogisticRegression(C=C), threshold=0.2))
        for C in (0.01, 0.1, 1)
    ]
    vote = e.VotingClassifier(members).fit(X, y)
    same(route(vote, X_new, y_new, max_changed=0).predict(X_new), vote.predict(X_new))
    # The confidence of its members is read, and their labels must not follow from that.
    small = prune(vote, X_new, y_new, "divp(measures=[jensen-shannon], budget=20)", size=3)
    same(small.predict(X_new), small.export().predict(X_new))
    listed = [make_pipeline(StandardScaler(), own).fit(X, y) for _, own in members]
    for models in listed, [FrozenEstimator(own) for own in listed]:
        same(prune(models, X_new, selection=[2]).predict(X_new), listed[2].predict(X_new))


def test_a_stacks_final_estimator_is_refitted_alike_or_refused():
    X, y, X_new, y_new = table(2)
    final = make_pipeline(StandardScaler(), e.RandomForestClassifier(3))
    stack = e.StackingClassifier(CLASSIFIERS, final).fit(X, y)
    first, second = (prune(stack, X_new, y_new, selection=[0, 2]) for _ in range(2))
    same(first.predict_proba(X), second.predict_proba(X))
    with pytest.raises(EnspruneError, match="Pipeline takes no sample_weight"):
        prune(stack, X_new, y_new, selection=[0, 2], sample_weight=np.arange(len(X_new)))
    stack.set_params(final_estimator=GridSearchCV(LogisticRegression(), {}, cv=2)).fit(X, y)
    weighted = prune(stack, X_new, y_new, selection=[0, 2], sample_weight=1e-3 + (y_new == "ant"))
    assert set(weighted.predict(X)) == {"ant"}
    stack.set_params(final_estimator=FixedThresholdClassifier(LogisticRegression(), threshold=0.2))
    with pytest.raises(EnspruneError, match="around the whole stack"):
        prune(stack.fit(X, y), X_new, y_new, size=2)


def test_an_exported_hard_vote_keeps_its_ties():
    X, y, X_new, _ = table(3)
    trees = [(f"t{i}", DecisionTreeClassifier(max_features=1, random_state=i)) for i in range(4)]
    vote = e.VotingClassifier(trees, weights=[5, 3, 2, 1]).fit(X, y)
    small = prune(vote, X_new, selection=range(4))
    same(small.export().predict(X_new), vote.predict(X_new))
    listed = [tree.fit(X, y) for _, tree in trees[:3]]
    small = prune(listed, X_new, selection=Selection([0, 1, 2], [0.1, 0.2, 0.3]), fusion="majority")
    same(small.export().predict(X_new), small.predict(X_new))
