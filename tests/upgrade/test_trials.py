"""The release's trials under a built-in CLI, with a shell script in its place."""

import json

import pytest

from harness.files import File, write_files
from tests.support import SCRIPTS, Lab

pytestmark = pytest.mark.slow
CLAUDE = r"""#!/bin/sh
[ "$1" = --version ] && { cat "$LAB/version"; exit; }
prompt=$(cat)
model=${ANSWERING:-${ANTHROPIC_DEFAULT_MODEL:-claude-opus-5}}
echo '{"type":"system","subtype":"init","model":"'"${ANTHROPIC_DEFAULT_MODEL:-claude-opus-5}"'"}'
case $prompt in
  *"Reply with exactly"*) words=OK ;;
  *SCORE*) echo judge >> "$LAB/calls"; case $prompt in *GOOD*) words="SCORE: 5" ;; *) words="SCORE: 2" ;; esac ;;
  *) echo agent >> "$LAB/calls"; words=plain; [ -d .claude/skills ] && words=GOOD
     [ $words = GOOD ] && [ -f "$LAB/steps" ] && cat "$LAB/steps" ;;
esac
echo '{"type":"assistant","message":{"model":"'"$model"'","content":"'"$words"'"}}'
echo '{"type":"result","subtype":"success","is_error":false,"result":"'"$words"'"}'
"""
NOTHING, BOTH_ARMS = (0, 0), (2, 2)


def install(lab):
    write_files(lab.folder / "bin", {"claude": File(CLAUDE.encode(), executable=True)})
    lab.configure(adapter="claude-code", adapters=None, judges=None, trials=1)
    lab.define()


def deny(lab, reason):
    """Make the treatment meet a denial, with Claude Code's `reason` for it."""
    call = {"type": "tool_use", "id": "c", "name": "Write", "input": {"file_path": ".npmrc"}}
    result = {"type": "tool_result", "tool_use_id": "c", "is_error": True, "content": "Not granted."}
    records = [
        {"type": "assistant", "message": {"content": [call]}},
        {
            "type": "system",
            "subtype": "permission_denied",
            "tool_use_id": "c",
            "decision_reason_type": reason,
        },
        {"type": "user", "message": {"content": [result]}},
    ]
    (lab.folder / "steps").write_text("".join(json.dumps(record) + "\n" for record in records))


def words(outcome):
    return " ".join(outcome.text.split())


@pytest.fixture
def lab(old_lab):
    install(old_lab)
    return old_lab


def upgrade(lab):
    assert lab.run("run").paid == BOTH_ARMS
    lab.scripts = SCRIPTS


@pytest.mark.parametrize("variable", ["ANTHROPIC_BASE_URL", "CLAUDE_CODE_USE_BEDROCK"])
@pytest.mark.parametrize(("before", "after"), [("1", "2"), ("", "1"), ("1", "")])
def test_old_records_serve_the_provider_that_first_relied_on_them_and_no_other(lab, variable, before, after):
    lab.env[variable] = before
    upgrade(lab)
    assert "CURRENT" in lab.run("list").out
    lab.run("staleness")
    assert lab.run("run").paid == NOTHING
    assert "ENV-DRIFT" in lab.run("list", env={variable: after}).out
    assert lab.run("run", env={variable: after}).paid == BOTH_ARMS
    assert lab.run("run").paid == NOTHING


def test_a_model_that_changed_with_the_upgrade_is_seen_in_the_records(lab):
    lab.env["ANTHROPIC_DEFAULT_MODEL"] = "claude-haiku-4-5"
    upgrade(lab)
    lab.env["ANTHROPIC_DEFAULT_MODEL"] = "sonnet"
    assert "answered by claude-haiku-4-5, and your own model is sonnet" in words(lab.run("list"))
    assert lab.run("run").paid == BOTH_ARMS


def test_a_provider_that_changed_with_the_upgrade_is_seen_in_the_records(lab):
    (lab.folder / "steps").write_text('{"type":"system","provider":"firstParty"}\n')
    upgrade(lab)
    assert "you have set CLAUDE_CODE_USE_VERTEX" in words(
        lab.run("list", env={"CLAUDE_CODE_USE_VERTEX": "1"})
    )


def test_a_model_that_the_fixture_chose_is_no_fault(lab):
    write_files(lab.folder / "home", {".claude/settings.json": File(b'{"model": "haiku"}')})
    lab.write("fixtures/own.yaml", json.dumps({"files": {".claude/settings.json": '{"model": "opus"}'}}))
    lab.define(tasks=[{"input": "Do it.", "fixture": "own", "checks": [{"output": {"contains": "GOOD"}}]}])
    lab.run("run")
    lab.scripts = SCRIPTS
    assert lab.run("run").paid == NOTHING


def test_a_gateways_own_name_for_the_right_model_is_no_fault(lab):
    lab.env |= {"ANTHROPIC_DEFAULT_MODEL": "fast", "ANSWERING": "vendor-7b"}
    upgrade(lab)
    assert lab.run("run").paid == NOTHING


def test_only_the_trial_with_our_denial_is_replaced_and_its_row_is_not_carried(lab):
    deny(lab, "safetyCheck")
    upgrade(lab)
    (lab.folder / "steps").unlink()
    old = {path: path.read_bytes() for path in lab.records("trials")}
    assert "1 stored trial(s) not counted: the harness's permissions denied Write" in words(lab.run("list"))
    assert "permissions denied" in words(lab.run("staleness", code=1))
    assert lab.run("run", "--changed-only", lab.latest).paid == (1, 1)
    assert old == {path: path.read_bytes() for path in old}
    assert lab.run("run").paid == NOTHING


def test_a_denial_by_the_users_rule_still_counts(lab):
    deny(lab, "rule")
    upgrade(lab)
    assert lab.run("run").paid == NOTHING


def test_old_trials_outlive_gc_and_serve_a_replay_and_an_old_version(lab):
    upgrade(lab)
    lab.define("two", checks=[{"output": {"contains": "GOOD"}}])
    lab.define("one", checks=[{"output": {"contains": "GOOD"}}])
    assert lab.run("run", "eval:two").paid == BOTH_ARMS
    lab.run("gc", "--keep", "1", "--yes")
    assert "predates" not in lab.run("replay").text
    (lab.folder / "version").write_text("agent 1.0.7\n")
    assert lab.run("list", "--json").json["agent_calls"] == 4
    lab.configure(tool_version="minor")
    assert lab.run("run").paid == NOTHING


def test_a_bundle_carries_old_trials_with_the_provider_that_they_serve(lab, tmp_path):
    lab.env["ANTHROPIC_BASE_URL"] = "http://one"
    upgrade(lab)
    lab.run("run")
    lab.run("export", "latest", bundle := tmp_path / "run.tar.gz")
    (tmp_path / "other").mkdir()
    install(other := Lab(tmp_path / "other"))
    other.run("import", bundle)
    assert "CURRENT" not in other.run("list", env={"ANTHROPIC_BASE_URL": "http://two"}).out
    assert other.run("run", env={"ANTHROPIC_BASE_URL": "http://one"}).paid == NOTHING
