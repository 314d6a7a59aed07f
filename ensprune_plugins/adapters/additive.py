"""What the adapters of all boosting libraries share: a round is a member, and rounds add up."""

import abc
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from ensprune_core import (
    Array,
    EnspruneError,
    PoolAdapter,
    PoolInfo,
    PoolOutputs,
    Selection,
    Tree,
    TreeEnsemble,
    TreePool,
)

from .node_statistics import with_split_values
from .onnx import through_trees
from .training_rows import TELLING_MEMBERS, Leaves, fills_leaves

Rounds = Sequence[Sequence[Tree]]
#: Neighbouring rounds have much the same leaves, so it takes more trees than of a forest.
_TELLING_TREES = 64


class BoostingAdapter(PoolAdapter):
    """A subclass reads its library's trees, routes rows through them, and writes a model."""

    @abc.abstractmethod
    def read_trees(self, model: Any) -> TreeEnsemble:
        """The model's rounds. They lack splits where a `Tree` cannot hold those."""

    @abc.abstractmethod
    def apply(self, model: Any, trees: TreeEnsemble, X: Any) -> Sequence[Array]:
        """For each tree, the position that each row reaches, by the library's own routing."""

    @abc.abstractmethod
    def write_trees(self, model: Any, rounds: Rounds, indices: Array | None) -> Any:
        """A model of these rounds and the old `stored_intercept`.

        With `indices`, they are those rounds of `model`, possibly cut, with new leaves.
        """

    def stored_intercept(self, model: Any, trees: TreeEnsemble) -> Array:
        """The part of the intercept that the library keeps outside its trees."""
        return trees.intercept

    def is_forest(self, model: Any) -> bool:
        """Whether the rounds are a random forest's trees, each scaled to its part of their mean."""
        return False

    def row_weights(self, link: str, scores: Array) -> Array:
        """What training rows with these scores added to the size of their leaves in a round."""
        return np.ones(scores.shape, bool)

    def to_trees(self, model: Any) -> TreeEnsemble | None:
        trees = self.read_trees(model)
        return trees if all(tree.has_splits for tree in trees) else None

    def from_trees(self, model: Any, trees: TreeEnsemble) -> Any:
        return self._write(model, self.read_trees(model), trees.members, trees.intercept, None)

    def trees(self, model: Any) -> TreePool:
        trees = self.read_trees(model)
        members = trees.members
        if all(tree.has_splits for tree in trees):
            members = by_round(with_split_values(list(trees)), members)
        return TreePool(
            members=members,
            apply=lambda X: by_round(self.apply(model, trees, X), members),
            classification=trees.classes is not None,
            intercept=trees.intercept,
            link=trees.link,
            monotone=trees.monotone,
        )

    def nodes(self, model: Any) -> Array:
        return np.array([sum(t.nodes for t in member) for member in self.read_trees(model).members])

    def outputs(self, model: Any, X: Any, probabilities: bool) -> PoolOutputs:
        trees = self.read_trees(model)
        reached = by_round(self.apply(model, trees, X), trees.members)
        scores = np.zeros((len(reached), len(reached[0][0]), len(trees.intercept)))
        for score, member, positions in zip(scores, trees.members, reached, strict=True):
            for tree, at in zip(member, positions, strict=True):
                score[:, tree.columns] += tree.values.take(at, axis=0)
        return PoolOutputs(
            classes=trees.classes,
            scores=scores,
            intercept=trees.intercept,
            link=trees.link,
            averaged=self.is_forest(model),
        )

    def subset(self, model: Any, selection: Selection) -> Any:
        old = self.read_trees(model)
        size = len(old.members)
        stages = np.zeros(size) if self.is_forest(model) else None
        whole = Selection(range(size), np.ones(size), intercept=old.intercept, stages=stages)
        selection = selection.within(whole)
        members = selection.trees or [old.members[i] for i in selection.indices]
        rounds = [
            [attrs.evolve(tree, values=tree.values * weight) for tree in member]
            for member, weight in zip(members, selection.weights, strict=True)
        ]
        return self._write(model, old, rounds, np.asarray(selection.intercept), selection.indices)

    def trained_on(self, model: Any, X: Any, in_order: bool) -> bool | None:
        if in_order:
            return None
        info = self.describe(model)
        width = info.n_targets if info.classes is None else len(info.classes) - 1
        size = min(info.size, max(TELLING_MEMBERS, _TELLING_TREES // width))
        return fills_leaves(self._leaves(self.subset(model, Selection(range(size))), X)) or None

    def to_onnx(self, model: Any, X: Any) -> Any:
        return through_trees(self, model, X)

    def _leaves(self, model: Any, X: Any) -> Iterator[Leaves]:
        trees, is_forest = self.read_trees(model), self.is_forest(model)
        reached = by_round(self.apply(model, trees, X), trees.members)
        total = np.tile(trees.intercept.astype(np.float32), (len(reached[0][0]), 1))
        for member, positions in zip(trees.members, reached, strict=True):
            weights = self.row_weights(trees.link, total)
            for tree, at in zip(member, positions, strict=True):
                if len(own := tree.count if len(tree.count) else tree.weight):
                    yield Leaves(at, weights[:, tree.column], own * tree.is_leaf)
                if not is_forest:
                    total[:, tree.columns] += tree.values.take(at, axis=0)

    def _write(
        self, model: Any, old: TreeEnsemble, rounds: Rounds, intercept: Array, indices: Array | None
    ) -> Any:
        # A change of intercept goes into the leaves, which works in every library: into the first
        # round's or, so that each tree of a forest stays a model of its own, into all.
        carriers = len(rounds) if self.is_forest(model) else 1
        trees = []
        for position, member in enumerate(rounds):
            shift = (
                (intercept - self.stored_intercept(model, old)) * (position < carriers) / carriers
            )
            for tree in member:
                trees.append(attrs.evolve(tree, values=tree.values + shift[tree.columns]))
                shift[tree.columns] = 0
        trees = with_split_values(trees) if all(tree.has_splits for tree in trees) else trees
        return self.write_trees(model, by_round(trees, rounds), indices)


def boosting_info(
    size: int, classes: Array | None, features: Any, monotone: bool = False, **traits: Any
) -> PoolInfo:
    """A refiner's new leaves could break `monotone` constraints, so it gets no such model."""
    if classes is not None and len(classes) < 2:
        raise EnspruneError(
            f"This booster was trained on the single class {classes.tolist()}, so it has "
            "nothing to tell apart. Train it on rows of two or more classes."
        )
    return PoolInfo(
        size=size,
        classes=classes,
        fusion="sum",
        additive=True,
        trees=not monotone,
        monotone=monotone,
        features=None if features is None else tuple(features),
        **traits,
    )


def loss_named(name: object, power: Any = None, quantile: Any = None) -> str | None:
    """The objective for a library's name of its loss, with that loss's setting."""
    name = name.lower() if isinstance(name, str) else ""
    if "rank" in name:
        return "ndcg"
    if "tweedie" in name:
        return f"tweedie-deviance(power={float(power or 1.5):g})"
    if name in ("quantile", "reg:quantileerror"):
        return f"pinball(quantile={float(quantile or 0.5):g})"
    known = {"poisson": "poisson-deviance", "gamma": "gamma-deviance"}
    known |= dict.fromkeys(("absolute", "l1", "mae"), "mae")
    return next((loss for word, loss in known.items() if word in name), None)


def by_round(items: Sequence[Any], rounds: Rounds) -> list[list[Any]]:
    """Group one item per tree as the trees are grouped."""
    each = iter(items)
    return [[next(each) for _ in member] for member in rounds]


def by_tree(positions: Array) -> list[Array]:
    """From positions of shape (n_samples, ...) to one contiguous array per tree."""
    return list(np.ascontiguousarray(positions.reshape(len(positions), -1).T, dtype=np.int32))


def after_splits(leaves: Array, trees: TreeEnsemble) -> list[Array]:
    """`by_tree` for the leaf numbers of trees that list their splits before their leaves."""
    offsets = [np.count_nonzero(~tree.is_leaf) for tree in trees]
    return by_tree(leaves.reshape(len(leaves), -1) + np.array(offsets, dtype=np.int32))


def two_columns(prediction: Any, classifies: bool) -> Array:
    """A booster's prediction, with a binary one widened to both classes."""
    prediction = np.asarray(prediction, dtype=float)
    if classifies and prediction.ndim == 1:
        return np.column_stack([1 - prediction, prediction])
    return np.asarray(prediction)


def codes_in(bitset: Array) -> Array:
    """The positions of the set bits in some 32-bit words."""
    return np.flatnonzero(np.unpackbits(bitset.astype("<u4").view(np.uint8), bitorder="little"))


def bitset_of(codes: Array, n_words: int) -> Array:
    bits = np.zeros(32 * n_words, dtype=bool)
    bits[codes] = True
    return np.packbits(bits, bitorder="little").view("<u4")


def unsupported(model: str, why: str) -> EnspruneError:
    return EnspruneError(
        f"{model} cannot be pruned: {why}. Train it without that, or pass predictions to select."
    )
