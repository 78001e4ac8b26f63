"""Skills as their authors keep them."""

import json

from harness.suite.loading import load_suite
from harness.suite.settings import load_settings

CASE = {"prompt": "Tie a bowline.", "expectations": ["Starts with a loop"]}
TRIGGERS = [{"query": "Tie it.", "should_trigger": True}, {"query": "Add 2 and 2.", "should_trigger": False}]
LIST_WORKSPACE = 'find . -type f | sort > "$LAB/seen-${skilled:-no}"'


def add_skill(lab, folder="skills/knots", *cases, name=None):
    name = name or folder.rpartition("/")[2]
    lab.write(
        f"{folder}/SKILL.md", f"---\nname: {name}\ndescription: Use when asked to tie rope.\n---\nPull.\n"
    )
    if cases:
        lab.write(f"{folder}/evals/evals.json", json.dumps({"evals": cases}, indent=2, ensure_ascii=False))
    return lab.root / folder


def entries(lab, *folders):
    return {entry.id: entry for entry in load_suite(load_settings(lab.root), folders).entries}


def seen(lab, skilled):
    """The files in the last workspace of that condition, under the hook LIST_WORKSPACE."""
    return [line[2:] for line in (lab.folder / f"seen-{'yes' if skilled else 'no'}").read_text().splitlines()]
