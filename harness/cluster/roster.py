"""Which workers may answer for an adapter, and what each has been sent."""

import contextlib
import os
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from harness import __version__
from harness.adapters.registry import secret_variables
from harness.cluster import host
from harness.cluster.connection import ClusterError, Connection, WorkerGone
from harness.cluster.messages import MESSAGE_BYTES, AdapterKey, AdapterStatus, BlobSet, PackedAdapter, key_of
from harness.errors import Interrupted
from harness.execution import cancellation
from harness.graph.project import Project

_TICK = 0.02
_END_TIMEOUT = 2  # seconds
_SUSPENSION = 10  # seconds after which a worker that did not answer is asked again


@dataclass(eq=False)
class Worker:
    """One life of a worker. One that comes back at the same address knows nothing, and counts as new."""

    address: str
    threads: int
    busy: int = 0
    fault: str | None = None  # why it takes no part at all
    expires: float | None = None  # when that is forgotten, if it may pass
    begun: bool = False
    adapters: dict[AdapterKey, AdapterStatus] = field(default_factory=dict)
    digests: set[str] = field(default_factory=set)  # of the blobs that it was sent
    sending: threading.Lock = field(default_factory=threading.Lock)


@dataclass(eq=False)
class Requirement:
    """An adapter, and the one version of its tool that may answer in this run."""

    packed: PackedAdapter
    blobs: BlobSet
    version: str | None  # the client's; without one, that of most workers once they have been asked
    settled: bool = False
    unmet_since: float | None = None

    @property
    def name(self) -> str:
        return self.packed.config.name

    @property
    def key(self) -> AdapterKey:
        return key_of(self.packed.config)


class Roster:
    """The workers of one run."""

    def __init__(self, connection: Connection, project: Project, warn: Callable[[str], None]) -> None:
        self.run = os.urandom(8).hex()
        self._connection, self._warn = connection, warn
        secrets = list(filter(str.isidentifier, sorted(secret_variables(project.settings))))
        self._settings = bool(project.sandbox), project.settings.sandbox_network, secrets
        self._workers: dict[str, Worker] = {}
        self._refused: set[tuple[str, str]] = set()
        self._lock = threading.RLock()

    def fit(self, required: Requirement) -> tuple[list[Worker], list[str]]:
        """The workers that may answer now, and why each other one may not. Raises ClusterError."""
        with self._lock:
            statuses = {worker: self._status(worker, required) for worker in self._present()}
            if not required.settled and (versions := [o.version for o in statuses.values() if not o.fault]):
                known = Counter(sorted((one for one in versions if one is not None), reverse=True))
                if required.version is None and known:
                    required.version = known.most_common(1)[0][0]
                required.settled = True
            faults = {worker: _fault(status, required) for worker, status in statuses.items()}
            for worker, fault in faults.items():
                subject = "" if worker.fault else f" for {required.name}"
                if fault and not worker.expires and (worker.address, subject) not in self._refused:
                    self._refused.add((worker.address, subject))
                    self._warn(f"the worker {worker.address} is refused{subject}: {fault}.")
            fit = [worker for worker, fault in faults.items() if not fault]
            return fit, list(dict.fromkeys(filter(None, faults.values())))

    def take(
        self,
        required: Requirement,
        denied: set[Worker],
        last: Worker | None,
        beside: Requirement | None = None,
    ) -> Worker:
        """The least busy worker, once one has a free thread: a call that only waits must not count as lost.

        `denied` and `last` are passed over while there is any other. The call also needs what is `beside`.
        """
        while not cancellation.current().cancelled:
            with self._lock:
                fit, faults = self.fit(required)
                if beside:
                    able, lacks = self.fit(beside)
                    fit, faults = [worker for worker in fit if worker in able], faults + lacks
                required.unmet_since = None if fit else required.unmet_since or time.monotonic()
                fit = [worker for worker in fit if worker not in denied] or fit
                fit = [worker for worker in fit if worker is not last] or fit
                if free := [worker for worker in fit if worker.busy < worker.threads]:
                    worker = min(free, key=lambda worker: worker.busy / worker.threads)
                    worker.busy += 1
                    return worker
                since = required.unmet_since
                if since and time.monotonic() - since > self._connection.timeout:
                    raise ClusterError(no_worker_message(required, faults))
            cancellation.current().wait(_TICK)
        raise Interrupted

    def release(self, worker: Worker) -> None:
        with self._lock:
            worker.busy -= 1

    def suspend(self, worker: Worker, cause: str) -> None:
        """Pass over a worker that did not answer, until Dask has had time to notice that too."""
        worker.fault, worker.expires = cause, time.monotonic() + _SUSPENSION

    def send(self, worker: Worker, blobs: BlobSet) -> None:
        """Send the blobs that the worker lacks. Raises WorkerGone."""
        with worker.sending:
            unsent = list(blobs.keys() - worker.digests)
            while unsent:
                batch = [unsent.pop()]
                size = len(blobs[batch[0]])
                while unsent and (size := size + len(blobs[unsent[-1]])) <= MESSAGE_BYTES:
                    batch.append(unsent.pop())
                self._connection.ask(worker.address, host.receive, self.run, [blobs[one] for one in batch])
                worker.digests.update(batch)

    def dismiss(self) -> None:
        """Close the run on each worker."""
        for worker in list(self._workers.values()):
            if worker.begun and not worker.expires:
                with contextlib.suppress(WorkerGone):  # it clears the folder itself in time
                    self._connection.ask(worker.address, host.end, self.run, timeout=_END_TIMEOUT)

    def _present(self) -> list[Worker]:
        present, now = self._connection.workers(), time.monotonic()
        self._workers = {
            address: worker
            for address, worker in self._workers.items()
            if address in present and not (worker.expires and now > worker.expires and not worker.busy)
        }
        for address in sorted(present.keys() - self._workers.keys()):
            self._workers[address] = worker = Worker(address, present[address])
            self._begin(worker)
        return list(self._workers.values())

    def _begin(self, worker: Worker) -> None:
        ask, timeout = self._connection.ask, self._connection.timeout
        try:
            if (theirs := ask(worker.address, host.version, timeout=timeout)) != __version__:
                worker.fault = f"it has eval-harness {theirs}, and this is {__version__}"
            else:
                worker.fault, worker.begun = ask(worker.address, host.begin, self.run, *self._settings), True
        except WorkerGone as error:
            if "No module named" in str(error):
                worker.fault = f"eval-harness {__version__} is not installed there ({error})"
            else:
                self.suspend(worker, str(error))

    def _status(self, worker: Worker, required: Requirement) -> AdapterStatus:
        if not worker.fault and required.key not in worker.adapters:
            try:
                self.send(worker, required.blobs)
                status = self._connection.ask(worker.address, host.install, self.run, required.packed)
                worker.adapters[required.key] = status
            except WorkerGone as error:
                self.suspend(worker, str(error))
        return AdapterStatus(worker.fault) if worker.fault else worker.adapters[required.key]


def _fault(status: AdapterStatus, required: Requirement) -> str | None:
    if status.fault or status.version == required.version:
        return status.fault
    if status.version is None:
        return "its version cannot be read there"
    return f'it has version "{status.version}", and this run uses "{required.version}"'


def no_worker_message(required: Requirement, faults: list[str]) -> str:
    return f"no worker can run {required.name}: {'; '.join(faults) or 'all have left the cluster'}"
