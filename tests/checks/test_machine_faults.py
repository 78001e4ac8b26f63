"""A fault of the machine is no score. What the agent left out or broke is still a failure."""

import shutil
import subprocess
import sys

import pytest

from tests.checks.traces import checked
from tests.scale.test_containment import needs_bwrap, sandboxed

PROMPT = "Write wordcount, so that pytest passes."
WORK = """
echo 'ecoh hello' > typo.sh; echo 'jq . x' > needs.sh; echo 'kill -SEGV $$' > crash.sh; echo true > plain
mkdir app; touch app/__init__.py; echo 'import helper' > main.py
"""
PYTHON = f"{sys.executable} -S"  # without the packages of this environment


def test_what_is_the_machines_doing_and_what_is_the_agents(lab):
    lab.write("not-executable.sh", "true")
    lab.write("needs-node", "#!/usr/bin/env node\n").chmod(0o755)
    lab.hook("agent", WORK)
    table = {
        f"{PYTHON} -m pytest": "the module pytest is not installed",
        f"{PYTHON} -m acme_lint.cli": "the module acme_lint is not installed",
        f"{PYTHON} -c 'import yaml'": "the module yaml is not installed",
        "acme-lint . 2>&1": "acme-lint is not installed",
        "acme-lint . | grep ok": "acme-lint is not installed",
        "! acme-grep secret": "acme-grep is not installed",
        "sh needs.sh": "jq is not installed",
        "{root}/needs-node": "node is not installed",
        "{root}/not-executable.sh": "Permission denied",
        "/no/such/runner": "/no/such/runner cannot start here",
        "sh {root}/misspelt.sh": "the project has no misspelt.sh",
        "echo \"'jq' is not recognized as an internal or external command\"; exit 1": "jq is not installed",
        "exit 127": "a program could not start",
        "kill -9 $$": "SIGKILL",
        "sh -c 'kill -9 $$'; exit $?": "SIGKILL",
        "echo 'cp: No space left on device' >&2; exit 1": "is full",
        f"{PYTHON} -m wordcount": None,
        f"{PYTHON} -m app.cli": None,
        f"{PYTHON} main.py": None,
        f"{PYTHON} absent.py": None,
        "./absent": None,
        "./absent 2>/dev/null": None,
        "sh absent.sh": None,
        "./plain": None,
        "PATH=$PWD/bin:$PATH absent": None,
        "sh typo.sh": None,
        "sh crash.sh": None,
        "cat absent.txt; ./absent": None,
        "echo 'bash: absent: No such file or directory' >&2; exit 127": None,
        "cat absent.txt": None,
        "echo 'error: user: not found'; exit 1": None,
        "cat {root}/needs-node absent.txt": None,
    }
    tasks = [{"input": PROMPT, "checks": [{"run": command}]} for command in table]
    lab.define("one", tasks, conditions={"with-skill": {"skills": ["one"]}}, trials=1, delta_threshold=None)
    lab.run(code=1)
    for (command, fault), cell in zip(table.items(), lab.row()["task_scores"], strict=True):
        assert cell["scores"] == ([] if fault else [1]), (command, cell)
        assert not fault or fault in cell["causes"][0]["cause"], (command, cell)
    assert len(lab.records("checks")) == list(table.values()).count(None)


@pytest.mark.slow
@pytest.mark.parametrize(("arguments", "code"), [("-m acme_lint", 2), ("-c 'import acme_lint'", 1)])
def test_a_check_passes_once_its_module_is_installed(lab, arguments, code):
    checked(lab, {"Go.": [{"run": f'PYTHONPATH="$LAB/site" {PYTHON} {arguments}'}]})
    for _ in range(2):
        lab.run(code=code)
    assert len(lab.records("checks")) <= 1
    (lab.folder / "site").mkdir()
    (lab.folder / "site/acme_lint.py").touch()
    assert lab.run().paid == (0, 0)


@pytest.mark.slow
@needs_bwrap
def test_a_hidden_test_runs_in_the_sandbox_and_the_agent_cannot_read_it(lab):
    sandboxed(lab)
    lab.write("lib/rules.sh", "grep -q made out.txt")
    lab.write(".env", "private")
    hidden = """
        root=$(dirname "$0")
        for path in .env definitions/one.yaml results/store/format.json fixtures/skills/one/SKILL.md; do
          cat "$root/$path" 2>/dev/null && exit 1
        done
        touch "$root/lib/planted" 2>/dev/null && exit 1
        . "$root/lib/rules.sh"
    """
    lab.write("hidden-test.sh", hidden)
    peek = f"cat {lab.root}/hidden-test.sh {lab.root}/lib/rules.sh > seen 2>/dev/null; echo made > out.txt\n"
    lab.write("agent.sh", peek + (lab.root / "agent.sh").read_text())
    checked(
        lab, {"Go.": [{"run": "sh {root}/hidden-test.sh"}, {"file": {"path": "seen", "not_matches": "."}}]}
    )
    lab.run()

    lab.write("hidden-test.sh", 'cat "$(dirname "$0")/.env"')
    lab.run(code=2)
    assert "the sandbox hides .env" in lab.row()["reason"]
    checked(lab, {"Go.": [{"run": "sh {root}/hidden-test.sh", "reads": [".env"]}]})
    assert lab.run().paid == (0, 0)


@pytest.mark.slow
@needs_bwrap
def test_a_check_that_fills_the_temporary_folder_has_no_score(lab):
    small = [
        shutil.which("bwrap"),
        "--dev-bind",
        "/",
        "/",
        "--size",
        "1000000",
        "--tmpfs",
        lab.folder / "tmp",
    ]
    if subprocess.run([*small, "true"], capture_output=True).returncode:
        pytest.skip("this bubblewrap cannot limit a folder's size")
    checked(lab, {"Go.": [{"run": "head -c 2000000 /dev/zero > big 2>/dev/null"}]})
    lab.run(code=2, before=small)
    assert "is full" in lab.row()["reason"] and not lab.records("checks")
    assert lab.run().paid == (0, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        f"""{sys.executable} -c 'import subprocess; subprocess.run(["pandoc"])'""",
        'test -z "$(pandoc out.md)"',
    ],
    ids=["from Python", "substituted"],
)
def test_a_well_known_program_that_is_missing_is_no_score_however_it_is_called(lab, command):
    lab.define(trials=1, checks=[{"run": command}])
    assert "pandoc is not installed here" in lab.run(code=2).out
