"""Other versions and wrappers print less than the recorded programs do."""

import pytest

from harness.trace.recordings import read_recording
from tests.adapters.recorded import read
from tests.adapters.scripted_cli import ScriptedCli, lines, seen

FILE = ".agents/skills/jar/SKILL.md"


def claude(kind, **block):
    return {"type": kind, "message": {"content": [block]}}


def codex(kind, **item):
    return {"type": "item.completed", "item": {"type": kind, **item}}


def opencode(tool, **state):
    return {"type": "tool_use", "part": {"tool": tool, "state": {"status": "completed", **state}}}


def kiro(kind, **update):
    return {"type": "sessionUpdate", "data": {"update": {"sessionUpdate": kind, "toolCallId": "t", **update}}}


VIEW = {"event": "step_update", "step_type": "view_file", "tool_info": {"parameters": {"AbsolutePath": FILE}}}
RESULT = {"type": "result", "is_error": False, "result": "Done."}
LOADS = {
    "claude-code": [
        {"type": "system", "subtype": "init"},
        claude("assistant", type="text", text="Let me look."),
        claude("assistant", type="tool_use", id="t", name="Skill", input={"skill": "jar"}),
        claude("user", type="tool_result", tool_use_id="t"),
    ],
    "codex": [codex("command_execution", command=f"cat {FILE}")],
    "opencode": [opencode("skill", input={"name": "jar"})],
    "gemini": [
        {"type": "init"},
        {"type": "tool_use", "tool_id": "t", "tool_name": "activate_skill", "parameters": {"name": "jar"}},
        {"type": "tool_result", "tool_id": "t", "status": "success"},
    ],
    "kiro-cli": [{"type": "runStarted"}, kiro("tool_call", title="Load skill: jar")],
    "agy": [{"event": "init"}, VIEW],
}
SAID = {"type": "message", "role": "assistant", "content": "Done."}
ANSWERS = {
    "claude-code": [RESULT],
    "codex": [codex("agent_message", text="Done."), {"type": "turn.completed"}],
    "opencode": [{"type": "text", "part": {"text": "Done."}}],
    "gemini": [SAID, {"type": "result", "status": "success"}],
    "kiro-cli": [{"type": "runFinished", "status": "success", "finalText": "Done."}],
    "agy": [{"event": "result", "status": "SUCCESS", "response": "Done."}],
}
FAILURES = {
    "claude-code": [{**RESULT, "subtype": "success", "is_error": True}],
    "codex": [ANSWERS["codex"][0], {"type": "turn.failed"}],
    "opencode": [*ANSWERS["opencode"], {"type": "error"}],
    "gemini": [SAID, {"type": "result", "status": "error"}],
    "kiro-cli": [{**ANSWERS["kiro-cli"][0], "status": "error"}],
    "agy": [{**ANSWERS["agy"][0], "status": "ERROR"}],
}
NO_LOADS = {
    "claude-code": [*LOADS["claude-code"], {**RESULT, "permission_denials": [{"tool_use_id": "t"}]}],
    "codex": [codex("command_execution", command=f"cat {FILE}", exit_code=1)],
    "opencode": [opencode("skill", input={"name": "jar"}, status="error")],
    "gemini": [*LOADS["gemini"][:2], {**LOADS["gemini"][2], "status": "error"}],
    "kiro-cli": [*LOADS["kiro-cli"], kiro("tool_call_update", status="failed")],
    "agy": [{**VIEW, "state": "ERROR"}],
}


def live(name, folder, *records):
    return read(name, folder, lines(*records).encode())


@pytest.mark.parametrize("name", ANSWERS)
def test_the_least_stream_gives_its_answer_and_its_load_live_and_ingested(name, tmp_path):
    assert seen(live(name, tmp_path, *ANSWERS[name]).events).answer == "Done."
    records = [*LOADS[name], *ANSWERS[name]]
    reply = live(name, tmp_path, *records)
    observation = seen(reply.events)
    assert (reply.error, observation.answer, observation.skills) == (None, "Done.", ("jar",))
    [found] = read_recording(lines(*records).encode(), "file").traces
    assert found.tree == observation.tree


@pytest.mark.parametrize("name", ANSWERS)
def test_a_failure_is_no_answer_and_a_failed_load_no_load(name, tmp_path):
    assert live(name, tmp_path, *FAILURES[name]).error
    reply = live(name, tmp_path, *NO_LOADS[name], *ANSWERS[name])
    assert (reply.error, seen(reply.events).skills) == (None, ())


@pytest.mark.parametrize("name", ["claude-code", "gemini"])
def test_streams_without_names_in_one_file_do_not_pass_for_one(name):
    recording = read_recording(lines(*LOADS[name], *ANSWERS[name]).encode() * 2, "file")
    assert not recording.traces
    assert "several runs" in str(recording.faults[0])


@pytest.mark.parametrize(
    ("name", "record"),
    [("codex", codex("collab_tool_call", receiver_thread_ids=["c"])), ("opencode", opencode("task"))],
)
def test_a_sub_agent_that_is_barely_named_leaves_a_gap(name, record, tmp_path):
    assert len(seen(live(name, tmp_path, record, *ANSWERS[name]).events).missing) == 1


def test_crush_without_its_database_has_an_answer_unless_it_complains(tmp_path, monkeypatch):
    cli = ScriptedCli("crush", tmp_path, monkeypatch)
    reply = cli.script("Done.\n").call()
    assert (seen(reply.events).answer, reply.blind) == ("Done.", ("calls", "skills"))
    assert cli.script("Do", stderr="ERROR: overloaded").call().error
    assert cli.script("Do", code=1).call().error


def test_kiros_stream_is_never_taken_for_text_nor_garbage_for_its_stream(tmp_path, monkeypatch):
    cli = ScriptedCli("kiro-cli", tmp_path, monkeypatch)
    assert cli.script(lines(*FAILURES["kiro-cli"]), help="").call().error
    assert "not understood" in cli.script("<html>Bad gateway</html>").call().error
