"""A selection with its predictions, as a criterion judges it."""

import functools

import attrs

from ..models.building import build_model, predict_selection
from ..models.rows import SelectionData
from ..values import Array, Selection
from .problem import Problem


@attrs.frozen(eq=False, slots=False)
class Candidate:
    """A selection that was made for `problem`, with its predictions for all rows of `data`."""

    selection: Selection
    problem: Problem
    data: SelectionData

    def __len__(self) -> int:
        return len(self.selection)

    @functools.cached_property
    def prediction(self) -> Array:
        fitted_on, fusion = self.problem.data, self.problem.options.fusion
        return predict_selection(fitted_on, self.selection, fusion, self.data)

    @functools.cached_property
    def decided(self) -> Array:
        """One-hot labels, for a model whose label need not be its most probable class."""
        kept = build_model(self.problem.data, self.selection, self.problem.options.fusion)
        return kept.decided(X := self.data.dataset.X, kept.predict(X))


def full_prediction(problem: Problem) -> Array:
    """The user's model's own, unless its members may only count on rows they have not seen."""
    data = problem.data
    if data.pool.is_saved or (data.in_sample and problem.needs_unseen_rows):
        return Candidate(data.full_pool, problem, data).prediction
    return data.prediction
