"""What a selection must remember in order to merge new predictions."""

from collections.abc import Sequence
from typing import Any

import attrs

from .arrays import Array
from .stored import Stored


@attrs.frozen(kw_only=True, eq=False, getstate_setstate=False)
class Blend(Stored):
    """How the saved predictions looked, and how the kept members were merged.

    Attributes
    ----------
    kind : "labels", "probabilities", "values", "scores" or None
        What the members predict. None if nothing but their names was recorded.
    names : sequence of str
        Every member of the pool, or none if they go by position.
    fusion : FusionRule, str or None
        The rule. From a file it is a name string, and `state` is then plain data. None if the
        model does more than merge its members, as a stack or a calibrator does.
    is_fusion_given : bool
        Whether the user asked for that rule, which then also holds for a fitted pool.
    state : object
        What the rule learned.
    prior : ndarray
        The prediction for a row on which no member answers.
    accuracies : ndarray of shape (n_members,) or None
        A tied vote goes to the members for which this is higher.
    columns : sequence of str
        The order of a file's class columns, where their headings do not name the classes. Just
        the first class, if a single column is its probability.
    headings : sequence of str
        Those of the columns that held predictions in the members' files.
    logits : bool
        Whether the files hold logits.
    """

    kind: str | None
    names: Sequence[str]
    classes: Array | None = None
    link: str = "identity"
    fusion: Any
    is_fusion_given: bool = False
    state: Any = None
    prior: Array | None = None
    accuracies: Array | None = None
    columns: Sequence[str] = ()
    headings: Sequence[str] = ()
    logits: bool = False
