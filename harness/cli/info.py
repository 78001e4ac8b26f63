"""Show one task of the graph: its target, and the hashes that make it stale. `list --all` has the names."""

from argparse import ArgumentParser, Namespace

from harness.cli import options
from harness.errors import UsageError, suggest
from harness.graph.engine.tasks import graph_to_show
from harness.graph.engine.user_tasks import Dodo
from harness.graph.nodes import PLANNED_KINDS
from harness.graph.planner import make_plans
from harness.graph.project import Project
from harness.suite.selection import KINDS

EXAMPLE = "info trial:commit-message/with-skill/task0/trial1\ninfo eval:commit-message"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("task", metavar="TASK")
    options.add(parser, *options.FLAGS)


def run(args: Namespace) -> int:
    with Project(options.settings_of(args)) as project:
        entries = [entry for entry in project.suite.entries if not entry.retired]
        graph = graph_to_show(project, make_plans(project, entries))
        dodo = Dodo(project.settings.root, args.load_dodo)
        groups = [*KINDS, *(kind.kind for kind in PLANNED_KINDS)]
        names = {*groups, *(f"{entry.kind}:{entry.id}" for entry in entries), *graph.nodes, *dodo.tasks}
        if args.task not in names:
            raise UsageError(f'there is no task "{args.task}".' + suggest(args.task, names))
        return dodo.run_stock(graph, ["info", args.task])
