"""What `gemini --output-format stream-json` prints.

It shortens results for display and leaves out a sub-agent's own steps. The adapter adds both from the chats
that the CLI saves.
"""

import re
from collections.abc import Sequence

from harness.trace.formats.fields import (
    Record,
    content_text,
    need,
    require_one_run,
    table,
    tables,
    text,
    total,
)
from harness.trace.formats.skill_loads import skill_at, skills_printed
from harness.trace.formats.transcript import Transcript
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
    require_one_run([record for record in records if record.get("type") == "init"], "session_id")
    return read(records).whole("Gemini CLI's stream")


def read(records: list[Record], chats: Sequence[list[Record]] = ()) -> Transcript:
    """The transcript of a stream. `chats` has the records of each saved chat."""
    reader = _Reader(chats)
    transcript = reader.transcript
    words = model = problem = ""  # an answer comes in pieces
    stats: Record = {}
    for record in records:
        kind = record.get("type")
        if kind == "message" and record.get("role") == "assistant":
            words += need(record, "content", "a message")
        elif kind == "init":
            model = text(record.get("model"))
        elif kind == "error":
            problem = text(record.get("message"))
        elif kind in ("message", "tool_use", "tool_result", "result"):
            transcript.say(UNNAMED, words)
            words = ""
            if kind == "result":
                transcript.complete, stats = True, table(record, "stats")
                if need(record, "status", "the result") != "success":
                    transcript.fail(UNNAMED, text(table(record, "error").get("message")) or problem)
            else:
                reader.take(record)
    transcript.say(UNNAMED, words)
    reader.add_usage(stats, model)
    return transcript


class _Reader:
    def __init__(self, chats: Sequence[list[Record]]) -> None:
        self.transcript = Transcript()
        self._own: list[Record] = []
        self._children: dict[str, list[Record]] = {}  # those that no call has claimed yet
        self._replies: list[Record] = []
        for chat in filter(None, chats):
            # A message is written again, whole, each time that it changes.
            messages = list({text(one["id"]): one for one in chat if "id" in one}.values())
            self._replies += [message for message in messages if message.get("type") == "gemini"]
            if chat[0].get("kind") == "subagent":
                self._children[text(chat[0].get("sessionId"))] = messages
            else:
                self._own += messages
        self._saved = {
            text(call.get("id")): call for one in self._own for call in tables(one.get("toolCalls"))
        }

    def take(self, record: Record) -> None:
        if record["type"] == "message":
            self.transcript.add(UNNAMED, "prompt", text=need(record, "content", "a message"))
            return
        call = need(record, "tool_id", f"a {record['type']} record")
        saved = self._saved.get(call, {})
        if record["type"] == "tool_use":
            name = need(record, "tool_name", "a tool call")
            self._call(UNNAMED, call, name, table(record, "parameters"), text(saved.get("agentId")))
        else:
            output = (
                _output(saved) or text(record.get("output")) or text(table(record, "error").get("message"))
            )
            self._result(UNNAMED, call, output, record.get("status") == "success")

    def _call(self, run: str, call: str, name: str, args: Record, child: str) -> None:
        self.transcript.call(run, call, name, args)
        if name == "invoke_agent" and not child:  # it is named only once it has ended
            asked = text(args.get("prompt"))
            child = next((one for one, chat in self._children.items() if asked in _prompt(chat)), "")
        if child in self._children:
            self.transcript.delegate(run, f"{run}/{call}".lstrip("/"), text(args.get("agent_name")) or name)
            self._child(f"{run}/{call}".lstrip("/"), self._children.pop(child))

    def _child(self, run: str, messages: list[Record]) -> None:
        self.transcript.add(run, "prompt", text=_prompt(messages))
        for message in (message for message in messages if message.get("type") == "gemini"):
            self.transcript.say(run, content_text(message.get("content")))
            for made in tables(message.get("toolCalls")):
                call, name = need(made, "id", "a tool call"), need(made, "name", "a tool call")
                self._call(run, call, name, table(made, "args"), text(made.get("agentId")))
                if made.get("status") in ("success", "error", "cancelled"):
                    self._result(run, call, _output(made), made["status"] == "success")

    def _result(self, run: str, call: str, output: str, ok: bool) -> None:
        made = self.transcript.calls.get((run, call), {})
        name, args = made.get("name"), made.get("args", {})
        if name == "invoke_agent":
            ok = ok and not _CHILD_FAILED.match(output)  # which the CLI calls a success
            self._end_child(run, f"{run}/{call}".lstrip("/"), text(args.get("agent_name")), output, ok)
        refused = not ok and _REFUSAL.match(output)
        ok = ok and not (name == "run_shell_command" and _EXIT.search(output))
        self.transcript.result(run, call, output, "ok" if ok else "denied" if refused else "error")
        if name == "run_shell_command":
            command, cwd = text(args.get("command")), text(args.get("dir_path"))
            self.transcript.load(run, *skills_printed(command, output, ok, cwd))
        elif ok and name == "read_file":
            self.transcript.load(run, skill_at(text(args.get("file_path"))))
        elif ok and name == "activate_skill":
            folder = _SKILL_FOLDER.search(output)  # it is asked for by the name in its front matter
            self.transcript.load(run, folder[1] if folder else text(args.get("name")))

    def _end_child(self, run: str, child: str, agent: str, output: str, ok: bool) -> None:
        if ok:
            self.transcript.delegate(run, child, agent)  # without its chat, the trace must show the gap
        elif child in self.transcript.children:
            self.transcript.fail(child, output)

    def add_usage(self, stats: Record, model: str) -> None:
        """Add the closing totals, which cover sub-agents. Thinking is output, but only the total counts it."""
        counts = [table(reply, "tokens") for reply in self._replies]
        given = total(stats.get("input_tokens")) or total(*(count.get("input") for count in counts))
        both = total(stats.get("total_tokens")) or total(*(count.get("total") for count in counts))
        answered = [text(message.get("model")) for message in self._own if message.get("model")]
        self.transcript.usage(
            input_tokens=given or None,
            output_tokens=both - given if both and given and both >= given else None,
            model=answered[-1] if answered else "" if model.startswith("auto") else model,
        )


def _prompt(messages: list[Record]) -> str:
    return next((content_text(one.get("content")) for one in messages if one.get("type") == "user"), "")


def _output(call: Record) -> str:
    responses = [table(part, "functionResponse", "response") for part in tables(call.get("result"))]
    return "\n".join(text(one.get("output")) or text(one.get("error")) for one in responses if one)
