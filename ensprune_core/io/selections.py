"""Selections as JSON."""

from typing import Any

import attrs
import numpy as np

from ..migrations.selections import upgraded_selection
from ..trees.structure import why_malformed
from ..values import EnspruneError, Selection, Tree
from ..values.blend import Blend
from ..values.selection import Path


def plain(value: Any) -> Any:
    """For `json.dumps(default=...)`: numpy's values as Python's."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def selection_to_json(selection: Selection, complete: bool) -> dict[str, Any]:
    """With `complete`, the whole ordering, any new leaves and what the rule learned go in too."""
    document: dict[str, Any] = {
        "indices": selection.indices,
        "weights": selection.weights,
        "intercept": selection.intercept,
        "details": selection.details,
        "pool_size": selection.pool_size,
        "refit": selection.refit and attrs.asdict(selection.refit),
        "stages": selection.stages,
        "tolerance_met": selection.tolerance_met,
    }
    if selection.front:
        document["front"] = [own.indices for own in selection.front]
    if (path := selection._path) is not None:
        path.reach(len(path.whole if complete else selection))
        steps = [selection_to_json(s, False) if isinstance(s, Selection) else s for s in path.steps]
        document["path"] = {"whole": selection_to_json(path.whole, False), "steps": steps}
    if selection.blend is not None:
        document["blend"] = _blend_to_json(selection.blend, complete)
    if complete and selection.trees is not None:
        document["trees"] = [list(map(_tree_to_json, member)) for member in selection.trees]
    return document


def selection_from_json(document: dict[str, Any]) -> Selection:
    fields = dict(upgraded_selection(document))
    if path := fields.get("path"):
        steps = [s if isinstance(s, int) else selection_from_json(s) for s in path["steps"]]
        fields["path"] = Path(selection_from_json(path["whole"]), steps)
    fields["front"] = [Selection(indices) for indices in fields.get("front", ())]
    if "trees" in fields:
        fields["trees"] = [list(map(_tree_from_json, member)) for member in fields["trees"]]
    if "blend" in fields:
        fields["blend"] = _blend_from_json(fields["blend"])
    known = {field.alias for field in attrs.fields(Selection)}
    return Selection(**{name: value for name, value in fields.items() if name in known})


def _blend_to_json(blend: Blend, complete: bool) -> dict[str, Any]:
    state, fusion = blend.state if complete else None, blend.fusion and str(blend.fusion)
    if state is not None and not isinstance(blend.fusion, str):
        state = blend.fusion.state_to_json(state)
    return attrs.asdict(blend, recurse=False) | {"fusion": fusion, "state": state}


def _blend_from_json(fields: dict[str, Any]) -> Blend:
    arrays: dict[str, Any] = {
        key: np.array(fields[key])
        for key in ("classes", "prior", "accuracies")
        if fields.get(key) is not None
    }
    blend = Blend(**fields | arrays)
    n_members = len(blend.names if blend.accuracies is None else blend.accuracies)
    per_class = [a for a in (blend.classes, blend.prior) if a is not None]
    if len(set(blend.names)) not in (0, n_members) or len(set(map(len, per_class))) > 1:
        raise EnspruneError("Its members or its classes do not fit together, so it is damaged.")
    return blend


def _tree_to_json(tree: Tree) -> dict[str, Any]:
    """JSON has no infinity, so the largest float stands in for such a threshold."""
    fields = attrs.asdict(attrs.evolve(tree, priority=None), recurse=False)
    return fields | {
        "threshold": np.nan_to_num(tree.threshold),
        "categories": list(tree.categories.items()),
    }


def _tree_from_json(fields: dict[str, Any]) -> Tree:
    categories = {node: np.array(codes, dtype=int) for node, codes in fields.pop("categories", ())}
    arrays: dict[str, Any] = {
        name: np.array(value) for name, value in fields.items() if isinstance(value, list)
    }
    tree = Tree(**fields | arrays, categories=categories)
    if why := why_malformed(tree):
        raise EnspruneError(f"One of its trees {why}, so it is damaged.")
    return tree
