"""Measures of how two classifiers differ."""

import abc

import attrs
import numpy as np

from ensprune_core import Array, PairwiseMeasure, PoolOutputs

from .._kernels.counts import count_where, ratio
from .._kernels.tables import Contingency, contingency, label_agreement


class _OnContingency(PairwiseMeasure):
    """A formula in a (both right), b and c (one right) and d (both wrong)."""

    supports_mask = True
    cost = "L²N, shared"

    def matrix(self, outputs: PoolOutputs) -> Array:
        return self.formula(contingency(outputs))

    @abc.abstractmethod
    def formula(self, t: Contingency) -> Array: ...


def _association(t: Contingency, bottom: Array) -> Array:
    """(ad - bc) / bottom. At zero: +1 if the two never differ, -1 if they always do, else 0."""
    if bottom.min() > 0:
        return np.divide(t.delta, bottom, out=bottom)
    return ratio(t.delta, bottom, np.where(t.b + t.c == 0, 1.0, -1.0 * (t.a + t.d == 0)))


@attrs.define(kw_only=True)
class Disagreement(_OnContingency):
    """The fraction of rows on which exactly one of the two is right."""

    reference = "Skalak 1996"

    def formula(self, t: Contingency) -> Array:
        return ratio(t.b + t.c, t.rows)


@attrs.define(kw_only=True)
class DoubleFault(_OnContingency):
    """The fraction of rows on which both are wrong.

    Two identical, perfect members score 0, which reads as most diverse.
    """

    higher_is_diverse = False
    reference = "Giacinto and Roli 2001"

    def formula(self, t: Contingency) -> Array:
        return ratio(t.d, t.rows)


@attrs.define(kw_only=True)
class Hamann(_OnContingency):
    """Rows of equal outcome less rows of different outcome, as a fraction."""

    higher_is_diverse = False
    reference = "Gatnar 2005"

    def formula(self, t: Contingency) -> Array:
        return np.asarray(1 - 2 * ratio(t.b + t.c, t.rows))


@attrs.define(kw_only=True)
class QStatistic(_OnContingency):
    """Yule's Q of being right: (ad - bc) / (ad + bc)."""

    higher_is_diverse = False
    reference = "Yule 1900"

    def formula(self, t: Contingency) -> Array:
        return _association(t, t.a * t.d + t.b * t.c)


@attrs.define(kw_only=True)
class Correlation(_OnContingency):
    """Pearson's correlation of being right."""

    higher_is_diverse = False
    reference = "Kuncheva and Whitaker 2003"

    def formula(self, t: Contingency) -> Array:
        spread = np.sqrt(t.right * t.wrong)
        return _association(t, spread * spread.T)


@attrs.define(kw_only=True)
class Kappa(_OnContingency):
    """Cohen's kappa of being right, the form that DivP uses."""

    higher_is_diverse = False
    reference = "Cavalcanti et al. 2016"

    def formula(self, t: Contingency) -> Array:
        return _association(t, t.right / 2 * t.wrong.T + t.right.T / 2 * t.wrong)


@attrs.define(kw_only=True)
class KappaFleiss(_OnContingency):
    """The kappa of Gatnar's survey, with its misprint (ac - bd) corrected to ad - bc."""

    higher_is_diverse = False
    reference = "Fleiss 1981"
    reading = "the attribution"

    def formula(self, t: Contingency) -> Array:
        spread = t.right * t.wrong / 2
        return _association(t, spread + spread.T)


@attrs.define(kw_only=True)
class Agreement(PairwiseMeasure):
    """The fraction of rows on which the two give the same label."""

    higher_is_diverse = False
    reference = "Gatnar 2005"
    cost = "L²NC"

    def matrix(self, outputs: PoolOutputs) -> Array:
        return label_agreement(outputs).copy()


@attrs.define(kw_only=True)
class KappaLabels(PairwiseMeasure):
    """Cohen's kappa of the predicted labels; 1 for two equal, constant members."""

    higher_is_diverse = False
    reference = "Margineantu and Dietterich 1997"
    cost = "L²NC"

    def matrix(self, outputs: PoolOutputs) -> Array:
        counts = np.array(
            [count_where(outputs.labels == c, outputs) for c in range(outputs.n_classes)]
        )
        usage = counts / counts.sum(axis=0)
        chance = usage.T @ usage
        return ratio(label_agreement(outputs) - chance, 1 - chance, 1.0)
