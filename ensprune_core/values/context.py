"""What a compressor gets besides the model, the rows and the budget."""

import time
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from .arrays import Array
from .progress import report_progress


@attrs.frozen(kw_only=True, eq=False)
class RunContext:
    """The settings of one run of a compressor.

    Parameters
    ----------
    rng : numpy.random.Generator
        The only source of randomness.
    objective : Objective
        The loss by which the result will be judged.
    deadline : float, default=None
        The value of `time.monotonic()` at which to return the best result so far.
    n_jobs : int, default=1
        Number of threads that may be used. The result must not depend on it.
    cache : dict, default={}
        Shared by the runs on the same model and rows with other budgets.
    teacher : callable, default=None
        Where the trees only sketch the model: from rows like the compressor's `X` to the model's
        scores, as `predict_trees` gives them with `raw=True`.
    max_rows : int, default=None
        How many rows the teacher can be asked about within the time limit.
    """

    rng: np.random.Generator
    objective: Any
    deadline: float | None = None
    n_jobs: int = 1
    cache: dict[Any, Any] = attrs.Factory(dict)
    teacher: Callable[[Any], Array] | None = None
    max_rows: int | None = None

    def go_on(self, done: int, total: int) -> bool:
        """Report progress, and tell whether there is time left.

        Parameters
        ----------
        done : int
            Number of steps that are finished.
        total : int
            Number of steps in all.

        Returns
        -------
        bool
            False once the deadline has passed.
        """
        report_progress("Growing trees", done, total)
        return self.deadline is None or time.monotonic() < self.deadline
