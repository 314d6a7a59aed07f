"""Means whose weights are learned on the selection rows."""

import attrs
import numpy as np

from ensprune_core import PoolOutputs, Selection, shares

from .._kernels.counts import accuracies
from .._kernels.tables import residual_products
from .means import Average, Majority


@attrs.define(kw_only=True)
class WeightedMajority(Majority):
    """A vote weighted by log((C - 1) p / (1 - p)) for accuracy p, or 0 at chance and below."""

    supports_mask = False
    learns = True
    reference = "Shapley and Grofman 1984"
    reading = "the attribution"

    def reweigh(self, outputs: PoolOutputs, selection: Selection) -> Selection:
        p = accuracies(outputs).clip(1e-6, 1 - 1e-6)
        odds = max(1, outputs.n_classes - 1) * p / (1 - p)
        return attrs.evolve(selection, weights=shares(np.log(odds).clip(0)))


@attrs.define(kw_only=True)
class WeightedAverage(Average):
    """A mean weighted by accuracy, or by the inverse of the squared error."""

    supports_mask = False
    learns = True

    def reweigh(self, outputs: PoolOutputs, selection: Selection) -> Selection:
        if outputs.n_classes:
            merit = accuracies(outputs)
        else:
            errors = outputs.residuals**2 @ outputs.row_weights
            merit = 1 / errors if errors.all() else 1.0 * (errors == 0)
        return attrs.evolve(selection, weights=shares(merit), intercept=None)


@attrs.define(kw_only=True)
class OptimalLinear(Average):
    """Least-squares weights that sum to 1 or, if not `constrained`, are free."""

    tasks = ("regression",)  # type: ignore[assignment]
    supports_mask = False
    learns = True
    reference = "Hashem 1997"
    reading = "the whole rule"
    cost = "L²N + L³"

    constrained: bool = True
    intercept: bool = False

    def reweigh(self, outputs: PoolOutputs, selection: Selection) -> Selection:
        rows = shares(outputs.row_weights)
        values, y = outputs.values, outputs.y
        means, centre = (values @ rows * self.intercept), y @ rows * self.intercept
        values, y = values - means[:, None], y - centre
        if self.constrained:
            products = residual_products(attrs.evolve(outputs, values=values, y=y))
            ridge = 1e-8 * np.trace(products) / len(products) or 1
            weights = np.linalg.solve(
                products + ridge * np.eye(len(products)), np.ones(len(products))
            )
            weights /= weights.sum()
        else:
            weights = np.linalg.lstsq((values * np.sqrt(rows)).T, y * np.sqrt(rows))[0]
        return attrs.evolve(selection, weights=weights, intercept=centre - weights @ means)
