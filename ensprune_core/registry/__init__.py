"""Finding components: the plugin hook, discovery and name strings."""

from .catalogue import components as components
from .catalogue import entries as entries
from .catalogue import failures as failures
from .catalogue import hookimpl as hookimpl
from .catalogue import register as register
from .resolving import resolve as resolve
from .resolving import stage as stage
from .resolving import to_string as to_string
