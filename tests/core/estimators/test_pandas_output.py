"""scikit-learn may be set to make every transformer return a data frame."""

import numpy as np
import pandas as pd
import pytest
from helpers import table
from sklearn import config_context
from sklearn.ensemble import StackingClassifier
from sklearn.tree import DecisionTreeClassifier

from ensprune_core import compare, route

pytestmark = pytest.mark.filterwarnings("ignore:X has feature names")


def test_a_study_prepares_its_times_in_the_same_way():
    X, y = table(2)[:2]
    data = {"days": (pd.DataFrame(X).assign(day=pd.date_range("2020", periods=len(y))), y)}
    options = {"pools": "bagging(size=4)", "folds": 3, "random_state": 0}
    expected = compare(data, "top-k", **options)["score"]
    with config_context(transform_output="pandas"):
        assert compare(data, "top-k", **options)["score"].tolist() == expected.tolist()


def test_a_stack_is_routed_in_the_same_way():
    X, y, X_new, _ = table(2)
    members = [(f"t{i}", DecisionTreeClassifier(max_depth=i, random_state=0)) for i in (2, 3, 4)]
    stack = StackingClassifier(members).fit(X, y)
    expected = route(stack, X_new, max_changed=0.1, random_state=0).cost(X_new)
    with config_context(transform_output="pandas"):
        found = route(stack, X_new, max_changed=0.1, random_state=0).cost(X_new)
    assert np.array_equal(found, expected)
