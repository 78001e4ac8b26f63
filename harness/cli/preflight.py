"""What is settled before a run pays for anything."""

from collections.abc import Sequence

from harness.cli.options import ask, at_terminal
from harness.errors import HarnessError, UsageError
from harness.graph.plan import Plan
from harness.graph.project import Project
from harness.graph.session import Session
from harness.graph.specs import TrialSpec, trial_key
from harness.store.trials import find_trial
from harness.suite.adapter_config import CLIS


def check_cost_limit(session: Session, *, agent: bool, judges: bool) -> None:
    """For a run that would call these."""
    project = session.project
    endpoints = [project.agent] * agent + [seat.endpoint for seat in (project.judges if judges else ())]
    tools = {endpoint.tool for endpoint in endpoints}
    unpriced = sorted(tool.name for tool in tools if "cost" not in tool.adapter.capabilities)
    if len(unpriced) == len(tools):
        raise UsageError(
            f"--max-cost cannot be kept: {', '.join(unpriced)} reports no cost. Use --max-calls."
        )
    if unpriced:
        session.warn(f"--max-cost leaves out the calls of {', '.join(unpriced)}, whose cost is not reported.")


def confirm_upgrade(session: Session, plans: Sequence[Plan]) -> None:
    """At a terminal, ask before a new version of the tool alone buys stored trials again."""
    if not at_terminal() or not any(plan.runs for plan in plans):
        return
    project, tool = session.project, session.project.agent.tool
    older = [version for version in tool.recorded if version != tool.version]
    again = sum(
        bool(find_trial(project.store, [trial_key(spec.family, spec.number, v) for v in older], spec.timeout))
        for spec in (session.owed(plans) if older and tool.installed is not None else ())
        if isinstance(spec, TrialSpec)
    )
    if again:
        question = f"{tool.name} is now {tool.version}, and {again} stored trials are from {older[0]}. Run them again?"
        if not ask(question):
            raise HarnessError(
                'nothing was run. To keep using those trials, set tool_version = "minor" or "any".'
            )


def other_agents(project: Project) -> str:
    """For a default agent that is absent: which there are, and the flag that picks one."""
    programs = [
        name for name, config in project.settings.adapters.items() if config.type in (*CLIS, "command")
    ]
    names = [name for name in programs if not project.tool(name).absent()]
    lead = f"{project.settings.adapter}, the default agent, is not installed."
    if names:
        return f"{lead} Installed here: {', '.join(names)}. Pick one with --adapter {names[0]}."
    return f"{lead} No agent CLI was found on PATH. Install one ({', '.join(CLIS)}) and pick it with --adapter NAME."
