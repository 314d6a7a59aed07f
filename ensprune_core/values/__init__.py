"""Plain values that every other layer passes around. They need only attrs and numpy."""

from .arrays import Array, blocks, shares, split_rows, take_rows
from .budget import Budget
from .errors import EnspruneError, EnspruneWarning, NoNativeFormError, PluginError, warn
from .info import PoolInfo
from .limits import require_memory
from .outputs import PoolOutputs
from .selection import Selection
from .space import Choice, Point, Range, Space
from .trees import Tree, TreePool

__all__ = [
    "Array",
    "Budget",
    "Choice",
    "EnspruneError",
    "EnspruneWarning",
    "NoNativeFormError",
    "PluginError",
    "Point",
    "PoolInfo",
    "PoolOutputs",
    "Range",
    "Selection",
    "Space",
    "Tree",
    "TreePool",
    "blocks",
    "require_memory",
    "shares",
    "split_rows",
    "take_rows",
    "warn",
]
