"""What a method did to the kept members' trees."""

import attrs


@attrs.frozen(kw_only=True)
class Refit:
    """It stays with a selection even where only the saved model holds the trees themselves.

    Attributes
    ----------
    pool : str or None
        The fingerprint of the trees that they were fitted to.
    merge : "mean", "sum" or None
        How trees with new splits are merged. None if only the leaves are new.
    link : str
        The link of such trees.
    from_members : bool
        Whether they started from the members that the selection names.
    """

    pool: str | None = None
    merge: str | None = None
    link: str = "identity"
    from_members: bool = True
