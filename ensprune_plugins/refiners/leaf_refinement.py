from .distil import Distil
import attrs
@attrs.define(kw_only=True)
class LeafRefinement(Distil):
    """tmp"""
