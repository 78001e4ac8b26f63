"""What an agent will lack of a definition's components. It is known before any call."""

import re

from harness.adapters import Adapter
from harness.errors import InputError
from harness.graph.plan import Plan
from harness.suite.components.layout import around
from harness.suite.components.needs import needs_of
from harness.suite.model import Condition, Definition, Task
from harness.suite.skills import Skill


def obstacles_of(plan: Plan) -> list[str]:
    """Each thing that a condition lacks by our doing, as a clause. Raises InputError if one cannot be read."""
    found = []
    definition = plan.definition
    given = (one.on(task)._replace(servers=()) for one in definition.conditions for task in definition.tasks)
    for condition in dict.fromkeys(given):
        adapter = _adapter(plan, condition)
        layout = adapter.layout(condition)
        found += layout.obstacles
        for fixture in plan.fixtures.values():
            found += around(layout, fixture, adapter).obstacles
        found += _commands_lacking(plan, condition)
    return list(dict.fromkeys(found))


def cannot_serve(adapter: Adapter, definition: Definition, task: Task) -> str | None:
    """Why no trial of a task is made, if a condition has an MCP server that this agent cannot be given."""
    names = [server.name for condition in definition.conditions for server in condition.on(task).servers]
    if adapter.mcp_tool_names or not names:
        return None
    cure = "Use claude-code, codex, opencode or gemini"
    if adapter.config.type == "command":
        cure = f"If it connects to those in EVAL_MCP_CONFIG, set adapters.{adapter.name}.mcp = true"
    return f"the adapter {adapter.name} cannot be given the MCP server {names[0]}. {cure}"


def _commands_lacking(plan: Plan, condition: Condition) -> list[str]:
    """A clause for each task that calls a skill or command of a skill's plugin, which is not installed."""
    hosted = _adapter(plan, condition).layout(condition).hosted
    commands = {
        name for one in hosted for name, path in one.plugin.commands.items() if path in one.parts.commands
    }
    found = []
    for number, task in enumerate(plan.definition.tasks):
        called = re.match(r"\s*/([\w.-]+):([\w-]+)", task.prompt)
        if called and called[2] not in (*condition.skill_names, *commands):
            is_ours = any(skill.plugin_name == called[1] for skill in condition.skills)
            found += [f"task {number} calls {called[0].strip()}, which {condition.name} lacks"] * is_ours
    return found


def unmet_links(skill: Skill) -> str | None:
    """A warning of the skill's links to what does not exist, or to what no agent may be given."""
    if not (links := [link for link in needs_of(skill).unmet if not link.blocks]):
        return None
    first, others = links[0], ", ".join(link.target for link in links[1:])
    return f"{first.file}:{first.line}: {first.message}." + (f" Nor is it given {others}." if others else "")


def unread_plugin(skill: Skill) -> str | None:
    """A warning if the manifest of the skill's plugin cannot be read."""
    try:
        _ = skill.plugin
    except InputError as error:
        return f"{error} So {skill.name} is tested without any part of that plugin."
    return None


def never_loads(plan: Plan) -> str | None:
    """Why an activation definition has nothing to measure under its agent, if that is so."""
    definition = plan.definition
    if definition.kind != "activation":
        return None
    adapter = _adapter(plan, definition.treatment)
    skills = [skill for skill in definition.treatment.skills if skill.name == definition.skill][:1]
    if not any(map(adapter.invocation.is_manual, skills)):
        return None
    if any(adapter.invocation.called(task.prompt, skills) for task in definition.tasks):
        return None
    return f"{definition.skill} is manual-only, so {adapter.name} never loads it unprompted"


def never_called(plan: Plan) -> list[str]:
    """Warnings of the manual-only skills that some task will not call, and that cannot load then."""
    definition, condition = plan.definition, plan.definition.treatment
    adapter, unprompted = _adapter(plan, condition), definition.kind == "activation"
    how, found = adapter.invocation, []
    for skill in filter(how.is_manual, condition.skills):
        tasks = [task for task in definition.tasks if task.expect_activation is not False]
        sent = (adapter.prompt_for(task.prompt, condition, unprompted=unprompted) for task in tasks)
        calls = [bool(how.called(prompt, [skill])) for prompt in sent]
        if not all(calls) if skill.name == definition.skill else not (unprompted or any(calls)):
            only = f"only for a task that begins with {how.sign}{skill.name}"
            found.append(
                f"{definition.file}: {skill.name} is manual-only, so {adapter.name} loads it {only}."
            )
    return found


def _adapter(plan: Plan, condition: Condition) -> Adapter:
    return plan.project.endpoint(*condition.agent).tool.adapter
