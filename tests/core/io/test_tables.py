import datetime
import decimal
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, needs_data

from ensprune_core import EnspruneError, EnspruneWarning, read_table

CLEAN = (
    "size,weight,town,class\n1.5,1200,Köln,a\n2.25,,São Paulo,b\n-0.5,3400,Köln,a\n4,15,Oslo,b\n"
)
EXPECTED = pd.DataFrame(
    {
        "size": [1.5, 2.25, -0.5, 4],
        "weight": [1200, np.nan, 3400, 15],
        "town": ["Köln", "São Paulo", "Köln", "Oslo"],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def binary(write):
    content = io.BytesIO()
    write(EXPECTED.assign(**{"class": list("abab")}), content)
    return content.getvalue()


VARIANTS = {
    "clean.csv": CLEAN,
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "bars.txt": CLEAN.replace(",", "|"),
    "european.csv": EUROPEAN,
    "grouped.csv": EUROPEAN.replace("1200", "1.200").replace("3400", "3.400"),
    "grouped-us.csv": CLEAN.replace("1200", '"1,200"').replace("3400", '"3,400"'),
    "brackets.csv": CLEAN.replace("-0.5", "(0.5)"),
    "minus-behind.csv": EUROPEAN.replace("-0,5", "0,5-"),
    "full-width.csv": CLEAN.replace("-0.5", "\uff0d\uff10\uff0e\uff15"),
    "sep-line.csv": "sep=;\n" + EUROPEAN,
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "title.csv": "Survey of towns, 2024\n\n" + CLEAN,
    "padded-title.csv": "Survey,,,\n,,,\n" + CLEAN,
    "blank.csv": CLEAN.replace("\n", "\n\n") + ",,,\n",
    "spaces.csv": CLEAN.replace(",", " , "),
    "trailing.csv": CLEAN.replace("\n", ",\n"),
    "markers.csv": CLEAN.replace(",,", ",?,"),
    "zipped.csv.gz": gzip.compress(CLEAN.encode()),
    "sheet.xlsx": binary(lambda frame, to: frame.to_excel(to, index=False, startrow=2, startcol=1)),
    "columns.parquet": binary(lambda frame, to: frame.to_parquet(to)),
    "columns.parquet.gz": gzip.compress(binary(lambda frame, to: frame.to_parquet(to))),
    "weka.arff": (
        "% A comment\n@relation r\n@attribute size real\n@attribute weight integer\n@attribute "
        "town {Köln,'São Paulo',Oslo}\n@attribute class {a,b}\n@data\n"
    )
    + CLEAN.partition("\n")[2].replace(",,", ",?,").replace("São Paulo", "'São Paulo'"),
}


def read(tmp_path, content, name="data.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / name, **options)


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(name, tmp_path):
    table = read(tmp_path, VARIANTS[name], name)
    assert (table.target, table.task, table.y.tolist()) == ("class", "classification", list("abab"))
    pd.testing.assert_frame_equal(table.X, EXPECTED, check_dtype=False)


@needs_data
@pytest.mark.filterwarnings("ignore::ensprune_core.EnspruneWarning")
def test_the_public_files_read_as_expected():
    listed = pd.read_csv(SHARED / "raw" / "expected.csv", keep_default_na=False)
    assert len(listed) == 20
    for row in listed.itertuples():
        drop = [
            name.strip().removeprefix("position ")
            for name in row.columns_not_counted_as_features.split(";")
            if name
        ]
        found = read_table(
            SHARED / "raw" / row.file, row.target.removeprefix("position "), drop=drop
        ).summary
        assert [found[key] for key in ("rows", "features", "classes", "missing")] == [
            row.rows,
            row.features,
            row.classes,
            row.missing_cells,
        ], row.file


def test_files_without_a_header_number_their_columns(tmp_path):
    table = read(tmp_path, "b  1.5   2\na  .5  3\nb 1 ?\n", target="0")
    assert (
        list(table.X) == ["1", "2"]
        and table.y.tolist() == ["b", "a", "b"]
        and table.X["1"].tolist() == [1.5, 0.5, 1]
    )
    assert read(tmp_path, "1\t\t2\t0\n3\t4\t1\n5\t6\t1\n").X.to_numpy().tolist() == [
        [1, 2],
        [3, 4],
        [5, 6],
    ]
    words = "y,n,left\nn,y,right\n" * 5
    assert len(read(tmp_path, words).y) == len(read(tmp_path, "q1,q2,party\n" + words).y) == 10
    assert read(tmp_path, "7,9\n1,0\n2,1\n", header=True).target == "9"


def test_libsvm_and_keel_declare_their_target(tmp_path):
    table = read(tmp_path, "+1 1:0.5 3:2 \n-1 2:1\n", "rows")
    assert table.y.tolist() == [1, -1] and table.X.to_numpy().tolist() == [[0.5, 0, 2], [0, 1, 0]]
    keel = (
        "@relation r\n@attribute out{x, y}\n@attribute v real [0.0, 1.0]\n@inputs v\n@outputs "
        "out\n@data\nx, 0.5\ny, <null>\n"
    )
    table = read(tmp_path, keel, "rows.dat")
    assert table.target == "out" and table.summary["missing"] == 1


def test_the_target_and_the_task(tmp_path):
    assert read(tmp_path, "Label,x\n0,1.5\n1,2.5\n").target == "Label"
    counts = "x,y\n" + "".join(f"0.5,{i % 21}\n" for i in range(60))
    assert read(tmp_path, counts).task == read(tmp_path, "x,y\n1,0.5\n2,1\n").task == "regression"
    assert read(tmp_path, counts, task="classification").summary["classes"] == 21
    assert read(tmp_path, "x,y\n1,None\n2,Mild\n").y.tolist() == ["None", "Mild"]


def test_rows_without_a_target_draw_a_warning(tmp_path):
    with pytest.warns(EnspruneWarning, match="the first at line 3"):
        assert read(tmp_path, "x,class\n1,a\n2,\n3,b\n").y.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no rows"),
        ("a,b\n", {}, "no rows"),
        (b"\x00\x01\x02\xff" * 9, {}, "not text"),
        (CLEAN, {"target": "clas"}, "Did you mean 'class'"),
        (CLEAN, {"task": "regression"}, "needs numbers"),
        (CLEAN + "1,2\n", {}, "Line 6 has 2 cells"),
        (CLEAN + CLEAN, {}, "Line 6 repeats the header"),
        (CLEAN.replace("weight", "size"), {}, "Several columns"),
        (CLEAN.replace("1200", "inf"), {}, "finite"),
        (CLEAN.replace(",b", ",a"), {}, "1 distinct values"),
        ("x;class\n1,234;a\n2,500;b\n", {}, "decimals or thousands"),
        (EUROPEAN.replace("2,25", "2.25"), {}, "one decimal mark"),
        (
            "x,class\n" + "".join(f"{i}.5,{i % 2}\n" for i in range(12)) + "1O.5,1\n",
            {},
            "line 14 has '1O.5'",
        ),
        ("@relation r\n@attribute c {a}\n@data\nb\n", {}, "line 4"),
        ("x,class\n39.1 mm,a\n40.5 mm,b\n", {}, "the unit 'mm'"),
        ("day,class\n3/4/2024,a\n5/6/2024,b\n", {}, "the day or the month"),
        ("day,class\n13/4/2024,a\n5/16/2024,b\n", {}, "line 3 has '5/16/2024'"),
    ],
    ids=range(17),
)
def test_an_ambiguous_or_broken_file_names_the_cause(content, options, message, tmp_path):
    with pytest.raises(EnspruneError, match=message):
        read(tmp_path, content, **options)


def test_openml_goes_through_scikit_learn(monkeypatch):
    from sklearn.utils import Bunch

    def fetch(name, as_frame):
        if name != "towns":
            raise ValueError("No active dataset found")
        return Bunch(frame=EXPECTED.astype({"town": "category"}), target_names=["town"])

    monkeypatch.setattr("sklearn.datasets.fetch_openml", fetch)
    assert read_table("openml:towns").y.tolist() == EXPECTED["town"].tolist()
    with pytest.raises(EnspruneError, match="Cannot fetch 'other'"):
        read_table("openml:other")


def test_flags_settle_an_ambiguous_file(tmp_path):
    content = "x:town:class\n1,234:Łódź:a\n2,500:Brno:b\n".encode("cp1250")
    for mark, expected in ((",", [1.234, 2.5]), (".", [1234, 2500])):
        table = read(tmp_path, content, sep=":", decimal=mark, encoding="cp1250")
        assert table.X.to_dict("list") == {"x": expected, "town": ["Łódź", "Brno"]}
    for options in ({"sep": "::"}, {"decimal": ";"}, {"encoding": "klingon"}):
        with pytest.raises(EnspruneError, match=next(iter(options))):
            read(tmp_path, content, **options)


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d %b %Y",
        "%B %d, %Y",
        "%Y/%m/%d %H:%M",
        "%Y-%m-%dT%H:%M:%SZ",
    ],
)
def test_dates_are_times_however_they_are_spelled(spelling, tmp_path):
    days = pd.to_datetime(["2024-03-01", None, "2024-01-31", "2023-12-02"])
    frame = pd.DataFrame({"day": days, "class": list("abab")})
    assert (
        read(tmp_path, frame.to_csv(index=False, date_format=spelling)).X["day"].tolist()
        == days.tolist()
    )


def test_typed_formats_keep_their_types(tmp_path):
    frame = pd.DataFrame(
        {
            "price": [decimal.Decimal("1.50"), decimal.Decimal("2.25")],
            "day": [datetime.date(2024, 1, 2), datetime.date(2024, 3, 4)],
            "flag": [True, False],
            "zip": ["01234", "99999"],
            "class": ["1", "2"],
        }
    )
    table = read(tmp_path, frame.to_parquet(), "data.parquet")
    assert [dtype.kind for dtype in table.X.dtypes] == list("fMbO") and table.y.tolist() == [
        "1",
        "2",
    ]
    assert table.X.iloc[0].tolist() == [1.5, pd.Timestamp("2024-01-02"), True, "01234"]


def test_a_sheets_typed_cells_keep_their_value_and_an_error_is_named(tmp_path):
    frame = pd.DataFrame({"x": [1.234, "1,5", 7], "class": list("aba")})
    frame.to_excel(path := tmp_path / "data.xlsx", index=False, startrow=1, startcol=1)
    assert read_table(path).X["x"].tolist() == [1.234, 1.5, 7]
    frame.assign(x=[1, 2, "#DIV/0!"]).to_excel(path, index=False, startrow=1, startcol=1)
    with pytest.raises(EnspruneError, match="cell B5 has '#DIV/0!'"):
        read_table(path)
    pd.DataFrame({"x": [*range(11), "oops"], "class": list("ab") * 6}).to_excel(path, index=False)
    with pytest.raises(EnspruneError, match="cell A13 has 'oops'"):
        read_table(path)


def test_text_has_one_unicode_form(tmp_path):
    assert read(tmp_path, "town,class\nKo\u0308ln,a\nK\u00f6ln,b\n").X["town"].nunique() == 1
    swedish = "town,class\n" + "ÅÄÖ,a\nÖÄÅ,b\n" * 50
    assert set(read(tmp_path, swedish.encode("cp1252")).X["town"]) == {"ÅÄÖ", "ÖÄÅ"}


def test_what_comes_late_in_a_long_file_counts(tmp_path):
    rows = "code,town,class\n" + "007,Oslo,a\n010,Bern,b\n" * 150_000
    table = read(tmp_path, (rows + "x1,Köln,a\n").encode("cp1252"))
    assert table.X.iloc[[0, -1]].to_numpy().tolist() == [["007", "Oslo"], ["x1", "Köln"]]
    table = read(tmp_path, rows + '1, "Bern, BE",a\n')
    assert table.X["town"].iloc[-1] == "Bern, BE"
    for last, cells in (("1,Oslo\n", 2), ("1,Oslo,a,b\n", 4), ("1,Oslo,a,b,c\n", 5)):
        with pytest.raises(EnspruneError, match=f"Line 3001 has {cells} cells"):
            read(tmp_path, "".join(rows.splitlines(True)[:3000]) + last)


def test_the_rarer_parts_of_arff_keel_and_libsvm(tmp_path):
    arff = (
        "@RELATION\tr\n@ATTRIBUTE\t'the day'\tDATE \"yyyyMMdd\"\n@ATTRIBUTE v NUMERIC % a note\n"
        "@ATTRIBUTE class {'5 %',b}\n@DATA\n20240102,1,'5 %' % a note\n?,2,b,{3}\n"
    )
    table = read(tmp_path, arff, "data.arff")
    assert table.weights.tolist() == [1, 3]
    assert table.X.iloc[0].tolist() == [pd.Timestamp("2024-01-02"), 1] and table.y.tolist() == [
        "5 %",
        "b",
    ]
    keel = (
        "@relation r\n@attribute id real\n@attribute v real\n@attribute c {a,b}\n@inputs v\n"
        "@outputs c\n"
    )
    assert list(read(tmp_path, keel + "@data\n1,2,a\n2,3,b\n", "data.dat").X) == ["v"]
    table = read(tmp_path, "1.5e-05\n2.5 1:1 2:3\n", "rows")
    assert table.y.tolist() == [1.5e-05, 2.5] and table.X.to_numpy().tolist() == [[0, 0], [1, 3]]


def test_a_long_stretch_without_labels_is_left_out(tmp_path):
    with pytest.warns(EnspruneWarning, match="600000 rows have no 'class', the first at line 2002"):
        assert len(read(tmp_path, "x,class\n" + "1,a\n2,b\n" * 1000 + "3,\n" * 600_000).y) == 2000


@pytest.mark.parametrize(("day_first", "month"), [(True, 4), (False, 3)])
def test_a_flag_settles_the_order_in_dates(day_first, month, tmp_path):
    table = read(tmp_path, "day,class\n3/4/2024 9:05 PM,a\n5/6/24,b\n", day_first=day_first)
    assert table.X["day"][0] == pd.Timestamp(2024, month, 7 - month, 21, 5)


def test_very_long_lines_and_cells_are_read(tmp_path):
    essay = "so, on " * 30_000
    table = read(tmp_path, f'x,note,class\n1,"{essay}",a\n2,short,b\n')
    assert table.X["note"].tolist() == [essay.strip(), "short"]


def test_a_libsvm_index_past_the_limit_is_refused(tmp_path):
    for index in (2_000_000_000, 10**12):
        with pytest.raises(EnspruneError, match=r"limit|too large"):
            read(tmp_path, f"1 1:1\n0 {index}:1\n")


@pytest.mark.parametrize("first", ["cap,bruises,edible", "conical,no,yes"])
def test_one_column_does_not_decide_whether_words_are_a_header(first, tmp_path):
    rows = ["flat,bruises,yes", "bell,no,no", "flat,no,yes"] * 10
    (path := tmp_path / "mushrooms.csv").write_text("\n".join([first, *rows]))
    assert len(read_table(path).y) == 30 + first.startswith("conical")


@pytest.mark.parametrize(
    ("cells", "task", "expected"),
    [
        (["-0.0", "0.0", "0.5"], "regression", [0, 0, 0.5]),
        (["2", "2.0", "+2.5", "2.5"], "regression", [2, 2, 2.5, 2.5]),
        (["-0.0", "0.0", "-1.0"], "classification", [0, 0, -1]),
        (["-0", "0", "1"], "classification", [0, 0, 1]),
    ],
)
def test_a_target_that_programs_print_in_two_ways_is_one_number(cells, task, expected, tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("x,y\n" + "".join(f"0.25,{cell}\n" for cell in cells * 5))
    table = read_table(path)
    assert (table.task, table.y.tolist()) == (task, expected * 5)


def test_the_rows_of_a_merged_cell_share_its_value(tmp_path):
    towns = ["Oslo"] * 3 + ["Rome"] * 2
    frame = pd.DataFrame({"town": towns, "n": range(5), "x": [1, None, 3, 4, 5], "y": [*"ababa"]})
    frame.set_index(["town", "n"]).to_excel(path := tmp_path / "data.xlsx", startrow=2, startcol=1)
    X = read_table(path).X
    assert X["town"].tolist() == towns and X["x"].isna().tolist() == [0, 1, 0, 0, 0]


@pytest.mark.filterwarnings("ignore::ensprune_core.EnspruneWarning")
def test_a_formula_without_a_result_is_no_missing_value(tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2, 3], "twice": "=A2*2", "class": [*"aba"]}, dtype=object)
    frame.to_excel(path := tmp_path / "data.xlsx", index=False, engine="openpyxl")
    with pytest.raises(EnspruneError, match="cell B2 has 'a formula that was never calculated'"):
        read_table(path)
    frame.loc[3] = "=SUM(A2:A4)", "=SUM(B2:B4)", None
    frame.to_excel(path, index=False, engine="openpyxl")
    assert read_table(path, drop=["twice"]).X["x"].tolist() == [1.5, 2, 3]


def test_parquet_columns_may_have_two_levels(tmp_path):
    frame = pd.DataFrame({("x", "mean"): [1.5, 2.5], ("kind", "first"): ["a", "b"]})
    frame.to_parquet(tmp_path / "data.parquet")
    table = read_table(tmp_path / "data.parquet")
    assert table.X.iloc[:, 0].tolist() == [1.5, 2.5] and table.y.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("mark", "step", "is_refused"),
    [
        ("-", 1, True),
        ("\\N", 1, True),
        ("None", 0.25, True),
        ("<0.1", 0.25, True),
        ("No", 1, False),
    ],
)
def test_numbers_with_a_frequent_mark_do_not_become_categories(mark, step, is_refused, tmp_path):
    content = "x,class\n" + "".join(f"{mark},a\n{i * step},b\n" for i in range(20))
    if is_refused:
        with pytest.raises(EnspruneError, match="'x' holds numbers, but line 2 has"):
            read(tmp_path, content)
    else:
        assert read(tmp_path, content).X["x"].tolist()[:2] == ["No", "0"]


def test_a_sign_does_not_hide_a_number_or_its_currency(tmp_path):
    assert read(tmp_path, "x,class\n\u20131.5,a\n2,b\n").X["x"].tolist() == [-1.5, 2]
    with pytest.raises(EnspruneError, match=r"with the unit '\$'"):
        read(tmp_path, "x,class\n-$1.50,a\n($2.25),b\n$3.10,a\n")
