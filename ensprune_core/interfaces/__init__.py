"""The abstract classes that components implement, one per file."""

from .adapter import PoolAdapter as PoolAdapter
from .colouring import Colouring as Colouring
from .combiner import Combiner as Combiner
from .component import Component as Component
from .compressor import Compressor as Compressor
from .dynamic import DynamicRouter as DynamicRouter
from .exporter import Exporter as Exporter
from .fusion import FusionRule as FusionRule
from .graph import GraphBuilder as GraphBuilder
from .judge import Judge as Judge
from .measure import DiversityMeasure as DiversityMeasure
from .method import Method as Method
from .objective import Objective as Objective
from .ordering import OrderingPruner as OrderingPruner
from .pairwise import PairwiseMeasure as PairwiseMeasure
from .pool import PoolBuilder as PoolBuilder
from .pruner import Pruner as Pruner
from .refiner import Refiner as Refiner
from .router import Router as Router
from .search import SearchStrategy as SearchStrategy
from .tally import Tally as Tally
from .wrapper import Wrapper as Wrapper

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
        Compressor,
        Router,
        FusionRule,
        PoolBuilder,
        PoolAdapter,
        Wrapper,
        Exporter,
    )
}
