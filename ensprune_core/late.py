"""What a lower layer may ask of a higher one. The package's `__init__` supplies it."""

from collections.abc import Callable
from typing import Any

#: For `Selection.predict`: the readers and the fusion rules build on that class.
apply_selection: Callable[..., Any]
