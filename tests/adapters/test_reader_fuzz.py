"""Damaged recordings raise TraceError and nothing else. EVAL_FUZZ_ROUNDS lengthens the run."""

import json
from types import SimpleNamespace

import pytest

from harness.adapters.helpers.transcripts import saved
from harness.trace.formats import (
    claude_session,
    claude_stream,
    codex_session,
    codex_stream,
    crush_database,
    gemini_stream,
    opencode_stream,
)
from tests.adapters.mutations import fuzz
from tests.adapters.recorded import STREAMS, session, stream

SCENARIOS = ("crew", "refused")
BOTH = {"read", "refused"}


@pytest.mark.parametrize(
    ("reader", "name"),
    [
        (claude_stream, "claude-code"),
        (codex_stream, "codex"),
        (opencode_stream, "opencode"),
        (gemini_stream, "gemini"),
    ],
)
def test_streams(reader, name):
    assert fuzz(reader, *(stream(name, scenario) for scenario in SCENARIOS)) == BOTH


@pytest.mark.parametrize(("reader", "name"), [(claude_session, "claude-code"), (codex_session, "codex")])
def test_sessions(reader, name):
    assert fuzz(reader, *(session(reader, name, scenario) for scenario in SCENARIOS)) == BOTH


def in_parts(read):
    """A reader of several lists, which the fuzz sees as one record for each."""

    def to_events(records):
        lists = [record.get("rows") if isinstance(record.get("rows"), list) else [] for record in records]
        first, *rest = [[row for row in rows if isinstance(row, dict)] for rows in [*lists, [], []]]
        return read(first, rest).whole("the recording")

    return SimpleNamespace(recognises=bool, to_events=to_events)


def test_geminis_chats():
    chats = [saved([path]) for path in sorted((STREAMS / "gemini/crew/scratch").rglob("*.jsonl"))]
    assert fuzz(in_parts(gemini_stream.read), [{"rows": rows} for rows in (stream("gemini"), *chats)]) == BOTH


def test_crushs_database():
    tables = json.loads((STREAMS / "crush/crew/scratch/data/crush.db.json").read_text("utf-8"))
    messages = [{**row, "parts": json.loads(row["parts"])} for row in tables["messages"]]
    reader = in_parts(lambda sessions, rest: crush_database.read(sessions, rest[0]))
    assert fuzz(reader, [{"rows": tables["sessions"]}, {"rows": messages}]) == BOTH
