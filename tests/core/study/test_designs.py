"""What a study can be asked: routers, costs, options by method, splits, baselines and crossing."""

import html
import itertools
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from helpers import table, write_table
from scipy import sparse, stats
from sklearn import model_selection as ms
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from ensprune_core import (
    EnspruneError,
    PoolOutputs,
    ablate,
    compare,
    report,
    route,
    run_study,
    summarise,
)
from ensprune_core.io.reading import Reading
from ensprune_core.study.datasets import data_sets
from ensprune_core.study.design import Design
from ensprune_core.study.effects import contrasts
from ensprune_core.study.folds import folds_of
from ensprune_core.study.protocol import TrainedFold

X, Y = table(2, 600)[:2]
DATA = {"set": (X, Y)}
SMALL = {"pools": "random-forest(size=12)", "folds": 3}
COSTS = [1, 2, 3, 30]


def saved(seed=0, n_rows=600, **extras):
    """The first member knows when it guesses, and the last is seldom wrong."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    guesses = rng.random((4, n_rows)) < np.array([[0.4], [0.6], [0.6], [0.04]])
    labels = np.where(guesses, rng.integers(2, size=(4, n_rows)), y)
    return PoolOutputs.from_labels(labels, y, confidences=np.where(guesses, 0.5, 0.9), **extras)


def splits(folds, data=DATA, groups=None, **design):
    design = Design(methods="top-k", folds=folds, **design)
    read = data_sets(data, None, Reading(), groups, design.folds)
    return [fold.split for fold in folds_of(design, read)]


def by_method(results, column):
    return results.pivot(index="fold", columns="method", values=column)


@pytest.mark.parametrize("router", ["cascade", "knora-u", "ola"])
def test_a_routers_cell_is_what_route_gives_on_the_same_rows(router):
    results = compare(DATA, router, **SMALL)
    design = Design(methods=router, **SMALL)
    for fold in folds_of(design, data_sets(DATA, None, Reading())):
        (_, rows, test), opened = fold.split, TrainedFold(fold).split.data.pool
        frame = fold.data.rows.X
        fast = route(opened.wrap(opened.model), frame.iloc[rows], Y[rows], router)
        own = results[results["fold"] == fold.number].set_index("method")
        assert own.loc[router, "score"] == pytest.approx(fast.score(frame.iloc[test], Y[test]))
        assert own.loc[router, "cost"] == pytest.approx(fast.cost(frame.iloc[test]).mean())
        assert own.loc["first-k", "size"] == np.ceil(own.loc[router, "cost"])
        assert own.loc["first-k", "score"] == own.loc[router, "first_k"]


def test_a_pool_may_stand_in_a_meta_estimator():
    pool = ms.FixedThresholdClassifier(RandomForestClassifier(8), threshold=0.2)
    results = compare(DATA, ["cascade", "top-k"], pools=pool, folds=2, baselines="full")
    score, cost = by_method(results, "score"), by_method(results, "cost")
    assert results["error"].isna().all() and score["cascade"].equals(score["full"])
    assert (cost["cascade"] < 8).all()


def test_a_size_limits_a_cascades_cost_and_a_dynamic_routers_pruner():
    methods = ["cascade", "knora-u(pruner=top-k)", "knora-u"]
    results = compare(DATA, methods, sizes=3, objective="brier", **SMALL)
    size, cost = by_method(results, "size"), by_method(results, "cost")
    assert (size[methods] == [12, 3, 12]).all(axis=None)
    assert (cost["cascade"] < 4).all() and (cost[methods[1]] <= 3).all()


@pytest.mark.parametrize("given", [{"costs": COSTS}, {"costs": {"a": COSTS}}, {}])
def test_costs_are_summed_over_the_members_asked(given, tmp_path, no_report):
    outputs = saved() if given else saved(costs=COSTS)
    methods = {
        "top": "top-k",
        "cheap": {"method": "reduce-error", "max_cost": 5},
        "routed": {"method": "cascade", "max_cost": 16},
        "rival": LogisticRegression(),
    }
    results = compare({"a": outputs}, methods, sizes=2, folds=3, out=tmp_path, **given)
    for row in results[~results["method"].isin(["routed", "rival"])].itertuples():
        assert row.cost == sum(COSTS[member] for member in row.selection)
    cost, score = by_method(results, "cost"), by_method(results, "score")
    assert (cost["cheap"] <= 5).all() and (cost["rival"] == 36).all()
    assert cost["routed"].between(5, 20).all() and (score["routed"] > score["cheap"] + 0.05).all()
    assert "routed cost" in pd.read_csv(tmp_path / "table.csv")


def test_other_costs_or_confidences_get_new_cells(tmp_path, no_report):
    def run(outputs, costs):
        method = {"c": {"method": "cascade", "max_cost": 16}}
        results = compare({"a": outputs}, method, folds=2, costs=costs, out=tmp_path, baselines=[])
        return results[["cost", "score"]].to_numpy().tolist()

    blind = saved().adding(confidences=np.ones((4, 600)))
    first = run(saved(), COSTS)
    assert run(blind, COSTS) != first != run(saved(), [1, 2, 3, 15])
    assert run(saved(), COSTS) == first


def test_each_method_can_have_its_own_fusion_rule(tmp_path, no_report):
    write_table(tmp_path / "set.csv", rows=200)
    (tmp_path / "study.toml").write_text(
        'data = "set.csv"\npools = "random-forest(size=12)"\nfolds = 3\nsizes = 4\n'
        'methods = ["top-k", {method = "top-k", fusion = "stacking"}]\n'
    )
    both = by_method(run_study(tmp_path / "study.toml", metric="log-loss"), "score")
    for label, fusion in (("top-k", None), ("top-k, fusion=stacking", "stacking")):
        alone = compare(
            tmp_path / "set.csv", "top-k", sizes=4, fusion=fusion, metric="log-loss", **SMALL
        )
        assert both[label].tolist() == by_method(alone, "score")["top-k"].tolist()
    assert both["top-k"].tolist() != both["top-k, fusion=stacking"].tolist()


@pytest.mark.parametrize(
    "splitter",
    [ms.KFold(4), ms.StratifiedShuffleSplit(3, random_state=1), ms.TimeSeriesSplit(3)],
)
def test_a_splitter_gives_the_test_rows(splitter):
    for (training, rows, test), (known, own) in zip(
        splits(splitter), splitter.split(X, Y), strict=True
    ):
        assert test.tolist() == sorted(own)
        assert sorted([*training, *rows]) == sorted(known)
        assert len(rows) / len(known) == pytest.approx(0.4, abs=0.02)
        assert isinstance(splitter, ms.TimeSeriesSplit) == (training.max() < rows.min())


def test_a_splitter_without_a_seed_gets_the_studys_and_is_not_changed():
    splitter = ms.ShuffleSplit(2)
    one, again, other = (splits(splitter, seed=seed)[0][2].tolist() for seed in (0, 0, 1))
    assert one == again != other and splitter.random_state is None
    assert splits("sklearn:ShuffleSplit(n_splits=2)")[0][2].tolist() == one


@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_groups_stay_whole_under_a_splitter_or_it_is_refused():
    groups = np.arange(len(Y)) % 20
    for parts in splits(ms.GroupKFold(3), groups=groups):
        assert sum(len(set(groups[part])) for part in parts) == 20
    with pytest.raises(EnspruneError, match="A group of set is in two"):
        splits(ms.KFold(3), groups=groups)


def test_saved_predictions_keep_their_own_groups_whole():
    groups = np.arange(600) % 20
    for _, selecting, test in splits(3, saved(groups=groups)):
        assert not set(groups[selecting]) & set(groups[test])


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.coo_array, np.ndarray.tolist])
def test_other_containers_are_the_same_data_set(container):
    (own,), (plain,) = (
        data_sets({"set": (rows, Y)}, None, Reading()) for rows in (container(X), X)
    )
    pd.testing.assert_frame_equal(own.source.X, plain.source.X)


@pytest.mark.parametrize(
    ("rows", "y", "message"),
    [
        (pd.DataFrame(X).rename(columns={0: "1"}), Y, "distinct names"),
        (X[:, :, None], Y, "must be a table"),
        (X, np.c_[Y, Y], "one target per row"),
    ],
)
def test_what_is_no_table_is_refused(rows, y, message):
    with pytest.raises(EnspruneError, match=message):
        compare({"set": (rows, y)}, "top-k")


def test_fixed_rows_are_used_as_they_are_given(tmp_path, no_report):
    roles = np.random.default_rng(0).choice(["Train", "validation", "test"], len(Y))
    parts = tuple(np.flatnonzero(roles == role) for role in ("Train", "validation", "test"))
    pd.DataFrame(X).add_prefix("x").assign(part=roles, target=Y).to_csv(
        tmp_path / "set.csv", index=False
    )
    forest = RandomForestClassifier(8, random_state=0)
    expected = forest.fit(X[parts[0]], Y[parts[0]]).score(X[parts[2]], Y[parts[2]])
    for data, folds in ((tmp_path / "set.csv", "part"), (DATA, [parts]), (DATA, {"set": [parts]})):
        assert all(map(np.array_equal, splits(folds, data)[0], parts))
        pool = RandomForestClassifier(8, random_state=0)
        results = compare(data, "top-k", pools=pool, cv=folds, out=tmp_path / "out")
        assert by_method(results, "score")["full"].tolist() == [pytest.approx(expected, abs=0.02)]


def test_a_column_of_roles_is_no_member_of_saved_predictions(tmp_path):
    outputs, roles = saved(), ["val", "test"] * 300
    frame = pd.DataFrame(outputs.labels.T, columns=list("abcd"))
    frame.assign(target=outputs.y, part=roles).to_csv(tmp_path / "votes.csv", index=False)
    results = compare(None, "top-k", predictions=tmp_path / "votes.csv", folds="part", sizes=1)
    assert by_method(results, "size")["full"].tolist() == [4]
    assert by_method(results, "score")["top-k"].tolist() == [outputs.correct[3, 1::2].mean()]


def test_the_t_test_allows_for_a_splitters_overlap():
    folds = ms.ShuffleSplit(8, test_size=0.25)
    results = compare({"a": saved()}, "top-k", sizes=1, folds=folds, baselines="full")
    gains = np.subtract(*(by_method(results, "score")[name] for name in ("top-k", "full")))
    t = gains.mean() / np.sqrt(gains.var() * (1 / 8 + 0.25 / 0.75))
    assert summarise(results)[0].pairs["p"].item() == pytest.approx(2 * stats.t.sf(abs(t), 7))


@pytest.mark.parametrize("baselines", [[], ["first-k"], "full"])
def test_baselines_can_be_dropped_and_change_no_result(baselines, tmp_path):
    options = {"folds": 3, "metric": ["accuracy", "agreement"], "sizes": [1, 3]}
    every = compare({"a": saved()}, "top-k", **options)
    fewer = compare({"a": saved()}, "top-k", baselines=baselines, out=tmp_path, **options)
    kept = every[every["method"].isin(["top-k", *np.ravel(baselines)])].reset_index(drop=True)
    pd.testing.assert_frame_equal(fewer.drop(columns="seconds"), kept.drop(columns="seconds"))
    assert "for the first k" in (tmp_path / "report.html").read_text()


def test_the_correction_can_be_against_one_reference():
    data = {str(seed): saved(seed, 200) for seed in range(9)}
    results = compare(
        data, ["top-k", "epic"], sizes=3, folds=2, reference="epic", correction="reference"
    )
    (own,), (single,) = summarise(results), summarise(results, reference="full")
    results.attrs["tested_against"] = None
    every = summarise(results)[0].versus("epic").set_index("method")
    pairs = own.versus("epic").set_index("method")
    assert len(own.pairs) == len(single.versus("full")) == len(pairs) == 5
    assert pairs["p"].equals(every["p"])
    assert pairs["p_holm"].min() == 5 * pairs["p"].min() < every["p_holm"].min()


@pytest.mark.parametrize("correction", ["all", "reference"])
@pytest.mark.parametrize(
    ("spelled", "label"),
    [("agob", "margin-distance"), ("sklearn:SVC", "SVC()"), ("drep( rho = 0.3 )", "drep(rho=0.3)")],
)
def test_the_reference_may_be_spelled_as_its_method_was(spelled, label, correction):
    options = {"sizes": 3, "folds": 2, "reference": spelled, "correction": correction}
    results = compare({"a": saved()}, ["top-k", spelled], **options)
    assert results.attrs["reference"] == label
    assert results.attrs["tested_against"] == (None if correction == "all" else label)


def test_the_reference_is_a_method_of_this_run_or_of_the_folder(tmp_path, no_report):
    options = {"sizes": 3, "folds": 2, "out": tmp_path, "reference": "epic"}
    with pytest.raises(EnspruneError, match="names no method 'epic'"):
        compare({"a": saved()}, "top-k", **options)
    compare({"a": saved()}, "epic", **options)
    assert compare({"a": saved()}, "top-k", **options).attrs["reference"] == "epic"


def test_effects_are_those_of_a_known_factorial_design():
    changes, scores = {}, {}
    for a, b, c in itertools.product((0, 1), repeat=3):
        changes[label := f"{a}{b}{c}"] = ("A" * a, "B" * b, "C" * c)
        scores[label] = [10 + 2 * a + 3 * b + 4 * a * b - c]
    found = {name: own.item() for name, own in contrasts(pd.DataFrame(scores), changes).items()}
    # A main effect is averaged over B, and so holds half of the interaction.
    assert found == {"A": 4, "B": 5, "C": -1, "A with B": 4, "A with C": 0, "B with C": 0}
    del scores["111"]
    assert contrasts(pd.DataFrame(scores), changes)["A with B"].item() == 4


def test_stages_can_be_crossed(tmp_path):
    vary = ["search=[random]", "fusion=[majority]", "budget=[10, 20]"]
    results = ablate(DATA, "divp(budget=10)", vary, cross=True, repeats=2, out=tmp_path, **SMALL)
    scores = results.groupby("method")["score"].mean()
    assert len(scores) == 8 + 4 and "search=random, fusion=majority, budget=20" in scores
    (summary,) = summarise(results)
    effects = summary.effects.set_index("method")["difference"]
    variants = scores.drop(["full", "first-k", "random-k", "best-single"])
    is_random = variants.index.str.contains("search=random")
    expected = variants[is_random].mean() - variants[~is_random].mean()
    assert effects["search=random"] == pytest.approx(expected)
    assert len(effects) == len(pd.read_csv(tmp_path / "effects.csv")) == 6
    assert len(summary.pairs) == 11
    page = (tmp_path / "report.html").read_text()
    assert "Main effects and interactions" in page and "What DivP learned" in page
    made = {path.stem for path in (tmp_path / "figures").iterdir()}
    assert made == {"sizes", "effects", "interactions", "search", "weights"}

    own = list(results[results["method"] == "divp(budget=10)"]["details"])
    bars = [bar.get_width() for bar in report.plot_weights(results).patches]
    assert bars == pytest.approx(np.mean([list(one["weights"].values()) for one in own], axis=0))
    best = np.mean([np.minimum.accumulate(one["history"]) for one in own], axis=0)
    assert report.plot_search(results).lines[0].get_ydata() == pytest.approx(best)


def test_the_command_that_a_report_ends_with_repeats_the_study(tmp_path, cli):
    write_table(tmp_path / "set.csv", rows=90)
    command = (
        f"ablate {tmp_path}/set.csv --method knora-u --vary k=[3] --vary pruner=[top-k] --cross "
        f"--pool 'bagging(size=4)' --cv 'sklearn:KFold(n_splits=2)' --costs 1,2,3,4 "
        f"--baseline none --out {tmp_path}/out"
    )
    assert "k=3 with pruner=top-k" in cli(*shlex.split(command)).out
    first = pd.read_csv(tmp_path / "out/results.csv")
    assert len(first) == 4 * 2 and first["error"].isna().all()
    shown = html.unescape(
        re.search("ensprune (ablate [^<]*)", (tmp_path / "out/report.html").read_text())[1]
    )
    cli(*shlex.split(shown))
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out/results.csv"), first)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": [{"fusion": "majority"}]}, "needs the key 'method'"),
        ({"methods": [{"method": "cascade", "fusion": "majority"}]}, "takes no option 'fusion'"),
        ({"methods": [{"method": "divp", "tolerance": 2}]}, "must be under 1"),
        ({"folds": 1}, "folds must be"),
        ({"folds": "part"}, "no column 'part' to take the folds"),
        ({"methods": "ola", "metric": {"cost": "accuracy"}}, "another name"),
        ({"folds": "sklearn:KFolds"}, "Did you mean 'KFold'"),
        ({"folds": "sklearn:KFold(n_splits=1)"}, "Cannot build"),
        ({"folds": [([0, 1], [1, 2])]}, "A row of set is in two"),
        ({"folds": [([0, 1], [9999])]}, "not rows of set"),
        ({"folds": [([0, 1], [2])], "max_rows": 50}, "max_rows would move"),
        ({"folds": ms.LeavePOut(2)}, "1 to 1,000"),
        ({"folds": ms.GroupKFold()}, "GroupKFold cannot split set"),
        ({"folds": {"other": 3}}, "folds names no data set"),
        ({"costs": {"other": [1]}}, "costs names no data set"),
        ({"costs": [1, -1]}, "costs"),
        ({"baselines": "ful"}, "Did you mean 'full'"),
        ({"correction": "holm"}, "correction must be"),
        ({"correction": "reference", "reference": "nobody"}, "reference names no method"),
    ],
)
def test_a_wrong_design_is_refused_before_any_work(options, message):
    with pytest.raises(EnspruneError, match=message):
        compare(DATA, **{"methods": "top-k"} | options)


def test_too_many_crossed_variants_are_refused():
    with pytest.raises(EnspruneError, match="over 500 variants"):
        ablate(DATA, "divp", ["measures", "colouring", "search", "graph"], cross=True)
