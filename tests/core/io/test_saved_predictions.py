import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, random_labels, random_probabilities, random_values, same, table
from scipy.special import logit
from sklearn.naive_bayes import GaussianNB

from ensprune_core import (
    EnspruneError,
    EnspruneWarning,
    FusionRule,
    PoolOutputs,
    compare,
    components,
    diversity,
    load,
    prune,
    read_predictions,
    register,
    save,
    select,
    split_rows,
)
from ensprune_core.registry.applicable import why_declined
from ensprune_core.values.randomness import stream

P, Y = random_probabilities(0, members=3, rows=60)
PETS = np.array(["cat", "dog", "eel"])
TWO = P[:, :, 1].round(6)
LAYOUTS = {
    "id, target, prob": lambda i: {"id": range(60), "target": Y == 1, f"m{i}_prob": TWO[i]},
    "text id, fold": lambda i: {
        "Name": [f"r{n}" for n in range(60)],
        "fold": np.arange(60) % 5,
        "y_true": (Y == 1) * 1,
        "y_pred": TWO[i],
    },
    "label beside them": lambda i: {
        "row_id": range(60),
        "y": (Y == 1) * 1,
        "pred": P[i].argmax(1) == 1,
        "p0": 1 - TWO[i],
        "p1": TWO[i],
    },
}


def write_folder(folder, columns, shuffled=True):
    Path(folder).mkdir()
    for i in range(3):
        frame = pd.DataFrame(columns(i))
        frame.sample(frac=1, random_state=i).pipe(
            lambda f: f if shuffled else f.sort_index()
        ).to_csv(Path(folder, f"m{i}.csv"), index=False)
    return folder


@pytest.mark.parametrize("layout", LAYOUTS)
def test_files_are_joined_on_the_id_in_any_order(layout, tmp_path):
    outputs = read_predictions(write_folder(tmp_path / "oof", LAYOUTS[layout]))
    assert outputs.names == ("m0", "m1", "m2")
    same(outputs.probabilities[:, :, 1], TWO), same(outputs.y, (Y == 1) * 1)


@pytest.mark.parametrize("heading", ["{}", "prob_{}", "p({})", "m_{}_score"])
def test_class_columns_are_matched_by_heading_and_a_truth_file_by_id(heading, tmp_path):
    def columns(i):
        return {"id": np.arange(60.0)} | {
            heading.format(PETS[c]): P[i, :, c] for c in np.roll(range(3), i)
        }

    truth = pd.DataFrame({"id": range(70), "age": 1.5, "pet": PETS[np.resize(Y, 70)]})
    truth[::-1].to_csv(tmp_path / "train.csv", index=False)
    outputs = read_predictions(
        write_folder(tmp_path / "oof", columns), "pet", y=tmp_path / "train.csv"
    )
    same(outputs.probabilities, P), same(outputs.classes[outputs.y], PETS[Y])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f[f["id"] != 7], r"m2.csv lacks 1 of the ids that m0.csv has: \['7'\]"),
        (lambda f: pd.concat([f, f[f["id"] == 7]]), r"m2.csv.*repeated: \['7'\]"),
        (lambda f: f.assign(id=f["id"] + 100), "lacks 60 of the ids"),
        (lambda f: f.assign(target=f["target"] ^ (f["id"] == 7)), "m2.csv differ .* the id '7'"),
        (lambda f: f.drop(columns="id"), "m2.csv has no ids"),
        (lambda f: f.assign(m2_prob=f["m2_prob"].mask(f["id"] == 7)), "member 'm2' hold NaN"),
        (lambda f: f.assign(m2_prob=f["m2_prob"] * 9), "member 'm2' run from .* --logits"),
    ],
    ids=range(7),
)
def test_the_file_at_fault_is_named(change, message, tmp_path):
    folder = write_folder(tmp_path / "oof", LAYOUTS["id, target, prob"])
    change(pd.read_csv(folder / "m2.csv")).to_csv(folder / "m2.csv", index=False)
    with pytest.raises(EnspruneError, match=message):
        read_predictions(folder)


@pytest.mark.parametrize("heading", ["prob_{}", "p({})", "{}_1_score"])
@pytest.mark.parametrize("classes", [["c1", "c10", "c2"], ["a_x_1", "a_y_1", "a_z_1"]])
def test_classes_that_share_a_word_are_matched_by_heading(classes, heading, tmp_path):
    def columns(i):
        shares = {heading.format(classes[c]): P[i, :, c] for c in (2, 0, 1)}
        return {"id": range(60), "y": np.array(classes)[Y]} | shares

    same(read_predictions(write_folder(tmp_path / "oof", columns)).probabilities, P)


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("classes", [[0], [0, 1], [1, 2], [1, -1], [True, False]], ids=str)
def test_the_headings_that_pandas_writes_for_an_array_are_no_row(classes, index, tmp_path):
    """A lone heading is that of the second class's probability."""
    larger = [label == max(classes) for label in classes]
    y = np.sort(classes * 2 if len(classes) > 1 else [0, 1])[-(Y == 1).astype(int)]
    for i in range(3):
        shares = np.column_stack([TWO[i] if is_second else 1 - TWO[i] for is_second in larger])
        pd.DataFrame(shares, columns=classes).to_csv(tmp_path / f"m{i}.csv", index=index)
    same(read_predictions(tmp_path, y=y).probabilities[:, :, 1], TWO)
    selection = select(read_predictions(tmp_path, y=y), "early-stopping", 3)
    same(selection.predict_proba(tmp_path)[:, 1], TWO.mean(axis=0))


def test_notes_and_scripts_in_the_folder_are_no_members(tmp_path):
    folder = write_folder(tmp_path / "oof", LAYOUTS["id, target, prob"])
    for name in ("README.txt", "notes.md", "m0.py", "m1.log", "Thumbs.db"):
        (folder / name).write_text("Trained on five folds.\n")
    assert read_predictions(folder).names == ("m0", "m1", "m2")


def test_a_label_beside_an_index_has_a_heading(tmp_path):
    for i in range(3):
        pd.DataFrame({"oof": PETS[P[i].argmax(1)]}).to_csv(tmp_path / f"m{i}.csv")
    same(read_predictions(tmp_path, y=PETS[Y]).labels, P.argmax(2))


def test_a_wide_table_says_what_it_took_as_what(cli):
    values, y = random_values(0, members=3)
    frame = pd.DataFrame(values.T, columns=["a", "b", "c"]).assign(
        kfold=np.arange(80) % 5, price=y, note="x", object_id=[f"r{i}" for i in range(80)]
    )
    frame.to_csv("oof.csv")
    printed = cli(
        "prune", "--predictions", "oof.csv", "--target", "price", "--drop", "note", "--json"
    )
    assert "Members: a, b, c. Id: object_id. Left out: kfold, 0." in printed.err
    assert json.loads(printed.out)["pool_size"] == 3


@pytest.mark.parametrize(
    "fusion",
    ["average", "majority", "stacking", "pairwise-fusion-matrix", "weighted-average", "median"],
)
def test_the_saved_selection_repeats_the_reported_score(cli, fusion):
    probabilities, y = random_probabilities(1, members=6, rows=300)
    for folder in ("oof", "test"):
        Path(folder).mkdir()
    for i, member in enumerate(probabilities):
        frame = pd.DataFrame(np.log(member) + i, columns=PETS).assign(
            id=[f"{n:03}" for n in range(300)]
        )
        frame.assign(target=PETS[y]).to_csv(f"oof/m{i}.csv", index=False)
        frame.sample(frac=1, random_state=i).to_csv(f"test/m{i}.csv", index=False)
    flags = ("--fusion", fusion, "--size", 4, "--logits", "--out", "s.json", "--json")
    result = json.loads(cli("prune", "--predictions", "oof", *flags).out)
    for i in set(range(6)) - set(result["indices"]):
        Path(f"test/m{i}.csv").unlink()
    found = pd.read_csv(
        io.StringIO(cli("predict", "s.json", "test", "--probabilities").out), dtype={"id": str}
    )

    test = split_rows(0.3, y, stream(0, "test"))[1]
    assert found["id"].tolist() == [f"{n:03}" for n in range(300)]
    assert np.mean(found["prediction"][test] == PETS[y][test]) == result["test"]["pruned"]
    right = found.filter(like="p(").to_numpy()[test, y[test]].clip(np.finfo(float).eps)
    assert -np.log(right).mean() == pytest.approx(result["metrics"]["log_loss"]["pruned"])


def test_every_form_of_new_predictions_gives_the_weighted_mean(tmp_path):
    values, y = random_values(0, members=5)
    outputs = PoolOutputs.from_values(values, y, names=list("abcde"))
    selection = select(outputs, "sparse-weights", 3)
    save(selection, tmp_path / "s.json")
    frame = pd.DataFrame(values.T, columns=list("abcde"))
    frame.to_parquet(tmp_path / "test.parquet")
    forms = (
        values,
        outputs,
        frame[selection.details["names"][::-1]],
        dict(frame),
        tmp_path / "test.parquet",
    )
    for form in forms:
        same(load(tmp_path / "s.json").predict(form), selection.weights @ values[selection.indices])
    same(selection.at(1).predict(frame), values[selection.at(1).indices[0]])
    for form, message in (
        (values[:3], "pool had 5"),
        (values.T, "pool had 5"),
        (frame[["a"]], "lack the kept"),
    ):
        with pytest.raises(EnspruneError, match=message):
            selection.predict(form)
    with pytest.raises(EnspruneError, match="no probabilities"):
        selection.predict_proba(values)


def test_one_column_of_logits_is_the_second_class():
    selection = select(
        PoolOutputs.from_probabilities(TWO, np.where(Y == 1, "yes", "no")), "early-stopping", 2
    )
    same(selection.predict_proba(logit(TWO), logits=True)[:, 1], TWO[:2].mean(axis=0))
    same(selection.predict(TWO), np.where(TWO[:2].mean(axis=0) > 0.5, "yes", "no"))


def test_a_selection_of_format_1_still_blends():
    selection = load(ROOT / "tests" / "stored" / "v1" / "selection.json")
    values = random_values(0, members=selection.details["pool_size"])[0]
    same(selection.predict(values), selection.weights @ values[selection.indices])


def test_a_rule_that_cannot_write_its_state_predicts_but_is_not_saved(tmp_path):
    class Shifted(FusionRule):
        tasks, learns = ("regression",), True

        def fit(self, outputs):
            return {"shift": -outputs.residuals.mean()}

        def fuse(self, outputs, state=None):
            return outputs.values.mean(axis=0) + state["shift"]

    register("shifted", Shifted)
    values, y = random_values(0)
    selection = select(PoolOutputs.from_values(values + 5, y), size=2, fusion="shifted")
    assert selection.predict(values + 5).mean() == pytest.approx(y.mean())
    with pytest.raises(EnspruneError, match="state_to_json"):
        save(selection, tmp_path / "s.json")
    assert not list(tmp_path.iterdir())


def test_a_tie_goes_to_the_better_member_and_no_answer_is_no_vote(tmp_path):
    rows = "y,weak,strong\n" + "a,a,a\nb,a,b\nb,b,b\nb,,b\n"
    (tmp_path / "votes.csv").write_text(rows)
    with pytest.warns(EnspruneWarning, match="member 'weak' on 1"):
        selection = select(read_predictions(tmp_path / "votes.csv"), "early-stopping", 2)
    with pytest.warns(EnspruneWarning, match="no answer"):
        found = selection.predict({"weak": ["a", "b", "a", None], "strong": ["b", "a", None, None]})
    assert found.tolist() == ["b", "a", "a", "b"] and selection.weights.tolist() == [0.5, 0.5]


@pytest.mark.filterwarnings("ignore::ensprune_core.EnspruneWarning")
@pytest.mark.parametrize("kind", ["pruner", "fusion", "measure"])
def test_every_component_takes_members_that_give_no_answer(kind):
    labels, y = random_labels(0, members=7)
    labels = np.where(np.random.default_rng(0).random(labels.shape) < 0.15, None, labels)
    outputs, ran = PoolOutputs.from_labels(labels, y), 0
    for name, cls in components(kind).items():
        component = cls().set_params(budget=50) if "budget" in cls().get_params() else cls()
        if why_declined(component, outputs.info):
            continue
        if kind == "measure":
            assert np.isfinite(diversity(outputs, component)), name
        else:
            selection = select(
                outputs,
                size=3,
                random_state=0,
                **{"method" if kind == "pruner" else kind: component},
            )
            assert np.mean(selection.predict(labels) == y) > 0.4, name
        ran += 1
    assert ran > 3


def test_the_loss_splits_into_the_members_loss_and_their_diversity(cli):
    np.savez("saved.npz", probabilities=P, y=Y)
    squared, entropy = json.loads(cli("diversity", "--predictions", "saved.npz", "--json").out)[
        "loss_splits"
    ]
    assert squared["diversity"] == pytest.approx(P.var(axis=0).sum(axis=1).mean())
    right = P[:, np.arange(60), Y]
    assert [entropy["members"], entropy["ensemble"]] == pytest.approx(
        [-np.log(right).mean(), -np.log(right.mean(axis=0)).mean()]
    )


@pytest.mark.parametrize(
    ("header", "target"), [("truth,A,B,C", None), ("gold,A,B,C", "gold"), ("y,A,svm,knn", None)]
)
def test_members_may_be_called_like_labels(header, target, tmp_path):
    cells = np.random.default_rng(0).choice(list("ABC"), (60, 4))
    (path := tmp_path / "answers.csv").write_text("\n".join([header, *map(",".join, cells)]))
    outputs = read_predictions(path, target=target)
    assert outputs.names == tuple(header.split(",")[1:])
    assert outputs.classes[outputs.y].tolist() == cells[:, 0].tolist()


def folder_of(columns, tmp_path):
    for i in range(3):
        pd.DataFrame(columns(i)).to_csv(tmp_path / f"m{i}.csv", index=False)
    return tmp_path


@pytest.mark.parametrize("others", [["error"], ["lower", "upper"]])
def test_a_predicted_value_is_the_prediction_whatever_stands_beside_it(others, tmp_path):
    values, y = random_values(0, members=3)
    path = folder_of(
        lambda i: {"y": y, "pred": values[i]} | dict.fromkeys(others, values[i] - y), tmp_path
    )
    same(read_predictions(path).values, values)


@pytest.mark.parametrize(
    ("prefix", "label"), [("p_", "predict"), (".pred_", ".pred_class"), ("prob.", "response")]
)
def test_the_tables_of_h2o_tidymodels_and_mlr3_give_their_probabilities(prefix, label, tmp_path):
    def columns(i):
        shares = {prefix + name: P[i, :, j] for j, name in enumerate(PETS)}
        return {"truth": PETS[Y], label: PETS[P[i].argmax(axis=1)], **shares}

    same(read_predictions(folder_of(columns, tmp_path)).probabilities, P, 1e-6)


def test_the_probability_of_the_predicted_label_is_not_taken_for_one_class(tmp_path):
    def columns(name):
        return lambda i: {"y": Y == 1, "pred": TWO[i] > 0.5, name: abs(TWO[i] - 0.5) + 0.5}

    for name in ("prob", "prediction_score"):
        outputs = read_predictions(folder_of(columns(name), tmp_path))
        assert np.array_equal(outputs.labels, TWO > 0.5)
        same(outputs.confidences, abs(TWO - 0.5) + 0.5, 1e-6)


def test_a_column_for_each_member_and_class_is_not_taken_for_a_regression(tmp_path):
    columns = {f"m{i}_{j}": P[i, :, j].round(3) for i in range(3) for j in range(3)}
    pd.DataFrame(columns).assign(y=Y).to_csv(path := tmp_path / "all.csv", index=False)
    with pytest.raises(EnspruneError, match="add up to 1 in groups of 3"):
        read_predictions(path)
    pd.DataFrame(TWO.T).add_prefix("rate").assign(y=Y).to_csv(path, index=False)
    assert read_predictions(path).info.task == "regression"


def test_frames_are_read_by_their_headings_or_refused():
    frames = [pd.DataFrame(own, columns=PETS).iloc[:, ::-1] for own in P]
    outputs = PoolOutputs.from_probabilities(P, PETS[Y])
    assert np.array_equal(PoolOutputs.from_probabilities(frames, PETS[Y]).correct, outputs.correct)
    selection = select(outputs, "top-k", 2)
    same(selection.predict_proba(frames), selection.predict_proba(P))
    for unlike in (frames[0].iloc[:, ::-1], frames[0].iloc[::-1]):
        with pytest.raises(EnspruneError, match="in different orders"):
            PoolOutputs.from_probabilities([frames[1], unlike], PETS[Y])


def test_a_series_of_costs_is_read_by_the_members_names():
    X, y, X_new, y_new = table()
    members = [(name, GaussianNB().fit(X, y)) for name in "abc"]
    costs = pd.Series({"c": 1, "a": 20, "b": 9})
    small = prune(members, X_new, y_new, costs=costs, max_cost=2)
    assert small.selection_.details["names"] == ["c"]
    outputs = PoolOutputs.from_probabilities(P, Y, names=[*"abc"], costs=costs)
    assert outputs.costs.tolist() == [20, 9, 1]
    assert PoolOutputs.from_probabilities(P, Y, costs=costs).costs.tolist() == [1, 20, 9]
    with pytest.raises(EnspruneError, match=r"not \['b'\]"):
        outputs.adding(costs=costs.rename({"b": "B"}))
    with pytest.raises(EnspruneError, match="in the members' order"):
        compare(outputs, "top-k", costs=costs)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_remarks_and_dates_beside_numbers_are_no_members(task, cli):
    members = pd.DataFrame(TWO.T).add_prefix("m")
    truth = (Y == 1) * 1 if task == "classification" else TWO.mean(axis=0)
    remark = np.where(np.arange(60) % 9, None, "checked")
    rows = members.assign(remark=remark, day=pd.date_range("2024", periods=60), target=truth)
    rows.to_csv("oof.csv", index=False)
    assert read_predictions("oof.csv").names == ("m0", "m1", "m2")
    assert "Left out: remark, day" in cli("diversity", "--predictions", "oof.csv").err


def test_labels_beside_probabilities_are_no_remark(tmp_path):
    truth = np.where(Y == 1, "dog", "cat")
    pd.DataFrame({"y": truth, "one": TWO[0], "two": truth[::-1]}).to_csv(tmp_path / "oof.csv")
    with pytest.raises(EnspruneError, match=r"one holds '0\.755811' where y has labels"):
        read_predictions(tmp_path / "oof.csv")


@pytest.mark.parametrize("column", [np.tile(["law", "maths", "art"], 20), 20 + np.arange(60) % 9])
def test_a_column_that_holds_no_labels_is_asked_about(column, tmp_path):
    truth = Y if column.dtype.kind == "i" else np.array(["A", "B", "C", "D"])[Y]
    rows = pd.DataFrame({"y": truth, "one": truth[::-1], "topic": column, "two": np.roll(truth, 1)})
    rows.to_csv(path := tmp_path / "oof.csv", index=False)
    with pytest.raises(EnspruneError, match=r"topic holds .* leave it out with --drop"):
        read_predictions(path)
    assert read_predictions(path, drop=["topic"]).names == ("one", "two")
    rows.assign(topic=column[0]).to_csv(path, index=False)  # As a member that always failed.
    assert read_predictions(path).n_members == 3


@pytest.mark.parametrize(("member", "outcome"), [("a", "a_residual"), ("a_pred", "a_error")])
def test_a_members_errors_are_no_member(member, outcome, tmp_path):
    truth = TWO.sum(axis=0)
    rows = pd.DataFrame({"y": truth, member: TWO[0], outcome: truth - TWO[0], "b_error": TWO[1]})
    rows.to_csv(tmp_path / "oof.csv", index=False)
    assert read_predictions(tmp_path / "oof.csv").names == (member, "b_error")


def test_words_among_numbered_labels_are_named(tmp_path):
    rows = pd.DataFrame({"y": Y, "one": Y[::-1], "two": ["no idea", *Y[1:]]})
    rows.to_csv(tmp_path / "oof.csv", index=False)
    with pytest.raises(EnspruneError, match=r"two holds 'no idea'\. For no answer, leave the cell"):
        read_predictions(tmp_path / "oof.csv")
