"""The errors that reach a user as one message instead of a traceback."""

from collections.abc import Iterable


class HarnessError(Exception):
    """Something could not be measured."""

    exit_code = 2


class UsageError(HarnessError):
    """Bad flags or settings, an unknown name, or a selection that matches nothing."""

    exit_code = 3


class InputError(HarnessError):
    """A fault in one of the user's files, with its place."""

    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(file, line, cause)
        self.file, self.line, self.cause = file, line, cause

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {self.cause}" if place else self.cause


class StoreError(HarnessError):
    """The results folder cannot be written, so no further call may be paid for."""


class Interrupted(HarnessError):
    """The run is being stopped; work in flight is dropped, not filed."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name, if one of the choices is near it."""
    from difflib import get_close_matches

    close = get_close_matches(word, set(choices), n=1)
    return f' Did you mean "{close[0]}"?' if close else ""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest choice, or all of them if they are few."""
    names = sorted(set(choices))
    return did_you_mean(word, names) or (f" Choose from: {', '.join(names)}." if 0 < len(names) <= 24 else "")
