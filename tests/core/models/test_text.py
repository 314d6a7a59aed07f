"""Ensembles of pipelines that take documents: one text for each row, and no table."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import same
from sklearn import ensemble as e
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from ensprune_core import EnspruneError, PrunedClassifier, evaluate, load, prune

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")

RNG = np.random.default_rng(0)
Y = RNG.choice(["no", "yes"], 450)
TEXTS = pd.Series(
    [
        ", ".join(f"word{n}" for n in RNG.integers(40, size=8) + 12 * (label == "yes")) + "."
        for label in Y
    ],
    index=RNG.permutation(450),
    name="text",
)
TRAIN, NEW, TEST = ((TEXTS.iloc[i : i + 150], Y[i : i + 150]) for i in (0, 150, 300))


def reader(model=None):
    return make_pipeline(TfidfVectorizer(), model or e.RandomForestClassifier(8, random_state=0))


def members():
    return [("a", reader()), ("b", reader(MultinomialNB())), ("c", reader(LogisticRegression()))]


POOLS = {
    "pipeline": reader,
    "vote": lambda: e.VotingClassifier(members(), voting="soft"),
    "stack": lambda: e.StackingClassifier(members(), cv=2),
    "calibrated": lambda: CalibratedClassifierCV(reader(), cv=2),
}


@pytest.mark.parametrize("pool", POOLS)
def test_a_series_is_like_a_list(pool):
    model = POOLS[pool]().fit(*TRAIN)
    series, plain = (prune(model, X, NEW[1], size=2, random_state=0) for X in (NEW[0], [*NEW[0]]))
    same(series.predict_proba(TEST[0]), plain.predict_proba(list(TEST[0])))
    assert evaluate(series, model, *TEST).loc["accuracy", "full"] == model.score(*TEST)
    with pytest.raises(EnspruneError, match="Leave out train"):
        evaluate(series, model, *TEST, train=TRAIN)


@pytest.mark.parametrize("form", [list, pd.Series])
@pytest.mark.parametrize("pool", POOLS)
def test_an_estimator_trains_such_a_pool(pool, form):
    model = PrunedClassifier(POOLS[pool](), size=2, random_state=0).fit(form(TRAIN[0]), TRAIN[1])
    assert model.score(form(TEST[0]), TEST[1]) > 0.75


@pytest.mark.parametrize("pool", POOLS)
def test_the_command_gives_it_the_one_column_of_a_file(cli, pool):
    Path("model.pkl").write_bytes(pickle.dumps(model := POOLS[pool]().fit(*TRAIN)))
    for name, (texts, y) in {"new.csv": NEW, "test.csv": TEST}.items():
        texts.to_frame().assign(label=y).to_csv(name)
    cli("prune", "new.csv", "--model", "model.pkl", "--trust", "--size", 2, "--out", "small.ens")
    for name, own in {"model.pkl": model, "small.ens": load("small.ens", trust=True)}.items():
        cli("predict", name, "test.csv", "--trust", "--out", "out.csv")
        assert pd.read_csv("out.csv")["prediction"].tolist() == own.predict(TEST[0]).tolist()


@pytest.mark.parametrize("pool", ["pipeline", "vote"])
def test_the_headings_of_two_columns_are_not_taken_for_documents(cli, pool):
    Path("model.pkl").write_bytes(pickle.dumps(POOLS[pool]().fit(*TRAIN)))
    TEST[0].to_frame().assign(author="me").to_csv("test.csv", index=False)
    error = cli("predict", "model.pkl", "test.csv", "--trust", status=2).err
    assert "cannot predict from ['text', 'author']" in error
    cli("predict", "model.pkl", "test.csv", "--trust", "--drop", "author")
