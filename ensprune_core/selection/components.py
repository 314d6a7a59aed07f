"""The method, the fusion rule and the objective that the options stand for on one kind of pool."""

from collections.abc import Iterator
from typing import Any, Self

import attrs

from ..interfaces import Component, Compressor, FusionRule, Method, Objective
from ..models.building import needs, reads_probabilities
from ..registry import resolve
from ..values import PoolInfo
from .options import Options


@attrs.frozen(eq=False)
class Components:
    """It holds no rows. `method` is the one that runs, so never `auto`."""

    options: Options
    info: PoolInfo
    method: Method
    fusion: FusionRule
    objective: Objective

    @classmethod
    def for_pool(cls, options: Options, info: PoolInfo, **more: Any) -> Self:
        """Fill in the defaults. The components may still decline the pool."""
        default = resolve("squared-error" if info.classes is None else "error", Objective)
        objective = options.objective or default
        fusion = options.fusion or resolve(info.fusion, FusionRule)
        custom = str(objective) != str(default)
        info = attrs.evolve(info, custom_objective=custom, fusion=str(fusion))
        return cls(options, info, options.method.choose(info), fusion, objective, **more)

    def __iter__(self) -> Iterator[Component]:
        return iter((self.method, self.fusion, self.objective))

    @property
    def fits_trees(self) -> bool:
        """Whether the method trains trees on the rows, where a pruner judges members by them."""
        return isinstance(self.method, Compressor)

    @property
    def needs_targets(self) -> bool:
        return self.method.reads_targets(self.info)

    @property
    def needs_unseen_rows(self) -> bool:
        return (self.needs_targets and not self.fits_trees) or self.fusion.learns

    @property
    def needs_samples(self) -> bool:
        return needs("samples", *self) and self.info.bootstrapped

    @property
    def reads_probabilities(self) -> bool:
        return reads_probabilities(self.info, self.fusion, self.method, self.objective)

    @property
    def search_fusion(self) -> FusionRule:
        """The rule that scores subsets. One that learns is fitted only after selection."""
        if not self.fusion.learns:
            return self.fusion
        hard = self.fusion.averages == "labels" or not self.info.probabilities
        votes = self.info.classes is not None and hard
        return resolve("majority" if votes else "average", FusionRule)
