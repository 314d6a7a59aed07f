"""Judges for any fusion rule and objective."""

import functools
from collections.abc import Sequence

import attrs
import numpy as np

from ..interfaces import Judge, Tally
from ..values import Array, Selection, blocks
from ..values.selection import inherited_weights

_BLOCK_CELLS = 1 << 18


class FusingJudge(Judge):
    """Fuses each subset afresh, which works for any rule."""

    def prediction(self, members: Sequence[int] | Array) -> Array:
        indices, counts = np.unique(members, return_counts=True)
        whole = self.outputs.cached("whole", lambda: self.outputs.whole)
        weights = inherited_weights(whole, indices, counts)
        return self.fusion.checked_fuse(self.outputs.take(Selection(indices, weights)))

    def loss(self, members: Sequence[int] | Array) -> float:
        return float(self.objective.checked_losses(self.outputs, self.prediction(members)[None])[0])

    def losses(self, subsets: Array) -> Array:
        return np.array([self.loss(np.flatnonzero(subset)) for subset in subsets])

    def tally(self) -> Tally:
        return _FusingTally(self)

    def _member_losses(self) -> Array:
        losses = np.full(self.outputs.n_members, np.nan)
        for member in range(len(losses)):
            own = self.outputs.take(Selection([member]))
            if own.unseen is not None:
                own = attrs.evolve(own.rows(own.unseen[0]), unseen=None)
            if own.n_rows and own.row_weights.any():
                losses[member] = self.objective.loss(own, self.fusion.checked_fuse(own))
        known = np.isfinite(losses)
        return np.where(known, losses, losses[known].max(initial=0) + 1)


class _FusingTally(Tally):
    def __init__(self, judge: FusingJudge) -> None:
        super().__init__(judge.outputs.n_members)
        self._judge = judge

    def _count(self, member: int, sign: int) -> None:
        """`members` is all the state there is."""

    def loss(self) -> float:
        return self._judge.loss(self.members)

    def vote(self) -> Array:
        return np.asarray(self._judge.prediction(self.members).argmax(axis=1))

    def losses_if_added(self, among: Array | None = None) -> Array:
        losses = np.full(len(self.free), np.inf)
        for member in range(len(losses)) if among is None else np.flatnonzero(among):
            losses[member] = self._judge.loss([*self.members, int(member)])
        return losses


class SummingJudge(FusingJudge):
    """Keeps running sums, for rules that take a weighted mean."""

    @functools.cached_property
    def mass(self) -> Array:
        """How much each member counts: (L, N) under a mask, else (L, 1)."""
        weights = self.outputs.member_weights[:, None] / self.outputs.member_weights.max()
        return np.asarray(weights if (voting := self.outputs.voting) is None else weights * voting)

    @functools.cached_property
    def terms(self) -> Array:
        """(L, N, K) what each member adds to the sum."""
        outputs = self.outputs
        if self.fusion.averages == "labels":
            outputs = attrs.evolve(outputs, probabilities=None)
        return outputs.soft if (self.mass == 1).all() else outputs.soft * self.mass[:, :, None]

    def mean(self, sums: Array, mass: Array) -> Array:
        """The predictions that (M, N, K) sums stand for."""
        means = sums / np.where(mass > 1e-12, mass, np.inf)[..., None]
        if (silent := mass <= 1e-12).any():
            means += silent[..., None] * self.outputs.prior
        return means if self.outputs.n_classes else means[..., 0]

    def losses_of(self, sums: Array, mass: Array) -> Array:
        return self.objective.checked_losses(self.outputs, self.mean(sums, mass))

    def losses(self, subsets: Array) -> Array:
        flat = self.terms.reshape(len(self.terms), -1)
        losses = np.empty(len(subsets))
        for block in blocks(len(subsets), flat.shape[1], 1 << 22):
            chosen = subsets[block].astype(flat.dtype)
            if self.tie_breakers is not None:
                chosen = chosen * (1 + 1e-9 * self.tie_breakers)
            sums = (chosen @ flat).reshape(-1, *self.terms.shape[1:])
            losses[block] = self.losses_of(sums, chosen @ self.mass)
        return losses

    def tally(self) -> Tally:
        return _SummingTally(self)

    def _member_losses(self) -> Array:
        return self.tally().losses_if_added() if self.mass.all() else super()._member_losses()


class _SummingTally(Tally):
    def __init__(self, judge: SummingJudge) -> None:
        super().__init__(judge.outputs.n_members)
        self._judge = judge
        self._sums = np.zeros(judge.terms.shape[1:])
        self._mass = np.zeros(judge.mass.shape[1])

    def _count(self, member: int, sign: int) -> None:
        terms, mass = self._judge.terms, self._judge.mass
        if sign > 0:
            self._sums += terms[member]
            self._mass += mass[member]
        else:  # Subtracting would leave rounding errors behind, and those would break ties.
            self._sums = terms[self.members].sum(axis=0, dtype=float)
            self._mass = mass[self.members].sum(axis=0)

    def loss(self) -> float:
        return float(self._judge.losses_of(self._sums[None], self._mass[None])[0])

    def vote(self) -> Array:
        return np.asarray(self._judge.mean(self._sums, self._mass).argmax(axis=-1))

    def losses_if_added(self, among: Array | None = None) -> Array:
        judge = self._judge
        members = np.arange(len(self.free)) if among is None else np.flatnonzero(among)
        losses = np.full(len(self.free), np.inf)
        if judge.objective.counts_errors and judge.outputs.n_classes > 1 and self._mass.all():
            losses[members] = self._errors_if_added(members)
            return losses
        for block in blocks(len(members), self._sums.size, _BLOCK_CELLS):
            some = members[block]
            losses[some] = judge.losses_of(
                self._sums + judge.terms[some], self._mass + judge.mass[some]
            )
        return losses

    def _errors_if_added(self, members: Array) -> Array:
        """One more member adds at most 1 to a class, so only closer rows are looked at again."""
        outputs = self._judge.outputs
        ranked = np.sort(self._sums, axis=1)
        close = np.flatnonzero(ranked[:, -1] - ranked[:, -2] <= 1.05)
        wrong = outputs.row_weights * (self._sums.argmax(axis=1) != outputs.y)
        errors = np.full(len(members), wrong.sum() - wrong[close].sum())
        sums, y, weights = self._sums[close], outputs.y[close], outputs.row_weights[close]
        for block in blocks(len(members), self._sums.size, _BLOCK_CELLS):
            added = sums + self._judge.terms[members[block]].take(close, axis=1)
            errors[block] += (added.argmax(axis=2) != y) @ weights
        return np.asarray(errors / outputs.row_weights.sum())
