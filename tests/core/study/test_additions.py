"""What a folder's earlier results mean once more is added to it."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import random_outputs, write_table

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
