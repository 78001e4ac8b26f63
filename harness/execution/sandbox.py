"""Running a call or a `run` check under bubblewrap, where nothing is in sight unless it is named here."""

import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from harness.errors import UsageError
from harness.execution import mounts, process
from harness.execution.process import Finished
from harness.execution.temp_dirs import TempDirs, scratch_of

Access = Literal["read", "write", "hidden", "private"]
Variable = Callable[[str], str | None]
Confine = Callable[[Sequence[str], Sequence[Path], Sequence[Path]], list[str]]
"""Given a command, more paths that it may write and more that it must read: the command in a sandbox."""

# Neither /run nor /var: a socket there, such as Docker's, would answer even through a read-only mount.
_SYSTEM = tuple(
    Path("/", name)
    for name in ("usr", "bin", "sbin", "lib", "lib32", "lib64", "etc", "opt", "sys", "nix/store", "gnu/store")
)
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE")
# Root would otherwise keep the capabilities that undo a mount.
_ISOLATION = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
_STARTED = b"started\n"
_SELF_TEST_TIMEOUT = 60


class Sandbox:
    """One run's sandbox. `hidden` folders stay out of sight even inside one that is shown, such as /opt."""

    def __init__(self, network: bool, hidden: Iterable[Path], temp_dirs: TempDirs) -> None:
        self.network = network
        self.key = ["bwrap", network]
        self._hidden, self._temp_dirs = tuple(hidden), temp_dirs
        self._program = shutil.which("bwrap") if sys.platform == "linux" else None
        self._search_paths: dict[str, list[Path]] = {}
        self._works = False
        self._trying = threading.Lock()

    def require(self) -> None:
        """Raise UsageError unless a sandbox starts on this machine."""
        with self._trying:
            if not self._works and (fault := self._fault()):
                raise UsageError(f'sandbox = "bwrap" cannot be kept: {fault}. Nothing runs without it.')
            self._works = True

    def _fault(self) -> str | None:
        if sys.platform != "linux":
            return "bubblewrap exists only on Linux"
        if not self._program:
            return "bwrap is not on PATH. Install the bubblewrap package"
        try:
            with self._temp_dirs.folder() as folder:
                self._run(process.shell(":"), folder, _SELF_TEST_TIMEOUT)
        except OSError as error:
            return f"{str(error).rstrip('.')}. Check that this user may create user namespaces"
        return None

    def confine(self, command: Sequence[str], workspace: Path, variable: Variable) -> Confine:
        """The confinement for one call of `command`, whose environment `variable` reads."""
        search_path = variable("PATH") or os.defpath
        programs = [Path(word) for word in command if os.path.isabs(word) and os.path.isfile(word)]
        guesses = (path for each in programs for path in mounts.for_program(each, search_path))
        needed = self._without_personal(guesses)
        return lambda argv, writes, reads: [
            *self._prefix(workspace, writes, [*reads, *needed], variable),
            *argv,
        ]

    def run(self, argv: Sequence[str], *, cwd: Path, timeout: float, reads: Sequence[Path] = ()) -> Finished:
        """Like `process.run`. A sandbox that does not start is an OSError, never the command's exit code.

        `reads` are shown read-only, even those that are among the hidden folders.
        """
        self.require()
        return self._run(argv, cwd, timeout, reads)

    def _run(
        self, argv: Sequence[str], folder: Path, timeout: float, revealed: Sequence[Path] = ()
    ) -> Finished:
        # What is printed first cannot be taken back by the command, as a file could.
        announced = ["/bin/sh", "-c", 'echo started; exec "$@"', "sh", *argv]
        prefix = self._prefix(folder, (), (), os.environ.get, revealed)
        finished = process.run([*prefix, *announced], cwd=folder, timeout=timeout)
        if not finished.stdout.startswith(_STARTED):
            raise OSError(f"the sandbox did not start: {finished.last_words() or 'bwrap gave no reason'}")
        return finished._replace(stdout=finished.stdout[len(_STARTED) :])

    def _prefix(
        self,
        workspace: Path,
        writes: Iterable[Path],
        reads: Iterable[Path],
        variable: Variable,
        revealed: Iterable[Path] = (),
    ) -> list[str]:
        def named(*names: str) -> list[Path]:
            words = (word for name in names for word in (variable(name) or "").split(os.pathsep))
            return [Path(path) for path in map(os.path.expanduser, words) if os.path.isabs(path)]

        (scratch := scratch_of(workspace)).mkdir(exist_ok=True)
        on_path = self._on_path(variable("PATH") or os.defpath)
        rules: list[tuple[Access, Iterable[Path]]] = [  # for one path, the later rule wins
            ("read", [*_SYSTEM, Path("/etc/resolv.conf"), *on_path, *reads, *named(*_CERTIFICATES)]),
            ("private", [Path("/tmp"), Path("/var/tmp"), workspace.parent.parent]),
            ("private", [Path.home(), *named("HOME", "TMPDIR")]),
            ("read", named("EVAL_SANDBOX_READ")),
            ("write", [workspace, scratch, *writes, *named("EVAL_SANDBOX_WRITE")]),
            ("hidden", [*self._hidden, workspace.parent]),
            ("read", revealed),
        ]
        places: dict[Path, Access] = {}
        links: dict[Path, str] = {}
        for access, paths in rules:
            for path in filter(os.path.exists, dict.fromkeys(paths)):
                real, its_links = mounts.follow_links(path)
                if real != real.parent:
                    places[real] = access
                    links |= {} if access == "hidden" else its_links
        assert self._program
        return [
            *(self._program, *_ISOLATION, *(["--share-net"] if self.network else [])),
            *("--proc", "/proc", "--dev", "/dev"),
            *_mount_arguments(places, links, scratch / "sandbox"),
            *("--remount-ro", "/", "--chdir", str(workspace), "--"),
        ]

    def _on_path(self, search_path: str) -> list[Path]:
        if search_path not in self._search_paths:
            guesses = mounts.for_search_path(search_path, _SYSTEM)
            self._search_paths[search_path] = self._without_personal(guesses)
        return self._search_paths[search_path]

    def _without_personal(self, guesses: Iterable[Path]) -> list[Path]:
        personal = [folder.resolve() for folder in (*self._hidden, Path.home())]
        found = filter(os.path.exists, dict.fromkeys(guesses))
        return [path for path in found if not mounts.is_personal(path, personal)]


def _mount_arguments(places: Mapping[Path, Access], links: Mapping[Path, str], spare: Path) -> list[str]:
    """bwrap's arguments for real paths, of which the deepest decides. Private folders are made in `spare`."""

    def around(path: Path) -> Access | None:
        return next((places[parent] for parent in path.parents if parent in places), None)

    args: list[str] = []
    sealed: list[str] = []
    for path in sorted(places):
        access, outer = places[path], around(path)
        if access == "private":  # on disk: an agent could fill the memory through a tmpfs
            (empty := spare / str(len(args))).mkdir(parents=True, exist_ok=True)
            args += ["--bind", str(empty), str(path)]
        elif access == outer:
            continue
        elif access == "hidden":
            args += ["--tmpfs", str(path)]
            sealed += ["--remount-ro", str(path)]
        else:
            args += ["--bind" if access == "write" else "--ro-bind", str(path), str(path)]
    for link, target in links.items():
        if around(link) not in ("read", "write"):
            args += ["--symlink", target, str(link)]
    return args + sealed
