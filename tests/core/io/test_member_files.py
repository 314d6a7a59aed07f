"""Saved predictions often hold more than the predictions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import same
from scipy.special import expit, softmax

from ensprune_core import EnspruneError, load, read_predictions

RNG = np.random.default_rng(0)
TWO, FOUR, PRICE = RNG.integers(2, size=200), RNG.integers(4, size=200), RNG.normal(50, 10, 200)
P = expit(2 * TWO - 1 + RNG.normal(size=(3, 200)))
Q = softmax(2 * np.eye(4)[FOUR] + RNG.normal(size=(3, 200, 4)), axis=2)
VOTES, CHOICES = (P > 0.5) * 1, Q.argmax(axis=2)
WHOLE = (PRICE + RNG.normal(0, 4, (3, 200))).round()
FLAG, SECONDS = RNG.integers(2, size=200), RNG.random(200)


def write(folder, columns):
    Path(folder).mkdir()
    for i in range(3):
        pd.DataFrame(columns(i)).to_csv(f"{folder}/m{i}.csv", index=False)
    return folder


def by_class(i):
    return {f"p{c}": Q[i, :, c] for c in range(4)}


#: What stands beside the column `pred`, that column, the truth, and what should be read.
BESIDE = {
    "whether it is right": (lambda i: {"correct": VOTES[i] == TWO}, VOTES, TWO, VOTES),
    "a feature": (lambda i: {"is_new": FLAG}, VOTES, TWO, VOTES),
    "a time": (lambda i: {"seconds": SECONDS}, VOTES, TWO, VOTES),
    "a subject": (lambda i: {"subject": np.array(["law", "art"])[FLAG]}, CHOICES, FOUR, CHOICES),
    "the label's probability": (lambda i: {"prob": Q[i].max(axis=1)}, CHOICES, FOUR, CHOICES),
    "Weka's confidence": (lambda i: {"prediction": abs(P[i] - 0.5) + 0.5}, VOTES, TWO, VOTES),
    "an error": (lambda i: {"error": WHOLE[i] - PRICE}, WHOLE, PRICE, WHOLE),
    "a class's probability": (lambda i: {"p": P[i], "seconds": SECONDS}, VOTES, TWO, P),
    "that, under one label": (lambda i: {"prob": P[i] / 2}, VOTES * 0, TWO, P / 2),
    "all probabilities": (lambda i: by_class(i) | {"seconds": SECONDS}, CHOICES, FOUR, Q),
}


@pytest.mark.parametrize("beside", BESIDE)
def test_a_predicted_label_gives_way_only_to_its_probabilities(beside, tmp_path):
    others, pred, y, expected = BESIDE[beside]
    folder = write(tmp_path / "oof", lambda i: {"y": y, "pred": pred[i]} | others(i))
    outputs = read_predictions(folder)
    if outputs.has("probabilities"):
        same(outputs.probabilities[..., 1 if expected.ndim == 2 else slice(None)], expected)
    else:
        same(outputs.labels if outputs.n_classes else outputs.values, expected)


@pytest.mark.parametrize("command", [["prune", "--size", 3], ["route", "--max-cost", 3]])
@pytest.mark.parametrize(
    ("others", "flags"),
    [({"survived": TWO}, ["--target", "survived"]), ({"y": TWO, "new": FLAG}, ["--drop", "new"])],
)
def test_new_files_give_the_columns_that_were_selected_on(cli, command, others, flags):
    write("oof", lambda i: others | {"out": VOTES[i]})
    write("test", lambda i: {"out": VOTES[i]})
    cli(*command, "--predictions", "oof", "--out", "kept.json", *flags)
    assert cli("predict", "kept.json", "oof").out == cli("predict", "kept.json", "test").out


def test_a_single_new_row_is_read_as_the_many_were(cli):
    def columns(i):
        return {"y": TWO, "pred": VOTES[i], "seconds_score": SECONDS}

    write("oof", columns), write("one", lambda i: pd.DataFrame(columns(i))[:1])
    cli("prune", "--predictions", "oof", "--size", 3, "--out", "kept.json")
    same(load("kept.json").predict_proba("one"), load("kept.json").predict_proba(VOTES[:, :1]))


def test_columns_that_are_no_classes_are_named(tmp_path):
    folder = write(tmp_path / "oof", lambda i: {"y": PRICE, "mean": WHOLE[i], "std": SECONDS})
    with pytest.raises(EnspruneError, match=r"\['mean', 'std'\] do not add up to 1"):
        read_predictions(folder)


@pytest.mark.parametrize(
    "columns",
    [
        lambda i: {"label": VOTES[i], "score": abs(P[i] - 0.5) + 0.5},
        lambda i: {"target": TWO[::-1], "prob": P[i, ::-1]},
    ],
)
def test_targets_in_the_members_files_must_follow_from_those_given(columns, tmp_path):
    with pytest.raises(EnspruneError, match=r"true targets in .* differ .* name it prediction"):
        read_predictions(write(tmp_path / "oof", columns), y=TWO)


@pytest.mark.parametrize("target", [TWO, np.nan])
def test_they_may_be_encoded_or_empty(target, tmp_path):
    folder = write(tmp_path / "oof", lambda i: {"target": target, "prob": P[i]})
    outputs = read_predictions(folder, y=np.array(["no", "yes"])[TWO])
    same(outputs.probabilities[..., 1], P), same(outputs.y, TWO)


def test_a_column_that_shows_other_orders_of_rows_is_not_just_left_out(tmp_path):
    def columns(i):
        return pd.DataFrame({"sample": np.arange(200) ** 2, "pred": P[i]}).sample(
            200, random_state=i
        )

    folder = write(tmp_path / "oof", columns)
    with pytest.raises(EnspruneError, match="list 'sample' in different orders"):
        read_predictions(folder, y=TWO)
    pd.DataFrame({"sample": np.arange(200) ** 2, "y": TWO}).to_csv(folder / "y.csv", index=False)
    same(read_predictions(folder, id_column="sample").probabilities[..., 1], P)


@pytest.mark.parametrize(("label", "other"), [("m{}_pred", "m{}_{}"), ("label_{}", "{1}_{0}")])
def test_a_table_may_have_two_columns_for_each_member(label, other, tmp_path):
    def read(word):
        columns = {label.format(i): CHOICES[i] for i in range(3)}
        columns |= {other.format(i, word): Q[i].max(axis=1) for i in range(3)}
        pd.DataFrame(columns).assign(y=FOUR).to_csv(tmp_path / "oof.csv", index=False)
        return read_predictions(tmp_path / "oof.csv")

    same(read("conf").labels, CHOICES), same(read("conf").confidences, Q.max(axis=2))
    with pytest.raises(EnspruneError, match="look like one member"):
        read("prob")


def test_labels_keep_their_type(tmp_path):
    table = pd.DataFrame({"y": FOUR, "m0": CHOICES[0], "m1": np.where(FLAG, CHOICES[1], -1)})
    table.to_csv(tmp_path / "oof.csv", index=False)
    assert repr(read_predictions(tmp_path / "oof.csv").classes.tolist()) == "[-1, 0, 1, 2, 3]"
    words = np.array([b"no", "sí".encode()])
    np.savez(tmp_path / "oof.npz", labels=words[VOTES], y=words[TWO])
    assert read_predictions(tmp_path / "oof.npz").classes.tolist() == ["no", "sí"]


def test_ranks_are_no_labels(tmp_path):
    np.savez(tmp_path / "oof.npz", y=TWO, **{f"m{i}": P[i].argsort().argsort() for i in range(3)})
    with pytest.raises(EnspruneError, match="Write both with the same labels"):
        read_predictions(tmp_path / "oof.npz")
