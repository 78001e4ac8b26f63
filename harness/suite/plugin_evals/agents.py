"""What a case asks of the agent, and how much of it this run's agent can honour."""

import json
import re
from collections.abc import Iterator, Sequence

from harness.errors import InputError
from harness.suite.mcp.servers import Server, tool_name
from harness.suite.model import Agent, Condition
from harness.suite.plugin_evals.claude_tools import CLAUDE, TOOLS, lacks
from harness.suite.plugin_evals.reading import Reader, WrittenCase
from harness.suite.plugin_evals.schema import FileExists, Grader, Llm, Regex, ToolOrder, ToolUsed
from harness.suite.session_options import SessionOptions, history_as_text
from harness.suite.settings import Settings

# Every case has these, listed or not, as under `claude plugin eval`.
_ALWAYS = ("Read", "Glob", "Grep", "Skill", "Agent", "ToolSearch", "TodoWrite")
_TASK_TOOLS = ("TaskCreate", "TaskGet", "TaskList", "TaskStop", "TaskUpdate")
_WRITING = ("Write", "Edit", "NotebookEdit")  # any one of them brings the others
_GRANTED = {*_WRITING, "Bash", "PowerShell", "WebFetch", "WebSearch"}
_GRANT = "Add it to allowed_tools, or to the allow_tools setting."


def _type_of(settings: Settings) -> str:
    return settings.adapters[settings.adapter].type


def agent_for(case: WrittenCase, settings: Settings) -> Agent:
    """The run's agent. Claude Code gets the case's model, unless --model names one."""
    is_own = case.keys.model and _type_of(settings) == CLAUDE and not settings.forced_model
    return Agent(settings.adapter, case.keys.model) if is_own else settings.agent


def session_of(case: WrittenCase, reader: Reader) -> SessionOptions:
    keys, history = case.keys, ""
    if name := case.context.history_file:
        if not (case.folder / name).is_file():
            raise case.remark("history_file", f'history_file: there is no "{name}" in the case\'s folder.')
        if not history_as_text(history := reader.text(case.folder / name)):
            raise case.remark("history_file", f'history_file: "{name}" holds no message of a saved session.')
    listed = {_bare(tool) for tool in (*keys.allowed_tools, *reader.settings.allow_tools)}
    tools = {*_ALWAYS, *_TASK_TOOLS, *listed, *(_WRITING if listed & {*_WRITING} else ())}
    own = sorted(tool for tool in tools if not tool.startswith("mcp__"))
    denied = tuple(sorted(keys.disallowed_tools))
    return SessionOptions(keys.append_system_prompt, history, tuple(own), denied, keys.max_turns, keys.env)


def _bare(rule: str) -> str:
    """The tool of a rule such as `Bash(git *)`."""
    return rule.partition("(")[0].strip()


def refusals(
    case: WrittenCase, session: SessionOptions, servers: Sequence[Server], held: Condition, settings: Settings
) -> Iterator[InputError]:
    """What keeps a sound case from being run here as it is written."""
    keys, is_claude = case.keys, _type_of(settings) == CLAUDE
    for key in ("artifact_publish", "growthbook_overrides"):
        if getattr(keys, key):
            yield case.remark(key, f"{key} cannot be honoured: only `claude plugin eval` has it.")
    if keys.disallowed_tools and not is_claude:
        yield case.remark(
            "disallowed_tools", f"disallowed_tools cannot be honoured under {settings.adapter}."
        )
    mocked = {tool_name(server.offered_as, one.name) for server in servers for one in server.tools}
    has_hooks = any(whole.plugin.hooks for whole in held.plugins)
    can_write = has_hooks or not {"Write", "Bash", "PowerShell"}.isdisjoint(session.tools)
    for grader, place in case.graders:
        needs = f'the grader "{grader.name}" needs'
        for key, tool in _calls_needed(grader):
            if tool.startswith("mcp__") and tool not in mocked:
                yield place.error((key,), f"{needs} {tool}, which has no mock. Real servers are not started.")
            elif is_claude and tool in _GRANTED and tool not in session.tools:
                yield place.error((key,), f"{needs} {tool}, which the agent is not given. {_GRANT}")
        if not servers and _source_of(grader) == "mock_calls":
            key = "target" if isinstance(grader, Regex) else "focus"
            yield place.error(
                (key,), f"{needs} mock_calls, and the case has no mock. Add mocks/SERVER/TOOL.md."
            )
        is_given = bool(case.context.scaffold_script or case.context.add_dirs)
        if is_claude and not can_write and _needs_new_file(grader, is_given):
            yield place.error(("type",), f"{needs} a file, and the agent is not given Write. {_GRANT}")


def _calls_needed(grader: Grader) -> list[tuple[str, str]]:
    """Each tool that must be called for the grader to pass, after the key that names it."""
    if isinstance(grader, ToolOrder):
        return [("before", grader.before.tool), ("after", grader.after.tool)]
    return [("tool", grader.tool)] if isinstance(grader, ToolUsed) and grader.min else []


def _source_of(grader: Grader) -> str | None:
    """What a grader's `target` or `focus` names."""
    seen = grader.target if isinstance(grader, Regex) else grader.focus if isinstance(grader, Llm) else None
    return seen.source if seen else None


def _needs_new_file(grader: Grader, has_files: bool) -> bool:
    if _source_of(grader) == "file":
        return not has_files
    return isinstance(grader, FileExists) and grader.exists


def lost_history(case: WrittenCase, session: SessionOptions, settings: Settings) -> Iterator[InputError]:
    """A warning for the first line of `history_file` that is not JSON. Claude Code passes over it in silence."""
    for number, line in enumerate(session.history.split("\n"), 1):
        try:
            json.loads(line.strip() or "{}")
        except (ValueError, RecursionError):
            shown = settings.shown(case.folder / str(case.context.history_file))
            yield InputError(shown, number, "this line is not valid JSON, so the agent's history lacks it.")
            return


def misspelt_tools(case: WrittenCase) -> Iterator[InputError]:
    """A warning for each grader's tool that no call is likely to have as its name, so that it tests nothing."""
    known = {tool.lower(): tool for tool in (*TOOLS, *_ALWAYS, *_TASK_TOOLS, *_GRANTED)}
    for grader, place in case.graders:
        for key, tool in _tools_named(grader):
            meant = known.get(tool.lower().rstrip(". "), tool)
            if meant != tool or re.search(r"[*(|]", tool):
                cure = f'Did you mean "{meant}"?' if meant != tool else "Patterns belong in input_match."
                yield place.error((key,), f'only calls named exactly "{tool}" count. {cure}')


def _tools_named(grader: Grader) -> list[tuple[str, str]]:
    return [("tool", grader.tool)] if isinstance(grader, ToolUsed) else _calls_needed(grader)


def differences(case: WrittenCase, settings: Settings) -> Iterator[InputError]:
    """A warning for each key that this agent gets otherwise than `claude plugin eval` would give it."""
    keys, name, kind = case.keys, settings.adapter, _type_of(settings)
    if kind == CLAUDE:
        for rule in (rule for rule in keys.allowed_tools if re.search(r"\(.+\)", rule)):
            yield case.remark("allowed_tools", f'"{rule}" gives the agent all of {_bare(rule)}.')
        return
    unapplied = [key for key in ("model", "max_turns", "allowed_tools") if key in keys.model_fields_set]
    if unapplied:
        yield case.remark(unapplied[0], f"{name} runs without the case's {', '.join(unapplied)}.")
    if keys.append_system_prompt:
        yield case.remark("append_system_prompt", f"{name} gets append_system_prompt as steering.")
    if case.context.history_file:
        yield case.remark(
            "history_file", f"{name} cannot resume history_file, so it is quoted in the prompt."
        )
    for grader, place in case.graders:
        for key, tool in (one for one in _tools_named(grader) if lacks(kind, one[1])):
            yield place.error((key,), f'{name} has nothing like {tool}, so "{grader.name}" has no data.')
