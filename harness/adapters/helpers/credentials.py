"""Finding the keys in a CLI's own settings and login files, so that they are redacted like the environment's."""

import os
import re
from collections.abc import Iterable, Iterator

from harness.store.secrets import Redactor

_NAME = re.compile(r"key|token|secret|passw|credential|cookie|authorization|^(?:access|refresh)$", re.I)
# Beside real keys stand placeholders, commands and names of variables. Masking those would damage answers.
_KEY = re.compile(r"(?:Bearer |Basic )?(?![A-Z0-9]+_[A-Z0-9_]+$)(?=.*\d)([\w.~+/=-]{16,})")
_URL_WITH_PASSWORD = re.compile(r"\w+://[^/:@\s]*:[^/@\s]+@\S+")


def redactor_for(settings: object, known: Iterable[tuple[str, str]] = ()) -> Redactor:
    """A redactor of the keys found in `settings`, and of the `known` secrets, each given with its name."""
    keys = [*_keys(settings, ""), *known]
    return Redactor(keys, (name for name, _ in keys))


def _keys(value: object, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _keys(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _keys(item, name)
    elif isinstance(value, str):
        if _URL_WITH_PASSWORD.fullmatch(value):
            yield name, value
        elif _NAME.search(name) and (found := _KEY.fullmatch(value.strip())) and not _is_file(found[1]):
            yield name, found[1]


def _is_file(word: str) -> bool:
    return os.path.exists(os.path.expanduser(word))
