import json
import platform
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from compiled import STRICT, compiled, needs_gcc, object_bytes, predicted
from helpers import DRAWS, ROOT, answer, table, write_table
from lightgbm import LGBMClassifier
from random_models import draw
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from ensprune_core import EnspruneError, PluginError, load, prune, resolve, save

pytestmark = [needs_gcc, pytest.mark.usefixtures("few_synthetic_rows")]
X, Y, X_NEW, Y_NEW = table(3, 1200)
FOREST = ensemble.RandomForestClassifier(32, random_state=0).fit(X, Y)
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the allowance is for x86-64")


def in_32_bits(rows):
    if hasattr(rows, "iloc"):
        floats = rows.select_dtypes("float").columns
        return rows.astype(dict.fromkeys(floats, "f4")).astype(dict.fromkeys(floats, "f8"))
    return rows.astype("f4").astype("f8")


def as_floats(header, rows):
    """The input that a header's own lists ask for."""
    if not hasattr(rows, "iloc"):
        return rows.toarray() if hasattr(rows, "toarray") else rows
    columns = []
    for j, (_, column) in enumerate(rows.items()):
        if listed := re.search(rf"MODEL_CATEGORIES_{j} \{{(.*)\}}", header):
            texts = re.findall(r'"(.*?)"', listed[1])
            names = [t.encode().decode("unicode_escape").encode("latin-1").decode() for t in texts]
            column = column.astype(object).map(
                lambda v, names=names: names.index(str(v)) if str(v) in names else -1,
                na_action="ignore",
            )
        columns.append(column.astype(float))
    return np.column_stack(columns)


def assert_same(small, rows, labels, values):
    expected = answer(small, rows)
    rounding = 1e-5 * np.ptp(expected) + 2e-6 * np.abs(expected).max()
    np.testing.assert_allclose(values.reshape(expected.shape), expected, rtol=0, atol=rounding)
    if labels is not None:
        ranked = np.sort(expected, axis=1)
        is_clear = ranked[:, -1] - ranked[:, -2] > 1e-6
        assert (labels == small.predict(rows))[is_clear].all()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", DRAWS)
def test_any_model_predicts_the_same_in_c_and_onnx(seed, tmp_path):
    case = draw(seed)
    print(case.description)
    if not case.has_splits:
        with pytest.raises(EnspruneError, match="trees with plain splits"):
            prune(case.model, case.X, format="c")
        return
    refits = "regrow(rows=2000)" if "monoton" in case.description else "distil(rows=2000)"
    method = refits if seed % 3 else "early-stopping"
    options = {"size": 0.5, "format": "c" if seed % 2 else None, "random_state": seed}
    small = prune(case.model, case.X, method=method, **options)
    header, rows = small.to_c(case.X), case.X_test
    floats = as_floats(header, rows).astype("f8" if "const double *x" in header else "f4")
    positions, values = predicted(tmp_path, header, floats)
    assert_same(small, rows, None if positions is None else small.classes_[positions], values)
    if seed % 2:
        assert "uint8_t model_leaf" in header
    if seed % 2 and platform.machine() == "x86_64":
        spare = small.selection_.details["bytes"] - object_bytes(tmp_path, header)
        assert 0 <= spare < (450 if len(small.trees_.members) > 1 else 600)  # One needs no loop.
    session = onnxruntime.InferenceSession(small.to_onnx(case.X).SerializeToString())
    *labels, values = session.run(None, {session.get_inputs()[0].name: floats})
    if isinstance(values, list):
        key = int if small.classes_.dtype.kind == "i" else str
        values = np.array([[row[key(label)] for label in small.classes_] for row in values])
    assert_same(small, rows, next(iter(labels), None), values)


def hostile_model():
    """It has each kind of table, and names that could end a string, a comment or a line."""
    names = ['a"b', "*/ #error", "??/", "größe\\", "new\nline", "%s"]
    frame = pd.DataFrame(X).assign(kind=pd.Categorical(np.array(names)[np.arange(len(X)) % 6]))
    y = np.array(names)[(np.unique_inverse(Y)[1] + frame["kind"].cat.codes // 3) % 3]
    model = LGBMClassifier(n_estimators=4, zero_as_missing=True, min_data_per_group=5, verbose=-1)
    return prune(model.fit(frame, y), frame, selection=range(4), format="c"), frame


@pytest.mark.parametrize(
    "command",
    [
        "gcc -std=c99",
        "g++ -std=c++11 -x c++",
        "clang -std=c99",
        "clang++ -std=c++11 -x c++",
        "arm-none-eabi-gcc -std=c99 -mcpu=cortex-m0 -mthumb",
        "arm-none-eabi-gcc -std=c99 -mcpu=cortex-m4 -mthumb -mfpu=fpv4-sp-d16 -mfloat-abi=hard",
    ],
)
def test_it_compiles_without_a_warning(command, tmp_path):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"{command.split()[0]} is not installed")
    regressor = ensemble.GradientBoostingRegressor(n_estimators=3).fit(*table(0)[:2])
    small, frame = hostile_model()
    for header in (
        small.to_c(frame),
        *(prune(m, X, selection=[1]).to_c(X) for m in (FOREST, regressor)),
    ):
        assert compiled(tmp_path, header, [*command.split(), "-Os", "-c", *STRICT]).stat().st_size


def test_names_come_out_of_c_as_they_went_in(tmp_path):
    small, frame = hostile_model()
    source = (
        '#include <stdio.h>\n#include "model.h"\n#include "model.h"\nint main(void) {\n'
        "const char *classes[] = NET_CLASS_NAMES, *kinds[] = NET_CATEGORIES_6;\n"
        'for (int i = 0; i < NET_N_CLASSES; i++) printf("%s|", classes[i]);\n'
        'for (int i = 0; i < 6; i++) printf("%s|", kinds[i]);\nreturn 0; }\n'
    )
    program = compiled(tmp_path, small.to_c(frame, "net"), ["gcc", "-std=c99", *STRICT], source)
    printed = subprocess.run([program], capture_output=True, check=True).stdout.decode()
    assert printed.split("|")[:-1] == [*small.classes_, *frame["kind"].cat.categories]
    with pytest.raises(EnspruneError, match="C identifier"):
        small.to_c(frame, "my model")


@pytest.mark.parametrize(
    "model", [ensemble.RandomForestClassifier(6, random_state=0), XGBClassifier(n_estimators=6)]
)
def test_imputing_scaling_and_one_hot_encoding_are_folded_in(model, tmp_path):
    frame = write_table(tmp_path / "data.csv", rows=400)
    y = np.unique_inverse(frame.pop("target"))[1]
    frame = frame.assign(
        town=np.array(["Oslo", "Köln", "Zug", np.nan, "Bern"], object)[
            (y + np.arange(400) % 3) % 5
        ],
        shop=10 * y + 5 * (frame["u"] > 0),
    )
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), MinMaxScaler()), ["v", "u"]),
        (make_pipeline(StandardScaler(), SimpleImputer()), ["w"]),
        (
            OneHotEncoder(handle_unknown="ignore", max_categories=4, sparse_output=False),
            ["town", "shop"],
        ),
        ("drop", ["x"]),
        remainder="passthrough",
    )
    small = prune(make_pipeline(steps, model).fit(frame, y), frame, selection=range(5))
    rows = frame.assign(
        town=np.roll(frame["town"].replace("Bern", "new"), 1),
        shop=np.roll(frame["shop"] + 5, 2),
    )
    header = small.to_c(frame)
    assert_same(small, rows, *predicted(tmp_path, header, as_floats(header, rows)))
    session = onnxruntime.InferenceSession(small.to_onnx(frame).SerializeToString())
    feed = {name: rows[[name]].to_numpy(object if name == "town" else "f4") for name in rows}
    assert_same(small, rows, *session.run(None, feed))


def test_other_preprocessing_is_refused_by_name_and_the_trees_go_alone(tmp_path):
    model = make_pipeline(PCA(3), ensemble.RandomForestClassifier(4)).fit(X, Y)
    small = prune(model, X, selection=[0, 1])
    for attempt in (lambda: small.to_c(X), lambda: prune(model, X, format="c")):
        with pytest.raises(EnspruneError, match=r"PCA cannot be folded.*trees_only=True"):
            attempt()
    rows = in_32_bits(model[0].transform(X_NEW))
    values = predicted(tmp_path, small.to_c(X, trees_only=True), rows)[1]
    assert values == pytest.approx(small.export()[-1].predict_proba(rows))
    calibrated = CalibratedClassifierCV(ensemble.RandomForestClassifier(4), cv=2).fit(X, Y)
    with pytest.raises(EnspruneError, match="CalibratedClassifierCV is not just"):
        prune(calibrated, X, selection=[0]).to_c(X)


def test_a_wrong_table_is_refused(monkeypatch):
    from ensprune_plugins.exporters import c

    def faulty(*arguments):
        tables = own(*arguments)
        return tables | {"test": tables["test"] ^ 1}  # Only missing values go astray.

    own = c.tables_of
    monkeypatch.setattr(c, "tables_of", faulty)
    with pytest.raises(PluginError, match="predicts differently"):
        prune(FOREST, X, selection=[0, 1]).to_c(X)


@pytest.mark.grid
@on_x86
@pytest.mark.parametrize("limit", [3000, 9000])
@pytest.mark.parametrize("method", ["auto", "early-stopping", "regrow(form=additive, rows=2000)"])
def test_a_budget_bounds_the_object_and_is_used(method, limit, tmp_path):
    small = prune(FOREST, X, method=method, max_bytes=limit, format="c", random_state=0)
    header = small.to_c(X)
    assert (
        (0.6 if method == "early-stopping" else 0.8) * limit
        <= object_bytes(tmp_path, header)
        <= limit
    )
    rows = X_NEW
    assert (
        small.classes_[predicted(tmp_path, header, rows)[0]].tolist()
        == small.predict(rows).tolist()
    )
    save(small, tmp_path / "small.ens")
    assert load(tmp_path / "small.ens").to_c(X) == header
    assert prune(FOREST, X, selection=small.selection_).to_c(X) == header


@on_x86
def test_two_classes_take_under_five_bytes_a_node(tmp_path):
    X, y, _, _ = table(2, 3000)
    forest = ensemble.RandomForestClassifier(16, random_state=0).fit(X, y)
    small = prune(forest, X, max_nodes=2000, format="c", random_state=0)
    assert object_bytes(tmp_path, small.to_c(X)) <= 5 * small.trees_.n_nodes


def test_quantising_keeps_probabilities_and_moves_no_leaf_far():
    trees = prune(FOREST, X, size=4, random_state=0).trees_
    for old, new in zip(trees, resolve("exporter:c").quantised(trees), strict=True):
        before, after = old.values[old.is_leaf], new.values[new.is_leaf]
        assert (after.sum(axis=1) == 1).all() and np.abs(after - before).max() < 1 / 128


def test_the_command_writes_a_header_with_its_preprocessing(cli, tmp_path):
    frame = write_table("data.csv")
    frame.insert(
        0,
        "day",
        pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["v"].fillna(0).round(1) * 50, "D"),
    )
    frame.to_csv("data.csv", index=False)
    arguments = (
        "prune",
        "data.csv",
        "--pool",
        "random-forest(size=12)",
        "--max-bytes",
        2500,
        "--json",
    )
    result = json.loads(cli(*arguments, "--out", "model.h").out)
    cli(*arguments, "--format", "c", "--out", "model.ens")
    header, rows = Path("model.h").read_text(), in_32_bits(frame.drop(columns="target"))
    seconds = np.float32(rows["day"].to_numpy("datetime64[s]").astype(float))
    rows = rows.assign(
        day=pd.to_datetime(seconds.astype(int), unit="s"),
        town=rows["town"].astype(object).fillna(np.nan),
    )
    positions, values = predicted(tmp_path, header, as_floats(header, rows.assign(day=seconds)))
    assert_same(small := load("model.ens"), rows, small.classes_[positions], values)
    assert 2000 <= result["details"]["bytes"] <= 2500


def test_the_manuals_program_prints_what_python_predicts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs" / "deploy.md").read_text(encoding="utf-8"), {}
    python, source = (re.search(rf"(?s)```{kind}\n(.*?)```", page)[1] for kind in ("python", "c"))
    exec(python, names)
    header = Path("model.h").read_text()
    program = compiled(tmp_path, header, ["gcc", "-std=c99", "-Os", *STRICT], source)
    small, rows = names["small"], names["X_test"][:20]
    text = "\n".join(" ".join(map(str, row)) for row in rows)
    printed = subprocess.run(
        [program], input=text, capture_output=True, text=True, check=True
    ).stdout
    assert [line.split()[0] for line in printed.splitlines()] == list(map(str, small.predict(rows)))
    assert 0.8 * 16_000 <= object_bytes(tmp_path, header) <= 16_000
