"""Measure the intervals and the stopping rule on simulated scores, for the table in docs/statistics.md.

python tests/benchmarks/simulate.py [--runs N] [--seed N] [--only GROUP]
"""

import argparse
import random
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product
from statistics import NormalDist, fmean

from harness.stats.intervals import effect
from harness.stats.stopping import Rule, reported_interval, stop_reason

SCORES = (1, 2, 3, 4, 5)


@dataclass(frozen=True)
class Scenario:
    """For each task, the chance of each score."""

    name: str
    treatment: tuple
    baseline: tuple
    threshold: float = 4
    delta_threshold: float = 0.5

    @property
    def delta(self):
        def mean(tasks):
            return fmean(fmean(SCORES, chances) for chances in tasks)

        return mean(self.treatment) - mean(self.baseline)


@dataclass(frozen=True)
class Mode:
    trials: int
    max_trials: int
    adaptive: bool = True
    require_effect: bool = False

    def __str__(self):
        more = f" up to {self.max_trials}" if self.max_trials > self.trials else ""
        kind = "adaptive" if self.adaptive else "fixed"
        return f"{self.trials}{more}, {kind}" + (", `require_effect`" if self.require_effect else "")


MODES = (
    *(Mode(n, n, adaptive=False) for n in (3, 5, 10)),
    *(Mode(n, n) for n in (3, 5, 10)),
    *(Mode(n, n, require_effect=True) for n in (5, 10)),
    Mode(3, 10),
    Mode(5, 20),
    Mode(5, 20, require_effect=True),
)
FEW_MODES = (Mode(3, 3, adaptive=False), Mode(5, 5), Mode(10, 10), Mode(5, 20, require_effect=True))


def bell(mean, deviation, tasks):
    """A normal draw, rounded and clipped, around task means offset evenly from -0.3 to +0.3."""
    offsets = [0.6 * task / (tasks - 1) - 0.3 for task in range(tasks)] if tasks > 1 else [0]
    curves = [NormalDist(mean + offset, deviation) for offset in offsets]
    edges = [(0, *(curve.cdf(score + 0.5) for score in SCORES[:-1]), 1) for curve in curves]
    return tuple(tuple(high - low for low, high in pairwise(task)) for task in edges)


def bells(means, task_counts, **gates):
    return [
        Scenario(f"{a} against {b}, sd {sd}, {tasks} tasks", bell(a, sd, tasks), bell(b, sd, tasks), **gates)
        for (a, b), sd, tasks in product(means, (0.5, 1.0), task_counts)
    ]


def skewed():
    def all_or_nothing(rate):
        return (1 - rate, 0, 0, 0, rate)

    slips, long_tail = (0.1, 0, 0, 0.2, 0.7), (0.05, 0.05, 0.1, 0.2, 0.6)
    pairs = {
        "rare failures against middling": (slips, (0.1, 0.3, 0.4, 0.2, 0)),
        "rare failures in both": (slips, slips),
        "long tail in both": (long_tail, long_tail),
        "checks pass 90% against 30%": (all_or_nothing(0.9), all_or_nothing(0.3)),
        "checks pass 70% against 20%": (all_or_nothing(0.7), all_or_nothing(0.2)),
        "checks pass 50% in both": (all_or_nothing(0.5), all_or_nothing(0.5)),
    }
    return [
        Scenario(f"{name}, {tasks} tasks", (a,) * tasks, (b,) * tasks)
        for (name, (a, b)), tasks in product(pairs.items(), (2, 4))
    ]


GRID_MEANS = ((4.7, 2.5), (4.5, 3.0), (4.2, 3.0), (4.0, 3.5), (4.4, 4.4), (3.0, 3.0), (2.5, 3.5))
GRID = bells(GRID_MEANS, (2, 4, 6))
GROUPS = {
    "grid": GRID,
    "no-effect": [scenario for scenario in GRID if scenario.delta == 0],
    "borderline": [
        *bells([(4.0, 2.5), (4.5, 3.9)], (1, 3)),
        # A skill that does nothing, right on its gate: the case in which stopping favours false effects most.
        *bells([(3.5, 3.5)], (1, 3), threshold=2, delta_threshold=0),
    ],
    "skewed": skewed(),
}


def passes(treatment, baseline, interval, plan):
    count, total = sum(map(len, treatment)), sum(map(sum, treatment))
    gain = total - sum(map(sum, baseline))
    gates = total >= plan.threshold * count and gain >= plan.delta_threshold * count
    return gates and (not plan.require_effect or effect(interval) == "helps")


def one_run(scenario, plans, rng):
    """Every mode on the same draws: its rounds, its interval, and whether stopping changed its verdict."""
    longest = max(mode.max_trials for mode in plans)
    drawn = [
        [rng.choices(SCORES, chances, k=longest) for chances in tasks]
        for tasks in (scenario.treatment, scenario.baseline)
    ]

    @cache
    def first(rounds):
        return [[cell[:rounds] for cell in cells] for cells in drawn]

    for mode, plan in plans.items():
        last = rounds = mode.max_trials
        if mode.adaptive:
            rounds = next(r for r in range(1, last + 1) if stop_reason(*first(r), r, plan))
        interval = reported_interval(*first(rounds), plan if mode.adaptive else None)
        differs = False
        if rounds < last:
            final = reported_interval(*first(last), plan) if plan.require_effect else None
            differs = passes(*first(rounds), interval, plan) != passes(*first(last), final, plan)
        yield mode, rounds, interval, differs


def measure(scenario, modes, runs, seed):
    rng, truth = random.Random(f"{seed} {scenario.name}"), scenario.delta
    gates = Rule(1, 1, scenario.threshold, scenario.delta_threshold, False)
    plans = {
        mode: gates._replace(
            trials=mode.trials, max_trials=mode.max_trials, require_effect=mode.require_effect
        )
        for mode in modes
    }
    totals = {mode: Counter() for mode in modes}
    for _ in range(runs):
        for mode, rounds, interval, differs in one_run(scenario, plans, rng):
            total = totals[mode]
            total["saved"] += 1 - rounds / mode.max_trials
            total["differs"] += differs
            total["covered"] += interval[0] <= truth <= interval[1]
            total["false"] += truth == 0 and effect(interval) != "inconclusive"
    return {mode: {key: value / runs for key, value in total.items()} for mode, total in totals.items()}


def simulate(scenarios, modes, runs, seed):
    """For each mode, its figures over scenarios of equal weight."""
    measured = [measure(scenario, modes, runs, seed) for scenario in scenarios]
    return {
        mode: {
            "saved": fmean(one[mode]["saved"] for one in measured),
            "differs": max(one[mode]["differs"] for one in measured),
            "coverage": fmean(one[mode]["covered"] for one in measured),
            "worst_coverage": min(one[mode]["covered"] for one in measured),
            "false_effect": max(one[mode]["false"] for one in measured),
        }
        for mode in modes
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000, help="runs of each scenario")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=GROUPS)
    options = parser.parse_args()
    print("| Scenarios | Trials | Calls saved | Verdict differs | Coverage, mean / worst | False effect |")
    print("|---|---|---|---|---|---|")
    for group in [options.only] if options.only else GROUPS:
        modes, runs = MODES if group == "grid" else FEW_MODES, options.runs
        if group == "no-effect":  # Fixed runs sit close to 5%, so it takes more draws to see on which side.
            modes, runs = [mode for mode in MODES if not mode.adaptive], runs * 10
        for mode, found in simulate(GROUPS[group], modes, runs, options.seed).items():
            stopping = f"{found['saved']:.1%} | {found['differs']:.1%}" if mode.adaptive else "– | –"
            coverage = f"{found['coverage']:.1%} / {found['worst_coverage']:.1%}"
            print(f"| {group} | {mode} | {stopping} | {coverage} | {found['false_effect']:.1%} |", flush=True)


if __name__ == "__main__":
    main()
