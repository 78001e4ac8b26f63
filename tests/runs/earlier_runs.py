"""What the tests of resuming, carrying, re-judging and staleness share."""

import json
import shutil
import subprocess

LOADS_ON_YES = """case $prompt in yes*) echo '{"type":"skill_load","skill":"one"}' ;; esac"""


def small(lab, *names, trials=1):
    """One judge, and a definition of one task for each name: two trials and two judgments a round."""
    lab.panel(a="claude-x")
    lab.configure(trials=trials)
    for name in names:
        lab.define(name)


def snapshot(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def grown(before, folder):
    """The files that were appended to. Any other change to a file fails."""
    after = snapshot(folder)
    assert [name for name, data in before.items() if not after[name].startswith(data)] == []
    return {name for name, data in before.items() if after[name] != data}


def empty_store(lab):
    shutil.rmtree(lab.results / "store")


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def write_lines(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def commit(lab, folder):
    """Commit all that the folder holds, and give the commit's id."""
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in ("init -q -b main", "add .", "commit -q -m state", "rev-parse HEAD"):
        done = subprocess.run(
            [*git, *words.split()], cwd=folder, env=lab.env, capture_output=True, check=True
        )
    return done.stdout.decode().strip()
