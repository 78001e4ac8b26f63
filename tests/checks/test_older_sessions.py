"""Ingesting the sessions of older Codex and Claude Code versions, and streams with a log mixed in."""

import json

import pytest

from harness.trace.observation import observe, unusable
from harness.trace.recordings import read_file
from tests.checks.test_ingest import CODEX, read
from tests.checks.traces import lines

HEADER = {"type": "session_meta", "payload": {"id": "s", "cli_version": "0.87.0"}}


def item(kind, **fields):
    return {"type": "response_item", "payload": {"type": kind, **fields}}


def event(kind, /, **fields):
    return {"type": "event_msg", "payload": {"type": kind, **fields}}


def asks(words, **fields):
    return event("user_message", message=words, **fields)


def says(words, role="assistant", **fields):
    return item("message", role=role, content=[{"text": words}], **fields)


def shell(output="done", command="ls"):
    return [
        item(
            "function_call", call_id=command, name="shell", arguments=json.dumps({"command": command.split()})
        ),
        item("function_call_output", call_id=command, output=output),
    ]


def test_a_codex_session_without_marks_of_its_turns_is_stored(lab):
    lab.define(tasks=[{"input": "List.", "criteria": "Lists."}])
    context = asks("<environment_context/>", kind="environment_context")
    typed = asks("# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nList.\n")
    lab.write("r.jsonl", lines(HEADER, context, typed, *shell(), says("Listed."), event("token_count")))
    assert [trace["tasks"] for trace in lab.run("ingest", "r.jsonl", "--json").json["traces"]] == [["one:0"]]


@pytest.mark.parametrize(
    "rest",
    [
        [],
        [says("I will look."), *shell()],
        [says("I will look.", phase="commentary")],
        [says("Half"), event("turn_aborted")],
        [event("task_started"), says("Listed.")],
    ],
)
def test_an_unfinished_codex_session_is_still_left_out(rest):
    traces, faults = read(HEADER, asks("List."), *rest)
    assert not traces and "ends before its result" in faults[0]


def test_each_turn_of_a_codex_session_is_whole_or_broken_by_itself():
    start, end = event("task_started"), event("task_complete")
    traces, _ = read(
        HEADER,
        *(start, asks("Stopped"), *shell(), event("turn_aborted")),
        *(start, asks("Failed"), event("task_complete", error={"message": "no quota"})),
        *(start, asks("Whole"), says("Done."), end),
        *(start, asks("Under way"), *shell(command="pwd")),
    )
    stopped = "the turn was stopped before its result"
    assert [trace.error for trace in traces] == [stopped, "no quota", None, stopped]


def test_the_earliest_codex_format():
    printed = json.dumps(
        {"output": "---\nname: jar\ndescription: Jars.\n---\n", "metadata": {"exit_code": 0}}
    )
    items = [
        says("<environment_context></environment_context>", "user"),
        says("List.", "user"),
        *shell(printed, "cat skills/jar/SKILL.md"),
        item("local_shell_call", call_id="c", action={"command": ["rm", "/x"]}),
        item("function_call_output", call_id="c", output={"content": "failed in sandbox"}),
        item("web_search_call", action={"query": "jars"}),
        says("Listed."),
    ]
    [trace], faults = read(
        {"id": "s", "timestamp": "t"}, {"record_type": "state"}, *(i["payload"] for i in items)
    )
    assert (trace.prompt, trace.answer, trace.skills, faults) == ("List.", "Listed.", ("jar",), [])
    calls = [(call.name, call.status) for call in trace.calls]
    assert calls == [("shell", "ok"), ("local_shell", "error"), ("web_search", "ok")]


def test_log_lines_in_a_stream_are_passed_over(lab):
    log = [
        "Reading prompt from stdin...",
        '2026-01-01T00:00:00.1Z ERROR codex_core::client: Failed { body: {"type": "error"} }',
        "\x1b[2m2026-01-01T00:00:00Z\x1b[0m \x1b[33m WARN\x1b[0m mcp: Closed {}",
        *("unexpected status 500: {", '  "error": {', '    "code": null', "  }", "}"),
    ]
    lab.write("s.jsonl", lines(log[0], *CODEX[:2], *log[1:], *CODEX[2:]).encode())
    assert "1 new trace" in lab.run("ingest", "s.jsonl", "--prompt", "List.").out


@pytest.mark.parametrize("part", [slice(30), slice(-20, None)])
def test_a_part_of_a_record_is_no_log_line(part):
    traces, faults = read(*CODEX[:2], json.dumps(CODEX[2])[part], *CODEX[3:])
    assert not traces and "not JSON" in faults[0]


def record(role, content, uuid="", parent=None, **fields):
    content = [content] if isinstance(content, dict) else content
    links = {"uuid": uuid, "parentUuid": parent, "sessionId": "s", "isSidechain": bool(uuid)}
    return {"type": role, "message": {"content": content}, **links, **fields}


def uses(id, name, *links, **args):
    return record("assistant", {"type": "tool_use", "id": id, "name": name, "input": args}, *links)


def result(id, **fields):
    return record("user", {"type": "tool_result", "tool_use_id": id, "content": "Found.", **fields})


def test_inline_sub_agents_that_ran_at_once_keep_their_own_calls():
    [trace], _ = read(
        record("user", "Go."),
        *(uses("t0", "Task", prompt="Rota"), result("t0", is_error=True)),
        *(uses("t1", "Task", prompt="Rota"), uses("t2", "Task", prompt="Desks")),
        *(record("user", "Desks", "b1"), record("user", "Rota", "a1")),
        {"type": "system", "uuid": "b2", "parentUuid": "b1", "isSidechain": True},
        *(uses("x", "Read", "a2", "a1"), uses("y", "Grep", "b3", "b2")),
        *(result("t1"), result("t2"), record("assistant", "Done.")),
    )
    assert unusable(trace) is None
    assert {call.name: call.run for call in trace.calls if call.name != "Task"} == {
        "Read": "t1",
        "Grep": "t2",
    }


def test_sub_agents_files_beside_the_session_are_read_if_they_are_its_own(tmp_path):
    own = record("user", "Go."), uses("t", "Task", prompt="Rota"), result("t"), record("assistant", "Done.")
    (tmp_path / "renamed.jsonl").write_text(lines(*own))
    for agent, session, tool in ("a", "other", "Bash"), ("b", "s", "Read"):
        steps = record("user", "Rota", "1"), uses("x", tool, "2", "1")
        marks = {"agentId": agent, "sessionId": session}
        (tmp_path / f"agent-{agent}.jsonl").write_text(lines(*(step | marks for step in steps)))
    [found] = read_file(tmp_path / "renamed.jsonl", "f").traces
    assert [call.name for call in observe(found.tree).calls] == ["Task", "Read"]


def test_local_commands_and_an_editors_context_are_no_prompts():
    traces, _ = read(
        record("user", "<command-name>/clear</command-name>"),
        record("user", "<bash-input>ls</bash-input>"),
        record("user", [{"text": "<ide_opened_file>a.py</ide_opened_file>"}, {"text": "Go."}]),
        record("assistant", "Done."),
        record("user", "<command-name>/exit</command-name>"),
    )
    assert [(trace.prompt, trace.answer) for trace in traces] == [("Go.", "Done.")]
