"""JavaScript's regular expressions, in which other tools' case files and mocks are written."""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from regress import Regex

_FLAGS = "dgimsuvy"


@dataclass(frozen=True)
class JsPattern:
    """A pattern and its flags. Making one raises a ValueError that says what is wrong with them."""

    source: str
    flags: str = ""

    def __post_init__(self) -> None:
        if set(self.flags) - set(_FLAGS) or len(set(self.flags)) < len(self.flags):
            raise ValueError(f'"{self.flags}" are not flags of a JavaScript pattern: choose from {_FLAGS}')
        _compiled(self.source, self.flags)

    def __str__(self) -> str:
        return f"/{self.source}/{self.flags}"

    def is_in(self, text: str) -> bool:
        found = _compiled(self.source, self.flags).find(_encodable(text))
        return found is not None and ("y" not in self.flags or found.range().start == 0)

    def count_in(self, text: str) -> int:
        count = end = 0
        for found in _compiled(self.source, self.flags).find_iter(_encodable(text)) or ():
            if "y" in self.flags and found.range().start != end:  # sticky matches must touch
                break
            count, end = count + 1, found.range().stop
        return count


@lru_cache(maxsize=1024)
def _compiled(source: str, flags: str) -> "Regex":
    from regress import Regex, RegressError

    try:
        return Regex(_encodable(source), flags)
    except RegressError as error:
        advice = '; JavaScript has no "(?i)", so give the flag i' if "(?i)" in source else ""
        raise ValueError(f"not a JavaScript pattern: {error}{advice}") from None


def _encodable(text: str) -> str:
    """The text without the lone surrogates that JSON can hold and the library refuses."""
    return text.encode(errors="replace").decode()
