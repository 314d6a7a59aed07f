"""Graph colourings."""

from ensprune_core import Component

from . import greedy, through_networkx

COMPONENTS: dict[str, type[Component]] = {
    "dsatur": greedy.Dsatur,
    "welsh-powell": greedy.WelshPowell,
    "smallest-last": through_networkx.SmallestLast,
    "independent-set": through_networkx.IndependentSet,
    "random-sequential": through_networkx.RandomSequential,
}
