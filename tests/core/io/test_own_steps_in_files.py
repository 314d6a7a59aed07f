"""A step of the user's own records neither the names nor the types of the columns that it reads."""

import itertools
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from helpers import same
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from ensprune_core import load, prune

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.normal(size=(400, 2)).round(3), columns=["a", "b"]).assign(
    code=RNG.choice(["007", "110"], 400),
    day=pd.date_range("2020", periods=400).astype(str)[RNG.permutation(400)],
)
Y = ((ROWS.a > 0) ^ (ROWS.code == "007") ^ (ROWS.day > "2020-07")).to_numpy(int)


class Step(TransformerMixin, BaseEstimator):
    def __init__(self, change):
        self.change = change

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return self.change(X)


def by_name(rows):
    return rows[["b", "a"]]


def by_position(rows):
    return rows[:, :2].astype(float)


def doubled(rows):
    return rows * 2


def from_text(rows):
    return rows[["a"]].assign(first=rows.code.str[0].astype(int))


def from_text_of_day(rows):
    return rows[["a"]].assign(month=rows.day.str[5:7].astype(int))


def from_times(rows):
    return rows[["a"]].assign(month=rows.day.dt.month, code=rows.code.astype(int))


def compared(rows):
    return rows[["a"]].assign(is_bond=rows.code == "007")


def compared_as_number(rows):
    return rows[["a"]].assign(is_bond=rows.code == 7)


def spelled_out(rows):
    return rows[["a"]].assign(
        number=rows.code.astype(int), is_padded=rows.code.astype(str).str[0] == "0"
    )


def saved(change, X):
    """Write the model and its new rows, and return what it predicts for those."""
    model = make_pipeline(Step(change), RandomForestClassifier(10, random_state=0))
    Path("model.pkl").write_bytes(pickle.dumps(model.fit(X[:200], Y[:200])))
    ROWS[200:].iloc[:, : X.shape[1]].assign(target=Y[200:]).to_csv("new.csv", index=False)
    return model.predict(X[200:])


def predicted(cli, model="model.pkl", data="new.csv"):
    cli("predict", model, data, "--trust", "--out", "out.csv")
    return pd.read_csv("out.csv")["prediction"].to_numpy()


@pytest.mark.parametrize(
    ("change", "X"),
    [
        (by_name, ROWS),
        (by_position, ROWS.to_numpy()),
        (doubled, ROWS[["a", "b"]]),
        (from_text, ROWS),
        (compared, ROWS),
        (compared_as_number, ROWS.astype({"code": int})),
        (from_text_of_day, ROWS),
        (from_times, ROWS.assign(day=pd.to_datetime(ROWS.day))),
    ],
)
def test_a_file_gives_the_predictions_of_the_rows_that_it_was_written_from(cli, change, X):
    wanted = saved(change, X)
    assert (predicted(cli) == wanted).all()
    cli("prune", "new.csv", "--model", "model.pkl", "--trust", "--size", 3, "--out", "small.ens")
    assert (predicted(cli, "small.ens") == load("small.ens", trust=True).predict(X[200:])).all()


def test_columns_in_another_order_are_not_taken_by_position(cli):
    saved(doubled, ROWS[["a", "b"]])
    ROWS[["b", "a"]].to_csv("swapped.csv", index=False)
    assert "same order" in cli("predict", "model.pkl", "swapped.csv", "--trust", status=2).err


def test_where_text_and_numbers_both_count_but_differ_a_file_needs_types(cli):
    wanted = saved(spelled_out, ROWS)
    error = cli("predict", "model.pkl", "new.csv", "--trust", status=2).err
    assert "whether the column 'code' holds text" in error
    ROWS[200:].to_parquet("new.parquet", index=False)
    assert (predicted(cli, data="new.parquet") == wanted).all()


@pytest.mark.parametrize("change", [by_name, from_text])
def test_a_column_that_the_step_misses_is_bad_input(cli, change):
    saved(change, ROWS)
    ROWS[["a", "day"]].to_csv("less.csv", index=False)
    error = cli("predict", "model.pkl", "less.csv", "--trust", status=2).err
    assert "cannot predict from ['a', 'day']" in error


def test_a_pickle_that_needs_the_script_that_saved_it_is_not_called_damaged(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(by_name, "__module__", "__main__")
        patch.setattr(sys.modules["__main__"], "by_name", by_name, raising=False)
        saved(by_name, ROWS)
    error = cli("predict", "model.pkl", "new.csv", "--trust", status=2).err
    assert "the script or notebook that saved it" in error and "by_name" in error


PEOPLE = pd.DataFrame(
    {
        "age": RNG.integers(18, 80, 400),
        "port": RNG.choice(np.array(["S", "C", np.nan], object), 400),
        "floor": RNG.choice(["1", "2", "3"], 400),
    }
)
SURVIVED = ((PEOPLE.age > 40) ^ PEOPLE.port.isna() ^ (PEOPLE.floor == "2")).to_numpy(int)


def binned(rows):
    return rows.assign(age=rows.age // 20, port=rows.port.str.lower()).astype("category")


def filled(rows):
    return rows.assign(age=rows.age // 20, port=rows.port.fillna("none")).astype(str)


def with_square(rows):
    return rows.assign(square=rows.age**2)


def lightgbm():
    return LGBMClassifier(n_estimators=12, min_child_samples=3, verbose=-1)


def catboost(*columns):
    return CatBoostClassifier(12, cat_features=columns, verbose=0)


def on_port(step):
    steps = make_column_transformer((step, ["port"]), remainder="passthrough")
    return steps.set_params(verbose_feature_names_out=False).set_output(transform="pandas")


def encoded(model):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(make_column_transformer((encoder, ["port", "floor"])), model)


def members():
    return [("linear", encoded(LogisticRegression())), ("bayes", encoded(GaussianNB()))]


NUMBERED = PEOPLE.astype({"floor": int})
MODELS = {
    "binned": (lambda: make_pipeline(FunctionTransformer(binned), lightgbm()), NUMBERED),
    "filled": (lambda: make_pipeline(FunctionTransformer(filled), catboost(0, 1, 2)), NUMBERED),
    "untouched": (
        lambda: make_pipeline(FunctionTransformer(with_square), lightgbm()),
        PEOPLE.astype({"port": "category", "floor": "category"}),
    ),
    "imputed": (
        lambda: make_pipeline(on_port(SimpleImputer(strategy="constant")), catboost("port")),
        NUMBERED,
    ),
    "encoded later": (
        lambda: make_pipeline(Step(with_square), *encoded(lightgbm())),
        PEOPLE.assign(port=" " + PEOPLE.port.fillna("Q")),
    ),
    "spelled first": (
        lambda: make_pipeline(FunctionTransformer(filled), *encoded(lightgbm())),
        NUMBERED,
    ),
    "vote": (lambda: VotingClassifier(members(), voting="soft"), PEOPLE),
    "stack": (lambda: StackingClassifier(members(), cv=2), PEOPLE),
    "union": (lambda: make_pipeline(make_union(encoded(None)[0]), lightgbm()), PEOPLE),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_column_is_read_as_the_first_step_takes_it_whatever_has_its_name_later(cli, name):
    make, X = MODELS[name]
    model = make().fit(X[:200], SURVIVED[:200])
    small = prune(model, X[200:], SURVIVED[200:], "early-stopping", 0.5)
    X[200:].to_csv("new.csv", index=False)
    X[200:].to_excel("new.xlsx", index=False)
    for own, data in itertools.product((model, small), ("new.csv", "new.xlsx")):
        Path("model.pkl").write_bytes(pickle.dumps(own))
        cli("predict", "model.pkl", data, "--trust", "--probabilities", "--out", "out.csv")
        same(pd.read_csv("out.csv").iloc[:, 1:].to_numpy(), own.predict_proba(X[200:]), 1e-6)


def from_exact_types(rows):
    odd, is_late = rows.key % 2, rows.grade > "low"
    return pd.DataFrame({"odd": odd, "is_late": is_late, "is_over": rows.share > 0.1})


def odd_key(rows):
    return rows[["key"]] % 2


TYPED = pd.DataFrame(
    {
        "key": 2**60 + RNG.integers(2, size=400),
        "grade": pd.Categorical(RNG.choice(["low", "high"], 400), ["low", "high"], ordered=True),
        "share": RNG.choice([0.1, 0.2], 400).astype(np.float32),
    }
)


def test_a_parquet_files_types_reach_the_step(cli):
    y = from_exact_types(TYPED).astype(int).sum(axis=1).to_numpy()
    model = make_pipeline(Step(from_exact_types), RandomForestClassifier(5, random_state=0))
    Path("model.pkl").write_bytes(pickle.dumps(model.fit(TYPED, y)))
    TYPED.to_parquet("new.parquet")
    assert (predicted(cli, data="new.parquet") == y).all()


def test_a_pruned_model_gets_large_integers_unrounded(cli):
    X, y = TYPED[["key"]], TYPED.key.to_numpy() % 2
    model = make_pipeline(Step(odd_key), RandomForestClassifier(5, random_state=0)).fit(X, y)
    Path("model.pkl").write_bytes(pickle.dumps(prune(model, X, selection=[0])))
    X.to_csv("new.csv", index=False)
    assert (predicted(cli) == y).all()


def test_another_case_is_matched_for_an_encoder_behind_the_step(cli):
    X = PEOPLE.fillna("Q")
    model = make_pipeline(Step(with_square), *encoded(lightgbm())).fit(X, SURVIVED)
    Path("model.pkl").write_bytes(pickle.dumps(model))
    X.assign(port=X.port.mask(X.index > 300, X.port.str.lower())).to_csv("new.csv", index=False)
    assert (predicted(cli) == model.predict(X)).all()


def renamed(rows):
    return rows.assign(port=rows.port.map({"S": "s", "C": "c", "Q": "q"}))


def test_but_not_where_the_step_changes_the_case(cli):
    X = PEOPLE.fillna("Q")
    model = make_pipeline(Step(renamed), *encoded(lightgbm())).fit(X, SURVIVED)
    Path("model.pkl").write_bytes(pickle.dumps(model))
    X.to_csv("new.csv", index=False)
    assert (predicted(cli) == model.predict(X)).all()


def flagged(rows):
    return rows.assign(is_second=rows.floor == 2, floor=rows.floor.astype(str))


def test_digits_that_the_step_compares_and_then_spells_are_not_guessed(cli):
    X = NUMBERED.fillna("Q")
    encoder = make_column_transformer((OneHotEncoder(), ["port", "floor"]), remainder="passthrough")
    model = make_pipeline(Step(flagged), encoder, RandomForestClassifier(9, random_state=0)).fit(
        X, SURVIVED
    )
    Path("model.pkl").write_bytes(pickle.dumps(model))
    X.to_csv("new.csv", index=False)
    error = cli("predict", "model.pkl", "new.csv", "--trust", status=2).err
    assert "whether the column 'floor' holds text" in error
    Path("model.pkl").write_bytes(pickle.dumps(prune(model, X, selection=range(9))))
    assert (predicted(cli) == model.predict(X)).all()


@pytest.mark.parametrize("booster", [lightgbm, lambda: XGBClassifier(enable_categorical=True)])
def test_categories_stay_categories_for_a_booster_beside_an_encoder(cli, booster):
    X = PEOPLE.fillna("Q").astype({"port": pd.CategoricalDtype(["S", "Q", "C"])})
    X = X.astype({"floor": "category"})
    vote = VotingClassifier([*members(), ("booster", booster())], voting="soft").fit(X, SURVIVED)
    Path("model.pkl").write_bytes(pickle.dumps(prune(vote, X, selection=[0, 2])))
    X.to_csv("new.csv", index=False)
    wanted = np.mean([vote.estimators_[i].predict_proba(X) for i in (0, 2)], axis=0)
    assert (predicted(cli) == wanted.argmax(axis=1)).all()


@pytest.mark.parametrize("is_list", [False, True])
def test_a_column_transformer_that_was_fitted_on_an_array_has_no_names_to_go_by(cli, is_list):
    X, scaler = ROWS[["a", "b"]], make_column_transformer((StandardScaler(), [1]))
    steps = [scaler] if is_list else [Step(np.asarray), scaler]
    model = make_pipeline(*steps, RandomForestClassifier(5, random_state=0)).fit(X.to_numpy(), Y)
    Path("model.pkl").write_bytes(pickle.dumps([model] if is_list else model))
    X.to_csv("new.csv", index=False)
    assert (predicted(cli) == model.predict(X.to_numpy())).all()


class Coder(Step):
    """Numbers the values that it saw, as another package's encoder does. A gap is unknown."""

    def fit(self, X, y=None):
        self.codes_ = {value: code for code, value in enumerate(X.kind.dropna().unique())}
        return self

    def transform(self, X):
        return X.assign(kind=self.change(X.kind, self.codes_))


def coded(column, codes):
    return column.map(codes).fillna(-1)


def coded_with_gaps(column, codes):
    return coded(column, codes).mask(column.isna(), -2)


def measured(column, _):
    return column.str.len().fillna(-1)


def as_amount(column, _):
    return column.str.strip("$ kg").str.replace(",", "").astype(float)


ADULT, GAP = [" Private", " State", " Self", " ?"], np.nan
#: What the step makes of a column, its values in training, and those in the file if they differ.
SPELLINGS = {
    "spaces in front": (coded, ADULT, None),
    "spaces behind": (coded, ["A   ", "BB  ", "CCC ", "D   "], None),
    "spaces in the file alone": (coded, list("abcd"), [" a", "b ", " c ", "d"]),
    "spaces that make a category": (coded, ["a", "a ", " a", "d"], None),
    "spaces in free text": (measured, ["a", "a ", "  c", " dd "], None),
    "a question mark that made text of numbers": (coded, ["0.50", "?", "1.50", "2.50"], None),
    "a question mark beside gaps": (coded_with_gaps, ["a", "?", GAP, "d"], None),
    "a question mark for gaps": (coded_with_gaps, ["a", GAP, "c", "d"], ["a", "?", "c", "d"]),
    "Namibia": (coded, ["DE", "NA", "FR", "US"], None),
    "NA for gaps": (coded_with_gaps, ["a", GAP, "c", "d"], ["a", "NA", "c", "d"]),
    "None for gaps": (coded_with_gaps, ["a", GAP, "c", "d"], ["a", "None", "c", "d"]),
    "NA in free text": (measured, ["a", GAP, "cc", "ddd"], ["a", "NA", "cc", "ddd"]),
    "digits as text": (coded, list("1234"), None),
    "digits as numbers": (coded, [1, 2, 3, 4], None),
    "money": (as_amount, ["$1,200.50", "$300.25", "$45.10", "$9,999.00"], None),
    "a unit": (as_amount, ["1.5 kg", "2.5 kg", "3.5 kg", "4.5 kg"], None),
}


@pytest.mark.parametrize("is_pruned", [False, True])
@pytest.mark.parametrize("name", SPELLINGS)
def test_a_column_reaches_a_step_as_that_learned_it(cli, name, is_pruned):
    change, values, written = SPELLINGS[name]
    kind = np.random.default_rng(0).integers(4, size=len(ROWS))
    X = ROWS[["a"]].assign(kind=[values[i] for i in kind])
    model = make_pipeline(Coder(change), RandomForestClassifier(10, random_state=0))
    model.fit(X, kind % 2 ^ (X.a > 1))
    model = prune(model, X, selection=[0, 1, 2]) if is_pruned else model
    Path("model.pkl").write_bytes(pickle.dumps(model))
    X.assign(kind=[(written or values)[i] for i in kind]).to_csv("new.csv", index=False)
    assert (predicted(cli) == model.predict(X)).all()
