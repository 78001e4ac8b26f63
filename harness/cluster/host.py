"""The worker's side of a run: it keeps the run's files in a temporary folder, and makes calls as a client would.

Logins, keys and the environment are the worker's own, and so it is here that its secrets are redacted.
"""

import atexit
import os
import pickle
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import harness
from harness.adapters.conversation.simulated_user import Player
from harness.adapters.executor import WorkspaceError
from harness.adapters.jobs import Job
from harness.adapters.local_executor import LocalExecutor
from harness.adapters.protocol import Adapter
from harness.cluster.messages import (
    AdapterKey,
    AdapterStatus,
    BlobSet,
    NoResult,
    PackedAdapter,
    PackedPlayer,
    PackedSetup,
    Returned,
    key_of,
)
from harness.errors import UsageError
from harness.execution import descendants
from harness.execution.cancellation import Cancellation
from harness.execution.sandbox import Sandbox
from harness.execution.temp_dirs import TempDirs
from harness.files import write_atomic
from harness.hashing import digest, digest_bytes
from harness.store.records import Damaged
from harness.store.secrets import Redactor
from harness.store.store import Store, blob_address
from harness.workspace.fixtures import FixtureError, Fixtures
from harness.workspace.setup import Setup, load_files

_ABANDONED = 24 * 3600  # seconds without a call, after which a run's client is taken for dead
_PARTS = {
    "env": "the environment variables that choose the model",
    "user": "the model that the CLI's own settings choose",
    "choices": "the user's own model or provider",
    "key_env": "the variables of key_env",
    "files": "the adapter's project files",
}

_runs: dict[str, "_HostedRun"] = {}
_lock = threading.Lock()


# These three are all that a client uses before it knows the worker's version, so they must stay as they are.


async def aside(message: bytes) -> bytes:
    """Answer a message that costs nothing, beside the worker's tasks."""
    import asyncio

    return await asyncio.to_thread(_obey, message)


def task(message: bytes) -> bytes:
    """Answer a message as a Dask task."""
    with _TaskCancellation().active():
        return _obey(message)


def version() -> str:
    return harness.__version__


class _TaskCancellation(Cancellation):
    """Cancelled when Dask drops this thread's task: after Ctrl-C, or when the client or scheduler has died."""

    def __init__(self) -> None:
        import distributed.worker

        super().__init__()
        dask: Any = distributed.worker
        self._worker = dask.get_worker()
        self._task = self._worker.state.tasks[self._worker.get_current_task()]

    @property
    def cancelled(self) -> bool:
        return bool(self._task.state == "cancelled" or self._worker.status.name.startswith("clos"))


def _obey(message: bytes) -> bytes:
    function, args = pickle.loads(message)
    return pickle.dumps(function(*args))


def begin(run: str, sandbox: bool, network: bool, secret_variables: list[str]) -> str | None:
    """Open a run on this worker, under the client's settings. Returns why it cannot take part, if it cannot."""
    descendants.adopt_orphans()
    for name, other in list(_runs.items()):
        if not other.calls and time.monotonic() - other.used > _ABANDONED:
            end(name)
    end(run)
    _runs[run] = made = _HostedRun(sandbox, network, secret_variables)
    try:
        if made.sandbox:
            made.sandbox.require()
    except UsageError as error:
        return str(error).rstrip(".")
    return None


def end(run: str) -> None:
    """Close a run. Its folder goes as soon as its last call has ended."""
    with _lock:
        found = _runs.pop(run, None)
        idle = found and not found.calls
    if found and idle:
        found.temp_dirs.close()


@atexit.register
def _end_all() -> None:
    for run in list(_runs.values()):
        run.temp_dirs.close()


def receive(run: str, blobs: list[bytes]) -> None:
    """Keep blobs for a run. They are filed under the digest of what arrived, and verified when read."""
    for data in blobs:
        write_atomic(_find(run).store.path(blob_address(digest_bytes(data))), data)


def install(run: str, packed: PackedAdapter) -> AdapterStatus:
    return _find(run).install(packed)


def call(
    run: str, adapter: AdapterKey, job: Job, setup: PackedSetup | None, player: PackedPlayer | None
) -> Returned | NoResult | WorkspaceError:
    """Make one call. A WorkspaceError is returned, since whatever is raised counts as the worker's loss."""
    with _lock:
        found = _find(run)
        found.calls += 1
    try:
        return found.call(adapter, job._replace(player=player and found.player(player)), setup)
    finally:
        with _lock:
            found.calls, found.used = found.calls - 1, time.monotonic()
            last = not found.calls and _runs.get(run) is not found
        if last:
            found.temp_dirs.close()


def _find(run: str) -> "_HostedRun":
    if run not in _runs:
        raise RuntimeError("it was restarted")
    return _runs[run]


class _Installed:
    """An adapter as this worker reported it."""

    def __init__(self, adapter: Adapter, redactor: Redactor) -> None:
        self.adapter, self.redactor = adapter, redactor
        self.identity, self._stamp, self.version = adapter.identity(), adapter.stamp(), adapter.version()

    def changed(self) -> bool:
        if (stamp := self.adapter.stamp()) != self._stamp and self.adapter.version() == self.version:
            self._stamp = stamp
        return stamp != self._stamp or self.adapter.identity() != self.identity


class _HostedRun:
    """One client's run, as this worker holds it."""

    def __init__(self, sandbox: bool, network: bool, secret_variables: list[str]) -> None:
        self.calls, self.used = 0, time.monotonic()
        self.temp_dirs = TempDirs(Path(os.devnull))  # there is no project here to stay out of
        self.temp_dirs.clear_leftovers()
        self._folder = self.temp_dirs.path
        self.store = Store(self._folder / "blobs")
        self.sandbox = Sandbox(network, (), self.temp_dirs) if sandbox else None
        self._fixtures = Fixtures(self._folder, self._folder / "fixtures", self.temp_dirs)
        self._secret_variables = secret_variables
        self._adapters: dict[AdapterKey, _Installed] = {}
        self._bundling = threading.Lock()

    def install(self, packed: PackedAdapter) -> AdapterStatus:
        above = max((path.split("/").count("..") for path in packed.files), default=0)
        root = Path(self._folder, os.urandom(6).hex(), *["project"] * (above + 1))
        root.mkdir(parents=True)
        for relative, file in load_files(packed.files, self.store).items():
            write_atomic(path := os.path.normpath(root / relative), file.data)
            os.chmod(path, 0o755 if file.executable else 0o644)
        adapter = packed.adapter_class(packed.config.named(packed.config.name, root))
        redactor = Redactor([*os.environ.items(), *packed.config.env.items()], self._secret_variables)
        if reason := adapter.absent():
            return AdapterStatus(redactor.text(reason.replace(str(root), "{root}")))
        self._adapters[key_of(packed.config)] = installed = _Installed(adapter, redactor)
        here, there = installed.identity, packed.identity
        if differing := sorted(part for part in here | there if here.get(part) != there.get(part)):
            parts = " and ".join(_PARTS.get(part, part) for part in differing)
            return AdapterStatus(f"it differs from the client in {parts}")
        return AdapterStatus(None, installed.version)

    def call(
        self, key: AdapterKey, job: Job, packed: PackedSetup | None
    ) -> Returned | NoResult | WorkspaceError:
        installed, blobs = self._adapters[key], BlobSet()
        changed = f"{installed.adapter.name} was changed there during the run"
        if installed.changed():
            return NoResult(changed, paid=False)
        executor = LocalExecutor(blobs, self.temp_dirs, self._fixtures, installed.redactor, self.sandbox)
        try:
            done = executor.run(installed.adapter, job._replace(setup=packed and self._setup(packed)))
        except (FixtureError, WorkspaceError, Damaged, OSError) as error:
            return WorkspaceError(installed.redactor.text(str(error)))
        return NoResult(changed, paid=True) if installed.changed() else Returned(done, dict(blobs))

    def player(self, packed: PackedPlayer) -> Player:
        return Player(self._adapters[packed[0]].adapter, *packed[1:])

    def _setup(self, packed: PackedSetup) -> Setup:
        bundle = self._folder / f"{digest(packed.bundle)}.bundle" if packed.bundle else None
        with self._bundling:
            if bundle and not bundle.exists():
                write_atomic(bundle, b"".join(map(self.store.blob, packed.bundle)))
        setup = Setup.from_manifest(packed.manifest, self.store)
        if bundle and setup.fixture:
            return setup._replace(fixture=replace(setup.fixture, repo=str(bundle)))
        return setup
