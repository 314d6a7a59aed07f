"""Selections as JSON."""

from typing import Any

import attrs
import numpy as np

from ..values import Selection, Tree
from ..values.selection import Path


def plain(value: Any) -> Any:
    """For `json.dumps(default=...)`: numpy's values as Python's."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def selection_to_json(selection: Selection, complete: bool) -> dict[str, Any]:
    """With `complete`, the whole ordering and any new leaves go in too."""
    document: dict[str, Any] = {
        "indices": selection.indices,
        "weights": selection.weights,
        "intercept": selection.intercept,
        "details": selection.details,
    }
    if (path := selection._path) is not None:
        path.reach(len(path.whole) if complete else 0)
        steps = [selection_to_json(s, False) if isinstance(s, Selection) else s for s in path.steps]
        document["path"] = {"whole": selection_to_json(path.whole, False), "steps": steps}
    if complete and selection.trees is not None:
        document["trees"] = [
            [attrs.asdict(attrs.evolve(tree, priority=None), recurse=False) for tree in member]
            for member in selection.trees
        ]
    return document


def selection_from_json(document: dict[str, Any]) -> Selection:
    path = trees = None
    if "path" in document:
        steps = [
            s if isinstance(s, int) else selection_from_json(s) for s in document["path"]["steps"]
        ]
        path = Path(selection_from_json(document["path"]["whole"]), steps)
    if "trees" in document:
        trees = [[_tree(**tree) for tree in member] for member in document["trees"]]
    return Selection(
        document["indices"],
        document["weights"],
        intercept=document["intercept"],
        details=document["details"],
        trees=trees,
        path=path,
    )


def _tree(values: Any, children: Any, **rest: Any) -> Tree:
    return Tree(values=np.array(values), children=children and np.array(children), **rest)
