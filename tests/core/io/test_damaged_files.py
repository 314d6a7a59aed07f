"""`load` refuses a file whose trees or predictions are not what `save` wrote."""

import io
import json
import re
import zipfile

import numpy as np
import pytest
import skops.io
from helpers import table
from sklearn import ensemble as e
from sklearn.calibration import CalibratedClassifierCV

from ensprune_core import EnspruneError, load, prune, save

X, Y, X_NEW, Y_NEW = table(2)
#: What to set at the root, which has six features to choose from.
DAMAGE = [("left", 10**9), ("left", 0), ("left", -7), ("feature", 10**9), ("feature", 6)]


def edit(path, members=lambda content: None, manifest=lambda content: None):
    with zipfile.ZipFile(path) as archive:
        document, payload = json.loads(archive.read("ensprune.json")), archive.read("members.skops")
    content = skops.io.loads(payload, trusted=skops.io.get_untrusted_types(data=payload))
    members(content), manifest(document)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("ensprune.json", json.dumps(document))
        archive.writestr("members.skops", skops.io.dumps(content))


def set_in_tree(estimator, field, value):
    getattr(estimator.tree_, {"left": "children_left"}.get(field, field))[0] = value


def set_in_histogram(model, field, value):
    nodes = model._predictors[0][0].nodes
    nodes[{"feature": "feature_idx"}.get(field, field)][:1] = np.array(value).astype(np.uint32)


MODELS = {
    "forest": (e.RandomForestClassifier(4), lambda m, *a: set_in_tree(m[0], *a)),
    "bagging": (e.BaggingClassifier(n_estimators=4), lambda m, *a: set_in_tree(m[0], *a)),
    "adaboost": (e.AdaBoostClassifier(n_estimators=4), lambda m, *a: set_in_tree(m[0], *a)),
    "boosting": (
        e.GradientBoostingClassifier(n_estimators=4),
        lambda m, *a: set_in_tree(m[0][0], *a),
    ),
    "histogram": (e.HistGradientBoostingClassifier(max_iter=4), set_in_histogram),
    "calibrated": (
        CalibratedClassifierCV(e.RandomForestClassifier(4), cv=2),
        lambda m, *a: set_in_tree(m.calibrated_classifiers_[1].estimator[0], *a),
    ),
}


def saved(name, path):
    save(prune(MODELS[name][0].fit(X, Y), X_NEW, selection=[0, 1]), path)
    return path


@pytest.mark.parametrize("name", MODELS)
def test_an_edited_tree_is_refused(name, tmp_path):
    original = saved(name, tmp_path / "model").read_bytes()
    for damage in DAMAGE:
        (tmp_path / "model").write_bytes(original)
        edit(tmp_path / "model", lambda content, a=damage: MODELS[name][1](content["model"], *a))
        with pytest.raises(EnspruneError, match=r"Tree \d .* damaged"):
            load(tmp_path / "model")


@pytest.mark.parametrize(("field", "value"), DAMAGE)
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_an_edited_booster_file_is_refused(library, field, value, tmp_path):
    module, path = pytest.importorskip(library), tmp_path / "model"
    if library == "xgboost":
        booster = module.train({}, module.DMatrix(X, Y == "ant"), 2)
        document = json.loads(booster.save_raw("json"))
        tree = document["learner"]["gradient_booster"]["model"]["trees"][0]
        tree["left_children" if field == "left" else "split_indices"][0] = value
        path.write_text(json.dumps(document))
    else:
        booster = module.train({"verbose": -1, "num_leaves": 4}, module.Dataset(X, Y == "ant"), 2)
        text = re.sub(r"tree_sizes=.*\n", "", booster.model_to_string())
        key = "left_child" if field == "left" else "split_feature"
        path.write_text(re.sub(rf"{key}=\S+", f"{key}={value}", text, count=1))
    with pytest.raises(EnspruneError, match="damaged"):
        load(path)


def shift_leaves(content):
    content["model"][0].tree_.value[:] = content["model"][0].tree_.value[:, :, ::-1].copy()


def test_a_model_that_predicts_differently_is_refused(tmp_path):
    edit(saved("forest", tmp_path / "model"), shift_leaves)
    with pytest.raises(EnspruneError, match="no longer predicts what it did"):
        load(tmp_path / "model")


def as_if_older(manifest):
    manifest["libraries"]["sklearn"] = "0.1"


@pytest.mark.parametrize(
    "change", [shift_leaves, lambda content: delattr(content["model"], "n_classes_")]
)
def test_another_library_version_is_named_as_the_cause(change, tmp_path):
    edit(path := saved("forest", tmp_path / "model"), manifest=as_if_older)
    assert len(load(path).estimators_) == 2  # It predicts the same, so the version is no matter.
    edit(path, change)
    with pytest.raises(EnspruneError, match=r"saved with sklearn 0.1 \(now"):
        load(path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda tree: tree.update(values=np.full(np.shape(tree["values"]), np.nan).tolist()),
        lambda tree: tree.update(values=tree["values"][:1]),
        lambda tree: tree["children"].__setitem__(0, [0, 0]),
        lambda tree: tree["children"].__setitem__(1, [1, 1]),
        lambda tree: tree["feature"].__setitem__(0, 6),
        lambda tree: tree.update(values=[row[:1] for row in tree["values"]]),
    ],
)
@pytest.mark.parametrize("name", ["forest", "histogram"])
def test_an_edited_selection_is_refused(name, damage, tmp_path):
    model = MODELS[name][0].fit(X, Y)
    small = prune(model, X, method="distil(rows=2000)", size=2)
    save(small.selection_, path := tmp_path / "selection.json")
    document = json.loads(intact := path.read_text())
    damage(document["trees"][0][0])
    if document == json.loads(intact):  # A booster's leaves have one value already.
        document["trees"][0][0]["column"] = 1
    path.write_text(json.dumps(document))
    with pytest.raises(EnspruneError, match=r"[Tt]ree|leaves"):
        prune(model, X, selection=load(path))


def test_an_edited_lightgbm_model_inside_a_saved_one_is_refused(tmp_path):
    model = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=3, verbose=-1).fit(X, Y)
    save(prune(model, X, selection=[0, 1]), path := tmp_path / "model")
    with zipfile.ZipFile(path) as archive:
        manifest, inner = archive.read("ensprune.json"), io.BytesIO(archive.read("members.skops"))
    with zipfile.ZipFile(inner) as old, zipfile.ZipFile(edited := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(
                name, re.sub(rb"split_feature=\d", b"split_feature=1000000000", old.read(name))
            )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("ensprune.json", manifest)
        archive.writestr("members.skops", edited.getvalue())
    with pytest.raises(EnspruneError, match="damaged"):
        load(path)
