"""What a folder's earlier results mean once more is added to it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import random_outputs, table, write_table
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import get_scorer

from ensprune_core import EnspruneError, compare, load


def test_a_new_method_moves_no_earlier_result(tmp_path, no_report):
    data, tables = {"votes": random_outputs(0, members=25, rows=200)}, []
    for method in "top-k", "divp(budget=20)":
        compare(data, method, folds=2, out=tmp_path)
        tables.append(pd.read_csv(tmp_path / "results.csv").groupby("method")["score"].mean())
    assert tables[1].drop("divp(budget=20)").equals(tables[0])
    with pytest.raises(EnspruneError, match="It is a cell of a study"):
        load(next(Path(tmp_path, "cells").iterdir()))


def test_earlier_methods_stay_when_the_same_rows_are_described_in_other_words(tmp_path, no_report):
    frame = write_table(path := tmp_path / "rows.csv")
    set_up = {"pools": "bagging(size=4)", "sizes": 2, "folds": 2, "out": tmp_path / "study"}
    compare(path, "top-k", **set_up)
    frame.to_csv(path)  # Its index is left out, with a note.
    compare(path, "reduce-error", **set_up)
    assert "top-k" in set(pd.read_csv(tmp_path / "study" / "results.csv")["method"])
    frame[1:].to_csv(path)
    compare(path, "reduce-error", **set_up)
    assert "top-k" not in set(pd.read_csv(tmp_path / "study" / "results.csv")["method"])


def test_a_rival_without_probabilities_ranks_by_its_decision_function(tmp_path, no_report):
    X, y = table(2)[:2]
    X = (X - X[:100].min(axis=0)) / np.ptp(X[:100], axis=0)  # The study's scaling changes nothing.
    rival, rows = RidgeClassifier(), np.arange(len(y))
    set_up = {"pools": "bagging(size=3)", "folds": [(rows[:50], rows[50:100], rows[100:])]}
    for metric in ("accuracy", "roc_auc", "average_precision"):  # From the stored predictions.
        results = compare({"d": (X, y)}, {"ridge": rival}, metric=metric, out=tmp_path, **set_up)
        scorer = get_scorer(metric)
        expected = scorer(
            RidgeClassifier().fit(X[:100], y[:100] == "bee"), X[100:], y[100:] == "bee"
        )
        assert results.set_index("method")["score"]["ridge"] == pytest.approx(expected)
