"""Any pool with any method and fusion rule either declines, or gives a usable model."""

import functools
import json

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, needs_data, random_outputs, same, table
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier, StackingClassifier
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

from ensprune_core import (
    EnspruneError,
    EnspruneWarning,
    PoolOutputs,
    PrunedClassifier,
    PrunedRegressor,
    components,
    evaluate,
    prune,
    resolve,
    select,
)
from ensprune_core.values.progress import watching

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")

SMALLER = {"size": 12, "generations": 2, "offspring": 10, "passes": 1}
SMALLER |= {"budget": 60, "rows": 600, "epochs": 3}
METHODS = [name for kind in ("pruner", "refiner", "compressor") for name in components(kind)]
POOLS = [(name, task) for name, cls in components("pool").items() for task in cls.tasks]
POOLS += [("bagging(learner=mlp)", task) for task in ("classification", "regression")]
#: A power of two, so that the same arithmetic gives the same digits.
OTHER_UNIT = 2.0**-13


def smaller(name, kind):
    component = resolve(name, kind)
    return component.set_params(**{k: v for k, v in SMALLER.items() if k in component.get_params()})


@functools.cache
def rows_for(task):
    if task == "classification":
        shape = {"n_informative": 4, "n_classes": 3, "n_clusters_per_class": 1, "class_sep": 1.5}
        return make_classification(600, 6, **shape, random_state=0)
    X, y = make_regression(600, 6, n_informative=3, noise=10, random_state=0)
    return X, y + 500


def constant_score(task):
    """Above the most common class, or the mean."""
    return 0.42 if task == "classification" else 0.02


def drawn(task, position, count):
    """Every rule, and `count` methods with the pool's own rule. Each pool gets other methods."""
    rng = np.random.default_rng(position)
    methods = [m for m in METHODS if task in resolve(m, "method").tasks]
    rules = [name for name, cls in components("fusion").items() if task in cls.tasks]
    pairs = [(m, None) for m in ("auto", "early-stopping", "random", *rng.choice(methods, count))]
    return [(str(m), rule) for m, rule in [*pairs, *zip(rng.permutation(methods), rules)]]  # noqa: B905


@pytest.mark.filterwarnings("ignore::ensprune_core.EnspruneWarning")
@pytest.mark.parametrize(("pool", "task"), POOLS)
@pytest.mark.long
def test_a_combination_declines_or_beats_a_constant_in_any_unit(pool, task):
    (X, y), ran = rows_for(task), 0
    units = [1, OTHER_UNIT] if task == "regression" else [1]
    builder = smaller(pool, "pool")
    models = [
        builder.fit(X[:250], y[:250] * u, task, None, np.random.default_rng(0)) for u in units
    ]
    for method, fusion in drawn(task, POOLS.index((pool, task)), 4):
        options = {"method": smaller(method, "method"), "size": 4, "fusion": fusion}
        try:
            scores = [
                prune(model, X[250:450], y[250:450] * unit, **options, random_state=0).score(
                    X[450:], y[450:] * unit
                )
                for model, unit in zip(models, units, strict=True)
            ]
        except EnspruneError as error:
            assert "These can run here" in str(error), (method, fusion)
            continue
        assert min(scores) > constant_score(task) and np.ptp(scores) < 1e-3, (method, fusion)
        ran += 1
    assert ran >= 3


def kept(outputs, method, **options):
    return select(outputs, method, **options, random_state=0).indices.tolist()


@pytest.mark.parametrize(
    "method",
    ["auto", "reduce-error(keep=best-prefix)", "reduce-error(keep=best-prefix, backfit=true)"],
)
def test_targets_in_a_tiny_unit_give_the_same_members(method):
    rng = np.random.default_rng(0)
    y = rng.normal(size=300)
    values = y + rng.normal(size=(12, 300)) * rng.uniform(0.5, 1.5, (12, 1))
    usual, tiny = (PoolOutputs.from_values(values * u, y * u) for u in (1, 2.0**-60))
    assert kept(tiny, method) == kept(usual, method)


@pytest.mark.parametrize("fusion", [None, "stacking"])
def test_weights_that_sum_to_one_merge_a_stack_as_no_weights_do(fusion):
    X, y, X_new, y_new = table()
    members = [(str(n), DecisionTreeClassifier(max_depth=n, random_state=0)) for n in (2, 3, 4)]
    stack, options = StackingClassifier(members).fit(X, y), {"size": 2, "fusion": fusion}
    plain, weighted = (
        prune(stack, X_new, y_new, "top-k", **options, sample_weight=weights).predict_proba(X)
        for weights in (None, np.full(len(y_new), 1 / len(y_new)))
    )
    same(weighted, plain, atol=1e-6)


def test_tiny_row_weights_give_the_same_members():
    outputs = random_outputs(0)
    tiny = outputs.adding(row_weights=np.full(outputs.n_rows, 2.0**-60))
    assert kept(tiny, "margin-distance", size=5) == kept(outputs, "margin-distance", size=5)


@pytest.mark.parametrize(
    ("pool", "task", "method", "fusion"),
    [
        ("random-forest", "classification", "reduce-error", "stacking"),
        ("bagging", "classification", "divp", "pairwise-fusion-matrix"),
        ("samme", "classification", "kl-divergence", "weighted-majority"),
        ("optimal-linear", "regression", "gasen", None),
        ("adaptive-bagging", "regression", "random", None),
        ("decorrelated", "regression", "pareto", "stacking"),
    ],
)
def test_the_command_gives_usable_baselines_in_any_unit(pool, task, method, fusion, cli):
    X, y = rows_for(task)
    flags = ["--pool", smaller(pool, "pool"), "--method", smaller(method, "method"), "--size", 5]
    found = []
    for unit in [1, OTHER_UNIT] if task == "regression" else [1]:
        pd.DataFrame(X, columns=list("uvwxyz")).assign(target=y * unit).to_parquet("data.parquet")
        printed = cli(
            "prune", "data.parquet", *flags, "--json", *["--fusion", fusion] * bool(fusion)
        )
        scores = json.loads(printed.out)["metrics"]["r2" if task == "regression" else "accuracy"]
        found.append([scores[key] for key in ("pruned", "full", "first_k")])
    assert np.min(found) > constant_score(task) and np.ptp(found, axis=0).max() < 1e-3


def built(name, classes):
    task = "classification" if classes else "regression"
    return resolve(name, "pool").fit(*table(classes)[:2], task, None, np.random.default_rng(0))


def test_signed_weights_are_fitted_again_for_a_subset_and_never_on_test_rows():
    pool, (_, _, X, y) = built("optimal-linear(size=30)", 0), table(0)
    assert min(pool.weights) < 0
    F = pool.transform(X)[:, :5]
    gaps = F[:, 1:] - F[:, :1]
    best = F[:, 0] + LinearRegression(fit_intercept=False).fit(gaps, y - F[:, 0]).predict(gaps)
    small = prune(pool, X, y, "early-stopping", 5)
    same(small.predict(X), best, 1e-5)
    same(prune(pool, X, selection=range(5)).predict(X), F.mean(axis=1))
    same(prune(pool, X, y, "early-stopping", 30).predict(X), pool.predict(X))
    small, X, y, F = prune(pool, X[::2], y[::2], "early-stopping", 5), X[1::2], y[1::2], F[1::2]
    first_k = evaluate(small, pool, X, y, metrics="rmse").loc["rmse", "first_k"]
    assert first_k == pytest.approx(np.sqrt(np.mean((F.mean(axis=1) - y) ** 2)))


def test_kept_members_share_the_weight_of_their_stage():
    pool, (_, y, X, _) = built("adaptive-bagging(size=5, learner=stump)", 0), table(0)
    first, second, later = (pool.members[i].predict(X) for i in (0, 3, 7))
    expected = y.mean() + y.std() * ((first + second) / 2 + later)
    same(prune(pool, X, selection=[0, 3, 7]).predict(X), expected)


@needs_data
@pytest.mark.parametrize(
    ("pool", "method", "least"),
    [
        ("optimal-linear", "gasen", 0.6),
        ("adaptive-bagging", "early-stopping", 0.8),
        ("adaptive-bagging", "random", 0.8),
    ],
)
@pytest.mark.long
def test_ten_members_predict_concrete(pool, method, least):
    frame = pd.read_csv(SHARED / "regression" / "concrete.csv.gz").sample(frac=1, random_state=0)
    X, y = frame.to_numpy()[:, :-1], frame.to_numpy()[:, -1]
    model = PrunedRegressor(pool, method, 10, random_state=2).fit(X[:720], y[:720])
    assert model.score(X[720:], y[720:]) > least


def test_pareto_searches_among_small_subsets():
    X, y, X_new, y_new = table(3)
    forest = RandomForestClassifier(200, random_state=0).fit(X, y)
    for size, most in ((None, 16), (5, 5)):
        small = prune(forest, X_new, y_new, "pareto", size, random_state=0)
        kept, loss = small.selection_.details["front"][-1]
        assert len(small.selection_) == kept <= most
        assert small.score(X_new, y_new) == pytest.approx(1 - loss)
        assert 1 - loss > prune(forest, X_new, y_new, "top-k", most).score(X_new, y_new)


@pytest.mark.parametrize("alternate", ["false", "true"])
def test_decorrelated_members_are_distinct(alternate):
    predictions = built(f"decorrelated(size=40, alternate={alternate})", 0).transform(table(0)[2])
    assert np.unique(predictions.round(2), axis=1).shape[1] == 40


@pytest.mark.parametrize(
    ("pool", "cause"),
    [
        ("input-decimation", "two members on the same features"),
        ("ecoc", "only 1 member"),
        ("samme(learner=tree)", "fits the training rows perfectly"),
    ],
)
def test_a_pool_with_nothing_to_prune_says_why(pool, cause):
    with pytest.warns(EnspruneWarning, match=cause):
        built(pool, 2)


def test_kl_divergence_replays_adaboosts_weights():
    (X, y, _, _), seen = table(3), []

    class Recording(DecisionTreeClassifier):
        def fit(self, X, y, sample_weight):
            seen.append(sample_weight.copy())
            return super().fit(X, y, sample_weight)

    boosted = AdaBoostClassifier(Recording(max_depth=2), n_estimators=15, random_state=0).fit(X, y)
    labels = [member.predict(X) for member in boosted.estimators_]
    expected = select(PoolOutputs.from_labels(labels, y, samples=seen), "kl-divergence", 6)
    same(prune(boosted, X, y, "kl-divergence", 6).selection_.indices, expected.indices)
    assert len(PrunedClassifier("arc-x4(size=9)", "kl-divergence", 4).fit(X, y).selection_) == 4


@pytest.mark.parametrize("rule", ["min", "max"])
def test_a_rule_that_hard_probabilities_defeat_warns(rule):
    _, _, X, y = table(3)
    with pytest.warns(EnspruneWarning, match="probabilities of 0 and 1"):
        prune(built("random-forest(size=9)", 3), X, y, "top-k", 7, fusion=rule)
    prune(built("bagging(size=9, learner=linear)", 3), X, y, "top-k", 7, fusion=rule)


def test_hill_climbing_reports_its_progress():
    reports = []
    with watching(lambda stage, done, total, _: reports.append((done, total))):
        built("hill-climbing-features(size=3, passes=1)", 3)
    assert reports == [(0, 3), (1, 3), (2, 3)]


def test_a_small_budget_still_has_generations():
    space = resolve("weighted-sum", "combiner").space(3)

    def lowest(search, seed):
        def loss(points):
            return np.array([sum(point.values()) for point in points])

        return min(resolve(search, "search").run(loss, space, 50, np.random.default_rng(seed))[1])

    evolved, blind = ([lowest(name, seed) for seed in range(30)] for name in ("genetic", "random"))
    assert np.mean(evolved) < np.mean(blind)
