"""Projects whose agent copies its workspace and its prompt to where a test can read them."""

import json

import yaml


def skill_text(name, body, more=""):
    return f"---\nname: {name}\ndescription: Use for {name} work.\n{more}---\n{body}\n"


def write(lab, files):
    for path, text in files.items():
        lab.write(path, (text if isinstance(text, str) else json.dumps(text)).encode())


def define(lab, conditions=None, prompt="Write it.", **keys):
    conditions = conditions or {"with-skill": {"skills": ["memo"]}, "baseline": {}}
    tasks = [{"input": prompt, "checks": [{"output": {"contains": "answer"}}]}]
    definition = {"conditions": conditions, "tasks": tasks, "trials": 1} | keys
    lab.write("definitions/memo.yaml", yaml.safe_dump(definition, sort_keys=False))
    lab.hook(
        "agent", 'mkdir -p "$LAB/seen"; cp -r . "$LAB/seen/$$"; printf %s "$prompt" > "$LAB/seen/$$.prompt"'
    )


def workspaces(lab):
    """The files of each workspace so far, fullest first."""
    folders = (folder for folder in (lab.folder / "seen").iterdir() if folder.is_dir())
    found = [
        {path.relative_to(top).as_posix(): path.read_text() for path in top.rglob("*") if path.is_file()}
        for top in folders
    ]
    return sorted(found, key=len, reverse=True)


OFFICE = {
    "office/.claude-plugin/plugin.json": {"name": "office", "version": "1.0.0"},
    "office/skills/memo/SKILL.md": skill_text(
        "memo",
        "Read `../_shared/tone.md`, run `sh ${CLAUDE_PLUGIN_ROOT}/scripts/stamp.sh`, and ask office:checker.",
        "disable-model-invocation: true\n",
    ),
    "office/skills/_shared/tone.md": "TONE_RULE",
    "office/skills/rota/SKILL.md": skill_text("rota", "ROTA_RULE"),
    "office/scripts/stamp.sh": '. "$(dirname "$0")/words.sh"; echo "$WORD"\n',
    "office/scripts/words.sh": "WORD=STAMPED\n",
    "office/agents/checker.md": skill_text("checker", "CHECKER_RULE"),
    "office/agents/porter.md": skill_text("porter", "PORTER_RULE"),
    "office/evals/case/prompt.md": "KUMQUAT",
    "office/.env": "TOKEN=KUMQUAT",
}
