"""Which class each column of saved probabilities is, at selection and ever after."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import same
from scipy.special import expit, logit, softmax

from ensprune_core import EnspruneError, PoolOutputs, fit_policy, read_predictions, select

RNG = np.random.default_rng(0)
TWO, THREE = RNG.integers(2, size=400), RNG.integers(3, size=400)
WORDS, GRADES = np.array(["bad", "good"]), np.array(["low", "medium", "high"])
GOOD = expit(6 * TWO - 3 + RNG.normal(size=(3, 400)))
SHARES = softmax(5 * np.eye(3)[THREE] + RNG.normal(size=(3, 400, 3)), axis=2)


def write(folder, members, **more):
    Path(folder).mkdir()
    for number, columns in enumerate(members):
        pd.DataFrame(columns).assign(**more).to_csv(f"{folder}/m{number}.csv", index=False)


#: The members' files at selection and later, the truth, and any flags.
FORMS = {
    "the first class alone": ([{"p": 1 - p} for p in GOOD], None, WORDS[TWO], []),
    "logits": ([{"p": logit(p)} for p in GOOD], None, WORDS[TWO], ["--logits"]),
    "headings that name no class, in a new order": (
        [dict(zip("acb", own.T, strict=True)) for own in SHARES],
        [{key: own[:, "acb".index(key)] for key in "abc"} for own in SHARES],
        THREE,
        [],
    ),
}


@pytest.mark.parametrize("command", [["prune", "--size", 2], ["route", "--max-cost", 2]])
@pytest.mark.parametrize("form", FORMS)
def test_new_files_are_read_as_the_first_were(cli, form, command):
    first, later, y, flags = FORMS[form]
    write("oof", first, y=y), write("test", later or first)
    cli(*command, "--predictions", "oof", "--out", "kept.json", *flags)
    cli("predict", "kept.json", "test", "--out", "answers.csv")
    assert (pd.read_csv("answers.csv")["prediction"] == y).mean() > 0.98


@pytest.mark.parametrize("form", [form for form in FORMS if form != "logits"])
def test_so_they_are_in_python(form, tmp_path):
    first, later, y, _ = FORMS[form]
    write(tmp_path / "oof", first, y=y), write(tmp_path / "test", later or first)
    outputs = read_predictions(tmp_path / "oof")
    selection = select(outputs, size=2, random_state=0)
    assert (selection.predict(tmp_path / "test") == y).mean() > 0.98
    same(selection.predict_proba(outputs), selection.predict_proba(tmp_path / "test"))


@pytest.mark.parametrize("command", [["prune", "--size", 2], ["route", "--max-cost", 2]])
@pytest.mark.parametrize(
    ("first", "later", "classes", "y"),
    [(SHARES, SHARES[..., ::-1], GRADES, THREE), (GOOD, 1 - GOOD, WORDS, TWO)],
)
def test_new_predictions_may_list_the_classes_in_another_order(
    cli, command, first, later, classes, y
):
    np.savez("oof.npz", probabilities=first, classes=classes, y=classes[y])
    np.savez("test.npz", probabilities=later, classes=classes[::-1])
    cli(*command, "--predictions", "oof.npz", "--out", "kept.json")
    cli("predict", "kept.json", "test.npz", "--out", "answers.csv")
    assert (pd.read_csv("answers.csv")["prediction"] == classes[y]).mean() > 0.98


def test_outputs_for_new_rows_may_too():
    outputs = PoolOutputs.from_probabilities(SHARES, GRADES[THREE], classes=GRADES)
    selection = select(outputs, size=2, random_state=0)
    reordered = PoolOutputs.from_probabilities(SHARES[..., [1, 2, 0]], classes=GRADES[[1, 2, 0]])
    same(selection.predict_proba(reordered), selection.predict_proba(SHARES))


def test_columns_that_the_truth_shows_in_another_order_are_refused_until_it_is_given(tmp_path):
    write(tmp_path / "oof", [pd.DataFrame(own).add_prefix("p") for own in SHARES], y=GRADES[THREE])
    with pytest.raises(EnspruneError, match=r"the members would then give .* classes\.npy"):
        read_predictions(tmp_path / "oof")
    np.save(tmp_path / "oof" / "classes.npy", GRADES)
    outputs = read_predictions(tmp_path / "oof")
    same(outputs.probabilities, SHARES), same(outputs.y, THREE)


@pytest.mark.parametrize(
    ("column", "message"),
    [(1 - GOOD[1], "what m1 would then give"), (WORDS[TWO[::-1]], "in the same form")],
)
def test_a_single_column_beside_two_is_the_second_class_or_refused(column, message, tmp_path):
    both = {"bad": 1 - GOOD[0], "good": GOOD[0]}
    write(tmp_path / "odd", [both, {"p": column}], y=WORDS[TWO])
    with pytest.raises(EnspruneError, match=message):
        read_predictions(tmp_path / "odd")
    write(tmp_path / "oof", [both, {"p": GOOD[1]}], y=WORDS[TWO])
    same(read_predictions(tmp_path / "oof").probabilities[..., 1], GOOD[:2])


@pytest.mark.parametrize("seed", range(20))
def test_weak_members_and_rare_classes_are_never_refused(seed, tmp_path):
    rng = np.random.default_rng(seed)
    count = rng.choice([2, 5, 40])
    y = np.r_[np.arange(count), rng.choice(count, 2000, p=rng.dirichlet(np.full(count, 0.3)))]
    alike = np.eye(count) + rng.random((count, count)) ** 8  # Some classes are often confused.
    shares = softmax(rng.choice([0, 1, 8]) * alike[y] + rng.normal(size=(3, len(y), count)), axis=2)
    np.savez(tmp_path / "oof.npz", probabilities=shares, y=y)
    same(read_predictions(tmp_path / "oof.npz").probabilities, shares)


@pytest.mark.parametrize(
    ("y", "headings"),
    [
        (TWO, [1, 0]),
        (TWO, ["1", "0"]),
        (TWO == 1, [True, False]),
        (WORDS[TWO], ["p_good", "p_bad"]),
    ],
)
def test_frames_name_their_classes_in_any_type(y, headings):
    frames = [pd.DataFrame(np.c_[p, 1 - p], columns=headings) for p in GOOD]
    assert PoolOutputs.from_probabilities(frames, y).correct.mean() > 0.98
    with pytest.raises(EnspruneError, match="unlike `classes`"):
        PoolOutputs.from_probabilities(frames, y, classes=np.unique(y))


NAMED = PoolOutputs.from_probabilities(GOOD, WORDS[TWO], names=list("abc"))


def test_a_policy_takes_labelled_probabilities_in_any_order():
    policy, frames = fit_policy(NAMED), [pd.DataFrame({"good": p, "bad": 1 - p}) for p in GOOD]
    same(policy.predict_proba(PoolOutputs.from_probabilities(frames)), policy.predict_proba(NAMED))
    live = [policy.run(lambda name, i=i: frames["abc".index(name)].iloc[i]) for i in range(20)]
    assert live == policy.predict(NAMED)[:20].tolist()
    with pytest.raises(EnspruneError, match="that of its most probable class, got 90"):
        policy.run(lambda name: ("good", 90))


def test_series_go_by_their_names_and_share_an_order():
    selection = select(NAMED, "early-stopping", 2)
    series = [pd.Series(p, name=name) for name, p in zip("abc", GOOD, strict=True)]
    same(selection.predict_proba(series[::-1])[:, 1], GOOD[:2].mean(axis=0))
    same(selection.predict_proba({"a": 0.2, "b": 0.4}), [[0.7, 0.3]])
    with pytest.raises(EnspruneError, match="same index in different orders"):
        selection.predict({"a": series[0], "b": series[1][::-1]})
    with pytest.raises(EnspruneError, match="2 names for 3 members"):
        NAMED.adding(names=list("aab"))
