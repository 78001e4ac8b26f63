"""doit's clean, forget, ignore and reset-dep work on your own tasks only.

On trials and judgments they would pay again, delete results, or mark stale work as fresh.
"""

from argparse import ArgumentParser, Namespace

from harness.cli.options import settings_of
from harness.errors import UsageError
from harness.graph.engine.tasks import Graph
from harness.graph.engine.user_tasks import Dodo

EXAMPLE = "clean my_own_task"
ADVICE = "Use --epoch TEXT to draw fresh trials beside the old ones, and gc to free space."


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("tasks", nargs="*", metavar="TASK")
    parser.add_argument("-a", "--all", "--clean-all", action="store_true", help="refused")


def run(args: Namespace) -> int:
    dodo = Dodo(settings_of(args).root, args.load_dodo)
    if args.all or not args.tasks or not all(task in dodo.tasks for task in args.tasks):
        refusal = f"{args.command} does not apply to trials and judgments; nothing was changed."
        raise UsageError(f"{refusal} {ADVICE}")
    return dodo.run_stock(Graph(), [args.command, *args.tasks])
