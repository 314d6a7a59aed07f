"""Selecting for a format in which the model will be deployed."""

from collections.abc import Callable

import attrs
import numpy as np

from ..data.rows import SelectionData
from ..interfaces import Exporter
from ..models.exporting import Export
from ..models.pruned import PrunedEnsemble
from ..trees import selections
from ..values import Array, EnspruneError, Selection
from .applying import FINGERPRINT, build_model
from .budgets import Limits
from .options import Options

#: A fit that uses this much of the bytes ends the search, and so do this many fits.
_FULL_ENOUGH, _MOST_FITS = 0.9, 5


def quantised(data: SelectionData, selection: Selection, exporter: Exporter | None) -> Selection:
    """With the leaves that the format will hold, so that what is tested is what ships."""
    if exporter is None or data.parts or (pool := data.pool.trees) is None:
        return selection
    members = selection.trees or [data.pool.tree_pool.members[i] for i in selection.indices]
    form = selection.details.get(selections.NEW_TREES, {"merge": pool.merge})
    trees = attrs.evolve(pool, members=members, merge=form["merge"])
    if (rounded := exporter.quantised(trees)) is trees:
        return selection
    tie = {} if selection.trees else {FINGERPRINT: selections.fingerprint(data.pool.tree_pool)}
    return attrs.evolve(selection, trees=rounded.members).noting(leaves_changed=True, **tie)


def deployed_bytes(data: SelectionData, selection: Selection, options: Options) -> int:
    return _size(build_model(data, selection, options.fusion), data, options)


def member_bytes(data: SelectionData, options: Options) -> tuple[int, Array]:
    """The bytes of the model without members, and about what each member adds.

    It refuses a model that the format cannot hold.
    """
    pool, nodes = data.pool, data.pool.nodes
    nodes = np.ones(pool.info.size) if nodes is None else nodes

    def size_of(count: int) -> int:
        first = quantised(data, Selection(range(count)).within(data.full_pool), options.format)
        return _size(PrunedEnsemble(pool.subset(first), first, pool.features), data, options)

    count = min(4, len(nodes))
    one, several = size_of(1), size_of(count)
    per_node = max(1, several - one) / nodes[1:count].sum() if count > 1 else one / nodes[0]
    return max(0, int(one - per_node * nodes[0])), per_node * nodes


def node_fraction(data: SelectionData, options: Options) -> float:
    """About what part of the model's nodes `max_bytes` leaves."""
    assert options.max_bytes is not None
    overhead, each = member_bytes(data, options)
    return float((options.max_bytes - overhead) / each.sum())


def within_bytes(
    data: SelectionData, options: Options, select: Callable[[Limits], Selection]
) -> Selection:
    """The selection that fills most of `max_bytes`. Each fit corrects the estimate of its size."""
    assert options.max_bytes is not None
    limit, (overhead, each) = options.max_bytes, member_bytes(data, options)
    room, best, most, sizes = float(limit - overhead), None, 0, []
    while room > 0 and (best is None or len(sizes) < _MOST_FITS):
        selection = select({"max_bytes": (each, room)})
        actual = deployed_bytes(data, selection, options)
        if most < actual <= limit:
            best, most = selection, actual
        if most >= _FULL_ENOUGH * limit or (best is not None and actual in sizes):
            break
        sizes.append(actual)
        aimed = 0.97 * room * (limit - overhead) / max(1, actual - overhead)
        room = min(room - 1, aimed) if actual > limit else aimed
    if best is None:
        raise EnspruneError(
            f"No selection fits in {limit:,} bytes as '{options.format}', which takes about "
            f"{overhead:,} with no member. Raise max_bytes."
        )
    return best.noting(bytes=most)


def _size(ensemble: PrunedEnsemble, data: SelectionData, options: Options) -> int:
    assert options.format is not None
    return Export.of(ensemble, options.format, data.given_rows).n_bytes
