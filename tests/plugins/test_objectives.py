import numpy as np
import pytest
from helpers import random_probabilities, random_values
from sklearn import metrics

from ensprune_core import EnspruneError, PoolOutputs, resolve


def weights_for(seed, y):
    return np.random.default_rng(seed).integers(0, 4, len(y)).astype(float)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("decimals", [1, 12], ids=["ties", "distinct"])
@pytest.mark.parametrize(
    ("name", "score"),
    [("roc-auc", metrics.roc_auc_score), ("average-precision", metrics.average_precision_score)],
)
def test_ranking_objectives_equal_scikit_learn(name, score, decimals, classes, seed):
    probabilities, y = random_probabilities(seed, classes=classes)
    weights, stack = weights_for(seed, y), probabilities.round(decimals)
    outputs = PoolOutputs.from_probabilities(probabilities, y, row_weights=weights)
    columns = [1] if classes == 2 else range(classes)
    expected = [
        -np.mean([score(y == c, member[:, c], sample_weight=weights) for c in columns])
        for member in stack
    ]
    assert resolve(name, "objective").loss_many(outputs, stack) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("labels", "name", "column"),
    [
        (["no", "yes"], "average-precision", 1),
        ([0, 1], "average-precision", 1),
        ([1, 2], "average-precision", 0),
        (["fraud", "ok"], "average-precision(positive=fraud)", 0),
        (["fraud", "ok"], "scorer(name=average_precision, positive=fraud)", 0),
        ([1, 2], "scorer(name=average_precision)", 0),
    ],
)
def test_average_precision_finds_the_positive_class(labels, name, column):
    probabilities = random_probabilities(0, classes=2)[0]
    y = (np.arange(80) >= 8).astype(int)
    outputs = PoolOutputs.from_probabilities(probabilities, np.array(labels)[y])
    expected = metrics.average_precision_score(y == column, probabilities[0, :, column])
    assert resolve(name, "objective").loss(outputs, probabilities[0]) == pytest.approx(-expected)


def test_ranking_needs_two_classes():
    probabilities = random_probabilities(0, classes=2)[0]
    outputs = PoolOutputs.from_probabilities(probabilities, np.zeros(80, int))
    with pytest.raises(EnspruneError, match="rows of two classes"):
        resolve("roc-auc").loss(outputs, probabilities[0])


@pytest.mark.parametrize(
    ("name", "error"),
    [("rmse", metrics.root_mean_squared_error), ("mae", metrics.mean_absolute_error)],
)
def test_regression_objectives_equal_scikit_learn(name, error):
    values, y = random_values(0)
    outputs = PoolOutputs.from_values(values, y, row_weights=weights_for(0, y))
    expected = [error(y, member, sample_weight=weights_for(0, y)) for member in values]
    assert resolve(name).loss_many(outputs, values) == pytest.approx(expected)


def test_the_calibration_error_by_hand():
    second = np.array([[0.9, 0.8, 0.4, 0.3], [1, 0, 0, 1]])
    outputs = PoolOutputs.from_probabilities(second, [1, 0, 0, 1])
    # Above 0.75: confidences 0.9 and 0.8 with one hit. Below: 0.6 and 0.7 with one hit.
    losses = resolve("ece(bins=4)").loss_many(outputs, outputs.probabilities)
    assert losses == pytest.approx([(0.7 + 0.3) / 4, 0])


def test_a_named_scorer_sees_the_values_of_graded_classes():
    outputs = PoolOutputs.from_labels([[1, 2, 10]], [1, 10, 10])
    scorer = resolve("scorer(name=neg_max_error)", "objective")
    assert scorer.loss(outputs, np.eye(3)) == 8
