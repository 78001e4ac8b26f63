"""What travels between client and worker. Files go by digest, so each reaches a worker once."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, cast

from harness.adapters.executor import JobResult
from harness.adapters.program import ProgramAdapter, command_files
from harness.adapters.protocol import Adapter
from harness.files import File, Files
from harness.hashing import digest_bytes
from harness.suite.adapter_config import AdapterConfig
from harness.suite.named_files import portable
from harness.workspace.setup import Setup

Listing = dict[str, tuple[str, bool]]  # each file's digest, and whether it is executable
Blob = Callable[[str], bytes]
PIECE = 8 * 1024 * 1024  # bytes in one message; Dask's event loop stands still while it handles one


class Parcel(dict[str, bytes]):
    """Blobs by digest."""

    def put_blob(self, data: bytes) -> str:
        self[digest := digest_bytes(data)] = data
        return digest

    def listed(self, files: Files) -> Listing:
        return {path: (self.put_blob(file.data), file.executable) for path, file in files.items()}


def unlisted(listing: Listing, blob: Blob) -> Files:
    return {path: File(blob(digest), executable) for path, (digest, executable) in listing.items()}


class PackedAdapter(NamedTuple):
    """An adapter's settings and project files. Of the client's environment it holds nothing."""

    config: AdapterConfig
    files: Listing  # relative to the project, and some may lie above it
    identity: dict[str, Any]  # as it enters the keys

    @classmethod
    def of(cls, adapter: Adapter, parcel: Parcel) -> "PackedAdapter":
        config, root = adapter.config, adapter.config.root
        files = {
            Path(os.path.relpath(path, root)).as_posix(): File(path.read_bytes(), os.access(path, os.X_OK))
            for path in (_files_of(adapter) if isinstance(adapter, ProgramAdapter) else ())
        }
        moved = replace(
            config,
            root=cast(Path, PurePosixPath()),  # the worker gives it one, and may run another system
            command=tuple(portable(root, word) for word in config.command),
            version_command=tuple(portable(root, word) for word in config.version_command),
            args=tuple(portable(root, word) for word in config.args),
            env={name: portable(root, value) for name, value in config.env.items()},
        )
        return cls(moved, parcel.listed(files), adapter.identity())


def _files_of(adapter: ProgramAdapter) -> set[Path]:
    """Those that its version command names are no part of its identity, but a worker needs them too."""
    return {*adapter.project_files(), *command_files(adapter.config.root, adapter.config.version_command)}


class PackedSetup(NamedTuple):
    bare: Setup  # without the bytes of any file
    files: Listing
    appended: Listing
    fixture_files: Listing
    bundle: tuple[str, ...]  # the pieces of a git bundle, for a repository that only the client has

    @classmethod
    def of(cls, setup: Setup, bundle: bytes, parcel: Parcel) -> "PackedSetup":
        fixture = setup.fixture
        return cls(
            setup._replace(files={}, appended={}, fixture=fixture and replace(fixture, files={})),
            parcel.listed(setup.files),
            parcel.listed(setup.appended),
            parcel.listed(fixture.files if fixture else {}),
            tuple(parcel.put_blob(bundle[start : start + PIECE]) for start in range(0, len(bundle), PIECE)),
        )

    def unpacked(self, blob: Blob, bundle: Path | None) -> Setup:
        if fixture := self.bare.fixture:
            repo = str(bundle) if bundle else fixture.repo
            fixture = replace(fixture, repo=repo, files=unlisted(self.fixture_files, blob))
        files, appended = unlisted(self.files, blob), unlisted(self.appended, blob)
        return self.bare._replace(fixture=fixture, files=files, appended=appended)


class Terms(NamedTuple):
    """What a run asks of every worker."""

    sandbox: bool
    sandbox_network: bool
    key_variables: tuple[str, ...]  # the names of variables that hold secrets, whatever they look like


class Offer(NamedTuple):
    """What a worker has of one adapter."""

    fault: str | None  # why it cannot make these calls
    version: str | None = None


class Returned(NamedTuple):
    done: JobResult
    blobs: dict[str, bytes]  # of the changed files


class Missed(NamedTuple):
    """This worker gave no result, though another might."""

    cause: str
    paid: bool  # for all that is known


class NotStarted(NamedTuple):
    """The workspace could not be built, so nothing was paid."""

    cause: str
