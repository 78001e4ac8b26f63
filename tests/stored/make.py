"""Write tests/data/format-N with today's code. Run it once for a new format, and never for a released one.

python -m tests.stored.make
"""

import shutil
import tempfile
from pathlib import Path

from harness.store.records import FORMAT
from tests.support import REPOSITORY, Lab

AGENT = """
[ "$skilled" ] && echo '{"type":"skill_load","skill":"one"}'
echo '{"type":"delegate","child":"w","agent":"worker"}'
echo '{"run":"w","type":"tool_call","id":"c","name":"write","args":{"path":"out.txt"}}'
echo made > out.txt
"""


def make(lab, target):
    lab.events()
    lab.versioned("1.0.0")
    lab.panel(a="claude-x", b="gpt-x")
    lab.write("fixtures/steering/rule.md", "Be brief.\n")
    lab.write("fixtures/start.yaml", "files: {in.txt: given}\n")
    conditions = {"with-skill": {"skills": ["one"], "steering": ["rule.md"]}, "baseline": {}}
    task = {"input": "Do it, café.", "criteria": "Is good.", "ideal": "Perfect.", "expectations": ["Is done"]}
    checks = [{"run": 'echo check >> "$LAB/calls"; grep -q made out.txt'}]
    lab.define(tasks=[task], trials=1, conditions=conditions, fixture="start", checks=checks)
    lab.activation("one", ["Please do it."], [])
    lab.hook("agent", AGENT)
    lab.run()
    lab.run("export", "latest", "bundle.tar.gz")
    shutil.copytree(lab.root, target, ignore=shutil.ignore_patterns("latest", ".cache", "locks"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        make(Lab(Path(folder)), REPOSITORY / f"tests/data/format-{FORMAT}")
