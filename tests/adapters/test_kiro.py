import contextlib
import json
import math
import sqlite3
from types import SimpleNamespace

import pytest

from harness.adapters.agents.kiro_plain import answer_in
from harness.execution import process
from harness.trace.formats import kiro
from harness.trace.tree import TraceError
from tests.adapters.mutations import fuzz
from tests.adapters.scripted_cli import ScriptedCli, lines, seen

SKILL = ".kiro/skills/jar/SKILL.md"
OLD_HELP = "--no-interactive --trust-all-tools --wrap"
PREFIX = "\x1b[38;5;141m> \x1b[0m"
START = {"type": "runStarted", "data": {"payloadSchema": "acp"}}


def update(kind, session="s", meta=None, **fields):
    body = {"sessionUpdate": kind, **fields, "_meta": {"kiro": meta or {}}}
    return {"type": "sessionUpdate", "data": {"sessionId": session, "update": body}}


def says(words, **more):
    return update("agent_message_chunk", content={"type": "text", "text": words}, **more)


def begins(call, tool, args, session="s", title="Working", **meta):
    meta = {"toolName": tool, **meta}
    return update("tool_call", session, meta, toolCallId=call, title=title, status="pending", rawInput=args)


def ends(call, output="", status="completed", session="s", **meta):
    raw = {"items": [{"Text": output}]}
    return update("tool_call_update", session, meta, toolCallId=call, status=status, rawOutput=raw)


def finish(words="Done.", status="success", **more):
    return {"type": "runFinished", "data": {"sessionId": "s", "status": status, "finalText": words, **more}}


V2 = [
    START,
    update("available_commands_update"),
    says("Looking."),
    begins("1", "shell", {"command": "git status"}),
    ends("1", "clean"),
    begins("2", "subagent", {"task": "read"}),
    begins("1", "read", {"operations": [{"mode": "Line", "path": SKILL}]}, session="w"),
    ends("1", "name: jar", session="w"),
    says("Read it.", session="w"),
    ends("2", "Read it."),
    says("Grüß "),
    says("✓"),
    finish("Looking.Grüß ✓"),
]
V3 = [
    START,
    update("config_option_update", configOptions=[{"id": "model", "currentValue": "model-3"}]),
    update("user_message_chunk", content={"type": "text", "text": "Empty it."}),
    begins("a", None, {"name": "worker"}, title="Sub-agent", kind="agent-subtask", agentSubtaskId="a"),
    ends("a", status="in_progress", kind="agent-subtask", agentSubtaskId="t"),
    begins("b", None, {}, title="Load skill: jar", agentSubtaskId="t"),
    ends("b"),
    begins("c", None, {"command": "rm jar"}, title="Run Command", agentSubtaskId="t"),
    ends("c", status="failed", policyDenial={"effect": "deny"}),
    says("Refused.", meta={"agentSubtaskId": "t"}),
    ends("a"),
    finish(),
]
CONVERSATION = {
    "conversation_id": "c",
    "model_info": {"model_id": "model-1"},
    "history": [
        {
            "user": {"content": {"Prompt": {"prompt": "Do it."}}},
            "assistant": {
                "ToolUse": {
                    "content": "Looking.",
                    "tool_uses": [
                        {"id": "1", "name": "fs_read", "args": {"operations": [{"path": SKILL}]}},
                        {"id": "2", "name": "fs_read", "args": {"path": ".kiro/skills/gone/SKILL.md"}},
                    ],
                }
            },
            "request_metadata": {"user_prompt_length": 6, "response_size": 8},
        },
        {
            "user": {
                "content": {
                    "ToolUseResults": {
                        "tool_use_results": [
                            {"tool_use_id": "1", "content": [{"Text": "name: jar"}], "status": "Success"},
                            {"tool_use_id": "2", "content": [{"Text": "no such file"}], "status": "Error"},
                        ]
                    }
                }
            },
            "assistant": {"Response": {"content": "**Done.**"}},
        },
    ],
}


@pytest.fixture
def cli(tmp_path, monkeypatch):
    return ScriptedCli("kiro-cli", tmp_path, monkeypatch)


def store(cli, conversations):
    folder = cli.adapter()._data_folder()
    folder.mkdir(parents=True)
    with contextlib.closing(sqlite3.connect(folder / "data.sqlite3")) as database, database:
        database.execute(
            "CREATE TABLE conversations_v2 (key, conversation_id, value, created_at, updated_at)"
        )
        for key, value in conversations.items():
            database.execute(
                "INSERT INTO conversations_v2 VALUES (?, 'c', ?, 1, 1)", (str(key), json.dumps(value))
            )


def test_the_stream_gives_calls_sub_agents_loads_and_the_last_message(cli):
    reply = cli.script("Checking for updates\n\x1b[?25l" + lines(*V2)).call()
    trial = seen(reply.events)
    assert (reply.error, reply.blind, trial.answer, trial.skills) == (None, (), "Grüß ✓", ("jar",))
    assert [(call.name, call.by, call.output) for call in trial.calls] == [
        ("shell", "root", "clean"),
        ("subagent", "root", "Read it."),
        ("read", "w", "name: jar"),
    ]
    assert (trial.missing, tuple(trial.usage)) == ((), (None, None, None))


def test_the_v3_engine_has_titles_for_names_and_subtasks_for_sessions():
    trial = seen(kiro.to_events(V3))
    assert (trial.prompt, trial.answer, trial.model, trial.skills) == (
        "Empty it.",
        "Done.",
        "model-3",
        ("jar",),
    )
    assert [(call.name, call.by, call.status) for call in trial.calls] == [
        ("Sub-agent", "root", "ok"),
        ("Load skill: jar", "worker", "ok"),
        ("Run Command", "worker", "denied"),
    ]


@pytest.mark.parametrize(
    ("tool", "args", "status", "loaded"),
    [
        ("read", {"path": SKILL}, "completed", True),
        ("read", {"path": SKILL}, "failed", False),
        ("read", {"operations": [{"mode": "Search", "path": SKILL}]}, "completed", False),
        ("write", {"path": SKILL}, "completed", False),
        ("shell", {"command": f"cat {SKILL}"}, "completed", True),
        ("shell", {"command": f"ls {SKILL}"}, "completed", False),
    ],
)
def test_only_a_successful_read_is_a_load(tool, args, status, loaded):
    events = kiro.to_events([begins("1", tool, args), ends("1", "text", status), finish()])
    assert seen(events).skills == (("jar",) if loaded else ())


def test_a_sub_agent_that_the_stream_leaves_out_makes_the_trace_incomplete():
    assert seen(kiro.to_events([begins("1", "subagent", {}), ends("1"), finish()])).missing == ("subagent-1",)


def test_a_truncated_final_text_gives_way_to_the_chunks():
    cut = finish("All of", finalTextTruncated=True)
    assert seen(kiro.to_events([says("All of it."), cut])).answer == "All of it."
    with pytest.raises(TraceError, match="truncated"):
        kiro.to_events([START, cut])


def test_a_large_prompt_in_any_script_goes_through_stdin_to_a_program_found_on_path(cli):
    prompt = "--help 日本語 $(x) " * 20_000
    cli.script(lines(finish("日本語 ✓")))
    assert seen(cli.call(prompt=prompt, model="m").events).answer == "日本語 ✓"
    assert cli.called["stdin"] == prompt
    assert " ".join(cli.called["args"]) == (
        "chat --no-interactive --trust-all-tools --output-format stream-json --model m"
    )


def test_plain_output_loses_every_escape_code_and_its_prefix_but_the_raw_bytes_stay(cli):
    printed = f"\x1b[?25l\x1b]0;kiro\x07\x1b[2K{PREFIX}\x1b[1mSCORE: 4\x1b[22m\r\n> quoted\x1b[1G\x1b[?25h\n"
    reply = cli.script(printed + "\n ▸ Credits: 0.02 • Time: 3s\n").call()  # although asked for JSON
    assert reply.events == [{"type": "message", "text": "SCORE: 4\n> quoted"}]
    assert reply.blind == ("calls", "skills")
    assert reply.raw.startswith(printed.encode())


@pytest.mark.parametrize(
    ("printed", "answer"),
    [
        ("OK\n", "OK"),
        ("> One\nand\n> a quote\n", "One\nand\n> a quote"),
        ("> One\n> Two\n", "One\nTwo"),
        ("All tools are now trusted (!).\n\n⠋ Thinking\r> OK\n", "OK"),
        (f"Welcome\n{PREFIX}Looking.\nReading a (using tool: read)\n{PREFIX}Found.\n", "Found."),
        (f"Welcome\n{PREFIX}One\n{PREFIX}Two\n", "One\nTwo"),
        ("All tools are now trusted (!).\n", ""),
    ],
)
def test_the_answer_in_plain_output(printed, answer):
    assert answer_in(printed.encode()) == answer


def test_an_older_cli_is_read_from_this_workspaces_row_in_its_database(cli):
    store(cli, {cli.workspace: CONVERSATION, cli.home: {"history": []}})
    reply = cli.script(f"{PREFIX}Done.\n", help=OLD_HELP).call()
    trial = seen(reply.events)
    assert (reply.blind, trial.answer, trial.skills, trial.model) == ((), "**Done.**", ("jar",), "model-1")
    assert [call.status for call in trial.calls] == ["ok", "error"]
    assert tuple(trial.usage) == (None, None, None)
    assert "--output-format" not in cli.called["args"]


@pytest.mark.parametrize("damaged", [False, True])
def test_without_its_row_a_plain_trace_is_blind(cli, damaged):
    store(cli, {cli.home: CONVERSATION})
    if damaged:
        (cli.adapter()._data_folder() / "data.sqlite3").write_text("not a database" * 99)
    reply = cli.script("> Done.\n", help=OLD_HELP).call()
    assert (seen(reply.events).answer, reply.blind) == ("Done.", ("calls", "skills"))


@pytest.mark.parametrize(
    ("offered", "settings", "expected"),
    [
        ("--output-format --v2 --v3", {}, "--output-format stream-json --v2"),
        ("--output-format --agent-engine", {}, "--output-format stream-json --agent-engine v2"),
        ("--output-format --v2 --v3", {"args": ("--v3",)}, "--output-format stream-json --v3"),
        ("--output-format", {"output": "text"}, ""),
        (OLD_HELP, {"output": "events"}, "--output-format stream-json"),
        (OLD_HELP, {}, "--wrap never"),
    ],
)
def test_the_output_is_chosen_from_the_help_unless_the_settings_say(cli, offered, settings, expected):
    cli.script("> OK\n", help=offered).call(cli.adapter(**settings))
    assert " ".join(cli.called["args"][3:]) == expected


def test_help_is_asked_once_and_a_judge_trusts_no_tools(cli):
    adapter = cli.script(lines(finish())).adapter()
    cli.call(adapter)
    cli.call(adapter, role="judge")
    assert (cli.bin / "helped").read_text() == "x"
    assert [word for word in cli.called["args"] if "trust" in word] == ["--trust-tools="]


def test_the_login_and_default_model_come_along_but_not_skills_or_steering(cli):
    before = cli.adapter().identity()
    cli.own(dict.fromkeys([SKILL, ".kiro/steering/a.md", ".kiro/agents/a.json", "AGENTS.md"], "canary"))
    cli.own({".local/share/kiro-cli/data.sqlite3": "login", "Library/Keychains/a": "login"})
    assert cli.adapter().identity() == before
    cli.own({".kiro/settings/cli.json": '{"chat.defaultModel": "m", "chat.defaultAgent": "canary"}'})
    assert cli.adapter().identity() != before
    cli.script(lines(finish())).call()
    assert cli.called["home"] == {
        ".local/share/kiro-cli/data.sqlite3": "login",
        "Library/Keychains/a": "login",
        ".kiro/settings/cli.json": '{"chat.defaultModel": "m"}',
    }
    assert cli.called["env"]["KIRO_HOME"].startswith(cli.called["env"]["HOME"])


def test_steering_keeps_its_names(cli):
    assert cli.adapter().steering_files({"a.md": "A", "b": "B"}) == {
        ".kiro/steering/a.md": "A",
        ".kiro/steering/b.md": "B",
    }


THROTTLED = update("session_info_update", meta={"kind": "display_error", "message": "Too many requests"})


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ({"stdout": lines({"type": "runError", "data": {"message": "Not logged in"}})}, "Not logged in"),
        ({"stdout": lines(says("Half"), finish("Half", "interrupted"))}, "interrupted"),
        ({"stdout": lines(says("Half"), THROTTLED, finish("Half"))}, "Too many requests"),
        ({"stdout": "> Half\n", "stderr": "Kiro is having trouble responding right now:\n 0: 500"}, "500"),
        ({"stdout": " ⚠️ Monthly request limit reached\n"}, "Monthly"),
        ({"stdout": "> Half\n", "stderr": "no agent", "code": 4}, "exited with 4: no agent"),
    ],
)
def test_a_failure_is_an_error_whatever_the_exit_code(cli, script, cause):
    assert cause in cli.script(**script).call().error


@pytest.mark.parametrize(
    "printed",
    [
        "",
        lines(START, says("Half")),
        lines(START, finish("")),
        lines({"type": "new"}),
        lines(START) + "{oops\n",
    ],
)
def test_output_that_is_not_understood_names_the_version(cli, printed):
    adapter = cli.script(printed).adapter()
    adapter.version()
    assert "stand-in 9.8.7 was not understood" in cli.call(adapter).error


def test_start_up_chatter_is_not_activity(cli, monkeypatch):
    cli.script(chatter := lines(*V3[:2]), hang=True)
    # The clock stands still until the stand-in has printed, and then runs out.
    clock = SimpleNamespace(monotonic=lambda: math.inf if (cli.bin / "printed").exists() else 0)
    monkeypatch.setattr(process, "time", clock)
    reply = cli.call()
    assert (reply.ending, reply.raw, reply.events, reply.error) == ("timeout", chatter.encode(), [], None)


def test_a_call_stops_at_the_load(cli):
    reply = cli.script(lines(*V2[:8]) + '{"type": "sess', hang=True).call(stop_on=("jar",))
    assert (reply.ending, reply.error, seen(reply.events).skills) == ("stopped", None, ("jar",))


def test_files_for_ingest():
    assert kiro.recognises(V2) and kiro.recognises([CONVERSATION])
    assert not kiro.recognises([{"type": "message", "text": "Hi"}])
    assert seen(kiro.to_events([CONVERSATION])).prompt == "Do it."
    with pytest.raises(TraceError, match="ends before"):
        kiro.to_events(V2[:-1])


def test_damaged_records():
    assert fuzz(kiro, V2, V3, [CONVERSATION]) == {"read", "refused"}
