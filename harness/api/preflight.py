"""What is settled before a run pays for anything, and the advice for an agent that is not there."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain

from harness.errors import HarnessError, UsageError
from harness.graph.estimate import Estimator
from harness.graph.nodes.trial import TrialNode
from harness.graph.plan import Plan, nodes_of
from harness.graph.project import Project
from harness.graph.session import Session
from harness.graph.tools import Endpoint
from harness.report.text import cost_clause, fewer
from harness.suite.adapter_config import CLIS

LARGE_RUN = 500  # calls
_MOST_ALIKE = 3  # notices with one cause that are each shown


def notices_of_all(plans: Iterable[Plan]) -> list[str]:
    """The notices of these plans, in which what is said of many of them is said once."""
    own = [notices(plan) for plan in plans]
    every = list(dict.fromkeys(chain(*own)))
    plans_with = Counter(cause for found in own for cause in {notice.partition(": ")[2] for notice in found})
    places = Counter(notice.partition(": ")[2] for notice in every)
    said: dict[str, str] = {}
    for notice in every:
        place, _, cause = notice.partition(": ")
        if cause and min(plans_with[cause], places[cause]) > _MOST_ALIKE:
            said.setdefault(cause, f"{place} and {places[cause] - 1} more: {cause}")
        else:
            said[notice] = notice
    return list(said.values())


def notices(plan: Plan) -> list[str]:
    """What a user should know before paying for this plan."""
    lacks = (f"{plan.entry.file}: the skill cannot be tested whole: {words}." for words in plan.obstacles)
    return [*fewer(plan.warnings, plan.entry.file), *lacks]


def judge_follows_the_flag(project: Project) -> str | None:
    """A warning that `--model` has changed the judge too, where it had no other model to keep."""
    settings = project.settings
    if (
        settings.judges
        or settings.model == settings.settings_model
        or project.judges[0].endpoint != project.agent
    ):
        return None
    if settings.model == settings.adapters[settings.adapter].model:
        return None
    cure = "To compare models under one judge, set judges, or use --matrix."
    return f"the settings name no judges and no model, so {settings.model} is the judge too. {cure}"


def confirm_size(session: Session, plans: Sequence[Plan], ask: Callable[[str], bool]) -> None:
    """Ask before a very large run of which little is stored, unless it has a budget."""
    owed = [] if session.budget.limited else session.owed(plans)
    planned = {node for plan in plans for node in nodes_of(plan.upto(plan.trials))}
    if len(owed) < LARGE_RUN or 2 * len(owed) < len(planned):
        return
    cost = cost_clause(Estimator(session.project.store).by_role(owed).values(), len(owed))
    if not ask(f"This run makes {len(owed):,} calls; {cost}. Go on?"):
        raise HarnessError("nothing was run. Select fewer definitions, or set a limit with --max-calls N.")


def check_cost_limit(session: Session, endpoints: Collection[Endpoint]) -> None:
    """Refuse `--max-cost` if none of these endpoints reports a cost, and warn of those that do not."""
    tools = {endpoint.tool for endpoint in endpoints}
    unpriced = sorted(tool.name for tool in tools if "cost" not in tool.adapter.capabilities)
    names = ", ".join(unpriced)
    if len(unpriced) == len(tools):
        raise UsageError(f"--max-cost cannot be kept: {names} reports no cost. Use --max-calls.")
    if unpriced:
        session.warn(f"--max-cost leaves out the calls of {names}, whose cost is not reported.")


def confirm_upgrade(session: Session, plans: Sequence[Plan], ask: Callable[[str], bool]) -> None:
    """Ask before a new version of the tool alone buys stored trials again."""
    if not any(plan.runs for plan in plans):
        return
    tool = session.project.agent.tool
    older = [version for version in tool.recorded if version != tool.version]
    owed = session.owed(plans) if older and tool.installed is not None else []
    again = sum(node.stored_under(older) for node in owed if isinstance(node, TrialNode))
    news = f"{tool.name} is now {tool.version}, and {again} stored trials are from"
    if again and not ask(f"{news} {older[0]}. Run them again?"):
        raise HarnessError(
            'nothing was run. To keep using those trials, set tool_version = "minor" or "any".'
        )


def choose_an_agent(project: Project) -> str | None:
    """Advice for a project that chose no agent and lacks the default: which there are, and how to pick one."""
    if project.settings.adapter_chosen or not project.agent.tool.absent():
        return None
    configs = project.settings.adapters
    programs = [name for name, config in configs.items() if config.type in (*CLIS, "command")]
    names = [name for name in programs if not project.tool(name).absent()]
    lead = f"{project.settings.adapter}, the default agent, is not installed."
    if names:
        return f"{lead} Installed here: {', '.join(names)}. Pick one with --adapter {names[0]}."
    return f"{lead} No agent CLI was found on PATH. Install one ({', '.join(CLIS)}) and pick it with --adapter NAME."


def stand_in_notice(project: Project) -> str | None:
    """A notice that the agent's recorded version stands in for an installed one, if it does."""
    tool = project.agent.tool
    if tool.installed is not None or tool.version is None:
        return None
    state = "is not installed here" if tool.absent() else "did not tell its version"
    return f"{tool.name} {state}; its newest recorded version ({tool.version or 'none'}) stands in."
