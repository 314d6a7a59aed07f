import itertools
import pickle

import numpy as np
import plain
import pytest
from helpers import random_labels, random_outputs, random_probabilities, random_values
from scipy.optimize import nnls

from ensprune_core import (
    EnspruneError,
    EnspruneWarning,
    PoolOutputs,
    components,
    diversity,
    resolve,
    select,
)

ORDERINGS = [
    "top-k",
    "reduce-error",
    "complementariness",
    "margin-distance",
    "boosting-ordering",
    "uwa",
    "drep",
    "orientation-ordering",
    "epic",
    "mdep",
    "kappa-pruning",
    "comep",
]
FOR_CLASSES = [
    name for name in components("pruner") if name not in ("regression-ordering", "kl-divergence")
]
SEEDS = range(4)


def quick(name):
    method = resolve(name, "pruner")
    return method.set_params(budget=400) if "budget" in method.get_params() else method


def chosen(H, y, method, size=None, **options):
    return select(
        PoolOutputs.from_labels(H, y), method, size, random_state=0, **options
    ).indices.tolist()


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", ORDERINGS)
def test_an_ordering_equals_its_formula_along_the_whole_path(name, classes):
    for seed in SEEDS:
        H, y = random_labels(seed, classes=classes)
        selection = select(PoolOutputs.from_labels(H, y), name, 3)
        expected = getattr(plain, name.replace("-", "_"))(H, y)
        assert selection.indices.tolist() == expected[:3]
        assert selection.at(9).indices.tolist() == expected
        assert selection.at(2).weights.tolist() == [0.5, 0.5]


@pytest.mark.parametrize("seed", SEEDS)
def test_variants_equal_their_formulas(seed):
    H, y = random_labels(seed)
    assert chosen(H, y, "reduce-error(backfit=true)", 5) == plain.backfitting(H, y, 5)
    growing = plain.margin_distance(H, y, lambda step, size: 2 * np.sqrt(2 * step) / size)
    assert chosen(H, y, "agob(growing=true)", 9) == growing
    shifted = select(PoolOutputs.from_labels(H, y), "weight-shifting", 4)
    assert shifted.weights == pytest.approx(plain.shifted_weights(H, y, 4))
    for lower_left in (False, True):
        assert set(
            chosen(H, y, f"kappa-convex-hull(lower-left={lower_left})")
        ) == plain.hull_members(H, y, lower_left)


@pytest.mark.parametrize("seed", SEEDS)
def test_own_size_rules(seed):
    H, y = random_labels(seed, members=12)
    assert len(chosen(H, y, "epic")) == 3
    for name, order in (("uwa", plain.uwa(H, y)), ("drep", plain.drep(H, y))):
        errors = [plain.error(H, y, order[:k]) for k in range(1, 13)]
        assert chosen(H, y, name) == order[: np.argmin(errors) + 1]
    stop = next(k for k in range(1, 12) if errors[k] >= errors[k - 1])
    assert chosen(H, y, "drep(strict=true)") == order[:stop]
    acute = [angle for angle in plain.angles(H, y) if angle < np.pi / 2]
    assert len(chosen(H, y, "pobe(strict=false)")) == len(acute)
    assert len(chosen(H, y, "pobe")) == sum(angle <= np.mean(acute) for angle in acute)


@pytest.mark.parametrize("seed", SEEDS)
def test_searches_find_the_true_optimum_of_a_small_pool(seed):
    H, y = random_labels(seed, members=6)
    subsets = [s for k in range(1, 7) for s in itertools.combinations(range(6), k)]
    best = min((plain.blend_error(H, y, s), len(s)) for s in subsets)
    for name in ("exhaustive", "pareto", "gasen-b(budget=600)"):
        found = chosen(H, y, name)
        assert plain.blend_error(H, y, found) == best[0]
        assert "gasen" in name or len(found) == best[1]
    proper = min(plain.blend_error(H, y, s) for s in subsets)
    assert plain.blend_error(H, y, chosen(H, y, "gasen(budget=1500)")) == proper


@pytest.mark.parametrize("seed", SEEDS)
def test_quadratic_ends_where_no_swap_helps_and_the_relaxation_comes_close(seed):
    H, y = random_labels(seed)
    B = plain.quadratic_matrix(H, y)

    def value(members):
        return B[np.ix_(members, members)].sum()

    found = chosen(H, y, "quadratic", 4)
    swaps = [[*set(found) - {i}, j] for i in found for j in range(9) if j not in found]
    assert value(found) <= min(map(value, swaps)) + 1e-9
    optimum = min(value(list(s)) for s in itertools.combinations(range(9), 4))
    assert value(chosen(H, y, "quadratic(solver=relaxation)", 4)) <= 1.02 * optimum


@pytest.mark.parametrize("seed", SEEDS)
def test_domep_is_comep_with_one_group_and_sound_with_two(seed):
    H, y = random_labels(seed)
    assert chosen(H, y, "domep(groups=1)", 3) == plain.comep(H, y)[:3]
    T = plain.information_matrix(H, y)
    worths = [T[np.ix_(s, s)].sum() for s in itertools.combinations(range(9), 3)]
    found = chosen(H, y, "domep", 3)
    assert T[np.ix_(found, found)].sum() >= np.quantile(worths, 0.75)


@pytest.mark.parametrize("seed", SEEDS)
def test_hierarchical_clustering_returns_members_not_positions(seed):
    H, y = random_labels(seed)
    weights = np.random.default_rng(seed).random(80)  # They leave no tied distances.
    distance = 1 - ((y != H) * weights) @ (y != H).T / weights.sum()
    expected = {
        max(cluster, key=lambda i: np.delete(distance[i], cluster).mean())
        for cluster in plain.complete_linkage(distance, 4)
    }
    outputs = PoolOutputs.from_labels(H, y, row_weights=weights)
    assert set(select(outputs, "cluster-hierarchical", 4).indices) == expected


def test_kmeans_keeps_the_best_member_of_each_family():
    parents, y = random_labels(0, members=3, rows=300)
    H = np.repeat(parents, 4, axis=0)
    for member in range(12):
        mended = np.flatnonzero(H[member] != y)[: (member + 1) % 4]
        H[member, mended] = y[mended]
    assert sorted(chosen(H, y, "cluster-kmeans", 3)) == [2, 6, 10]


@pytest.mark.parametrize("seed", SEEDS)
def test_regression_methods_equal_their_formulas(seed):
    F, y = random_values(seed)
    outputs = PoolOutputs.from_values(F, y)

    def loss(members):
        return np.mean((F[members].mean(axis=0) - y) ** 2)

    order = []
    for _ in range(9):
        order.append(min(set(range(9)) - set(order), key=lambda j: loss([*order, j])))
    for name in ("regression-ordering", "reduce-error"):
        assert select(outputs, name, 9).indices.tolist() == order
    members, weights = plain.omp(F, y, 5)
    found = select(outputs, "omp", 2).at(5)
    assert found.indices.tolist() == members and found.weights == pytest.approx(weights)
    found = select(outputs, "omp(non-negative=true)", 9)
    assert found.weights == pytest.approx(nnls(F[found.indices].T, y)[0], abs=1e-6)
    counts = plain.ensemble_selection(loss, 9, 12)
    found = select(outputs, "ensemble-selection(steps=12)")
    assert dict(zip(found.indices, found.weights * counts.total(), strict=True)) == pytest.approx(
        counts
    )


@pytest.mark.parametrize("name", ["omp", "omp(non-negative=true)"])
@pytest.mark.parametrize("offset", [1e4, 1e6, -1e9])
def test_omp_sees_past_a_large_mean(name, offset):
    rng = np.random.default_rng(0)
    y, noise = rng.normal(size=400), rng.normal(size=(7, 400))
    F = y + np.vstack([3 * noise[2:], noise[0], noise[1], -noise[0] - noise[1]])
    found = select(PoolOutputs.from_values(F + offset, y + offset), name, 3)
    assert sorted(found.indices) == [5, 6, 7]
    assert found.predict(F + offset) - offset == pytest.approx(y, abs=1e-4)


def test_gasen_keeps_the_heavy_weights_of_the_best_linear_mix():
    rng = np.random.default_rng(0)
    y, noise = rng.normal(size=200), rng.normal(size=(5, 200))
    F = y + np.vstack([noise[0], -noise[0], 5 * noise[1:]])
    assert sorted(select(PoolOutputs.from_values(F, y), "gasen", random_state=0).indices) == [0, 1]


def test_omp_flattens_probabilities():
    P, y = random_probabilities(0)
    members, weights = plain.omp(P.reshape(9, -1), np.eye(3)[y].ravel(), 4)
    found = select(PoolOutputs.from_probabilities(P, y), "omp", 4)
    assert found.indices.tolist() == members and found.weights == pytest.approx(
        weights / weights.sum()
    )


@pytest.mark.parametrize("name", ["omp", "reduce-error"])
def test_boosting_rounds_get_the_least_squares_weights_and_intercept(name):
    scores, y = random_values(0)
    outputs = PoolOutputs.from_scores(scores / 9, y, intercept=2.0)
    found = select(outputs, name, 4)
    design = np.column_stack([scores[found.indices].T / 9, np.ones(80)])
    expected = np.linalg.lstsq(design, scores.mean(axis=0) + 2)[0]
    assert [*found.weights, *found.intercept] == pytest.approx(expected)
    with pytest.raises(EnspruneError, match=r"(?s)add up.*early-stopping, omp"):
        select(outputs, "divp")


def test_reduce_error_tries_each_round_with_refitted_weights():
    scores, y = random_values(1)
    order = []

    def loss(members):
        design = np.column_stack([scores[members].T, np.ones(80)])
        return np.mean((design @ np.linalg.lstsq(design, scores.mean(axis=0))[0] - y) ** 2)

    for _ in range(5):
        order.append(min(set(range(9)) - set(order), key=lambda j: loss([*order, j])))
    assert (
        select(PoolOutputs.from_scores(scores / 9, y), "reduce-error", 5).indices.tolist() == order
    )


def test_kl_divergence_equals_its_formula():
    H, y = random_labels(0)
    samples = np.random.default_rng(0).poisson(1, (9, 50))
    q = (samples + 1) / (samples + 1).sum(axis=1, keepdims=True)
    expected = plain.greedy(H, y, lambda S, j: -(q[S] * np.log(q[S] / q[j])).sum(), start=[0])
    assert (
        select(PoolOutputs.from_labels(H, y, samples=samples), "kl-divergence", 9).indices.tolist()
        == expected
    )
    with pytest.raises(EnspruneError, match="training sample"):
        chosen(H, y, "kl-divergence")


@pytest.mark.parametrize(("measure", "sign"), [("generalized-diversity", -1), ("q-statistic", 1)])
def test_diversity_greedy_runs_from_pure_loss_to_pure_diversity(measure, sign):
    H, y = random_labels(0)
    outputs = PoolOutputs.from_labels(H, y)
    assert chosen(
        H, y, f"diversity-greedy(measure={measure}, trade-off=0)", 9
    ) == plain.reduce_error(H, y)
    expected = plain.greedy(H, y, lambda S, j: sign * diversity(outputs.take([*S, j]), measure))
    assert chosen(H, y, f"diversity-greedy(measure={measure}, trade-off=1)", 9) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_smooth_greedy_ends_where_no_swap_lowers_the_brier_score(seed):
    P, y = random_probabilities(seed, members=12)

    def brier(members):
        return ((P[members].mean(axis=0) - np.eye(3)[y]) ** 2).sum()

    found = select(PoolOutputs.from_probabilities(P, y), "smooth-greedy", 4).indices.tolist()
    assert brier(found) <= min(
        brier([*set(found) - {i}, j]) for i in found for j in range(12) if j not in found
    )


ORDER_DEPENDENT = {"early-stopping", "random", "divp", "gasen", "gasen-b", "pareto", "domep"}


@pytest.mark.parametrize("name", sorted(set(FOR_CLASSES) - ORDER_DEPENDENT))
def test_shuffling_the_members_shuffles_the_selection(name):
    rng = np.random.default_rng(0)
    outputs = random_outputs(5, rows=150).adding(row_weights=rng.random(150))
    order = rng.permutation(9)
    before, after = (
        select(o, name, 4, random_state=0).indices for o in (outputs, outputs.take(order))
    )
    assert sorted(order[after]) == sorted(before)


BLIND = {
    "early-stopping",
    "random",
    "kappa-pruning",
    "weight-shifting",
    "cluster-hierarchical",
    "cluster-kmeans",
}


@pytest.mark.parametrize("name", sorted(set(FOR_CLASSES) - BLIND))
def test_a_planted_good_subset_is_found_among_noise(name):
    rng = np.random.default_rng(1)
    y = rng.integers(3, size=900)
    skill = np.where(rng.permutation(16) < 5, 0.7, 0.05)[:, None]
    H = np.where(rng.random((16, 900)) < skill, y, rng.integers(3, size=(16, 900)))
    # DREP shortlists by disagreement, which favours noise. Its own size rule is what stops that.
    found = chosen(H[:, :400], y[:400], quick(name), None if name == "drep" else 5)
    by_chance = [
        plain.error(H[:, 400:], y[400:], rng.permutation(16)[: len(found)]) for _ in range(10)
    ]
    assert plain.error(H[:, 400:], y[400:], found) < 0.8 * np.mean(by_chance)


@pytest.mark.parametrize("name", sorted(set(FOR_CLASSES) - {"divp", "pareto"}))
def test_a_row_weight_counts_like_repeated_rows(name):
    outputs, repeats = random_outputs(2), np.random.default_rng(0).integers(1, 4, size=80)
    weighted, repeated = (
        outputs.adding(row_weights=repeats),
        outputs.rows(np.repeat(np.arange(80), repeats)),
    )
    assert sorted(select(weighted, quick(name), 4, random_state=0).indices) == sorted(
        select(repeated, quick(name), 4, random_state=0).indices
    )


@pytest.mark.parametrize("classes", [["a", "b", "c"], [10, 20, 30], [-1.5, 0.0, 2.5]])
def test_renaming_the_classes_leaves_the_selection(classes):
    H, y = random_labels(0)
    for name in ("reduce-error", "divp(budget=50)", "auto"):
        assert chosen(np.array(classes)[H], np.array(classes)[y], name, 4) == chosen(H, y, name, 4)


def test_sizes():
    H, y = random_labels(0, members=10)
    assert [len(chosen(H, y, "top-k", size)) for size in (1, 0.3, 0.01, 1.0, np.int64(4))] == [
        1,
        3,
        1,
        10,
        4,
    ]
    with pytest.warns(EnspruneWarning, match="cap"):
        assert len(chosen(H, y, "top-k", 11)) == 10
    for size in (0, -1, 1.5, 0.0, True, "3", float("nan")):
        with pytest.raises(EnspruneError, match="size must be"):
            chosen(H, y, "top-k", size)


def test_other_sizes_need_an_ordering_and_do_not_travel_in_a_pickle():
    outputs = random_outputs(0, rows=20_000)
    with pytest.raises(EnspruneError, match="no other sizes"):
        select(outputs, "quadratic", 3).at(2)
    selection = select(outputs, "reduce-error", 3)
    assert len(pickle.dumps(selection)) < 3000
    assert (
        pickle.loads(pickle.dumps(selection)).at(2).indices.tolist()
        == selection.indices[:2].tolist()
    )
    with pytest.raises(EnspruneError, match="known up to 9"):
        selection.at(10)


def test_retained_members_keep_the_pools_weights():
    found = select(random_outputs(0).adding(member_weights=np.arange(1, 10)), "early-stopping", 2)
    assert found.weights == pytest.approx([1 / 3, 2 / 3])
    assert found.at(3).weights == pytest.approx([1 / 6, 2 / 6, 3 / 6])


def test_work_past_the_limits_is_refused():
    with pytest.raises(EnspruneError, match="size up to 3"):
        select(random_outputs(0, members=100), "exhaustive")
    with pytest.raises(EnspruneError, match="needs a fitted forest"):
        select(random_outputs(0), "distil")


@pytest.mark.parametrize("seed", range(3))
def test_quality_diversity_finds_the_optimum_and_a_true_front(seed):
    values, y = random_values(seed, 9)
    costs = 1.0 + np.arange(9)
    outputs = PoolOutputs.from_values(values, y, costs=costs)
    chosen = select(outputs, "quality-diversity(budget=1500)", 3, random_state=seed)
    every = {
        (len(own), round(np.mean((values[list(own)].mean(0) - y) ** 2), 9), costs[list(own)].sum())
        for count in (1, 2, 3)
        for own in itertools.combinations(range(9), count)
    }
    front = np.array(chosen.details["front"]).round(9)
    assert set(map(tuple, front.tolist())) <= every
    best = min(loss for _, loss, _ in every)
    assert front[:, 1].min() == best == round(np.mean((chosen.predict(values) - y) ** 2), 9)
    assert all((front <= point).all(axis=1).sum() == 1 for point in front) and len(front) > 2
