"""Hiding secrets in bytes that must come back exactly, which the store's masks cannot do."""

import os
from collections.abc import Callable, Iterable

from blake3 import blake3


class Veil:
    """Swaps each secret for noise of its length. Only a run that knows the secret can swap it back.

    `secrets` is asked each time, since a call may refresh a login.
    """

    def __init__(self, salt: str, secrets: Callable[[], Iterable[str]]) -> None:
        self._salt, self._secrets = salt, secrets
        self._noise: dict[bytes, bytes] = {}

    def _pairs(self) -> list[tuple[bytes, bytes]]:
        """Each secret so far with its noise, the longest first."""
        for secret in set(map(os.fsencode, self._secrets())) - self._noise.keys():
            self._noise[secret] = blake3(os.fsencode(self._salt) + secret).digest(len(secret))
        return sorted(self._noise.items(), key=lambda pair: -len(pair[0]))

    @property
    def longest(self) -> int:
        """The length of the longest secret that `hide` has looked for."""
        return max(map(len, self._noise), default=0)

    def hide(self, data: bytes) -> bytes:
        for secret, noise in self._pairs():
            data = data.replace(secret, noise)
        return data

    def show(self, data: bytes) -> bytes:
        for secret, noise in reversed(self._pairs()):
            data = data.replace(noise, secret)
        return data
