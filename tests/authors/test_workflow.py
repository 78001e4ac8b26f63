"""The workflow that `init --ci` writes, played with its own commands."""

import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from harness.authoring.workflow import checked_source, source_from
from harness.errors import UsageError
from tests.against.repositories import begin, commit, git, marks
from tests.authors.github import WORKFLOW, GitHub

PASSED, FAILED = True, False


def project(lab, **variables):
    """Two skills on main, of which one fails, under a workflow. The agent needs a secret."""
    begin(lab, one=5, failing=1)
    lab.configure(trials=2)
    lab.adapter(api_key_env="AGENT_KEY")
    lab.hook("probe", '[ "$AGENT_KEY" ] || { echo "401 no key" >&2; exit 1; }')
    git(lab, "checkout", "-q", "main")
    lab.run("init", "--ci", "--source", "./vendor")
    commit(lab)
    return GitHub(lab, {"AGENT_KEY": "k"}, variables)


def branch(lab, name, scores=None, more=""):
    git(lab, "checkout", "-qB", name, "main")
    marks(lab, "one", scores, more) if scores else lab.write("README.md", "Words.\n")
    commit(lab)


def merge(lab, github, name):
    git(lab, "checkout", "-q", "main")
    before = git(lab, "rev-parse", "HEAD")
    git(lab, "merge", "-q", "--no-ff", "-m", "Merge", name)
    return github.push(before)


@pytest.mark.slow
@pytest.mark.parametrize("has_remote", [False, True], ids=["cache", "remote"])
def test_a_harmless_change_a_regression_a_merge_a_fork_and_a_lost_cache(lab, has_remote):
    github = project(lab, **({"EVAL_REMOTE": (lab.folder / "remote").as_uri()} if has_remote else {}))
    branch(lab, "words")
    assert github.pull_request(1, "words") == (PASSED, 0)
    assert (lab.folder / "pip").read_text().split() == ["-m", "pip", "install", "./vendor[remote]"]
    assert github.dispatch() == (FAILED, 48)  # the whole suite, in which one skill fails

    branch(lab, "edit", 3)
    assert github.pull_request(2, "edit") == (FAILED, 12)
    assert "1 worse, 1 untouched" in github.comments(2)[0]
    cases = ElementTree.parse(github.clone / "results/junit.xml").iter("testcase")
    assert [case.get("name") for case in cases if case.find("failure") is not None] == ["one"]
    marks(lab, "one", 5, "Mended.")
    commit(lab)
    assert github.pull_request(2, "edit") == (PASSED, 12)
    [comment] = github.comments(2)
    assert "1 unclear" in comment and git(lab, "rev-parse", "HEAD") in comment
    assert merge(lab, github, "edit") == (PASSED, 0 if has_remote else 12)

    # The first pull request saved a cache before main had one, and still gets main's.
    branch(lab, "words", 5, "Mended, and polished.")
    assert github.pull_request(1, "words") == (PASSED, 12)

    branch(lab, "fork", 5, "From a stranger.")
    assert github.pull_request(3, "fork", fork=True) == (FAILED, 0) and github.comments(3) == []
    reviewed = git(lab, "rev-parse", "HEAD")
    assert f"-f pull_request=3 -f commit={reviewed}" in github.printed
    marks(lab, "one", 1, "Pushed after the review.")
    commit(lab)
    assert github.dispatch(pull_request="3", commit="fork") == (FAILED, 0)
    assert (
        github.dispatch(pull_request="3", commit=reviewed) == (PASSED, 12)
        and reviewed in github.comments(3)[0]
    )
    assert github.pull_request(3, "fork", fork=True) == (FAILED, 0)
    git(lab, "reset", "-q", "--hard", reviewed)
    assert github.pull_request(3, "fork", fork=True) == (PASSED, 0)

    github.caches.clear()
    branch(lab, "words")
    assert github.pull_request(4, "words") == (PASSED, 0)
    branch(lab, "later", 5, "Later.")
    github.context["vars"]["EVAL_MAX_CALLS"] = "20"
    assert github.pull_request(5, "later") == ((PASSED, 12) if has_remote else (FAILED, 20))
    assert github.pull_request(5, "later") == (PASSED, 0 if has_remote else 16)


def test_the_workflow_has_each_agents_keys_and_warns_of_a_source_that_ci_lacks(lab):
    lab.configure(adapter=None, adapters=None, judges=[{"tool": "claude-code"}, {"tool": "codex"}])
    said = lab.run("init", "--ci", "--source", "git+file:///srv/eval-harness").out
    assert "which only this machine has" in " ".join(said.split())
    text = (lab.root / WORKFLOW).read_text()
    assert all(
        word in text for word in ("secrets.KIRO_API_KEY", "secrets.CLAUDE_CODE_OAUTH_TOKEN", "userns=0")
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


def test_the_mcp_extra_is_installed_for_a_suite_with_servers(lab):
    def workflow():
        (lab.root / WORKFLOW).unlink(missing_ok=True)
        lab.run("init", "--ci", "--source", "./vendor")
        return (lab.root / WORKFLOW).read_text("utf-8")

    lab.define("plain")
    lab.write("definitions/broken.yaml", "tasks: [")
    assert "${SOURCE}[remote]" in workflow()
    lab.define("served", mcp={"tracker": {"mock": {"whoami": "ann"}}})
    assert "${SOURCE}[mcp,remote]" in workflow()
