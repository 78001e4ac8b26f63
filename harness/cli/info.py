"""Show one task of the graph: its target, and the hashes that make it stale. `list --all` has the names."""

from argparse import ArgumentParser, Namespace

from harness.cli import options
from harness.cli.own_tasks import Dodo
from harness.errors import UsageError, suggest
from harness.graph.plan import make_plans, specs_of
from harness.graph.project import Project
from harness.graph.session import Session
from harness.graph.tasks import Graph, task_name
from harness.suite.selection import KINDS

EXAMPLE = "info trial:commit-message/with-skill/task0/trial1\ninfo eval:commit-message"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("task", metavar="TASK")
    options.add_flags(parser)


def run(args: Namespace) -> int:
    with Project(options.settings_of(args)) as project:
        plans = make_plans(project, [entry for entry in project.suite.entries if not entry.retired])
        session, dodo = Session(project), Dodo(args, project.settings.root)
        specs = (spec for plan in plans for spec in specs_of(plan.upto(session.rounds(plan))))
        names = {
            "trial",
            "judgment",
            *KINDS,
            *(plan.name for plan in plans),
            *map(task_name, specs),
            *dodo.tasks,
        }
        if args.task not in names:
            raise UsageError(f'there is no task "{args.task}".' + suggest(args.task, names))
        return dodo.stock(Graph(session, plans, whole=True, shown=True), ["info", args.task])
