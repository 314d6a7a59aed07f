"""Set-ups that say a thing twice, or in other words, and study files as people write them."""

import numpy as np
import pandas as pd
import pytest
from helpers import table, write_table
from scipy import stats
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from ensprune_core import EnspruneError, compare, read_table, run_study, summarise
from ensprune_core.study.comparisons import verdict
from ensprune_core.study.paired_tests import CorrectedT

X, Y = table(2)[:2]
ROWS = np.arange(len(Y))
SMALL = {"pools": "bagging(size=3)", "baselines": "none"}
RIVALS = {"linear": LogisticRegression(), "bayes": GaussianNB()}
PLAN = 'methods = "top-k"\npools = "bagging(size=3)"\nfolds = 2\n'


def test_repeats_of_the_same_folds_make_nothing_surer():
    once, often = (
        summarise(compare({"d": (X, Y)}, RIVALS, folds=KFold(3), repeats=repeats, **SMALL))[0]
        for repeats in (1, 4)
    )
    assert often.count == 3 and 0 < once.pairs["p"][0] < 1
    for column in ("p", "low", "high", "p_equivalent"):
        assert often.pairs[column][0] == pytest.approx(once.pairs[column][0])


def test_repeats_with_new_folds_all_count():
    (summary,) = summarise(compare({"d": (X, Y)}, RIVALS, folds=2, repeats=3, **SMALL))
    assert summary.count == 6


def test_one_set_of_test_rows_is_too_few_for_a_test():
    folds = [(ROWS[start:100], ROWS[100:]) for start in (0, 10)]
    (summary,) = summarise(compare({"d": (X, Y)}, RIVALS, folds=folds, repeats=2, **SMALL))
    assert (summary.count, summary.pairs["p"][0]) == (1, 1)
    assert "too few folds to tell the methods apart" in verdict(summary)


@pytest.mark.parametrize("sizes", [[50, 50, 50], [50, 50, 49]])
def test_one_row_more_in_each_fold_is_not_certain(sizes):
    differences = 1 / np.array(sizes)
    error = np.sqrt((1 / 50) ** 2 / 12 * (1 / 3 + 1 / 2))
    p = CorrectedT(differences, 1 / 3 + 1 / 2, step=1 / 50).p
    assert p == pytest.approx(2 * stats.t.sf(differences.mean() / error, 2)) and p > 0.05


def test_a_study_knows_how_far_a_row_moves_the_score():
    results = compare({"d": (X[:150], Y[:150])}, RIVALS, folds=3, **SMALL)
    results["score"] = 0.8 + (results["method"] == "linear") / 50
    assert summarise(results)[0].pairs["p"][0] == pytest.approx(2 * stats.t.sf(14.4**0.5, 2))


def test_what_is_named_twice_runs_once():
    results = compare({"d": (X, Y)}, ["top-k", "top-k"], sizes=[1, 1.0, 1], folds=2, **SMALL)
    assert results["size"].tolist() == [1, 3, 1, 3]


def test_methods_that_only_read_alike_are_not_merged():
    alike = [make_pipeline(FunctionTransformer(lambda X, k=k: X**k), GaussianNB()) for k in (1, 2)]
    with pytest.raises(EnspruneError, match=r"Two methods are shown as .* gives each a name"):
        compare({"d": (X, Y)}, alike, **SMALL)


def test_a_file_with_brackets_in_its_name_is_no_pattern(tmp_path, no_report):
    write_table(tmp_path / "set1.csv")
    write_table(tmp_path / "set[1].csv")
    (tmp_path / "plan.toml").write_text(PLAN + 'data = "set[1].csv"')
    assert set(run_study(tmp_path / "plan.toml")["dataset"]) == {"set[1]"}


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch, no_report):
    (home := tmp_path / "home").mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.chdir(tmp_path)
    write_table(home / "set.csv")
    (tmp_path / "plan.toml").write_text(PLAN + 'data = "~/s*.csv"\nout = "~/first"')
    run_study("plan.toml")
    run_study("plan.toml", out="~/second")
    assert {path.parent.name for path in home.glob("*/study.json")} == {"first", "second"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('day_first = "false"', "day_first must be True or False"),
        ('logits = "no"', "logits must be True or False"),
        ('max_rows = "50"', "max_rows must be a number"),
        ("sep = 12", "sep must be one character"),
    ],
)
def test_a_value_of_another_type_is_refused(line, message, tmp_path):
    write_table(tmp_path / "set.csv")
    (tmp_path / "plan.toml").write_text(f'{PLAN}data = "set.csv"\n{line}')
    with pytest.raises(EnspruneError, match=message):
        run_study(tmp_path / "plan.toml")


def test_the_header_of_pandas_is_not_taken_for_none(tmp_path):
    write_table(tmp_path / "set.csv")
    with pytest.raises(EnspruneError, match="header must be True or False, got 0"):
        read_table(tmp_path / "set.csv", header=0)


@pytest.mark.parametrize("columns", [["kind"], make_column_selector(pattern="kind")])
def test_a_pipeline_that_selects_by_name_gets_the_frame(columns):
    frame = pd.DataFrame(X).add_prefix("x").assign(kind=np.where(X[:, 0] > 0, "a", "b"))

    def encoded(model):
        encoder = make_column_transformer((OneHotEncoder(), columns), remainder="passthrough")
        return make_pipeline(encoder, model)

    pool = [encoded(GaussianNB()), encoded(LogisticRegression())]
    folds = [(ROWS[:80], ROWS[80:120], ROWS[120:])]
    methods = {"kept": "early-stopping", "rival": pool[1]}
    results = compare({"d": (frame, Y)}, methods, pools={"p": pool}, sizes=1, folds=folds)
    scores = results.set_index("method")["score"]
    for name, model, end in [("kept", pool[0], 80), ("rival", pool[1], 120)]:
        wanted = model.fit(frame[:end], Y[:end]).score(frame[120:], Y[120:])
        assert scores[name] == pytest.approx(wanted)
