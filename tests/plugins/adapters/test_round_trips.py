"""Read, shrink, export, save and load a random model, against its own library's predictions.

For a long run, set `ENSPRUNE_DRAWS` to the number of models.
"""

import itertools
import pickle

import numpy as np
import pytest
from helpers import DRAWS
from sklearn.ensemble import VotingClassifier

for library in ("xgboost", "lightgbm", "catboost"):
    pytest.importorskip(library)

import catboost  # noqa: E402
import xgboost  # noqa: E402
from random_models import draw  # noqa: E402

from ensprune_core import components, load, predict_trees, prune, save  # noqa: E402

METHODS = [
    "distil(rows=2000)",
    "early-stopping",
    "omp",
    "reduce-error",
    "leaf-refinement(epochs=2)",
]


def close(one, other):
    one, other = np.asarray(one, dtype=float), np.asarray(other, dtype=float)
    tolerance = 1e-5 * np.ptp(other) + 5e-6 * np.abs(other).max()
    np.testing.assert_allclose(one, other, rtol=0, atol=tolerance)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", DRAWS)
def test_every_form_of_a_model_predicts_what_its_library_does(seed, tmp_path):
    case = draw(seed)
    print(case.description)
    model, X_test = case.model, case.X_test
    original = case.answer(model)
    adapter = next(cls() for cls in components("adapter").values() if cls().accepts(model))
    info, trees = adapter.describe(model), adapter.to_trees(model)
    assert (trees is not None) == case.has_splits
    if case.has_splits:
        close(predict_trees(trees, X_test), original)
        close(case.answer(adapter.from_trees(model, trees)), original)
    close(case.answer(prune(model, case.X, case.y, "early-stopping", 1.0).export()), original)

    judged = info.predicts_targets and not (info.additive and info.n_targets > 1)
    method = np.random.default_rng(seed).choice(METHODS if judged else METHODS[:2])
    method = "auto" if info.monotone else method
    small = prune(model, case.X, case.y, str(method), min(4, info.size), random_state=seed)
    ours = case.answer(small)
    if method == "omp" and not info.additive and small.selection_.weights.min() < 0:
        return  # A forest of classifiers has no native form with negative weights.
    native = pickle.loads(pickle.dumps(small.export()))
    if isinstance(native, VotingClassifier):  # A forest has no weights of its own.
        assert np.ptp(small.selection_.weights) and len(native.estimators_) == len(small.selection_)
    else:
        assert type(native) is type(model)
        assert adapter.describe(native).size == len(small.selection_)
    close(case.answer(native), ours)
    if hasattr(native, "predict_proba"):
        labels = np.asarray(native.predict(X_test)).reshape(small.predict(X_test).shape)
        assert np.mean(labels.astype(object) == small.predict(X_test).astype(object)) > 0.99
    if case.has_splits:
        close(predict_trees(small.trees_, X_test), ours)
    for name, what in (("model", small), ("selection", small.selection_)):
        save(what, tmp_path / name)
        loaded = load(tmp_path / name)
        close(
            case.answer(loaded if what is small else prune(model, case.X, selection=loaded)), ours
        )
    np.testing.assert_array_equal(case.answer(model), original)


def own_predict(model, rows):
    """What a user gets from `predict`, or None if the model refuses the rows."""
    try:
        if isinstance(model, xgboost.Booster):
            rows = xgboost.DMatrix(rows, enable_categorical=True)
        return np.asarray(model.predict(rows))
    except (ValueError, catboost.CatBoostError):
        return None


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", DRAWS)
def test_every_form_of_input_gets_the_answer_of_the_models_own_predict(seed):
    case = draw(1000 + seed)
    print(case.description)
    pairs = [(prune(case.model, case.X, method="early-stopping", size=1.0), case.model)]
    if case.has_splits:
        small = prune(case.model, case.X, method="regrow(rows=2000)", size=3, random_state=0)
        pairs.append((small, small.export()))
    for (ours, theirs), (form, rows) in itertools.product(pairs, case.other_forms()):
        print(form)
        if own_predict(case.model, rows) is None:
            continue
        found, expected = ours.predict(rows), own_predict(theirs, rows)
        if hasattr(ours, "classes_"):
            # CatBoost alone gives its labels as a column. A tie may go either way.
            differs = found.ravel().astype(object) != expected.ravel().astype(object)
            assert differs.sum() <= len(differs) // 100
        else:
            scale = np.abs(own_predict(theirs, case.X_test)).max()
            assert found.shape == expected.shape
            np.testing.assert_allclose(found.ravel(), expected.ravel(), rtol=0, atol=2e-5 * scale)
