"""How the cost of commands grows with a project. Linux only.

    python -m tests.benchmarks.growth [--only suite,rounds,year,fixture] [--keep FOLDER]

`suite` and `year` need EVAL_HARNESS_SHARED. Most of their time goes into making the projects, which `--keep`
keeps for the next time. The first run's target is measured by `speed`.
"""

import argparse
import functools
import json
import pickle
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.benchmarks import grown
from tests.benchmarks.speed import measure, medians, shared_suite, workload
from tests.support import SCRIPTS

HARNESS = SCRIPTS / "eval-harness"
SUITE_CALLS = 556 + 241 + 1668
# With the exit code that each gives on the shared suite, which has FAIL and SKIP rows.
COMMANDS = {
    "run": 1,
    "list": 0,
    "run --dry-run": 2,
    "lint": 1,
    "report": 0,
    "replay": 2,
    "staleness latest": 0,
    "deferred": 0,
    "gc": 0,
    "agreement": 0,
    "audit": 2,
    "compare": 1,
    "export --force latest bundle.tar.gz": 0,
}


def kept(make):
    """Make a project once for each folder and size."""

    @functools.wraps(make)
    def project(folder, size):
        note = Path(folder, f"{make.__name__}-{size}.pickle")
        if not note.exists():
            note.write_bytes(pickle.dumps(make(folder, size)))
        return pickle.loads(note.read_bytes())

    return project


@kept
def multiplied(folder, times):
    lab = shared_suite(folder)
    grown.multiply_suite(lab, times)
    measure(lab, HARNESS, "-n", 4, calls=SUITE_CALLS * times, codes=(1,))
    return lab


@kept
def aged(folder, runs):
    """The shared suite after this many runs, with 200 records for each, and then one skill edited."""
    lab, made = shared_suite(folder), multiplied(folder, 1)
    shutil.copytree(made.results, lab.results, symlinks=True, dirs_exist_ok=True)
    if runs:
        grown.age(lab, runs, 200 * runs)
    for skill in sorted(lab.root.glob("atomics/skills/*/SKILL.md"))[:5]:
        skill.write_text(skill.read_text() + "\nOne more line.\n")
    return lab


def command(lab, words, code=0):
    return measure(lab, HARNESS, *words.split(), calls=0, codes=(code,))


def suite(folder):
    labs = multiplied(folder, 1), multiplied(folder, 10)
    for words, code in COMMANDS.items():
        small, large = (command(lab, words, code) for lab in labs)
        figures = (f"{cost.cpu:.1f} s and {cost.megabytes:.0f} MB" for cost in (small, large))
        yield f"{words}: {', then '.join(figures)}: {large.cpu / small.cpu:.1f} x (target 12)"


def rounds(folder):
    """The judge's mean stays at the threshold, so the run goes on to its last round."""

    def cpu_of_a_call(most):
        lab = workload(folder, 0)
        lab.panel(a="claude-x")
        lab.write("agent.sh", grown.ALTERNATING_AGENT)
        lab.write("judge.sh", grown.ECHOING_JUDGE)
        lab.define(threshold=4, delta_threshold=0)
        cost = measure(lab, HARNESS, "--adaptive", "--max-trials", most, calls=4 * most, codes=(0, 1))
        idle = measure(lab, HARNESS, "--dry-run", calls=0, codes=(0, 2))
        return (cost.cpu - idle.cpu) / (4 * most)

    few, many = cpu_of_a_call(40), cpu_of_a_call(400)
    figures = f"{few * 1000:.1f} ms in 40 rounds, {many * 1000:.1f} ms in 400"
    yield f"a call of an adaptive run, beyond start-up: {figures}: {many / few:.2f} x (target 1.5)"


def year(folder):
    new, old = aged(folder, 0), aged(folder, 500)
    yield f"{len(old.run_folders())} runs, {len(old.records('trials') + old.records('judgments'))} records"
    fresh, worn = medians(3, lambda: command(new, "list"), lambda: command(old, "list"))
    yield f"list with work pending: {worn.cpu:.1f} s, {worn.cpu / fresh.cpu:.2f} x a new project's (target 2)"
    for words in ("gc", "gc --keep 10", "deferred"):
        cost = command(old, words)
        yield f"{words}: {cost.cpu:.1f} s, {cost.megabytes:.0f} MB (target 150)"


def fixture(folder):
    """A trial's cost is what three more add to a run, which leaves out start-up and the one install.

    A difference of two noisy times is noisier still, so each time is the least of five.
    """
    lab = workload(folder, 0)
    grown.packages(tree := lab.folder / "packages", 20_000, 200)
    lab.write("repo/a.txt", "a")
    who = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for words in (["init", "-qb", "main"], ["add", "."], [*who, "commit", "-qm", "m"]):
        subprocess.run(["git", *words], cwd=lab.root / "repo", env=lab.env, check=True)
    lab.write("fixtures/app.yaml", json.dumps({"repo": "repo", "install": f"cp -a {tree} node_modules"}))
    only = {"conditions": {"with-skill": {"skills": ["one"]}}, "delta_threshold": None}
    lab.define(
        tasks=[{"input": "Do.", "checks": [{"output": {"contains": "answer"}}]}], fixture="app", **only
    )

    def trials(epoch, number):
        return measure(lab, HARNESS, "--epoch", epoch, "--trials", number, calls=number).cpu

    def copies():
        once = f'cp -a {tree} "$TMPDIR/copy" && rm -rf "$TMPDIR/copy"'
        return measure(lab, "/bin/sh", "-c", " && ".join([once] * 3)).cpu / 3

    trials("install", 1)
    rounds = [(copies(), trials(f"many{n}", 4), trials(f"one{n}", 1)) for n in range(5)]
    floor, many, one = map(min, zip(*rounds, strict=True))
    ours = (many - one) / 3
    yield f"a trial on 20,000 files: {ours:.1f} s, {ours / floor:.2f} x cp -a and rm (target 1.3)"


PARTS = {"suite": suite, "rounds": rounds, "year": year, "fixture": fixture}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", default=",".join(PARTS))
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.only.split(","):
            for line in PARTS[name](args.keep or scratch):
                print(line, flush=True)
