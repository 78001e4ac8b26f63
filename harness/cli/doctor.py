"""Which agents are installed, and their versions. With --probe, which answer: one tiny paid call each."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass

from harness.adapters.protocol import Role
from harness.adapters.registry import AdapterError
from harness.api.preflight import choose_an_agent
from harness.cli import options
from harness.cli.signals import working
from harness.graph.calls import Caller
from harness.graph.project import Project
from harness.graph.session import Session
from harness.graph.tools import Endpoint
from harness.report import text
from harness.suite.adapter_config import installed_configs

EXAMPLE = "doctor\ndoctor --probe"


@dataclass
class Examined:
    """What is known of one adapter and model. The fields are those of `--json`."""

    adapter: str
    model: str | None = None
    used_as: Sequence[str] = ()
    installed: bool = False
    version: str | None = None
    answers: bool | None = None  # None where it was not asked
    reason: str | None = None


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
        uses, unusable = _endpoints(project)
        caller = Session(project).caller if args.probe else None

        @project.cancellation.active()
        def examine(endpoint: Endpoint) -> Examined:
            return _examine(endpoint, uses[endpoint], caller)

        with ThreadPoolExecutor(8) as pool:
            lines = [*pool.map(examine, uses), *unusable]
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


def _endpoints(project: Project) -> tuple[dict[Endpoint, list[str]], list[Examined]]:
    """Every known adapter with what the project uses it as, the agent first; and those that cannot be loaded."""
    uses, unusable = {project.agent: ["agent"]}, []
    for judge in project.judges if project.settings.judges else ():
        uses.setdefault(judge.endpoint, []).append(f"judge {judge.name}")
    if project.settings.writer:
        uses.setdefault(project.writer, []).append("writer")
    used, adapters = {endpoint.tool.name for endpoint in uses}, project.settings.adapters
    for name, config in installed_configs(project.settings.root).items():
        adapters.setdefault(name, config)
    for name in (name for name in adapters if name not in used):
        try:
            uses[project.endpoint(name, None)] = []
        except AdapterError as error:
            unusable.append(Examined(name, reason=str(error)))
    return uses, unusable


def _examine(endpoint: Endpoint, uses: list[str], caller: Caller | None) -> Examined:
    tool = endpoint.tool
    if absent := tool.absent():
        return Examined(tool.name, endpoint.model, uses, reason=absent)
    line = Examined(tool.name, endpoint.model, uses, installed=True, version=tool.installed)
    if caller and (uses or not tool.adapter.probe_on_request):
        role: Role = "judge" if uses and "agent" not in uses else "agent"
        line.reason = caller.denied(endpoint, role)
        line.answers = not line.reason
    return line


def _cells(line: Examined) -> tuple[str, ...]:
    version = (line.version or "installed") if line.installed else f"not installed ({line.reason})"
    probe = {True: "; answers", False: f"; does not answer: {line.reason}", None: ""}[line.answers]
    return line.adapter, line.model or "", ", ".join(line.used_as), version + probe
