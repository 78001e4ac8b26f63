"""Which agents are installed, and their versions. With --probe, which answer: one tiny paid call each."""

from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from harness.adapters.protocol import Role
from harness.cli import options, preflight
from harness.cli.paying import paying
from harness.graph.calls import Caller
from harness.graph.guards import Budget
from harness.graph.project import Project
from harness.graph.tools import Endpoint
from harness.report import text

EXAMPLE = "doctor\ndoctor --probe"
_ON_REQUEST = ("local", "openai")  # always at hand; a probe would download a model or use whatever key is set


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--probe", action="store_true", help="ask each installed one to reply OK")
    parser.add_argument("--adapter", metavar="NAME", help="count this one as the project's agent")
    parser.add_argument("--model", help="the agent's model")
    options.add_json(parser)


def run(args: Namespace) -> int:
    project = Project(options.settings_of(args))
    if project.sandbox:
        project.sandbox.require()
    with paying(project) if args.probe else project:
        uses: dict[Endpoint, list[str]] = {project.agent: ["agent"]}
        for seat in project.judges if project.settings.judges else ():
            uses.setdefault(seat.endpoint, []).append(f"judge {seat.name}")
        used = {endpoint.tool.name for endpoint in uses}
        uses |= {project.endpoint(name, None): [] for name in project.settings.adapters if name not in used}
        caller = Caller(project, Budget(), text.warn) if args.probe else None
        with ThreadPoolExecutor(8) as pool:
            lines = list(pool.map(lambda endpoint: _examine(endpoint, uses[endpoint], caller), uses))
        unchosen = not lines[0]["installed"] and not project.settings.adapter_chosen
        advice = preflight.other_agents(project) if unchosen else None
    if args.json:
        text.say_json({"settings": project.settings.file and str(project.settings.file), "adapters": lines})
    else:
        text.say_wrapped(f"Settings: {project.settings.file or 'none found; the defaults apply'}\n")
        head = ("adapter", "model", "used as", "version and probe" if args.probe else "version")
        text.say("\n".join(text.columns([head, *map(_cells, lines)])))
        if advice:
            text.say_wrapped(f"\n{advice}")
    return 2 if args.probe and not lines[0]["answers"] else 0


def _examine(endpoint: Endpoint, uses: list[str], caller: Caller | None) -> dict[str, Any]:
    tool = endpoint.tool
    absent = tool.absent()
    line = {
        "adapter": tool.name,
        "model": endpoint.model,
        "used_as": uses,
        "installed": not absent,
        "version": None if absent else tool.installed,
        "answers": None,
        "reason": absent,
    }
    if caller and not absent and (uses or tool.name not in _ON_REQUEST):
        role: Role = "judge" if uses and "agent" not in uses else "agent"
        denied = caller.denied(endpoint, role)
        line |= {"answers": not denied, "reason": denied}
    return line


def _cells(line: dict[str, Any]) -> tuple[str, ...]:
    version = (line["version"] or "installed") if line["installed"] else f"not installed ({line['reason']})"
    probe = {True: "; answers", False: f"; does not answer: {line['reason']}", None: ""}[line["answers"]]
    return line["adapter"], line["model"] or "", ", ".join(line["used_as"]), version + probe
