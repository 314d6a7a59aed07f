"""The tables with which a C header stops early, and what its code does with them."""

import numpy as np

from ensprune_core import Array, TreeEnsemble

from .scores import Scores

_NEVER = 3e38


def exit_tables(model: TreeEnsemble, scores: Scores, shifts: Array) -> dict[str, Array]:
    """For each stage but the last. `shifts` is what each tree's stored leaves leave out."""
    assert model.exits is not None
    stages = model.exits.stages[:-1]
    ends = np.cumsum(list(map(len, model.members)))[[len(stage.members) - 1 for stage in stages]]
    bias, shifts = np.array([stage.offsets for stage in stages]), shifts.cumsum(axis=0)[ends - 1]
    if scores.is_binary:  # It is the second class's score less the first's.
        bias = np.diff(bias) - ends[:, None] * (model.merge == "mean")
    return {
        "ends": np.append(ends, 0).astype(np.uint32),
        "bias": (bias + shifts * scores.lead_factor).astype(np.float32).ravel(),
        "enough": np.clip([stage.thresholds for stage in stages], 0, _NEVER).astype("f4").ravel(),
        "scale": np.array([stage.scale for stage in stages], np.float32),
    }


def stopped_scores(tables: dict[str, Array], scores: Scores, stage: int, total: Array) -> Array:
    """The final scores of the rows that stop at a stage, and NaN for the others."""
    own = np.float32(scores.lead_factor) * total + tables["bias"].reshape(-1, scores.width)[stage]
    wide = np.column_stack([0 * own, own]) if scores.is_binary else own
    top, enough = np.sort(wide)[:, -2:], tables["enough"].reshape(-1, scores.n_classes)[stage]
    stops = top[:, 1] - top[:, 0] >= enough[wide.argmax(axis=1)]
    logits = tables["scale"][stage] * (wide - (0 if scores.is_binary else top[:, 1:]))
    logits[:, -1] += scores.odds
    if scores.link == "identity":
        logits = np.exp(logits - logits.max(axis=1, keepdims=True))
        logits /= logits.sum(axis=1, keepdims=True)
    return np.where(stops[:, None], logits[:, -scores.width :], np.nan)
