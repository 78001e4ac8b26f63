"""The connection to a Dask scheduler. Nothing else on the client knows Dask.

Dask runs a task again when its worker dies, which would be a paid call that no budget has counted. So each
task is bound to one worker, and its loss is the caller's to deal with.
"""

import contextlib
import logging
import os
import pickle
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from harness.cluster import host
from harness.errors import HarnessError, Interrupted, UsageError
from harness.execution import cancellation, descendants
from harness.execution.process import seconds_from
from harness.wording import one_line

LOCAL = "local"
T = TypeVar("T")
_TICK, _LISTING_AGE = 0.05, 0.5  # seconds
_TRANSFER_TIMEOUT = 600
_LOCAL_PROCESSES = 2  # calls are processes of their own, so more would only take memory
# Dask sets the level of each dotted one, so its parent's does not reach it.
_LOGGERS = ("distributed", "distributed.client", "tornado", "tornado.application", "asyncio")
_LOCAL_SETTINGS: dict[str, Any] = {
    "distributed.nanny.pre-spawn-environ": {},  # agents would inherit what Dask tunes for arithmetic
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}

# A terminal's Ctrl-C reaches local workers too, but it is the client's to act on. Calls would inherit SIG_IGN.
_IGNORE_SIGINT = "import signal\nsignal.signal(signal.SIGINT, lambda *_: None)\n"


class ClusterError(HarnessError):
    """The cluster as a whole cannot be used."""


class WorkerGone(HarnessError):
    """One worker did not answer."""


class Connection:
    """A connection that is made at first use. `threads` is the size of a local cluster."""

    def __init__(self, address: str, threads: int) -> None:
        self.address, self.local, self._threads = address, address == LOCAL, threads
        self.timeout = seconds_from("EVAL_CLUSTER_TIMEOUT", 30)
        self._client: Any = None
        self._failure: str | None = None
        self._listing: tuple[float, dict[str, int]] = (0, {})
        self._opened = contextlib.ExitStack()
        self._lock = threading.RLock()

    def connect(self) -> None:
        with self._lock:
            if self._client is None and not self._failure:
                try:
                    self._client = self._new_client()
                except (OSError, RuntimeError) as error:
                    verb = "start" if self.local else "reach"
                    self._failure = (
                        f"cannot {verb} the cluster {self.address}: {_in_words(error.__cause__ or error)}. "
                        "Check that its scheduler runs, and for tls:// the certificates."
                    )
                except (ValueError, TypeError) as error:
                    raise UsageError(
                        f"--cluster {self.address}: {_in_words(error)}. Give tcp://HOST:PORT, "
                        "tls://HOST:PORT with Dask's certificate settings, or local."
                    ) from None
            if self._failure:
                raise ClusterError(self._failure)

    def _new_client(self) -> Any:
        import dask.config
        import distributed

        # What goes wrong is reported in the run's own words. Dask's log would repeat it as tracebacks.
        for logger in map(logging.getLogger, _LOGGERS):
            if not descendants.owns_process():
                self._opened.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        library: Any = distributed
        target = self.address
        if self.local:
            self._opened.enter_context(dask.config.set(_LOCAL_SETTINGS))
            processes = min(self._threads, _LOCAL_PROCESSES)
            target = library.LocalCluster(
                n_workers=processes,
                threads_per_worker=-(-self._threads // processes),
                host="127.0.0.1",
                protocol="tls://",
                security=True,  # without it, any program on this machine could run code as this user
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                memory_limit=None,
                preload=[_IGNORE_SIGINT],
                silence_logs=logging.CRITICAL + 1,
            )
            self._opened.enter_context(target)

        class Client(library.Client):  # type: ignore[misc]
            def __del__(self) -> None:
                """One that never connected would wait here for its timeout, and then print a traceback."""

        client = Client(target, timeout=self.timeout, set_as_default=False, name="eval-harness")
        self._opened.callback(client.close, timeout=2)
        return client

    def close(self) -> None:
        with contextlib.suppress(Exception):  # the run's results do not depend on a polite goodbye
            self._opened.close()

    def workers(self) -> dict[str, int]:
        """Each worker's address and threads, as of a moment ago. Raises ClusterError."""
        with self._lock:
            self.connect()
            if time.monotonic() > self._listing[0]:
                try:
                    present = self._client.nthreads(callback_timeout=self.timeout)
                except Exception as error:  # Dask has a different one for each state of a dying connection
                    self._failure = f"the scheduler {self.address} no longer answers: {_in_words(error)}"
                    raise ClusterError(self._failure) from None
                self._listing = time.monotonic() + _LISTING_AGE, present
            return self._listing[1]

    def wait_for_workers(self) -> dict[str, int]:
        deadline = time.monotonic() + self.timeout
        while not (present := self.workers()):
            if time.monotonic() > deadline:
                advice = "Start one: dask worker ADDRESS"
                raise ClusterError(f"the cluster {self.address} has no workers. {advice}")
            if cancellation.current().wait(_TICK):
                raise Interrupted
        return present

    def ask(
        self, worker: str, function: Callable[..., T], *args: Any, timeout: float = _TRANSFER_TIMEOUT
    ) -> T:
        """The result of a function that costs nothing, run beside the worker's tasks. Raises WorkerGone."""
        try:
            message = pickle.dumps((function, args))
            answers = self._client.run(host.aside, message, workers=[worker], callback_timeout=timeout)
            answer: T = pickle.loads(answers[worker])
        except Exception as error:  # anything that the worker raised
            raise WorkerGone(_in_words(error)) from None
        return answer

    def task(self, worker: str, function: Callable[..., T], *args: Any) -> T:
        """The result of a function run at most once. Raises WorkerGone if it may have begun and none came."""
        try:
            future = self._client.submit(
                host.task,
                pickle.dumps((function, args)),  # Dask would take tuples for tasks and strings for keys
                key=f"eval-harness-{os.urandom(8).hex()}",
                workers=[worker],
                allow_other_workers=False,
                retries=0,
            )
            try:
                answer: T = pickle.loads(self._result(future, worker))
            finally:
                future.release()  # which also ends a call that is still running
        except Interrupted:
            raise
        except Exception as error:
            raise WorkerGone(_in_words(error)) from None
        return answer

    def _result(self, future: Any, worker: str) -> bytes:
        """A task's result, once it has one. Dask would wait for ever for a dead one."""
        import asyncio
        import concurrent.futures

        async def fetch() -> Any:
            return await future

        fetching = asyncio.run_coroutine_threadsafe(fetch(), self._client.loop.asyncio_loop)
        try:
            while not concurrent.futures.wait([fetching], _TICK).done:
                if not future.done():  # a result that is on its way is paid for, and is kept
                    cancellation.current().check()
                if worker not in self.workers():
                    raise WorkerGone("it left the cluster")
            return bytes(fetching.result())
        finally:
            fetching.cancel()


def _in_words(error: BaseException) -> str:
    return one_line(str(error))[:300].rstrip(".") or type(error).__name__
