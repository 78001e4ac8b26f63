"""A throwaway project with a scripted agent and scripted judges, driven through the real commands."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest
import yaml

REPOSITORY = Path(__file__).parent.parent
SCRIPTS = Path(sys.executable).parent
# All that a test's PATH holds, so that no test can reach a real agent.
TOOLS = """basename cat chmod cp cut dirname env find git grep head ln ls mkdir mkfifo mv printf rm sed setsid sh sleep
sort tail touch tr true truncate wc yes"""

# A test steers these through hooks, which lie outside the project and so outside every key.
AGENT = """\
[ "$1" = --version ] && { cat "$LAB/version"; exit; }
prompt=$(cat)
case $prompt in "Reply with exactly: OK") role=probe ;; *) role=agent ;; esac
echo "$role" >> "$LAB/calls"
skilled=; [ -d .agents/skills ] && skilled=yes
say() { if [ "$FORMAT" = events ]; then printf '{"type":"message","text":"%s"}\\n' "$1"; else echo "$1"; fi; }
[ -f "$LAB/$role.sh" ] && . "$LAB/$role.sh"
if [ $role = probe ]; then say OK; elif [ "$skilled" ]; then say "GOOD answer"; else say "plain answer"; fi
"""
JUDGE = """\
model=$1
prompt=$(cat)
case $prompt in "Reply with exactly: OK") role=judge-probe ;; *) role=judge ;; esac
echo "$role" >> "$LAB/calls"
[ -f "$LAB/$role.sh" ] && . "$LAB/$role.sh"
case $role$prompt in
  judge-probe*) echo OK ;;
  *GOOD*) printf 'SCORE: 5\\nREASON: It follows the skill.\\n' ;;
  *) printf 'SCORE: 2\\nREASON: It is plain.\\n' ;;
esac
"""
CLOCK = """\
skip_a_minute() { printf ...... >> "$LAB/clock"; }
hang() { while [ -f "$LAB/clock" ]; do printf . >> "$LAB/clock"; sleep 0.02; done; }
"""
PANEL = {"a": "claude-x", "b": "gpt-x", "c": "gemini-x"}


def shared(relative):
    """A path in the reference folder; the test is skipped without one."""
    if not os.environ.get("EVAL_HARNESS_SHARED"):
        pytest.skip("EVAL_HARNESS_SHARED is not set")
    return Path(os.environ["EVAL_HARNESS_SHARED"], relative)


def copy_writable(source, target):
    shutil.copytree(source, target, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for path in (Path(target), *Path(target).rglob("*")):
        if path.is_dir():
            path.chmod(0o755)


def to_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {to_toml(item)}" for key, item in value.items()) + "}"
    return "[" + ", ".join(map(to_toml, value)) + "]" if isinstance(value, list) else json.dumps(value)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Outcome:
    def __init__(self, finished, calls):
        self.code, self.out, self.err = finished.returncode, finished.stdout, finished.stderr
        self.text = self.out + self.err
        self.paid = calls["agent"], calls["judge"]
        self.probes = calls["probe"] + calls["judge-probe"]
        assert "Traceback" not in self.text, self.text

    @property
    def json(self):
        return json.loads(self.out)

    def __repr__(self):
        return f"exit {self.code}, paid {self.paid}\n{self.text}"


class Lab:
    """`root` is the project. Beside it lie the call log, the hooks, HOME, TMPDIR and PATH."""

    def __init__(self, folder):
        self.folder, self.root = folder, folder / "project"
        self.scripts = SCRIPTS  # where `eval-harness` and `doit` are installed
        for name in ("project", "home", "tmp", "bin"):
            (folder / name).mkdir()
        for tool in TOOLS.split():
            if found := shutil.which(tool, path=os.defpath):
                (folder / "bin" / tool).symlink_to(found)
        (folder / "calls").touch()
        (folder / "version").write_text("agent 1.0.0\n")
        self.env = {
            "PATH": str(folder / "bin"),
            "HOME": str(folder / "home"),
            "TMPDIR": str(folder / "tmp"),
            "LAB": str(folder),
            "LANG": "C.UTF-8",
            "EVAL_RETRY_BACKOFF": "0",
        }
        self.write("agent.sh", AGENT)
        self.write("judge.sh", JUDGE)
        self.settings = {}
        self.configure(
            adapter="mine",
            adapters={
                "mine": {"command": ["sh", "{root}/agent.sh", "{model}"]},
                "judge": {"command": ["sh", "{root}/judge.sh", "{model}"]},
            },
        )
        self.panel(**PANEL)

    def write(self, relative, content):
        path = self.root / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return path

    def configure(self, **settings):
        """Change settings; None removes one."""
        self.settings = {key: value for key, value in (self.settings | settings).items() if value is not None}
        self.write(
            "eval-harness.toml", "".join(f"{key} = {to_toml(v)}\n" for key, v in self.settings.items())
        )

    def adapter(self, name="mine", **keys):
        adapters = self.settings["adapters"]
        self.configure(adapters=adapters | {name: adapters.get(name, {}) | keys})

    def panel(self, **models):
        self.configure(
            judges=[{"name": name, "tool": "judge", "model": model} for name, model in models.items()]
        )

    def events(self):
        """Make the agent print events instead of text."""
        self.adapter(output="events", env={"FORMAT": "events"})

    def versioned(self, version):
        self.adapter(version_command=["sh", "{root}/agent.sh", "--version"])
        (self.folder / "version").write_text(f"agent {version}\n")

    def hook(self, role, script=""):
        """Shell that runs before the usual answer of "agent", "judge", "probe" or "judge-probe".

        It sees $prompt; the agent's also $skilled, $EVAL_TRIAL and say(), and a judge's $model.
        """
        (self.folder / f"{role}.sh").write_text(CLOCK + textwrap.dedent(script) + "\n")

    def use_clock(self):
        """Let hooks move the command's clock, so that a test of a timeout can give a generous one.

        `hang` runs the clock on until the call is ended, and `skip_a_minute` moves it once. That counts for
        every call in flight, so make one at a time. Probes run beside the first calls, and get no limit.
        """
        (self.folder / "clock").touch()
        self.env |= {
            "PYTHONPATH": str(REPOSITORY / "tests/data/clock"),
            "EVAL_PROBE_TIMEOUT": "1000000",
        }

    def with_doit(self):
        """Let the stock `doit` run here, with this repository's dodo.py and doit settings."""
        shutil.copy(REPOSITORY / "dodo.py", self.root)
        text = (REPOSITORY / "pyproject.toml").read_text()
        self.write("pyproject.toml", text[text.index("[tool.doit]") : text.index("[tool.pytest")])

    def skill(self, name, description="Use when asked to write something."):
        self.write(
            f"fixtures/skills/{name}/SKILL.md",
            f"---\nname: {name}\ndescription: {description}\n---\nBe good.\n",
        )
        self.write(f"fixtures/skills/{name}/references/notes.md", "note A\n")

    def define(self, name="one", /, tasks=1, **keys):
        """A judged definition with a skill of its own and a baseline. None removes a key."""
        if not (self.root / "fixtures/skills" / name).exists():
            self.skill(name)
        if isinstance(tasks, int):
            tasks = [{"input": f"Do {name} {n}.", "criteria": f"Does {name} {n} well."} for n in range(tasks)]
        conditions = {"with-skill": {"skills": [name]}, "baseline": {"skills": []}}
        data = {"id": name, "conditions": conditions, "delta_threshold": 0.5, "tasks": tasks} | keys
        kept = {key: value for key, value in data.items() if value is not None}
        return self.write(f"definitions/{name}.yaml", yaml.safe_dump(kept, sort_keys=False))

    def activation(self, skill, positives, negatives, **keys):
        if not (self.root / "fixtures/skills" / skill).exists():
            self.skill(skill)
        tasks = [
            {"input": prompt, "expect_activation": prompt in positives} for prompt in (*positives, *negatives)
        ]
        data = {"id": f"activation-{skill}", "skill": skill, "tasks": tasks} | keys
        return self.write(f"definitions/activation-{skill}.yaml", yaml.safe_dump(data, sort_keys=False))

    def calls(self):
        return Counter((self.folder / "calls").read_text().split())

    def start(self, *args, program="eval-harness", env=None, cwd=None, before=(), **options):
        """`before` is a command to run it under."""
        options = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        } | options
        argv = [*before, self.scripts / program, *map(str, args)]
        return subprocess.Popen(
            argv, cwd=cwd or self.root, env=self.env | (env or {}), encoding="utf-8", **options
        )

    def run(self, *args, code=0, stdin=None, **options):
        """Run `eval-harness ARGS` and require this exit code, unless it is None."""
        before = self.calls()
        with self.start(*args, stdin=subprocess.PIPE, **options) as process:
            try:
                out, err = process.communicate(stdin or "", timeout=300)
            finally:
                process.kill()
        outcome = Outcome(
            subprocess.CompletedProcess(args, process.returncode, out, err), self.calls() - before
        )
        assert code in (None, outcome.code), outcome
        return outcome

    def doit(self, *args, **options):
        return self.run(*args, program="doit", **options)

    @property
    def results(self):
        return self.root / self.settings.get("results", "results")

    @property
    def latest(self):
        return (self.results / "latest").resolve()

    def lines(self, name, folder=None):
        return [json.loads(line) for line in ((folder or self.latest) / name).read_text().splitlines()]

    def rows(self, folder=None):
        return {row["id"]: row for row in self.lines("scores.jsonl", folder)}

    def row(self):
        [row] = self.rows().values()
        return row

    def meta(self):
        return json.loads((self.latest / "meta.json").read_text())

    def assert_keeps_the_fields_of(self, old):
        """The latest run has every field of `old`, a run folder of the bash harness."""
        rows = self.rows()
        for row in self.lines("scores.jsonl", old):
            assert row.keys() <= rows[row["id"]].keys()
            for cell, ours in zip(row.get("task_scores", ()), rows[row["id"]]["task_scores"], strict=True):
                assert cell.keys() <= ours.keys()
                assert (cell["task"], cell["condition"]) == (ours["task"], ours["condition"])
        for name, value in json.loads((old / "meta.json").read_text()).items():
            assert type(value) is type(self.meta()[name])
            assert not isinstance(value, dict) or value.keys() <= self.meta()[name].keys()

    def run_folders(self):
        return sorted(path.parent for path in self.results.glob("2*/scores.jsonl"))

    def records(self, kind):
        return sorted(self.results.glob(f"store/{kind}/*/*.json"))

    def use_shared_suite(self):
        """Fill the project with the bash harness's own suite, from the reference folder."""
        self.use_bash_suite(shared("suites/crew-research"))

    def use_bash_suite(self, folder):
        """Fill the project with a suite in the bash harness's layout, under the scripted agent and judges."""
        copy_writable(folder, self.root)
        folders = {name: f"tools/evals/{name}" for name in ("definitions", "fixtures", "steering", "results")}
        self.configure(
            **folders, skills="atomics/skills", judge_template="tools/evals/harness/judge-template.txt"
        )
