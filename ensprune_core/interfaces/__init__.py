"""The abstract classes that components implement, one a file."""

from .adapter import PoolAdapter
from .colouring import Colouring
from .combiner import Combiner
from .component import Component
from .fusion import FusionRule
from .graph import GraphBuilder
from .judge import Judge
from .measure import DiversityMeasure
from .method import Method
from .objective import Objective
from .ordering import OrderingPruner
from .pairwise import PairwiseMeasure
from .pool import PoolBuilder
from .pruner import Pruner
from .refiner import Refiner
from .search import SearchStrategy
from .tally import Tally

KINDS: dict[str, type[Component]] = {
    base.kind: base
    for base in (
        DiversityMeasure,
        Combiner,
        GraphBuilder,
        Colouring,
        SearchStrategy,
        Objective,
        Pruner,
        Refiner,
        FusionRule,
        PoolBuilder,
        PoolAdapter,
    )
}

__all__ = [
    "KINDS",
    "Colouring",
    "Combiner",
    "Component",
    "DiversityMeasure",
    "FusionRule",
    "GraphBuilder",
    "Judge",
    "Method",
    "Objective",
    "OrderingPruner",
    "PairwiseMeasure",
    "PoolAdapter",
    "PoolBuilder",
    "Pruner",
    "Refiner",
    "SearchStrategy",
    "Tally",
]
