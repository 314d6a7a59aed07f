"""Small inputs for the checks: ordinary ones first, then degenerate ones."""

from collections.abc import Iterator

import attrs
import numpy as np

from ..interfaces import Component
from ..registry.applicable import why_declined
from ..values import Array, PoolOutputs

ROWS = 60


def _classifiers(labels: Array, y: Array, n_classes: int, rng: np.random.Generator) -> PoolOutputs:
    soft = 0.7 * np.eye(n_classes)[labels] + 0.3 * rng.dirichlet(
        np.ones(n_classes), labels.shape[1]
    )
    samples = rng.poisson(1, (len(labels), 30))
    return PoolOutputs.from_probabilities(soft, y, classes=np.arange(n_classes), samples=samples)


def pools(seed: int = 0) -> dict[str, PoolOutputs]:
    """Pools of every task by name. Names that end in `(degenerate)` are the hard ones."""
    rng = np.random.default_rng(seed)
    y, many, truth = np.arange(ROWS) % 3, np.arange(ROWS) % 26, rng.normal(size=ROWS)
    noisy = np.where(rng.random((7, ROWS)) < 0.6, y, (y + rng.integers(1, 3, (7, ROWS))) % 3)
    labels = {
        "seven classifiers": (noisy, y),
        "two classes": (np.where(rng.random((6, ROWS)) < 0.7, y % 2, 1 - y % 2), y % 2),
        "one member (degenerate)": (noisy[:1], y),
        "identical members (degenerate)": (noisy[[0] * 4], y),
        "perfect members (degenerate)": (np.tile(y, (4, 1)), y),
        "always-wrong members (degenerate)": (np.array([(y + 1) % 3, (y + 2) % 3] * 2), y),
        "26 classes (degenerate)": (
            np.where(rng.random((5, ROWS)) < 0.5, many, rng.integers(26, size=(5, ROWS))),
            many,
        ),
    }
    found = {name: _classifiers(h, t, t.max() + 1, rng) for name, (h, t) in labels.items()}
    values = truth + rng.normal(size=(6, ROWS))
    return found | {
        "labels only": PoolOutputs.from_labels(noisy, y),
        "out-of-bag rows": found["seven classifiers"].adding(unseen=rng.random((7, ROWS)) < 0.4),
        "weighted rows": found["seven classifiers"].adding(row_weights=rng.integers(3, size=ROWS)),
        "six regressors": PoolOutputs.from_values(values, truth),
        "one regressor (degenerate)": PoolOutputs.from_values(values[:1], truth),
        "identical regressors (degenerate)": PoolOutputs.from_values(values[[0] * 3], truth),
        "perfect regressors (degenerate)": PoolOutputs.from_values([truth] * 3, truth),
        "boosting rounds": PoolOutputs.from_scores(values / 3, truth > 0, link="logistic"),
        "boosted regression": PoolOutputs.from_scores(values / 6, truth, intercept=0.1),
        "empty rounds (degenerate)": PoolOutputs.from_scores(values * 0, truth),
    }


def accepted(component: Component, fewest: int = 1) -> Iterator[tuple[str, PoolOutputs]]:
    """The pools that a component does not decline."""
    for name, outputs in pools().items():
        if outputs.n_members >= fewest and not why_declined(component, outputs.info):
            yield name, attrs.evolve(outputs)


def differing_where_ignored(masks: bool) -> Iterator[tuple[PoolOutputs, PoolOutputs]]:
    """Pairs of pools that differ in who is perfect on seen rows, or on rows of weight 0."""
    rng = np.random.default_rng(0)
    for outputs in map(pools().__getitem__, ("seven classifiers", "six regressors")):
        counts = rng.random(outputs.shape if masks else ROWS) < 0.35
        outputs = outputs.adding(unseen=counts) if masks else outputs.adding(row_weights=counts * 1)
        members = np.arange(outputs.n_members)[:, None]
        yield (
            _perfect_at(outputs, ~counts & (members > 1)),
            _perfect_at(outputs, ~counts & (members < 4)),
        )


def _perfect_at(outputs: PoolOutputs, cells: Array) -> PoolOutputs:
    if not outputs.n_classes:
        return attrs.evolve(outputs, values=np.where(cells, outputs.y, outputs.values))
    soft = np.where(cells[..., None], np.eye(outputs.n_classes)[outputs.y], outputs.probabilities)
    return attrs.evolve(outputs, probabilities=soft, labels=soft.argmax(axis=2))


def alike_and_unlike(regression: bool) -> tuple[PoolOutputs, PoolOutputs]:
    """Equally accurate members that err on the same rows, and ones that never do."""
    rng, rows = np.random.default_rng(0), np.arange(ROWS)
    errs = np.array([rows // 12 == member for member in range(5)])
    if regression:
        noise = rng.normal(size=(5, ROWS))
        return PoolOutputs.from_values(rows + noise[[0] * 5], rows), PoolOutputs.from_values(
            rows + noise, rows
        )
    y = rows % 2
    return _classifiers(y ^ errs[[0] * 5], y, 2, rng), _classifiers(y ^ errs, y, 2, rng)


def matrices(count: int, size: int, seed: int = 0) -> Array:
    """Symmetric values in 0..1, with a zero diagonal."""
    upper = np.triu(np.random.default_rng(seed).random((count, size, size)), 1)
    return upper + upper.transpose(0, 2, 1)


def table(task: str) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 3))
    signal = X[:, 0] + X[:, 1] + 0.3 * rng.normal(size=ROWS)
    return X, signal if task == "regression" else np.array(["a", "b", "c"])[
        np.digitize(signal, [-0.6, 0.6])
    ]
