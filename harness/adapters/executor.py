"""Making one call on this machine."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from harness.adapters.conversation.dialogue import Dialogue
from harness.adapters.conversation.holding import Exchange, converse
from harness.adapters.conversation.simulated_user import SimulatedUser, UserCall
from harness.adapters.helpers.user_state import redactor_for
from harness.adapters.jobs import Job, JobResult
from harness.adapters.mcp.errors import ServerError, SilentServers
from harness.adapters.mcp.serving import secrets_of, serving
from harness.adapters.outcome import Unusable, interpret
from harness.adapters.program import ProgramAdapter
from harness.adapters.protocol import Adapter, Reply, Request
from harness.errors import HarnessError, Interrupted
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


class Executor(Protocol):
    """Where calls are made. The graph and the store stay here whatever this is."""

    def run(self, adapter: Adapter, job: Job) -> JobResult:
        """Make one call. Raises FixtureError or WorkspaceError if it could not start, and so cost nothing."""

    def version(self, adapter: Adapter) -> str | None: ...

    def absent(self, adapter: Adapter) -> str | None: ...


class WorkspaceError(HarnessError):
    """A workspace could not be built."""


@dataclass
class LocalExecutor:
    """The Executor whose calls are made on this machine."""

    store: Blobs
    temp_dirs: TempDirs
    fixtures: Fixtures
    redactor: Redactor
    sandbox: Sandbox | None = None
    receipts: Receipts | None = None
    silent_servers: SilentServers = field(default_factory=SilentServers)

    def version(self, adapter: Adapter) -> str | None:
        return adapter.version()

    def absent(self, adapter: Adapter) -> str | None:
        return adapter.absent()

    def run(self, adapter: Adapter, job: Job) -> JobResult:
        try:
            credentials = adapter.credentials()
            with self.silent_servers.guard(job.servers), self._receipt(adapter, job, credentials) as receipt:
                return self._run_under(receipt, adapter, job, credentials)
        except ServerError as error:
            raise WorkspaceError(
                CallRedactor(self.redactor, secrets_of(job.servers)).message(str(error))
            ) from None
        except OSError as error:
            if exhaustion(error):
                raise
            advice = ". Make room, or set TMPDIR to another folder" if error.errno in machine.NO_ROOM else ""
            raise WorkspaceError(f"the workspace could not be set up: {error}{advice}") from None

    @contextlib.contextmanager
    def _receipt(self, adapter: Adapter, job: Job, credentials: list[dict[str, Any]]) -> Iterator[Receipt]:
        if not (self.receipts and job.ticket):
            with self.temp_dirs.folder() as folder:
                yield Receipt(folder)
            return
        installed = self.fixtures.installed(job.setup.fixture) if job.setup else None
        known = self._redactor(adapter, job, credentials)

        def secrets() -> list[str]:
            now = self._redactor(adapter, job, credentials) if credentials else known
            return [secret for secret, _ in now.secrets]

        images = [digest_bytes(image.data) for image in job.images]
        most_turns = job.conversation and job.conversation.max_turns
        # A run with other secrets could not mask those in the reply and the files.
        call = digest(
            [job.ticket, job.prompt, images, job.timeout, most_turns, installed, sorted(known.secrets)]
        )
        with self.receipts.issued(job.ticket, call, files_state if job.setup else None, secrets) as receipt:
            yield receipt

    def _set_up(self, folder: Path, setup: Setup) -> Watch:
        template = self.fixtures.prepared(setup.fixture)
        watch = Watch(folder, template, setup.build(folder, template))
        if machine.is_full(folder):
            raise WorkspaceError(machine.lack_of_room(folder))
        return watch

    def _run_under(
        self, receipt: Receipt, adapter: Adapter, job: Job, credentials: list[dict[str, Any]]
    ) -> JobResult:
        folder = receipt.folder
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
            confine=self._confinement(adapter, folder),
            images=job.images,
            session=job.session,
        )
        hear = partial(self._hear, adapter, job, watch, credentials)
        if job.servers:  # what they saw is in memory alone, so only the completed reply is of use later
            reply, seconds, exchange, blobs = receipt.paid("served", lambda: hear(request))
        else:
            reply, seconds, exchange, blobs = hear(replace(request, receipt=receipt))
        for data in blobs.values():
            self.store.put_blob(data)
        redact = self._redactor(adapter, job, credentials)
        # Whatever it then did, it did without room. A program's adapter has looked already.
        if watch and not reply.error and not isinstance(adapter, ProgramAdapter) and machine.is_full(folder):
            reply = replace(reply, error=machine.lack_of_room(folder), permanent=True)
        left = Left([], None)
        if watch and not reply.error:
            left = watch.left(self.store.put_blob, redact.data)
        installed = self.fixtures.installed(job.setup.fixture) if job.setup else None
        reply = giving_back(partial(redacted, reply, redact))
        exchange, masks = exchange.redacted(redact), redact.masks(job.prompt)
        return JobResult(
            reply, left.changes, seconds, installed, left.layout, masks, exchange, receipt.was_replayed
        )

    def _hear(
        self,
        adapter: Adapter,
        job: Job,
        watch: Watch | None,
        credentials: list[dict[str, Any]],
        request: Request,
    ) -> _Heard:
        receipt, blobs = request.receipt, {}
        earlier_changes: list[list[FileChange]] = []

        def between_turns() -> None:
            if watch:
                redact = self._redactor(adapter, job, credentials)
                changes, files = receipt.noted(
                    f"files {len(earlier_changes)}", lambda: watch.snapshot(redact.data)
                )
                earlier_changes.append(changes)
                blobs.update(files)

        user = self._simulated_user(
            job, receipt, lambda said: self._redactor(adapter, job, credentials).text(said)
        )
        dialogue = Dialogue(job.conversation, user, between_turns) if job.conversation else None
        with serving(job.servers, request, self.temp_dirs, self.sandbox) as servers:
            receipt.start_clock()
            reply = servers.completed(_ask(adapter, job, servers.request, dialogue), adapter)
            seconds = round(receipt.seconds - (user.seconds if user else 0), 3)
        return _Heard(
            reply, seconds, Exchange(earlier_changes, *((user.calls, user.failure) if user else ())), blobs
        )

    def _redactor(self, adapter: Adapter, job: Job, credentials: list[dict[str, Any]]) -> CallRedactor:
        """What masks one call's secrets. `credentials` are those before it, since a call may refresh one."""
        names, environments = adapter.secret_variables, (os.environ, adapter.config.env)
        secrets = [(name, env[name]) for env in environments for name in names if name in env]
        own = redactor_for(credentials + adapter.credentials(), secrets)
        return CallRedactor(self.redactor, own, secrets_of(job.servers))

    def _simulated_user(
        self, job: Job, receipt: Receipt, redact: Callable[[str], str]
    ) -> SimulatedUser | None:
        if not (job.conversation and (player := job.player)):
            return None

        def ask(prompt: str) -> UserCall:
            asked = Job("judge", prompt, player.model, player.timeout, job.number)
            try:
                return _user_call(asked, self.run(player.adapter, asked), player.backoff)
            except WorkspaceError as error:
                return UserCall(prompt, "", Usage(), str(error))

        numbers = itertools.count()

        def ask_once(prompt: str) -> UserCall:
            return receipt.noted(f"user {next(numbers)}", lambda: ask(prompt))

        return SimulatedUser(job.conversation.user, player, ask_once, cancellation.current().wait, redact)

    def _confinement(self, adapter: Adapter, folder: Path) -> Confine | None:
        if not self.sandbox:
            return None
        self.sandbox.require()
        if isinstance(adapter, ProgramAdapter):
            return self.sandbox.confine(adapter.command(), folder, adapter.variable)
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
