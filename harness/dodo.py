"""What a project's dodo.py imports."""

import atexit
import contextlib
import sys
from functools import cache
from pathlib import Path

from harness.execution import descendants
from harness.graph.engine.tasks import Graph, WorkGraph, served_graph
from harness.graph.planner import make_plans
from harness.graph.project import Project
from harness.graph.session import Session
from harness.graph.sharing import fetch_ahead, shared
from harness.report.terminal import Plain
from harness.report.text import warn
from harness.suite.settings import load_settings

__all__ = ["DOIT_CONFIG", "graph"]

# The store's files are the only state, so doit keeps no database. Its process runner can hang.
DOIT_CONFIG = {
    "backend": "sqlite3",
    "dep_file": ":memory:",
    "par_type": "thread",
    "continue": True,
    "default_tasks": ["eval", "activation"],
}


def graph() -> Graph:
    """The graph that the running command planned, or the whole one under a doit that lacks our commands."""
    return served_graph.get() or _whole_graph()


@cache
def _whole_graph() -> Graph:
    descendants.adopt_orphans()
    project = Project(load_settings(Path.cwd(), {"adaptive": False}), pinning=True)
    atexit.register((held := contextlib.ExitStack()).close)
    held.enter_context(project)
    held.enter_context(shared(project, warn))
    plans = make_plans(project, [entry for entry in project.suite.entries if not entry.retired])
    fetch_ahead(project, plans)
    return WorkGraph(Session(project, [Plain(sys.stdout)])).add_plans(plans, whole=True)
