"""Answers that take a trace to work out, kept between runs in one file that is safe to delete."""

import contextlib
import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.files import write_atomic
from harness.hashing import digest


class Memo:
    """Yes-or-no answers about sealed records. The file is read when the first question is asked."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._answers: dict[str, Any] | None = None
        self._grew = False
        self._loading = threading.Lock()

    def recall(self, question: list[Any], work_out: Callable[[], bool]) -> bool:
        """The answer to a question, which must hold all that the answer rests on."""
        answers, key = self._loaded(), digest(question)[:20]
        if not isinstance(answer := answers.get(key), bool):
            answer = answers[key] = work_out()
            self._grew = True
        return answer

    def save(self) -> None:
        if self._grew:
            self._grew = False
            with contextlib.suppress(OSError):
                write_atomic(self._path, json.dumps(self._answers, separators=(",", ":")).encode())

    def _loaded(self) -> dict[str, Any]:
        with self._loading:
            if self._answers is None:
                self._answers = {}
                with contextlib.suppress(OSError, ValueError, TypeError):
                    self._answers = dict(json.loads(self._path.read_bytes()))
            return self._answers
