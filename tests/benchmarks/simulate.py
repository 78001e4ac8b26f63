"""Measure the intervals and the stopping rule on simulated scores, for the tables in docs/statistics.md.

python tests/benchmarks/simulate.py [--runs N] [--seed N] [--only GROUP]

The group other-tasks reads SkillsBench's deltas from the folder that EVAL_HARNESS_SHARED names.
"""

import argparse
import os
import random
from bisect import bisect
from collections import Counter
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate, pairwise, product
from pathlib import Path
from statistics import NormalDist, fmean

from harness.scoring.effects import Finding, Outcome
from harness.stats.effects import Contrast
from harness.stats.intervals import effect
from harness.stats.stopping import Rule, stop_reason, widening
from harness.suite.model import Task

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


def passes(scores, plan):
    treatment, baseline = scores.tables
    count, total = sum(map(len, treatment)), sum(map(sum, treatment))
    gain = total - sum(map(sum, baseline))
    gates = total >= plan.threshold * count and gain >= plan.delta_threshold * count
    return gates and (not plan.require_effect or scores.effect == "helps")


def one_run(scenario, plans, rng):
    """Every mode on the same draws: its rounds, its interval, and whether stopping changed its verdict."""
    longest = max(mode.max_trials for mode in plans)
    drawn = [
        [rng.choices(SCORES, chances, k=longest) for chances in tasks]
        for tasks in (scenario.treatment, scenario.baseline)
    ]

    @cache
    def first(rounds, wider):
        return Contrast([[cell[:rounds] for cell in cells] for cells in drawn], widening=wider)

    for mode, plan in plans.items():
        last = rounds = mode.max_trials
        wider = widening(plan if mode.adaptive else None)
        if mode.adaptive:
            rounds = next(r for r in range(1, last + 1) if stop_reason(first(r, wider), r, plan))
        interval = first(rounds, wider).interval
        differs = rounds < last and passes(first(rounds, wider), plan) != passes(first(last, wider), plan)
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


def useless(task_counts):
    """Skills that do nothing: the grid's means and deviations, and the skewed shapes."""
    shapes = {one.name.rpartition(",")[0]: one.treatment[0] for one in GROUPS["skewed"] if one.delta == 0}
    return bells([(4.4, 4.4), (3.0, 3.0)], task_counts) + [
        Scenario(f"{name}, {tasks} tasks", (shape,) * tasks, (shape,) * tasks)
        for (name, shape), tasks in product(shapes.items(), task_counts)
    ]


def finding(conditions, tasks, rounds, rule=None):
    drawn = [[one for one in outcomes if one.key[-1] < rounds] for outcomes in conditions]
    return Finding([Task("")] * tasks, drawn, {}, widening=widening(rule))


def shared_draws(scenario, trials, rng):
    """Every task scores the same trials. One score in five is its task's own; the rest follow the trial."""
    for arm, tasks in enumerate((scenario.treatment, scenario.baseline)):
        outcomes, strays = [], rng.choice((0, 0.2))
        for trial in range(trials):
            luck = rng.random()
            for task, chances in enumerate(tasks):
                own = rng.random() if rng.random() < strays else luck
                outcomes.append(Outcome(task, 1 + bisect(list(accumulate(chances[:-1])), own), (arm, trial)))
        yield outcomes


def missing_draws(scenario, trials, rng, share, lose_best):
    """The treatment lacks this share of its scores: its best, or its worst."""
    for arm, tasks in enumerate((scenario.treatment, scenario.baseline)):
        outcomes = [
            Outcome(task, score, (arm, task, trial))
            for task, chances in enumerate(tasks)
            for trial, score in enumerate(rng.choices(SCORES, chances, k=trials))
        ]
        ranked = sorted(rng.sample(outcomes, len(outcomes)), key=lambda one: one.score, reverse=lose_best)
        lost = set(ranked[: 0 if arm else max(1, int(share * len(ranked)))])
        yield [one._replace(score=None) if one in lost else one for one in outcomes]


def false_effects(scenario, draw, mode, runs, seed):
    """How often a useless skill is said to have an effect."""
    rng, tasks, claims = random.Random(f"{seed} {scenario.name}"), len(scenario.treatment), 0
    rule = Rule(mode.trials, mode.max_trials, 4, 0.5, mode.require_effect) if mode.adaptive else None
    for _ in range(runs):
        conditions = list(draw(scenario, mode.max_trials, rng))
        for rounds in range(2 if rule else mode.max_trials, mode.max_trials + 1):
            found = finding(conditions, tasks, rounds, rule)
            if rule and stop_reason(found.contrast, rounds, rule):
                break
        claims += found.effect != "inconclusive"
    return claims / runs


FIXED = [Mode(n, n, adaptive=False) for n in (3, 5, 10)]


def with_shared_trials(mode, runs, seed):
    return [false_effects(one, shared_draws, mode, runs, seed) for one in useless((2, 3, 4, 5, 6))]


def with_missing_scores(mode, runs, seed):
    return [
        false_effects(one, partial(missing_draws, share=share, lose_best=best), mode, runs, seed)
        for one, share, best in product(useless((1, 3, 6)), (0.1, 0.25, 0.5), (True, False))
    ]


def skillsbench_deltas(folder):
    """Each task's delta, from the table of deltas and counts in the folder's statistics.md."""
    lines = (
        Path(folder, "statistics.md").read_text(encoding="utf-8").replace("\N{MINUS SIGN}", "-").splitlines()
    )
    at = next(number for number, line in enumerate(lines) if line.startswith("| Delta |"))
    deltas, counts = (line.split("|")[2:-1] for line in (lines[at], lines[at + 2]))
    return [float(delta) for delta, count in zip(deltas, counts, strict=True) for _ in range(int(count))]


def general_coverage(deltas, tasks, runs, seed, noisy):
    """How often `general_interval`, from one trial of each of some tasks, holds the delta of all tasks.

    A trial gives its task's delta exactly or, if `noisy`, passes or fails so as to give it on average.
    """
    rng, truth, held = random.Random(f"{seed} {tasks}"), fmean(deltas), 0
    for _ in range(runs):
        drawn = rng.choices(deltas, k=tasks)
        means = [[1 + max(0, delta * sign) for delta in drawn] for sign in (1, -1)]
        if noisy:
            means = [[5 if rng.random() < (mean - 1) / 4 else 1 for mean in arm] for arm in means]
        conditions = [[Outcome(task, score) for task, score in enumerate(arm)] for arm in means]
        low, high = Finding([Task("")] * tasks, conditions, {}).fields()["general_interval"]
        held += low <= truth <= high
    return held / runs


def print_false_effects(group, runs, seed):
    measure_with = {"shared": with_shared_trials, "missing": with_missing_scores}[group]
    print("\n| Scenarios | Trials | False effect, mean / worst |\n|---|---|---|")
    for mode in [*FIXED, Mode(10, 10)]:
        is_close = (
            group == "shared" and not mode.adaptive
        )  # to 5%, so it takes more draws to see on which side
        rates = measure_with(mode, runs * 10 if is_close else runs, seed)
        print(f"| {group} | {mode} | {fmean(rates):.1%} / {max(rates):.1%} |", flush=True)


def print_general_coverage(runs, seed):
    deltas, counts = skillsbench_deltas(os.environ["EVAL_HARNESS_SHARED"]), range(3, 21)
    print("\n| Tasks |", " | ".join(map(str, counts)), "|\n" + "|---" * (len(counts) + 1) + "|")
    for title, noisy in (("Exact deltas", False), ("Pass or fail", True)):
        rates = (general_coverage(deltas, tasks, runs, seed, noisy) for tasks in counts)
        print(f"| {title} |", " | ".join(f"{rate:.1%}" for rate in rates), "|", flush=True)


def print_stopping(groups, runs, seed):
    print("| Scenarios | Trials | Calls saved | Verdict differs | Coverage, mean / worst | False effect |")
    print("|---|---|---|---|---|---|")
    for group in groups:
        modes, draws = MODES if group == "grid" else FEW_MODES, runs
        if group == "no-effect":  # Fixed runs sit close to 5%, so it takes more draws to see on which side.
            modes, draws = FIXED, runs * 10
        for mode, found in simulate(GROUPS[group], modes, draws, seed).items():
            stopping = f"{found['saved']:.1%} | {found['differs']:.1%}" if mode.adaptive else "– | –"
            coverage = f"{found['coverage']:.1%} / {found['worst_coverage']:.1%}"
            print(f"| {group} | {mode} | {stopping} | {coverage} | {found['false_effect']:.1%} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000, help="runs of each scenario")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=[*GROUPS, "shared", "missing", "other-tasks"])
    options = parser.parse_args()
    if options.only == "other-tasks":
        print_general_coverage(options.runs * 10, options.seed)
    elif options.only in ("shared", "missing"):
        print_false_effects(options.only, options.runs, options.seed)
    else:
        print_stopping([options.only] if options.only else GROUPS, options.runs, options.seed)


if __name__ == "__main__":
    main()
