"""A project's use of its remote store: connecting, and fetching what its plans will look for."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator

from harness.errors import UsageError
from harness.graph.plan import Plan, nodes_of, with_awaited
from harness.graph.project import Project


@contextlib.contextmanager
def shared(project: Project, warn: Callable[[str], None], *, sending: bool = True) -> Iterator[None]:
    """Have the project's store follow its remote, if it has one. Unless `sending`, the remote is only read."""
    settings, from_variable = project.settings, os.environ.get("EVAL_REMOTE", "").strip()
    url, mode = from_variable or settings.remote, os.environ.get("EVAL_REMOTE_MODE") or settings.remote_mode
    if not url or url == "none":
        yield
        return
    if mode not in ("read", "write"):
        raise UsageError(f'EVAL_REMOTE_MODE must be "write" or "read", not "{mode}".')
    from harness.store.bucket import Bucket
    from harness.store.remote import Remote

    def said(message: str) -> None:
        warn(project.redactor.text(message))

    bucket = Bucket(url, "EVAL_REMOTE" if from_variable else "the remote setting")
    with contextlib.closing(
        Remote(project.store, bucket, said, writes=sending and mode == "write")
    ) as remote:
        remote.connect()
        project.store.remote = remote
        try:
            yield
        finally:
            project.store.remote = None


def fetch_ahead(project: Project, plans: Iterable[Plan]) -> None:
    """Fetch these plans' trials together, and then what reads them, so that no look-up waits for the remote."""
    if remote := project.store.remote:
        nodes = nodes_of(slot for plan in with_awaited(plans) for slot in plan.slots)
        first = [node for node in nodes if not (node.needs or node.record)]
        remote.settle_all((node.head.kind, key) for node in first for key in node.possible_keys())
        readers = [node for node in nodes if node.needs and all(need.is_stored() for need in node.needs)]
        remote.settle_all((node.head.kind, key) for node in readers for key in node.possible_keys())
