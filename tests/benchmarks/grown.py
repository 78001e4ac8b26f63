"""Projects that have grown: a suite many times over, a store after a year of runs, and a large fixture."""

import json
import os
import random
import re
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import yaml

from harness.hashing import digest
from harness.store import records
from harness.store.store import DIGEST, address
from harness.store.trials import trial_key

_PROBED = """prompt=$(cat)
[ "$prompt" = "Reply with exactly: OK" ] && { echo OK; exit; }
echo call >> "$LAB/calls"
"""
# Together they score 5, 3, 5, 3 and so on.
ALTERNATING_AGENT = _PROBED + 'echo "Worth $((3 + EVAL_TRIAL % 2 * 2))."'
ECHOING_JUDGE = _PROBED + 'case $prompt in *"Worth 5"*) echo "SCORE: 5" ;; *) echo "SCORE: 3" ;; esac'


def multiply_suite(lab, times):
    """Copy each skill and definition of the shared suite under other names, and with prompts of its own."""
    skills, definitions = lab.root / "atomics/skills", lab.root / "tools/evals/definitions"
    names, files = [path.name for path in skills.iterdir()], sorted(definitions.glob("*.yaml"))
    for copy in range(1, times):
        renamed = {name: f"{name}-{copy}" for name in names}
        for name, new in renamed.items():
            own = shutil.copytree(skills / name, skills / new) / "SKILL.md"
            own.write_text(own.read_text().replace(f"name: {name}", f"name: {new}", 1))
        for path in files:
            data = yaml.safe_load(path.read_text())
            data |= {key: f"{data[key]}-{copy}" for key in ("id", "name") if key in data}
            if "skill" in data:
                data["skill"] = renamed.get(data["skill"], data["skill"])
            for condition in data.get("conditions", {}).values():
                condition["skills"] = [renamed.get(name, name) for name in condition.get("skills", [])]
            for task in data.get("tasks", [data]):
                task["input"] += f" ({copy})"
            path.with_stem(f"{path.stem}-{copy}").write_text(yaml.safe_dump(data, sort_keys=False))


def age(lab, runs, stored):
    """Give a project that has run once this many earlier runs, which name about this many earlier records."""
    made = [json.loads(path.read_text()) for kind in ("trials", "judgments") for path in lab.records(kind)]
    keys = [_copy_records(lab.results / "store", made, number) for number in range(stored // len(made) + 1)]
    files = {path.name: path.read_text() for path in lab.latest.glob("*.json*")}
    for number in range(runs):
        own = keys[number * len(keys) // runs]
        moment = (datetime(2025, 1, 1) + timedelta(hours=16 * number)).strftime("%Y-%m-%dT%H-%M-%SZ")
        (folder := lab.results / moment).mkdir()
        for name, text in files.items():
            (folder / name).write_text(_rekeyed(text, own).replace(lab.latest.name, moment))


def _rekeyed(text, keys):
    text = re.sub(DIGEST, lambda found: keys.get(found[0], found[0]), text)
    return re.sub(rf"/[0-9a-f]{{2}}/(?={DIGEST})(..)", r"/\1/\1", text)


def _copy_records(store, made, number):
    """File the records again as an earlier version of each skill would have left them. Returns their new keys."""
    keys = {}
    for record in made:
        head = dict(record["head"], date=f"2025-01-01T00:00:00.{number:06}Z")
        if is_trial := "family" in head:
            head["family"] = digest([head["family"], number])
            head["key"] = trial_key(head["family"], head["number"], head["tool_version"])
        else:
            head |= {"trial": keys[head["trial"]], "key": digest([head["key"], number])}
        keys[record["head"]["key"]] = head["key"]
        path = store / address("trials" if is_trial else "judgments", head["key"])
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(records.seal(head, record["body"], record["raw"]))
    return keys


def packages(folder, files, megabytes):
    """A tree like node_modules: ten files to a folder, of sizes that vary."""
    rng = random.Random(1)
    for number in range(files):
        path = Path(folder, f"package{number // 100}", f"part{number // 10 % 10}", f"file{number % 10}.bin")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"\0" + os.urandom(int(rng.expovariate(files / megabytes / 2**20))))
