import io
import json
import pickle
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, needs_data, random_labels, same, table, write_table
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from ensprune_core import Pruner, load, register
from ensprune_core.cli import main

pytestmark = pytest.mark.usefixtures("few_synthetic_rows")

SMALL = ("--pool", "random-forest(size=12)")


def test_with_no_arguments_it_prunes_a_bundled_data_set(cli):
    printed = cli("prune")
    assert [line[:11].strip() for line in printed.out.splitlines()[:5]] == [
        "model",
        "pruned",
        "full pool",
        "first k",
        "best single",
    ]
    assert "bytes" in printed.out and "Grew" in printed.out
    assert "this is an example: --method 'regrow(form=additive" in printed.err
    assert "Target: target. Task: classification" in printed.err


@pytest.mark.parametrize("classes", [0, 3])
def test_from_a_file_to_a_saved_model_to_predictions(cli, classes):
    frame = write_table("data.csv.gz", classes)
    arguments = (
        "prune",
        "data.csv.gz",
        *SMALL,
        "--method",
        "divp(budget=30)",
        "--size",
        "0.5",
        "--json",
    )
    result = json.loads(cli(*arguments, "--out", "model.ens").out)
    assert (
        result["data"].items()
        >= {
            "rows": 240,
            "features": 7,
            "classes": classes,
            "missing": frame.isna().sum().sum(),
            "target": "target",
        }.items()
    )
    assert result["pool_size"] == 12 and len(result["indices"]) == result["size"] <= 6
    assert (
        set(result["test"]) == {"pruned", "full", "first_k", "best_single"}
        and result["test"]["full"] > 0.4
    )
    assert json.loads(cli(*arguments).out)["test"] == result["test"]
    new = frame.drop(columns="target").iloc[:20, ::-1].assign(town=None)
    new.to_csv("new.csv", index=False)
    same(
        pd.read_csv(io.StringIO(cli("predict", "model.ens", "new.csv").out))[
            "prediction"
        ].to_numpy(),
        load("model.ens").predict(new.assign(town=np.full(20, np.nan, object))),
    )
    new.drop(columns="v").to_csv("new.csv", index=False)
    assert "['v']" in cli("predict", "model.ens", "new.csv", status=2).err


def test_the_baselines_are_trained_on_all_training_rows(cli):
    write_table("data.csv")
    held, whole = (
        json.loads(cli("prune", "data.csv", *SMALL, "--method", m, "--size", 3, "--json").out)
        for m in ("epic", "top-k")
    )
    assert (held["details"]["validation"], whole["details"]["validation"]) == (
        "hold-out of 25%",
        "oob",
    )
    assert [held["test"][key] for key in ("full", "first_k")] == [
        whole["test"][key] for key in ("full", "first_k")
    ]


def test_test_rows_touch_nothing(cli):
    frame = write_table("data.csv")
    frame.assign(target=frame["target"][::-1].to_numpy(), u=99).to_csv("other.csv", index=False)
    (frame[list("uvwxyz")] + 0.05).join(frame[["town", "target"]]).to_csv("near.csv", index=False)
    one, other = (
        json.loads(cli("prune", "data.csv", *SMALL, "--method", "top-k", "--test", t, "--json").out)
        for t in ("near.csv", "other.csv")
    )
    assert (
        one["indices"] == other["indices"]
        and one["test"]["full"] > 0.8 > 0.5 > other["test"]["full"]
    )


@pytest.mark.parametrize("named", [False, True])
def test_a_pickled_model_needs_trust_and_comes_out_native(cli, tmp_path, named):
    X, y, X_new, y_new = table()
    dress = (lambda a: pd.DataFrame(a, columns=list("abcdef"))) if named else np.asarray
    (tmp_path / "big.pkl").write_bytes(pickle.dumps(RandomForestClassifier(10).fit(dress(X), y)))
    pd.DataFrame(X_new, columns=list("abcdef")).assign(label=y_new).to_csv("data.csv", index=False)
    arguments = ("prune", "data.csv", "--model", "big.pkl", "--size", 3)
    assert "--trust" in cli(*arguments, status=2).err
    assert "already an input" in cli(*arguments, "--trust", "--out", "big.pkl", status=2).err
    cli(*arguments, "--trust", "--out", "small.pkl")
    native = pickle.loads((tmp_path / "small.pkl").read_bytes())
    assert type(native) is RandomForestClassifier and len(native) == 3
    assert (
        cli("predict", "small.pkl", "data.csv", "--trust").out.split()[1:]
        == native.predict(dress(X_new)).tolist()
    )


def test_saved_predictions_keep_their_names(cli):
    labels, y = random_labels(0)
    pd.DataFrame(
        {f"net {i}": member for i, member in enumerate([labels[3], *labels])} | {"truth": y}
    ).to_csv("p.csv", index=False)
    result = json.loads(
        cli("prune", "--predictions", "p.csv", "--size", 3, "--out", "s.json", "--json").out
    )
    assert load("s.json").details["names"] == [f"net {i}" for i in result["indices"]]
    found = json.loads(cli("diversity", "--predictions", "p.csv", "--json").out)
    assert found["redundant_pairs"][0] == {"first": "net 0", "second": "net 4", "agreement": 1}
    assert found["oracle_accuracy"] == (labels == y).any(axis=0).mean() and found[
        "sharkey_level"
    ] in (3, 4)
    assert found["measures"]["q-statistic"]["more_diverse"] == "lower"


@pytest.mark.parametrize(("classes", "measure"), [(3, "coincident-failure"), (0, "ambiguity")])
def test_diversity_of_a_named_pool(cli, classes, measure):
    write_table("data.csv", classes)
    assert measure in cli("diversity", "data.csv", *SMALL).out


def test_labels_that_look_like_formulas_stay_text(cli):
    frame = write_table("data.csv", 2)
    frame.assign(target=frame["target"].map({"ant": "=1+1", "bee": "-1"})).to_csv(
        "data.csv", index=False
    )
    cli("prune", "data.csv", *SMALL, "--method", "top-k", "--out", "model")
    assert set(cli("predict", "model", "data.csv").out.split()) == {"prediction", "'=1+1", "-1"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["prune", "absent.csv"], "No such file"),
        (["prune", "--method", "dvip"], "Did you mean 'divp'"),
        (["prune", "--size", "0"], "size must be"),
        (["prune", "--size", "many"], "--size takes"),
        (["prune", "--target", "nothing"], "No column"),
        (["prune", "--out", "absent/model"], "Cannot write"),
        (["prune", "--pool", "bagging", "--model", "m"], "only one"),
        (["prune", "--pool", "bagging(size=1000000)"], "<= 20000"),
        (["predict", "data.csv", "data.csv"], "not a model"),
        (["plugins", "list", "colour"], "Did you mean 'colouring'"),
        (["ablate", "data.csv", "--vary", "color", "--out", "o"], "no stage"),
        (["reproduce", "gatnar", "--rows", "7"], "whole number"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_mistake_exits_with_2_and_says_why(cli, arguments, message):
    write_table("data.csv")
    printed = cli(*arguments, status=2)
    assert message in printed.err and not printed.out


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
@pytest.mark.long
def test_ctrl_c_stops_a_search_and_leaves_no_file(tmp_path):
    write_table(tmp_path / "data.csv")
    command = [
        sys.executable,
        "-m",
        "ensprune_core.cli",
        "prune",
        "data.csv",
        "--method",
        "divp(budget=9999999)",
        "--out",
        "model",
    ]
    hearing = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=hearing
    ) as process:
        assert any("Searching" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130 and [path.name for path in tmp_path.iterdir()] == ["data.csv"]


def test_plugins_are_listed_and_shown(cli):
    assert "  dsatur " in cli("plugins").out
    shown = cli("plugins", "show", "optuna").out
    assert "sampler=tpe or cma-es or nsga-ii" in shown and "Akiba" in shown


@needs_data
@pytest.mark.long
def test_a_public_data_set_end_to_end(cli):
    method = "divp(search=optuna, colouring=welsh-powell, budget=30)"
    result = json.loads(
        cli(
            "prune", SHARED / "classification" / "satimage.csv.gz", "--method", method, "--json"
        ).out
    )
    assert (
        result["data"]["rows"] == 6435
        and result["test"]["pruned"] > result["test"]["best_single"] + 0.03
    )


class Faulty(Pruner):
    def select(self, outputs, size, judge, rng):
        return np.zeros(2) + np.zeros(3) if size == 2 else "no selection"


@pytest.mark.parametrize(("size", "cause"), [(2, "ValueError: operands"), (3, "'faulty' returned")])
def test_a_bug_exits_with_1_and_says_how_to_get_the_traceback(cli, monkeypatch, size, cause):
    register("faulty", Faulty)
    write_table("data.csv")
    arguments = ["prune", "data.csv", *SMALL, "--method", "faulty", "--size", str(size)]
    printed = cli(*arguments, status=1).err
    assert cause in printed and "ENSPRUNE_TRACEBACK=1" in printed and "Traceback" not in printed
    monkeypatch.setenv("ENSPRUNE_TRACEBACK", "1")
    with pytest.raises(ValueError, match=cause.split()[-1]):
        main(arguments)


def test_rows_that_a_model_rejects_are_the_users_mistake(cli, tmp_path):
    X, y, _, _ = table()
    model = BaggingClassifier(LogisticRegression(), 3).fit(X, y)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    pd.DataFrame(np.where(X > 3, np.nan, X)).assign(label=y).to_csv("data.csv", index=False)
    for command in (
        ("predict", "model.pkl", "data.csv"),
        ("prune", "data.csv", "--model=model.pkl"),
    ):
        assert "contains NaN" in cli(*command, "--trust", status=2).err


def test_only_the_outermost_stage_shows_its_progress(cli):
    write_table("data.csv")
    printed = cli("prune", "data.csv", *SMALL, "--method", "divp(budget=5)", "--tolerance", 0.9).err
    assert "Testing sizes" in printed and "Searching" not in printed and "\nTesting..." in printed


@pytest.mark.parametrize("fusion", ["stacking", "pairwise-fusion-matrix"])
def test_a_fusion_rule_that_learns_is_tested_beside_the_baselines(cli, fusion):
    write_table("data.csv")
    printed = cli("prune", "data.csv", *SMALL, "--fusion", fusion, "--size", 5, "--json").out
    assert min(json.loads(printed)["test"].values()) > 0.4
