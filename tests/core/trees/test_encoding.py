"""Replacing columns by their positions."""

import numpy as np
import pandas as pd

from ensprune_core.trees.encoding import with_columns


def test_a_frame_gets_what_setting_each_column_gives_and_stays_as_it_was():
    X = pd.DataFrame({"a": [1, 2], "b": ["x", None], "c": [0.5, 1], "d": [True, False]}, [7, 7])
    X.columns = ["a", "a", 0, 3]
    columns = {3: pd.Categorical(["u", "v"]), 0: X.iloc[:, 2].astype("f4"), 2: np.array([8, 9])}
    before, expected = X.copy(), X.copy()
    for position, values in columns.items():
        expected.isetitem(position, values)
    pd.testing.assert_frame_equal(with_columns(X, columns), expected)
    pd.testing.assert_frame_equal(with_columns(X, {}), before)
    pd.testing.assert_frame_equal(X, before)
