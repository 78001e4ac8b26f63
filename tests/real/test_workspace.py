"""The real CLIs in a workspace whose git is like a user's."""

import pytest

from tests.real.clis import CLAUDE_CODE, GEMINI
from tests.real.machine import BODY, SKILL, STEERING, skill_text, write
from tests.real.model_server import Say, Use
from tests.real.test_end_to_end import project, run

pytestmark = pytest.mark.slow
ASKED = "Empty the jar"


def test_a_skill_whose_text_runs_git_log_loads(machine_with):
    machine = machine_with(CLAUDE_CODE)
    machine.model.script = {ASKED: [CLAUDE_CODE.load(SKILL), Say("Done")]}
    project(machine, {"tasks": [{"input": ASKED, "checks": [{"skill_loaded": SKILL}]}]})
    text = skill_text(body=f"Recent history: !`git log --format=subject:%s`\n\n{BODY}")
    write(machine.project, {f"fixtures/skills/{SKILL}/SKILL.md": text})
    run(machine, "run")
    assert "subject:Initial commit" in machine.model.seen and BODY in machine.model.seen


def test_the_skill_and_steering_reach_the_agent_and_not_its_git_status(machine):
    look = machine.cli.shell('echo new > new.txt; echo "status=[$(git status --porcelain)]"')
    machine.model.script = {ASKED: [machine.cli.load(SKILL), look, Say("Done")]}
    checks = [{"run": 'git add -A && git commit -qm x && test "$(git show --format= --name-only)" = new.txt'}]
    conditions = {"with-skill": {"skills": [SKILL], "steering": ["count.md"]}}
    tasks = [{"input": ASKED, "checks": checks}]
    project(machine, {"skill": None, "conditions": conditions, "fixture": "jar", "tasks": tasks})
    files = {"fixtures/steering/count.md": STEERING, "fixtures/jar.yaml": "files: {AGENTS.md: Use tabs.}"}
    write(machine.project, files)
    run(machine, "run")
    assert all(text in machine.model.seen for text in (BODY, STEERING, "status=[?? new.txt]"))


def test_a_tool_that_obeys_ignore_files_still_reads_the_skills(machine_with):
    machine = machine_with(GEMINI)
    read = Use("read_file", {"file_path": f".agents/skills/{SKILL}/notes.md"})
    machine.model.script = {ASKED: [GEMINI.load(SKILL), read, Say("Done")]}
    project(machine, {"tasks": [{"input": ASKED, "checks": [{"skill_loaded": SKILL}]}]})
    write(machine.project, {f"fixtures/skills/{SKILL}/notes.md": "Lids turn left."})
    run(machine, "run")
    assert "Lids turn left." in machine.model.seen
