import itertools

import attrs
import networkx as nx
import numpy as np
import plain
import pytest
from helpers import random_labels, random_outputs, random_values

from ensprune_core import (
    Choice,
    Colouring,
    Combiner,
    GraphBuilder,
    PluginError,
    PoolOutputs,
    Range,
    Space,
    components,
    diversity_matrix,
    register,
    resolve,
    select,
)

MATRICES = np.array([[[0, 0.2, 1], [0.2, 0, 0], [1, 0, 0]], [[0, 0.6, 0], [0.6, 0, 1], [0, 1, 0]]])
PAIRS = np.triu_indices(3, 1)


def fitness(H, y, members):
    least = (y != H).mean(axis=1).min()
    size = 1 if len(members) == 2 else len(members)
    handicap = (least * (1 - least) / len(y)) ** 0.5 * max(0, size**-0.5 - 12**-0.5)
    return plain.blend_error(H, y, members) / len(y) + handicap


@pytest.mark.parametrize(
    ("name", "strategy"), [("dsatur", "DSATUR"), ("welsh-powell", "largest_first")]
)
@pytest.mark.parametrize("size", [1, 2, 13, 40])
def test_fast_colourings_equal_networkx(name, strategy, size):
    graphs = [
        nx.gnp_random_graph(size, density, seed)
        for seed, density in enumerate(np.linspace(0, 1, 12))
    ]
    stack = np.array([nx.to_numpy_array(graph, dtype=bool) for graph in graphs])
    expected = [
        [colour for _, colour in sorted(nx.greedy_color(graph, strategy).items())]
        for graph in graphs
    ]
    assert resolve(name).colour_many(stack, None).tolist() == expected


@pytest.mark.parametrize(
    ("name", "point", "expected"),
    [
        ("weighted-sum", {"w0": 0.75, "w1": 0.25}, [0.3, 0.75, 0.25]),
        ("weighted-sum", {"w0": 0, "w1": 0}, [0.4, 0.5, 0.5]),
        ("weighted-sum(weights=[0, 2])", {}, [0.6, 0, 1]),
        ("mean", {}, [0.4, 0.5, 0.5]),
        ("min", {}, [0.2, 0, 0]),
        ("max", {}, [0.6, 1, 1]),
        ("rank-sum", {}, [2 / 3, 2 / 3, 2 / 3]),
    ],
)
def test_combiners(name, point, expected):
    assert resolve(name, "combiner").combine(MATRICES, point)[PAIRS] == pytest.approx(expected)


def test_graphs_join_similar_members():
    def edges(name):
        return [graph[PAIRS].tolist() for graph in resolve(name).build(MATRICES[0], {})]

    assert edges("threshold(quantile=0.5)") == [[False, False, True]]
    assert edges("multi-threshold(count=2)") == [[False, False, True], [True, False, True]]
    assert edges("nearest(k=1)") == [[True, False, True]]


@pytest.mark.parametrize(
    "search",
    ["genetic", "random", "grid", *(f"optuna(sampler={s})" for s in ("tpe", "cma-es", "nsga-ii"))],
)
def test_searches_approach_a_minimum_quietly_and_repeat(search, capfd):
    space = Space({"x": Range(-2, 2), "n": Range(1, 3, integer=True), "kind": Choice(["a", "b"])})

    def objective(points):
        return np.array([abs(p["x"] - 0.7) + (p["n"] != 3) + (p["kind"] != "b") for p in points])

    (best, history), again = (
        resolve(search, "search").run(objective, space, 130, np.random.default_rng(1))
        for _ in range(2)
    )
    assert (best["n"], best["kind"]) == (3, "b") and abs(best["x"] - 0.7) < 0.25
    assert 120 <= len(history) <= 130 and again == (best, history)
    assert capfd.readouterr() == ("", "")


def test_the_genetic_algorithm_beats_random_search_in_many_dimensions():
    space = Space({str(i): Choice([0, 1]) for i in range(40)})

    def ones(points):
        return np.array([sum(point.values()) for point in points])

    genetic, blind = (
        min(resolve(n, "search").run(ones, space, 1500, np.random.default_rng(0))[1])
        for n in ("genetic", "random")
    )
    assert genetic <= 1 and blind >= 7


@pytest.mark.parametrize("size", [None, 2])
@pytest.mark.parametrize("seed", range(4))
def test_one_evaluation_equals_the_plain_recipe(seed, size):
    H, y = random_labels(seed, members=14)
    H[13] = H[2]
    outputs, pairs = PoolOutputs.from_labels(H, y), np.triu_indices(14, 1)
    weights = {
        "disagreement": 0.31,
        "q-statistic": -0.17,
        "correlation": -0.23,
        "kappa": -0.05,
        "double-fault": -0.77,
    }
    combined = 0
    for name, weight in weights.items():
        values = np.sign(weight) * diversity_matrix(outputs, name)[pairs]
        combined += abs(weight) * (values - values.min()) / np.ptp(values)
    graph = nx.empty_graph(14)
    graph.add_edges_from(
        [(2, 13), *np.transpose(pairs)[combined < np.quantile(combined, 0.4)].tolist()]
    )
    colours = nx.greedy_color(graph, "DSATUR")
    classes = [
        [j for j in plain.top_k(H, y) if colours[j] == c][:size]
        for c in sorted(set(colours.values()))
    ]
    method = (
        f"divp(combiner=weighted-sum(weights={[abs(w) for w in weights.values()]}), "
        "graph=threshold(quantile=0.4))"
    )
    found = select(outputs, method, size)
    assert found.indices.tolist() == min(classes, key=lambda c: (fitness(H, y, c), len(c)))
    assert found.details["colouring"] == [colours[j] for j in range(14)]
    assert len(found.details["history"]) == 1


def test_the_selection_records_the_search():
    H, y = random_labels(0, members=20)
    found = select(PoolOutputs.from_labels(H, y), "divp(budget=120)", random_state=0)
    details = found.details
    assert len(details["history"]) == 120 and sum(details["weights"].values()) == pytest.approx(1)
    assert details["loss"] == plain.blend_error(H, y, found.indices) / 80
    assert min(details["history"]) == pytest.approx(fitness(H, y, found.indices))
    assert (
        len({details["colouring"][i] for i in found.indices}) == 1
        and 0 <= details["threshold"] <= 1
    )


def test_a_lucky_member_is_not_kept_alone_and_a_better_one_is():
    rng, kept = np.random.default_rng(0), {"divp(budget=50)": [], "divp(budget=50, caution=0)": []}
    for _ in range(20):  # All members are equally good, and err on the same hard rows.
        y, is_hard = rng.integers(2, size=40), rng.random(40) < 0.2
        H = np.where(is_hard, rng.integers(2, size=(40, 40)), y)
        for method, sizes in kept.items():
            sizes.append(len(select(PoolOutputs.from_labels(H, y), method, random_state=0)))
    cautious, plain_sizes = (np.mean(np.array(sizes) <= 2) for sizes in kept.values())
    assert cautious <= 0.15 and plain_sizes >= 0.4
    y = rng.integers(2, size=1000)
    H = np.where(rng.random((12, 1000)) < np.r_[0.97, [0.55] * 11][:, None], y, 1 - y)
    assert select(PoolOutputs.from_labels(H, y), "divp", random_state=0).indices.tolist() == [0]


def test_identical_members_are_never_kept_together_even_if_perfect():
    y = np.arange(10) % 2
    found = select(PoolOutputs.from_labels([y] * 5, y), "divp(measures=[double-fault], budget=20)")
    assert len(found) == 1 and len(set(found.details["colouring"])) == 5


def test_every_stage_swaps():
    outputs = random_outputs(0)
    swaps = [
        (kind, name)
        for kind in ("combiner", "graph", "colouring", "search")
        for name in components(kind)
    ]
    swaps += [("measures", name) for name in ("agreement", "kappa-labels", "hamann")]
    for stage, name in swaps:
        found = select(outputs, f"divp({stage}={name}, budget=12)", 4, random_state=0)
        wrong = plain.blend_error(outputs.labels, outputs.y, found.indices)
        assert found.details["loss"] == wrong / 80


def test_regression_pools_use_the_residual_measures():
    F, y = random_values(0, members=20)
    found = select(PoolOutputs.from_values(F * 1e-6, y * 1e-6), "divp(budget=100)", random_state=0)
    assert list(found.details["weights"]) == ["residual-covariance", "residual-correlation"]
    assert found.details["loss"] * 1e12 == pytest.approx(
        np.mean((F[found.indices].mean(axis=0) - y) ** 2)
    )
    assert found.details["loss"] * 1e12 < ((F - y) ** 2).mean(axis=1).min()


def test_a_third_party_stage_is_searched_with_no_other_change():
    @attrs.define(kw_only=True)
    class OneOf(Combiner):
        def space(self, n_matrices):
            return Space({"which": Range(0, n_matrices - 1, integer=True)})

        def combine(self, matrices, point):
            tried.add(point["which"])
            return matrices[point["which"]]

    tried = set()
    register("one-of", OneOf)
    found = select(random_outputs(0), "divp(combiner=one-of, budget=200)", random_state=0)
    assert tried == set(range(5)) and set(found.details["point"]) == {
        "combiner.which",
        "graph.quantile",
    }


def test_a_bad_result_names_the_component():
    class Monochrome(Colouring):
        def colour(self, adjacent, rng):
            return np.zeros(len(adjacent), dtype=int)

    class Small(GraphBuilder):
        def build(self, diversity, point):
            return [np.zeros((2, 2), dtype=bool)]

    register("monochrome", Monochrome)
    register("small", Small)
    with pytest.raises(PluginError, match="'monochrome' is not a proper colouring"):
        select(random_outputs(0), "divp(colouring=monochrome)")
    with pytest.raises(PluginError, match=r"'small' must return .* \(9, 9\)"):
        select(random_outputs(0), "divp(graph=small)")


@pytest.mark.parametrize("name", ["divp", "gasen"])
def test_a_time_limit_returns_the_best_so_far(name, monkeypatch):
    clock = itertools.count(step=1000)
    fake = type("Clock", (), {"monotonic": lambda: 1e9 + next(clock)})
    for module in ("problem", "running"):
        monkeypatch.setattr(f"ensprune_core.selection.{module}.time", fake)
    found = select(random_outputs(0), f"{name}(budget=100000)", time_limit=1, random_state=0)
    assert len(found.details["history"]) == 50


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_it_minimises_the_error_of_its_own_ties_whatever_the_classes_are_called(seed, is_weighted):
    rng, kept = np.random.default_rng(seed), []
    y, weights = rng.integers(3, size=200), rng.random(200) if is_weighted else np.ones(200)
    labels = np.where(rng.random((16, 200)) < 0.4, y, rng.integers(3, size=(16, 200)))
    for names in map(np.array, (["ant", "bee", "cat"], ["zebra", "yak", "wolf"])):
        outputs = PoolOutputs.from_labels(names[labels], names[y], row_weights=weights)
        chosen = select(outputs, "divp(budget=100)", 4, random_state=0)
        error = np.average(chosen.predict(names[labels]) != names[y], weights=weights)
        assert chosen.details["loss"] == pytest.approx(error)
        kept.append(set(chosen.indices))
    assert kept[0] == kept[1]
