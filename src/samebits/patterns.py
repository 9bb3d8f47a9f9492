"""Regular expressions that are compiled on first use: a cold compile needs only half of ours."""

import re
from typing import Any, AnyStr, cast


class _Deferred:
    def __init__(self, source: str | bytes, flags: int) -> None:
        self._source = source
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        """Reached once for each method, which is then found directly."""
        found = getattr(re.compile(self._source, self._flags), name)
        setattr(self, name, found)
        return found


def regex(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """As `re.compile`. Call the methods of the result; the functions of `re` do not take it."""
    return cast("re.Pattern[AnyStr]", _Deferred(source, flags))
