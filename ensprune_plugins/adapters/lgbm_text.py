"""LightGBM's text model, to trees and back."""

import re
from typing import Any

import attrs
import numpy as np

from ensprune_core import Array, EnspruneError, NoNativeFormError, Tree

from .additive import bitset_of, codes_in
from .node_statistics import statistic

#: LightGBM reads any number up to this size as zero.
ZERO = float(np.float32(1e-35))
# The bits of `decision_type`.
_CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
_SPLIT_FIELDS = ["split_feature", "split_gain", "threshold", "decision_type", "left_child"]
_SPLIT_FIELDS += ["right_child", "internal_value", "internal_weight", "internal_count"]
_LEAF_FIELDS = ("leaf_value", "leaf_weight", "leaf_count")
Fields = dict[str, str]


def _fields(text: str) -> Fields:
    return dict(line.partition("=")[::2] for line in text.split("\n"))


@attrs.frozen
class Text:
    """A booster's text, up to its best iteration."""

    head: str
    blocks: list[str]
    tail: str

    @classmethod
    def of(cls, booster: Any, **options: int) -> "Text":
        return cls.parse(booster.model_to_string(**options))

    @classmethod
    def parse(cls, text: str) -> "Text":
        # An early LightGBM did not mark the end of the trees.
        body, *tail = re.split(r"(end of trees\n|\nfeature importances:)", text, maxsplit=1)
        head, *blocks = re.split(r"^Tree=\d+\n", body, flags=re.MULTILINE)
        return cls(head, blocks, "".join(tail))

    @property
    def header(self) -> Fields:
        return _fields(self.head)

    @property
    def width(self) -> int:
        return int(self.header["num_tree_per_iteration"])

    @property
    def objective(self) -> list[str]:
        """Its name, then settings such as `sqrt` and `sigmoid:1`."""
        return self.header.get("objective", "custom").split()

    @property
    def zero_is_missing(self) -> set[int]:
        """The features whose splits treat zero as a missing value."""
        feature, kind = map(self.split_numbers, ("split_feature", "decision_type"))
        return set(feature[kind & (_ZERO_IS_MISSING | _CATEGORICAL) == _ZERO_IS_MISSING].tolist())

    def setting(self, name: str) -> str:
        """A parameter of the training, or nothing if the text lacks it."""
        return "".join(re.findall(rf"(?m)^\[{name}: (.*)\]$", self.tail)[:1])

    @property
    def interactions(self) -> list[list[int]]:
        groups = re.findall(r"\[([^\[\]]*)\]", self.setting("interaction_constraints"))
        return [list(map(int, re.findall(r"\d+", group))) for group in groups]

    def category_columns(self, sizes: list[int]) -> list[int]:
        """The columns that had the dtype "category", given how many categories each had.

        LightGBM stores their lists in order, but not their positions. An ordered one counts as a
        number, and one that is too sparse to split on as neither, so the range of each feature's
        values has to tell.
        """

        def misfit(info: str, size: int) -> float:
            if info == "none":
                return 2
            values = np.array(info.strip("[]").split(":"), dtype=float)
            if values.max() >= size or (values % 1).any():
                return np.inf
            if not info.startswith("["):
                return 0
            return np.inf if values.min() < 0 else 1 if np.ptp(values) == size - 1 else 2

        # For each number of lists placed so far: the least misfit, and up to two ways to reach it.
        best: list[tuple[float, list[list[int]]]] = [(0, [[]]), *((np.inf, []) for _ in sizes)]
        infos = self.header["feature_infos"].split()
        for position, info in enumerate(infos):
            for placed in reversed(range(len(sizes))):
                cost = best[placed][0] + misfit(info, sizes[placed])
                ways = [[*way, position] for way in best[placed][1]]
                least, known = best[placed + 1]
                if cost <= least:
                    best[placed + 1] = cost, (known * (cost == least) + ways)[:2]
        cost, ways = best[-1]
        told = {tuple(i if infos[i] != "none" else -1 for i in way) for way in ways}
        if cost == np.inf or len(told) > 1:
            raise EnspruneError(
                "This LightGBM model does not record which of its columns were ordered categories. "
                "Prune it in Python on a data frame, and use the model that `save` writes."
            )
        return ways[0]

    def split_numbers(self, key: str) -> Array:
        """One integer field of every split, over all trees."""
        lines = re.findall(rf"(?m)^{key}=(.*)", "".join(self.blocks))
        return np.array(" ".join(lines).split(), dtype=int)

    def trees(self, scale: float) -> list[Tree]:
        width = self.width
        return [_read(_fields(block), i % width, scale) for i, block in enumerate(self.blocks)]

    def with_trees(self, trees: list[Tree], scale: float) -> str:
        # Each tree has the shrinkage of the one whose place it takes. LightGBM's `refit` reads it.
        rates = [_fields(block)["shrinkage"] for block in self.blocks]
        zero_is_missing = self.zero_is_missing
        blocks = [
            f"{_written(tree, scale, zero_is_missing)}shrinkage={rate}\n\n\n"
            for tree, rate in zip(trees, rates + rates[-1:] * len(trees), strict=False)
        ]
        rounds = f"[num_iterations: {len(trees) // self.width}]"
        return re.sub(r"\[num_iterations: \d+\]", rounds, self.with_blocks(blocks))

    def with_blocks(self, blocks: list[str]) -> str:
        """Without `tree_sizes`, with which LightGBM reads in threads, and dies of an error."""
        trees = "".join(f"Tree={i}\n{block}" for i, block in enumerate(blocks))
        return re.sub(r"(?m)^tree_sizes=.*\n", "", self.head) + trees + self.tail

    def check(self) -> None:
        """Refuse a text whose parts do not fit together. LightGBM trusts its counts and indices."""
        header = self.header
        n_classes = re.search(r"num_class:(\S*)", header.get("objective", ""))
        widths = {self.width, int(header["num_class"]), int(n_classes[1]) if n_classes else 1}
        fits = len(widths - {1} if self.objective == ["custom"] else widths) <= 1 <= self.width
        sizes = " ".join(str(len(f"Tree={i}\n{block}")) for i, block in enumerate(self.blocks))
        if header.get("tree_sizes", sizes) != sizes:
            raise EnspruneError(
                "Its trees are not those that its tree_sizes lists, so it is damaged. If you "
                "edited them, delete that line."
            )
        if not (fits and sizes and len(self.blocks) % self.width == 0 and self.tail):
            raise EnspruneError("Its trees do not fit its number of classes, so it is damaged.")
        for number, block in enumerate(self.blocks):
            if not _is_sound(block, int(header["max_feature_idx"]) + 1):
                raise EnspruneError(f"Tree {number} has parts that do not fit, so it is damaged.")


def _is_sound(text: str, n_features: int) -> bool:
    block = _fields(text.rstrip("\n"))
    n_leaves, n_sets = int(block["num_leaves"]), int(block["num_cat"])

    def numbers(key: str) -> Array:
        return np.array(block.get(key, "").split(), dtype=float)

    def within(indices: Array, start: int, stop: int) -> bool:
        return bool(((indices >= start) & (indices < stop)).all())

    if n_leaves == 1 or block.get("is_linear", "0") != "0":
        return len(numbers("leaf_value")) == n_leaves and (n_leaves == 1 or "leaf_const" in block)
    sizes = dict.fromkeys(_SPLIT_FIELDS, n_leaves - 1) | dict.fromkeys(_LEAF_FIELDS, n_leaves)
    children, ends = np.r_[numbers("left_child"), numbers("right_child")], numbers("cat_boundaries")
    return (
        len(block) == text.rstrip("\n").count("\n") + 1
        and all(len(block[key].split()) == size for key, size in sizes.items() if key in block)
        and within(numbers("split_feature"), 0, n_features)
        and np.array_equal(np.sort(children), np.r_[-n_leaves:0, 1 : n_leaves - 1])
        and within(numbers("threshold")[numbers("decision_type") % 2 == _CATEGORICAL], 0, n_sets)
        and len(ends) == n_sets + bool(n_sets)
        and (np.diff(np.r_[0, ends, len(numbers("cat_threshold"))]) >= 0).all()
    )


def _read(block: Fields, column: int, scale: float) -> Tree:
    """The splits keep their numbers, and the leaves follow them."""
    n_splits = int(block["num_leaves"]) - 1

    def numbers(key: str, dtype: type = float) -> Array:
        return np.array(block.get(key, "").split(), dtype=dtype)

    def per_node(of_splits: Array, of_leaves: Array | None = None, fill: int = 0) -> Array:
        nodes = np.full(
            2 * n_splits + 1, fill, dtype=of_splits.dtype if of_leaves is None else float
        )
        nodes[: len(of_splits)] = of_splits
        if of_leaves is not None:
            nodes[n_splits : n_splits + len(of_leaves)] = of_leaves
        return nodes

    sides = (numbers(key, int) for key in ("left_child", "right_child"))
    children = [per_node(np.where(s < 0, n_splits + ~s, s), fill=-1) for s in sides]
    feature = numbers("split_feature", int)
    threshold = numbers("threshold")
    kind = numbers("decision_type", int)
    categories = {}
    if len(categorical := np.flatnonzero(kind & _CATEGORICAL)):
        words = np.split(numbers("cat_threshold", int), numbers("cat_boundaries", int)[1:-1])
        categories = {int(node): codes_in(words[int(threshold[node])]) for node in categorical}
    # Unless a split has a rule for it, NaN is read as zero.
    has_rule = kind & (_ZERO_IS_MISSING | _NAN_IS_MISSING) > 0
    missing_left = np.where(has_rule, kind & _DEFAULT_LEFT > 0, threshold >= 0)
    missing_left[categorical] = False
    outside_zero = np.where(threshold < 0, np.nextafter(-ZERO, -1), ZERO)
    count = per_node(numbers("internal_count"), numbers("leaf_count"))
    weight = per_node(numbers("internal_weight"), numbers("leaf_weight"))
    return Tree(
        values=per_node(np.empty(0), numbers("leaf_value") * scale)[:, None],
        nodes=2 * n_splits + 1,
        column=column,
        children=np.column_stack(children),
        feature=per_node(feature),
        threshold=per_node(np.where(np.abs(threshold) <= ZERO, outside_zero, threshold)),
        missing_left=per_node(missing_left),
        categories=categories,
        gain=per_node(numbers("split_gain")),
        weight=weight if weight.any() else count,
        count=count,
    )


def _written(tree: Tree, scale: float, zero_is_missing: set[int]) -> str:
    tree = tree.compact()
    assert tree.children is not None
    leaves, splits = tree.is_leaf, ~tree.is_leaf
    number = np.where(leaves, -leaves.cumsum(), splits.cumsum() - 1)
    rule = np.where(np.isin(tree.feature, list(zero_is_missing)), _ZERO_IS_MISSING, _NAN_IS_MISSING)
    kind, threshold = rule + _DEFAULT_LEFT * tree.missing_left, tree.threshold.clip(-1e300, 1e300)
    bitsets: list[Array] = []
    for node, codes in sorted(tree.categories.items()):
        if tree.missing_left[node]:
            raise NoNativeFormError("LightGBM sends a missing category right at every split.")
        kind[node], threshold[node] = _CATEGORICAL + _NAN_IS_MISSING, len(bitsets)
        bitsets.append(bitset_of(codes, codes.max(initial=0) // 32 + 1))
    values, weight = tree.values[:, 0] / scale, statistic(tree, "weight")
    count = np.ceil(statistic(tree, "count")).astype(int)
    fields: dict[str, Any] = {
        "num_leaves": leaves.sum(),
        "num_cat": len(bitsets),
        "split_feature": tree.feature[splits],
        "split_gain": statistic(tree, "gain")[splits],
        "threshold": threshold[splits],
        "decision_type": kind[splits],
        "left_child": number[tree.children[splits, 0]],
        "right_child": number[tree.children[splits, 1]],
        "leaf_value": values[leaves],
        "leaf_weight": weight[leaves],
        "leaf_count": count[leaves],
        "internal_value": values[splits],
        "internal_weight": weight[splits],
        "internal_count": count[splits],
    }
    if bitsets:
        fields["cat_boundaries"] = np.cumsum([0, *map(len, bitsets)])
        fields["cat_threshold"] = np.concatenate(bitsets)
    fields["is_linear"] = 0
    return "".join(f"{k}={' '.join(map(repr, np.ravel(v).tolist()))}\n" for k, v in fields.items())
