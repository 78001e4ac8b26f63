"""The user and assistant records that Claude Code's stream and its saved sessions share."""

import re

from harness.trace.fields import Record, content_text, need, summed, table, tables, text, total
from harness.trace.skill_loads import names_skill, skill_at
from harness.trace.transcript import Transcript
from harness.trace.tree import UNNAMED, TraceError

DELEGATING_TOOLS = ("Agent", "Task")
_COMMAND = re.compile(r"<command-name>/?(.*?)</command-name>(?:\s*<command-args>(.*)</command-args>)?", re.S)
_SKILL_BODY = "Base directory for this skill:"
_NOT_TYPED = ("<local-command-", "<task-notification>", "[Request interrupted")
_NOT_A_MODEL = "<synthetic>"


class ClaudeTranscript(Transcript):
    """A transcript of those records. A sub-agent's run is named after the call that started it."""

    def __init__(self) -> None:
        super().__init__()
        self.denied: set[str] = set()  # calls
        self._owners: dict[str, str] = {}  # the run that made each call
        self._requests: dict[str, Record] = {}  # a message's usage is repeated with each of its blocks
        self._command: str | None = None  # the last prompt was this slash command

    def begin_child(self, call: str, agent: str = "") -> None:
        if call in self.children:
            return
        if call not in self._owners:
            raise TraceError(f'a sub-agent answers the call "{call}", which was never made')
        run = self._owners[call]
        made = self.calls[run, call]
        if made["name"] == "Skill":  # one that runs in a context of its own has loaded by now
            self.load(run, _skill_named(made["args"]))
        agent = agent or text(made["args"], "subagent_type") or "general-purpose"
        self.delegate(run, call, agent)

    def assistant(self, run: str, record: Record) -> None:
        message = _message(record)
        if record.get("error") or record.get("isApiErrorMessage"):
            status = record.get("api_error_status", record.get("apiErrorStatus"))
            self.fail(run, content_text(message["content"]), status)
            return
        if (model := text(message, "model")) != _NOT_A_MODEL:
            self._requests[text(message, "id")] = table(message, "usage")
            if not run and model:
                self.model = model
        for block in _blocks(message):
            if block.get("type") == "text":
                self.say(run, need(block, "text", "a text block"))
            elif block.get("type") == "tool_use":
                call = need(block, "id", "a tool call")
                self._owners[call] = run
                self.call(run, call, need(block, "name", "a tool call"), table(block, "input"))

    def user(self, run: str, record: Record) -> None:
        message = _message(record)
        results = [block for block in _blocks(message) if block.get("type") == "tool_result"]
        for block in results:
            self._result(run, block, record)
        if results or not (words := content_text(message["content"])):
            return
        if words.startswith(_SKILL_BODY):
            self._skill_body(run, words.removeprefix(_SKILL_BODY).partition("\n")[0].strip())
        elif not any(record.get(mark) for mark in ("isMeta", "isSynthetic", "isCompactSummary")):
            self._prompt(run, words)

    def _skill_body(self, run: str, folder: str) -> None:
        if self._command and not run:
            self.load(run, self._command)
            self._command = None
        # A skill also answers to the name in its front matter. A plugin's keeps its prefix.
        loads = [event for event in self.events if event["type"] == "skill_load"]
        name, names = skill_at(f"{folder}/SKILL.md"), [load["skill"] for load in loads]
        if name and names and not names_skill(names, name):
            plugin, colon, _ = names[-1].rpartition(":")
            loads[-1]["skill"] = plugin + colon + name

    def _prompt(self, run: str, words: str) -> None:
        if words.startswith(_NOT_TYPED):
            return
        command = _COMMAND.search(words) if words.startswith("<command-") else None
        self.add(run, "prompt", text=f"/{command[1]} {command[2] or ''}".strip() if command else words)
        self._command = command[1] if command else None
        if self._command in (self.offered or ()):
            self.load(run, self._command)
            self._command = None

    def _result(self, run: str, block: Record, record: Record) -> None:
        call, output = need(block, "tool_use_id", "a tool result"), content_text(block, "content")
        made = self.calls.get((run, call), {})
        name, args = made.get("name"), made.get("args", {})
        ok = not block.get("is_error") and call not in self.denied
        if ok and name in DELEGATING_TOOLS:
            self.begin_child(call)  # if nothing of the child was recorded, the trace must show the gap
        denied = call in self.denied or record.get("toolDenialKind")
        self.result(run, call, output, "ok" if ok else "denied" if denied else "error")
        if name in ("Bash", "PowerShell"):
            self.load_printed(run, text(args, "command"), output, ok)
        elif ok and name == "Read":
            self.load_file(run, text(args, "file_path"))
        elif ok and name == "Skill" and call not in self.children:
            self.load(run, _skill_named(args))
            self._command = None

    def add_usage(self, models: Record, cost: object) -> None:
        """Add the CLI's own totals, which cover the sub-agents."""
        used = [table(models, name) for name in models]
        given = summed(used, "inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
        self.usage(UNNAMED, self.model, given, summed(used, "outputTokens"), total(cost) if used else None)

    def add_message_usage(self, *, output: bool) -> None:
        """Add the sum of the messages' usage. A stream prints each before its output is counted."""
        used = self._requests.values()
        given = summed(used, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        self.usage(UNNAMED, self.model, given, summed(used, "output_tokens") if output else None)


def _message(record: Record) -> Record:
    message = table(record, "message")
    if not isinstance(message.get("content"), str | list):
        raise TraceError(f"a {record['type']} record has no message content")
    return message


def _blocks(message: Record) -> list[Record]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else tables(content)


def _skill_named(args: Record) -> str:
    return text(args.get("skill", args.get("command"))).strip().removeprefix("/")
