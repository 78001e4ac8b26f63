"""The process that reads one file: its bytes on stdin, and JSON on the last line of stdout.

A fault of the file is a `problem` in that JSON. A fault of the machine is an exit code other than 0.
"""

import json
import logging
import os
import re
import sys
import threading
import time
import warnings
from importlib import import_module
from typing import Any, NoReturn

import psutil

from harness import limits
from harness.documents.extract import UnreadableDocument
from harness.wording import one_line

_READERS = {"Word": "word", "Excel": "excel", "PowerPoint": "slides", "PDF": "pdf", "picture": "pictures"}
# The libraries use these where they find them. A judge must read the same on every machine.
_OPTIONAL = (
    *("cryptography", "Crypto", "fontTools", "brotli", "arabic_reshaper", "bidi"),
    *("defusedxml", "numpy", "pandas", "olefile"),
)
_answering = threading.Lock()


def main(kind: str, seconds: str, memory: str) -> NoReturn:
    sys.modules.update(dict.fromkeys(_OPTIONAL))  # type: ignore[arg-type]  # None makes an import fail
    warnings.simplefilter("ignore")
    logging.disable()
    reader = import_module(f"harness.documents.{_READERS[kind]}")
    data = sys.stdin.buffer.read()
    threading.Thread(target=_watch, args=[float(seconds), int(memory)], daemon=True).start()
    try:
        _answer(reader.read(data))
    except UnreadableDocument as error:
        _answer({"problem": str(error)})
    except Exception as error:  # a damaged file makes the libraries raise anything
        if _is_the_machines(error):
            raise
        cause = re.sub(r"<[^<>]* at 0x\w+>|<_io\.\w+>", "it", one_line(str(error)))[:160]
        cause = cause or type(error).__name__
        _answer(
            {"problem": f"it could not be read as {'an' if kind == 'Excel' else 'a'} {kind} file ({cause})"}
        )


def _is_the_machines(error: BaseException | None) -> bool:
    while error:
        if isinstance(error, MemoryError | ImportError) or (isinstance(error, OSError) and error.errno):
            return True
        if re.match("(?i)out of memory|memory allocation failed", str(error)):  # as the XML parsers say it
            return True
        error = error.__cause__
    return False


def _watch(seconds: float, memory: int) -> NoReturn:
    """End the process at its limits. The system's own limits differ on Linux, macOS and Windows."""
    this, start = psutil.Process(), time.process_time()
    while True:
        time.sleep(0.02)
        if time.process_time() - start > seconds:
            _answer({"problem": f"reading it takes over {seconds:g} s"})
        if this.memory_info().rss > memory:
            _answer({"problem": f"reading it takes over {memory // limits.MB} MB of memory"})


def _answer(found: dict[str, Any]) -> NoReturn:
    with _answering:
        sys.stdout.buffer.write(b"\n" + json.dumps(found).encode())
        sys.stdout.buffer.flush()
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
