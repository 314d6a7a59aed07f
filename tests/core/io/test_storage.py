import gzip
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import random_labels, random_outputs, random_probabilities, random_values, same, table
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from ensprune_core import EnspruneError, PrunedClassifier, load, read_predictions, save, select
from ensprune_core.io.storage import _is_among

X, Y, _, _ = table()
MODEL = PrunedClassifier("random-forest(size=6)", "top-k", 2, random_state=0).fit(X, Y)


def doubled(X):
    return 2 * X


class Marker:
    """Unpickling it writes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_selection_saves_as_json_with_its_whole_ordering(tmp_path):
    selection = select(random_outputs(0).adding(names=list("abcdefghi")), "omp", 2)
    save(selection, tmp_path / "s.json")
    document, loaded = json.loads((tmp_path / "s.json").read_text()), load(tmp_path / "s.json")
    assert document["version"] == 3 and document["indices"] == selection.indices.tolist()
    assert loaded.details == selection.details and loaded.details["names"] == [
        "abcdefghi"[i] for i in selection.indices
    ]
    same(loaded.at(6).weights, selection.at(6).weights)


def test_a_pickle_runs_only_when_trusted(tmp_path):
    (tmp_path / "model").write_bytes(pickle.dumps(Marker(tmp_path / "ran")))
    with pytest.raises(EnspruneError, match="--trust"):
        load(tmp_path / "model")
    assert not (tmp_path / "ran").exists()
    load(tmp_path / "model", trust=True)
    assert (tmp_path / "ran").exists()


def test_a_users_own_code_in_a_model_needs_trust(tmp_path):
    model = PrunedClassifier(
        make_pipeline(FunctionTransformer(doubled), RandomForestClassifier(4)), "top-k", 2
    ).fit(X, Y)
    save(model, tmp_path / "model")
    with pytest.raises(EnspruneError, match="doubled"):
        load(tmp_path / "model")
    same(load(tmp_path / "model", trust=True).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.99])
@pytest.mark.parametrize("what", [MODEL, MODEL.selection_], ids=["model", "selection"])
def test_a_truncated_file_is_refused(what, share, tmp_path):
    save(what, path := tmp_path / "file")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(EnspruneError, match="truncated"):
        load(path)


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    with zipfile.ZipFile(tmp_path / "model", "w") as archive:
        archive.writestr("ensprune.json", '{"format": "ensprune-model", "version": 99}')
    with pytest.raises(EnspruneError, match="Upgrade"):
        load(tmp_path / "model")


def test_an_interrupted_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(zipfile.ZipFile, "writestr", interrupt)
    monkeypatch.setattr("skops.io.dumps", lambda _: b"")
    with pytest.raises(KeyboardInterrupt):
        save(MODEL, tmp_path / "model")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("model", "old")]


@pytest.mark.parametrize("layout", ["stack", "arrays", "table", "folder"])
@pytest.mark.parametrize("kind", ["labels", "probabilities", "values"])
def test_saved_predictions_in_every_layout(kind, layout, tmp_path):
    if kind == "probabilities":
        stack, y = random_probabilities(0, 11, classes=2 if layout == "table" else 3)
    else:
        stack, y = (random_labels if kind == "labels" else random_values)(0, 11)
    names = [f"net{i}" for i in range(11)]
    members, path = dict(zip(names, stack, strict=True)), tmp_path / "p.npz"
    if layout == "stack":
        np.savez(path, y=y, names=names, **{kind: stack})
    elif layout == "arrays":
        np.savez(path, target=y, **members)
    elif layout == "table":
        columns = {name: m[:, 1] if m.ndim == 2 else m for name, m in members.items()}
        pd.DataFrame(columns | {"y": y}).to_csv(path := tmp_path / "p.csv")
    else:
        for name, member in (members | {"y": y}).items():
            np.save((path := tmp_path) / f"{name}.npy", member)
    outputs = read_predictions(path)
    assert list(outputs.names) == names
    same(getattr(outputs, kind), stack)
    same(outputs.y, y)


def test_tables_of_probabilities_are_lined_up_by_their_headers(tmp_path):
    (tmp_path / "one.csv").write_text("cat,dog\n0.9,0.1\n0.2,0.8\n")
    (tmp_path / "two.csv").write_text("dog,cat\n0.3,0.7\n0.6,0.4\n")
    with pytest.raises(EnspruneError, match="true targets"):
        read_predictions(tmp_path)
    (tmp_path / "truth.csv").write_text("label\ncat\ndog\n")
    assert read_predictions(tmp_path).correct.all()
    (tmp_path / "short.csv").write_text("cat,dog\n0.9,0.1\n")
    with pytest.raises(EnspruneError, match="short has shape"):
        read_predictions(tmp_path)


def test_load_restores_the_parameters(tmp_path):
    options = {"method": "top-k", "size": 0.5, "max_cost": 9, "costs": [1] * 6, "random_state": 4}
    model = PrunedClassifier("random-forest(size=6)", **options).fit(X, Y)
    save(model, tmp_path / "model")
    assert load(tmp_path / "model").get_params().items() >= options.items()


def test_saving_keeps_a_files_mode_and_a_link_and_honours_gz(tmp_path):
    (private := tmp_path / "private").touch(0o600)
    (link := tmp_path / "link").symlink_to(private)
    for path in (link, tmp_path / "model.ens.gz"):
        save(MODEL, path)
        same(load(path).predict_proba(X), MODEL.predict_proba(X))
    assert link.is_symlink() and private.stat().st_mode & 0o777 == 0o600
    assert gzip.decompress((tmp_path / "model.ens.gz").read_bytes()).startswith(b"PK")


def test_scikit_learns_own_helpers_need_no_trust(tmp_path):
    frame = pd.DataFrame(X, columns=list("abcdef"))
    members = [("a", GaussianNB()), ("b", DecisionTreeClassifier(max_depth=2))]
    pipeline = make_pipeline(
        make_column_transformer((StandardScaler(), make_column_selector(dtype_include="number"))),
        SelectKBest(k=4),
        StackingClassifier(members, cv=StratifiedKFold(2)),
    )
    save(model := PrunedClassifier(pipeline, "top-k", 2).fit(frame, Y), tmp_path / "model")
    same(load(tmp_path / "model").predict_proba(frame), model.predict_proba(frame))


def test_a_pattern_does_not_vouch_for_what_a_module_only_imports():
    trusted = ["sklearn.model_selection._split.*"]
    assert _is_among("sklearn.model_selection._split.KFold", trusted)
    assert not _is_among("sklearn.model_selection._split.signature", trusted)
