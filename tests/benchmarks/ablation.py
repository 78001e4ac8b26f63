"""Measure `ablate`'s search on simulated scores, for the tables in docs/statistics.md.

python -m tests.benchmarks.ablation [--runs N] [--seed N]
"""

import argparse
import random
from collections import Counter
from functools import cache
from statistics import NormalDist

from harness.experiments.ablation.search import Look, Question, Search, is_confirmed
from harness.scoring.effects import Finding, Outcome
from harness.suite.model import Task

TASKS, TRIALS, WHOLE, MARGIN = 3, 3, 4.5, 1
EVERY = range(1, TRIALS + 1)
SEARCHES = (
    (32, 1.5, 0.5),
    (32, 1, 0.5),
    (32, 1.5, 1),
    (12, 1.5, 0.5),
    (32, 0, 0.5),
)  # parts, worth, deviation


class Agent:
    """Scores are rounded normal draws. Each trial is drawn once, as the store would keep it."""

    def __init__(self, rng, worth, deviation, missing=0):
        self.rng, self.worth, self.deviation, self.missing = rng, worth, deviation, missing
        self.made = {}

    def score(self, removed, task, number):
        if (removed, task, number) not in self.made:
            mean = WHOLE - sum(self.worth.get(part, 0) for part in removed)
            score = min(5, max(1, round(self.rng.gauss(mean, self.deviation))))
            # The worst case for a trim: only the cut skill's low scores go missing.
            is_lost = removed and score < WHOLE - 1 and self.rng.random() < self.missing
            self.made[removed, task, number] = None if is_lost else score
        return self.made[removed, task, number]

    def measure(self, questions):
        def arm(removed, numbers):
            return [Outcome(task, self.score(removed, task, n)) for task in range(TASKS) for n in numbers]

        return [
            Look(
                one,
                Finding([Task("")] * TASKS, [arm(one.removed, one.trials), arm((), one.whole_trials)], {}),
            )
            for one in questions
        ]


def searching(parts, worth, deviation, runs, seed):
    """For two parts that matter: the share of the calls of leaving each out in turn, and how the search fares."""
    rng, totals = random.Random(seed), Counter()
    for _ in range(runs):
        mattering = set(rng.sample(range(parts), 2))
        agent, search = Agent(rng, dict.fromkeys(mattering, worth), deviation), Search(range(parts), TRIALS)
        search.run(agent.measure)
        needed = {part for part in range(parts) if search.verdict(part) == "needed"}
        removed = search.dispensable()
        confirmed = is_confirmed(search.confirm(removed, MARGIN, agent.measure), MARGIN)
        totals["calls"] += len(agent.made) / ((parts + 1) * TASKS * TRIALS)
        totals["both found"] += mattering <= needed
        in_turn = agent.measure([Question((part,), EVERY, EVERY) for part in sorted(mattering)])
        totals["both found in turn"] += all(look.finding.effect == "hurts" for look in in_turn)
        totals["filler needed"] += bool(needed - mattering)
        totals["confirmed"] += confirmed and search.can_vouch
    return {name: total / runs for name, total in totals.items()}


def confirming(loss, deviation, missing, runs, seed):
    """How often a trim is confirmed when the mean of its scores, as they are rounded and clipped, fell by `loss`."""
    rng, confirmed = random.Random(seed), 0
    for _ in range(runs):
        agent = Agent(rng, {0: _shift_for(loss, deviation)}, deviation, missing)
        confirmed += is_confirmed(Search([0], TRIALS).confirm((0,), MARGIN, agent.measure), MARGIN)
    return confirmed / runs


@cache
def _shift_for(loss, deviation):
    def mean(shift):
        return 5 - sum(NormalDist(WHOLE - shift, deviation).cdf(edge + 0.5) for edge in range(1, 5))

    return next(shift / 100 for shift in range(400) if mean(0) - mean(shift / 100) >= loss)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for scenario in SEARCHES:
        figures = searching(*scenario, options.runs, options.seed)
        print(*scenario, *(f"{name} {share:.1%}" for name, share in figures.items()), sep=" | ", flush=True)
    for deviation, missing in ((0.5, 0), (1, 0), (0.5, 0.5)):
        rates = (confirming(loss, deviation, missing, options.runs, options.seed) for loss in (0, 0.5, 1))
        print(deviation, missing, *(f"{rate:.1%}" for rate in rates), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
