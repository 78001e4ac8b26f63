"""Feeding and draining a process without blocking on it: `poll` where pipes allow, threads elsewhere."""

import contextlib
import os
import queue
import select
import threading
from typing import IO, cast

from harness import limits
from harness.execution.descendants import Process

_CHUNK = 64 * 1024


class Pipes:
    """Collects stdout, and the end of stderr."""

    def __init__(self, process: Process, stdin: bytes) -> None:
        self.stdout, self.stderr = bytearray(), bytearray()
        self.open = 2
        self._files = cast(tuple[IO[bytes], ...], (process.stdin, process.stdout, process.stderr))
        self._begin(stdin)

    def _begin(self, stdin: bytes) -> None:
        raise NotImplementedError

    def pump(self, seconds: float) -> bool:
        """Move what is ready within `seconds`, and say whether anything was."""
        raise NotImplementedError

    def close(self) -> None:
        for file in self._files:
            with contextlib.suppress(OSError):
                file.close()

    def _take(self, buffer: bytearray, chunk: bytes) -> None:
        buffer += chunk
        if not chunk:
            self.open -= 1
        del self.stderr[: -limits.STDERR_BYTES]


class PolledPipes(Pipes):
    def _begin(self, stdin: bytes) -> None:
        self._unsent = memoryview(stdin)
        self._buffers = {self._files[1].fileno(): self.stdout, self._files[2].fileno(): self.stderr}
        self._poll = select.poll()
        for descriptor in self._buffers:
            self._poll.register(descriptor, select.POLLIN)
        os.set_blocking(self._files[0].fileno(), False)
        self._poll.register(self._files[0], select.POLLOUT)
        self._send()

    def _send(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._files[0].fileno(), self._unsent) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._unsent = memoryview(b"")
        if not self._unsent:
            self._poll.unregister(self._files[0])
            self._files[0].close()

    def pump(self, seconds: float) -> bool:
        ready = self._poll.poll(seconds * 1000)
        for descriptor, _ in ready:
            if descriptor in self._buffers:
                self._take(self._buffers[descriptor], chunk := os.read(descriptor, _CHUNK))
                if not chunk:
                    self._poll.unregister(descriptor)
            else:
                self._send()
        return bool(ready)


class ThreadedPipes(Pipes):
    def _begin(self, stdin: bytes) -> None:
        self._chunks: queue.Queue[tuple[bytearray, bytes]] = queue.Queue(maxsize=16)
        self._closed = False
        threading.Thread(target=self._write, args=(stdin,), daemon=True).start()
        for file, buffer in zip(self._files[1:], (self.stdout, self.stderr), strict=True):
            threading.Thread(target=self._read, args=(file, buffer), daemon=True).start()

    def _write(self, stdin: bytes) -> None:
        with contextlib.suppress(OSError), self._files[0] as file:
            rest = memoryview(stdin)
            while rest:
                rest = rest[file.write(rest) :]

    def _read(self, file: IO[bytes], buffer: bytearray) -> None:
        with contextlib.suppress(OSError), file:
            while not self._closed and (chunk := file.read(_CHUNK)):
                self._chunks.put((buffer, chunk))
        if not self._closed:
            self._chunks.put((buffer, b""))

    def pump(self, seconds: float) -> bool:
        try:
            self._take(*self._chunks.get(timeout=seconds))
        except queue.Empty:
            return False
        return True

    def close(self) -> None:
        """Each thread closes its own pipe; closing one under a blocked read would block too."""
        self._closed = True
        while self.pump(0):
            pass


def connect(process: Process, stdin: bytes) -> Pipes:
    return PolledPipes(process, stdin) if hasattr(select, "poll") else ThreadedPipes(process, stdin)
