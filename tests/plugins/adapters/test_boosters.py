"""XGBoost, LightGBM and CatBoost, against their own predictions."""

import json
import pickle
import struct

import attrs
import numpy as np
import pandas as pd
import pytest
from helpers import answer, is_before, same, table
from sklearn import ensemble

from ensprune_core import EnspruneError, Refiner, Selection, load, prune, save

xgboost, lightgbm, catboost = map(pytest.importorskip, ("xgboost", "lightgbm", "catboost"))
LIBRARIES = ["xgboost", "lightgbm", "catboost"]


def rows(classes):
    """With gaps, a categorical column and a space in a name."""
    X, y, X_new, y_new = table(classes, 500)

    def frame(a):
        framed = pd.DataFrame(np.where(a > 2, np.nan, a), columns=["a b", *"cdefg"])
        return framed.assign(
            kind=pd.Categorical.from_codes(np.digitize(a[:, 1], [0.2, 0.6]), ["z", "x", "y"])
        )

    y, y_new = (np.unique(t, return_inverse=True)[1] if classes else t for t in (y, y_new))
    return frame(X), y, frame(X_new), y_new


def wrapper(library, classes, rounds=12, **settings):
    kind = "Classifier" if classes else "Regressor"
    if library == "xgboost":
        return getattr(xgboost, f"XGB{kind}")(
            n_estimators=rounds, max_depth=3, enable_categorical=True, **settings
        )
    if library == "lightgbm":
        return getattr(lightgbm, f"LGBM{kind}")(
            n_estimators=rounds, num_leaves=6, verbose=-1, n_jobs=1, **settings
        )
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return getattr(catboost, f"CatBoost{kind}")(
        iterations=rounds, depth=3, cat_features=["kind"], **quiet, **settings
    )


def raw(model, X, rounds=None):
    if isinstance(model, xgboost.XGBModel):
        return model.predict(X, output_margin=True, iteration_range=(0, rounds or 0))
    if isinstance(model, lightgbm.LGBMModel):
        return model.predict(X, raw_score=True, num_iteration=rounds)
    return model.predict(X, prediction_type="RawFormulaVal", ntree_end=rounds or 0)


@pytest.mark.grid
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("library", LIBRARIES)
def test_rounds_add_up_and_export_natively(library, classes, tmp_path):
    X, y, X_new, y_new = rows(classes)
    model = wrapper(library, classes).fit(X, y)
    before = answer(model, X_new)
    same(
        answer(prune(model, X_new, y_new, "early-stopping", 12), X_new).astype(float), before, 1e-5
    )
    same(
        raw(prune(model, X_new, y_new, "early-stopping", 5).export(), X_new),
        raw(model, X_new, 5),
        1e-5,
    )
    chosen = Selection([7, 3], [2.0, -0.5], intercept=np.full(3 if classes == 3 else 1, 0.25))
    steps = {i: raw(model, X_new, i + 1) - raw(model, X_new, i) for i in (7, 3)}
    same(
        raw(prune(model, X_new, selection=chosen).export(), X_new),
        2 * steps[7] - steps[3] / 2 + 0.25,
        1e-4,
    )
    for method in ("omp", "reduce-error", "distil(rows=2000)", "leaf-refinement(epochs=3)"):
        small = prune(model, X_new, y_new, method, 4, random_state=0)
        native = pickle.loads(pickle.dumps(small.export()))
        assert type(native) is type(model)
        same(answer(small, X_new[X_new.columns[::-1]]), answer(native, X_new), 1e-5)
    save(small, tmp_path / "small")
    same(answer(load(tmp_path / "small"), X_new), answer(small, X_new), 1e-6)
    same(answer(model, X_new), before, 0)


@pytest.mark.parametrize("library", LIBRARIES)
def test_early_stopping_is_honoured(library):
    X, y, X_new, y_new = rows(2)
    model = wrapper(library, 2, 200, learning_rate=0.6, early_stopping_rounds=4)
    model.fit(
        X, y, eval_set=[(X_new, y_new)], **({"verbose": False} if library == "xgboost" else {})
    )
    small = prune(model, X_new, y_new, "early-stopping", 1.0)
    best = (
        model.best_iteration + 1
        if library == "xgboost"
        else model.best_iteration_ + (library == "catboost")
    )
    assert len(small.selection_) == best < 200
    same(small.export().predict_proba(X_new), model.predict_proba(X_new), 1e-5)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("library", LIBRARIES)
def test_bare_boosters_from_their_own_files(library, classes, tmp_path):
    X, y, X_new, y_new = rows(classes)
    model = wrapper(library, classes).fit(X, y)
    bare = model.get_booster() if library == "xgboost" else getattr(model, "booster_", model)
    bare.save_model(str(path := tmp_path / ("model.ubj" if library == "xgboost" else "model")))
    booster = load(path)
    small = prune(booster, X_new, y_new, "early-stopping", 12)
    same(answer(small, X_new).astype(float), answer(model, X_new), 1e-5)
    assert type(prune(booster, X_new, y_new, "omp", 3).export()) is type(booster)
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(EnspruneError, match="truncated"):
        load(path)


@pytest.mark.parametrize(
    ("library", "classes", "settings"),
    [
        ("xgboost", 0, {"objective": "count:poisson"}),
        ("xgboost", 3, {"num_parallel_tree": 2, "subsample": 0.7}),
        ("lightgbm", 0, {"objective": "tweedie"}),
        ("lightgbm", 2, {"sigmoid": 0.5, "boosting_type": "dart"}),
        ("catboost", 0, {"loss_function": "Poisson", "learning_rate": 0.01}),
        ("catboost", 3, {"grow_policy": "Depthwise"}),
    ],
)
def test_other_links_and_shapes(library, classes, settings):
    X, y, X_new, y_new = rows(classes)
    model = wrapper(library, classes, **settings).fit(X, y)
    same(answer(prune(model, X_new, y_new, "omp", 12).export(), X_new), answer(model, X_new), 1e-4)


@pytest.mark.parametrize(
    ("library", "settings"), [("xgboost", {"booster": "dart"}), ("lightgbm", {"linear_tree": True})]
)
def test_what_is_no_sum_of_trees_is_refused(library, settings):
    X, y, X_new, y_new = rows(0)
    with pytest.raises(EnspruneError, match="not a plain sum"):
        prune(wrapper(library, 0, **settings).fit(X, y), X_new, y_new)


def test_catboosts_classes_without_rows_are_refused():
    X, y, X_new, _ = rows(3)
    with pytest.raises(EnspruneError, match="classes_count"):
        prune(wrapper("catboost", 3, classes_count=5).fit(X, y), X_new)


@pytest.mark.parametrize("library", ["lightgbm", "catboost"])
def test_text_labels_survive(library):
    X, y, X_new, y_new = rows(3)
    names = np.array(["q", "b", "m"])
    model = wrapper(library, 3).fit(X, names[y])
    small = prune(model, X_new, names[y_new], "omp", 12)
    same(small.predict(X_new).astype(str), model.predict(X_new).ravel().astype(str))


def numeric(library, classes, rounds=12, **settings):
    """A model fitted on a plain array, with its rows and unseen ones."""
    X, y, X_new, y_new = table(classes, 600)
    y, y_new = (np.unique(t, return_inverse=True)[1] if classes else t for t in (y, y_new))
    if library == "boosting":
        model = ensemble.GradientBoostingRegressor(n_estimators=rounds)
    elif library == "histogram":
        model = ensemble.HistGradientBoostingRegressor(max_iter=rounds)
    else:
        model = wrapper(library, classes, rounds, **settings)
        model = model.set_params(cat_features=[]) if library == "catboost" else model
    return model.fit(X, y), X, X_new, y_new


def test_catboost_keeps_the_fitted_leaves_of_asymmetric_trees():
    model, X, X_new, y_new = numeric("catboost", 0, 60, grow_policy="Lossguide")
    small = prune(model, X, method="distil(rows=4000)", size=12, random_state=0).export()
    assert small.score(X_new, y_new) > model.score(X_new, y_new) - 0.1
    assert small.feature_importances_.sum() == pytest.approx(100)


class Stumps(Refiner):
    def refine(self, pool, X, y, row_weights, budget, rng):
        stump, stop = pool.members[0][0].cut(3)
        self.fitted = pool.intercept + stump.values[stop[pool.apply(X)[0][0]], 0]
        return Selection([0], [1], trees=[[stump]])


class Turned(Refiner):
    """Returns a stump on another feature, which the pool does not have."""

    def refine(self, pool, X, y, row_weights, budget, rng):
        stump = pool.members[0][0].cut(3)[0]
        stump = attrs.evolve(
            stump, feature=0 * stump.feature + 5, threshold=0 * stump.threshold + 0.5
        )
        self.fitted = pool.intercept + stump.values[stump.children[0][(X[:, 5] > 0.5) * 1], 0]
        return Selection([0], [1], trees=[[stump]])


@pytest.mark.parametrize("cls", [Stumps, Turned])
@pytest.mark.parametrize("library", [*LIBRARIES, "boosting", "histogram"])
def test_the_trees_that_a_refiner_returns_are_the_ones_exported(library, cls):
    model, _, X, y = numeric(library, 0)
    small = prune(model, X, y, refiner := cls(), max_nodes=3)
    assert small.trees_.n_nodes == 3 and len(np.unique(refiner.fitted)) == 2
    same(small.export().predict(X).astype(float), refiner.fitted, 1e-5)


def falls_along_first_feature(model, X):
    grid = np.repeat(X[:40], 30, axis=0)
    grid[:, 0] = np.tile(np.linspace(0, 1, 30), 40)
    return np.diff(model.predict(grid).reshape(40, 30)).min() < -1e-5


def test_monotonic_constraints_that_a_file_omits_are_found_in_its_trees(tmp_path):
    model, X, _, _ = numeric("xgboost", 0, 40, monotone_constraints=(1, 0, 0, 0, 0, 0))
    model.save_model(tmp_path / "model.json")
    booster = load(tmp_path / "model.json")
    small = prune(booster, X, size=8, random_state=0)
    assert small.selection_.details["leaves_changed"] and not falls_along_first_feature(small, X)
    with pytest.raises(EnspruneError, match=r"monotonic in the features \[0"):
        prune(booster, X, selection=Selection(range(40), -np.ones(40)))


@pytest.mark.parametrize("library", LIBRARIES)
def test_declared_monotonic_constraints_hold(library):
    constraints = (1, 0, 0, 0, 0, 0) if library == "xgboost" else [1, 0, 0, 0, 0, 0]
    model, X, X_new, y_new = numeric(library, 0, 40, monotone_constraints=constraints)
    small = prune(model, X_new, y_new, size=30, random_state=0)
    assert small.trees_.monotone == {0: 1} and not falls_along_first_feature(small, X)


@pytest.mark.parametrize("direction", [1, -1])
def test_catboosts_own_monotonic_trees_can_be_rounded_but_not_reversed(direction):
    model, X, _, _ = numeric("catboost", 0, 20, monotone_constraints=[direction, 0, 0, 1, 0, 0])
    small = prune(model, X, method="early-stopping", max_bytes=9000, format="c")
    assert direction < 0 or not falls_along_first_feature(small, X)
    assert small.score(X, model.predict(X)) > 0.999
    with pytest.raises(EnspruneError, match="monotonic in the features"):
        prune(model, X, selection=Selection(range(20), -np.ones(20)))


def test_a_bare_xgboost_booster_is_read_as_its_own_predict_runs_it():
    model, X, X_new, _ = numeric("xgboost", 0, learning_rate=0.05)
    booster = model.get_booster()
    booster.set_attr(best_iteration="3")
    small = prune(booster, X, method="early-stopping", size=1.0)
    same(small.predict(X_new), booster.predict(xgboost.DMatrix(X_new)), 1e-5)
    settings = json.loads(small.export().save_config())["learner"]["gradient_booster"]
    trained = settings["tree_train_param"]
    assert (round(float(trained["eta"]), 6), trained["max_depth"]) == (0.05, "3")
    for call in (lambda: small.predict(X[:, :5]), lambda: prune(booster, X[:, :5])):
        with pytest.raises(EnspruneError, match="5 features"):
            call()


def test_catboost_keeps_its_probability_threshold(tmp_path):
    model, _, X, y = numeric("catboost", 2)
    model.set_probability_threshold(0.8)
    save(small := prune(model, X, y, "early-stopping", 1.0), tmp_path / "model")
    assert np.mean(model.predict(X) != model.predict_proba(X).argmax(axis=1)) > 0.1
    for twin in (small, small.export(), load(tmp_path / "model")):
        same(twin.predict(X), model.predict(X))


def test_a_sum_of_catboost_models():
    one, X, _, _ = numeric("catboost", 0)
    both = catboost.sum_models([one, numeric("catboost", 0, 5)[0]], [0.25, 0.75])
    same(prune(both, X, method="early-stopping", size=17).predict(X), both.predict(X), 1e-6)
    assert prune(both, X, size=4).export().tree_count_ == 4


@pytest.mark.grid
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_boosting_librarys_forest_is_pruned_as_a_mean_of_trees(library, classes):
    X, y, X_new, y_new = rows(classes)
    if library == "xgboost":
        cls = xgboost.XGBRFClassifier if classes else xgboost.XGBRFRegressor
        model = cls(n_estimators=12, max_depth=3, enable_categorical=True).fit(X, y)
    else:
        model = wrapper(library, classes, boosting_type="rf", subsample=0.7, subsample_freq=1).fit(
            X, y
        )

    def score(forest):
        summed = library == "lightgbm"  # Its raw score is the sum, and its prediction the mean.
        return raw(forest, X_new) / (forest.n_estimators if summed else 1)

    alone = [score(prune(model, X, selection=[i]).export()) for i in range(12)]
    same(np.mean(alone, axis=0), score(model), 1e-5)
    same(
        score(prune(model, X, method="early-stopping", size=4).export()),
        np.mean(alone[:4], axis=0),
        1e-5,
    )
    for method in ("auto", "reduce-error"):
        small = prune(model, X_new, y_new, method, 4, random_state=0)
        assert small.export().n_estimators == 4
        assert small.score(X_new, y_new) > model.score(X_new, y_new) - 0.05


def test_rounds_without_a_split_go_into_the_intercept():
    model, X, X_new, _ = numeric("xgboost", 2, 40, gamma=8)
    small = prune(model, X, method="early-stopping", size=1.0).export()
    empty = [tree.count("\n") == 1 for tree in model.get_booster().get_dump()]
    assert any(empty) and len(small.get_booster().get_dump()) == empty.count(False)
    same(small.predict_proba(X_new), model.predict_proba(X_new), 1e-6)


def test_a_lightgbm_exports_internal_values_are_the_means_of_its_new_leaves():
    model, X, _, _ = numeric("lightgbm", 0)
    nodes = prune(model, X, size=2).export().booster_.trees_to_dataframe()
    below = (
        nodes.assign(total=nodes["value"] * nodes["weight"])
        .groupby("parent_index")
        .sum(numeric_only=True)
    )
    means = nodes.set_index("node_index").loc[below.index, "value"]
    same(means.to_numpy(), (below["total"] / below["weight"]).to_numpy(), 1e-3)


def test_a_score_that_is_no_estimate_of_the_target_is_imitated_and_never_judged():
    X, y, _, _ = table(0, 12_000)
    model = xgboost.XGBRegressor(n_estimators=30, max_depth=2, objective="survival:cox").fit(
        X, y + 9
    )
    small = prune(model, X, y + 9, random_state=0)
    assert "tolerance" not in small.selection_.details
    assert np.corrcoef(np.log([small.predict(X), model.predict(X)]))[0, 1] > 0.95
    with pytest.raises(EnspruneError, match="on another scale"):
        prune(model, X, y, "reduce-error")


def test_what_is_refused_gives_its_true_reason():
    X, y, _, _ = rows(0)
    X["kind"] = pd.Categorical.from_codes(codes := np.arange(len(y)) % 3, ["z", "x", "y"])
    both, numbers = np.column_stack([y + 9 * codes, y]), X.drop(columns="kind")
    for model, data, reason in [
        (wrapper("lightgbm", 2).fit(X, np.zeros(len(y))), X, "single class"),
        (
            wrapper("xgboost", 0, multi_strategy="multi_output_tree").fit(numbers, both),
            numbers,
            "vectors",
        ),
        (
            wrapper("catboost", 0, loss_function="MultiRMSE", one_hot_max_size=1).fit(X, both),
            X,
            "target statistics",
        ),
        (
            wrapper("lightgbm", 2, objective=lambda y, p: (p - y, p * 0 + 1)).fit(X, y > 14),
            X,
            "custom objective",
        ),
    ]:
        with pytest.raises(EnspruneError, match=reason):
            prune(model, data)


def test_older_and_other_file_formats(tmp_path):
    model, X, _, _ = numeric("lightgbm", 0)
    text = model.booster_.model_to_string().replace("version=v4", "version=v2")
    ending = "\nfeature importances:\nColumn_0=9\n\npandas_categorical:null\n"
    (tmp_path / "old.txt").write_text(text.partition("end of trees")[0] + ending)
    same(prune(load(tmp_path / "old.txt"), X, size=12).predict(X), model.predict(X))
    model, X, _, _ = numeric("catboost", 0)
    model.save_model(str(tmp_path / "model.json"), format="json")
    same(prune(load(tmp_path / "model.json"), X, size=12).predict(X), model.predict(X))


@pytest.mark.skipif(is_before(xgboost, "3.1"), reason="this XGBoost still reads the format")
def test_the_binary_format_that_xgboost_retired_is_named(tmp_path):
    names = b"".join(struct.pack("<Q", len(name)) + name for name in (b"reg:linear", b"gbtree"))
    (tmp_path / "old.model").write_bytes(
        struct.pack("<fI", 0.5, 6) + bytes(128) + names + bytes(160)
    )
    with pytest.raises(EnspruneError, match="XGBoost's old binary format"):
        load(tmp_path / "old.model")


def test_rows_that_all_predict_about_zero_do_not_fail_the_checks():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3)) * (rng.random((600, 3)) < 0.15)
    y = 100 * np.maximum(0, X[:, 0])
    booster = xgboost.XGBRegressor(n_estimators=60, n_jobs=1).fit(X, y)
    zeros = X[X[:, 0] == 0]
    assert np.abs(booster.predict(zeros)).max() < 0.01
    small, module = prune(booster, zeros, selection=range(55)), {}
    exec(small.to_python(zeros), module)
    same(module["predict"](X), booster.predict(X, iteration_range=(0, 55)), 1e-3)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("form", [np.matrix, np.longdouble, lambda rows: rows.astype(">f8")])
def test_unusual_arrays_are_read_as_plain_ones(form):
    X, y, X_new, _ = table(0)
    model = wrapper("xgboost", 0).fit(X, y)
    plain, found = (
        prune(model, rows, method="distil(rows=500)", size=3, random_state=0).predict(rows)
        for rows in (X_new, form(X_new))
    )
    same(found, plain, 1e-5)


def test_a_feature_that_two_columns_are_named_for_is_refused():
    X, y, X_new, _ = rows(0)
    with pytest.raises(EnspruneError, match="Several columns are named 'c'"):
        prune(wrapper("xgboost", 0).fit(X, y), pd.concat([X_new, X_new["c"]], axis=1))
