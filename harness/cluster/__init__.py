"""Calls made on a Dask cluster's workers. The graph, the locks and the store stay with the client.

connection  who is there, and one task on one worker
roster      which workers may answer, and what each has been sent
executor    one call, and what a lost one counts as
agent_files which of the project's files an adapter takes along
messages    what travels
host        the worker's side
"""

import contextlib
import os
from collections.abc import Callable, Iterator
from importlib.util import find_spec

from harness.cluster.connection import LOCAL, Connection
from harness.cluster.executor import ClusterExecutor
from harness.errors import UsageError
from harness.graph.plan import has_run_checks
from harness.graph.project import Project
from harness.wording import install_advice


@contextlib.contextmanager
def on_cluster(
    project: Project, address: str, workers: int | None, warn: Callable[[str], None]
) -> Iterator[int]:
    """Have the project's calls made there, and give the number to make at once. `workers` is `-n`."""
    local = address == LOCAL
    for library in ("distributed", "cryptography") if local else ("distributed",):
        if not find_spec(library):
            raise UsageError(f"--cluster needs {library}. {install_advice('cluster')}.")
    if project.sandbox and (local or has_run_checks(project.suite.entries)):
        project.sandbox.require()
    threads = workers or os.cpu_count() or 1
    with contextlib.closing(Connection(address, threads)) as connection:
        if not local:  # a local one starts with the first call, so a run with nothing to do starts none
            connection.connect()
            threads = workers or sum(connection.wait_for_workers().values())
        with contextlib.closing(ClusterExecutor(project, connection, warn)) as executor:
            project.executor = executor
            yield threads
