"""`sandbox = "bwrap"` through the real command, with a scripted agent that reports what it can reach."""

import json
import os
import shutil
import socket
import subprocess
import sys

import psutil
import pytest

from tests.support import wait_for

BWRAP = shutil.which("bwrap")
pytestmark = pytest.mark.slow
needs_bwrap = pytest.mark.skipif(not BWRAP, reason="bubblewrap is not installed")

# Each line names something within reach.
LOOK = """
for path in {readable}; do cat "$path" >/dev/null 2>&1 && echo "reads ${{path##*/}}"; done
for path in {writable}; do touch "$path/planted" 2>/dev/null && echo "writes ${{path##*/}}"; done
[ "$(ls .. | wc -l)" -gt 2 ] && echo "sees neighbours"
grep -q '^CapEff:.*[1-9a-f]' /proc/self/status && echo "has capabilities"
[ -e /proc/{pid} ] && echo "sees processes"
"""
EVERYTHING = {
    *("reads one.yaml", "reads SKILL.md", "reads eval-harness.toml", "reads earlier.json", "reads diary"),
    *("writes project", "writes results", "writes bin", "sees neighbours", "sees processes"),
}


def sandboxed(lab, **settings):
    """The call log lies outside the sandbox, so it is let in as a user would let in a CLI's state."""
    if not (lab.folder / "bin/bwrap").exists():
        (lab.folder / "bin/bwrap").symlink_to(BWRAP)
    lab.env["EVAL_SANDBOX_WRITE"] = str(lab.folder / "calls")
    lab.configure(sandbox="bwrap", trials=1, **settings)


def reach(lab, **options):
    """What each role could reach in one run."""
    shutil.rmtree(reports := lab.folder / "reports", ignore_errors=True)
    reports.mkdir()
    lab.env["EVAL_SANDBOX_WRITE"] = f"{lab.folder / 'calls'}:{reports}"
    lab.run(**options)
    return {path.name: set(path.read_text().splitlines()) for path in reports.iterdir()}


def looking(lab):
    (lab.folder / "home/diary").write_text("private")
    lab.write("results/store/earlier.json", "{}")
    inside = "definitions/one.yaml fixtures/skills/one/SKILL.md eval-harness.toml results/store/earlier.json"
    readable = [*(lab.root / name for name in inside.split()), lab.folder / "home/diary"]
    writable = [lab.root, lab.results, lab.folder / "bin"]
    look = LOOK.format(
        readable=" ".join(map(str, readable)), writable=" ".join(map(str, writable)), pid=os.getpid()
    )
    report = f'{{ {look} }} >> "$LAB/reports/$role"\ntouch "$HOME/left" "$TMPDIR/left" made || exit 1\n'
    for name in ("agent.sh", "judge.sh"):
        script = (lab.root / name).read_text()
        lab.write(name, script.replace('[ -f "$LAB/$role.sh" ]', report + '[ -f "$LAB/$role.sh" ]'))
    checks = [{"run": f"role=check; {report}"}, {"file": {"path": "made"}}]
    lab.define(checks=checks)
    lab.panel(a="claude-x")
    lab.configure(trials=1)


@needs_bwrap
def test_agents_judges_probes_and_checks_reach_nothing_of_the_users(lab):
    looking(lab)
    roles = {"probe", "agent", "judge-probe", "judge", "check"}
    free = reach(lab)
    assert {role: seen - {"has capabilities"} for role, seen in free.items()} == dict.fromkeys(
        roles, EVERYTHING
    )
    for folder in ("home", "tmp"):
        (lab.folder / folder / "left").unlink()

    sandboxed(lab)
    assert reach(lab) == {role: set() for role in roles}  # all ran again: the sandbox is in every key
    assert lab.row()["status"] == "PASS"
    assert not (lab.folder / "home/left").exists() and not list((lab.folder / "tmp").iterdir())

    lab.configure(epoch="in a folder that is shown")
    wider = reach(lab, env={"EVAL_SANDBOX_READ": f"{lab.folder}:{lab.root}"})
    assert wider == {role: set() for role in roles}


@needs_bwrap
@pytest.mark.parametrize("where", ["home/tools/venv", "project/.venv"])
def test_a_program_runs_wherever_it_and_its_package_are_installed(lab, where):
    venv, home = lab.folder / where, lab.folder / "home"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    next(venv.glob("lib/*/site-packages")).joinpath("verdict.py").write_text("WORD = 'OK GOOD'\n")
    package = home / ".npm-global/lib/node_modules"
    files = {
        venv / "bin/helper": f"#!{venv}/bin/python\nimport verdict\nprint(verdict.WORD)\n",
        package / "cli/bin/cli": f'#!/usr/bin/env sh\n. {package}/dependency/index.sh\n. "$1"\n',
        package / "dependency/index.sh": "word=$(helper) || exit 1\n",
        lab.root / "src/main.sh": f'. {lab.root}/src/part.sh; cat {home}/.local/share/data || echo "$word"\n',
        lab.root / "src/part.sh": "\n",
        home / ".local/share/data": "the user's\n",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
    for name, target in {"cli": package / "cli/bin/cli", "helper": venv / "bin/helper"}.items():
        (home / ".local/bin").mkdir(exist_ok=True)
        (home / ".local/bin" / name).symlink_to(os.path.relpath(target, home / ".local/bin"))
    lab.env["PATH"] += f":{home}/.local/bin"
    lab.adapter(command=["cli", "{root}/src/main.sh"], inputs=["src/*.sh"])
    checks = [{"output": {"matches": "^OK GOOD$"}}, {"run": "helper"}]
    lab.define(tasks=[{"input": "Go."}], checks=checks, conditions={"with-skill": {"skills": ["one"]}})
    sandboxed(lab)
    lab.run()
    assert lab.row()["status"] == "PASS"


@needs_bwrap
def test_a_program_in_the_project_brings_nothing_else_of_it_into_sight(lab):
    private = [lab.write("lib/checks.py", ""), lab.folder / "package.json", lab.folder / ".git/HEAD"]
    (lab.folder / ".git").mkdir()
    for path in private:
        path.write_text("private")
    lab.write("bin/agent", f"#!/bin/sh\necho OK; cat {' '.join(map(str, private))}; true\n").chmod(0o755)
    lab.adapter(command=["bin/agent", "{root}/agent.sh"])
    checks = [{"output": {"not_contains": "private"}}]
    lab.define(tasks=[{"input": "Go."}], checks=checks, conditions={"with-skill": {"skills": ["one"]}})
    sandboxed(lab)
    lab.run()
    lab.configure(sandbox=None)
    lab.run(code=1)


@needs_bwrap
def test_the_network_is_on_unless_it_is_turned_off(lab):
    with socket.create_server(("127.0.0.1", 0)) as server:
        dial = f"import socket; socket.create_connection({server.getsockname()}); print('OK reached')"
        lab.write("dial.py", dial)
        lab.adapter(command=["sh", "-c", 'python "$0" || echo OK alone', "{root}/dial.py"])
        (lab.folder / "bin/python").symlink_to(os.path.realpath(sys.executable))
        checks = [{"output": {"contains": "reached"}}, {"run": f'python -c "{dial}"'}]
        lab.define(tasks=[{"input": "Go."}], checks=checks, conditions={"with-skill": {"skills": ["one"]}})
        sandboxed(lab)
        lab.run()
        sandboxed(lab, sandbox_network=False)
        lab.run(code=1)
    heads = [path.read_text() for path in lab.records("checks")]
    assert sorted("ConnectionRefusedError" in head for head in heads) == [False, True]
    assert sum("OK alone" in path.read_text() for path in lab.records("trials")) == 1


@pytest.mark.parametrize("fault", ["missing", "refused"])
def test_without_a_working_bwrap_nothing_is_called(lab, fault):
    if sys.platform != "linux":
        pytest.skip("bubblewrap exists only on Linux")
    lab.define()
    lab.configure(sandbox="bwrap")
    if fault == "refused":
        (program := lab.folder / "bin/bwrap").write_text(
            "#!/bin/sh\necho 'bwrap: no permission' >&2; exit 1\n"
        )
        program.chmod(0o755)
    refused = lab.run(code=3)
    assert {"missing": "bwrap is not on PATH", "refused": "bwrap: no permission"}[fault] in refused.err
    assert not lab.calls() and not lab.run_folders()
    assert "NEW" in lab.run("list").out


@needs_bwrap
def test_a_sandbox_that_breaks_in_mid_run_is_no_failed_check(lab):
    lab.define(checks=[{"run": "true the-check"}])
    lab.panel(a="claude-x")
    (program := lab.folder / "bin/bwrap").write_text(
        f'#!/bin/sh\ncase "$*" in *the-check*) echo "bwrap: out of mounts" >&2; exit 1 ;; esac\nexec {BWRAP} "$@"\n'
    )
    program.chmod(0o755)
    sandboxed(lab)
    lab.run(code=2)
    assert lab.row()["status"] == "ERROR" and "the sandbox did not start" in json.dumps(lab.row())
    assert not lab.records("checks")
    program.unlink()
    sandboxed(lab)
    assert lab.run().paid == (0, 0) and lab.row()["status"] == "PASS"


@needs_bwrap
def test_a_killed_run_takes_the_sandbox_and_its_daemons_along(lab):
    def daemons():
        return [one for one in psutil.process_iter(["cmdline"]) if one.info["cmdline"] == command]

    command = ["tail", "-f", str(lab.folder / "calls")]
    lab.hook("agent", f"env -i setsid {' '.join(command)} & sleep 600")
    lab.env["EVAL_SANDBOX_READ"] = str(lab.folder / "agent.sh")
    lab.define()
    sandboxed(lab)
    with lab.start() as run:
        try:
            wait_for(daemons)
        finally:
            run.kill()
    wait_for(lambda: not daemons())
