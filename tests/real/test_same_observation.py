"""A trial of the real Claude Code with sub-agents gives one observation: live, replayed and ingested."""

import json
import shutil

import pytest
import yaml

from harness.store.store import Store
from harness.store.trials import IngestedHead, Trial, TrialHead
from tests.real.clis import CLAUDE_CODE
from tests.real.machine import SKILL, skill_text, write
from tests.real.model_server import Say

pytestmark = pytest.mark.slow

# The check writes down all that it is shown, each time that it is run.
WITNESS = """
import json, pathlib

def witness(seen):
    shown = [seen.prompt, seen.answer, seen.calls, seen.skills, seen.usage, seen.events]
    with pathlib.Path(__file__).with_name("seen.jsonl").open("a") as file:
        file.write(json.dumps(shown) + "\\n")
"""


def test_live_replayed_and_ingested(machine_with):
    machine = machine_with(cli := CLAUDE_CODE)
    machine.model.script = {
        "Empty it": [*cli.delegate("Lend a hand"), Say("Done")],
        "Lend a hand": [cli.load(SKILL), *cli.delegate("Dig deeper"), Say("Lent")],
        "Dig deeper": [cli.shell("echo below"), Say("Dug")],
    }
    deep = {"called": {"tool": "Bash", "by": "general-purpose", "args": {"command": "echo below"}}}
    task = {"input": "Empty it.", "checks": [deep, {"python": "checks.py:witness"}]}
    definition = {"id": "jar", "conditions": {"with": {"skills": [SKILL]}}, "trials": 1, "tasks": [task]}
    files = {
        "eval-harness.toml": f'adapter = "{cli.name}"\nmodel = "{cli.model}"\n',
        "definitions/jar.yaml": yaml.safe_dump(definition),
        f"fixtures/skills/{SKILL}/SKILL.md": skill_text(),
        "checks.py": WITNESS,
    }
    write(machine.project, files)

    def harness(*args):
        done = machine.harness(*args)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def witnessed():
        return [json.loads(line) for line in (machine.project / "seen.jsonl").read_text().splitlines()]

    harness("run")
    live, requests = witnessed()[-1], len(machine.model.turns)
    _, answer, calls, skills, *_ = live
    assert (answer, skills, len({call[3] for call in calls})) == ("Done", [SKILL], 3)

    before = len(witnessed())
    assert "PASS  crew" in harness("replay")
    assert witnessed()[before:] == [live]

    [record] = Store(machine.project / "results" / "store").scan(TrialHead)
    stored, _ = Trial(record).load()
    write(machine.project, {"stream.jsonl": record.part("raw")})
    shutil.rmtree(machine.project / "results")
    harness("ingest", "stream.jsonl")
    assert "stale: ingested" in harness("replay")
    assert witnessed()[before:] == [live, live]
    [record] = Store(machine.project / "results" / "store").scan(IngestedHead)
    assert Trial(record).load()[0] == stored
    assert len(machine.model.turns) == requests
