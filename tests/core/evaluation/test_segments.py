"""Scores for parts of the test rows, for queries, and beside a retrained rival."""

import json
from decimal import Decimal

import lightgbm
import numpy as np
import pandas as pd
import pytest
from helpers import table
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from ensprune_core import EnspruneError, evaluate, prune, route

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")

X, Y, X_NEW, Y_NEW = table(2, 1200)
FOREST = RandomForestClassifier(24, random_state=0).fit(X, Y)
SMALL = prune(FOREST, X, selection=[3, 4, 5])


@pytest.mark.parametrize("is_routed", [False, True])
def test_each_segment_is_scored_on_its_own_rows(is_routed):
    small = route(FOREST, X_NEW[:300], max_cost=4, random_state=0) if is_routed else SMALL
    segments = np.where(X_NEW[:, 0] > 0, "north", "south")
    frame = evaluate(small, FOREST, X_NEW, Y_NEW, "accuracy", segments=segments)
    for label in ("north", "south"):
        own, row = segments == label, frame.loc[f"accuracy [{label}]"]
        expected = [model.score(X_NEW[own], Y_NEW[own]) for model in (small, FOREST)]
        assert row[["pruned", "full", "rows"]].tolist() == pytest.approx([*expected, own.sum()])


def test_segments_and_groups_may_have_several_parts():
    parts = pd.DataFrame({"side": np.where(X_NEW[:, 0] > 0, "n", "s"), "odd": np.arange(600) % 2})
    frame = evaluate(SMALL, FOREST, X_NEW, Y_NEW, "accuracy", segments=parts)
    own = (parts["side"] == "n") & (parts["odd"] == 1)
    assert frame.loc["accuracy [n, 1]", "pruned"] == SMALL.score(X_NEW[own], Y_NEW[own])
    pairs = pd.MultiIndex.from_arrays([np.arange(600) // 100, np.arange(600) % 10])
    low = [
        evaluate(SMALL, FOREST, X_NEW, Y_NEW, "accuracy", groups=groups).loc["accuracy", "low"]
        for groups in (pairs, pairs.factorize()[0], None)
    ]
    assert low[0] == low[1] != low[2]


def test_a_segment_without_a_score_is_shown_as_such():
    frame = evaluate(SMALL, FOREST, X_NEW, Y_NEW, "roc-auc", segments=Y_NEW)
    assert frame.filter(like="[", axis=0)["pruned"].isna().tolist() == [True, True]
    with pytest.raises(EnspruneError, match="segments has 3"):
        evaluate(SMALL, FOREST, X_NEW, Y_NEW, segments=[1, 2, 3])
    with pytest.raises(EnspruneError, match="600 segments"):
        evaluate(SMALL, FOREST, X_NEW, Y_NEW, segments=X_NEW[:, 0])


@pytest.mark.parametrize("drop", [[], ["--drop", "region"]])
def test_the_check_can_require_the_tolerance_in_each_segment(cli, drop):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(6000, 3)), columns=list("abc"))
    rows["region"] = np.where(rng.random(6000) < 0.05, "island", "mainland")
    rows["a"] += 9 * (is_hard := rows["region"] == "island")
    rows["class"] = np.where(is_hard, np.sin(2 * rows["b"]) * rows["c"] > 0, rows["a"] > 0)
    rows.to_csv("rows.csv", index=False)
    flags = ["rows.csv", "--pool", "extra-trees(size=32)", "--method", "random", *drop, "--check"]
    cli("prune", *flags, "--tolerance", 0.05)
    failed = cli("prune", *flags, "--tolerance", 0.05, "--segments", "region", "--json", status=3)
    segments = json.loads(failed.out)["segments"]
    assert "['island']" in failed.err and sum(own["rows"] for own in segments.values()) == 1800


def test_a_rival_is_trained_within_the_same_nodes():
    frame = evaluate(SMALL, FOREST, X_NEW, Y_NEW, "accuracy", train=(X, Y))
    assert (
        frame.loc["nodes", "pruned"] / 2
        < frame.loc["nodes", "rival"]
        <= frame.loc["nodes", "pruned"]
    )
    assert frame.loc["accuracy", "rival"] > frame.loc["accuracy", "first_k"] - 0.03


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.assign(empty=np.nan),
        lambda rows: rows.assign(empty=np.nan).to_numpy(),
        lambda rows: rows.map(Decimal),
    ],
    ids=["an empty column", "one in an array", "decimals"],
)
def test_a_rival_is_as_good_on_other_forms_of_the_rows(change):
    def rival(change):
        train, test = (change(pd.DataFrame(rows).add_prefix("x")) for rows in (X, X_NEW))
        forest = RandomForestClassifier(4, max_depth=4, random_state=0).fit(train, Y)
        small = prune(forest, train, selection=range(4))
        frame = evaluate(small, forest, test, Y_NEW, "accuracy", train=(train, Y))
        return frame.loc["accuracy", "rival"]

    assert rival(change) == pytest.approx(rival(lambda rows: rows), abs=0.03)


def test_a_rival_refuses_a_sparse_frame():
    with pytest.raises(EnspruneError, match="dense training rows"):
        evaluate(SMALL, FOREST, X_NEW, Y_NEW, train=(pd.DataFrame(X).astype("Sparse[float]"), Y))


def test_a_rival_takes_nullable_numbers_beside_categories():
    rng = np.random.default_rng(0)
    age = pd.Series(rng.integers(90, size=900)).mask(rng.random(900) < 0.2)
    rows = pd.DataFrame({"age": age, "town": pd.Categorical(rng.choice(["a", "b"], 900))})
    y, nullable = age.isna() ^ (rows["town"] == "a"), rows.astype({"age": "Int64"})
    model = lightgbm.LGBMClassifier(n_estimators=20, verbose=-1).fit(rows[:600], y[:600])
    small = prune(model, rows[:600], method="early-stopping", size=10)
    for test in (rows[600:], nullable[600:]):
        scores = evaluate(small, model, test, y[600:], "accuracy", train=(nullable[:600], y[:600]))
        assert scores.loc["accuracy", "rival"] > 0.95


@pytest.mark.parametrize("dtype", ["category", "string", object])
def test_a_rival_reads_the_categories_that_the_model_reads(dtype):
    """The class is the parity of a town's number. Of 400 towns, the first 20 have most rows."""
    rng = np.random.default_rng(0)
    town = np.where(rng.random(6000) < 0.8, rng.integers(20, size=6000), np.arange(6000) % 400)
    names = pd.Series(town).map("town {}".format).mask(rng.random(6000) < 0.02)
    rows, y = pd.DataFrame({"x": rng.normal(size=6000), "town": names.astype(dtype)}), town % 2
    if dtype == "category":
        model = lightgbm.LGBMClassifier(n_estimators=20, num_leaves=4, verbose=-1)
    else:
        strings = FunctionTransformer(np.asarray, kw_args={"dtype": str})
        codes = make_pipeline(strings, OneHotEncoder(handle_unknown="ignore", sparse_output=False))
        trees = RandomForestClassifier(8, max_depth=8, random_state=0)
        model = OneVsRestClassifier(make_pipeline(make_column_transformer((codes, [1])), trees))
    train = rows[:4000], y[:4000]
    small = prune(model.fit(*train), train[0], method="early-stopping", size=6)
    frame = evaluate(small, model, rows[4000:], y[4000:], "accuracy", train=train)
    assert frame.loc["accuracy", "rival"] > 0.8


def test_regressors_are_chosen_by_how_they_rank_each_query():
    """The first member is far off and ranks every query rightly. The others are close and noisy."""
    rng, queries = np.random.default_rng(0), np.arange(3000) // 10
    gains = rng.integers(4, size=3000)
    rows = np.c_[gains + 100, gains[:, None] + rng.normal(size=(3000, 5))]
    pool = [
        make_pipeline(make_column_transformer(("passthrough", [j])), LinearRegression()).fit(
            np.eye(6), np.eye(6)[j]
        )
        for j in range(6)
    ]
    for method in ("auto", "top-k"):
        small = prune(
            pool, rows, gains, method, 1, objective="ndcg", groups=queries, random_state=0
        )
        assert small.selection_.indices.tolist() == [0]
    small = prune(
        pool, rows, gains, "top-k", tolerance=0.05, objective="ndcg", groups=queries, random_state=0
    )
    record = small.selection_.details["tolerance"]
    # One query in 50 can rank badly and still, one time in 20, not be among the 150 held out.
    assert len(small.selection_) == 1
    assert (
        record["tested"][-1]["bound"] >= record["tested"][-1]["lost"] - np.log(0.05) / 150 - 1e-12
    )


@pytest.mark.parametrize("k", [None, 3])
def test_a_ranker_is_judged_by_its_queries(k):
    rng = np.random.default_rng(0)
    rows, queries = rng.normal(size=(3000, 4)), np.arange(3000) // 10
    gains = (rows[:, 0] + rng.normal(size=3000)).clip(0, 3).astype(int)
    ranker = lightgbm.LGBMRanker(n_estimators=30, verbose=-1)
    ranker.fit(rows[:1000], gains[:1000], group=[10] * 100)
    new, test = slice(1000, 2000), slice(2000, None)
    small = prune(ranker, rows[new], gains[new], size=2, groups=queries[new], random_state=0)
    assert "'ndcg'" in small.selection_.details["judged_by"]
    metric = k and f"ndcg(k={k})"
    frame = evaluate(small, ranker, rows[test], gains[test], metric, groups=queries[test])
    by_query = gains[test].reshape(-1, 10)
    expected = [
        metrics.ndcg_score(by_query, model.predict(rows[test]).reshape(-1, 10), k=k)
        for model in (small, ranker)
    ]
    assert frame.iloc[0][["pruned", "full"]].tolist() == pytest.approx(expected)
