"""Policies as JSON."""

from typing import Any

import attrs
import numpy as np

from ..values import EnspruneError, Policy, Stage

#: JSON has no infinity, so this stands in for a threshold that stops no row.
_NEVER = np.finfo(float).max


def policy_to_json(policy: Policy) -> dict[str, Any]:
    if not all(isinstance(label, str | int | float) for label in policy.classes.tolist()):
        raise EnspruneError(
            "A policy's file holds classes that are text or numbers. Convert them, or pickle it."
        )
    return attrs.asdict(policy, recurse=False, filter=attrs.filters.exclude("dynamic")) | {
        "stages": list(map(_stage_to_json, policy.stages)),
        "baselines": {name: _stage_to_json(stage) for name, stage in policy.baselines.items()},
    }


def policy_from_json(document: dict[str, Any], dynamic: Any = None) -> Policy:
    document = {"file_form": {}} | document | {"dynamic": dynamic}
    fields = {name: document[name] for name in attrs.fields_dict(Policy)}
    fields["stages"] = list(map(_stage_from_json, fields["stages"]))
    fields["baselines"] = {name: _stage_from_json(own) for name, own in fields["baselines"].items()}
    return Policy(**fields)


def _stage_to_json(stage: Stage) -> dict[str, Any]:
    thresholds = None if stage.thresholds is None else stage.thresholds.clip(max=_NEVER)
    return attrs.asdict(stage, recurse=False) | {"thresholds": thresholds}


def _stage_from_json(fields: dict[str, Any]) -> Stage:
    own = fields["thresholds"]
    fields["thresholds"] = own and [np.inf if value >= _NEVER else value for value in own]
    return Stage(**fields)
