"""Plain values that every other layer passes around. They need only attrs and numpy."""

from .arrays import Array as Array
from .arrays import blocks as blocks
from .arrays import shares as shares
from .arrays import split_rows as split_rows
from .arrays import take_rows as take_rows
from .budget import Budget as Budget
from .columns import Column as Column
from .context import RunContext as RunContext
from .errors import EnspruneError as EnspruneError
from .errors import EnspruneWarning as EnspruneWarning
from .errors import NoNativeFormError as NoNativeFormError
from .errors import PluginError as PluginError
from .errors import warn as warn
from .info import PoolInfo as PoolInfo
from .limits import require_memory as require_memory
from .outputs import PoolOutputs as PoolOutputs
from .policy import Policy as Policy
from .selection import Selection as Selection
from .space import Choice as Choice
from .space import Point as Point
from .space import Range as Range
from .space import Space as Space
from .stage import Stage as Stage
from .tree_ensemble import TreeEnsemble as TreeEnsemble
from .trees import Tree as Tree
from .trees import TreePool as TreePool
