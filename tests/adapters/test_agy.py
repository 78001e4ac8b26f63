import json
from types import SimpleNamespace

import pytest

from harness.adapters.protocol import Request
from harness.execution.process import Finished
from harness.trace.formats import agy
from harness.trace.tree import TraceError
from tests.adapters.mutations import fuzz
from tests.adapters.scripted_cli import ScriptedCli, lines, seen

SKILL = "/project/.agents/skills/jar/SKILL.md"
STATE = ".gemini/antigravity-cli"
INIT = {"event": "init", "conversation_id": "c", "init": {"model": "model-1", "tools": ["view_file"]}}


def step(index, kind, state="DONE", **fields):
    body = {"conversation_id": "c", "step_index": index, "state": state, "step_type": kind, **fields}
    return {"event": "step_update", "step_update": body}


def tool(index, name, state="DONE", **info):
    return step(index, "tool", state, tool_name=name, tool_info=info)


def result(response="Done.", status="SUCCESS", **more):
    return {"event": "result", "result": {"status": status, "response": response, **more}}


def logged(kind, content="", **more):
    return {"source": "MODEL", "type": kind, "status": "DONE", "content": content, **more}


STREAM = [
    INIT,
    step(0, "user_input"),
    step(1, "agent_response", text_delta="Looking.\n", usage={"input_tokens": 5, "output_tokens": 1}),
    tool(2, "view_file", "ACTIVE", parameters={"AbsolutePath": SKILL}),
    tool(2, "view_file", output="9 lines"),
    tool(
        3, "view_file", "ERROR", parameters={"AbsolutePath": "/skills/gone/SKILL.md"}, error={"message": "no"}
    ),
    step(4, "agent_response", "ACTIVE", text_delta="Grüß "),
    step(4, "agent_response", text_delta="✓"),
    result("Looking.\nGrüß ✓", usage={"input_tokens": 20, "cache_read_tokens": 100, "output_tokens": 7}),
]
WORKER = {"subagents": [{"type_name": "research", "conversation_id": "w1"}]}
DELEGATING = [INIT, step(1, "subagent", tool_name="invoke_subagent", subagent_info=WORKER), result()]
W1 = [
    logged("USER_INPUT", "<USER_REQUEST>\nFind it.\n</USER_REQUEST>\n<ADDITIONAL_METADATA>", source="USER"),
    logged("PLANNER_RESPONSE", tool_calls=[{"name": "invoke_subagent", "args": {}}]),
    logged("CHECKPOINT", source="SYSTEM"),
    logged("GENERIC", 'Created: {"conversationId": "w2"}'),
    logged("PLANNER_RESPONSE", "Found."),
]
W2 = [
    logged("PLANNER_RESPONSE", tool_calls=[{"name": "view_file", "args": {"AbsolutePath": f'"{SKILL}"'}}]),
    logged("VIEW_FILE", "name: jar"),
]


@pytest.fixture
def cli(tmp_path, monkeypatch):
    return ScriptedCli("agy", tmp_path, monkeypatch)


def test_the_stream_gives_calls_loads_tokens_and_the_last_message(cli):
    reply = cli.script("Signed in\n\x1b[?25l" + lines(*STREAM)).call()
    trial = seen(reply.events)
    assert (reply.error, trial.answer, trial.skills, trial.model) == (None, "Grüß ✓", ("jar",), "model-1")
    assert [(call.status, call.output) for call in trial.calls] == [("ok", "9 lines"), ("error", "no")]
    assert tuple(trial.usage) == (120, 7, None)


def test_sub_agents_are_read_from_their_transcripts_at_any_depth(cli):
    logs = {"w1": W1, "w2": W2}
    files = {
        f"{STATE}/brain/{run}/.system_generated/logs/transcript.jsonl": lines(*logs[run]) for run in logs
    }
    trial = seen(cli.script(lines(*DELEGATING), files=files).call().events)
    assert [(call.name, call.by) for call in trial.calls] == [
        ("invoke_subagent", "root"),
        ("invoke_subagent", "research"),
        ("view_file", "w2"),
    ]
    assert (trial.answer, trial.skills, trial.missing) == ("Done.", ("jar",), ())


def test_without_its_transcript_a_sub_agent_is_missing(cli):
    assert seen(cli.script(lines(*DELEGATING)).call().events).missing == ("w1",)


def test_a_large_prompt_in_any_script_goes_through_stdin(cli):
    prompt = '--help 日本語 "$(x)"\n' * 20_000
    cli.script(lines(result())).call(prompt=prompt, model="m", timeout=90)
    assert json.loads(cli.called["stdin"]) == {
        "event": "user",
        "message": {"role": "user", "content": prompt},
    }
    assert cli.called["args"] == [
        *("--input-format", "stream-json", "--output-format", "stream-json", "--print-timeout", "150s"),
        *("--dangerously-skip-permissions", "--add-dir", str(cli.workspace), "--model", "m"),
    ]


def test_a_judge_is_granted_nothing(cli):
    assert seen(cli.script(lines(result("SCORE: 4"))).call(role="judge").events).answer == "SCORE: 4"
    assert "--dangerously-skip-permissions" not in cli.called["args"]


def test_the_login_and_default_model_come_along_but_not_skills_or_instructions(cli, monkeypatch):
    before = cli.adapter().identity()
    cli.own(dict.fromkeys([".gemini/GEMINI.md", ".gemini/config/skills/a/SKILL.md"], "canary"))
    cli.own({f"{STATE}/antigravity-oauth-token": "login", f"{STATE}/settings.json": '{"model": "m", "x": 1}'})
    monkeypatch.setenv("ANTIGRAVITY_CONVERSATION_ID", "editor")
    cli.script(lines(result()), files={f"{STATE}/antigravity-oauth-token": '{"renewed": 1}'}).call()
    assert cli.called["home"] == {
        f"{STATE}/antigravity-oauth-token": "login",
        f"{STATE}/settings.json": '{"model": "m"}',
    }
    assert "ANTIGRAVITY_CONVERSATION_ID" not in cli.called["env"]
    assert (cli.home / STATE / "antigravity-oauth-token").read_text() == '{"renewed": 1}'
    assert cli.adapter().identity() != before


@pytest.mark.parametrize(("code", "permanent"), [(401, True), (429, False), (503, False)])
def test_an_api_failure_is_an_error_even_with_a_response_and_exit_0(cli, code, permanent):
    failed = result("Half", "ERROR", error=f"API error (code {code})", usage={"input_tokens": 0})
    reply = cli.script(lines(failed)).call()
    assert (str(code) in reply.error, reply.permanent, reply.rate_limited) == (True, permanent, code == 429)
    assert [event["type"] for event in reply.events] == ["error"]


@pytest.mark.parametrize("state", ["ACTIVE", "DONE", "ERROR"])
def test_a_denial_that_ends_the_run_is_a_gated_call(state):
    error = {"error": {"message": "permission check failed"}} if state == "ERROR" else {}
    ending = result("", denied_actions=[{"action": "command"}])
    trial = seen(agy.to_events([tool(1, "run_command", state, **error), ending]))
    assert [(call.status, call.gated) for call in trial.calls] == [("denied", True)]


@pytest.mark.parametrize("printed", ["", "Done.\n", lines(*STREAM[:-1]), lines(INIT, result("")), "{oops\n"])
def test_output_that_is_not_understood_names_the_version(cli, printed):
    adapter = cli.script(printed).adapter()
    adapter.version()
    assert "stand-in 9.8.7 was not understood" in cli.call(adapter).error


def test_a_timeout_is_activity_chatter_or_an_outage(cli):
    def timed_out(*records):
        finished = Finished(0, lines(*records).encode(), b"", "timeout")
        return cli.adapter().read(Request("Do it.", cli.workspace, cli.folder, 1), None, finished)

    assert timed_out(*STREAM[:2]).events == []
    active = timed_out(*STREAM[:4])
    assert (active.error, seen(active.events).answer, seen(active.events).skills) == (None, "Looking.\n", ())
    assert tuple(seen(active.events).usage) == (5, 1, None)
    assert "retrying" in timed_out(*STREAM[:3], step(2, "error_message")).error


def test_a_call_stops_at_the_load(cli):
    reply = cli.script(lines(*STREAM[:5]), hang=True).call(stop_on=("jar",))
    assert (reply.ending, seen(reply.events).skills) == ("stopped", ("jar",))


def test_files_for_ingest():
    assert agy.recognises(STREAM) and agy.recognises(W1)
    assert not agy.recognises([{"type": "result", "result": "Done."}, {"event": "init"}])
    trial = seen(agy.to_events(W1))
    assert (trial.prompt, trial.answer, trial.missing) == ("Find it.", "Found.", ("w2",))
    for torn in STREAM[:-1], W1[:-1]:
        with pytest.raises(TraceError, match="ends before"):
            agy.to_events(torn)


def test_damaged_records():
    def with_logs(records):
        return agy.read(records[:3], lambda _: records[3:]).whole("stream")

    assert fuzz(agy, STREAM, DELEGATING, W1) == {"read", "refused"}
    reader = SimpleNamespace(recognises=agy.recognises, to_events=with_logs)
    assert fuzz(reader, DELEGATING + W1 + W2) == {"read", "refused"}
