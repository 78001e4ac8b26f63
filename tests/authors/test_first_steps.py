"""Wherever a newcomer stops, the message names a next step that works."""

import json
import os

from tests.authors.skills import TRIGGERS, add_skill, entries
from tests.support import SCRIPTS


def test_a_repository_without_settings(lab):
    (lab.root / "eval-harness.toml").unlink()
    add_skill(lab)
    assert "pick it with --adapter NAME" in lab.run("doctor").out
    assert lab.run("list", code=3).err.endswith("eval-harness init skills/knots\n")
    assert "in 1 skill" in lab.run("lint", "knots").out
    assert "such as skills/knots" in lab.run("lint", "skills", code=3).err
    (lab.root / "tools/evals/definitions").mkdir(parents=True)
    assert lab.run("list", code=3).err.endswith("Write its settings with: eval-harness init\n")


def test_init_names_doit_only_if_ours_is_on_the_path(lab):
    lab.write("other/doit", "#!/bin/sh\n").chmod(0o755)
    for folder, command in ((lab.root / "other", "eval-harness run"), (SCRIPTS, "doit")):
        path = os.pathsep.join((str(folder), lab.env["PATH"]))
        assert f"`{command}` runs it" in lab.run("init", env={"PATH": path}).out


def test_the_workflow_is_for_the_agent_that_was_asked_for(lab):
    lab.write("eval-harness.toml", "")
    workflow = lab.root / ".github/workflows/evals.yml"
    assert "The workflow is for kiro-cli, the default agent" in lab.run("init", "--ci").out
    assert "delete it first" in lab.run("init", "--ci", "--adapter", "codex").out
    workflow.unlink()
    assert "kiro-cli" not in lab.run("init", "--ci", "--adapter", "codex").out
    text = workflow.read_text("utf-8")
    for words in ("@openai/codex@", "CODEX_API_KEY", "flags=(--adapter codex)"):
        assert words in text


def test_a_draft_is_one_until_its_criteria_are_written_too(lab):
    add_skill(lab)
    lab.run("init", "knots")
    path = lab.root / "definitions/knots.yaml"
    for todo, warnings in (("TODO: a request", 1), ("TODO: ", 0)):
        path.write_text(path.read_text("utf-8").replace(todo, "Tie "), "utf-8")
        assert len(entries(lab)["knots"].warnings) == warnings


def test_two_trigger_files_of_a_skill_have_two_names(lab):
    add_skill(lab)
    for name in ("eval_queries", "trigger-evals"):
        lab.write(f"skills/knots/evals/{name}.json", json.dumps(TRIGGERS))
    names = [entry.name for entry in entries(lab).values()]
    assert names == ["activation-knots", "knots.trigger-evals"]
