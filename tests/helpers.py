"""Data and pools for the tests."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from packaging.version import Version
from sklearn.datasets import make_classification, make_friedman1

from ensprune_core import PoolOutputs

#: The seeds of the tests that draw random models.
DRAWS = range(int(os.environ.get("ENSPRUNE_DRAWS", 25)))
ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.skipif(not SHARED.is_dir(), reason="the public data sets are absent")


def is_before(library, version):
    return Version(library.__version__) < Version(version)


def random_labels(seed, members=9, rows=80, classes=3):
    """Members of unequal accuracy that find the same rows hard."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    guesses = rng.random((members, rows)) < rng.random(rows) * rng.uniform(0.6, 1.4, (members, 1))
    return np.where(guesses, rng.integers(classes, size=(members, rows)), y), y


def random_outputs(seed, **shape):
    return PoolOutputs.from_labels(*random_labels(seed, **shape))


def random_probabilities(seed, members=9, rows=80, classes=3):
    labels, y = random_labels(seed, members, rows, classes)
    noise = np.random.default_rng(seed).dirichlet(np.ones(classes), labels.shape)
    return 0.4 * np.eye(classes)[labels] + 0.6 * noise, y


def random_values(seed, members=9, rows=80):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=rows)
    return y + rng.normal(size=rows) / 2 + rng.normal(size=(members, rows)) * rng.uniform(
        0.3, 1, (members, 1)
    ), y


def table(classes=3, rows=360, seed=0):
    """Training and unseen halves. No classes means regression; labels are text."""
    if classes:
        X, y = make_classification(
            rows, 6, n_informative=4, n_classes=classes, flip_y=0.08, random_state=seed
        )
        y = np.array(["ant", "bee", "cat", "dog"])[y]
    else:
        X, y = make_friedman1(rows, 6, noise=1, random_state=seed)
    return X[::2], y[::2], X[1::2], y[1::2]


def answer(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


def same(one, other, atol=1e-9):
    if one.dtype.kind == "f":
        np.testing.assert_allclose(one, other, atol=atol)
    else:
        np.testing.assert_array_equal(one, other)


def write_table(path, classes=3, rows=240, seed=0):
    """A CSV with text labels, a text feature and gaps."""
    X, y, _, _ = table(classes, 2 * rows, seed)
    frame = pd.DataFrame(np.where(X > 2.5, np.nan, X), columns=list("uvwxyz"))
    frame = frame.assign(town=np.where(X[:, 0] > 0.4, "north", None), target=y)
    frame.to_csv(path, index=False)
    return frame
