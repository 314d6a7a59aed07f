import itertools

import joblib
import numpy as np
import pytest
from helpers import (
    random_labels,
    random_outputs,
    random_probabilities,
    random_values,
)
from sklearn.metrics import cohen_kappa_score

from ensprune_core import (
    EnspruneError,
    PairwiseMeasure,
    PoolOutputs,
    components,
    diversity,
    diversity_matrix,
    resolve,
)
from ensprune_plugins._kernels import tables

Y = [0, 0, 0, 0, 1, 1, 1, 2, 2, 2]
EXAMPLE = PoolOutputs.from_labels(
    [
        [0, 0, 0, 0, 1, 1, 1, 2, 0, 1],
        [0, 0, 0, 1, 1, 1, 2, 1, 2, 1],
        [0, 1, 2, 0, 1, 0, 1, 1, 0, 0],
    ],
    Y,
)
PAIRS = {
    "disagreement": (0.4, 0.4, 0.6),
    "double-fault": (0.1, 0.2, 0.2),
    "hamann": (0.2, 0.2, -0.2),
    "q-statistic": (0.25, 1, -0.3333),
    "correlation": (0.1021, 0.4082, -0.1667),
    "kappa": (0.0909, 0.2857, -0.1538),
    "kappa-fleiss": (0.1, 0.4, -0.1667),
    "agreement": (0.6, 0.5, 0.3),
    "kappa-labels": (0.3651, 0.1379, -0.1111),
}
WHOLE = {
    "entropy-cc": 0.4635,
    "entropy": 0.7,
    "kohavi-wolpert": 0.1556,
    "interrater-kappa": 0.0278,
    "difficulty": 0.0844,
    "generalized-diversity": 0.5833,
    "coincident-failure": 0.75,
    "sharkey-level": 4,
    "majority-limits(bound=lower)": 0.4,
    "majority-limits(bound=upper)": 0.9,
    "majority-limits": 0.648,
}


def of_outcomes(*members):
    return PoolOutputs.from_labels(members, [1] * len(members[0]), classes=[0, 1])


@pytest.mark.parametrize("name", PAIRS)
def test_pairwise_measures_match_the_hand_calculation(name):
    assert diversity_matrix(EXAMPLE, name)[np.triu_indices(3, 1)] == pytest.approx(
        PAIRS[name], abs=1e-4
    )
    assert diversity(EXAMPLE, name) == pytest.approx(np.mean(PAIRS[name]), abs=1e-4)


@pytest.mark.parametrize("name", WHOLE)
def test_other_measures_match_the_hand_calculation(name):
    assert diversity(EXAMPLE, name) == pytest.approx(WHOLE[name], abs=1e-4)


@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        (([1, 1], [1, 1]), [1, 1, 1, 1]),
        (([0, 0], [0, 0]), [1, 1, 1, 1]),
        (([1, 1], [0, 0]), [-1, -1, 0, -1]),
        (([1, 1], [1, 0]), [0, 0, 0, 0]),
        (([0, 0], [1, 0]), [0, 0, 0, 0]),
    ],
)
@pytest.mark.parametrize("weights", [None, [0.1, 0.7]])
def test_zero_denominators(pair, expected, weights):
    outputs = of_outcomes(*pair).adding(row_weights=weights)
    names = ("q-statistic", "correlation", "kappa", "kappa-fleiss")
    assert [diversity(outputs, name) for name in names] == pytest.approx(expected)


def test_a_perfect_pool_has_the_stated_values():
    names = (
        "interrater-kappa",
        "generalized-diversity",
        "coincident-failure",
        "kappa-labels",
        "entropy-cc",
    )
    assert [diversity(of_outcomes([1, 1], [1, 1]), name) for name in names] == [1, 0, 0, 1, 0]


@pytest.mark.parametrize(("wrong", "level"), [(0, 1), (1, 1), (2, 2), (3, 3), (5, 3), (6, 4)])
def test_sharkey_levels(wrong, level):
    assert (
        diversity(of_outcomes(*[[int(i >= wrong), 1] for i in range(6)]), "sharkey-level") == level
    )


@pytest.mark.parametrize("seed", range(8))
def test_identities(seed):
    outputs = random_outputs(seed, members=(size := 3 + seed))
    m = {name: diversity(outputs, name) for name in [*PAIRS, *WHOLE]}
    d, p = m["disagreement"], outputs.correct.mean()
    assert m["hamann"] == pytest.approx(1 - 2 * d)
    assert m["kohavi-wolpert"] == pytest.approx(d * (size - 1) / (2 * size))
    assert m["difficulty"] == pytest.approx(p * (1 - p) - m["kohavi-wolpert"])
    assert m["double-fault"] == pytest.approx(1 - p - d / 2)
    assert m["interrater-kappa"] == pytest.approx(1 - d / (2 * p * (1 - p)))
    assert m["generalized-diversity"] == pytest.approx(p * (1 - m["interrater-kappa"]))
    assert size != 3 or m["entropy"] == pytest.approx(1.5 * d)
    kappa, fleiss, rho, q = (
        abs(diversity_matrix(outputs, n))
        for n in ("kappa", "kappa-fleiss", "correlation", "q-statistic")
    )
    assert (np.maximum(kappa, fleiss) <= rho + 1e-12).all() and (rho <= q + 1e-12).all()


def test_measures_equal_other_libraries():
    labels, y = random_labels(0, members=4)
    outputs = PoolOutputs.from_labels(labels, y)
    assert diversity_matrix(outputs, "correlation") == pytest.approx(np.corrcoef(labels == y))
    assert diversity_matrix(outputs, "kappa-labels")[1, 3] == pytest.approx(
        cohen_kappa_score(*labels[[1, 3]])
    )
    assert diversity_matrix(outputs, "kappa")[1, 3] == pytest.approx(
        cohen_kappa_score(*(labels[[1, 3]] == y))
    )
    values, y = random_values(0)
    outputs = PoolOutputs.from_values(values, y)
    assert diversity_matrix(outputs, "residual-covariance") == pytest.approx(
        np.cov(values - y, bias=True)
    )
    assert diversity_matrix(outputs, "residual-correlation") == pytest.approx(
        np.corrcoef(values - y)
    )


def test_ambiguity_matches_the_hand_calculation():
    values = [(1.5, 2, 2.5, 5), (0.5, 2.5, 3, 3), (1, 1, 4, 4.5)]
    assert diversity(PoolOutputs.from_values(values, [1, 2, 3, 4]), "ambiguity") == pytest.approx(
        0.4167, abs=1e-4
    )


def test_constant_residuals_correlate_only_if_identical():
    y = np.array([0.1, 0.2, 0.7])
    matrix = diversity_matrix(
        PoolOutputs.from_values([y + 1, y + 1, y + 2], y), "residual-correlation"
    )
    assert matrix[0].tolist() == [1, 1, 0]


def test_tumer_ghosh_equals_the_plain_formula():
    P, y = random_probabilities(0, members=5)
    pairs = np.triu_indices(5, 1)
    delta = sum(
        np.mean(y == c) * np.corrcoef(P[:, :, c] - (y == c))[pairs].mean() for c in range(3)
    )
    assert diversity(PoolOutputs.from_probabilities(P, y), "tumer-ghosh") == pytest.approx(
        (1 + 4 * delta) / 5
    )


@pytest.mark.parametrize("name", components("measure"))
def test_a_row_weight_counts_like_repeated_rows(name):
    regression = "regression" in resolve(name, "measure").tasks
    outputs = PoolOutputs.from_values(*random_values(1)) if regression else random_outputs(1)
    if "probabilities" in resolve(name, "measure").needs:
        outputs = PoolOutputs.from_probabilities(*random_probabilities(1))
    repeats = np.random.default_rng(0).integers(4, size=80)
    repeated = outputs.rows(np.repeat(np.arange(80), repeats))
    assert diversity(outputs.adding(row_weights=repeats), name) == pytest.approx(
        diversity(repeated, name)
    )


@pytest.mark.parametrize(
    "name", ["disagreement", "q-statistic", "correlation", "kappa", "double-fault"]
)
def test_under_a_mask_a_pair_is_measured_on_rows_unseen_by_both(name):
    outputs = random_outputs(2, members=4)
    unseen = np.random.default_rng(0).random(outputs.shape) < 0.6
    matrix = diversity_matrix(outputs.adding(unseen=unseen), name)
    for i, j in itertools.combinations(range(4), 2):
        assert matrix[i, j] == pytest.approx(
            diversity(outputs.take([i, j]).rows(unseen[i] & unseen[j]), name)
        )


@pytest.mark.parametrize("jobs", [1, 2])
def test_tables_add_up_over_chunks(monkeypatch, jobs):
    whole = [diversity_matrix(random_outputs(3), name) for name in PAIRS]
    monkeypatch.setattr(tables, "CHUNK_CELLS", 100)
    with joblib.parallel_config("threading", n_jobs=jobs):
        np.testing.assert_array_equal(
            [diversity_matrix(random_outputs(3), name) for name in PAIRS], whole
        )


def test_misuse_is_explained():
    assert not issubclass(components("measure")["entropy"], PairwiseMeasure)
    with pytest.raises(EnspruneError, match="PairwiseMeasure"):
        diversity_matrix(EXAMPLE, "entropy")
    with pytest.raises(EnspruneError, match="at least two"):
        diversity(EXAMPLE.take([0]))
    with pytest.raises(EnspruneError, match=r"(?s)does not apply.*disagreement"):
        diversity(EXAMPLE, "ambiguity")
    with pytest.raises(EnspruneError, match="no member has seen"):
        diversity(EXAMPLE.adding(unseen=np.ones((3, 10))), "entropy")
