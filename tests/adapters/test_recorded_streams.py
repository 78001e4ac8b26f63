"""The five installable CLIs' adapters and readers, on recordings of the real programs."""

import json
import sys

import pytest

from harness.adapters.protocol import Request
from harness.adapters.registry import create
from harness.suite.adapter_config import AdapterConfig
from harness.trace.formats import (
    claude_session,
    claude_stream,
    codex_session,
    codex_stream,
    gemini_stream,
    opencode_stream,
)
from harness.trace.tree import TraceError
from tests.adapters.recorded import NAMES, PROMPT, STREAMS, read, restore, session, stdout, stream
from tests.adapters.scripted_cli import lines, seen

STREAM_READERS = {
    "claude-code": claude_stream,
    "codex": codex_stream,
    "opencode": opencode_stream,
    "gemini": gemini_stream,
}
SESSION_READERS = {"claude-code": claude_session, "codex": codex_session}
# It reads stdin to its end first, as Codex does, so it would wait for ever on one left open.
PLAYER = """
import sys, time
if "--version" in sys.argv:
    sys.exit(print("player 9.8.7"))
if "sandbox" in sys.argv:
    sys.exit()
sys.stdin.buffer.read()
sys.stdout.buffer.write(open(sys.argv[1], "rb").read())
sys.stdout.flush()
time.sleep(int(sys.argv[2]))
"""


@pytest.fixture
def play(tmp_path):
    """A whole call of an adapter, whose program prints `output` and exits with 0."""

    def call(name, output, *, linger=0, **request):
        (tmp_path / "output").write_bytes(output)
        command = (sys.executable, "-IS", "-c", PLAYER, str(tmp_path / "output"), str(linger))
        home = str(tmp_path / "home")
        env = dict.fromkeys(("HOME", "USERPROFILE", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "CODEX_HOME"), home)
        env |= dict.fromkeys(("CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME", "CRUSH_GLOBAL_DATA"), home)
        adapter = create(AdapterConfig(type=name, command=command, env=env).named(name, tmp_path))
        adapter.version()
        return adapter.call(Request(PROMPT, tmp_path, tmp_path / "scratch", 60, **request))

    return call


def billed(name):
    return tuple(json.loads((STREAMS / name / "crew" / "billed.json").read_text()))


@pytest.mark.parametrize("name", NAMES)
def test_a_load_counts_after_other_calls_and_inside_a_sub_agent(name, tmp_path, play):
    restore(name, "crew", tmp_path / "scratch")
    reply = play(name, stdout(name))
    observation = seen(reply.events)
    assert (reply.error, observation.answer, observation.missing) == (None, "Emptied ✓", ())
    # The first call only finds the two files, and is no load.
    assert "jar-safety/SKILL.md" in observation.calls[0].output
    loads = [(event["skill"], event["by"] == "root") for event in observation.events if "skill" in event]
    assert loads == [("lids", True), ("jar-safety", False)]
    assert len(observation.agents) == (3 if name in SESSION_READERS else 2)
    assert observation.usage[:2] == ((None, None) if name == "crush" else billed(name))
    assert (observation.usage.cost_usd is None) == (name in ("codex", "gemini"))
    assert observation.model


@pytest.mark.parametrize("name", NAMES)
def test_the_wanted_load_stops_the_program(name, tmp_path, play):
    restore(name, "crew", tmp_path / "scratch")
    unfinished = b"".join(stdout(name).splitlines(keepends=True)[:-1])
    reply = play(name, unfinished, linger=600, stop_on=("jar-safety",))
    assert (reply.ending, reply.error) == ("stopped", None)


@pytest.mark.parametrize("name", NAMES)
def test_a_refused_key_is_an_error_even_if_the_program_exits_with_0(name, tmp_path, play):
    restore(name, "refused", tmp_path / "scratch")
    reply = play(name, stdout(name, "refused"))
    assert "scripted authentication_error" in reply.error
    assert reply.permanent or name == "gemini"  # which gives the status only in its log
    assert "message" not in [event["type"] for event in reply.events]


def test_claude_codes_error_text_is_no_answer_though_its_subtype_is_success(tmp_path):
    words = "API Error: Rate limit reached"
    said = {"type": "assistant", "message": {"content": [{"type": "text", "text": words}]}}
    result = {"type": "result", "subtype": "success", "is_error": True, "result": words}
    reply = read("claude-code", tmp_path, lines(said, result).encode())
    assert reply.rate_limited and not reply.permanent
    assert [event["type"] for event in reply.events] == ["error"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("output", [b"", b"Welcome!\n", b'{"type": "novel"}\n'])
def test_output_that_is_not_understood_is_an_error_that_names_the_version(name, output, play):
    reply = play(name, output)
    if name == "crush" and output:  # whose answer is any text
        assert (reply.error, reply.blind) == (None, ("calls", "skills"))
    else:
        assert "player 9.8.7 was not understood" in reply.error


@pytest.mark.parametrize("name", STREAM_READERS)
def test_output_may_be_cut_anywhere_but_a_finished_program_must_close_it(name, tmp_path):
    output = stdout(name)
    for end in range(0, len(output), len(output) // 40):
        assert read(name, tmp_path, output[:end], ending="timeout").error is None
    closing = 2 if name == "opencode" else 1  # its answer may be the last that it prints
    with pytest.raises(TraceError, match="without a result"):
        read(name, tmp_path, b"".join(output.splitlines(keepends=True)[:-closing]))
    with pytest.raises(TraceError, match="ends before its result"):
        STREAM_READERS[name].to_events(stream(name)[:-1])


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini"])
def test_start_up_is_not_activity(name, tmp_path):
    start = b"A new version is out!\n" + lines(*stream(name)[:2]).encode()
    assert {event["type"] for event in read(name, tmp_path, start, ending="timeout").events} <= {"usage"}


def test_a_retry_makes_a_timeout_an_error_only_until_the_model_answers(tmp_path):
    retry = {"type": "system", "subtype": "api_retry", "error_status": 429, "error": "rate_limit"}
    start = stream("claude-code")[:3]
    assert read("claude-code", tmp_path, lines(*start, retry).encode(), ending="timeout").rate_limited
    assert read("claude-code", tmp_path, lines(retry, *start).encode(), ending="timeout").error is None


@pytest.mark.parametrize(
    ("name", "prompt"), [("codex", "Use $jar-safety."), ("claude-code", "/jar-safety go")]
)
def test_a_skill_called_by_name_without_a_sign_of_its_load_is_unknown(name, prompt, tmp_path):
    output = lines(stream(name)[0], stream(name)[-1]).encode()
    assert read(name, tmp_path, output, prompt=prompt).blind == ("skills",)
    assert read(name, tmp_path, output, prompt="Spend $5 on jar-safety.").blind == ()


def test_a_claude_code_crew_is_the_same_live_streamed_and_saved(tmp_path):
    live = seen(
        [{"type": "prompt", "text": PROMPT}, *read("claude-code", tmp_path, stdout("claude-code")).events]
    )
    assert seen(claude_stream.to_events(stream("claude-code"))) == live
    assert seen(claude_session.to_events(session(claude_session, "claude-code"))) == live


def test_a_codex_crew_is_the_same_live_and_saved(tmp_path):
    restore("codex", "crew", tmp_path)
    reply = read("codex", tmp_path, stdout("codex"))
    live = seen([{"type": "prompt", "text": PROMPT}, *reply.events])
    assert seen(codex_session.to_events(session(codex_session, "codex"))) == live
    assert sorted(reply.offered) == ["jar-safety", "lids"]


def test_a_forked_codex_thread_does_not_repeat_its_parents_history():
    root, *records = session(codex_session, "codex")
    at = next(at for at, record in enumerate(records) if record["type"] == "session_meta")
    header = records[at]
    forked = {**header, "payload": {**header["payload"], "subagent_history_start_ordinal": 1000}}
    copied = [{**record, "ordinal": 1 + number} for number, record in enumerate([root, *records[:at]])]
    end = next(n for n in range(at + 1, len(records)) if records[n]["type"] == "session_meta")
    own = [{**record, "ordinal": 1000 + record["ordinal"]} for record in records[at + 1 : end]]
    changed = [root, *records[:at], forked, *copied, *own, *records[end:]]
    assert codex_session.to_events(changed) == codex_session.to_events([root, *records])


@pytest.mark.parametrize("name", ["codex", "opencode", "gemini"])
def test_a_stream_without_its_sub_agents_steps_shows_the_gap(name):
    observation = seen(STREAM_READERS[name].to_events(stream(name)))
    assert (observation.answer, observation.skills, len(observation.missing)) == ("Emptied ✓", ("lids",), 1)


@pytest.mark.parametrize("name", SESSION_READERS)
def test_a_saved_session_shows_a_lost_sub_agent_and_a_refused_key(name):
    reader = SESSION_READERS[name]
    records = session(reader, name)
    own = next(
        at for at, r in enumerate(records) if at and (r.get("isSidechain") or r["type"] == "session_meta")
    )
    assert len(seen(reader.to_events(records[:own])).missing) == 1
    assert "scripted authentication_error" in seen(reader.to_events(session(reader, name, "refused"))).error


def test_each_reader_recognises_its_own_format_alone():
    samples = {reader: stream(name) for name, reader in STREAM_READERS.items()}
    samples |= {reader: session(reader, name) for name, reader in SESSION_READERS.items()}
    events = [
        {"type": "prompt", "text": "a"},
        {"type": "error", "message": "b"},
        {"type": "message", "text": ""},
    ]
    for reader in samples:
        assert [owner for owner, records in samples.items() if reader.recognises(records)] == [reader]
        assert not reader.recognises(events)
