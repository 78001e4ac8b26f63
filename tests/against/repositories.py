"""A lab that is a git repository, whose agent does as well as its skill says."""

import subprocess

# The skill's text sets the mark of each trial, as in "marks 5 4 5"; the last holds for any later trial.
AGENT = """
marks=$(cat .agents/skills/*/*.md .agents/skills/_shared/* AGENTS.md 2>/dev/null | sed -n 's/^marks //p' | tail -n 1)
mark=$(echo "${marks:-2}" | cut -d' ' -f"$EVAL_TRIAL")
say "MARK ${mark:-${marks##* }}"; exit
"""
JUDGE = """echo "SCORE: $(echo "$prompt" | sed -n 's/^MARK //p')"; exit"""


def git(lab, *words, cwd=None):
    identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com", "-c", "protocol.file.allow=always"]
    command = ["git", *identity, *map(str, words)]
    done = subprocess.run(command, cwd=cwd or lab.root, env=lab.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(lab, message="Edit"):
    git(lab, "add", "-A")
    git(lab, "commit", "-qm", message)


def marks(lab, name, scores, more=""):
    text = f"---\nname: {name}\ndescription: Use for {name}.\n---\n{more}\nmarks {scores}\n"
    lab.write(f"fixtures/skills/{name}/SKILL.md", text)


def begin(lab, **skills):
    """Commit a definition of three tasks for each skill on main, and leave a branch checked out."""
    lab.panel(a="claude-x")
    lab.hook("agent", AGENT)
    lab.hook("judge", JUDGE)
    lab.write(".gitignore", "/results/\n*.log\n")
    for name, scores in skills.items():
        marks(lab, name, scores)
        lab.define(name, tasks=3)
    git(lab, "init", "-qb", "main")
    commit(lab, "Begin")
    git(lab, "checkout", "-qb", "edit")


def changes(lab):
    return {name: row["change"]["verdict"] for name, row in lab.rows().items()}
