"""Values that travel in pickles."""

from typing import Any

import attrs


class Stored:
    """An attrs class that is pickled as its fields, without caches, and rebuilt by `__init__`.

    A field that a pickle lacks therefore gets its default.
    """

    def __getstate__(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False)  # type: ignore[arg-type]

    def __setstate__(self, state: dict[str, Any]) -> None:
        arguments = {name.lstrip("_"): value for name, value in self._upgraded(state).items()}
        self.__init__(**arguments)  # type: ignore[misc]

    @staticmethod
    def _upgraded(state: dict[str, Any], /) -> dict[str, Any]:
        return state
