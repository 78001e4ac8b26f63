"""Keeping the environment's secrets out of everything that is stored."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

_SECRET_NAME = re.compile(
    r"(?i)((^|_|API|ACCESS|PRIVATE)KEY|TOKEN)S?(_|\d|$)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE"
    r"|(^|_)(AUTH|PASS|PAT|DSN)(_|$)"
)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_SHORTEST = 8  # shorter values would match ordinary text
# So would these stock values of test services and switches, outside a URL.
_STOCK = ("password", "postgres", "changeme", "rabbitmq", "minioadmin", "localhost", "disabled", "required")
_FRAGMENT = 10
MASK = "[redacted"


class Redactor:
    """Replaces the values of secret-looking variables, and of those in `named`, with the variable's name."""

    def __init__(self, environment: Iterable[tuple[str, str]], named: Iterable[str] = ()) -> None:
        named = set(named)
        found: dict[str, str] = {}
        for name, value in environment:
            values = _URL_PASSWORD.findall(value)
            if name in named or (_SECRET_NAME.search(name) and not _is_setting(name, value)):
                values.append(value.strip())
            for secret in values:
                if secret in _STOCK:
                    found[f":{secret}@"] = f":{MASK} {name}]@"
                elif len(secret) >= _SHORTEST:
                    escaped = secret.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
                    found |= dict.fromkeys((secret, escaped), f"{MASK} {name}]")
        self._secrets = sorted(found.items(), key=lambda pair: -len(pair[0]))

    def text(self, text: str) -> str:
        for secret, mask in self._secrets:
            text = text.replace(secret, mask)
        return text

    def message(self, text: str) -> str:
        """An error's text, redacted. It quotes output in part, so a secret may be cut at either end."""
        text = self.text(text)
        for secret, mask in self._secrets:
            if secret[:_FRAGMENT] in text or secret[-_FRAGMENT:] in text:
                for length in range(len(secret) - 1, _FRAGMENT - 1, -1):
                    text = text.replace(secret[:length], mask).replace(secret[-length:], mask)
        return text

    def data(self, data: bytes) -> bytes:
        for secret, mask in self._secrets:
            data = data.replace(os.fsencode(secret), os.fsencode(mask))
        return data

    def value(self, value: Any) -> Any:
        """A JSON value with every string in it redacted."""
        if not self._secrets:
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, Mapping):
            return {self.value(key): self.value(item) for key, item in value.items()}
        return [self.value(item) for item in value] if isinstance(value, list | tuple) else value


def _is_setting(name: str, value: str) -> bool:
    """Whether it is like MAX_TOKENS=1000000 or KEY_FILE=/a/path, whose masking would damage answers."""
    counts = value.isdigit() and "TOKENS" in name.upper()
    return counts or name.startswith("GIT_CONFIG_KEY") or (os.path.isabs(value) and os.path.exists(value))
