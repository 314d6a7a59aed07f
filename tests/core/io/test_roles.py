"""What a file's columns, rows and spellings are taken as, and what is asked where that is open."""

import html
import io
import json
import pickle
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from helpers import same
from sklearn.datasets import dump_svmlight_file
from sklearn.ensemble import RandomForestRegressor

from ensprune_core import EnspruneError, compare, load, read_predictions, read_table

pytestmark = pytest.mark.usefixtures("cli")
RNG, N = np.random.default_rng(0), 120
ROWS = pd.DataFrame(
    {
        "city": RNG.choice(["Paris", "Lyon", "Nice"], N),
        "area": RNG.integers(20, 200, N),
        "target": RNG.normal(900, 200, N).round(2),
    }
)
SMALL = ("--pool", "random-forest(size=8)", "--method", "top-k", "--size", 4)


def table_from(frame, name="rows.csv", index=False, **options):
    write = {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}
    write[name.partition(".")[2]](name, index=index)
    return read_table(name, **options)


def predicted(cli, *arguments):
    return pd.read_csv(io.StringIO(cli("predict", *arguments).out))["prediction"].to_numpy()


@pytest.mark.parametrize(
    ("name", "values", "is_id"),
    [
        ("id", np.arange(N) // 3, True),
        ("PassengerId", RNG.permutation(5000)[:N], True),
        ("Unnamed: 0", RNG.integers(9, size=N), True),
        ("customer", np.arange(1001, 1001 + N), True),
        ("case", RNG.permutation(N) + 1, True),
        ("email", [f"{i}@example.org" for i in range(N)], True),
        ("store_id", RNG.integers(9, size=N), False),
        ("year", np.arange(1900, 1900 + N), False),
        ("salary", RNG.permutation(90_000)[:N], False),
        ("acid", RNG.normal(size=N), False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_id_is_no_feature(name, values, is_id):
    frame = pd.concat([pd.DataFrame({name: values}), ROWS], axis=1)
    table = table_from(frame)
    assert list(table.X) == [name] * (not is_id) + ["city", "area"]
    assert table.notes == [f"Id: {name}."] * is_id
    assert list(table_from(frame, id_column="none").X) == [name, "city", "area"]
    assert list(table_from(frame, id_column=name).X) == ["city", "area"]


@pytest.mark.parametrize(
    ("values", "is_id"),
    [
        (np.arange(5000, 5000 + N), True),
        (np.arange(N, 0, -1), True),
        (np.arange(1900, 1900 + N), False),
        (RNG.permutation(N), False),
    ],
    ids=["from anywhere", "downwards", "years", "ranks"],
)
def test_a_later_column_that_counts_the_rows_is_no_feature(values, is_id):
    assert ("order" not in table_from(ROWS.assign(order=values)).X) == is_id


@pytest.mark.parametrize(
    "text",
    [ROWS.to_json(orient="records", lines=True), ROWS.to_json(), '"a,b"\n"1,2"\n"3,4"\n'],
    ids=["json lines", "json", "quoted rows"],
)
def test_a_file_that_reads_as_one_column_is_called_so(text):
    Path("rows.csv").write_text(text)
    with pytest.raises(EnspruneError, match=r"only the column .{1,90}\. Check --sep"):
        read_table("rows.csv")


def test_a_rising_first_column_is_asked_about():
    frame = pd.concat([pd.DataFrame({"case": np.arange(N) ** 2}), ROWS], axis=1)
    with pytest.raises(EnspruneError, match="--id case or --id none"):
        table_from(frame)


@pytest.mark.parametrize("name", ["rows.csv", "rows.xlsx", "rows.parquet"])
@pytest.mark.parametrize("index", [RNG.integers(9, size=N), [RNG.random(N), np.arange(N)]])
def test_the_index_of_a_frame_is_never_data(name, index):
    assert list(table_from(ROWS.set_index(index), name, index=True).X) == ["city", "area"]


def test_the_id_flag_works_with_every_input(cli):
    frame = ROWS.assign(shop=RNG.integers(9, size=N))[["shop", "area", "target"]]
    frame.to_csv("rows.csv", index=False)
    model = RandomForestRegressor(4, random_state=0).fit(RNG.random((50, 1)) * 200, range(50))
    Path("model").write_bytes(pickle.dumps(model))
    for source in (SMALL[:2], ("--model", "model", "--trust")):
        printed = cli("prune", "rows.csv", *source, *SMALL[2:], "--id", "shop", "--json")
        assert json.loads(printed.out)["data"]["features"] == 1 and "Id: shop." in printed.err
    frame.drop(columns="shop").to_csv("indexed.csv")
    same(predicted(cli, "model", "indexed.csv", "--trust"), model.predict(frame[["area"]].values))
    study = compare("rows.csv", "top-k", pools="bagging(size=3)", folds=3, id_column="shop")
    assert study.attrs["data"]["rows"]["features"] == 1


def test_an_id_can_still_group_the_rows_of_a_study():
    ROWS.assign(id=np.arange(N) // 4).to_csv("rows.csv", index=False)
    study = compare("rows.csv", "top-k", pools="bagging(size=3)", folds=3, groups="id")
    assert study.attrs["data"]["rows"]["groups"] == N // 4


AREA, PRICE = ROWS["area"].sum(), ROWS["target"].sum()


@pytest.mark.parametrize("name", ["rows.csv", "rows.xlsx", "rows.parquet"])
@pytest.mark.parametrize(
    ("below", "n_kept"),
    [
        ([["Total", AREA, PRICE]], 0),
        ([[None, AREA, round(PRICE)]], 0),
        ([["Yhteensä", AREA, PRICE]], 0),
        ([[None, None, None], ["Grand total:", None, PRICE]], 0),
        ([["Sum", AREA, PRICE], ["Average", round(AREA / N, 2), round(PRICE / N, 2)]], 0),
        ([["Total", 55, 870.5]], 1),
        ([["Paris", 9000, 500_000]], 1),
    ],
)
def test_totals_are_no_data(name, below, n_kept):
    frame = pd.DataFrame([*ROWS.to_numpy().tolist(), *below], columns=ROWS.columns)
    table = table_from(frame, name)
    assert len(table.y) == N + n_kept and len(table.notes) == 1 - n_kept
    same(table.y[:N], ROWS["target"])


def test_totals_get_no_prediction_even_in_chunks(cli, monkeypatch):
    monkeypatch.setattr("ensprune_core.io.delimited.CHUNK_CELLS", 200)
    text = ROWS[["area", "target"]].to_csv(index=False, sep=";", decimal=",")
    Path("rows.csv").write_text(text + f"Total;{PRICE:_.2f}\n".replace(".", ",").replace("_", "."))
    assert "the totals at line 122" in cli("prune", "rows.csv", *SMALL, "--out", "m").err
    assert len(predicted(cli, "m", "rows.csv")) == N


@pytest.mark.parametrize("other", ["NICE", "nice", "Nice.", " \uff2e\uff49\uff43\uff45"])
def test_another_spelling_is_the_same_category_or_class(cli, other):
    frame = ROWS.assign(city=ROWS["city"].mask((ROWS["city"] == "Nice") & (ROWS.index < 30), other))
    assert table_from(frame).X["city"].tolist() == ROWS["city"].tolist()
    assert table_from(frame, target="city").y.tolist() == ROWS["city"].tolist()
    assert table_from(frame, match_case=True).X["city"].nunique() == 4
    X = ROWS[["city", "area"]].astype({"city": "category"})
    model = lightgbm.LGBMRegressor(n_estimators=5, min_data_per_group=5, verbose=-1)
    model.fit(X, X["city"].cat.codes).booster_.save_model("model.txt")
    frame.rename(columns=str.upper).to_csv("rows.csv", index=False)
    same(predicted(cli, "model.txt", "rows.csv"), model.predict(X))


@pytest.mark.parametrize("other", [" Nice", "Nice ", " "])
def test_a_space_that_the_model_learned_makes_another_category(cli, other):
    X = ROWS[["area"]].assign(city=ROWS["city"].replace("Lyon", other))
    X.to_csv("rows.csv", index=False)
    X = X.astype({"city": "category"})
    model = lightgbm.LGBMRegressor(n_estimators=5, min_data_per_group=5, verbose=-1)
    model.fit(X, X["city"].cat.codes).booster_.save_model("model.txt")
    same(predicted(cli, "model.txt", "rows.csv"), model.predict(X))


@pytest.mark.parametrize("padded", [" {}", "{} "])
def test_a_stray_space_does_not_part_the_rows_of_an_id(padded):
    patients = np.arange(N) // 3
    names = [(padded if row % 2 else "{}").format(f"p{i}") for row, i in enumerate(patients)]
    frame = ROWS.assign(patient=names, target=ROWS["target"].to_numpy()[patients])
    assert table_from(frame).groups.tolist() == patients.tolist()


def test_letters_keep_their_case_or_are_asked_about():
    frame = pd.DataFrame({"gene": ["AA", "Aa", "aa"] * 8, "target": [*"yYnN"] * 6})
    with pytest.raises(EnspruneError, match="--ignore-case or --match-case"):
        table_from(frame)
    assert table_from(frame, match_case=False).summary["classes"] == 2
    table = table_from(frame.assign(target=[*"abcdefABCDEF"] * 2))
    assert table.summary["classes"] == 12 and table.X["gene"].nunique() == 3


@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm_indices_that_could_count_either_way_are_asked_about(cli, zero_based):
    X = np.random.default_rng(0).random((200, 4))
    model = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1).fit(X, X[:, 1])
    model.booster_.save_model("model.txt")
    X[:, [0, 3]] = 0
    dump_svmlight_file(X, X[:, 1], "rows.svm", zero_based=zero_based)
    assert "--zero-based or --one-based" in cli("predict", "model.txt", "rows.svm", status=2).err
    flag = "--zero-based" if zero_based else "--one-based"
    same(predicted(cli, "model.txt", "rows.svm", flag), model.predict(X))
    dump_svmlight_file(X, X[:, 1], "rows.svm", zero_based=zero_based, comment="It says how.")
    same(predicted(cli, "model.txt", "rows.svm"), model.predict(X))


@pytest.mark.parametrize("zero_based", [True, False])
def test_a_model_trained_on_libsvm_rows_takes_them_by_index(cli, zero_based):
    X = np.random.default_rng(0).random((90, 3))
    dump_svmlight_file(X, X @ [1, 2, 4], "rows.svm", zero_based=zero_based)
    cli("prune", "rows.svm", *SMALL, "--out", "m")
    expected = load("m").predict(read_table("rows.svm").X)
    assert predicted(cli, "m", "rows.svm") == pytest.approx(expected)


def test_numbers_are_codes_of_unrecorded_categories_only_if_the_user_says_so(cli):
    X = pd.DataFrame({"grade": pd.Categorical(RNG.choice([1, 2, 3], N))})
    model = xgboost.XGBRegressor(n_estimators=5, enable_categorical=True)
    document = json.loads(model.fit(X, X["grade"].cat.codes).get_booster().save_raw("json"))
    document["learner"]["gradient_booster"]["model"].pop("cats", None)
    Path("model.json").write_text(json.dumps(document))
    X["grade"].cat.codes.to_frame("grade").to_csv("rows.csv", index=False)
    assert "pass --codes" in cli("predict", "model.json", "rows.csv", status=2).err
    found = predicted(cli, "model.json", "rows.csv", "--codes")
    assert found == pytest.approx(model.predict(X), abs=1e-6)


def test_the_weights_of_an_arff_file_train_and_score(cli):
    rows = [f"{i // 4 % 5},yes,{{20}}" if i % 4 == 0 else f"{i // 4 % 5},no" for i in range(400)]
    head = "@relation r\n@attribute a numeric\n@attribute class {no,yes}\n@data\n"
    Path("rows.arff").write_text(head + "\n".join(rows))
    result = cli("prune", "rows.arff", *SMALL, "--out", "m", "--json")
    assert json.loads(result.out)["test"]["full"] == pytest.approx(20 / 23, abs=0.01)
    assert set(predicted(cli, "m", "rows.arff")) == {"yes"}
    study = compare("rows.arff", "top-k", pools="bagging(size=3)", folds=3, max_rows=300)
    assert study["score"].mean() == pytest.approx(20 / 23, abs=0.02)


Y = RNG.choice(["fraud", "ok"], 300, p=[0.3, 0.7])
FRAUD = (1 / (1 + np.exp(1 - 2 * (Y == "fraud") - RNG.normal(size=(3, 300))))).round(6)


def write_members(columns, truth=Y):
    Path("oof").mkdir(exist_ok=True)
    for i, own in enumerate(columns):
        pd.DataFrame({"id": range(300), "target": truth, **own}).to_csv(
            f"oof/m{i}.csv", index=False
        )


@pytest.mark.parametrize(
    "columns",
    [
        [{"prob": own} for own in FRAUD],
        [{"prob": 1 - own} for own in FRAUD],
        [
            {"p(fraud)": FRAUD[0]},
            {"prob_ok": 1 - FRAUD[1]},
            {"ok": 1 - FRAUD[2]},
        ],
    ],
)
def test_one_column_of_probabilities_is_matched_to_its_class(cli, columns):
    write_members(columns)
    same(read_predictions("oof").probabilities[:, :, 0], FRAUD)
    flags = ("--method", "early-stopping", "--size", 2, "--out", "s.json")
    cli("prune", "--predictions", "oof", *flags)
    same(predicted(cli, "s.json", "oof"), np.where(FRAUD[:2].mean(axis=0) > 0.5, "fraud", "ok"))


@pytest.mark.parametrize("digits", [0, 2, 4])
def test_a_rounded_copy_of_the_truth_is_no_member(digits):
    rng = np.random.default_rng(0)
    y = rng.normal(100, 30, 200)
    close, far = y + rng.normal(0, [[1e-3], [5]], (2, 200))
    columns = {"y": y, "price": y.round(digits), "close": close, "far": far.round(digits)}
    pd.DataFrame(columns).to_csv("saved.csv", index=False)
    assert read_predictions("saved.csv").names == ("close", "far")


def test_single_columns_that_lean_both_ways_are_asked_about():
    write_members([{"prob": FRAUD[0]}, {"prob": 1 - FRAUD[1]}])
    with pytest.raises(EnspruneError, match=r"m0 looks like .* 'fraud'.* --positive-class"):
        read_predictions("oof")
    same(read_predictions("oof", positive_class="fraud").probabilities[0, :, 0], FRAUD[0])


def test_a_class_without_a_column_gets_what_the_others_leave():
    shares, pets = RNG.dirichlet(np.ones(3), 300), ["cat", "dog", "lynx"]
    never = shares[:, :2] / shares[:, :2].sum(axis=1, keepdims=True)
    columns = [dict(zip(pets, own.T, strict=False)) for own in (never, shares[:, :2], shares)]
    write_members(columns, RNG.choice(pets, 300))
    same(read_predictions("oof").probabilities, [np.c_[never, np.zeros(300)], shares, shares])


@pytest.mark.parametrize("kind", ["values", "probabilities", "labels"])
def test_a_file_of_true_targets_is_no_member(kind):
    truth = RNG.random(300).round(3) if kind == "values" else (Y == "fraud") * 1
    write_members([{"p": own.round() if kind == "labels" else own} for own in FRAUD], truth)
    pd.DataFrame({"id": range(300), "target": truth})[::-1].to_csv("oof/key.csv", index=False)
    assert read_predictions("oof").names == ("m0", "m1", "m2")


def test_a_member_is_no_id_by_its_name_alone():
    labels = RNG.integers(3, size=(3, 300))
    columns = {"user_id": RNG.integers(100, size=300), "lgbm_with_id": labels[0]}
    frame = pd.DataFrame(columns | {"no_key": labels[1], "target": labels[2], "id": range(300)})
    frame.to_csv("oof.csv", index=False)
    assert read_predictions("oof.csv").names == ("lgbm_with_id", "no_key")


def test_totals_without_a_word_may_lead_the_rows_above_by_just_one():
    flags = pd.DataFrame(np.eye(12, dtype=int)[np.arange(24) % 12]).add_prefix("flag ")
    pd.concat([flags, flags.sum().to_frame().T]).to_csv("flags.csv", index=False)
    table = read_table("flags.csv")
    assert len(table.y) == 24 and "Left out: the totals at line 26." in table.notes


def test_too_many_members_show_before_the_rows_are_read():
    row = ",".join(["0.5"] * 20_001) + ",1\n"
    header = "".join(f"m{i}," for i in range(20_001)) + "target\n"
    Path("wide.csv").write_text(header + row * 40 + "a row that is broken,1\n")
    with pytest.raises(EnspruneError, match="20,001 members"):
        read_predictions("wide.csv")


@pytest.mark.parametrize("name", ["rows.csv", "rows.xlsx"])
@pytest.mark.parametrize(
    ("word", "rows"), [("Total", [0]), ("Subtotal:", [40, 80]), (" Total ", [9])]
)
def test_totals_above_or_among_the_rows_are_refused(name, word, rows):
    frame = ROWS.copy()
    frame.loc[rows, "city"] = word
    assert len(table_from(frame, name).y) == N  # Such a word alone is a category.
    frame.loc[rows, ["area", "target"]] = ROWS[["area", "target"]][:40].sum().round().tolist()
    with pytest.raises(EnspruneError, match=f"{rows[0] + 2} holds totals"):
        table_from(frame, name)


def test_a_hidden_sheet_is_passed_over():
    with pd.ExcelWriter("rows.xlsx", engine="openpyxl") as book:
        ROWS[:10].to_excel(book, sheet_name="old", index=False)
        ROWS.to_excel(book, sheet_name="new", index=False)
        book.sheets["old"].sheet_state, book.book.active = "hidden", 1
    assert len(read_table("rows.xlsx").y) == N


@pytest.mark.parametrize("layout", ["table", "npz", "folder"])
def test_the_weights_of_saved_rows_are_no_member(layout):
    columns = {"a": [0, 1, 1], "b": [0, 0, 1], "sample_weight": [1, 5, 5], "y": [0, 1, 1]}
    pd.DataFrame(columns).to_csv("table", index=False)
    np.savez("saved.npz", **columns)
    Path("folder").mkdir()
    for name, column in columns.items():
        pd.DataFrame({name: column}).to_csv(f"folder/{name}.csv", index=False)
    outputs = read_predictions("saved.npz" if layout == "npz" else layout)
    assert outputs.names == ("a", "b")
    same(outputs.row_weights / outputs.row_weights[0], [1, 5, 5])


def test_a_saved_column_called_weight_is_asked_about():
    pd.DataFrame({"a": [0, 1, 1], "Weight": [1, 5, 5], "y": [0, 1, 1]}).to_csv("t.csv", index=False)
    with pytest.raises(EnspruneError, match="a member, or the weights of the rows"):
        read_predictions("t.csv")
    assert read_predictions("t.csv", drop=["weight"]).names == ("a",)


def test_a_studys_report_has_all_that_was_noted_of_a_file():
    ROWS.to_csv("clean.csv", index=False)
    ROWS.assign(city=["NICE", *ROWS["city"][1:]]).to_csv("noted.csv")
    notes = read_table("noted.csv").notes
    assert len(notes) == 2
    compare(["clean.csv", "noted.csv"], "top-k", pools="bagging(size=4)", folds=3, out="study")
    assert " ".join(notes) in html.unescape(Path("study/report.html").read_text())


@pytest.mark.parametrize("width", [1, 2, 5])
def test_an_array_that_pandas_saved_with_its_index_is_read(width, tmp_path):
    X = np.random.default_rng(0).normal(size=(40, width)).round(3)
    pd.DataFrame(X).assign(target=(X[:, 0] > 0) * 1).to_csv(tmp_path / "data.csv")
    read = read_table(tmp_path / "data.csv")
    assert np.asarray(read.X).tolist() == X.tolist()
    assert read.y.tolist() == (X[:, 0] > 0).tolist()


@pytest.mark.parametrize("first", ["3,0.5,a", "3,3,a", "0.5,7,a"])
def test_a_first_row_that_happens_to_be_round_is_data(first, tmp_path):
    rows = [f"{i}.25,{i % 7}.5,{'ab'[i % 2]}" for i in range(30)]
    (tmp_path / "data.csv").write_text("\n".join([first, *rows]))
    assert len(read_table(tmp_path / "data.csv").y) == 31
