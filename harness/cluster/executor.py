"""The Executor whose calls are made on workers.

A call that is lost with its worker comes back as a failed one. The caller then tries it again as it would
after a crash, so the repeat passes the budget like any other call.
"""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from harness.adapters.executor import WorkspaceError
from harness.adapters.jobs import Job, JobResult
from harness.adapters.local_executor import redacted
from harness.adapters.program import ProgramAdapter
from harness.adapters.protocol import Adapter, Reply
from harness.cluster import host
from harness.cluster.agent_files import files_to_send
from harness.cluster.connection import ClusterError, Connection, WorkerGone
from harness.cluster.messages import (
    AdapterKey,
    AdapterStatus,
    BlobSet,
    NoResult,
    PackedAdapter,
    PackedSetup,
    Returned,
    key_of,
)
from harness.cluster.roster import Requirement, Roster, Worker, no_worker_message
from harness.graph.project import Project
from harness.hashing import digest_bytes
from harness.store.file_changes import FileChange
from harness.store.secrets import CallRedactor
from harness.workspace.setup import Setup

_WORKERS_TRIED = 4  # for a call that has cost nothing so far


class ClusterExecutor:
    """One run's calls on a cluster, and the count of those that were lost."""

    def __init__(self, project: Project, connection: Connection, warn: Callable[[str], None]) -> None:
        self._project, self._connection, self._warn = project, connection, warn
        self._roster = Roster(connection, project, warn)
        self._requirements: dict[AdapterKey, Requirement] = {}
        self._absent: dict[AdapterKey, str | None] = {}
        self._setups: dict[int, tuple[Setup, PackedSetup, BlobSet]] = {}
        self._bundles: dict[tuple[str, str], bytes] = {}
        self._lost: dict[int, Job] = {}  # and not yet repeated, by id
        self._denied: dict[tuple[str, str | None], set[Worker]] = defaultdict(set)  # by adapter and model
        self._failed_on: dict[int, tuple[Job, Worker]] = {}  # holding the job keeps its id its own
        self._counts = project.lost_calls
        self._counts |= {"lost": 0, "repeated": 0}
        self._warned: set[str] = set()
        self._lock, self._packing = threading.RLock(), threading.Lock()

    def close(self) -> None:
        self._roster.dismiss()
        if lost := self._counts["lost"]:
            self._warn(
                f"calls lost on the cluster: {lost}; made again: {self._counts['repeated']}. "
                "Both are among the calls made. What the lost ones cost is not known."
            )

    def version(self, adapter: Adapter) -> str | None:
        if self._connection.local:
            return adapter.version()
        self.absent(adapter)
        try:
            return self._requirement(adapter).version
        except WorkspaceError:  # `absent` gives the cause
            return adapter.version()

    def absent(self, adapter: Adapter) -> str | None:
        if self._connection.local:
            return adapter.absent()
        with self._lock:
            if (key := key_of(adapter.config)) not in self._absent:
                try:
                    fit, faults = self._roster.fit(required := self._requirement(adapter))
                    self._absent[key] = None if fit else no_worker_message(required, faults)
                except (ClusterError, WorkspaceError) as error:
                    self._absent[key] = str(error)
            return self._absent[key]

    def run(self, adapter: Adapter, job: Job) -> JobResult:
        try:
            required, (setup, blobs) = self._requirement(adapter), self._packed(job.setup)
        except OSError as error:
            raise WorkspaceError(f"the workspace could not be packed: {error}") from None
        player = job.player and self._requirement(job.player.adapter)
        for tried in range(1, _WORKERS_TRIED + 1):
            worker = self._take(required, job, player)
            try:
                result = self._attempt(worker, required, job, setup, blobs)
            finally:
                self._roster.release(worker)
            if isinstance(result, NoResult):
                if result.paid and not job.probe:
                    return self._lose(job, worker, result.cause)
                cause = result.cause
            elif not self._is_at_fault(worker, required, job, result.reply):
                return result
            elif not job.probe or tried == _WORKERS_TRIED:
                return result._replace(reply=replace(result.reply, permanent=False))
            # Nobody else tries a probe again, and a failed one would rule its tool out for the whole run.
        raise WorkspaceError(f"on the worker {worker.address}: {cause}")

    def _take(self, required: Requirement, job: Job, player: Requirement | None) -> Worker:
        """A worker for the job. A second attempt goes to another: one that fails quickly is the least busy."""
        with self._lock:
            denied = set(self._denied[required.name, job.model])
            last = self._failed_on.pop(id(job), (job, None))[1]
        try:
            return self._roster.take(required, denied, last, player)
        except ClusterError as error:
            self._warn_once(f"{error}. Finished work is stored; run again to continue.")
            raise WorkspaceError(str(error)) from None

    def _is_at_fault(self, worker: Worker, required: Requirement, job: Job, reply: Reply) -> bool:
        """Whether a worker has no access, such as for want of a login, while another still might."""
        if reply.error:
            self._failed_on[id(job)] = job, worker
        if not (reply.permanent or (job.probe and (reply.error or reply.ending != "finished"))):
            return False
        with self._lock, contextlib.suppress(ClusterError):
            denied = self._denied[required.name, job.model]
            if set(self._roster.fit(required)[0]) - denied - {worker}:
                if worker not in denied:
                    cause = reply.error or "its probe did not finish"
                    self._warn(f"the worker {worker.address} is refused for {required.name}: {cause}")
                denied.add(worker)
                return True
        return False

    def _attempt(
        self, worker: Worker, required: Requirement, job: Job, setup: PackedSetup | None, blobs: BlobSet
    ) -> JobResult | NoResult:
        player = job.player and (key_of(job.player.adapter.config), *job.player[1:])
        paid, call = (
            False,
            (self._roster.run, required.key, job._replace(setup=None, player=None), setup, player),
        )
        try:
            self._roster.send(worker, blobs)
            paid = True
            answer = self._connection.task(worker.address, host.call, *call)
        except WorkerGone as error:
            self._roster.suspend(worker, str(error))
            return NoResult(str(error), paid)
        if isinstance(answer, WorkspaceError):
            raise WorkspaceError(f"on the worker {worker.address}: {answer}")
        if isinstance(answer, NoResult):  # its tool is no longer the one that it reported
            worker.adapters[required.key] = AdapterStatus(answer.cause)
            return answer
        states = (*answer.result.exchange.earlier_changes, answer.result.changes)
        digests = {blob for changes in states for change in changes for blob in change.blobs}
        digests |= {answer.result.layout} if answer.result.layout else set()
        if not all(blob in answer.blobs and digest_bytes(answer.blobs[blob]) == blob for blob in digests):
            return NoResult("a changed file came back damaged", paid=True)
        self._note_repeat(job)
        return self._stored(answer, job)

    def _stored(self, answer: Returned, job: Job) -> JobResult:
        """The result with its files in the store. The worker redacted its secrets; a fixture can hold ours."""
        redact, store = CallRedactor(self._project.redactor), self._project.store

        def kept(blob: str | None) -> str | None:
            return blob and store.put_blob(redact.data(answer.blobs[blob]))

        def filed(change: FileChange) -> FileChange:
            path, link, preview = redact.value([change.path, change.link, change.preview])
            blob, before = kept(change.blob), kept(change.before)
            return change._replace(blob=blob, before=before, path=path, link=link, preview=preview)

        result = answer.result
        changes, *earlier = (
            list(map(filed, one)) for one in (result.changes, *result.exchange.earlier_changes)
        )
        exchange = result.exchange._replace(earlier_changes=earlier).redacted(redact)
        reply, layout = redacted(result.reply, redact), kept(result.layout)
        masks = {**result.masks, **redact.masks(job.prompt)}
        return result._replace(reply=reply, changes=changes, layout=layout, masks=masks, exchange=exchange)

    def _lose(self, job: Job, worker: Worker, cause: str) -> JobResult:
        self._note_repeat(job)
        with self._lock:
            self._lost[id(job)] = job
            self._counts["lost"] += 1
        message = f"a call was lost on the worker {worker.address}: {self._project.redactor.text(cause)}"
        self._warn_once(message + ".")
        return JobResult(Reply(error=message), [], 0)

    def _note_repeat(self, job: Job) -> None:
        with self._lock:
            if self._lost.pop(id(job), None):
                self._counts["repeated"] += 1

    def _warn_once(self, message: str) -> None:
        with self._lock:
            if message not in self._warned:
                self._warned.add(message)
                self._warn(message)

    def _requirement(self, adapter: Adapter) -> Requirement:
        with self._lock:
            if (key := key_of(adapter.config)) not in self._requirements:
                try:
                    packed = PackedAdapter.of(adapter, self._files_of(adapter), blobs := BlobSet())
                except OSError as error:
                    raise WorkspaceError(f"{error.filename} cannot be sent: {error.strerror}") from None
                self._requirements[key] = Requirement(packed, blobs, adapter.version())
            return self._requirements[key]

    def _files_of(self, adapter: Adapter) -> list[Path]:
        if not isinstance(adapter, ProgramAdapter):
            return []
        settings = self._project.settings
        return files_to_send(adapter, (settings.definitions, settings.results), bool(self._project.sandbox))

    def _packed(self, setup: Setup | None) -> tuple[PackedSetup | None, BlobSet]:
        if setup is None:
            return None, BlobSet()
        with self._packing:
            if id(setup) not in self._setups:  # it is kept, so its id stays its own
                bundle = b""
                if (fixture := setup.fixture) and fixture.repo:
                    if (key := (fixture.repo, fixture.commit)) not in self._bundles:
                        self._bundles[key] = self._project.fixtures.bundle(fixture)
                    bundle = self._bundles[key]
                self._setups[id(setup)] = setup, PackedSetup.of(setup, bundle, blobs := BlobSet()), blobs
            return self._setups[id(setup)][1:]
