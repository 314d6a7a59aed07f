"""Rounding a selection's leaves as a format will."""

import attrs

from ..interfaces import Exporter
from ..models.rows import SelectionData
from ..trees.selections import fingerprint
from ..values import Selection
from ..values.refit import Refit
from ..values.selection import refitted


def quantised(data: SelectionData, selection: Selection, exporter: Exporter | None) -> Selection:
    """With the leaves that the format will hold, so that what is tested is what ships."""
    if exporter is None or (pool := data.pool.trees) is None:
        return selection
    members = selection.trees or [data.pool.tree_pool.members[i] for i in selection.indices]
    refit = selection.refit or Refit(pool=fingerprint(data.pool.tree_pool))
    trees = attrs.evolve(pool, members=members, merge=refit.merge or pool.merge)
    if (rounded := exporter.quantised(trees)) is trees:
        return selection
    return refitted(attrs.evolve(selection, trees=rounded.members), refit)
