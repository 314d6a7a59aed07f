"""Pruners that keep one member of each cluster."""

from collections.abc import Iterator

import attrs
import numpy as np

from ensprune_core import Array, Judge, PoolOutputs, Pruner, Selection, blocks

from ..measures.pairwise import DoubleFault
from .common import best_of, fifth


@attrs.define(kw_only=True)
class ClusterHierarchical(Pruner):
    """Clusters members by shared errors, and keeps of each the one farthest from the others.

    With no size, the tree is cut where the loss is lowest.
    """

    tasks = ("classification",)
    reference = "Giacinto, Roli and Fumera 2000"
    reading = "the distance (1 - double fault), complete linkage and the cut"
    cost = "L²N"

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        levels = np.array(list(_levels(1 - DoubleFault().matrix(outputs), judge)))[::-1]
        level = size - 1 if size else judge.rounded(judge.losses(levels)).argmin()
        return Selection(best_of(levels[level], size, judge))


def _levels(distance: Array, judge: Judge) -> Iterator[Array]:
    """The representatives, as a mask, for L clusters down to one."""
    from scipy.cluster.hierarchy import linkage

    size, ranking = len(distance), judge.ranking
    chosen = np.ones(size, dtype=bool)
    yield chosen.copy()
    if size == 1:
        return
    # In order of merit, so that tied merges do not depend on the order of the pool.
    merges = linkage(distance[np.ix_(ranking, ranking)][np.triu_indices(size, 1)], "complete")
    clusters = dict(enumerate(np.eye(size, dtype=bool)[ranking]))
    for number, (left, right, *_) in enumerate(merges, start=size):
        inside = clusters[number] = clusters.pop(int(left)) | clusters.pop(int(right))
        chosen[inside] = False
        chosen[judge.best(-(distance @ ~inside), inside)] = True
        yield chosen.copy()


@attrs.define(kw_only=True)
class ClusterKMeans(Pruner):
    """Runs k-means on the members' outputs, and keeps the best member of each cluster."""

    reference = "Lazarevic and Obradovic 2001"
    reading = "one member a cluster; the paper thins each cluster while accuracy holds"
    cost = "L²NC"

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        from sklearn.cluster import KMeans
        from threadpoolctl import threadpool_limits

        points = _coordinates(outputs)[judge.ranking]
        distinct = len(np.unique(points, axis=0))
        kmeans = KMeans(
            min(size or fifth(outputs), distinct), random_state=int(rng.integers(2**31))
        )
        with threadpool_limits(1):  # Its sums, and so its ties, vary with the number of threads.
            clusters = kmeans.fit_predict(points)
        return Selection(judge.ranking[np.sort(np.unique(clusters, return_index=True)[1])])


def _coordinates(outputs: PoolOutputs) -> Array:
    """L points in L dimensions, as far apart as the members' flattened outputs are."""
    gram = np.zeros((outputs.n_members,) * 2)
    for rows in blocks(outputs.n_rows, outputs.n_members * max(1, outputs.n_classes), 1 << 20):
        part = outputs.rows(rows)
        soft = part.soft
        flat = ((soft - soft[0]) * np.sqrt(part.row_weights)[:, None]).reshape(len(gram), -1)
        gram += flat @ flat.T
    values, vectors = np.linalg.eigh(gram)
    lengths = np.diag(gram)
    # Equal members get exactly the same point, that of the first of them.
    first = (lengths[:, None] + lengths - 2 * gram <= 1e-12 * lengths.max()).argmax(axis=1)
    return np.asarray((vectors * np.sqrt(values.clip(0)))[first])
