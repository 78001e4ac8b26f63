"""What travels between client and worker. Files go by digest, so each reaches a worker once."""

import os
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, Self, cast

from harness.adapters.jobs import JobResult
from harness.adapters.protocol import Adapter
from harness.files import File
from harness.hashing import digest_bytes
from harness.store.setups import Listing, SetupManifest
from harness.suite.adapter_config import AdapterConfig
from harness.suite.named_files import portable
from harness.workspace.setup import Setup, list_files

MESSAGE_BYTES = 8 * 1024 * 1024  # Dask's event loop stands still while it handles one message


class BlobSet(dict[str, bytes]):
    """Blobs that are to be sent, by digest."""

    def put_blob(self, data: bytes) -> str:
        self[digest := digest_bytes(data)] = data
        return digest


AdapterKey = tuple[str, str | None]
PackedPlayer = tuple[AdapterKey, str | None, float, float, str]  # a Player, with a key for its adapter


def key_of(config: AdapterConfig) -> AdapterKey:
    """What tells one run's adapters apart. With a model named, one adapter has another identity than without."""
    return config.name, config.model


def _as_run_here(path: Path) -> File:
    """An adapter's file, which is executable on a worker if this user can run it, as any can be on Windows.

    Unlike `skills.read_file` it has no limit of size, since the file may be the agent's own program.
    """
    return File(path.read_bytes(), os.access(path, os.X_OK))


class PackedAdapter(NamedTuple):
    """An adapter's settings and project files. Of the client's environment it holds nothing."""

    adapter_class: type[Adapter]  # it travels by name, so the worker must have its package
    config: AdapterConfig
    files: Listing  # relative to the project, and some may lie above it
    identity: dict[str, Any]  # as it enters the keys

    @classmethod
    def of(cls, adapter: Adapter, paths: Iterable[Path], blobs: BlobSet) -> Self:
        config, root = adapter.config, adapter.config.root
        files = {Path(os.path.relpath(path, root)).as_posix(): _as_run_here(path) for path in paths}
        moved = config.named(
            config.name,
            cast(Path, PurePosixPath()),  # the worker gives it a root, and may run another system
            command=tuple(portable(root, word) for word in config.command),
            version_command=tuple(portable(root, word) for word in config.version_command),
            args=tuple(portable(root, word) for word in config.args),
            env={name: portable(root, value) for name, value in config.env.items()},
        )
        return cls(type(adapter), moved, list_files(files, blobs), adapter.identity())


class PackedSetup(NamedTuple):
    """A workspace's setup without the bytes of any file."""

    manifest: SetupManifest
    bundle: tuple[str, ...]  # the pieces of a git bundle, for a repository that only the client has

    @classmethod
    def of(cls, setup: Setup, bundle: bytes, blobs: BlobSet) -> Self:
        pieces = (bundle[start : start + MESSAGE_BYTES] for start in range(0, len(bundle), MESSAGE_BYTES))
        return cls(setup.manifest(blobs), tuple(map(blobs.put_blob, pieces)))


class AdapterStatus(NamedTuple):
    """Whether a worker can run one adapter, and with which version of its tool."""

    fault: str | None  # why it cannot make these calls
    version: str | None = None


class Returned(NamedTuple):
    """A call's result, as a worker sends it back."""

    result: JobResult
    blobs: dict[str, bytes]  # of the changed files, before and after, and of their layout


class NoResult(NamedTuple):
    """This worker gave no result, though another might."""

    cause: str
    paid: bool  # for all that is known
