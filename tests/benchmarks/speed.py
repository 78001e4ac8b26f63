"""What the harness costs beside the calls that it makes. Linux only.

    python -m tests.benchmarks.speed [--only first,large,no-op,wall,replay,remote,peers]

The workload is ten definitions, 180 trials and 540 judgments, with instant scripted programs at `-n 4`.
CPU includes the programs. Each side is run in turn several times, and its median counts.

Peers are measured where PROMPTFOO names that program (NODE may name its node) and INSPECT_PYTHON
names a Python that has inspect-ai. They get an empty environment and no network. The no-op over the bash
harness's suite needs EVAL_HARNESS_SHARED, and `list` over it from a remote also EVAL_HARNESS_TOOLS.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks import replay_speed
from tests.remote.servers import S3, Relay, login
from tests.support import SCRIPTS, Lab

PEERS = Path(__file__).with_name("peers")
# promptfoo gives the prompt as an argument, leaves stdin open, and wants its grades as JSON.
PROGRAM = """\
[ "$PROMPTFOO" ] && exec < /dev/null
prompt=$(cat)
[ "$PAUSE" ] && sleep "$PAUSE"
[ "$prompt" = "Reply with exactly: OK" ] && {{ echo OK; exit; }}
echo {role} >> "$LAB/calls"
{answer}
"""
AGENT = PROGRAM.format(role="agent", answer='echo "An answer from process $$."')
MESSAGE = """echo '{"type":"message","text":"OK"}'"""
EVENTS_AGENT = PROGRAM.format(role="agent", answer=MESSAGE).replace("echo OK", MESSAGE)
JUDGE = PROGRAM.format(
    role="judge",
    answer="""if [ "$PROMPTFOO" ]; then echo '{"pass":true,"score":1,"reason":"Fine."}'
else printf 'SCORE: 4\\nREASON: Fine.\\n'; fi""",
)
# A child's peak memory starts from its parent's, so a small process in between does the measuring.
METER = """
import os, sys, time
began = time.monotonic()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
cpu, wall = usage.ru_utime + usage.ru_stime, time.monotonic() - began
print(os.waitstatus_to_exitcode(status), cpu, wall, usage.ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def measure(lab, *argv, calls=None, env=None, codes=(0,)):
    """A run counts only if it made the calls that it should have."""
    before = lab.calls().total()
    meter = [sys.executable, "-IS", "-c", METER, *map(str, argv)]
    done = subprocess.run(
        meter,
        cwd=lab.root,
        env=lab.env | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    code, *figures = done.stdout.split()
    made = lab.calls().total() - before
    assert int(code) in codes and calls in (None, made), f"{argv}: exit {code}, {made} calls\n{done.stderr}"
    return Cost(*map(float, figures))


def medians(times, *sides):
    rounds = [[side() for side in sides] for _ in range(times)]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def workload(folder, definitions=10):
    lab = Lab(Path(tempfile.mkdtemp(dir=folder)))
    lab.with_doit()
    lab.write("agent.sh", AGENT)
    lab.write("judge.sh", JUDGE)
    for number in range(definitions):
        lab.define(f"d{number}", tasks=3, delta_threshold=0)
    return lab


def shared_suite(folder):
    lab = workload(folder, 0)
    lab.use_shared_suite()
    lab.write("agent.sh", EVENTS_AGENT)
    lab.events()
    return lab


def first_run(folder, definitions, times):
    calls = definitions * 72
    return medians(
        times,
        lambda: measure(workload(folder, 0), sys.executable, PEERS / "pool.py", definitions, calls=calls),
        lambda: measure(workload(folder, definitions), SCRIPTS / "doit", "-n", 4, calls=calls),
    )


def first(folder):
    pool, ours = first_run(folder, 10, 5)
    lab = workload(folder)
    measure(lab, SCRIPTS / "doit", "-n", 4)
    [again] = medians(5, lambda: measure(lab, SCRIPTS / "doit", "-n", 4, calls=0))
    yield f"bare thread pool: first run {pool.cpu:.2f} s, {pool.megabytes:.0f} MB"
    yield f"eval-harness: first run {ours.cpu:.2f} s, no-op {again.cpu:.2f} s, {ours.megabytes:.0f} MB"
    yield f"first run: {ours.cpu / pool.cpu:.2f} x the pool (target 2)"


def large(folder):
    pool, ours = first_run(folder, 100, 1)
    yield f"ten times the size: {ours.cpu / pool.cpu:.2f} x the pool (target 2.5), {ours.megabytes:.0f} MB (target 150)"


def no_op(folder):
    if not os.environ.get("EVAL_HARNESS_SHARED"):
        yield "no-op: skipped, as EVAL_HARNESS_SHARED is not set"
        return
    lab = shared_suite(folder)
    measure(lab, SCRIPTS / "doit", "-n", 4, calls=556 + 241 + 1668, codes=(1,))
    floor, run, script, listed, dry = medians(
        21,
        lambda: measure(lab, sys.executable, "-c", "import doit.doit_cmd, yaml"),
        lambda: measure(lab, SCRIPTS / "doit", calls=0, codes=(1,)),
        lambda: measure(lab, SCRIPTS / "eval-harness", calls=0, codes=(1,)),
        lambda: measure(lab, SCRIPTS / "doit", "list", calls=0),
        lambda: measure(lab, SCRIPTS / "doit", "run", "--dry-run", calls=0, codes=(2,)),
    )
    yield f"66 definitions: importing doit and yaml {floor.cpu:.3f} s; dry run {dry.wall:.2f} s of wall time"
    for name, cost in (("doit", run), ("eval-harness", script), ("doit list", listed)):
        yield f"no-op {name}: {cost.cpu / floor.cpu:.2f} x that import (target 6)"


def remote(folder):
    if not (os.environ.get("EVAL_HARNESS_SHARED") and os.environ.get("EVAL_HARNESS_TOOLS")):
        yield "remote: skipped, as EVAL_HARNESS_SHARED or EVAL_HARNESS_TOOLS is not set"
        return
    lab, server = shared_suite(folder), S3(Path(tempfile.mkdtemp(dir=folder)))
    server.start()
    try:
        lab.env |= login(server.port) | {"EVAL_REMOTE": "s3://evals/suite"}
        measure(lab, SCRIPTS / "eval-harness", "-n", 4, calls=556 + 241 + 1668, codes=(1,))
        lab.env |= login((relay := Relay(server.port, 0.05)).port)
        shutil.rmtree(lab.results / "store")
        for state in ("an empty", "a full"):
            relay.requests.clear()
            cost = measure(lab, SCRIPTS / "eval-harness", "list", calls=0)
            requests = len(relay.requests)
            share = f"{cost.wall / (requests * 0.05):.2f} x their time one after another"
            yield f"list from {state} store, 50 ms away: {cost.wall:.1f} s (target 10), {requests} requests, {share}"
        measure(lab, SCRIPTS / "eval-harness", calls=0, codes=(1,), env={"EVAL_REMOTE": "none"})
    finally:
        server.stop()


def wall(folder):
    cost = measure(workload(folder), SCRIPTS / "doit", "-n", 32, calls=720, env={"PAUSE": "1"})
    yield f"one-second calls at -n 32: {cost.wall:.1f} s, {cost.wall / (720 / 32):.2f} x the ideal (target 1.15)"


def replay(_):
    yield f"replay: {json.dumps(replay_speed.measure())} (target 3)"


def peers(folder):
    offline = [
        shutil.which("unshare"),
        "-rn",
        "sh",
        "-c",
        f'{shutil.which("ip")} link set lo up; exec "$@"',
        "sh",
    ]

    def both(name, lab, *argv, env=None):
        first = measure(lab, *offline, *argv, calls=720, env=env)
        before = lab.calls().total()
        again = measure(lab, *offline, *argv, env=env)
        repeated = lab.calls().total() - before
        no_op = f"no-op {again.cpu:.2f} s ({repeated} calls)"
        return f"{name}: first run {first.cpu:.2f} s, {no_op}, {first.megabytes:.0f} MB"

    if program := os.environ.get("PROMPTFOO"):
        lab = workload(folder, 0)
        rubrics = [
            {"type": "llm-rubric", "value": "Is good.", "provider": f"exec:sh judge.sh {name}"}
            for name in "abc"
        ]
        config = {
            "prompts": ["{{task}}"],
            "providers": [f"exec:sh agent.sh {condition}" for condition in ("with-skill", "baseline")],
            "tests": [{"vars": {"task": f"Do task {number}."}, "assert": rubrics} for number in range(30)],
        }
        lab.write("promptfoo.json", json.dumps(config))
        env = dict.fromkeys(("PROMPTFOO", "PROMPTFOO_DISABLE_TELEMETRY", "PROMPTFOO_DISABLE_UPDATE"), "1")
        node = os.environ.get("NODE") or shutil.which("node")
        yield both(
            "promptfoo",
            lab,
            node,
            program,
            "eval",
            "-c",
            "promptfoo.json",
            "-j",
            4,
            "--repeat",
            3,
            "--no-table",
            env=env,
        )
    if python := os.environ.get("INSPECT_PYTHON"):
        yield both("inspect-ai", workload(folder, 0), python, PEERS / "inspect_suite.py")


PARTS = {
    "first": first,
    "peers": peers,
    "large": large,
    "no-op": no_op,
    "wall": wall,
    "replay": replay,
    "remote": remote,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", default=",".join(PARTS))
    with tempfile.TemporaryDirectory() as scratch:
        for name in parser.parse_args().only.split(","):
            for line in PARTS[name](scratch):
                print(line, flush=True)
