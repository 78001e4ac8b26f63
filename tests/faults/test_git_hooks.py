"""A run that a git hook starts must not reach the repository that the hook belongs to."""

import subprocess

import pytest

from tests.support import SCRIPTS

COMMIT = "git init -q . && touch stray && git add -A && git -c user.name=a -c user.email=a@b commit -qm stray"


def git(lab, *words, cwd):
    identity = ["-c", "user.name=user", "-c", "user.email=user@example.com"]
    done = subprocess.run(["git", *identity, *words], cwd=cwd, env=lab.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("hook", ["pre-commit", "post-commit"])
def test_trials_and_checks_leave_the_users_branch_alone(lab, hook):
    lab.define(
        trials=1,
        tasks=[{"input": "Commit.", "criteria": "Good.", "checks": [{"run": COMMIT + " --allow-empty"}]}],
    )
    lab.hook("agent", COMMIT)
    git(lab, "init", "-q", cwd=lab.root)
    git(lab, "add", "-A", cwd=lab.root)
    git(lab, "commit", "-qm", "first", cwd=lab.root)
    git(lab, "worktree", "add", "-q", linked := lab.folder / "linked", cwd=lab.root)
    lab.write(f".git/hooks/{hook}", f"#!/bin/sh\nexec {SCRIPTS}/eval-harness run\n").chmod(0o755)

    git(lab, "commit", "-qm", "second", "--allow-empty", cwd=linked)

    assert lab.calls()["agent"] == 2
    assert git(lab, "log", "--format=%s", cwd=linked).split() == ["second", "first"]
    assert "stray" not in git(lab, "ls-files", cwd=linked)
    assert [row["status"] for row in lab.lines("scores.jsonl", linked / "results/latest")] == ["PASS"]


def test_no_variable_that_git_calls_local_is_inherited(lab):
    names = git(lab, "rev-parse", "--local-env-vars", cwd=lab.root).split()
    dump = 'env >> "$LAB/seen"'
    lab.define(trials=1, tasks=[{"input": "Look.", "criteria": "Good.", "checks": [{"run": dump}]}])
    lab.hook("agent", dump)
    lab.hook("judge", dump)
    lab.run("run", env=dict.fromkeys(names, "0"))
    seen = {line.partition("=")[0] for line in (lab.folder / "seen").read_text().splitlines()}
    assert "LAB" in seen
    assert seen.isdisjoint(names)
