"""Selections of versions 1 and 2, in JSON or in a pickle."""

from typing import Any

import attrs


def upgraded_selection(fields: dict[str, Any]) -> dict[str, Any]:
    """They kept in `details` what now has fields of its own."""
    if "pool_size" in fields:
        return fields
    details, indices = fields["details"], list(fields["indices"])
    found = {
        "pool_size": details.get("pool_size"),
        "stages": details.get("stages", [0] * len(indices) if "averaged" in details else None),
        "tolerance_met": details.get("tolerance", {}).get("met"),
    }
    if details.get("leaves_changed"):
        found["refit"] = {"pool": details.get("pool_fingerprint"), **details.get("new_trees", {})}
    if fields.get("blend") is None and "names" in details:
        known = dict(zip(indices, details["names"], strict=True))
        names = [known.get(i, str(i)) for i in range(found["pool_size"] or max(indices) + 1)]
        found["blend"] = {"kind": None, "names": names, "fusion": None}
    return fields | found


def upgraded_tree(tree: Any, original: Any) -> Any:
    """Version 1 held only the leaves of LightGBM's and CatBoost's trees, and not their places."""
    if tree.children is not None or tree.values.shape != original.values[original.is_leaf].shape:
        return tree
    values = original.values.copy()
    values[original.is_leaf] = tree.values
    return attrs.evolve(tree, values=values)
