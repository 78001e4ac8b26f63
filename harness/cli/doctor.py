"""Which agents are installed, and their versions. With --probe, which answer: one tiny paid call each."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from harness.api.doctor import Examined, examine_adapters
from harness.api.preflight import choose_an_agent
from harness.cli import options
from harness.cli.signals import working
from harness.graph.project import Project
from harness.report import text

EXAMPLE = "doctor\ndoctor --probe"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--probe", action="store_true", help="ask each installed one to reply OK")
    parser.add_argument("--adapter", metavar="NAME", help="count this one as the project's agent")
    options.add(parser, "--model", "--json")


def run(args: Namespace) -> int:
    project = Project(options.settings_of(args))
    settings = project.settings
    if project.sandbox:
        project.sandbox.require()
    with working(project) if args.probe else project:
        lines = examine_adapters(project, probe=args.probe)
        advice = choose_an_agent(project)
    if args.json:
        adapters = [asdict(line) for line in lines]
        text.say_json({"settings": settings.file and str(settings.file), "adapters": adapters})
    else:
        text.say_wrapped(f"Settings: {settings.file or 'none found; the defaults apply'}\n")
        head = ("adapter", "model", "used as", "version and probe" if args.probe else "version")
        text.say("\n".join(text.columns([head, *map(_cells, lines)])))
        if advice:
            text.say_wrapped(f"\n{advice}")
    return 2 if args.probe and not lines[0].answers else 0


def _cells(line: Examined) -> tuple[str, ...]:
    version = (line.version or "installed") if line.installed else f"not installed ({line.reason})"
    probe = {True: "; answers", False: f"; does not answer: {line.reason}", None: ""}[line.answers]
    return line.adapter, line.model or "", ", ".join(line.used_as), version + probe
