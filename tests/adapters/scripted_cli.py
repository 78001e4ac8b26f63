"""A stand-in for an agent CLI that cannot be installed: it notes how it was called and plays a script."""

import json
import os
import sys
import tempfile
from pathlib import Path

from harness.adapters.protocol import Request
from harness.adapters.registry import create
from harness.suite.adapter_config import AdapterConfig
from harness.trace.events import validate
from harness.trace.observation import observe
from harness.trace.tree import build_tree

PROGRAM = """
import json, os, sys, time
here = os.path.dirname(os.path.abspath(__file__))
script, args = json.load(open(here + "/script.json")), sys.argv[1:]
if args == ["--version"]:
    sys.exit(print("stand-in 9.8.7"))
if args[-1] == "--help":
    open(here + "/helped", "a").write("x")
    sys.exit(print(script["help"]))
home, seen = os.environ["HOME"], {}
for folder, _, names in os.walk(home, followlinks=True):
    for path in (os.path.join(folder, name) for name in names):
        seen[os.path.relpath(path, home).replace(os.sep, "/")] = open(path, errors="replace").read()
called = {"args": args, "env": dict(os.environ), "stdin": sys.stdin.buffer.read().decode(), "home": seen}
with open(here + "/called.json", "w") as file:
    json.dump(called, file)
for name, text in script["files"].items():
    os.makedirs(os.path.dirname(home + "/" + name), exist_ok=True)
    with open(home + "/" + name, "w") as file:
        file.write(text)
for stream, text in (sys.stderr, script["stderr"]), (sys.stdout, script["stdout"]):
    stream.buffer.write(text.encode())
    stream.flush()
open(here + "/printed", "w").close()
time.sleep(600 if script["hang"] else 0)
sys.exit(script["code"])
"""


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def seen(events):
    return observe(build_tree([validate(event) for event in events]))


class ScriptedCli:
    """Found by its bare name, on a PATH and with a home that hold nothing else."""

    def __init__(self, name, folder, monkeypatch):
        self.name, self.folder = name, folder
        self.bin, self.home, self.workspace = folder / "bin", folder / "user", folder / "work space"
        for path in self.bin, self.home, self.workspace:
            path.mkdir()
        (self.bin / "main.py").write_text(PROGRAM)
        if os.name == "nt":
            (self.bin / f"{name}.cmd").write_text(f'@"{sys.executable}" -IS "%~dp0main.py" %*')
        else:
            (self.bin / name).write_text(
                f'#!/bin/sh\nexec "{sys.executable}" -IS "{self.bin}/main.py" "$@"\n'
            )
            (self.bin / name).chmod(0o755)
        for variable in set(os.environ) - {"SYSTEMROOT", "COMSPEC", "PATHEXT", "PYTEST_CURRENT_TEST"}:
            monkeypatch.delenv(variable)
        for variable, value in {"PATH": self.bin, "HOME": self.home, "USERPROFILE": self.home}.items():
            monkeypatch.setenv(variable, str(value))
        monkeypatch.setenv("LC_ALL", "C")

    def script(self, stdout="", *, stderr="", code=0, hang=False, help="--output-format", files=()):
        steps = {"stdout": stdout, "stderr": stderr, "code": code, "hang": hang, "help": help}
        (self.bin / "script.json").write_text(json.dumps({**steps, "files": dict(files)}))
        return self

    def own(self, files):
        for name, text in files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text)

    def adapter(self, **settings):
        return create(AdapterConfig(type=self.name, **settings).named(self.name, self.folder))

    def call(self, adapter=None, *, prompt="Do it.", timeout=60, **request):
        scratch = Path(tempfile.mkdtemp(dir=self.folder))
        return (adapter or self.adapter()).call(Request(prompt, self.workspace, scratch, timeout, **request))

    @property
    def called(self):
        return json.loads((self.bin / "called.json").read_text())
