"""Wrappers."""

from ensprune_core import Component

from . import decisions, targets, transparent

COMPONENTS: dict[str, type[Component]] = {
    "pipeline": transparent.PipelineWrapper,
    "best-estimator": transparent.SearchWrapper,
    "frozen": transparent.FrozenWrapper,
    "cv-booster": transparent.CVBoosterWrapper,
    "pruned": transparent.PrunedWrapper,
    "calibration": decisions.CalibrationWrapper,
    "decision-threshold": decisions.ThresholdWrapper,
    "transformed-target": targets.TransformedTargetWrapper,
    "one-vs-rest": targets.OneVsRestWrapper,
    "multi-output": targets.MultiOutputWrapper,
}
