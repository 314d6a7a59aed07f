"""Saved predictions, several metrics, rivals and groups in a study, and its output for a paper."""

import html
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import random_probabilities, random_values, table, write_table
from sklearn import metrics
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from ensprune_core import (
    EnspruneError,
    EnspruneWarning,
    PoolOutputs,
    ablate,
    compare,
    run_study,
    select,
    summarise,
)

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")

SET_UP = {"pools": "random-forest(size=8)", "folds": 3}


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in (0, 1):
        write_table(f"set{seed}.csv", rows=90, seed=seed)


def cells_of(folder, method):
    """Each cell's row, with its stored predictions."""
    rows = pd.read_csv(f"{folder}/results.csv").query("method == @method").to_dict("records")
    return [(row, np.load(f"{folder}/predictions/{row['cell']}.npz")) for row in rows]


def test_saved_predictions_select_on_every_row_but_the_test_rows(no_report):
    probabilities, y = random_probabilities(0, rows=90)
    outputs = PoolOutputs.from_probabilities(probabilities, y)
    compare({"nets": outputs}, "reduce-error", sizes=3, folds=3, out="study")
    tested = []
    for row, stored in cells_of("study", "reduce-error"):
        tested += list(test := stored["rows"])
        chosen = select(outputs.rows(np.setdiff1d(range(90), test)), "reduce-error", 3)
        assert json.loads(row["selection"]) == chosen.indices.tolist()
        for column, kept in (("score", chosen.indices), ("first_k", range(3))):
            labels = probabilities[kept][:, test].mean(axis=0).argmax(axis=1)
            assert row[column] == pytest.approx(np.mean(labels == y[test]))
    assert sorted(tested) == list(range(90))


def test_files_of_predictions_give_the_results_of_their_outputs(cli, no_report):
    values, y = random_values(0)
    members, group = {f"m{i}": own for i, own in enumerate(values)}, np.arange(80) // 8
    np.savez("a.npz", **members, y=y, site=group)
    pd.DataFrame(members).assign(y=y, site=group).to_parquet("b.parquet")
    outputs = PoolOutputs.from_values(values, y)
    expected = ablate(outputs, "omp", "non-negative=[true]", sizes=2, groups=group)[
        "score"
    ].tolist()
    Path("plan.toml").write_text(
        'predictions = "b.parquet"\nmethod = "omp"\nvary = "non-negative=[true]"\n'
        'sizes = 2\ngroups = "site"'
    )
    assert run_study("plan.toml")["score"].tolist() == pytest.approx(expected)
    flags = ["--method", "omp", "--vary", "non-negative=[true]", "--size", 2, "--groups", "site"]
    for source in (["a.npz"], ["--predictions", "b.parquet"]):
        cli("ablate", *source, *flags, "--out", "flags")
        assert pd.read_csv("flags/results.csv")["score"].tolist() == pytest.approx(expected)


def test_new_metrics_come_from_the_stored_predictions(monkeypatch, no_report):
    def cost(y_true, y_pred):
        return np.mean((y_true == "ant") & (y_pred != "ant"))

    first = compare("set0.csv", "divp(budget=5)", out="study", **SET_UP)
    assert sum(first["details"][0]["weights"].values()) == pytest.approx(1)
    assert len(first["selection"][0]) == first["size"][0]
    monkeypatch.setattr("ensprune_core.study.workers.run_fold", None)
    wanted = [
        "brier",
        "f1_macro",
        cost,
        metrics.make_scorer(metrics.matthews_corrcoef),
        "agreement",
    ]
    results = compare("set0.csv", "divp(budget=5)", metric=wanted, out="study", **SET_UP)
    assert results["score"].equals(results["brier"]) and not results["greater_is_better"].any()
    y, classes = pd.read_csv("set0.csv")["target"].to_numpy(), np.array(["ant", "bee", "cat"])
    own, full = (cells_of("study", method) for method in ("divp(budget=5)", "full"))
    for (row, stored), (_, whole) in zip(own, full, strict=True):
        truth, labels = y[stored["rows"]], classes[stored["labels"]]
        expected = {
            "f1_macro": metrics.f1_score(truth, labels, average="macro"),
            "cost": cost(truth, labels),
            "matthews_corrcoef": metrics.matthews_corrcoef(truth, labels),
            "agreement": np.mean(stored["labels"] == whole["labels"]),
            "first_k_cost": cost(truth, classes[stored["first_k_labels"]]),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected)
    for metric, best in (("brier", min), ("f1_macro", max), ("cost", min)):
        (summary,) = summarise(results, metric)
        scores = results.pivot(index="fold", columns="method", values=metric)
        ranks = scores.round(12).rank(axis=1, ascending=best is min).mean()
        assert summary.methods.set_index("method")["rank"].to_dict() == ranks.to_dict()


def test_a_damaged_file_of_predictions_is_made_again(no_report):
    options = {"metric": "ece", "out": "study", **SET_UP}
    first = compare("set0.csv", "top-k", **options)
    for path in Path("study/predictions").iterdir():
        path.write_bytes(path.read_bytes()[:100])
    assert compare("set0.csv", "top-k", **options)["score"].equals(first["score"])


def test_a_metric_that_cannot_work_is_refused_or_named():
    def fussy(y_true, y_pred):
        raise KeyError("no")

    with pytest.raises(EnspruneError, match="rmse"):
        compare("set0.csv", "top-k", metric="rmse", **SET_UP)
    with pytest.raises(EnspruneError, match="already have a column 'size'"):
        compare("set0.csv", "top-k", metric={"size": "accuracy"}, **SET_UP)
    with pytest.warns(EnspruneWarning, match="The metric 'fussy' failed"):
        results = compare("set0.csv", "top-k", metric=["accuracy", fussy], **SET_UP)
    assert results["score"].notna().all() and results["fussy"].isna().all()


def test_a_rival_and_its_baseline_get_the_rows_that_a_pruner_did(no_report):
    X, y, _, _ = table()
    pool = BaggingClassifier(KNeighborsClassifier(1), 3, bootstrap=False)
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1]}, cv=2)
    methods = {
        "search": search,
        "named": "sklearn:KNeighborsClassifier(n_neighbors=1)",
        "own": "top-k",
    }
    results = compare({"set": (X, y)}, methods, pools=pool, folds=3, out="study")
    assert not hasattr(search, "best_estimator_")
    scores = results.pivot(index="fold", columns="method", values="score")
    assert scores["search"].equals(scores["named"]) and scores["named"].equals(
        scores["full-retrained"]
    )
    for row, stored in cells_of("study", "search"):
        test, known = stored["rows"], np.setdiff1d(range(len(y)), stored["rows"])
        scaled = X / np.ptp(X[known], axis=0)
        expected = KNeighborsClassifier(1).fit(scaled[known], y[known]).score(scaled[test], y[test])
        assert row["score"] == pytest.approx(expected)


def test_a_rival_blends_saved_predictions_and_declines_the_other_task():
    outputs = PoolOutputs.from_values(*random_values(0))
    with pytest.warns(EnspruneWarning, match="LogisticRegression is not for regression"):
        results = compare(outputs, ["top-k", Ridge(), LogisticRegression()], folds=3)
    assert (results[results["method"] == "Ridge()"]["score"] > 0.5).all()


@pytest.mark.parametrize("folds", [2, 6])
def test_groups_never_leak_into_training_selection_or_a_rivals_search(folds):
    """Each group is one row five times over, with a label that nothing predicts."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 4)), columns=list("wxyz"))
    frame = frame.assign(patient=[f"p{i}" for i in range(60)], target=rng.integers(2, size=60))
    frame.loc[frame.index.repeat(5)].to_csv("patients.csv", index=False)

    class Watched(KNeighborsClassifier):
        def predict(self, X):
            assert self.kneighbors(X)[0].min() > 0
            return super().predict(X)

    search = GridSearchCV(Watched(), {"n_neighbors": [1]}, cv=2, error_score="raise")
    options = {"pools": BaggingClassifier(KNeighborsClassifier(1), 4), "folds": folds}
    methods = ["top-k", search, make_pipeline(search), LogisticRegressionCV(Cs=2, cv=2)]
    results = compare("patients.csv", methods, groups="patient", **options)
    assert results["error"].isna().all() and results["score"].mean() < 0.7
    again = compare("patients.csv", methods, groups="patient", drop="patient", **options)
    assert again["score"].equals(results["score"])
    with pytest.warns(EnspruneWarning, match="AssertionError"):
        compare("patients.csv", search, drop="patient", groups="none", **options)
    with pytest.raises(EnspruneError, match="Did you mean 'patient'"):
        compare("patients.csv", "top-k", groups="patients")


def test_an_edited_function_as_the_objective_reruns_its_cells(no_report):
    def scores(sign):
        def scorer(estimator, X, y):
            return sign * np.mean(estimator.predict(X) == y)

        options = {"objective": scorer, "sizes": 1, "out": "study", **SET_UP}
        return compare("set0.csv", "top-k", **options)["selection"][0]

    assert scores(1) != scores(-1)


@pytest.mark.long
def test_a_sweep_gives_one_verdict_a_table_figures_and_its_command(cli):
    Path("set1.csv").rename("50% & _more.csv")
    flags = ["--pool", "bagging(size=4)", "--pool", "bagging(size=8)", "--size", "2", "--size", "3"]
    flags += ["--method", "top-k", "--metric", "accuracy", "--metric", "log_loss", "--folds", "3"]
    printed = cli("compare", "set0.csv", "50% & _more.csv", *flags, "--out", "study").out
    page, results = Path("study/report.html").read_text(), pd.read_csv("study/results.csv")
    assert printed.count("for the full pool") == page.count('class="verdict"') == 1
    own = results[results["method"] == "top-k"]
    assert f"scores {own['score'].mean():.4g} (accuracy)" in printed
    figures = {path.stem: path.read_bytes() for path in Path("study/figures").iterdir()}
    assert {"pool-sizes", "sizes", "ranks", "effects", "ranks-log_loss"} < figures.keys()
    assert len(figures) == page.count("<img") and all(f[:4] == b"%PDF" for f in figures.values())

    first = results.query("dataset == 'set0' and pool == 'bagging(size=4)' and requested == 2")
    for name, metric, best in (("table", "accuracy", max), ("table-log_loss", "log_loss", min)):
        folds = first.groupby("method", sort=False)[metric]
        row = Path(f"study/{name}.md").read_text().splitlines()[2].split(" | ")[3:]
        for cell, mean, spread in zip(row, folds.mean(), folds.std(), strict=True):
            numbers = [float(number) for number in re.findall(r"[\d.]+", cell)]
            assert numbers[:2] == pytest.approx([mean, spread], abs=0.051)
            assert cell.startswith("**") == np.isclose(mean, best(folds.mean()))
        numeric = pd.read_csv(f"study/{name}.csv")
        assert numeric["Full pool mean"][0] == pytest.approx(folds.mean()["full"])

    command = shlex.split(html.unescape(re.findall(r"<pre>(.*)</pre>", page)[-1]))
    shutil.move("study", "before")
    cli(*command[1:])
    assert pd.read_csv("study/results.csv")["log_loss"].equals(results["log_loss"])

    if shutil.which("pdflatex"):
        tables = "".join(rf"\input{{study/{name}}}" for name in ("table", "summary", "pairs"))
        start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        Path("paper.tex").write_text(start + tables + r"\end{document}")
        subprocess.run(["pdflatex", "-halt-on-error", "paper"], check=True, capture_output=True)
