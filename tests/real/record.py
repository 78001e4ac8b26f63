"""Record tests/data/streams afresh from the real CLIs:

    EVAL_HARNESS_AGENTS=DIR unshare -n sh -c 'ip link set lo up; python -m tests.real.record [NAME...]'

A recording has what the CLI printed and saved, without this machine's paths and the CLI's own prompts.
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

from harness.adapters.helpers.databases import read_tables
from harness.adapters.helpers.transcripts import json_lines, saved
from tests.real.clis import CLAUDE_CODE, CLIS
from tests.real.machine import REPOSITORY, SKILL, Machine, skill_text, write
from tests.real.model_server import Fail, ModelServer, Say

STREAMS = REPOSITORY / "tests" / "data" / "streams"
DATABASES = {"opencode.db": ("message", "part"), "data/crush.db": ("sessions", "messages")}
SESSIONS = ("home/.codex/sessions/**/*.jsonl", "home/.gemini/tmp/*/chats/**/*.jsonl")
BULKY = {
    "base_instructions",
    "capabilities",
    "slash_commands",
    "messaging_socket_path",
    "output_file",
    "tools",
}
BULKY |= {
    "permission_profile",
    "thread_settings",
    "collaboration_mode",
    "resultDisplay",
    "metadata_passthrough",
}
UNREAD = ("attachment", "api-request", "world_state")
# The adapter asks Claude Code not to save its session; this lets it.
KEEPING_SESSION = (
    'for a; do shift; [ "$a" = --no-session-persistence ] || set -- "$@" "$a"; done; exec claude "$@"'
)


def scripts(cli):
    deeper = cli.delegate("Dig deeper") if cli.depth > 1 else []
    looking = cli.shell("find .agents .claude -name SKILL.md 2>/dev/null; true")
    return {
        "crew": {
            "Empty the jar": [looking, cli.load("lids"), *cli.delegate("Lend a hand"), Say("Emptied ✓")],
            "Lend a hand": [cli.load(SKILL), *deeper, cli.report("Hand lent")],
            "Dig deeper": [cli.shell("echo from-below"), cli.report("Dug")],
        },
        "refused": {"Empty the jar": [Fail(401)]},
    }


def slim(value):
    if isinstance(value, list):
        return [slim(item) for item in value]
    if not isinstance(value, dict):
        return value
    bulky = BULKY | ({"description"} if "displayName" in value else set())
    return {key: slim(item) for key, item in value.items() if key not in bulky}


def own_words(records):
    for record in records:
        line = json.dumps(record)
        if record.get("payload", {}).get("role") == "developer" or "<session_context>" in line:
            if listed := re.search(r"### Available skills\\n.*?</skills_instructions>", line):
                content = [{"type": "input_text", "text": json.loads(f'"{listed[0]}"')}]
                yield {**record, "payload": {**record["payload"], "content": content}}
        elif not record.get("type", "").startswith(UNREAD) and "<environment_context>" not in line:
            yield slim(record)


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def record(cli, scenario, script, folder):
    with ModelServer(script) as model:
        machine = Machine(cli, model, folder)
        config = {"command": ("sh", "-c", KEEPING_SESSION, "sh")} if cli is CLAUDE_CODE else {}
        skills = {SKILL: skill_text(), "lids": skill_text("lids", "Use for lids.", "Twist.")}
        reply = machine.call("Empty the jar.", skills=skills, config=config)
    printed = json_lines(reply.raw, torn=False)
    files = {"stdout.jsonl": lines(own_words(printed))} if printed else {}
    for path in (path for pattern in SESSIONS for path in machine.scratch.glob(pattern)):
        files[f"scratch/{path.relative_to(machine.scratch)}"] = lines(own_words(saved([path])))
    for name, tables in DATABASES.items():
        if (path := machine.scratch / name).exists():
            rows = dict(zip(tables, read_tables(path, *tables, finished=True), strict=True))
            files[f"scratch/{name}.json"] = json.dumps(rows, indent=1) + "\n"
    for project in machine.home.glob(".claude/projects/*"):
        for path in project.rglob("*.jsonl"):
            files[f"saved/{path.relative_to(project)}"] = lines(own_words(saved([path])))
    if scenario == "crew":
        files["billed.json"] = json.dumps(model.billed) + "\n"
    target = STREAMS / cli.name / scenario
    shutil.rmtree(target, ignore_errors=True)
    write(target, {name: scrubbed(content, machine) for name, content in files.items()})


def scrubbed(content, machine):
    places = {machine.workspace: "/workspace", machine.scratch: "/scratch", machine.home: "/home/user"}
    for path, name in places.items():
        content = content.replace(str(path), name).replace(re.sub(r"\W", "-", str(path)), name[1:])
    assert machine.folder.name not in content and str(machine.programs.parent) not in content
    return content


if __name__ == "__main__":
    for cli in (cli for cli in CLIS if cli.name in sys.argv[1:] or not sys.argv[1:]):
        for scenario, script in scripts(cli).items():
            with tempfile.TemporaryDirectory() as folder:
                record(cli, scenario, script, Path(folder))
