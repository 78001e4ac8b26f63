"""The Executor whose calls are made on workers.

A call that is lost with its worker comes back as a failed one. The caller then tries it again as it would
after a crash, so the repeat passes the budget like any other call.
"""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from harness.adapters.executor import Job, JobResult, WorkspaceError, redacted
from harness.adapters.protocol import Adapter, Reply
from harness.cluster import host
from harness.cluster.link import ClusterError, Gone, Link
from harness.cluster.messages import (
    Missed,
    NotStarted,
    Offer,
    PackedAdapter,
    PackedSetup,
    Parcel,
    Returned,
    Terms,
)
from harness.cluster.roster import Member, Roster, Wanted, none_can
from harness.graph.project import Project
from harness.hashing import digest_bytes
from harness.workspace.setup import Setup

_WORKERS_TRIED = 4  # for a call that has cost nothing so far


class ClusterExecutor:
    def __init__(self, project: Project, link: Link, warn: Callable[[str], None]) -> None:
        settings = project.settings
        names = sorted({config.api_key_env or "" for config in settings.adapters.values()})
        terms = Terms(bool(project.sandbox), settings.sandbox_network, tuple(filter(str.isidentifier, names)))
        self._project, self._link, self._warn = project, link, warn
        self._roster = Roster(link, terms, warn)
        self._wanted: dict[str, Wanted] = {}
        self._absent: dict[str, str | None] = {}
        self._setups: dict[int, tuple[Setup, PackedSetup, Parcel]] = {}
        self._bundles: dict[tuple[str, str], bytes] = {}
        self._lost: list[Job] = []  # and not yet repeated
        self._denied: dict[tuple[str, str | None], set[Member]] = defaultdict(set)  # by adapter and model
        self._failed_on: dict[int, tuple[Job, Member]] = {}  # holding the job keeps its id its own
        self._counts = project.lost_calls
        self._counts |= {"lost": 0, "repeated": 0}
        self._told: set[str] = set()
        self._lock, self._packing = threading.RLock(), threading.Lock()

    def close(self) -> None:
        self._roster.dismiss()
        if lost := self._counts["lost"]:
            self._warn(
                f"calls lost on the cluster: {lost}; made again: {self._counts['repeated']}. "
                "Both are among the calls made. What the lost ones cost is not known."
            )

    def version(self, adapter: Adapter) -> str | None:
        if self._link.local:
            return adapter.version()
        self.absent(adapter)
        return self._want(adapter).version

    def absent(self, adapter: Adapter) -> str | None:
        if self._link.local:
            return adapter.absent()
        with self._lock:
            if adapter.name not in self._absent:
                try:
                    fit, faults = self._roster.fit(wanted := self._want(adapter))
                    self._absent[adapter.name] = None if fit else none_can(wanted, faults)
                except (ClusterError, WorkspaceError) as error:
                    self._absent[adapter.name] = str(error)
            return self._absent[adapter.name]

    def run(self, adapter: Adapter, job: Job) -> JobResult:
        try:
            wanted, (setup, parcel) = self._want(adapter), self._packed(job.setup)
        except OSError as error:
            raise WorkspaceError(f"the workspace could not be packed: {error}") from None
        for tried in range(1, _WORKERS_TRIED + 1):
            member = self._take(wanted, job)
            try:
                result = self._attempt(member, wanted, job, setup, parcel)
            finally:
                self._roster.release(member)
            if isinstance(result, Missed):
                if result.paid and not job.probe:
                    return self._lose(job, member, result.cause)
                cause = result.cause
            elif not self._is_at_fault(member, wanted, job, result.reply):
                return result
            elif not job.probe or tried == _WORKERS_TRIED:
                return result._replace(reply=replace(result.reply, permanent=False))
            # Nobody else tries a probe again, and a failed one would rule its tool out for the whole run.
        raise WorkspaceError(f"on the worker {member.address}: {cause}")

    def _take(self, wanted: Wanted, job: Job) -> Member:
        """A worker that fails quickly is always the least busy, so a second attempt goes to another."""
        with self._lock:
            denied = set(self._denied[wanted.name, job.model])
            last = self._failed_on.pop(id(job), (job, None))[1]
        try:
            return self._roster.take(wanted, denied, last)
        except ClusterError as error:
            self._tell(f"{error}. Finished work is stored; run again to continue.")
            raise WorkspaceError(str(error)) from None

    def _is_at_fault(self, member: Member, wanted: Wanted, job: Job, reply: Reply) -> bool:
        """Whether a worker has no access, such as for want of a login, while another still might."""
        if reply.error:
            self._failed_on[id(job)] = job, member
        if not (reply.permanent or (job.probe and (reply.error or reply.ending != "finished"))):
            return False
        with self._lock, contextlib.suppress(ClusterError):
            denied = self._denied[wanted.name, job.model]
            if set(self._roster.fit(wanted)[0]) - denied - {member}:
                if member not in denied:
                    cause = reply.error or "its probe did not finish"
                    self._warn(f"the worker {member.address} is refused for {wanted.name}: {cause}")
                denied.add(member)
                return True
        return False

    def _attempt(
        self, member: Member, wanted: Wanted, job: Job, setup: PackedSetup | None, parcel: Parcel
    ) -> JobResult | Missed:
        try:
            self._roster.send(member, parcel)
        except Gone as error:
            self._roster.doubt(member, str(error))
            return Missed(str(error), paid=False)
        try:
            bare = job._replace(setup=None)
            answer = self._link.task(member.address, host.call, self._roster.run, wanted.name, bare, setup)
        except Gone as error:
            self._roster.doubt(member, str(error))
            return Missed(str(error), paid=True)
        if isinstance(answer, NotStarted):
            raise WorkspaceError(f"on the worker {member.address}: {answer.cause}")
        if isinstance(answer, Missed):  # its tool is no longer the one that it offered
            member.offers[wanted.name] = Offer(answer.cause)
            return answer
        if not is_whole(answer):
            return Missed("a changed file came back damaged", paid=True)
        self._note_repeat(job)
        return self._filed(answer)

    def _filed(self, answer: Returned) -> JobResult:
        """The worker has redacted its own secrets. Ours can be in a result too, by way of a fixture."""
        redact, store = self._project.redactor, self._project.store
        changes = []
        for change in answer.done.changes:
            texts: dict[str, Any] = {
                name: redact.value(getattr(change, name)) for name in ("path", "link", "preview")
            }
            blob = change.blob and store.put_blob(redact.data(answer.blobs[change.blob]))
            changes.append(change._replace(blob=blob, **texts))
        return JobResult(redacted(answer.done.reply, redact), changes, answer.done.seconds)

    def _lose(self, job: Job, member: Member, cause: str) -> JobResult:
        self._note_repeat(job)
        with self._lock:
            self._lost.append(job)
            self._counts["lost"] += 1
        message = f"a call was lost on the worker {member.address}: {self._project.redactor.text(cause)}"
        self._tell(message + ".")
        return JobResult(Reply(error=message), [], 0)

    def _note_repeat(self, job: Job) -> None:
        with self._lock:
            if any(job is lost for lost in self._lost):
                self._lost = [lost for lost in self._lost if lost is not job]
                self._counts["repeated"] += 1

    def _tell(self, message: str) -> None:
        with self._lock:
            if message not in self._told:
                self._told.add(message)
                self._warn(message)

    def _want(self, adapter: Adapter) -> Wanted:
        with self._lock:
            if adapter.name not in self._wanted:
                try:
                    packed = PackedAdapter.of(adapter, parcel := Parcel())
                except OSError as error:
                    raise WorkspaceError(f"{error.filename} cannot be sent: {error.strerror}") from None
                self._wanted[adapter.name] = Wanted(packed, parcel, adapter.version())
            return self._wanted[adapter.name]

    def _packed(self, setup: Setup | None) -> tuple[PackedSetup | None, Parcel]:
        if setup is None:
            return None, Parcel()
        with self._packing:
            if id(setup) not in self._setups:  # it is kept, so its id stays its own
                bundle = b""
                if (fixture := setup.fixture) and fixture.repo:
                    if (key := (fixture.repo, fixture.commit)) not in self._bundles:
                        self._bundles[key] = self._project.fixtures.bundle(fixture)
                    bundle = self._bundles[key]
                self._setups[id(setup)] = setup, PackedSetup.of(setup, bundle, parcel := Parcel()), parcel
            return self._setups[id(setup)][1:]


def is_whole(answer: Returned) -> bool:
    """Whether each changed file is there, and is what its digest says."""
    wanted = {change.blob for change in answer.done.changes if change.blob}
    return all(blob in answer.blobs and digest_bytes(answer.blobs[blob]) == blob for blob in wanted)
