import attrs
from .baselines import TopK
@attrs.define(kw_only=True)
class SmoothGreedy(TopK):
    """tmp"""
