"""What `gemini --output-format stream-json` prints.

It shortens results for display and leaves out a sub-agent's own steps. The adapter adds both from the chats
that the CLI saves.
"""

import re
from collections.abc import Sequence

from harness.trace.fields import Record, content_text, need, summed, table, tables, text, total
from harness.trace.transcript import Transcript
from harness.trace.tree import UNNAMED, Event

_EXIT = re.compile(r"^(?:Exit Code:|Command exited with code:) -?[1-9]", re.M)
_CHILD_FAILED = re.compile(r"Subagent '.*?' failed")
_SKILL_FOLDER = re.compile(r"<available_resources>.*?^\S.*?([^/\\\n]+)[/\\]$", re.M | re.S)
_REFUSAL = re.compile(r"Tool execution (?:for .* )?denied")


def recognises(records: list[Record]) -> bool:
    return any(
        (record.get("type") == "init" and "session_id" in record)
        or (record.get("type") == "message" and {"role", "content"} <= record.keys() and "text" not in record)
        for record in records
    )


def to_events(records: list[Record]) -> list[Event]:
    return read(records).whole("Gemini CLI's stream")


def read(records: list[Record], chats: Sequence[list[Record]] = ()) -> Transcript:
    """The transcript of a stream. `chats` has the records of each saved chat."""
    reader = _Reader(chats)
    words = model = problem = ""  # an answer comes in pieces
    stats: Record = {}
    for record in records:
        kind = record.get("type")
        if kind == "message" and record.get("role") == "assistant":
            words += need(record, "content", "a message")
        elif kind == "init":
            model = text(record, "model")
        elif kind == "error":
            problem = text(record, "message")
        elif kind in ("message", "tool_use", "tool_result", "result"):
            reader.say(UNNAMED, words)
            words = ""
            if kind == "result":
                reader.complete, stats = True, table(record, "stats")
                if need(record, "status", "the result") != "success":
                    reader.fail(UNNAMED, text(record, "error", "message") or problem)
            else:
                reader.take(record)
    reader.say(UNNAMED, words)
    reader.add_usage(stats, model)
    return reader


class _Reader(Transcript):
    def __init__(self, chats: Sequence[list[Record]]) -> None:
        super().__init__()
        self._own: list[Record] = []
        self._unclaimed: dict[str, list[Record]] = {}  # sub-agents' chats, until a call claims them
        self._replies: list[Record] = []
        for chat in filter(None, chats):
            # A message is written again, whole, each time that it changes.
            messages = list({text(one["id"]): one for one in chat if "id" in one}.values())
            self._replies += [message for message in messages if message.get("type") == "gemini"]
            if chat[0].get("kind") == "subagent":
                self._unclaimed[text(chat[0], "sessionId")] = messages
            else:
                self._own += messages
        self._saved = {text(call, "id"): call for one in self._own for call in tables(one, "toolCalls")}

    def take(self, record: Record) -> None:
        if record["type"] == "message":
            self.add(UNNAMED, "prompt", text=need(record, "content", "a message"))
            return
        call = need(record, "tool_id", f"a {record['type']} record")
        saved = self._saved.get(call, {})
        if record["type"] == "tool_use":
            name = need(record, "tool_name", "a tool call")
            self._call(UNNAMED, call, name, table(record, "parameters"), text(saved, "agentId"))
        else:
            output = _output(saved) or text(record, "output") or text(record, "error", "message")
            self._result(UNNAMED, call, output, record.get("status") == "success")

    def _call(self, run: str, call: str, name: str, args: Record, child: str) -> None:
        self.call(run, call, name, args)
        if name == "invoke_agent" and not child:  # it is named only once it has ended
            asked = text(args, "prompt")
            child = next((one for one, chat in self._unclaimed.items() if asked in _prompt(chat)), "")
        if child in self._unclaimed:
            self.delegate(run, f"{run}/{call}".lstrip("/"), text(args, "agent_name") or name)
            self._child(f"{run}/{call}".lstrip("/"), self._unclaimed.pop(child))

    def _child(self, run: str, messages: list[Record]) -> None:
        self.add(run, "prompt", text=_prompt(messages))
        for message in (message for message in messages if message.get("type") == "gemini"):
            self.say(run, content_text(message, "content"))
            for made in tables(message, "toolCalls"):
                call, name = need(made, "id", "a tool call"), need(made, "name", "a tool call")
                self._call(run, call, name, table(made, "args"), text(made, "agentId"))
                if made.get("status") in ("success", "error", "cancelled"):
                    self._result(run, call, _output(made), made["status"] == "success")

    def _result(self, run: str, call: str, output: str, ok: bool) -> None:
        made = self.calls.get((run, call), {})
        name, args = made.get("name"), made.get("args", {})
        if name == "invoke_agent":
            ok = ok and not _CHILD_FAILED.match(output)  # which the CLI calls a success
            child = f"{run}/{call}".lstrip("/")
            if ok:  # without its chat, the trace must show the gap
                self.delegate(run, child, text(args, "agent_name"))
            elif child in self.children:
                self.fail(child, output)
        refused = not ok and _REFUSAL.match(output)
        ok = ok and not (name == "run_shell_command" and _EXIT.search(output))
        self.result(run, call, output, "ok" if ok else "denied" if refused else "error")
        if name == "run_shell_command":
            self.load_printed(run, text(args, "command"), output, ok, text(args, "dir_path"))
        elif ok and name == "read_file":
            self.load_file(run, text(args, "file_path"))
        elif ok and name == "activate_skill":
            folder = _SKILL_FOLDER.search(output)  # it is asked for by the name in its front matter
            self.load(run, folder[1] if folder else text(args, "name"))

    def add_usage(self, stats: Record, model: str) -> None:
        """Add the closing totals, which cover sub-agents. Thinking is output, but only the total counts it."""
        counts = [table(reply, "tokens") for reply in self._replies]
        given = total(stats.get("input_tokens")) or summed(counts, "input")
        both = total(stats.get("total_tokens")) or summed(counts, "total")
        answered = [text(message, "model") for message in self._own if message.get("model")]
        asked_for = "" if model.startswith("auto") else model
        written = both - given if both and given and both >= given else None
        self.usage(UNNAMED, answered[-1] if answered else asked_for, given or None, written)


def _prompt(messages: list[Record]) -> str:
    return next((content_text(one, "content") for one in messages if one.get("type") == "user"), "")


def _output(call: Record) -> str:
    responses = [table(part, "functionResponse", "response") for part in tables(call, "result")]
    return "\n".join(text(one, "output") or text(one, "error") for one in responses if one)
