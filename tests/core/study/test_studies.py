import json
import os
import subprocess
import sys
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest
from helpers import write_table

from ensprune_core import (
    Colouring,
    EnspruneError,
    EnspruneWarning,
    Pruner,
    Selection,
    ablate,
    compare,
    register,
    resolve,
    run_study,
    summarise,
)
from ensprune_core.io.reading import Reading
from ensprune_core.models.pool import FittedPool
from ensprune_core.study import gatnar
from ensprune_core.study.datasets import data_sets
from ensprune_core.study.design import Design
from ensprune_core.study.folds import folds_of

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")

SET_UP = {"pools": "random-forest(size=8)", "folds": 3}
METHODS = ["divp(budget=10)", "reduce-error"]


@pytest.fixture
def data(tmp_path):
    for seed in (0, 1):
        write_table(tmp_path / f"set{seed}.csv", rows=90, seed=seed)
    return sorted(tmp_path.glob("set*.csv"))


def untimed(results):
    return results.drop(columns="seconds")


def last_members():
    """A class that no worker can import, as in a notebook."""

    @attrs.define(kw_only=True)
    class Last(Pruner):
        kill_once: str = ""

        def select(self, outputs, size, judge, rng):
            if self.kill_once and not Path(self.kill_once).exists():
                Path(self.kill_once).touch()
                os._exit(1)
            if size == 5:
                raise RuntimeError("five is unlucky")
            return Selection(range(outputs.n_members - (size or 2), outputs.n_members))

    return register("last", Last)


def test_comparisons_are_paired_and_members_are_asked_once(data, monkeypatch):
    asked, outputs = [], FittedPool.outputs

    def counted(pool, *given):
        asked.append(pool.info.size)
        return outputs(pool, *given)

    monkeypatch.setattr(FittedPool, "outputs", counted)
    results = compare(data, [*METHODS, "early-stopping"], sizes=[2, None], **SET_UP)
    # For a fold's validation rows and its test rows: all trees, then three to check the adapter.
    assert asked == [8, 3] * (2 * 3 * 2)
    assert len(results) == 2 * 3 * 2 * 7 and results["error"].isna().all()
    scores = results[results["requested"] == "2"].pivot(
        index=["dataset", "fold"], columns="method", values="score"
    )
    assert scores["first-k"].equals(scores["early-stopping"])
    sizes = results[results["requested"] == "own"].pivot(
        index=["dataset", "fold"], columns="method", values="size"
    )
    assert sizes["random-k"].equals(sizes[METHODS[0]]) and set(sizes["full"]) == {8}
    alone = (
        compare(data[1], METHODS[0], sizes=2, **SET_UP).set_index("method").loc[METHODS[0], "score"]
    )
    assert alone.tolist() == scores.loc["set1", METHODS[0]].tolist()


@pytest.mark.parametrize("folds", [2, 6])
def test_folds_rotate_and_test_rows_stay_apart(data, folds):
    read = data_sets(data[0], None, Reading())
    splits = [fold.split for fold in folds_of(Design(methods="top-k", folds=folds), read)]
    assert all(sorted(np.concatenate(split)) == list(range(90)) for split in splits)
    assert sorted(np.concatenate([test for _, _, test in splits])) == list(range(90))
    assert folds == 2 or {tuple(map(len, split)) for split in splits} == {(45, 30, 15)}


@pytest.mark.long
def test_a_killed_study_resumes_to_the_same_results(data, tmp_path, no_report):
    code = (
        "import os; from ensprune_core import compare; from ensprune_core.study.folder import "
        "Folder\n"
        "keep, count = Folder.keep, iter(range(8))\n"
        "Folder.keep = lambda *given: os._exit(9) if next(count, None) is None else keep(*given)\n"
        f"compare({list(map(str, data))}, {METHODS}, out='study', **{SET_UP})"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=False).returncode == 9
    stored = {path: path.read_text() for path in (tmp_path / "study" / "cells").iterdir()}
    resumed = compare(data, METHODS, out=tmp_path / "study", **SET_UP)
    assert len(stored) == 8 and all(path.read_text() == text for path, text in stored.items())
    pd.testing.assert_frame_equal(untimed(resumed), untimed(compare(data, METHODS, **SET_UP)))
    record = json.loads((tmp_path / "study" / "study.json").read_text())
    assert (
        record["seed"] == 0
        and record["versions"]["numpy"] == np.__version__
        and len(record["data"]["set0"]["hash"]) == 32
    )


def test_a_changed_set_up_or_file_never_reuses_a_cell(data, tmp_path, no_report):
    def cells(**changes):
        compare(data[0], "top-k", out=tmp_path / "study", **SET_UP | changes)
        return len(list((tmp_path / "study" / "cells").iterdir()))

    assert [
        cells(),
        cells(),
        cells(seed=1),
        cells(fusion="majority"),
        cells(pools="random-forest(size=7)"),
    ] == [15, 15, 30, 45, 60]
    data[0].write_text(data[0].read_text().replace("ant", "bee", 1))
    assert cells() == 75


def test_a_failing_cell_is_recorded_and_the_rest_go_on(data):
    last_members()
    with pytest.warns(EnspruneWarning, match="cells of (last|regression-ordering) failed, on set0"):
        results = compare(data[0], ["last", "top-k", "regression-ordering"], sizes=[2, 5], **SET_UP)
    causes = results.dropna(subset="error").groupby("method")["error"].agg(list)
    assert (
        causes["last"] == ["RuntimeError: five is unlucky"] * 3
        and "does not apply" in causes["regression-ordering"][0]
    )
    assert results["score"].notna().sum() == 3 * (6 + 5)


def test_two_workers_give_the_serial_results_with_a_run_time_plugin(data):
    last_members()
    serial, parallel = (compare(data, ["last", *METHODS], jobs=jobs, **SET_UP) for jobs in (1, 2))
    assert serial["error"].isna().all()
    pd.testing.assert_frame_equal(untimed(serial), untimed(parallel))


@pytest.mark.long
def test_a_dask_cluster_that_loses_a_worker_gives_the_serial_results(data, tmp_path):
    distributed = pytest.importorskip("distributed")
    methods = {"last": last_members()(kill_once=str(tmp_path / "killed")), "divp": METHODS[0]}
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**options) as cluster:
        clustered = compare(data, methods, scheduler=cluster.scheduler_address, **SET_UP)
    assert (tmp_path / "killed").exists()
    pd.testing.assert_frame_equal(untimed(clustered), untimed(compare(data, methods, **SET_UP)))


def test_an_ablation_swaps_one_stage_at_a_time(data):
    class Own(Colouring):
        def colour(self, adjacent, rng):
            return np.arange(len(adjacent))

    register("own", Own)
    results = ablate(data[0], "divp(budget=2)", ["colouring", "measures", "budget=[3]"], **SET_UP)
    labels = list(results["method"].unique())
    assert results["error"].isna().all() and labels[0] == "divp(budget=2)"
    assert {"colouring=own", "only kappa", "without double-fault", "budget=3"} < set(labels)
    assert {"with hamann", "only hamann"} < set(labels) and "colouring=dsatur" not in labels
    # Measures for regressors, and those of a whole pool, are left out with no failure.
    assert not {"with residual-correlation", "with difficulty"} & set(labels)


@pytest.mark.filterwarnings("ignore:.*probabilities of 0 and 1")
def test_an_ablation_reaches_nested_parameters_fusion_and_objective(data):
    vary = ["graph.quantile=[0.2, 0.8]", "fusion", "objective=[log-loss, roc_auc_ovr]"]
    results = ablate(data[0], "divp(budget=4)", vary, sizes=3, **SET_UP)
    assert results["error"].isna().all() and "fusion=sum" not in set(results["method"])
    for label, method, options in (
        ("graph.quantile=0.8", "divp(graph=threshold(quantile=0.8), budget=4)", {}),
        ("fusion=stacking", "divp(budget=4)", {"fusion": "stacking"}),
        ("objective=roc_auc_ovr", "divp(budget=4)", {"objective": "roc_auc_ovr"}),
    ):
        alone = compare(data[0], {label: method}, sizes=3, **options, **SET_UP)
        one, other = (r[r["method"] == label].reset_index(drop=True) for r in (results, alone))
        pd.testing.assert_frame_equal(untimed(one), untimed(other))
    with pytest.raises(EnspruneError, match="Did you mean 'quantile'"):
        ablate(data[0], "divp", "graph.quantil=[0.5]")


def test_toml_the_command_line_and_python_agree(data, cli, tmp_path, no_report):
    (tmp_path / "plan.toml").write_text(
        'data = ["set*.csv"]\nmethods = ["distil(rows=500)"]\npools = "random-forest(size=8)"\n'
        'folds = 3\nsizes = [2]\nmetric = "f1_macro"'
    )
    assert "for the full pool" in cli("run", "plan.toml").out
    cli(
        "compare",
        *data,
        "--method",
        "distil(rows=500)",
        "--pool",
        SET_UP["pools"],
        "--folds",
        3,
        "--size",
        2,
        "--metric",
        "f1_macro",
        "--out",
        "flags",
    )
    direct = compare(data, "distil(rows=500)", sizes=2, metric="f1_macro", **SET_UP)
    for folder in ("plan", "flags"):
        assert pd.read_csv(f"{folder}/results.csv")["score"].tolist() == pytest.approx(
            direct["score"].tolist()
        )
    (tmp_path / "plan.toml").write_text('data = "set0.csv"\nmetods = []')
    with pytest.raises(EnspruneError, match="Did you mean 'methods'"):
        run_study(tmp_path / "plan.toml")


def test_arrays_and_regression():
    X = np.random.default_rng(0).normal(size=(120, 2))
    (summary,) = summarise(compare({"line": (X, 3 * X[:, 0])}, "omp", sizes=3, **SET_UP))
    assert summary.unit == "folds" and summary.methods.set_index("method").loc["omp", "score"] > 0.8


def test_gatnars_experiment(cli):
    (found,) = json.loads(cli("reproduce", "gatnar", "--rows", 10, "--json").out)["experiments"]
    r = found["correlations"]
    assert (found["rows"], found["ensembles"], len(gatnar.ensembles(100, 0.6))) == (10, 28, 36_151)
    assert [r["hamann"], r["disagreement"], r["q-statistic"]] == pytest.approx(
        [0.431, -0.431, 0.463], abs=5e-4
    )
    assert "0.5320" in cli("reproduce", "gatnar", "--rows", 10).out


def test_both_papers_on_real_pools(data, cli, no_report):
    printed = cli(
        "reproduce", "gatnar", data[0], "--rows", 5, "--pool", SET_UP["pools"], "--json"
    ).out
    r = {row["measure"]: row["correlation"] for row in json.loads(printed)["real_pools"]}
    assert r["hamann"] == pytest.approx(r["disagreement"]) and r["hamann"] != r["double-fault"]
    cli("reproduce", "divp", data[0], "--pool-size", 4)
    results = pd.read_csv("reproduce-divp/results.csv")
    assert {"divp", "agob", "pobe", "drep", "gasen", "kappa-pruning"} < set(
        results["method"]
    ) and results["score"].notna().all()


def rerun_cells(folder, run):
    """How many stored cells `run` writes anew."""
    before = {path: path.stat().st_ino for path in (folder / "cells").iterdir()}
    held = [path.open() for path in before]  # So that no new file can take an old one's inode.
    run()
    assert set(before) == set((folder / "cells").iterdir())
    changed = sum(path.stat().st_ino != inode for path, inode in before.items())
    for file in held:
        file.close()
    return changed


@pytest.mark.parametrize(
    ("component", "cells_a_fold"),
    [
        ("pruner:epic", 0),
        ("colouring:dsatur", 1),
        ("refiner:distil", 1),
        ("pruner:random", 1),
        ("fusion:average", 6),
        ("adapter:sklearn-forest", 6),
        ("pool:random-forest", 6),
    ],
)
@pytest.mark.long
def test_a_new_revision_reruns_just_the_cells_that_used_the_component(
    component, cells_a_fold, data, tmp_path, monkeypatch, no_report
):
    def run():
        compare(data[0], ["divp(budget=2)", "auto"], sizes=2, out=tmp_path / "study", **SET_UP)

    run()
    cls = type(resolve(component))
    monkeypatch.setattr(cls, "revision", cls.revision + 1)
    assert rerun_cells(tmp_path / "study", run) == 3 * cells_a_fold
    assert rerun_cells(tmp_path / "study", run) == 0


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_warning_in_a_cell_reaches_the_caller_once(data, jobs):
    with pytest.warns(EnspruneWarning, match="size is 50") as caught:
        compare(data[0], "top-k", sizes=50, jobs=jobs, **SET_UP)
    assert [warning.filename for warning in caught] == [__file__]


def test_an_ablation_names_a_component_that_it_skips(data):
    @attrs.define(kw_only=True)
    class Needy(Colouring):
        colours: int

        def colour(self, adjacent, rng):
            return np.arange(len(adjacent))

    register("needy", Needy)
    with pytest.warns(EnspruneWarning, match="Skipped the colouring 'needy'"):
        ablate(data[0], "divp(budget=1)", "colouring", **SET_UP)


def test_scikit_learns_names_for_the_seed_and_the_jobs(data, cli, tmp_path, no_report):
    def scores(**options):
        return compare(data[0], "random", **SET_UP, **options)["score"].tolist()

    assert scores(random_state=3, n_jobs=1) == scores(seed=3) != scores()
    with pytest.raises(EnspruneError, match="same argument"):
        scores(seed=1, random_state=2)
    (tmp_path / "plan.toml").write_text(
        'data = "set0.csv"\nmethods = "random"\npools = "random-forest(size=8)"\nfolds = 3\n'
        "random_state = 3\nn_jobs = 0"
    )
    assert "n_jobs must be" in cli("run", "plan.toml", status=2).err
    cli("run", "plan.toml", "--n-jobs", 1)
    flags = ("--pool", SET_UP["pools"], "--folds", 3, "--random-state", 3, "--out", "flags")
    cli("compare", data[0], "--method", "random", *flags)
    for folder in ("plan", "flags"):
        assert pd.read_csv(f"{folder}/results.csv")["score"].tolist() == pytest.approx(
            scores(seed=3)
        )
