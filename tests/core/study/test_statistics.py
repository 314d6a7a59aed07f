"""Ranks, tests, intervals and the verdict, on made-up results."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ensprune_core import EnspruneError, summarise
from ensprune_core.study.comparisons import verdict
from ensprune_core.study.paired_tests import SignedRank, holm


def results_of(first_k=0.5, **scores):
    frames = [
        pd.DataFrame({"method": method, "score": own, "first_k": first_k}).rename_axis("dataset")
        for method, own in scores.items()
    ]
    fixed = {"pool": "p", "requested": "own", "repeat": 0, "fold": 0, "size": 3, "seconds": 0.1}
    return pd.concat(frames).reset_index().assign(**fixed)


def with_baselines(n_sets, first_k, **gains):
    level = 0.5 + np.arange(n_sets) / 100
    gains = {"full": 0.3, "first-k": 0} | gains
    return results_of(first_k[:n_sets], **{method: level + gain for method, gain in gains.items()})


def test_statistics_match_scipy_and_the_published_table():
    a, b, c = np.random.default_rng(0).random((3, 14)) + np.array([[0.4], [0], [0]])
    (summary,) = summarise(results_of(a=a, b=b, c=c))
    assert summary.friedman == pytest.approx(stats.friedmanchisquare(a, b, c).pvalue)
    assert summary.critical_difference == pytest.approx(2.343 * np.sqrt(3 * 4 / (6 * 14)), abs=1e-3)
    assert summary.methods["rank"][0] == pytest.approx(
        stats.rankdata([-a, -b, -c], axis=0)[0].mean()
    )
    pair = summary.versus("a").set_index("method").loc["b"]
    assert (pair["p"], pair["difference"]) == pytest.approx(
        (stats.wilcoxon(a, b).pvalue, np.mean(b - a))
    )
    assert (pair["wins"], pair["losses"]) == ((b > a).sum(), (b < a).sum())
    assert holm(np.array([0.04, 0.01, 0.03])) == pytest.approx([0.06, 0.03, 0.06])


@pytest.mark.parametrize("seed", range(4))
def test_an_interval_ends_where_its_test_starts_to_reject(seed):
    differences = np.random.default_rng(seed).standard_t(2, 15) + 0.5
    low, high = SignedRank(differences).interval(0.02)
    shifts = (low - 1e-9, low + 1e-9, high - 1e-9, high + 1e-9)
    rejects = [stats.wilcoxon(differences - shift).pvalue < 0.02 for shift in shifts]
    assert rejects == [True, False, False, True]
    tied = differences[:11].round()
    exact = stats.wilcoxon(tied[tied != 0], method=stats.PermutationMethod())
    assert SignedRank(tied).p == pytest.approx(exact.pvalue)


@pytest.mark.parametrize("several", [True, False])
def test_an_interval_excludes_zero_just_where_the_adjusted_p_is_significant(several):
    rng, verdicts = np.random.default_rng(0), set()
    for n in (4, 9, 12, 20, 30):
        scores = {name: rng.normal(0.8 * i, 1, n) for i, name in enumerate("abcde")}
        scores["f"] = np.where(np.arange(n) % 3, scores["a"] + rng.random(n), scores["a"])
        results = results_of(**scores)
        results = results if several else results.assign(fold=results["dataset"], dataset="only")
        pairs = summarise(results)[0].pairs
        assert ((pairs["low"] > 0) | (pairs["high"] < 0)).equals(pairs["p_holm"] < 0.05)
        assert pairs["estimate"].between(pairs["low"], pairs["high"]).all()
        verdicts |= set(pairs["p_holm"] < 0.05)
    assert verdicts == {True, False}


def test_the_bayesian_test_matches_a_plain_version():
    rng = np.random.default_rng(1)
    differences, counts = rng.normal(0.008, 0.02, 8), np.zeros(3)
    z = [0, *differences]
    for w in rng.dirichlet([0.5] + [1] * 8, 3000):
        masses = np.zeros(3)
        for i, j in np.ndindex(9, 9):
            masses[np.digitize(z[i] + z[j], [-0.02, 0.02])] += w[i] * w[j]
        counts[masses.argmax()] += 1
    pair = summarise(results_of(a=0.5 + differences, b=np.full(8, 0.5)))[0].pairs.iloc[0]
    found = pair[["p_worse", "p_equivalent", "p_better"]].tolist()
    assert found == pytest.approx(counts / 3000, abs=0.03) and 0.1 < found[1] < 0.9


def test_the_same_is_a_finding_where_there_are_enough_data_sets():
    noise = np.random.default_rng(0).normal(0, 0.002, 12)
    results = with_baselines(12, np.full(12, 0.5), a=0.1, b=0.1 + noise, c=0.05)
    assert verdict(summarise(results)[0], "a").endswith("95% or more: b.")
    assert "same" not in verdict(summarise(results, rope=1e-4)[0], "a")
    assert "same" not in verdict(summarise(results[results["dataset"] < 2])[0], "a")
    with pytest.raises(EnspruneError, match="rope must be"):
        summarise(results, rope=-1)


def test_a_loss_ranks_the_lowest_first_in_any_unit():
    results = with_baselines(12, np.full(12, 0.5), a=0.1, b=0.05)
    (gains,) = summarise(results)
    for unit in (1, 1e-14):
        losses = results.assign(score=(1 - results["score"]) * unit, first_k=0.5 * unit)
        (summary,) = summarise(losses.assign(metric="rmse", greater_is_better=False))
        for table, columns in (("methods", ["method", "rank"]), ("pairs", ["wins", "p_holm"])):
            assert getattr(summary, table)[columns].equals(getattr(gains, table)[columns])
        words = verdict(summary)
        assert "beats the first k" in words and "Significantly worse than it: b." in words
        assert "the same" not in words


def test_identical_results_two_methods_and_one_data_set():
    same = [0.5, 0.6, 0.4]
    (summary,) = summarise(results_of(a=same, full=same, **{"first-k": same}))
    assert summary.friedman == 1 and set(summary.pairs["p_holm"]) == {1}
    assert set(summary.pairs["ties"]) == {3} and "no better than the first k" in verdict(summary)
    folds = results_of(a=[0.6, 0.8, 0.7], b=same).assign(dataset="only", fold=[0, 1, 2] * 2)
    (summary,) = summarise(folds)
    # Differences of 0.1, 0.2 and 0.3, whose variance counts (1/3 + 1/2) times.
    posterior = stats.t(2, 0.2, np.sqrt(0.01 * 5 / 6))
    assert summary.friedman is None
    assert summary.pairs.loc[0, ["p", "low", "high", "p_better"]].tolist() == pytest.approx(
        [2 * posterior.cdf(0), *posterior.interval(0.95), posterior.sf(0.01)]
    )


def test_the_verdict_tests_what_it_quotes_and_counts_the_baselines():
    first_k = 0.6 + np.random.default_rng(0).normal(0, 0.1, 12)
    (summary,) = summarise(with_baselines(12, first_k, a=0.1, b=0.05))
    p = stats.wilcoxon(0.6 + np.arange(12) / 100 - first_k).pvalue
    assert f"(p = {p:.2g})" in verdict(summary) and "ranks best" not in verdict(summary)
    one, other = (summary.versus(a).set_index("method")["p_holm"][b] for a, b in ("ab", "ba"))
    assert one == other
    # Six pairs need 2 / 2**n * 6 below 0.05.
    (summary,) = summarise(with_baselines(7, first_k, a=0.1, b=0.05))
    assert "too few data sets to tell the methods apart; 8 would do" in verdict(summary)


def test_the_verdict_is_about_pruning_and_names_a_better_rival():
    (summary,) = summarise(with_baselines(12, np.full(12, 0.5), own=0.1, linear=0.4))
    words = verdict(summary, rivals=["linear"])
    assert "own scores 0.655" in words and "The best rival, linear, scores 0.955." in words
    assert "Significantly better than it: linear." in words


def test_an_interval_excludes_zero_just_where_the_test_rejects_it_also_with_equal_differences():
    from ensprune_core.study.paired_tests import SignedRank

    rng, rejected = np.random.default_rng(0), 0
    for _ in range(200):
        test = SignedRank(rng.integers(-2, 5, size=12) / 40)
        low, high = test.interval(0.05)
        rejected += test.p < 0.05
        assert low <= high and (low > 0 or high < 0) == (test.p < 0.05)
    assert 20 < rejected < 180
