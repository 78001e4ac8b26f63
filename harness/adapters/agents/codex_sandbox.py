"""Codex's own sandbox: what it may write, whether it starts, and what it refused."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.adapters.helpers.obstacles import Obstacle, failed_calls
from harness.trace.tree import Event

PROTECTED = (".git", ".agents", ".codex", ".aws")  # at the top of a workspace; read-only unless named
SIGNS = ('"status":"denied"', "bwrap: ", "sandbox-exec: ", "andlock", "bubblewrap", "Read-only file system")
_SWITCH_OFF = 'args = ["--sandbox", "danger-full-access"]'
# A script's output holds a command's as JSON.
_NO_START = re.compile(
    r'(?:^|"output":")(bwrap: (?!execvp)|sandbox-exec: sandbox_apply|error running landlock'
    r"|bubblewrap is unavailable)[^\n\\]*",
    re.M,
)
_READ_ONLY = re.compile(r'(?:^|\\n|"output":")([^\n"\\]*Read-only file system)', re.M)
_OUR_REFUSAL = re.compile(r"patch rejected.*|approval policy is.*")


def failure_to_start(output: str) -> Obstacle | None:
    if not (found := _NO_START.search(output)):
        return None
    words = found[0].removeprefix('"output":"').strip().rstrip(".")
    cure = (
        "Allow user namespaces (on Ubuntu: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0), "
        f"or switch it off with {_SWITCH_OFF} under [adapters.codex]"
    )
    return Obstacle(f"its sandbox could not start, so no command can run ({words})", cure, denied=False)


def obstacle(events: Iterable[Event], *, ours: bool) -> Obstacle | None:
    """A sandbox that did not start; or, if its limits are `ours` and not the user's, a call that it refused."""
    cure = f"Allow it with {_SWITCH_OFF} in the adapter's table, or run --retry-errors"
    for failed in failed_calls(events):
        if unstarted := failure_to_start(failed.output):
            return unstarted
        if ours and failed.status == "denied" and (refusal := _OUR_REFUSAL.search(failed.output)):
            return failed.denial(cure, refusal[0])
        if ours and "Read-only file system" in failed.output:
            return failed.denial(cure, line[1] if (line := _READ_ONLY.search(failed.output)) else "")
    return None


@contextlib.contextmanager
def protected_folders(workspace: Path) -> Iterator[None]:
    """Make the protected folders exist for one call, as only then can they be opened for writing."""
    made = [path for name in PROTECTED if name != ".git" and not (path := workspace / name).exists()]
    for path in made:
        with contextlib.suppress(OSError):
            path.mkdir()
    try:
        yield
    finally:
        for path in made:
            with contextlib.suppress(OSError):  # the agent has put something there
                path.rmdir()
