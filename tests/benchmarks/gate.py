"""Measure the regression gate on simulated and on real scores, for the tables in docs/statistics.md.

python -m tests.benchmarks.gate [--runs N] [--seed N]

The real scores are data/repeated-trials.csv in the folder that EVAL_HARNESS_SHARED names.
"""

import argparse
import csv
import os
import random
from collections import defaultdict
from pathlib import Path

from harness.scoring.effects import Finding, Outcome
from harness.scoring.regression import look_at_scores
from harness.stats import gate
from harness.suite.model import Task

TRIALS = 3
SCENARIOS = (
    (0.5, 3, 1),
    (0.5, 3, 10),
    (1, 3, 1),
    (1, 3, 10),
    (1, 6, 1),
    (1, 6, 10),
)  # deviation, tasks, skills


def verdict(now, previous, compared):
    """The gate's verdict on each task's scores for both looks, and whether it took the second."""
    for rounds in (TRIALS, gate.second_look(TRIALS)):
        arms = [
            [Outcome(n, score) for n, cell in enumerate(arm) for score in cell[:rounds]]
            for arm in (now, previous)
        ]
        tail = gate.tail(compared, is_second=rounds > TRIALS)
        look = look_at_scores(Finding([Task("")] * len(now), arms, {}, tail=tail))
        if not look.is_plausible:
            break
    return look.verdict, rounds > TRIALS


def normal(deviation, tasks):
    def draw(rng, drop):
        def arm(mean):
            scores = (min(5, max(1, round(rng.gauss(mean, deviation)))) for _ in range(tasks * 2 * TRIALS))
            return list(zip(*[scores] * (2 * TRIALS), strict=True))

        return arm(4.3 - drop), arm(4.3)

    return draw


def real(folder, tasks):
    """Draws from cells of one task and one version that have at least ten repeats. A drop takes a point off."""
    cells = defaultdict(list)
    with open(Path(folder, "data/repeated-trials.csv"), newline="") as file:
        for line in csv.DictReader(file):
            cells[line["task"], line["condition"]].append(round(1 + 4 * float(line["reward"])))
    pool = [cell for cell in cells.values() if len(cell) >= 10]

    def draw(rng, drop):
        chosen = rng.sample(pool, tasks)
        return [
            [[max(1, s - less) for s in rng.choices(cell, k=2 * TRIALS)] for cell in chosen]
            for less in (drop, 0)
        ]

    return draw


def measure(draw, skills, runs, seed):
    """How often a harmless change of this many skills goes red, a drop in one is caught, and a look is doubled."""
    rng = random.Random(seed)
    harmless = [[verdict(*draw(rng, 0), skills) for _ in range(skills)] for _ in range(runs)]
    red = sum(any(found == "worse" for found, _ in run) for run in harmless)
    caught = sum(verdict(*draw(rng, 1), skills)[0] == "worse" for _ in range(runs))
    return red / runs, caught / runs, sum(second for run in harmless for _, second in run) / runs / skills


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    lines = [
        (f"{deviation:g}", tasks, skills, normal(deviation, tasks)) for deviation, tasks, skills in SCENARIOS
    ]
    if folder := os.environ.get("EVAL_HARNESS_SHARED"):
        lines += [("real", 3, skills, real(folder, 3)) for skills in (1, 10)]
    for name, tasks, skills, draw in lines:
        rates = measure(draw, skills, options.runs, options.seed)
        print(
            f"| {name} | {tasks} | {skills} |", " | ".join(f"{rate:.1%}" for rate in rates), "|", flush=True
        )


if __name__ == "__main__":
    main()
