"""Optuna's samplers."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import attrs
import numpy as np
from attrs.validators import ge

from ensprune_core import Array, Choice, Point, SearchStrategy, Space, blocks


@attrs.define(kw_only=True)
class Optuna(SearchStrategy):
    """Optuna's TPE, CMA-ES or NSGA-II sampler, asked for `batch` points at a time."""

    reference = "Akiba et al. 2019"

    sampler: Literal["tpe", "cma-es", "nsga-ii"] = "tpe"
    batch: int = attrs.field(default=10, validator=ge(1))

    def minimise(
        self,
        objective: Callable[[Sequence[Point]], Array],
        space: Space,
        budget: int,
        rng: np.random.Generator,
    ) -> None:
        from optuna.distributions import CategoricalDistribution, FloatDistribution

        # CMA-ES knows only numbers, so it sees a choice as a stretch of 0..1 for each option.
        choices = {
            name: range_.count
            for name, range_ in space.ranges.items()
            if isinstance(range_, Choice) and self.sampler != "cma-es"
        }
        distributions: dict[str, Any] = {
            name: CategoricalDistribution(
                ((np.arange(choices[name]) + 0.5) / choices[name]).tolist()
            )
            if name in choices
            else FloatDistribution(0, 1)
            for name in space.ranges
        }
        study = self._study(int(rng.integers(2**31)))
        for batch in blocks(budget, 1, self.batch):
            trials = [study.ask(distributions) for _ in range(batch.start, batch.stop)]
            unit = np.array([[trial.params[name] for name in space.ranges] for trial in trials])
            for trial, loss in zip(trials, objective(space.decode(unit)), strict=True):
                study.tell(trial, float(loss))

    def _study(self, seed: int) -> Any:
        import optuna

        sampler: Any
        if self.sampler == "cma-es":
            sampler = optuna.samplers.CmaEsSampler(seed=seed, warn_independent_sampling=False)
        elif self.sampler == "nsga-ii":
            sampler = optuna.samplers.NSGAIISampler(seed=seed)
        else:
            sampler = optuna.samplers.TPESampler(seed=seed)
        # Creating a study logs a line, and the verbosity belongs to the whole process.
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        try:
            return optuna.create_study(sampler=sampler)
        finally:
            optuna.logging.set_verbosity(verbosity)
