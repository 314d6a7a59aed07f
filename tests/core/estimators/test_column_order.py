"""A model that was fitted on an array learns its columns from the first frame or file it gets."""

import io
import json
import pickle
from pathlib import Path

import lightgbm
import pandas as pd
import pytest
from helpers import same, table
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB

from ensprune_core import EnspruneError, PrunedClassifier, curve, evaluate, prune, route

X_TRAIN, Y_TRAIN, X_NEW, Y_NEW = table(2, 800)
NEW = pd.DataFrame(X_NEW, columns=list("abcdef"))
X, Y, X_TEST, Y_TEST = NEW[:200], Y_NEW[:200], NEW[200:], Y_NEW[200:]
TURNED = list("fedcba")
FOREST = RandomForestClassifier(8, random_state=0).fit(X_TRAIN, Y_TRAIN)
BOOSTER = lightgbm.LGBMClassifier(n_estimators=8, verbose=-1).fit(X_TRAIN, Y_TRAIN)

pytestmark = pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")


@pytest.mark.parametrize("pool", [FOREST, BOOSTER], ids=["forest", "booster"])
def test_test_rows_are_put_in_the_order_of_the_selection_rows(pool):
    small, full = prune(pool, X, Y, "early-stopping", 4), pool.score(X_TEST.to_numpy(), Y_TEST)
    expected = pytest.approx([small.score(X_TEST, Y_TEST), full])
    scores = evaluate(small, pool, X_TEST[TURNED], Y_TEST, "accuracy").loc["accuracy"]
    assert scores[["pruned", "full"]].tolist() == expected
    sizes = curve(pool, X, Y, "early-stopping", sizes=[4], test=(X_TEST[TURNED], Y_TEST))
    assert sizes.iloc[0][["pruned", "full"]].tolist() == expected
    with pytest.raises(EnspruneError, match=r"columns \['a'\], which the data lacks"):
        evaluate(small, pool, X_TEST.rename(columns={"a": "z"}), Y_TEST)


def test_members_without_names_keep_those_of_the_members_that_were_dropped():
    pool = [FOREST, GaussianNB().fit(pd.DataFrame(X_TRAIN, columns=list(X)), Y_TRAIN)]
    small = prune(pool, X[TURNED], selection=[0])
    same(small.predict(X_TEST), FOREST.predict(X_TEST.to_numpy()))
    cheap = route(pool, X[TURNED], Y, costs=[1, 9], max_cost=1)
    same(cheap.predict(X_TEST), small.predict(X_TEST))
    scores = evaluate(small, pool, X_TEST[TURNED], Y_TEST, "accuracy").loc["accuracy"]
    assert scores[["pruned", "first_k"]].tolist() == [FOREST.score(X_TEST.to_numpy(), Y_TEST)] * 2


@pytest.mark.parametrize(
    "again",
    [
        lambda small, rows: prune(small, rows, Y, "top-k", 2),
        lambda small, rows: PrunedClassifier(small, method="top-k", size=2).fit(rows, Y),
        route,
    ],
    ids=["prune", "estimator", "route"],
)
def test_a_pruned_model_keeps_its_columns_as_a_pool(again):
    small = prune(FOREST, X, selection=range(6))
    same(again(small, X[TURNED]).predict(X_TEST), again(small, X).predict(X_TEST))


@pytest.mark.parametrize("command", [("prune", "--method", "top-k", "--size", 3), ("route",)])
def test_a_later_file_is_read_by_the_headings_of_the_first(command, cli):
    def predicted(frame, status=0, **options):
        frame.to_csv("new.csv", index=False, **options)
        printed = cli("predict", "small.ens", "new.csv", status=status)
        return printed.err if status else pd.read_csv(io.StringIO(printed.out))["prediction"]

    Path("big.pkl").write_bytes(pickle.dumps(FOREST))
    X.assign(target=Y).to_csv("data.csv", index=False)
    X_TEST[TURNED].assign(target=Y_TEST).to_csv("test.csv", index=False)
    flags = ("--model", "big.pkl", "--trust", "--test", "test.csv", "--out", "small.ens", "--json")
    scores = json.loads(cli(*command, "data.csv", *flags).out)["metrics"]["accuracy"]
    assert scores["full"] == pytest.approx(FOREST.score(X_TEST.to_numpy(), Y_TEST))
    expected = predicted(X_TEST, header=False)
    assert (expected == Y_TEST).mean() == pytest.approx(scores["pruned"])
    for frame in (
        X_TEST[TURNED].rename(columns=str.upper),
        X_TEST.assign(extra=1.5),
        X_TEST.rename(columns={"a": "z"}),
        X_TEST.add_prefix("other "),
    ):
        assert predicted(frame).equals(expected)
    assert "columns ['a']" in predicted(X_TEST[TURNED].rename(columns={"a": "z"}), status=2)
