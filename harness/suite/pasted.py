"""What text picks up when it is pasted from a chat or a web page."""

import re

from harness.errors import InputError

_FENCED = re.compile(r"\A(\s*)```[\w-]*[ \t]*(\n.*\n)```\s*\Z", re.S)
_ODD_SPACE = re.compile(r"[ \t-]*(?:\"?[\w-]+\"? ?[:=] ?)?[\u00a0\u2007\u202f\u3000]")


def unfenced(text: str) -> str:
    """Without a Markdown fence around the whole of it. Each line keeps its number."""
    match = _FENCED.match(text)
    return match[1] + match[2] if match else text


def explained(error: InputError, text: str) -> InputError:
    """A space that is none breaks the syntax at or just before the line where the parser notices."""
    noticed = error.line or 1
    first = max(noticed - 1, 1)
    for line, written in enumerate(text.split("\n")[first - 1 : noticed], first):
        if match := _ODD_SPACE.match(written[:200]):
            cause = f"a non-breaking or wide space (U+{ord(match[0][-1]):04X}) stands here. Type a plain one."
            return InputError(error.file, line, cause)
    return error
