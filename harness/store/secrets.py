"""Keeping the environment's secrets out of everything that is stored."""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

from harness.secret_names import RANDOM, SHORTEST, STOCK, URL_PASSWORD, has_secret_name, is_setting

_FRAGMENT = 10
MASK = "[redacted"


def with_strings(value: Any, changed: Callable[[str], str]) -> Any:
    """A JSON value with every string in it `changed`, keys too."""
    if isinstance(value, str):
        return changed(value)
    if isinstance(value, Mapping):
        return {with_strings(key, changed): with_strings(item, changed) for key, item in value.items()}
    return [with_strings(item, changed) for item in value] if isinstance(value, list | tuple) else value


class Redactor:
    """Replaces the values of secret-looking variables, and of those in `named`, with the variable's name."""

    def __init__(self, environment: Iterable[tuple[str, str]], named: Iterable[str] = ()) -> None:
        named = set(named)
        found: dict[str, str] = {}
        self.spared: dict[str, str] = {}  # the variables whose names look secret and whose values are not
        for name, value in environment:
            values = URL_PASSWORD.findall(value)
            if name in named or (has_secret_name(name) and not is_setting(name, value)):
                values.append(value.strip())
            elif has_secret_name(name) and not values:
                self.spared[name] = value.strip()
            for secret in values:
                if secret in STOCK:
                    found[f":{secret}@"] = f":{MASK} {name}]@"
                elif len(secret) >= SHORTEST:
                    escaped = secret.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
                    found |= dict.fromkeys((secret, escaped), f"{MASK} {name}]")
        self._secrets = sorted(found.items(), key=lambda pair: -len(pair[0]))

    @property
    def secrets(self) -> list[tuple[str, str]]:
        """Each text that is replaced, with its replacement, the longest first."""
        return self._secrets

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
            for line in (line for line in secret.splitlines() if RANDOM.search(line)):  # of a private key
                text = text.replace(line.strip(), mask)
        return text

    def data(self, data: bytes) -> bytes:
        for secret, mask in self._secrets:
            data = data.replace(os.fsencode(secret), os.fsencode(mask))
        return data

    def value(self, value: Any) -> Any:
        """A JSON value with every string in it redacted."""
        return with_strings(value, self.text) if self._secrets else value


class CallRedactor(Redactor):
    """Redacts what one call gave with several redactors' secrets, and notes which of them it met."""

    def __init__(self, *redactors: Redactor) -> None:
        secrets = {secret: mask for redactor in reversed(redactors) for secret, mask in redactor.secrets}
        self._secrets = sorted(secrets.items(), key=lambda pair: -len(pair[0]))
        self._met: dict[str, set[str]] = {}
        self._written: set[str] = set()  # masks that the agent wrote out itself

    def text(self, text: str) -> str:
        self._written.update(mask for _, mask in self._secrets if mask in text)
        for secret, mask in self._secrets:
            if secret in text:
                self._met.setdefault(mask, set()).add(secret)
                text = text.replace(secret, mask)
        return text

    def data(self, data: bytes) -> bytes:
        if not any(os.fsencode(text) in data for pair in self._secrets for text in pair):
            return data
        return self.text(data.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape")

    def masks(self, prompt: str) -> dict[str, str]:
        """Each mask that was put in, with its secret's fingerprint, or "" if it stands for several texts."""
        self.text(prompt)
        return {
            mask: fingerprint(min(secrets)) if len(secrets) == 1 and mask not in self._written else ""
            for mask, secrets in sorted(self._met.items())
        }


@lru_cache(maxsize=256)
def fingerprint(secret: str) -> str:
    """Enough to tell a secret from its successor, and too little to tell it from other guesses: 16 bits."""
    return hashlib.pbkdf2_hmac("sha256", os.fsencode(secret), b"eval-harness", 50_000, 2).hex()
