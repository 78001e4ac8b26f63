"""A conversation with Claude Code. One process lives through all turns, so it saves no session of its own."""

import json
from collections.abc import Sequence
from pathlib import Path

from harness.adapters.agents import claude_permissions
from harness.adapters.conversation.dialogue import Dialogue
from harness.execution.process import Response
from harness.trace.fields import Record, decoded, table, tables, text
from harness.trace.formats import claude_stream
from harness.trace.tree import Event, TraceError

# Only with this is it offered its question tool. It then also asks us for each permission that it lacks.
ARGS = ("--permission-prompt-tool", "stdio")
_HANG_UP = {"behavior": "deny", "message": "The user has left.", "interrupt": True}


def message(content: object) -> bytes:
    """A user's message as a line of stream-json."""
    return _line({"type": "user", "message": {"role": "user", "content": content}})


def was_hung_up_on(output: bytes) -> bool:
    """Whether it was stopped at a question that the user had no answer to, after which it exits with 1."""
    return claude_stream.stopped_at_question(list(map(_record, output.splitlines())))


class ClaudeTalk:
    """Reads the stream line by line, and answers for the user. `writable` are the folders that it may edit."""

    def __init__(self, dialogue: Dialogue, writable: Sequence[Path]) -> None:
        self._dialogue, self._writable = dialogue, writable
        self._records: list[Record] = []

    def __call__(self, line: bytes) -> Response:
        record = _record(line)
        try:
            if record.get("type") == "control_request":
                return self._decide(record)
            if record.get("type") == "result":
                return self._next_turn(record)
        except TraceError:  # reading the whole stream will say what is wrong with it
            return Response(last=True)
        self._records.append(record)
        return Response()

    def _events(self) -> list[Event]:
        return claude_stream.read(self._records).events

    def _next_turn(self, result: Record) -> Response:
        events = self._events()
        failed = result.get("is_error") or result.get("subtype") != "success"
        if failed or (self._dialogue.turn > 1 and self._dialogue.is_silent(events)):
            return Response(last=True)
        words = self._dialogue.reply(events)
        return Response(last=True) if words is None else Response(message(words), restarts_clock=True)

    def _decide(self, record: Record) -> Response:
        request = table(record, "request")
        is_question = request.get("tool_name") == claude_stream.QUESTION_TOOL
        reply: Record = {"subtype": "success", "request_id": record.get("request_id")}
        if request.get("subtype") != "can_use_tool":
            reply |= {"subtype": "error", "error": "not supported"}
        elif is_question:
            reply["response"] = self._answer(table(request, "input"))
        else:
            reply["response"] = claude_permissions.decision(request, self._writable)
        return Response(_line({"type": "control_response", "response": reply}), restarts_clock=is_question)

    def _answer(self, given: Record) -> Record:
        questions = tables(given, "questions")
        if (answers := self._dialogue.answers(self._events(), list(map(_in_words, questions)))) is None:
            return _HANG_UP
        pairs = zip(questions, answers, strict=True)
        answered = {text(question, "question"): answer for question, answer in pairs if answer}
        return {"behavior": "allow", "updatedInput": given | {"answers": answered}}


def _in_words(question: Record) -> str:
    options = (
        filter(None, (text(one, "label"), text(one, "description"))) for one in tables(question, "options")
    )
    return "\n".join([text(question, "question"), *(f"- {': '.join(option)}" for option in options)])


def _record(line: bytes) -> Record:
    return table(decoded(line.decode("utf-8", "replace")))


def _line(record: Record) -> bytes:
    return json.dumps(record).encode() + b"\n"
