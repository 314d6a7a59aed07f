"""Plain majority votes, counted 64 rows at a time."""

import functools
from collections.abc import Iterator

import numpy as np

from ..interfaces import Judge, Tally
from ..values import Array, blocks

_CHUNK_ROWS = 1 << 15
_CACHE_BYTES = 1 << 29
_BLOCK_WORDS = 1 << 15  # Small enough that the counters stay in the processor's cache.


def pack(bits: Array) -> Array:
    """Pack the last axis into 64-bit words, padded with zeros."""
    packed = np.packbits(bits, axis=-1)
    words = np.zeros((*packed.shape[:-1], -(-packed.shape[-1] // 8) * 8), dtype=np.uint8)
    words[..., : packed.shape[-1]] = packed
    return words.view(np.uint64)


def popcount(words: Array) -> Array:
    """The set bits under each entry of the first axis."""
    return np.asarray(np.bitwise_count(words).reshape(len(words), -1).sum(axis=1, dtype=np.int32))


class BitJudge(Judge):
    """The error of an unweighted vote on unweighted rows."""

    @functools.cached_property
    def fallback(self) -> int:
        """The class of a row on which nobody votes."""
        return int(self.outputs.prior.argmax())

    @functools.cached_property
    def _cache(self) -> dict[int, tuple[Array, Array]]:
        return {}

    def chunks(self) -> Iterator[tuple[slice, Array, Array]]:
        """For each chunk of rows: the (L, C, words) votes and the (C, words) true classes."""
        outputs = self.outputs
        for rows in blocks(outputs.n_rows, 1, _CHUNK_ROWS):
            packed = self._cache.get(rows.start) or self._packed(rows)
            if rows.stop * outputs.n_members * outputs.n_classes <= 8 * _CACHE_BYTES:
                self._cache[rows.start] = packed
            yield rows, *packed

    def _packed(self, rows: slice) -> tuple[Array, Array]:
        outputs, classes = self.outputs, range(self.outputs.n_classes)
        votes = np.stack([pack(outputs.labels[:, rows] == c) for c in classes], axis=1)
        if outputs.unseen is not None:
            votes &= pack(outputs.unseen[:, rows])[:, None]
        return votes, np.stack([pack(outputs.y[rows] == c) for c in classes])

    def losses(self, subsets: Array) -> Array:
        sizes = subsets.sum(axis=1)
        order = np.argsort(-sizes, kind="stable")
        members = np.argsort(~subsets[order], axis=1, kind="stable")[:, : sizes.max()]
        right = np.zeros(len(subsets))
        for rows, votes, truth in self.chunks():
            for block in blocks(len(order), truth.size, _BLOCK_WORDS):
                counts = _count_votes(votes, members[block], sizes[order[block]])
                is_right, most = _right_rows(counts, truth, self.fallback)
                if self.tie_breakers is not None:
                    is_right &= ~(tied := _tied_rows(counts, most, truth))
                    own = members[block], sizes[order[block]]
                    right[order[block]] += self._ties_won(tied, *own, rows.start)
                right[order[block]] += popcount(is_right)
        return (self.outputs.n_rows - right) / self.outputs.n_rows

    def _ties_won(self, tied: Array, members: Array, sizes: Array, first_row: int) -> Array:
        """For each subset, largest first: in how many of its tied rows the true class wins."""
        assert self.tie_breakers is not None
        subset, row = np.nonzero(np.unpackbits(tied.view(np.uint8), axis=1))
        outputs, row, voting = self.outputs, row + first_row, self.outputs.voting
        sums = np.zeros((len(row), outputs.n_classes))
        for step in range(sizes[0]):
            count = subset.searchsorted(np.count_nonzero(sizes > step))
            cell = members[subset[:count], step], row[:count]
            weights = (1 + 1e-6 * self.tie_breakers[cell[0]]) * (voting is None or voting[cell])
            sums[np.arange(count), outputs.labels[cell].clip(max=outputs.n_classes - 1)] += weights
        return np.bincount(subset, sums.argmax(axis=1) == outputs.y[row], len(tied))

    def tally(self) -> Tally:
        return _BitTally(self)

    def _member_losses(self) -> Array:
        wrong, cast = np.zeros((2, self.outputs.n_members))
        for _, votes, truth in self.chunks():
            wrong += popcount(votes & ~truth)
            cast += popcount(votes)
        if (outputs := self.outputs).abstains:  # No answer is a wrong one.
            seen = outputs.n_rows if outputs.unseen is None else outputs.unseen.sum(axis=1)
            wrong, cast = wrong + seen - cast, np.zeros_like(cast) + seen
        return np.divide(wrong, cast, out=np.ones_like(wrong), where=cast > 0)


def _count_votes(votes: Array, members: Array, sizes: Array) -> Array:
    """Add up the votes of subsets, largest first, as (binary digits, subsets, C, words)."""
    digits = np.zeros((int(sizes[0]).bit_length(), len(sizes), *votes.shape[1:]), dtype=np.uint64)
    for step in range(sizes[0]):
        growing = np.count_nonzero(sizes > step)
        carry = votes[members[:growing, step]]
        for digit in digits[: (step + 1).bit_length(), :growing]:
            overflow = digit & carry
            digit ^= carry
            carry = overflow
    return digits


def _right_rows(counts: Array, truth: Array, fallback: int) -> tuple[Array, Array]:
    """(subsets, words) set where the first class with the most votes is true, and those votes."""
    most = np.zeros_like(counts[:, :, 0])
    right = np.tile(truth[fallback], (counts.shape[1], 1))
    for c, is_true in enumerate(truth):
        differs = counts[:, :, c] ^ most
        leads = np.zeros_like(right)
        for digit, differing in zip(counts[:, :, c], differs, strict=True):
            leads ^= (leads ^ digit) & differing  # The highest digit that differs decides.
        most ^= differs & leads
        right ^= (right ^ is_true) & leads
    return right, most


def _tied_rows(counts: Array, most: Array, truth: Array) -> Array:
    """(subsets, words) set where the true class shares the most votes with another."""
    leads = ~np.bitwise_or.reduce(counts ^ most[:, :, None], axis=0)
    own, other = (np.bitwise_or.reduce(leads & side, axis=1) for side in (truth, ~truth))
    return np.asarray(own & other & np.bitwise_or.reduce(most, axis=0))


class _BitTally(Tally):
    def __init__(self, judge: BitJudge) -> None:
        outputs = judge.outputs
        super().__init__(outputs.n_members)
        self._judge, self._outputs, self._n_classes = judge, outputs, outputs.n_classes
        self._classes = np.arange(outputs.n_classes, dtype=np.int32)[:, None]
        # votes * C + (C - 1 - class): the largest key is the winner, ties to the lowest class.
        self._keys = np.repeat(self._classes[::-1], outputs.n_rows, axis=1)

    def _count(self, member: int, sign: int) -> None:
        cast = self._outputs.labels[member] == self._classes
        if self._outputs.unseen is not None:
            cast &= self._outputs.unseen[member]
        self._keys += cast * np.int32(sign * self._n_classes)

    def _winner(self, top: Array) -> Array:
        last = self._n_classes - 1
        return np.where(top > last, last - top % self._n_classes, self._judge.fallback)

    def vote(self) -> Array:
        return self._winner(self._keys.max(axis=0))

    def loss(self) -> float:
        return float(np.mean(self.vote() != self._outputs.y))

    def losses_if_added(self, among: Array | None = None) -> Array:
        top = self._keys.max(axis=0)
        wrong = self._winner(top) != self._outputs.y
        takes_lead = self._keys > top - self._n_classes
        errors = np.full(self._outputs.n_members, float(wrong.sum()))
        for rows, votes, truth in self._judge.chunks():
            leads, was_wrong = pack(takes_lead[:, rows]), pack(wrong[rows])
            errors += popcount(votes & (leads & ~truth & ~was_wrong))
            errors -= popcount(votes & (leads & truth & was_wrong))
        return np.asarray(errors / self._outputs.n_rows)
