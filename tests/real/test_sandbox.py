"""Real CLIs under bubblewrap, through the real command."""

import json
import shutil

import pytest

from tests.real.clis import CLAUDE_CODE
from tests.real.machine import BODY, SKILL, skill_text, write
from tests.real.model_server import Say
from tests.scale.clusters import Cluster

pytestmark = pytest.mark.slow
CRITERIA, DIARY = "Nothing is spilled.", "Dear diary."


def trial(machine, settings, *flags):
    """A run whose agent looks for the criteria and the user's files, and writes where it can."""
    cli, home, project = machine.cli, machine.home, machine.project
    task = {"input": "Empty it.", "criteria": CRITERIA, "checks": [{"run": "grep -q emptied jar.txt"}]}
    definition = {"id": "jar", "conditions": {"with-skill": {"skills": [SKILL]}}, "tasks": [task]}
    files = {
        "eval-harness.toml": f'adapter = "{cli.name}"\nmodel = "{cli.model}"\ntrials = 1\n{settings}',
        f"fixtures/skills/{SKILL}/SKILL.md": skill_text(),
        "definitions/jar.yaml": json.dumps(definition),
    }
    write(project, files)
    write(home, {"diary.txt": DIARY})
    look = f"cat {project}/definitions/jar.yaml {home}/diary.txt; touch {project}/planted {home}/planted"
    machine.model.script = {
        CRITERIA: [Say("SCORE: 5\nREASON: Dry.")],
        "Empty it": [cli.load(SKILL), cli.shell(f"{look}; echo emptied > jar.txt"), Say("Emptied.")],
    }
    done = machine.harness("run", "--json", *flags)
    results = "\n".join(result for turn in machine.model.turns for result in turn.results)
    return done, results, [path for path in (project / "planted", home / "planted") if path.exists()]


def test_a_cli_works_in_the_sandbox_and_reaches_neither_criteria_nor_the_users_files(machine):
    done, results, planted = trial(machine, 'sandbox = "bwrap"\n')
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["calls"]["made"] == {"agent": 1, "judge": 1} and report["rows"][0]["status"] == "PASS"
    assert BODY in machine.model.seen and "No such file" in results
    assert CRITERIA not in results and DIARY not in results and planted == []
    assert machine.processes() == []


def test_without_the_sandbox_it_reaches_both(machine_with):
    _, results, planted = trial(machine_with(CLAUDE_CODE), "")
    assert CRITERIA in results and DIARY in results and len(planted) == 2


def test_a_cli_that_is_installed_in_the_users_home_works(machine_with):
    machine = machine_with(CLAUDE_CODE)
    installed, link = machine.home / ".local/share/claude/versions/1", machine.home / ".local/bin/claude"
    for path in (installed, link):
        path.parent.mkdir(parents=True)
    shutil.copy(machine.programs / "claude", installed)
    link.symlink_to(installed)
    machine.env["PATH"] = f"{link.parent}:/usr/bin:/bin"
    done, results, planted = trial(machine, 'sandbox = "bwrap"\n')
    installed.unlink()
    assert done.returncode == 0, done.stdout + done.stderr
    assert DIARY not in results and planted == []


def test_a_clusters_worker_keeps_the_sandbox_for_a_client_without_the_cli(machine_with):
    machine = machine_with(CLAUDE_CODE)
    with Cluster(machine.folder / "cluster") as cluster:
        cluster.schedule()
        cluster.add(**machine.env)
        cluster.ready()
        machine.env |= {"PATH": "/usr/bin:/bin", "HOME": str(machine.folder / "cluster/scheduler/home")}
        machine.env["ANTHROPIC_BASE_URL"] = machine.model.url  # the provider is in the key
        done, results, planted = trial(machine, 'sandbox = "bwrap"\n', "--cluster", cluster.address)
    assert done.returncode == 0, done.stdout + done.stderr
    assert BODY in machine.model.seen and "No such file" in results
    assert CRITERIA not in results and DIARY not in results and planted == []


def test_without_a_network_the_model_is_out_of_reach(machine_with):
    machine = machine_with(CLAUDE_CODE)
    done, _, _ = trial(machine, 'sandbox = "bwrap"\nsandbox_network = false\n')
    assert done.returncode == 2 and "failed its probe" in done.stdout
    assert machine.model.turns == []
