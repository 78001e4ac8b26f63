"""The workflow that `init --ci` writes, played with its own commands."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from harness.authoring.workflow import checked_source, source_from
from harness.errors import UsageError
from tests.authors.skills import CASE, add_skill
from tests.support import SCRIPTS

WORKFLOW = ".github/workflows/evals.yml"
BASH = shutil.which("bash", path=os.defpath)


class Runner:
    """Each job gets a fresh clone. Only what the cache steps name passes from one to the next."""

    def __init__(self, lab):
        self.lab, self.jobs, self.cache = lab, 0, lab.folder / "cache"
        (lab.folder / "bin/eval-harness").symlink_to(SCRIPTS / "eval-harness")
        (lab.folder / "bin/python").write_text('#!/bin/sh\nprintf "%s\\n" "$@" > "$LAB/pip"\n')
        (lab.folder / "bin/python").chmod(0o755)
        self.git("init", "-q")

    def git(self, *words):
        author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *author, *words], cwd=self.lab.root, env=self.lab.env, check=True)

    def push(self):
        """The calls that the job paid for, what each step printed, and the steps that failed."""
        self.git("add", "-A")
        self.git("commit", "-qm", "Change")
        self.jobs += 1
        self.clone = clone = self.lab.folder / f"clone {self.jobs}"
        self.git("clone", "-q", ".", str(clone))
        job = yaml.safe_load((clone / WORKFLOW).read_bytes())["jobs"]["evals"]
        before, printed, failed = self.lab.calls(), {}, []
        for step in job["steps"]:
            if failed and step.get("if") not in ("always()", "${{ !cancelled() }}"):
                continue
            if "run" in step:
                env = self.lab.env | {"GITHUB_STEP_SUMMARY": str(clone / "summary.md"), "SOURCE": "./vendor"}
                folder = clone / job["defaults"]["run"]["working-directory"]
                command = [BASH, "-eo", "pipefail", "-c", step["run"]]
                done = subprocess.run(command, cwd=folder, env=env, capture_output=True, encoding="utf-8")
                printed[step["name"]] = done.stdout + done.stderr
                failed += [step["name"]] * bool(done.returncode)
            elif "cache/restore" in step["uses"] and self.cache.exists():
                shutil.copytree(self.cache, clone / step["with"]["path"])
            elif "cache/save" in step["uses"]:
                shutil.rmtree(self.cache, ignore_errors=True)
                shutil.copytree(clone / step["with"]["path"], self.cache)
            elif "upload-artifact" in step["uses"]:
                assert all((clone / path).is_file() for path in step["with"]["path"].splitlines()), printed
        paid = self.lab.calls() - before
        return (paid["agent"], paid["judge"]), printed, failed


@pytest.mark.slow
@pytest.mark.skipif(not BASH, reason="needs bash")
def test_three_commits_pay_only_for_what_they_touch(lab):
    lab.configure(trials=2)
    lab.panel(a="claude-x")
    lab.define("one")
    add_skill(lab, "skills/knots", CASE | {"must_have": ["bowline"]})  # which the agent never says
    lab.run("init", "--ci", "--source", "./vendor")
    runner = Runner(lab)

    paid, printed, failed = runner.push()
    assert (paid, failed) == ((8, 8), ["Run the evals"]), printed
    assert (lab.folder / "pip").read_text().split() == ["-m", "pip", "install", "./vendor"]
    cases = ElementTree.parse(runner.clone / "results/junit.xml").iter("testcase")
    assert sorted(case.find("failure") is not None for case in cases) == [False, True]
    assert "FAIL" in (runner.clone / "summary.md").read_text()

    lab.write("README.md", "Unrelated.\n")
    paid, printed, failed = runner.push()
    assert (paid, failed) == ((0, 0), ["Run the evals"]), printed
    assert printed["Print the plan"].count("CURRENT") == 2

    lab.write("fixtures/skills/one/references/notes.md", "note B\n")
    paid, printed, _ = runner.push()
    assert paid == (2, 2), printed
    [line] = [line for line in printed["Print the plan"].splitlines() if "SKILL-DRIFT" in line]
    assert (
        line.startswith("eval:one") and "2 agent, 2 judge calls" in line and "one/references/notes.md" in line
    )


def test_the_source_is_never_a_bare_name_or_a_login():
    origin = {
        "url": "https://me:token@example.com/a/b.git",
        "vcs_info": {"vcs": "git", "commit_id": "abc123"},
    }
    assert source_from(json.dumps(origin)) == "git+https://example.com/a/b.git@abc123"
    assert source_from('{"url": "file:///src", "dir_info": {}}') is source_from(None) is None
    assert checked_source("https://example.com/a/b") == "git+https://example.com/a/b"
    for source in ("eval-harness", "git+https://me:token@example.com/b", "./${{ secrets.X }}"):
        with pytest.raises(UsageError):
            checked_source(source)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        (
            'adapter = "claude-code"\njudges = [{tool = "codex"}, {tool = "local"}]',
            ["--source", "git+https://example.com/it's"],
        ),
        ('adapter = "kiro-cli"\nresults = "résultats d\'éval"', []),
    ],
    ids=["npm agents", "no source"],
)
def test_actionlint_accepts_the_workflow(lab, settings, flags):
    actionlint = Path(os.environ.get("EVAL_HARNESS_TOOLS", ""), "bin/actionlint").absolute()
    if not os.environ.get("EVAL_HARNESS_TOOLS"):
        pytest.skip("EVAL_HARNESS_TOOLS is not set")
    (lab.root / ".git").mkdir()
    folder = lab.write("sub folder/eval-harness.toml", settings).parent
    lab.run("init", "--ci", *flags, cwd=folder)
    done = subprocess.run([actionlint, WORKFLOW], cwd=lab.root, env=lab.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    job = yaml.safe_load((lab.root / WORKFLOW).read_bytes())["jobs"]["evals"]
    assert job["defaults"]["run"]["working-directory"] == "sub folder"
    [store] = {step["with"]["path"] for step in job["steps"] if "cache" in step.get("uses", "")}
    assert store.startswith("sub folder/r") and store.endswith("/store")
