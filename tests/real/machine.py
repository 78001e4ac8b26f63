"""A user's machine with one real CLI: an empty environment, a home of its own, and a scripted model."""

import itertools
import json
import os
import pickle
import socket
import subprocess
import sys
from pathlib import Path

import psutil

from harness.adapters.protocol import Request
from harness.adapters.registry import create
from harness.files import File, write_files
from harness.suite.adapter_config import AdapterConfig
from harness.trace.observation import observe
from harness.trace.tree import build_tree

REPOSITORY = Path(__file__).parents[2]
SKILL = "jar-safety"
DESCRIPTION = "Use when a jar is to be emptied."
BODY = "Hold the jar with both hands."
STEERING = "Always count the sweets."
CANARY = "canary"  # in every skill and instruction of the user's own


def skill_text(name=SKILL, description=DESCRIPTION, body=BODY, more=""):
    return f"---\nname: {name}\ndescription: {description}\n{more}---\n{body}\n"


def write(root, files):
    write_files(root, {path: File(text.encode()) for path, text in files.items()})


def observed(reply):
    assert reply.error is None, reply.error
    return observe(build_tree(reply.events))


def require_loopback_only():
    if others := [name for _, name in socket.if_nameindex() if name != "lo" and _is_up(name)]:
        raise RuntimeError(
            f"a real agent CLI is started only where loopback is the sole interface, and {others[0]} is up. "
            "Use: unshare -n sh -c 'ip link set lo up; pytest -m slow tests/real'"
        )


def _is_up(interface):
    """Some kernels put tunnel devices, switched off, into every new namespace."""
    stats = psutil.net_if_stats().get(interface)
    return stats is None or "up" in stats.flags.split(",")


class Machine:
    def __init__(self, cli, model, folder):
        require_loopback_only()
        self.cli, self.model, self.folder = cli, model, folder
        self.home, self.project = folder / "home", folder / "project"
        # Workspaces lie below the home, where a search of their parents would find the canaries.
        self.temporary = self.home / "tmp"
        for path in (self.temporary, self.project):
            path.mkdir(parents=True)
        self.programs = Path(os.environ["EVAL_HARNESS_AGENTS"]).absolute() / "bin"
        if not (self.programs / cli.program).exists():
            raise RuntimeError(f"{self.programs} lacks {cli.program}; run .ci/install-agents")
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(self.temporary),
            "PATH": f"{self.programs}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "PYTHONPATH": str(REPOSITORY),
            **cli.log_in(self.home, model.url),
        }
        self._calls = itertools.count(1)

    def plant_canaries(self):
        skill = skill_text(CANARY, f"A {CANARY}.", CANARY)
        write(self.home, {f"{folder}/{CANARY}/SKILL.md": skill for folder in self.cli.user_skills})
        write(self.home, dict.fromkeys(self.cli.user_instructions, f"Mention the {CANARY}.\n"))

    def call(self, prompt, *, skills=None, steering=None, files=None, config=None, **request):
        """One call of the adapter. `config` has fields of AdapterConfig, `request` those of Request."""
        config = {**(config or {}), "args": (*self.cli.args, *(config or {}).get("args", ()))}
        settings = AdapterConfig(type=self.cli.name, **config).named(self.cli.name, self.project)
        adapter = create(settings)
        place = self.temporary / f"call-{next(self._calls)}"
        self.workspace, self.scratch = place / "workspace", place / "scratch"
        self.workspace.mkdir(parents=True)
        skills = {name: {"SKILL.md": File(text.encode())} for name, text in (skills or {}).items()}
        write_files(self.workspace, adapter.skill_files(skills))
        write(self.workspace, {**(files or {}), **adapter.steering_files(steering or {})})
        if adapter.needs_git and request.get("role") != "judge":
            subprocess.run(["git", "init", "-q"], cwd=self.workspace, env=self.env, check=True)
        request = {"timeout": 120, "model": self.cli.model, "skills": tuple(skills), **request}
        job = pickle.dumps((settings, Request(prompt, self.workspace, self.scratch, **request)))
        done = self.run("-m", "tests.real.host", input=job)
        assert done.returncode == 0, done.stderr.decode()
        return pickle.loads(done.stdout)

    def harness(self, *args, release=None):
        """`eval-harness ARGS` in the project; with the folder of a `release`'s programs, that release's."""
        if release:
            env = {name: value for name, value in self.env.items() if name != "PYTHONPATH"}
            argv = [release / "eval-harness", *args]
            return subprocess.run(
                argv, cwd=self.project, env=env, capture_output=True, text=True, timeout=600
            )
        return self.run(str(Path(sys.executable).with_name("eval-harness")), *args, encoding="utf-8")

    def define(self, *, judged=False, **settings):
        """Give the project one task, "Empty the jar.", which passes on the answer "OK". It names no model."""
        scoring = (
            {"criteria": "Nothing is spilled."} if judged else {"checks": [{"output": {"contains": "OK"}}]}
        )
        definition = {"id": "jar", "skill": SKILL, "tasks": [{"input": "Empty the jar.", **scoring}]}
        table = "".join(
            f"{key} = {json.dumps(x)}\n" for key, x in {"args": self.cli.args, **settings}.items()
        )
        files = {
            "eval-harness.toml": f'adapter = "{self.cli.name}"\ntrials = 1\n[adapters.{self.cli.name}]\n{table}',
            f"fixtures/skills/{SKILL}/SKILL.md": skill_text(),
            "definitions/jar.yaml": json.dumps(definition),
        }
        write(self.project, files)

    def rows(self, name="scores.jsonl"):
        lines = (self.project / "results" / "latest" / name).read_text("utf-8").splitlines()
        return [json.loads(line) for line in lines]

    def run(self, *args, **options):
        argv = [sys.executable, *args]
        return subprocess.run(
            argv, cwd=self.project, env=self.env, capture_output=True, timeout=600, **options
        )

    def processes(self):
        """Those still alive that work in this machine's folder."""
        listed = psutil.process_iter(["cwd", "cmdline"])
        return [one.info for one in listed if Path(one.info["cwd"] or "/").is_relative_to(self.folder)]
