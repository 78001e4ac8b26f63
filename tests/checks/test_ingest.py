"""Taking in traces that were recorded elsewhere."""

import json
import os
from pathlib import Path

import pytest

from harness.trace.observation import observe
from harness.trace.recordings import read_file, read_recording
from tests.adapters import test_agy, test_kiro
from tests.checks.traces import acts, call, checked, delegate, lines, message, outcomes, prompt
from tests.runs.free import free

STREAMS = Path(__file__).parents[1] / "data" / "streams"
JAR = [{"called": {"tool": "jar"}}]


def named(run, *events):
    return [event | {"run": run} for event in events]


def test_several_traces_are_matched_redacted_and_stored_once(lab):
    checked(lab, {"Fill the jar.\n": [{"called": {"tool": "jar", "by": "scout"}}], "Empty the jar.": JAR})
    deep = [
        delegate("w1"),
        delegate("w2", agent="scout", run="w1"),
        call("jar", run="w2"),
        message("s3cret-value"),
    ]
    second = [prompt("Empty the jar."), delegate("w1"), call("lid", run="w1"), message()]
    lab.write("a.jsonl", lines(prompt("Fill the jar."), *deep, *second, prompt("Empty the jars"), message()))
    env = {"MY_API_KEY": "s3cret-value"}
    shown = lab.run("ingest", "a.jsonl", env=env).out
    assert 'a.jsonl:1: "Fill the jar." matches one:0' in shown and "3 new traces" in shown
    assert 'matches no task; the nearest is one:1, "Empty the jar."' in shown
    stored = {path: path.read_bytes() for path in lab.records("ingested")}
    assert len(stored) == 3 and not any(b"s3cret" in data for data in stored.values())

    again = lab.run("ingest", "-", "--json", stdin=(lab.root / "a.jsonl").read_text(), env=env).json
    assert again["summary"] == {"new": 0, "known": 3, "unmatched": 1, "faults": 0}
    assert {path: path.read_bytes() for path in lab.records("ingested")} == stored
    replayed = lab.run("replay", "--json", code=1)
    assert outcomes(replayed) == ["passed", "failed"] and replayed.json["summary"]["stale"] == 2
    assert replayed.json["cases"][0]["shape"] == "crew" and not lab.calls()


def test_faults_are_named_and_the_sound_traces_kept(lab):
    texts = ["Good.", "Torn.", "Twice.", "Cycle.", "Lost.", "Crashed.", "Idle.", "Files."]
    checked(lab, {text: [{"not_called": "smash"}] for text in texts[:-1]} | {"Files.": [{"run": "true"}]})
    rows = [
        *named("a", prompt("Good."), message()),
        "not json",
        *named("b", prompt("Torn."), message()),
        '{"run": "b", "type": "tool_call", "name": "sma',
        *named("c", prompt("Twice.", seq=0), message(seq=0)),
        *named("d", prompt("Cycle."), delegate("d1")),
        delegate("d2", run="d1"),
        delegate("d1", run="d2"),
        *named("e", prompt("Lost."), delegate("e1"), message()),
        *named("f", prompt("Crashed."), {"type": "error", "message": "out of fuel"}),
        *named("g", prompt("Files."), message()),
        message(run="stray"),
        prompt("Idle.", run="h"),
    ]
    lab.write("bad.jsonl", lines(*rows))
    lab.write("other.txt", b"\xff\x01 nothing")
    done = lab.run("ingest", "bad.jsonl", "other.txt", code=2)
    for words in (
        "bad.jsonl:3: not JSON",
        "bad.jsonl:4: the trace that begins here is left out: line 6 may be part of it",
        "duplicate sequence number 0",
        "cycle: d -> d1 -> d2 -> d1",
        'bad.jsonl:20: the trace that begins here is left out: run "stray" is an orphan',
        "other.txt: is in no format",
    ):
        assert words in done.err
    assert done.out.count("BROKEN") == 3
    expected = ["passed", "no_data", "no_data", "no_data", "broken", "broken", "broken", "no_data"]
    assert outcomes(lab.run("replay", "--json", code=2)) == expected
    lab.run("ingest", "absent.jsonl", code=3)


@pytest.mark.slow
def test_a_stream_without_its_prompt_needs_one(lab):
    checked(lab, {"First.": JAR, "Use $one.": [{"skill_loaded": "one"}], "Third.": [{"called": {}}]})
    stream = STREAMS / "codex/crew/stdout.jsonl"
    assert "--prompt TEXT or --task ID:N" in lab.run("ingest", stream, code=2).err
    assert "its tasks are 0 to 2" in lab.run("ingest", stream, "--task", "one:3", code=3).err
    stream = lab.write("s.jsonl", lines(*CODEX))
    assert "matches one:1" in lab.run("ingest", stream, "--task", "one:1").out
    assert "matches one:2" in lab.run("ingest", stream, "--prompt", "Third.").out
    assert outcomes(lab.run("replay", "--json")) == ["no_data", "no_data", "passed"]


COMMAND = {"id": "1", "type": "command_execution", "command": "ls", "exit_code": 0, "status": "completed"}
CODEX = [
    {"type": "thread.started", "thread_id": "t1"},
    {"type": "turn.started"},
    {"type": "item.completed", "item": COMMAND},
    {"type": "item.completed", "item": {"id": "2", "type": "agent_message", "text": "Listed."}},
    {"type": "turn.completed"},
]


def read(*rows):
    recording = read_recording(lines(*rows).encode(), "f")
    return [observe(found.tree) for found in recording.traces], [str(fault) for fault in recording.faults]


def test_a_clis_stream_is_whole_or_left_out():
    assert len(read(*CODEX, {"type": "thread.started", "thread_id": "t2"}, *CODEX[1:])[0]) == 2
    traces, faults = read("Reading prompt from stdin...", *CODEX)
    assert len(traces) == 1 and not faults
    traces, faults = read(*CODEX[:2], json.dumps(CODEX[2])[:30], *CODEX[3:])
    assert not traces and faults[0].startswith("f:3: not JSON")
    traces, faults = read(*CODEX[:-1])
    assert not traces and "ends before its result" in faults[0]


@pytest.mark.parametrize(
    "line", ["%%%", "[1]", '{"type": "tool_call"}', "[" * 5000, '{"type": "usage", "cost_usd": -1}']
)
def test_a_malformed_line_takes_only_its_own_trace_with_it(line):
    traces, faults = read(prompt("A"), message(), prompt("B"), line, message(), prompt("C"), message())
    assert [seen.prompt for seen in traces] == ["A", "C"] and faults[1].startswith("f:4: ")


def test_documents_and_encodings():
    events = [prompt("Café"), message()]
    steps = [
        {"step_id": 1, "source": "user", "message": "Café"},
        {"step_id": 2, "source": "agent", "message": "done"},
    ]
    atif = {"schema_version": "ATIF-v1.6", "session_id": "s", "agent": {"name": "a"}, "steps": steps}
    for data in (
        json.dumps(events, indent=1).encode(),
        json.dumps(atif, indent=1).encode(),
        lines(*events).replace("\n", "\r\n").encode("utf-16"),
        lines(*events).encode("utf-8-sig") + b"\xff\n",
        b"\0\0\0\0\n" + lines(*events).encode(),  # a crash leaves such bytes, and they look like UTF-32
    ):
        [found] = read_recording(data, "f").traces
        assert (observe(found.tree).prompt, observe(found.tree).answer) == ("Café", "done")
    assert read("{", '"a": 1,', '"b": oops', "}")[1][0].startswith("f:3: not JSON")
    assert "is empty" in str(read_recording(b"\n", "f").faults[0])


@pytest.mark.parametrize(
    ("pattern", "format"),
    [
        ("claude-code/crew/stdout.jsonl", "claude-code-stream"),
        ("claude-code/crew/saved/*.jsonl", "claude-code-session"),
        ("codex/crew/stdout.jsonl", "codex-stream"),
        ("codex/crew/**/rollout-*.jsonl", "codex-session"),
        ("gemini/crew/stdout.jsonl", "gemini-stream"),
        ("opencode/crew/stdout.jsonl", "opencode-stream"),
    ],
)
def test_each_real_recording_is_recognised(pattern, format):
    recording = read_file(min(STREAMS.glob(pattern)), "f")
    assert (recording.format, list(recording.faults)) == (format, [])
    [found] = recording.traces
    assert observe(found.tree).calls and observe(found.tree).answer


def test_sub_agents_files_are_parts_and_not_traces(lab):
    files = [
        *STREAMS.glob("claude-code/crew/saved/**/*.jsonl"),
        *STREAMS.glob("codex/crew/**/rollout-*.jsonl"),
    ]
    done = lab.run("ingest", "--json", *files).json
    assert len(files) > 4
    assert [(trace["format"], trace["broken"]) for trace in done["traces"]] == [
        ("claude-code-session", None),
        ("codex-session", None),
    ]


def test_kiros_and_agys_recordings_are_ingested_and_replayed(lab):
    jar = {"skill_loaded": "jar"}
    checks = {
        "Empty it.": [jar, {"called": {"by": "worker", "gated": True}}],
        "Do it.": [jar, {"called": {"tool": "fs_read", "times": 2}}],
        "Look.": [jar, {"not_called": "view_file"}],
        "Find it.": [{"called": {}}],
    }
    checked(lab, checks, name="jar")
    lab.write("kiro.jsonl", lines(*test_kiro.V3))
    lab.write("saved.json", json.dumps(test_kiro.CONVERSATION, indent=1))
    lab.write("agy.jsonl", lines(*test_agy.STREAM))
    lab.write("transcript.jsonl", lines(*test_agy.W1))
    files = ["kiro.jsonl", "saved.json", "agy.jsonl", "transcript.jsonl"]
    traces = free(lab, "ingest", *files, "--task", "jar:2", "--json", code=2).json["traces"]
    assert [(trace["format"], trace["tasks"]) for trace in traces] == [
        ("kiro-cli", ["jar:0"]),
        ("kiro-cli", ["jar:1"]),
        ("agy", ["jar:2"]),
        ("agy", ["jar:3"]),
    ]
    assert outcomes(free(lab, "replay", "--json", code=1)) == ["passed", "passed", "failed", "broken"]


@pytest.mark.parametrize("stream", [test_kiro.V2, test_kiro.V3, test_agy.STREAM])
def test_appended_streams_are_separate_traces_and_a_cut_one_is_left_out(stream):
    [alone], _ = read(*stream)
    traces, faults = read(*stream, *stream[:-1], *stream)
    assert traces == [alone, alone]
    assert [fault.partition(": ")[0] for fault in faults] == [f"f:{len(stream) + 1}"]


def test_events_as_data_frames_and_database_drivers_write_them():
    denied = {"type": "tool_result", "call": "c1", "status": "DENIED", "seq": 2.0}
    [seen], faults = read(prompt("A", seq=0.0), message(seq="10"), denied, call("jar", seq="1"))
    assert (faults, seen.calls[0].status, seen.calls[0].gated) == ([], "denied", True)
    assert [event["type"] for event in seen.events] == ["prompt", "tool_call", "tool_result", "message"]
    for wrong in (1.5, "one", True):
        assert "whole number" in read(prompt("A", seq=wrong), message())[1][0]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
def test_a_pipe_is_read_a_pasted_prompt_matches_and_unscored_traces_are_owned_up_to(lab):
    checked(lab, {"Fill the caf\xe9.": JAR})
    pasted = prompt("Fill\xa0the cafe\u0301.")
    os.mkfifo(pipe := lab.folder / "pipe")
    with lab.start("ingest", pipe) as process:
        pipe.write_text(lines(pasted, message(), pasted, call("jar"), message()))
        assert process.communicate()[0].count("matches one:0") == 2
    assert "only the newest of 2 ingested traces" in free(lab, "replay").out
    acts(lab, call("jar"))
    lab.run()
    assert "no ingested trace was scored" in free(lab, "replay").out


def test_an_argument_matches_however_its_accents_are_encoded(lab):
    matchers = ["caf\xe9.md", {"contains": "f\xe9"}, {"matches": "\xe9[.]md$"}]
    checked(lab, {"Go.": [{"called": {"args": {"path": matcher}}} for matcher in matchers]})
    lab.write("a.jsonl", lines(prompt("Go."), call("read", {"path": "cafe\u0301.md"}), message()))
    free(lab, "ingest", "a.jsonl")
    assert outcomes(free(lab, "replay", "--json")) == ["passed"]
