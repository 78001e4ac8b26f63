"""Making one call on this machine: its folder and receipt, its servers, and the masking of what it gave."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness.adapters.conversation.dialogue import Dialogue
from harness.adapters.conversation.holding import Exchange, converse
from harness.adapters.conversation.simulated_user import SimulatedUser, UserCall
from harness.adapters.executor import WorkspaceError
from harness.adapters.helpers.user_state import redactor_for
from harness.adapters.jobs import Job, JobResult
from harness.adapters.mcp.errors import ServerError, SilentServers
from harness.adapters.mcp.serving import secrets_of, serving
from harness.adapters.outcome import Unusable, interpret
from harness.adapters.program import ProgramAdapter
from harness.adapters.protocol import Adapter, Reply, Request
from harness.errors import Interrupted
from harness.execution import cancellation, machine
from harness.execution.exhaustion import exhaustion, giving_back
from harness.execution.receipts import Receipt, Receipts
from harness.execution.sandbox import Confine, Sandbox
from harness.execution.temp_dirs import TempDirs, scratch_of
from harness.hashing import digest, digest_bytes
from harness.store.file_changes import FileChange
from harness.store.secrets import CallRedactor, Redactor
from harness.suite.adapter_config import OWN_TYPES
from harness.trace.observation import Usage
from harness.workspace.changes import Left, Watch, files_state
from harness.workspace.fixtures import Fixtures
from harness.workspace.setup import Blobs, Setup


class _Heard(NamedTuple):
    """What an agent gave, before any of it is redacted or stored."""

    reply: Reply
    seconds: float
    exchange: Exchange
    blobs: dict[str, bytes]  # those that the exchange's changes name


class LocalExecutor:
    """The Executor whose calls are made on this machine."""

    def __init__(
        self,
        store: Blobs,
        temp_dirs: TempDirs,
        fixtures: Fixtures,
        redactor: Redactor,
        sandbox: Sandbox | None = None,
        receipts: Receipts | None = None,
    ) -> None:
        self.store, self.temp_dirs, self.fixtures = store, temp_dirs, fixtures
        self.redactor, self.sandbox, self.receipts = redactor, sandbox, receipts
        self.silent_servers = SilentServers()

    def version(self, adapter: Adapter) -> str | None:
        return adapter.version()

    def absent(self, adapter: Adapter) -> str | None:
        return adapter.absent()

    def run(self, adapter: Adapter, job: Job) -> JobResult:
        try:
            call = _LocalCall(self, adapter, job)
            with self.silent_servers.guard(job.servers), call.receipt() as receipt:
                return call.make(receipt)
        except ServerError as error:
            redactor = CallRedactor(self.redactor, secrets_of(job.servers))
            raise WorkspaceError(redactor.message(str(error))) from None
        except OSError as error:
            if exhaustion(error):
                raise
            advice = ". Make room, or set TMPDIR to another folder" if error.errno in machine.NO_ROOM else ""
            raise WorkspaceError(f"the workspace could not be set up: {error}{advice}") from None


class _LocalCall:
    """One job on its way through one adapter."""

    def __init__(self, executor: LocalExecutor, adapter: Adapter, job: Job) -> None:
        self._executor, self._adapter, self._job = executor, adapter, job
        self._credentials = adapter.credentials()  # as they were before the call, which may refresh one

    def _redactor(self) -> CallRedactor:
        """A new redactor of the secrets that the call began with, and of those that it has now."""
        adapter, servers = self._adapter, self._job.servers
        environments = os.environ, adapter.config.env
        named = [
            (name, env[name]) for env in environments for name in adapter.secret_variables if name in env
        ]
        credentials = self._credentials + adapter.credentials()
        own = [redactor_for(credentials, named)] if credentials or named else []
        return CallRedactor(self._executor.redactor, *own, *([secrets_of(servers)] if servers else []))

    def _installed(self) -> str | None:
        setup = self._job.setup
        return self._executor.fixtures.installed(setup.fixture) if setup else None

    def receipt(self) -> contextlib.AbstractContextManager[Receipt]:
        job, receipts = self._job, self._executor.receipts
        if not (receipts and job.ticket):
            return self._receipt_that_keeps_nothing()
        known = self._redactor()

        def secrets() -> list[str]:
            return [secret for secret, _ in (self._redactor() if self._credentials else known).secrets]

        images = [digest_bytes(image.data) for image in job.images]
        most_turns = job.conversation and job.conversation.max_turns
        # A run with other secrets could not mask those in the reply and the files.
        masked = sorted(known.secrets)
        call = digest([job.ticket, job.prompt, images, job.timeout, most_turns, self._installed(), masked])
        return receipts.issued(job.ticket, call, files_state if job.setup else None, secrets)

    @contextlib.contextmanager
    def _receipt_that_keeps_nothing(self) -> Iterator[Receipt]:
        with self._executor.temp_dirs.folder() as folder:
            yield Receipt(folder)

    def make(self, receipt: Receipt) -> JobResult:
        job, folder, store = self._job, receipt.folder, self._executor.store
        watch = receipt.begin(lambda: self._set_up(folder, job.setup) if job.setup else None)
        request = Request(
            prompt=job.prompt,
            workspace=folder,
            scratch=scratch_of(folder),
            timeout=job.timeout,
            model=job.model,
            role=job.role,
            index=job.number,
            skills=job.skills,
            stop_on=job.stop_on,
            confine=self._confinement(folder),
            images=job.images,
            session=job.session,
            receipt=Receipt() if job.servers else receipt,
        )
        # What servers saw is in memory alone, so with them only the completed reply is of use later.
        hear = partial(self._hear, request, watch)
        reply, seconds, exchange, blobs = receipt.paid("served", hear) if job.servers else hear()
        for data in blobs.values():
            store.put_blob(data)
        redact = self._redactor()
        # Whatever it then did, it did without room. A program's adapter has looked already.
        is_unchecked = watch and not reply.error and not isinstance(self._adapter, ProgramAdapter)
        if is_unchecked and machine.is_full(folder):
            reply = replace(reply, error=machine.lack_of_room(folder), permanent=True)
        left = watch.left(store.put_blob, redact.data) if watch and not reply.error else Left([], None)
        reply = giving_back(partial(redacted, reply, redact))
        exchange, masks = exchange.redacted(redact), redact.masks(job.prompt)
        return JobResult(
            reply,
            left.changes,
            seconds,
            self._installed(),
            left.layout,
            masks,
            exchange,
            receipt.was_replayed,
        )

    def _set_up(self, folder: Path, setup: Setup) -> Watch:
        template = self._executor.fixtures.prepared(setup.fixture)
        watch = Watch(folder, template, setup.build(folder, template))
        if machine.is_full(folder):
            raise WorkspaceError(machine.lack_of_room(folder))
        return watch

    def _hear(self, request: Request, watch: Watch | None) -> _Heard:
        job, receipt, blobs = self._job, request.receipt, {}
        earlier_changes: list[list[FileChange]] = []

        def between_turns() -> None:
            if watch:
                snapshot = partial(watch.snapshot, self._redactor().data)
                changes, files = receipt.noted(f"files {len(earlier_changes)}", snapshot)
                earlier_changes.append(changes)
                blobs.update(files)

        user = self._simulated_user(receipt)
        dialogue = Dialogue(job.conversation, user, between_turns) if job.conversation else None
        with serving(job.servers, request, self._executor.temp_dirs, self._executor.sandbox) as servers:
            receipt.start_clock()
            reply = servers.completed(_ask(self._adapter, job, servers.request, dialogue), self._adapter)
            seconds = round(receipt.seconds - (user.seconds if user else 0), 3)
        exchange = Exchange(earlier_changes, *((user.calls, user.failure) if user else ()))
        return _Heard(reply, seconds, exchange, blobs)

    def _simulated_user(self, receipt: Receipt) -> SimulatedUser | None:
        job = self._job
        if not (job.conversation and (player := job.player)):
            return None

        def ask(prompt: str) -> UserCall:
            asked = Job("judge", prompt, player.model, player.timeout, job.number)
            try:
                return _user_call(asked, self._executor.run(player.adapter, asked), player.backoff)
            except WorkspaceError as error:
                return UserCall(prompt, "", Usage(), str(error))

        numbers = itertools.count()

        def ask_once(prompt: str) -> UserCall:
            return receipt.noted(f"user {next(numbers)}", lambda: ask(prompt))

        def redact(said: str) -> str:
            return self._redactor().text(said)

        return SimulatedUser(job.conversation.user, player, ask_once, cancellation.current().wait, redact)

    def _confinement(self, folder: Path) -> Confine | None:
        adapter, sandbox = self._adapter, self._executor.sandbox
        if not sandbox:
            return None
        sandbox.require()
        if isinstance(adapter, ProgramAdapter):
            return sandbox.confine(adapter.command(), folder, adapter.variable)
        if "calls" in adapter.capabilities:
            raise WorkspaceError(f"{adapter.name} runs its tools in this process, which no sandbox can hold")
        return None  # without tools there is nothing to confine


def _ask(adapter: Adapter, job: Job, request: Request, dialogue: Dialogue | None) -> Reply:
    """The adapter's reply. A crash in another package's code is a failed call, and the run goes on."""
    try:
        if dialogue:
            return converse(adapter, request, dialogue)
        if job.probe:
            return adapter.probe(request)
        if isinstance(adapter, ProgramAdapter):  # which keeps its program's output
            return adapter.call(request)
        return request.receipt.paid("reply", lambda: adapter.call(request))
    except Exception as error:
        if isinstance(error, Interrupted) or exhaustion(error) or adapter.config.type in OWN_TYPES:
            raise
        return Reply(error=f"{adapter.name} crashed: {type(error).__name__}: {error}", permanent=True)


def redacted(reply: Reply, redact: Redactor) -> Reply:
    if not redact.secrets:
        return reply
    error = reply.error and redact.message(reply.error)
    return replace(reply, events=redact.value(reply.events), raw=redact.data(reply.raw), error=error)


def _user_call(job: Job, done: JobResult, backoff: float) -> UserCall:
    """What a simulated user's call gave. Half a message is no message."""
    reply, outcome = done.reply, interpret(job, done, job.prompt)
    if isinstance(outcome, Unusable):
        wait = backoff if reply.retry_after is None else reply.retry_after
        return UserCall(job.prompt, "", Usage(), outcome.cause, wait if outcome.retry else None)
    if reply.ending != "finished" or any(event.get("truncated") for event in reply.events):
        return UserCall(job.prompt, outcome.answer, outcome.usage, "its reply was cut short")
    return UserCall(
        job.prompt, outcome.answer, outcome.usage, None if outcome.answer.strip() else "it said nothing"
    )
