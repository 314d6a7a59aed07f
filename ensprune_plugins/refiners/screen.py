"""A rough look at every tree at once, to shortlist those worth a close look."""

import numpy as np

from ensprune_core import Array, shares

from .student import Student

_CELLS = 3_000_000


class Screen:
    """`Student.gain` for all members, on a sample of the rows, as one sparse product a column."""

    def __init__(self, student: Student, max_nodes: int | None, rng: np.random.Generator) -> None:
        from scipy.sparse import csc_array

        members, weights = student.pool.members, student.weights.astype(float)
        count = min(len(weights), max(500, _CELLS // sum(map(len, members))))
        self.student = student
        self.rows = np.sort(rng.choice(len(weights), count, p=shares(weights)))
        by_columns: dict[tuple[int, int], list[tuple[int, int, Array]]] = {}
        for index, member in enumerate(members):
            for tree, at in zip(member, student.reached[index], strict=True):
                at = at[self.rows] if max_nodes is None else tree.cut(max_nodes)[1][at[self.rows]]
                hit = np.bincount(at) > 0
                group = by_columns.setdefault((tree.columns.start, tree.columns.stop), [])
                group.append((index, int(hit.sum()), (hit.cumsum() - 1)[at]))
        self.groups = []
        for columns, group in by_columns.items():
            owners, sizes, reached = map(np.array, zip(*group, strict=True))
            leaves = (reached + (sizes.cumsum() - sizes)[:, None]).T.ravel()
            ones = np.ones(len(leaves), student.target.dtype)
            lands = csc_array(
                (ones, leaves, np.arange(count + 1) * len(group)), shape=(sizes.sum(), count)
            )
            self.groups.append(
                (slice(*columns), lands, np.bincount(leaves), np.repeat(owners, sizes))
            )

    def gains(self) -> Array:
        residual = self.student.unexplained()[self.rows] / self.student.units
        gains = np.zeros(len(self.student.pool.members))
        for columns, lands, mass, owner in self.groups:
            sums = lands @ residual[:, columns]
            gains += np.bincount(
                owner, np.einsum("ld,ld->l", sums, sums) / (mass + self.student.ridge), len(gains)
            )
        return gains
